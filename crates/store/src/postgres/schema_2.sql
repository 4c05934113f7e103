ALTER TABLE throughline_callers ALTER name SET STATISTICS 0;

-- If a policy hides rows from this role, these reads fail and undo the migration, which would have missed those rows.
SET LOCAL row_security = off;
SELECT 1 FROM throughline_records, throughline_sessions LIMIT 0;

-- The new tables get the owner, the grants and the row security of the table that held their rows.
DO $$
DECLARE
    source pg_class;
    target text;
    it record;
BEGIN
    SELECT * INTO source FROM pg_class WHERE oid = 'throughline_records'::regclass;
    FOREACH target IN ARRAY ARRAY['throughline_erased', 'throughline_callers', 'throughline_copy'] LOOP
        EXECUTE format('ALTER TABLE %I OWNER TO %s', target, source.relowner::regrole);
        FOR it IN SELECT * FROM aclexplode(source.relacl) LOOP
            EXECUTE format('GRANT %s ON %I TO %s', it.privilege_type, target,
                CASE it.grantee WHEN 0 THEN 'PUBLIC' ELSE it.grantee::regrole::text END);
        END LOOP;
        IF source.relrowsecurity THEN
            EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', target);
        END IF;
        FOR it IN SELECT * FROM pg_policies
            WHERE tablename = source.relname AND to_regnamespace(quote_ident(schemaname)) = source.relnamespace
        LOOP
            EXECUTE format('CREATE POLICY %I ON %I AS %s FOR %s TO %s %s %s', it.policyname, target, it.permissive, it.cmd,
                (SELECT string_agg(quote_ident(name), ', ') FROM unnest(it.roles) name),
                'USING (' || it.qual || ')', 'WITH CHECK (' || it.with_check || ')');
        END LOOP;
    END LOOP;
END $$;
