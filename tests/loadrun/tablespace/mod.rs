//! `load.method = "tablespace"`, on servers whose data folders are the tests' own.

mod collations;
mod faults;
mod proof;
mod random;
mod refusals;

use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::support::{Case, Kind, NULL, PrivateServer, execute, numbered, wait_until};

const PAGE: usize = 16384;

/// Runs each of `tests` on one server of each kind. One that fails hides none of the others.
fn on_each_server(tests: &[fn(&Case, &PrivateServer)]) {
    let mut failed = Vec::new();
    for kind in Kind::tested() {
        // Recovery then meets the staging table in the redo log, and has no spare copy of a page.
        let frail = ["--loose-innodb-idle-flush-pct=0", "--innodb-doublewrite=OFF"];
        let server = PrivateServer::start(kind, &[&frail[..], &["--log-bin=binlog"]].concat());
        for (index, test) in tests.iter().enumerate() {
            eprintln!("--- {kind:?}, part {index}");
            let run = AssertUnwindSafe(|| test(&Case::new(&server).by("tablespace"), &server));
            failed.extend(catch_unwind(run).is_err().then_some((kind, index)));
        }
    }
    assert!(failed.is_empty(), "these parts failed: {failed:?}");
}

fn folder(t: &Case) -> PathBuf {
    PathBuf::from(t.server.value("SELECT @@datadir")).join(&t.database)
}

fn is_index_page(page: &[u8]) -> bool {
    page[24..26] == 17855_u16.to_be_bytes()
}

