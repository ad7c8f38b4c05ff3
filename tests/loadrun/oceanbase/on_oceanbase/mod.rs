//! On the real engine.

mod import;
mod streams;

use std::sync::atomic::Ordering;

use super::stand_in;
use crate::support::{Case, Kind, Outcome, Server, execute, numbered};

fn case() -> Case {
    Case::new(&Server::shared(Kind::Oceanbase))
}

#[test]
fn the_default_is_insert_and_the_job_is_free_at_once() {
    let t = case();
    t.table("(id INT PRIMARY KEY)").file("a.csv", "1\n");
    t.run(&["--print-sql"]).succeeds().says("INSERT INTO").never_says("LOAD DATA");
    let report = t.run(&["--json"]).succeeds().json();
    assert!(report["server"].as_str().unwrap().starts_with("OceanBase "), "{report}");
    t.file("b.csv", "2\n").run(&["--set", "load.timeout=3s"]).succeeds();
    t.holds(&[["1"], ["2"]]);
}

#[test]
fn its_catalog_is_read_right() {
    let t = case();
    t.table(r"(id INT AUTO_INCREMENT PRIMARY KEY, kind ENUM('it''s', 'a\\b'), at TIMESTAMP NULL, CHECK (kind <> 'x'))");
    t.sql("INSERT INTO t (id) VALUES (5000000)").manifest("load.mode = 'replace'");
    t.file("a.csv", "1,it's,2100-01-02 03:04:05\n2,a\\b,\n");
    t.run(&["--json"]).succeeds().says("staged and swapped");
    t.sql("INSERT INTO t (kind) VALUES (NULL)").selects(
        "SELECT LEAST(id, 5000001), IFNULL(kind, ''), IFNULL(at, '') FROM t ORDER BY id",
        &[["1", "it's", "2100-01-02 03:04:05"], ["2", r"a\b", ""], ["5000001", "", ""]],
    );
}

#[test]
fn a_generated_column_is_no_cause_for_a_reject() {
    let t = case();
    t.table("(id INT PRIMARY KEY, twice INT AS (id * 2) STORED)").file("a.csv", "4\n");
    t.run(&[]).succeeds();
    t.holds(&[["4", "8"]]);
}

#[test]
fn foreign_keys_are_seen() {
    let t = case();
    t.table("(id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES t (id))");
    t.manifest("load.mode = 'replace'").file("a.csv", "2,\n1,2\n");
    t.run(&["--json"]).succeeds().says("it has foreign keys").reports("rows_loaded", 2);
}

#[test]
fn replace_leaves_no_orphan() {
    let t = case();
    t.table("(id INT PRIMARY KEY)").manifest("load.mode = 'replace'").sql(
        "CREATE TABLE kids (id INT, FOREIGN KEY (id) REFERENCES t (id));
         INSERT INTO t VALUES (1), (2); INSERT INTO kids VALUES (2)",
    );
    t.file("a.csv", "1\n").run(&[]).exits(1).says("kids");
    t.holds(&[["1"], ["2"]]);
}

#[test]
fn a_locked_row_is_waited_for_and_a_second_run_is_busy() {
    let t = case();
    t.table("(id INT PRIMARY KEY, name TEXT)").sql("INSERT INTO t VALUES (1, 'old')");
    t.manifest("load.mode = 'upsert'").file("a.csv", "1,new\n");
    let mut other = t.connect();
    execute(&mut other, "BEGIN; UPDATE t SET name = 'held'");
    let first = t.spawn(&[]);
    crate::support::wait_until("the first run has begun", || t.query("SHOW TABLES").len() > 1);
    t.run(&[]).exits(4);
    execute(&mut other, "COMMIT");
    first.wait().succeeds();
    t.holds(&[["1", "new"]]);
}

#[test]
fn a_failed_commit_is_settled_by_the_ledger() {
    let answers = [(4012, true), (4012, false), (6222, true), (4038, false), (6002, false)];
    for (code, commits) in answers {
        let t = case();
        let (url, seen) = stand_in::failing_a_commit(&t.server, 6, code, commits);
        t.table("(id INT)").file("a.csv", numbered(100, "{n}\n"));
        t.manifest("load.batch_rows = 10\nload.writers = 1")
            .use_url(format!("{url}/{}", t.database));
        t.run(&["--json", "-v"])
            .succeeds()
            .says(&format!("error {code}"))
            .reports("rows_loaded", 100);
        assert!(seen.load(Ordering::SeqCst) > 10);
        t.selects("SELECT COUNT(*), COUNT(DISTINCT id) FROM t", &[["100", "100"]]);
    }
}

#[test]
fn obloaders_example_converts_and_loads_directly() {
    let t = case();
    t.sql("CREATE TABLE LINEITEM (id INT PRIMARY KEY, note TEXT); INSERT INTO LINEITEM VALUES (9, '')");
    let (address, database) = (t.server.address(), &t.database);
    let (host, port) = address.split_once(':').unwrap();
    t.file("lineitem.csv", "1|'a|b'\n2|wren\n").write(
        "import.sh",
        format!(
            "bin/obloader -h {host} -P {port} -u root -t sys -D {database} --table LINEITEM \
             --external-data --csv -f data/ --truncate-table --column-separator='|' \
             --thread 16 --rpc-port 2885 --direct --parallel=16"
        ),
    );
    let converted = Outcome::of(&mut t.loadrun(&["convert", "import.sh"]));
    t.write("job.toml", &converted.succeeds().stdout);
    t.run(&["--json"]).succeeds().says("direct load");
    t.selects("SELECT * FROM LINEITEM ORDER BY id", &[["1", "a|b"], ["2", "wren"]]);
}
