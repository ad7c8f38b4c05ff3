//! `loadrun status` and `loadrun verify`.

use crate::faults::moments::*;
use crate::support::*;

fn loaded(definition: &str, keys: &str, content: &str, test: impl Fn(&Case)) {
    each_server(|t| {
        t.table(definition).manifest(keys).file("a.csv", content).run(&[]).succeeds();
        t.verify().succeeds();
        test(t);
    });
}

#[test]
fn status_follows_a_job_through_its_life() {
    each_server(|t| {
        let says = |phrase: &str| {
            Outcome::of(&mut t.loadrun(&["status", "job.toml"])).succeeds().says(phrase);
        };
        t.table(KEYED).file("a.csv", "1,deep\n");
        says("no finished load");
        t.selects("SHOW TABLES", &[["t"]]).run(&[]).exits(1);
        says("last error");
        let run = t.file("a.csv", gauges(1..=2_000)).under_way(&[]);
        says(&format!("process {}", run.child.id()));
        run.kill();
        assert_eq!(t.wait_for_release().status()["unfinished"]["rows_written"], t.count());
        t.run(&[]).succeeds();
        says("a.csv 2,000 rows");
        let status = t.status();
        assert!(status["last_error"].is_null() && status["unfinished"].is_null(), "{status}");
    });
}

#[test]
fn changed_missing_and_doubled_rows_are_named() {
    for definition in [KEYED, KEYLESS] {
        loaded(definition, "", &gauges(1..=500), |t| {
            t.sql("UPDATE t SET depth = 0 WHERE id = 77; DELETE FROM t WHERE id = 432");
            t.verify().exits(1).says("a.csv, line 77").says("a.csv, line 432");
        });
    }
    loaded(KEYLESS, "", "1,3\n1,3\n2,6\n", |t| {
        t.sql("INSERT INTO t VALUES (2, 6), (2, 6)").verify().exits(1).says("doubled");
        t.sql("DELETE FROM t; INSERT INTO t VALUES (1, 3), (2, 6), (2, 6)").verify().exits(1);
    });
}

#[test]
fn stray_row_fails_a_replaced_table() {
    loaded(KEYED, "load.mode = 'replace'", &gauges(1..=9), |t| {
        t.sql("INSERT INTO t VALUES (8086, 0)").verify().exits(1).says("8086");
    });
}

#[test]
fn rows_that_were_there_before_are_no_difference() {
    for mode in ["append", "upsert", "skip_existing"] {
        each_server(|t| {
            t.table(KEYED).manifest(&format!("load.mode = '{mode}'\nerrors.max_rejects = 2"));
            t.sql("INSERT INTO t VALUES (2, 0), (9, 0)").file("a.csv", "1,3\n2,6\n3,deep\n");
            t.run(&[]).succeeds();
            t.verify().succeeds();
            t.sql("DELETE FROM t WHERE id = 1").verify().exits(1).says("line 1");
        });
    }
}

#[test]
fn differences_that_a_collation_hides_are_found() {
    loaded("(id INT PRIMARY KEY, river VARCHAR(9))", "", "1,Nile\n2,\"\"\n", |t| {
        for river in ["nile", "Nile ", "Nilé"] {
            t.sql(&format!("UPDATE t SET river = '{river}' WHERE id = 1")).verify().exits(1);
        }
        t.sql("UPDATE t SET river = IF(id = 1, 'Nile', NULL)").verify().exits(1).says("line 2");
    });
}

#[test]
fn every_type_equals_its_other_spellings_and_no_other_value() {
    let table = "(id INT PRIMARY KEY, a DECIMAL(8,3), b FLOAT, c DOUBLE, d DATETIME(3), e TIMESTAMP NULL,
                  f TIME(1), g BIT(9), h ENUM('x','y'), i SET('p','q'), j JSON, k CHAR(5), l BINARY(4),
                  m YEAR, n VARCHAR(5) CHARACTER SET latin1, o INT(5) ZEROFILL, p INT NOT NULL DEFAULT 4)";
    let row = r#"+1,1.5,0.1,1e-7,2024/3/5,2024-03-05T10:00:00+02:00,-1:02:03.5,257,y,"q,p","{""b"":1.0, ""a"":[]}",ab ,ab,2024,é,7,"#;
    loaded(table, "source.delimiter = ','", &format!("{row}\n"), |t| {
        t.sql("UPDATE t SET b = 0.10000001").verify().exits(1);
    });
}

#[test]
fn row_lost_beside_one_that_the_server_refused_is_found() {
    let table = "(id INT PRIMARY KEY, depth INT CHECK (depth > 0))";
    loaded(table, "errors.max_rejects = 1", "1,3\n2,-1\n3,9\n", |t| {
        t.sql("DELETE FROM t WHERE id = 3").verify().exits(1).says("line 3");
        t.sql("SET sql_mode = ''; INSERT INTO t VALUES (3, 8)").verify().exits(1).says("line 3");
    });
}

#[test]
fn file_that_is_not_loaded_is_a_difference_and_verify_writes_nothing() {
    each_server(|t| {
        t.table(KEYED).file("a.csv", gauges(1..=2)).sql("INSERT INTO t VALUES (1, 3)");
        t.verify().exits(1).says("line 2");
        t.sql("INSERT INTO t VALUES (2, 6)").verify().succeeds();
        t.selects("SHOW TABLES", &[["t"]]);
    });
}
