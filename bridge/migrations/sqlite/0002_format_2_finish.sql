-- Ends the migration to format 2, once every event has been moved.

DROP TABLE events_format_1;
ALTER TABLE events_format_2 RENAME TO events;
