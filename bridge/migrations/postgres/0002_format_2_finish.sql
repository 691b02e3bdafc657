-- Ends the migration to format 2, once every event has been moved.

DROP TABLE events_format_1;
ALTER TABLE events_format_2 RENAME TO events;

-- ANALYZE copies sample values into pg_statistic, where erasure cannot reach them. So numbers keep their
-- statistics, and text keeps them only where it holds the bridge's own names and the planner needs them.
DO $$
DECLARE
    private record;
BEGIN
    FOR private IN
        SELECT relname, attname, format_type(atttypid, atttypmod) AS type
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = 'waffo_bridge'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
            -- A term is a number, but it is the digest of an id, which may be a user's.
            AND (atttypid <> 'bigint'::regtype OR (relname, attname) = ('lookups', 'term'))
            -- These never had any, and a change of type would have them compressed again.
            AND attname <> 'packed'
            AND (relname, attname) NOT IN (
                ('events', 'account'), ('events', 'kind'), ('deliveries', 'kind'),
                ('entity_summaries', 'account'), ('entity_summaries', 'kind')
            )
    LOOP
        -- Only a superuser may delete the statistics that are there, but a change of type drops them too.
        -- The type is the one that the column has, so no table is rewritten.
        EXECUTE format(
            'ALTER TABLE %1$I ALTER %2$I TYPE %3$s, ALTER %2$I SET STATISTICS 0',
            private.relname, private.attname, private.type
        );
    END LOOP;
END $$;