/// No staging table is left, and no file of one.
#[track_caller]
fn is_tidy(t: &Case) {
    let files = std::fs::read_dir(folder(t)).unwrap().map(|file| file.unwrap().file_name());
    let names =
        files.map(|name| name.into_string().unwrap()).chain(t.query("SHOW TABLES").concat());
    let is_stray =
        |name: &String| name.starts_with("loadrun_new") || name.starts_with("loadrun_old");
    assert_eq!(names.filter(is_stray).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_imported_table_is_like_any_other() {
    on_each_server(&[
        a_first_load_is_recorded_and_has_statistics,
        files_may_give_different_columns,
        duplicates_are_bad_rows,
        a_job_that_merges_may_start_with_an_import,
        a_preview_changes_nothing,
        names_may_need_encoding,
        a_slow_first_load_is_told_of_the_method,
        counters_go_on_after_a_crash,
    ]);
}

#[test]
fn an_import_gives_the_table_that_statements_give() {
    on_each_server(&[
        what_a_record_lacks_gets_its_default,
        values_may_be_computed,
        a_default_that_varies_is_refused_before_the_hook,
    ]);
}

fn what_a_record_lacks_gets_its_default(t: &Case, _: &PrivateServer) {
    t.table(
        "(code CHAR(1) PRIMARY KEY, id INT AUTO_INCREMENT, name VARCHAR(9) DEFAULT 'none', \
          size INT NOT NULL DEFAULT 7, day DATE, KEY (id), KEY (size))",
    );
    let lines = [
        r#"{"code":"a","id":5,"size":3,"day":"2024-03-05"}"#,
        r#"{"code":"b","name":"\\A"}"#,
        r#"{"code":"c","name":null}"#,
    ];
    t.file("a.jsonl", lines.join("\n") + "\n");
    for mode in ["upsert", "skip_existing", "replace"] {
        t.sql("TRUNCATE t").manifest(&format!("name = '{mode}'\nload.mode = '{mode}'"));
        t.run(&[]).succeeds().says("imported");
        t.holds(&[
            ["a", "5", "none", "3", "2024-03-05"],
            ["b", "6", r"\A", "7", NULL],
            ["c", "7", NULL, "7", NULL],
        ]);
    }
}

fn values_may_be_computed(t: &Case, _: &PrivateServer) {
    t.table("(id INT PRIMARY KEY, name VARCHAR(9), KEY (name))");
    t.sql("INSERT INTO t VALUES (0, 'old')").manifest(
        "load.mode = 'replace'\nsource.where = '{id} % 3 <> 0'\ncolumns.name.sql = 'UPPER({name})'",
    );
    t.file("a.csv", format!("id,name\n{}", numbered(1500, "{n},w{n}\n")));
    t.run(&["--json"]).succeeds().reports("rows_loaded", 1000).reports("rows_filtered", 500);
    t.selects("SELECT * FROM t WHERE name = 'w7'", &[["7", "W7"]]);
    t.file("a.csv", "id,name\n1,wren\n").run(&[]).exits(1).says("load.max_shrink");
    assert_eq!(t.count(), 1000);
    is_tidy(t);
}

fn a_default_that_varies_is_refused_before_the_hook(t: &Case, _: &PrivateServer) {
    t.table("(id INT PRIMARY KEY, code CHAR(36) DEFAULT (UUID()))");
    t.sql("INSERT INTO t VALUES (1, 'old')").manifest("load.before = 'DELETE FROM t'");
    t.file("a.csv", "id\n2\n").run(&["--dry-run"]).exits(2).says("column code");
    t.run(&[]).exits(2).says("column code");
    is_tidy(t.holds(&[["1", "old"]]));
}

fn a_first_load_is_recorded_and_has_statistics(t: &Case, _: &PrivateServer) {
    t.table(
        "(id INT PRIMARY KEY, name TEXT, twice INT AS (id * 2), KEY (name(3))) COMMENT 'it''s'",
    );
    let file = folder(t).join("t.ibd");
    // Root can open the file all the same.
    let _ = std::os::unix::fs::chown(&file, Some(4242), Some(4243));
    let before = file.metadata().unwrap();
    t.file("a.csv", numbered(3000, "{n},wren {n}\n"));
    t.run(&[]).succeeds().says("3,000 rows").says("imported").says("take a new backup");
    t.selects("SELECT * FROM t WHERE id = 7", &[["7", "wren 7", "14"]]);
    let estimate = "SELECT n_rows > 2000 FROM mysql.innodb_table_stats";
    t.selects(
        &format!("{estimate} WHERE database_name = DATABASE() AND table_name = 't'"),
        &[["1"]],
    );
    let after = file.metadata().unwrap();
    assert_eq!(
        (after.uid(), after.gid(), after.mode()),
        (before.uid(), before.gid(), before.mode())
    );
    is_tidy(t);

    t.run(&["--json"]).succeeds().reports("status", "nothing_new");
    t.file("b.csv", "3001,lark\n")
        .run(&[])
        .exits(2)
        .says("t has rows")
        .says("leave load.method out");
    t.run(&["--set", "load.method=auto", "--json"]).succeeds().reports("rows_loaded", 1);
    t.run(&["--set", "load.mode=replace", "--quiet"]).succeeds().never_says("binary log");
    assert_eq!(t.count(), 3001);
}

fn files_may_give_different_columns(t: &Case, _: &PrivateServer) {
    t.table(
        "(id INT PRIMARY KEY, name CHAR(5) DEFAULT 'none', size INT INVISIBLE, \
          at TIMESTAMP(3) NOT NULL DEFAULT NOW(3), code CHAR(36) DEFAULT (UUID()))",
    );
    t.manifest("source.allow_missing_columns = true");
    t.file("a.csv", "code,id,size\nx,3,30\ny,1,10\n").file("b.csv", "id,name,code\n2,wren,\n");
    t.run(&[]).succeeds();
    t.selects(
        "SELECT id, name, size, code, at BETWEEN NOW(3) - INTERVAL 1 MINUTE AND NOW(3) FROM t",
        &[
            ["1", "none", "10", "y", "1"],
            ["2", "wren", NULL, NULL, "1"],
            ["3", "none", "30", "x", "1"],
        ],
    );
    t.file("c.csv", "id\n4\n").run(&["--set", "load.mode=replace"]).exits(2).says("column code");
    assert_eq!(t.count(), 3);
    is_tidy(t);
}

fn duplicates_are_bad_rows(t: &Case, _: &PrivateServer) {
    t.table(
        "(id INT PRIMARY KEY, name VARCHAR(9), code INT, UNIQUE by_name (name), UNIQUE (code))",
    );
    t.file("a.csv", "5,café,1\n4,CAFE,2\n3,tea,2\n2,,\n1,,\n");
    t.run(&[]).exits(1).says("by_name").says("a.csv:2");
    is_tidy(t.holds_nothing());
    t.run(&["--set", "errors.max_rejects=1", "--json"]).succeeds().reports("rows_rejected", 1);
    t.holds(&[["1", NULL, NULL], ["2", NULL, NULL], ["3", "tea", "2"], ["5", "café", "1"]]);
    // An import merges no rows, so the usual hint would lead to a refusal.
    t.file("a.csv", "1,,\n1,,\n")
        .run(&["--set", "load.mode=replace"])
        .exits(1)
        .says("leave load.method out");
}

fn a_job_that_merges_may_start_with_an_import(t: &Case, _: &PrivateServer) {
    t.table("(id INT PRIMARY KEY, name TEXT)");
    for (mode, name) in [("upsert", "lark"), ("skip_existing", "wren")] {
        t.manifest(&format!("name = '{mode}'\nload.mode = '{mode}'\nerrors.max_rejects = 9"));
        t.file("a.csv", "1,wren\n1,lark\n").run(&[]).exits(2).says("share key PRIMARY");
        t.holds_nothing().file("a.csv", "1,wren\n2,tit\n").run(&[]).succeeds().says("imported");
        t.file("a.csv", "1,lark\n").run(&[]).exits(2).says("t has rows");
        t.run(&["--set", "load.method=auto"]).succeeds();
        t.holds(&[["1", name], ["2", "tit"]]).sql("DELETE FROM t; DELETE FROM loadrun_ledger");
    }
}

fn a_preview_changes_nothing(t: &Case, _: &PrivateServer) {
    t.manifest("target.create = 'CREATE TABLE t (id INT PRIMARY KEY)'").file("a.csv", "1\n2\n");
    t.run(&["--dry-run"]).succeeds().says("tablespace");
    t.table("(id INT PRIMARY KEY)").run(&["--dry-run"]).succeeds().says("tablespace");
    t.run(&["--print-sql"]).succeeds().says("IMPORT TABLESPACE").says("RENAME TABLE");
    is_tidy(t.holds_nothing());
}

fn names_may_need_encoding(t: &Case, server: &PrivateServer) {
    server.sql("CREATE DATABASE `Café-1`; CREATE TABLE `Café-1`.`It's` (`é``` INT PRIMARY KEY)");
    t.use_url(format!("{}/Caf%C3%A9-1", server.url)).manifest("target.table = \"It's\"");
    t.file("a.csv", "1\n").run(&[]).succeeds();
    t.selects("SELECT * FROM `Café-1`.`It's`", &[["1"]]);
}

fn counters_go_on_after_a_crash(t: &Case, server: &PrivateServer) {
    t.table("(id INT AUTO_INCREMENT, name CHAR(1) PRIMARY KEY, KEY (id)) AUTO_INCREMENT = 5");
    // The first number that seems free is not.
    t.file("a.csv", ",a\n0,b\n7,c\n,d\n-2,e\n");
    server.sql("SET GLOBAL auto_increment_increment = 10, GLOBAL auto_increment_offset = 3");
    t.run(&[]).succeeds();
    let keyless = Case::new(server).by("tablespace");
    keyless.table("(n INT)").file("a.csv", numbered(2000, "{n}\n")).run(&[]).succeeds();
    let narrow = Case::new(server).by("tablespace");
    narrow.table("(id TINYINT AUTO_INCREMENT PRIMARY KEY, n INT)");
    narrow
        .file("a.csv", format!("n\n{}", numbered(200, "{n}\n")))
        .run(&[])
        .exits(1)
        .says("run out");

    server.kill();
    server.restart();
    t.sql("DELETE FROM t WHERE name = 'd'; INSERT INTO t (name) VALUES ('f')");
    t.holds(&[["-2", "e"], ["0", "b"], ["7", "c"], ["13", "a"], ["24", "f"]]);
    assert_eq!(keyless.sql("INSERT INTO t SELECT n FROM t").count(), 4000);
}

fn a_slow_first_load_is_told_of_the_method(t: &Case, _: &PrivateServer) {
    let slow_run = |table: &str| {
        t.sql("DROP TABLE IF EXISTS t").table(table).file("a.csv", "1\n");
        let mut other = t.connect();
        execute(&mut other, "BEGIN; INSERT INTO t VALUES (1)");
        let run = t.spawn(&["--set", "load.method=auto"]);
        wait_until("the run writes", || {
            !t.query("SHOW OPEN TABLES WHERE `Table` = 't' AND In_use").is_empty()
        });
        std::thread::sleep(std::time::Duration::from_millis(2200));
        drop(other);
        run.wait()
    };
    slow_run("(id INT PRIMARY KEY)").succeeds().says("\"tablespace\"");
    slow_run("(id INT PRIMARY KEY) ROW_FORMAT = COMPRESSED").succeeds().never_says("tablespace");
}
