-- Ends the migration to format 2, once every event has been moved.

DROP TABLE events_format_1;
ALTER TABLE events_format_2 RENAME TO events;

-- In format 1 the flag `conflict`, 4, was never cleared.
INSERT INTO conflicts (entity, account, kind) SELECT DISTINCT entity, account, kind FROM events WHERE flags & 4 <> 0;
