use super::verifies;
use crate::support::*;

const BIRDS: &str = "(id INT PRIMARY KEY, name VARCHAR(20) NOT NULL)";

pub fn append_loads_only_what_is_new(t: &Case) {
    t.table(BIRDS).file("a.csv", "1,wren\n2,lark\n").run(&[]).succeeds();
    t.run(&["--json"]).succeeds().reports("rows_loaded", 0);
    t.file("a.csv", "1,wren\n2,lark\n3,kite\n").file("b.csv", "4,rook\n");
    t.run(&["--json"]).succeeds().reports("rows_loaded", 2);
    t.holds(&[["1", "wren"], ["2", "lark"], ["3", "kite"], ["4", "rook"]]);
    t.sql("DELETE FROM t").run(&["--json"]).succeeds().reports("rows_loaded", 4);
    verifies(t);
}

pub fn replace_leaves_exactly_the_files(t: &Case) {
    t.table(BIRDS).sql("CREATE INDEX by_name ON t (name); CREATE VIEW v AS SELECT name FROM t");
    let indexes = t.sql("INSERT INTO t VALUES (1, 'old'), (9, 'gone')").indexes("t");
    t.manifest("load.mode = 'replace'").file("a.csv", "2,lark\n1,wren\n");
    for _ in 0..2 {
        t.run(&["--json"]).succeeds().reports("rows_loaded", 2);
        t.selects("SELECT name FROM v ORDER BY 1", &[["lark"], ["wren"]]);
    }
    assert_eq!(t.indexes("t"), indexes);
    verifies(t);
}

pub fn a_failed_replace_leaves_the_old_rows(t: &Case) {
    t.table("(id INT PRIMARY KEY, name VARCHAR(20) UNIQUE)").sql("INSERT INTO t VALUES (9, 'old')");
    t.manifest("load.mode = 'replace'\nload.batch_rows = 1").file("a.csv", "1,wren\n2,wren\n");
    t.run(&[]).exits(1).says("a.csv");
    t.holds(&[["9", "old"]]);
}

/// 1,000 keys, each three times, of which the table holds one.
fn merge(t: &Case, mode: &str) -> Outcome {
    t.table(BIRDS).sql("INSERT INTO t VALUES (7, 'old'), (5000, 'other')");
    t.manifest(&format!("load.mode = '{mode}'\nload.writers = 3\nload.batch_rows = 1000"));
    t.file("a.csv", numbered(1000, "{n},first\n{n},second\n"));
    t.file("b.csv", numbered(1000, "{n},last\n")).run(&["--json"])
}

const NAMES: &str = "SELECT name, COUNT(*) FROM t GROUP BY name ORDER BY name";

pub fn upsert_keeps_the_last_row(t: &Case) {
    merge(t, "upsert").succeeds().reports("rows_rejected", 0);
    t.selects(NAMES, &[["last", "1000"], ["other", "1"]]);
}

pub fn skip_existing_keeps_the_first_row(t: &Case) {
    merge(t, "skip_existing").succeeds().reports("rows_loaded", 999);
    t.selects(NAMES, &[["first", "999"], ["old", "1"], ["other", "1"]]);
}

pub fn upsert_keeps_columns_that_the_file_lacks(t: &Case) {
    t.table("(id INT PRIMARY KEY, name VARCHAR(20) NOT NULL, stock INT)");
    t.sql("INSERT INTO t VALUES (1, 'wren', 0), (2, 'lark', 0)");
    t.manifest("load.mode = 'upsert'\nerrors.max_rejects = 1");
    t.file("a.csv", "id,stock\n1,5\n3,6\n").run(&["--json"]).succeeds().reports("rows_rejected", 1);
    t.holds(&[["1", "wren", "5"], ["2", "lark", "0"]]);
}

pub fn a_rehearsal_writes_nothing(t: &Case) {
    t.table(BIRDS).sql("INSERT INTO t VALUES (9, 'old')").file("a.csv", "1,wren\n");
    for mode in ["append", "replace", "upsert", "skip_existing"] {
        t.manifest(&format!("load.mode = '{mode}'"));
        t.run(&["--dry-run"]).succeeds().says("1 row");
        t.run(&["--print-sql"]).succeeds().says("COMMIT");
    }
    t.holds(&[["9", "old"]]);
    let ours = format!("table_schema IN ('public', '{}')", t.database);
    t.selects(&format!("SELECT table_name FROM information_schema.tables WHERE {ours}"), &[["t"]]);
}
