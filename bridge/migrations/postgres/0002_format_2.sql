-- Begins to take format 1 to format 2. The events are then moved in batches, and 0002_format_2_finish.sql follows.

-- Until the end no table is called `events`, so that a replica of 0.1.0 cannot take a part of the log for all of it.
ALTER TABLE events RENAME TO events_format_1;
ALTER INDEX events_pkey RENAME TO events_format_1_pkey;
DROP INDEX events_by_entity;
DROP INDEX events_by_kind;
DROP INDEX events_by_status;

-- The log, without its bodies. seq counts from 1 with no gaps.
CREATE TABLE events_format_2 (
    seq BIGINT CONSTRAINT events_pkey PRIMARY KEY,
    -- Random for each commit. It tells this event from one that held the same seq before a restore.
    mark BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    account BYTEA NOT NULL,
    kind BYTEA NOT NULL,
    id BYTEA NOT NULL,
    content BYTEA NOT NULL,
    -- The seq of the entity's first event.
    entity BIGINT NOT NULL,
    entity_key BYTEA NOT NULL,
    flags BIGINT NOT NULL,
    ordering_key BYTEA NOT NULL,
    revision BIGINT NOT NULL,
    status BYTEA NOT NULL,
    current_status BYTEA NOT NULL,
    changed_periods BYTEA NOT NULL,
    order_currency BYTEA,
    -- Roughly the memory that reading the event takes.
    size BIGINT NOT NULL,
    status_term BIGINT NOT NULL,
    version BYTEA NOT NULL,
    -- For imported history: when the system before the bridge received it.
    first_received_at BIGINT,
    -- Of the packed body, which it ties to this row.
    body_checksum BIGINT NOT NULL,
    -- Of all the columns above.
    checksum BIGINT NOT NULL
);
-- Each of these grows at a few places only, which keeps a commit to a few pages.
CREATE INDEX events_by_entity ON events_format_2 (entity, content, seq);
CREATE INDEX events_by_kind ON events_format_2 (kind, seq, account, flags);
CREATE INDEX events_by_status ON events_format_2 (kind, status_term, seq, account);

-- Each event's signature and compressed body. Rows are only appended, or overwritten at their own length.
CREATE TABLE bodies (seq BIGINT PRIMARY KEY, packed BYTEA NOT NULL);
-- Bodies that were rewritten and did not fit their place, under the same rule. An event's latest row counts.
CREATE TABLE moved_bodies (id BIGINT PRIMARY KEY, seq BIGINT NOT NULL, packed BYTEA NOT NULL);
CREATE INDEX moved_bodies_by_event ON moved_bodies (seq, id);

-- A body is compressed already, and stays in its row unless it is larger than a page. ANALYZE must not sample it.
ALTER TABLE bodies SET (toast_tuple_target = 8160), ALTER packed SET STORAGE EXTERNAL, ALTER packed SET STATISTICS 0;
ALTER TABLE moved_bodies SET (toast_tuple_target = 8160), ALTER packed SET STORAGE EXTERNAL, ALTER packed SET STATISTICS 0;
ALTER TABLE events_format_2 SET (toast_tuple_target = 8160), ALTER body_checksum SET STATISTICS 0, ALTER checksum SET STATISTICS 0;

-- The events that were found damaged, until they are mended.
CREATE TABLE damaged_events (
    seq BIGINT PRIMARY KEY,
    -- Null if the event's row is damaged, and not only its body.
    id BYTEA,
    found_at BIGINT NOT NULL,
    passed_over BIGINT NOT NULL
);

-- Of the key, the number and the state. Null only until the upgrade has reached the row.
ALTER TABLE entities ADD COLUMN checksum BIGINT;
ALTER TABLE entities ALTER checksum SET STATISTICS 0;
ALTER TABLE damaged_events ALTER id SET STATISTICS 0;

-- What is left of each event that retention has dropped, so that a resend is still a repeat.
CREATE TABLE expired_events (
    entity BIGINT NOT NULL,
    content BYTEA NOT NULL,
    -- Null where it is the same as the content.
    id BYTEA,
    flags BIGINT NOT NULL,
    PRIMARY KEY (entity, content)
);

-- For each day, the span of the movements of money that dropped events told of. An export cannot cover these.
CREATE TABLE expired_days (
    account BYTEA NOT NULL,
    day BIGINT NOT NULL,
    earliest BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    PRIMARY KEY (account, day)
);

-- How dropped events dated each movement, so that a later event cannot move it into another month.
CREATE TABLE expired_movements (
    subject BYTEA PRIMARY KEY,
    rank BIGINT NOT NULL,
    moved_at BIGINT NOT NULL
);

-- Digests of each erased user's id, and of the ids that link to their entities. `owner` is the user's own digest.
CREATE TABLE erased_users (term BIGINT PRIMARY KEY, owner BIGINT NOT NULL);
CREATE INDEX erased_users_by_owner ON erased_users (owner);
ALTER TABLE erased_users ALTER term SET STATISTICS 0, ALTER owner SET STATISTICS 0;

-- Each event at which the clock had been set back. Between two of these, received_at never falls.
CREATE TABLE clock_falls (seq BIGINT PRIMARY KEY);

