-- Begins to take format 1 to format 2. The events are then moved in batches, and 0002_format_2_finish.sql follows.

-- Until the end no table is called `events`, so that a replica of 0.1.0 cannot take a part of the log for all of it.
ALTER TABLE events RENAME TO events_format_1;
DROP INDEX events_by_entity;
DROP INDEX events_by_kind;
DROP INDEX events_by_status;

-- The log, without its bodies. seq counts from 1 with no gaps.
CREATE TABLE events_format_2 (
    seq INTEGER PRIMARY KEY,
    -- Random for each commit. It tells this event from one that held the same seq before a restore.
    mark INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    account TEXT NOT NULL,
    kind TEXT NOT NULL,
    id BLOB NOT NULL,
    content BLOB NOT NULL,
    -- The seq of the entity's first event.
    entity INTEGER NOT NULL,
    entity_key TEXT NOT NULL,
    flags INTEGER NOT NULL,
    ordering_key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    current_status TEXT NOT NULL,
    changed_periods BLOB NOT NULL,
    order_currency TEXT,
    -- Roughly the memory that reading the event takes.
    size INTEGER NOT NULL,
    status_term INTEGER NOT NULL,
    version TEXT NOT NULL,
    -- For imported history: when the system before the bridge received it.
    first_received_at INTEGER,
    -- Of the packed body, which it ties to this row.
    body_checksum INTEGER NOT NULL,
    -- Of all the columns above.
    checksum INTEGER NOT NULL
) STRICT;
-- Each of these grows at a few places only, which keeps a commit to a few pages.
CREATE INDEX events_by_entity ON events_format_2 (entity, content, seq);
CREATE INDEX events_by_kind ON events_format_2 (kind, seq, account, flags);
CREATE INDEX events_by_status ON events_format_2 (kind, status_term, seq, account);

