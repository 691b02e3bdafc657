-- Written for SQLite, and used for PostgreSQL too with its types translated.
-- Times are microseconds since the Unix epoch.

-- Named numbers, such as the log's id and how far it is indexed.
CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The accounts that have events.
CREATE TABLE accounts (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The log. seq counts from 1 with no gaps, and received_at never falls.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    -- Random for each commit. It tells this event from one that held the same seq before a restore.
    mark INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    size INTEGER NOT NULL,
    account TEXT NOT NULL,
    kind TEXT NOT NULL,
    id BLOB NOT NULL,
    content BLOB NOT NULL,
    -- The seq of the entity's first event.
    entity INTEGER NOT NULL,
    entity_key TEXT NOT NULL,
    ordering_key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    flags INTEGER NOT NULL,
    status_term INTEGER NOT NULL,
    status TEXT NOT NULL,
    current_status TEXT NOT NULL,
    changed_periods BLOB NOT NULL,
    order_currency TEXT,
    signature BLOB NOT NULL,
    body BLOB NOT NULL
) STRICT;
-- Each of these grows at a few places only, which keeps a commit to a few pages.
CREATE INDEX events_by_entity ON events (entity, content, seq);
CREATE INDEX events_by_kind ON events (kind, seq, account);
CREATE INDEX events_by_status ON events (status_term, seq);

-- Waffo's ids rise with time, so these keys arrive nearly in order.
CREATE TABLE entities (
    entity_key TEXT PRIMARY KEY,
    entity INTEGER NOT NULL,
    state BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- When an event's content came again.
CREATE TABLE repeats (seq INTEGER NOT NULL, received_at INTEGER NOT NULL) STRICT;
CREATE INDEX repeats_by_event ON repeats (seq, received_at);

-- Which entities name which ids. Derived from the log, behind the acknowledgement.
CREATE TABLE lookups (
    -- A run of entities. Terms are random, so this keeps inserts within a part that fits the cache.
    segment INTEGER NOT NULL,
    term INTEGER NOT NULL,
    -- Ids link entities only within one scope. 0 finds but never links.
    scope INTEGER NOT NULL,
    entity INTEGER NOT NULL,
    PRIMARY KEY (segment, term, scope, entity)
) STRICT, WITHOUT ROWID;
CREATE INDEX lookups_by_entity ON lookups (entity);

-- Findings, grouped. Derived from the log, like lookups.
CREATE TABLE drift (
    kind TEXT NOT NULL,
    pointer TEXT NOT NULL,
    finding TEXT NOT NULL,
    value TEXT NOT NULL,
    json_type TEXT NOT NULL,
    events INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    example BLOB NOT NULL,
    PRIMARY KEY (kind, pointer, finding, value, json_type)
) STRICT, WITHOUT ROWID;