-- Each entity's present state. Derived from the log, like lookups. The other columns are copies of parts of
-- `summary`, for lists to be filtered on.
CREATE TABLE entity_summaries (
    entity BIGINT PRIMARY KEY,
    account BYTEA NOT NULL,
    kind BYTEA NOT NULL,
    status BYTEA NOT NULL,
    is_open BIGINT NOT NULL,
    is_in_conflict BIGINT NOT NULL,
    has_unpaid BIGINT NOT NULL,
    due_at BIGINT,
    -- The seq of its last event, which stands for the time of that receipt.
    last_event BIGINT NOT NULL,
    parent_key BYTEA,
    checksum BIGINT NOT NULL,
    summary BYTEA NOT NULL
);
ALTER TABLE entity_summaries ALTER checksum SET STATISTICS 0;
-- These three hold every row. Their conditions keep each from the statements that it was not made for: to the
-- planner, an account that its statistics lack has one row, and so every index looks as good as another.
CREATE INDEX entity_summaries_by_kind ON entity_summaries (account, kind, entity) WHERE entity + 0 > 0;
CREATE INDEX entity_summaries_by_last_event ON entity_summaries (account, kind, last_event, entity) WHERE entity + 0 > 0;
CREATE INDEX entity_summaries_by_status ON entity_summaries (account, kind, status, entity) WHERE status IS NOT NULL;
CREATE INDEX entity_summaries_by_parent ON entity_summaries (parent_key) WHERE parent_key IS NOT NULL;
CREATE INDEX entity_summaries_open ON entity_summaries (account, kind, entity) WHERE is_open = 1;
CREATE INDEX entity_summaries_in_conflict ON entity_summaries (account, kind, entity) WHERE is_in_conflict = 1;
CREATE INDEX entity_summaries_unpaid ON entity_summaries (account, kind, entity) WHERE has_unpaid = 1;
CREATE INDEX entity_summaries_due ON entity_summaries (account, kind, entity) WHERE due_at IS NOT NULL;

-- Which segments of lookups hold which terms. Derived from that table.
CREATE TABLE lookup_guides (bucket BIGINT PRIMARY KEY, checksum BIGINT NOT NULL, entries BYTEA NOT NULL);
ALTER TABLE lookup_guides ALTER checksum SET STATISTICS 0;

-- Waffo's name for each event of a known kind. Derived from the log, like lookups.
CREATE TABLE event_types (seq BIGINT PRIMARY KEY, event_type BYTEA NOT NULL);

CREATE INDEX refusals_by_last_seen ON refusals (last_seen, id);

-- Each build's schemas, in the order in which the store first met them.
CREATE TABLE schema_sets (
    id BIGINT PRIMARY KEY,
    fingerprint BIGINT NOT NULL UNIQUE,
    -- The last `unknown` event that these schemas have looked at.
    promoted_through BIGINT NOT NULL
);
-- Has the first start add its schemas there, and rebuild the index.
DELETE FROM settings WHERE name = 'indexed_with';

-- A list, like its accounts and kinds.
ALTER TABLE consumer_groups ADD COLUMN statuses BYTEA NOT NULL DEFAULT '';

-- Which history it reads: 0 what moves an entity that has live events, 1 all, 2 none.
ALTER TABLE consumer_groups ADD COLUMN history BIGINT NOT NULL DEFAULT 0;

-- A push's group. It may have deliveries that its present filters would leave out, if they were narrowed.
ALTER TABLE consumer_groups ADD COLUMN is_push BIGINT NOT NULL DEFAULT 0;
ALTER TABLE consumer_groups ADD COLUMN was_narrowed BIGINT NOT NULL DEFAULT 0;
-- Null unless its endpoint is down.
ALTER TABLE consumer_groups ADD COLUMN down_since BIGINT;
ALTER TABLE consumer_groups ADD COLUMN down_reason BYTEA;

-- How often a resend or a rewind has asked for it again.
ALTER TABLE deliveries ADD COLUMN replays BIGINT NOT NULL DEFAULT 0;

-- Where the group began. Format 1 did not record it, but nothing before its first delivery was ever its own.
ALTER TABLE consumer_groups ADD COLUMN started_after BIGINT NOT NULL DEFAULT 0;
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
ALTER TABLE consumer_groups ADD COLUMN is_parking BIGINT NOT NULL DEFAULT 0;

-- The next drift report, while the index is rebuilt.
CREATE TABLE next_drift (
    kind BYTEA NOT NULL,
    pointer BYTEA NOT NULL,
    finding BYTEA NOT NULL,
    value BYTEA NOT NULL,
    json_type BYTEA NOT NULL,
    events BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    example BYTEA NOT NULL,
    PRIMARY KEY (kind, pointer, finding, value, json_type)
);

-- Always empty. A failing store is tried by filling it for a moment.
CREATE TABLE probe (filler BYTEA NOT NULL);
ALTER TABLE probe REPLICA IDENTITY FULL;

-- How many deliveries it has in flight.
ALTER TABLE members ADD COLUMN held BIGINT NOT NULL DEFAULT 0;