-- Each event's signature and compressed body. Rows are only appended, or overwritten at their own length.
CREATE TABLE bodies (seq INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;
-- Bodies that were rewritten and did not fit their place, under the same rule. An event's latest row counts.
CREATE TABLE moved_bodies (id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, packed BLOB NOT NULL) STRICT;
CREATE INDEX moved_bodies_by_event ON moved_bodies (seq, id);

-- The events that were found damaged, until they are mended.
CREATE TABLE damaged_events (
    seq INTEGER PRIMARY KEY,
    -- Null if the event's row is damaged, and not only its body.
    id BLOB,
    found_at INTEGER NOT NULL,
    passed_over INTEGER NOT NULL
) STRICT;

-- Of the key, the number and the state. Null only until the upgrade has reached the row.
ALTER TABLE entities ADD COLUMN checksum INTEGER;

-- What is left of each event that retention has dropped, so that a resend is still a repeat.
CREATE TABLE expired_events (
    entity INTEGER NOT NULL,
    content BLOB NOT NULL,
    -- Null where it is the same as the content.
    id BLOB,
    flags INTEGER NOT NULL,
    PRIMARY KEY (entity, content)
) STRICT, WITHOUT ROWID;

-- For each day, the span of the movements of money that dropped events told of. An export cannot cover these.
CREATE TABLE expired_days (
    account TEXT NOT NULL,
    day INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    PRIMARY KEY (account, day)
) STRICT, WITHOUT ROWID;

-- How dropped events dated each movement, so that a later event cannot move it into another month.
CREATE TABLE expired_movements (
    subject TEXT PRIMARY KEY,
    rank INTEGER NOT NULL,
    moved_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Digests of each erased user's id, and of the ids that link to their entities. `owner` is the user's own digest.
CREATE TABLE erased_users (term INTEGER PRIMARY KEY, owner INTEGER NOT NULL) STRICT;
CREATE INDEX erased_users_by_owner ON erased_users (owner);

-- Each event at which the clock had been set back. Between two of these, received_at never falls.
CREATE TABLE clock_falls (seq INTEGER PRIMARY KEY) STRICT;

-- Each entity's present state. Derived from the log, like lookups. The other columns are copies of parts of
-- `summary`, for lists to be filtered on.
CREATE TABLE entity_summaries (
    entity INTEGER PRIMARY KEY,
    account TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    is_in_conflict INTEGER NOT NULL,
    has_unpaid INTEGER NOT NULL,
    due_at INTEGER,
    -- The seq of its last event, which stands for the time of that receipt.
    last_event INTEGER NOT NULL,
    parent_key TEXT,
    checksum INTEGER NOT NULL,
    summary BLOB NOT NULL
) STRICT;
-- Every index ends in the primary key.
CREATE INDEX entity_summaries_by_kind ON entity_summaries (account, kind);
CREATE INDEX entity_summaries_by_last_event ON entity_summaries (account, kind, last_event);
CREATE INDEX entity_summaries_by_status ON entity_summaries (account, kind, status);
CREATE INDEX entity_summaries_by_parent ON entity_summaries (parent_key) WHERE parent_key IS NOT NULL;
-- Each of these holds every column that a list is filtered on, or SQLite would walk the index by kind instead.
CREATE INDEX entity_summaries_open ON entity_summaries
    (account, kind, entity, status, is_open, is_in_conflict, has_unpaid, due_at, last_event) WHERE is_open = 1;
CREATE INDEX entity_summaries_in_conflict ON entity_summaries
    (account, kind, entity, status, is_open, is_in_conflict, has_unpaid, due_at, last_event) WHERE is_in_conflict = 1;
CREATE INDEX entity_summaries_unpaid ON entity_summaries
    (account, kind, entity, status, is_open, is_in_conflict, has_unpaid, due_at, last_event) WHERE has_unpaid = 1;
CREATE INDEX entity_summaries_due ON entity_summaries
    (account, kind, entity, status, is_open, is_in_conflict, has_unpaid, due_at, last_event) WHERE due_at IS NOT NULL;

-- Which segments of lookups hold which terms. Derived from that table.
CREATE TABLE lookup_guides (bucket INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, entries BLOB NOT NULL) STRICT;

-- Waffo's name for each event of a known kind. Derived from the log, like lookups.
CREATE TABLE event_types (seq INTEGER PRIMARY KEY, event_type TEXT NOT NULL) STRICT;

CREATE INDEX refusals_by_last_seen ON refusals (last_seen, id);

-- Each build's schemas, in the order in which the store first met them.
CREATE TABLE schema_sets (
    id INTEGER PRIMARY KEY,
    fingerprint INTEGER NOT NULL UNIQUE,
    -- The last `unknown` event that these schemas have looked at.
    promoted_through INTEGER NOT NULL
) STRICT;
-- Has the first start add its schemas there, and rebuild the index.
DELETE FROM settings WHERE name = 'indexed_with';

-- A list, like its accounts and kinds.
ALTER TABLE consumer_groups ADD COLUMN statuses TEXT NOT NULL DEFAULT '';

-- Which history it reads: 0 what moves an entity that has live events, 1 all, 2 none.
ALTER TABLE consumer_groups ADD COLUMN history INTEGER NOT NULL DEFAULT 0;

-- A push's group. It may have deliveries that its present filters would leave out, if they were narrowed.
ALTER TABLE consumer_groups ADD COLUMN is_push INTEGER NOT NULL DEFAULT 0;
ALTER TABLE consumer_groups ADD COLUMN was_narrowed INTEGER NOT NULL DEFAULT 0;
-- Null unless its endpoint is down.
ALTER TABLE consumer_groups ADD COLUMN down_since INTEGER;
ALTER TABLE consumer_groups ADD COLUMN down_reason TEXT;

-- How often a resend or a rewind has asked for it again.
ALTER TABLE deliveries ADD COLUMN replays INTEGER NOT NULL DEFAULT 0;

-- Where the group began. Format 1 did not record it, but nothing before its first delivery was ever its own.
ALTER TABLE consumer_groups ADD COLUMN started_after INTEGER NOT NULL DEFAULT 0;
UPDATE consumer_groups SET started_after = COALESCE(
    (SELECT MIN(seq) - 1 FROM deliveries WHERE group_id = consumer_groups.id AND seq <= queued_through),
    queued_through
);

-- In format 1, `read` allowed joining groups. It is always the first in the list.
UPDATE tokens SET scopes = scopes || ',consume' WHERE scopes = 'read' OR scopes LIKE 'read,%';

-- Format 1 kept the nack reasons of deleted groups.
INSERT INTO settings (name, value) SELECT 'nack_reasons_deleted', 1
WHERE EXISTS (SELECT 1 FROM nack_reasons WHERE group_id NOT IN (SELECT id FROM consumer_groups));
DELETE FROM nack_reasons WHERE group_id NOT IN (SELECT id FROM consumer_groups);

-- Set from a rewind until every open delivery beyond the group's place is parked.
ALTER TABLE consumer_groups ADD COLUMN is_parking INTEGER NOT NULL DEFAULT 0;

-- The next drift report, while the index is rebuilt.
CREATE TABLE next_drift (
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

-- Always empty. A failing store is tried by filling it for a moment.
CREATE TABLE probe (filler BLOB NOT NULL) STRICT;

-- How many deliveries it has in flight.
ALTER TABLE members ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
