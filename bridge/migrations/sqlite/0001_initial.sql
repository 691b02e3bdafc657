-- Format 1, as 0.1.0 made it. Times are microseconds since the Unix epoch.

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
CREATE INDEX events_by_status ON events (kind, status_term, seq, account);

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

CREATE TABLE consumer_groups (
    -- Never reused, so that a deleted group's deliveries can be cleared at leisure.
    id INTEGER PRIMARY KEY,
    -- NULL once deleted.
    name TEXT UNIQUE,
    -- Three lists, joined with commas.
    accounts TEXT NOT NULL,
    kinds TEXT NOT NULL,
    retry_waits TEXT NOT NULL,
    ack_deadline INTEGER NOT NULL,
    paused INTEGER NOT NULL,
    -- Every matching event up to this seq has a delivery. Later ones cost nothing until it moves.
    queued_through INTEGER NOT NULL,
    -- The furthest place that it was rewound from.
    rewound_from INTEGER NOT NULL
) STRICT;

CREATE TABLE members (
    id INTEGER PRIMARY KEY,
    group_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    -- Renewed by the replica that it is connected to. Past it, the member is lost.
    alive_until INTEGER NOT NULL
) STRICT;

-- state: 0 in flight, 1 ready, 2 waiting, 3 done, 4 parked. outcome: 0 pending, 1 success, 2 failed.
CREATE TABLE deliveries (
    group_id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    -- A digest of the ordering key.
    lane INTEGER NOT NULL,
    kind TEXT NOT NULL,
    state INTEGER NOT NULL,
    replayed INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    outcome INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    losses INTEGER NOT NULL DEFAULT 0,
    suspect INTEGER NOT NULL DEFAULT 0,
    handouts INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER NOT NULL DEFAULT 0,
    member_id INTEGER NOT NULL DEFAULT 0,
    member TEXT,
    -- Why it last failed: 0 never, 1 a nack, 2 its deadline, 3 a lost member.
    failure INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (group_id, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX deliveries_at_head ON deliveries (group_id, state, suspect, due_at, seq) WHERE state < 2;
CREATE INDEX deliveries_open ON deliveries (group_id, lane, state, seq) WHERE state < 3;
-- Holds every column that the delivery log is filtered on, or SQLite would walk the primary key instead.
CREATE INDEX deliveries_by_outcome ON deliveries (group_id, outcome, kind, seq, state, due_at);

-- Consumers' own words, which may be personal. Rows are only appended, or blanked where they lie.
CREATE TABLE nack_reasons (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    erased INTEGER NOT NULL,
    reason BLOB NOT NULL
) STRICT;
CREATE INDEX nack_reasons_by_event ON nack_reasons (seq, group_id, id);

CREATE TABLE refusals (
    id INTEGER PRIMARY KEY,
    -- Of the account, the signature and the body.
    digest BLOB NOT NULL UNIQUE,
    class INTEGER NOT NULL,
    account TEXT NOT NULL,
    cause TEXT NOT NULL,
    peer TEXT NOT NULL,
    size INTEGER NOT NULL,
    times INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    -- The header as it came.
    signature BLOB NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX refusals_by_class ON refusals (class, id, size);

CREATE TABLE tokens (
    digest BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    -- Four lists, joined with commas.
    scopes TEXT NOT NULL,
    accounts TEXT NOT NULL,
    kinds TEXT NOT NULL,
    group_names TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    actor TEXT NOT NULL,
    acted_at INTEGER NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
