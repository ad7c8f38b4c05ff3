//! `load_data` and `direct`, which no transaction undoes.

use super::case;
use crate::support::{NULL, numbered, wait_until};

const METHODS: [&str; 2] = ["load_data", "direct"];

#[test]
fn values_arrive_as_written() {
    for method in METHODS {
        let t = case().by(method);
        t.table("(id INT PRIMARY KEY, at TIMESTAMP(2) NULL, name VARCHAR(20), KEY (name))");
        t.file("a.csv", "1,2024-03-05T01:02:03.5+01:00,\"\"\n2,,\n3,,NULL\n4,,\"é\t\\n'\"\"\n\"\n");
        t.run(&["--print-sql"]).succeeds().says("LOAD DATA");
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", "2024-03-05 00:02:03.50", ""],
            ["2", NULL, NULL],
            ["3", NULL, "NULL"],
            ["4", NULL, "é\t\\n'\"\n"],
        ]);
    }
}

#[test]
fn a_plain_load_numbers_rows_in_their_order() {
    let t = case().by("load_data");
    t.table("(id INT AUTO_INCREMENT PRIMARY KEY, line INT)");
    t.file("a.csv", format!("line\n{}", numbered(5000, "{n}\n"))).run(&[]).succeeds();
    t.selects("SELECT SUM(id = line) FROM t", &[["5000"]]);
}

#[test]
fn a_duplicate_is_never_dropped_in_silence() {
    for method in METHODS {
        let t = case().by(method);
        t.table("(id INT PRIMARY KEY, name TEXT)").sql("INSERT INTO t VALUES (2, 'old')");
        t.file("a.csv", "1,a\n2,b\n");
        t.run(&[]).exits(1);
        t.run(&[]).exits(1);
        t.holds(&[["1", "a"], ["2", "old"]]);
    }
}

#[test]
fn tables_that_would_lose_rows_or_fall_back_are_refused() {
    let tables = [
        ("load_data", "(id INT, CHECK (id > 5))", "a CHECK constraint"),
        ("load_data", "(id INT) PARTITION BY LIST (id) (PARTITION p VALUES IN (5))", "partitions"),
        ("load_data", "(`a``b` INT)", "a ` in a name"),
        ("direct", "(id INT, twice INT AS (id * 2))", "a generated column"),
        (
            "direct",
            "(id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id))",
            "a foreign key",
        ),
        ("direct", "(id INT UNIQUE)", "a unique index"),
        ("direct", "(id TEXT, KEY (id(3)))", "on whole columns"),
        ("direct", "(id BLOB)", "a binary"),
    ];
    for (method, table, reason) in tables {
        let t = case().by(method);
        t.table(table).file("a.csv", "1\n").run(&[]).exits(2).says(reason);
        t.holds_nothing();
    }
    let t = case().by("direct");
    t.table("(id INT PRIMARY KEY)").manifest("load.mode = 'upsert'").file("a.csv", "1\n");
    t.run(&[]).exits(2).says("merges no rows");
    t.manifest("").run(&["--shard", "0/2"]).exits(3).says("cannot be shared");
}

#[test]
fn a_killed_load_is_finished_once() {
    for method in METHODS {
        let t = case().by(method);
        t.table("(id INT PRIMARY KEY, name TEXT)").file("a.csv", numbered(600, "{n},wren\n"));
        let running = t.manifest("load.batch_rows = 100").spawn(&["--set", "load.max_rate=1000"]);
        wait_until("rows arrive", || t.count() > 0);
        running.kill();
        t.run(&[]).succeeds();
        assert_eq!(t.count(), 600);
    }
}
