use super::{Role, case, each_way};

#[test]
fn the_table_keeps_its_identity_and_an_old_snapshot_its_rows() {
    each_way(|t| {
        t.table("(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text) PARTITION BY RANGE (id)").sql(
            "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF t DEFAULT;
             INSERT INTO t (name) VALUES ('old'); COMMENT ON TABLE t IS 'birds'; GRANT SELECT ON t TO PUBLIC;
             CREATE POLICY all_rows ON t USING (true); CREATE PUBLICATION changes FOR TABLE t",
        );
        let identity = "SELECT c.oid, relowner, relacl, obj_description(c.oid), polname, prpubid FROM pg_class c
            JOIN pg_policy ON polrelid = c.oid JOIN pg_publication_rel ON prrelid = c.oid";
        let (before, mut reader) = (t.query(identity), t.client());
        reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        t.manifest("load.mode = 'replace'").file("a.csv", "2,wren\n7,lark\n").run(&[]).succeeds();
        assert_eq!(reader.query("SELECT name FROM t"), [["old"]]);
        assert_eq!((before.len(), t.query(identity)), (1, before.clone()));
        t.sql("INSERT INTO t (name) VALUES ('next')");
        t.selects("SELECT * FROM high ORDER BY 1", &[["7", "lark"], ["8", "next"]]);
    });
}

#[test]
fn rows_that_refer_to_the_table_stay_and_are_never_orphaned() {
    for is_superuser in [true, false] {
        let t = case();
        t.table("(id int PRIMARY KEY, name text)").sql(
            "CREATE TABLE nest (bird int CONSTRAINT owner REFERENCES t ON DELETE CASCADE);
             COMMENT ON CONSTRAINT owner ON nest IS 'whose'; INSERT INTO t VALUES (1, 'old'); INSERT INTO nest VALUES (1)",
        );
        let grants = "GRANT CREATE ON SCHEMA public TO ROLE; ALTER TABLE t OWNER TO ROLE; ALTER TABLE nest OWNER TO ROLE";
        let _role = (!is_superuser).then(|| Role::new(&t, grants));
        t.manifest("load.mode = 'replace'").file("a.csv", "2,lark\n");
        t.run(&[]).exits(1).says("nest refers to id = 1");
        t.holds(&[["1", "old"]]).file("a.csv", "2,lark\n1,wren\n").run(&[]).succeeds();
        t.holds(&[["1", "wren"], ["2", "lark"]]).selects("TABLE nest", &[["1"]]);
        let key = "SELECT confdeltype, convalidated, obj_description(oid) FROM pg_constraint WHERE conname = 'owner'";
        t.selects(key, &[["c", "t", "whose"]]);
    }
}

#[test]
fn row_security_allows_an_append_but_no_replace() {
    let t = case();
    t.table("(id int)").sql(
        "INSERT INTO t VALUES (-1); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (id > 0)",
    );
    let _role = Role::new(&t, "GRANT CREATE ON SCHEMA public TO ROLE; GRANT ALL ON t TO ROLE");
    t.file("a.csv", "1\n").run(&[]).succeeds();
    t.run(&["--set", "load.mode=replace"]).exits(3).says("row-level security");
    t.holds(&[["-1"], ["1"]]);
}
