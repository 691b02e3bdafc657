-- Takes format 1 to format 2. Written for SQLite, and used for PostgreSQL too with its types translated.

-- Each event at which the clock had been set back. Between two of these, received_at never falls.
CREATE TABLE clock_falls (seq INTEGER PRIMARY KEY) STRICT;

-- Event.version. Events stored in format 1 have no row.
CREATE TABLE versions (seq INTEGER PRIMARY KEY, version TEXT NOT NULL) STRICT;

-- The entities whose latest event has `conflict` set. In format 1 that flag, 4, was never cleared.
CREATE TABLE conflicts (entity INTEGER PRIMARY KEY, account TEXT NOT NULL, kind TEXT NOT NULL) STRICT;
INSERT INTO conflicts (entity, account, kind) SELECT DISTINCT entity, account, kind FROM events WHERE flags & 4 <> 0;

-- Waffo's name for each event of a known kind. Derived from the log, like lookups.
CREATE TABLE event_types (seq INTEGER PRIMARY KEY, event_type TEXT NOT NULL) STRICT;

-- Each build's schemas, in the order in which the store first met them.
CREATE TABLE schema_sets (
    id INTEGER PRIMARY KEY,
    fingerprint INTEGER NOT NULL UNIQUE,
    -- The last `unknown` event that these schemas have looked at.
    promoted_through INTEGER NOT NULL
) STRICT;
-- Has the first start add its schemas there, and rebuild the index.
DELETE FROM settings WHERE name = 'indexed_with';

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
