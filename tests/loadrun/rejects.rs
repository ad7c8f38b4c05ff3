//! The files that bad rows are set aside in.

use std::fs;

use serde_json::Value;

use crate::faults::moments::*;
use crate::support::*;

const CHECKED: &str = "(id INT PRIMARY KEY, depth INT, CONSTRAINT wet CHECK (depth > 0))";
const UNLIMITED: &str = "errors.max_rejects = 'unlimited'";

#[test]
fn rows_are_kept_byte_for_byte_with_their_lines_and_reasons() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, depth INT CHECK (depth > 0), note VARCHAR(9))");
        let header = &b"id;depth;note\r\n"[..];
        let bad: [&[u8]; 4] =
            [b"9; deep ;\"two\r\nlines\"\r\n", b"3;-1;\"x\"\r\n", b"4;1;\xff\r\n", b"5;1;a;b\r\n"];
        let content = [header, b"1;1;a\r\n", bad[0], bad[1], b"2;1;b\r\n", bad[2], bad[3]].concat();
        t.manifest(UNLIMITED).file("a.csv.gz", gzip(content));
        t.run(&["--json"]).succeeds().reports("rows_rejected", 4).reports("rows_loaded", 2);
        assert_eq!(fs::read(&t.reject_files("csv")[0]).unwrap(), [header, &bad.concat()].concat());

        let reasons = fs::read_to_string(&t.reject_files("jsonl")[0]).unwrap();
        let reasons: Vec<Value> = reasons.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(reasons.iter().map(|reason| &reason["line"]).collect::<Vec<_>>(), [3, 5, 7, 8]);
        assert_eq!(reasons[0]["column"], "depth");
        assert!(reasons.iter().all(|reason| reason["file"] == "data/a.csv.gz"), "{reasons:?}");
    });
}

#[test]
fn mended_rejects_load_by_the_same_manifest() {
    for (label, keys) in [("utf-8", ""), ("gbk", "source.encoding = 'gbk'\nsource.skip_lines = 1")]
    {
        each_server(|t| {
            let title = if keys.is_empty() { "" } else { "水位\n" };
            t.table("(id INT, depth INT, river VARCHAR(9))")
                .manifest(&format!("{UNLIMITED}\n{keys}"));
            t.file(
                "a.csv",
                encoded(label, &format!("{title}river,id,depth\n长江,1,3\n黄河,2,?\n")),
            );
            t.run(&[]).succeeds();
            let mut rows = fs::read(&t.reject_files("csv")[0]).unwrap();
            rows.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = b'6');
            t.write("mended.csv", rows).run(&["--set", "source.paths=mended.csv"]).succeeds();
            t.holds(&[["1", "3", "长江"], ["2", "6", "黄河"]]);
        });
    }
}

#[cfg(unix)]
#[test]
fn rejects_are_for_their_owner_and_unseen_by_git_and_by_the_next_run() {
    use std::os::unix::fs::PermissionsExt;
    each_server(|t| {
        t.table(KEYLESS).manifest(&format!("{UNLIMITED}\nsource.paths = '**/*.csv'"));
        t.file("a.csv", "1,3\n2,deep\n").run(&[]).succeeds();
        for path in
            [t.reject_files("csv"), t.reject_files("jsonl"), vec![t.path("rejects")]].concat()
        {
            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
        assert_eq!(fs::read_to_string(t.path("rejects/.gitignore")).unwrap().trim(), "*");
        t.run(&["--json"]).succeeds().reports("rows_rejected", 0);
        assert_eq!(t.reject_lines("csv"), ["2,deep"]);
    });
}

#[test]
fn grown_file_rejects_only_its_new_bad_rows() {
    each_server(|t| {
        let first = "1,3\n7,deep\n8,-1\n";
        t.table(CHECKED).manifest(UNLIMITED).file("a.csv", first).run(&[]).succeeds();
        t.file("a.csv", format!("{first}2,6\n9,dry\n"))
            .run(&["--json"])
            .reports("rows_rejected", 1);
        assert_eq!(t.holds_gauges(2).reject_lines("csv"), ["7,deep", "8,-1", "9,dry"]);
    });
}

#[test]
fn files_of_one_name_keep_their_rejects_apart() {
    each_server(|t| {
        t.table(KEYED).manifest(&format!("{UNLIMITED}\nsource.paths = 'data/*/a.csv'"));
        t.file("x/a.csv", "1,3\n7,deep\n").file("y/a.csv", "2,6\n8,dry\n").run(&[]).succeeds();
        assert_eq!(t.reject_lines("csv"), ["7,deep", "8,dry"]);
    });
}

#[test]
fn repeated_key_rejects_the_later_row_even_an_equal_one_across_a_kill() {
    each_route(|t| {
        t.table(KEYED).manifest(UNLIMITED).file("a.csv", gauges(1..=900) + "2,6\n3,0\n899,0\n");
        t.kill_midway().run(&[]).succeeds();
        assert_eq!(t.holds_gauges(900).reject_lines("csv"), ["2,6", "3,0", "899,0"]);
    });
}

#[test]
fn limit_counts_bad_rows_of_both_kinds_over_the_whole_load() {
    each_route(|t| {
        t.table(CHECKED).manifest("load.batch_rows = 10\nerrors.max_rejects = '2%'");
        t.file("a.csv", format!("0,-1\n{}98,deep\n99,-1\n", gauges(1..=97)));
        for _ in 0..2 {
            t.run(&[]).exits(1).says("errors.max_rejects");
        }
        t.run(&["--set", "errors.max_rejects=3%"]).succeeds();
        assert_eq!(t.holds_gauges(97).reject_lines("csv"), ["0,-1", "98,deep", "99,-1"]);
    });
}

#[test]
fn refusal_by_the_server_is_traced_to_its_line_and_constraint() {
    each_route(|t| {
        t.table(CHECKED).file("a.csv", gauges((1..=776).rev()) + "5000,-1\n" + &gauges([800]));
        t.run(&[]).exits(1).says("a.csv").says("line 777").says("wet");
    });
}

#[test]
fn row_that_a_trigger_refuses_is_a_bad_row() {
    each_route(|t| {
        t.table(KEYED).manifest(UNLIMITED).sql(
            "CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW
             IF NEW.depth = 13 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'unlucky'; END IF",
        );
        t.file("a.csv", "1,3\n7,13\n2,6\n").run(&[]).succeeds().says("unlucky");
        assert_eq!(t.holds_gauges(2).reject_lines("csv"), ["7,13"]);
    });
}

#[test]
fn unwritable_folder_loses_no_bad_row() {
    for bad in ["7,deep", "7,-1"] {
        each_server(|t| {
            t.table(CHECKED).manifest(UNLIMITED).file("a.csv", format!("1,3\n{bad}\n"));
            t.write("rejects", "").run(&[]).exits(3).says("errors.reject_dir");
            fs::remove_file(t.path("rejects")).unwrap();
            t.run(&[]).succeeds();
            assert_eq!(t.holds_gauges(1).reject_lines("csv"), [bad]);
        });
    }
}

#[test]
fn few_refused_rows_do_not_make_the_rest_travel_many_times() {
    each_route(|t| {
        let proxy = t.table(CHECKED).manifest(UNLIMITED).proxy();
        t.file("a.csv", gauges(1..=5_000)).run(&[]).succeeds();
        let clean = proxy.bytes();
        let row = |id: usize| format!("{id},{}\n", id % 100 * 100);
        t.sql("TRUNCATE t").file("a.csv", (1..=5_000).map(row).collect::<String>());
        t.run(&["--restart", "--json"]).succeeds().reports("rows_rejected", 50);
        let dirty = proxy.bytes() - clean;
        assert!(dirty < 4 * clean, "{dirty} bytes against {clean}");
    });
}

#[test]
fn bad_row_mended_during_a_resume_is_loaded_and_not_set_aside() {
    each_route(|t| {
        let with = |second: &str| format!("1,3\n{second}\n{}", gauges(3..=900));
        t.table(CHECKED).manifest(UNLIMITED).file("a.csv", with("2,deep")).kill_midway();
        t.file("a.csv", with("2,6")).run(&[]).succeeds();
        assert!(t.holds_gauges(900).reject_lines("csv").is_empty());
    });
}

#[test]
fn refused_row_is_set_aside_after_a_kill_though_its_parent_has_since_come() {
    each_route(|t| {
        t.sql("CREATE TABLE depths (n INT PRIMARY KEY); INSERT INTO depths VALUES (1)");
        t.table("(id INT PRIMARY KEY, depth INT, FOREIGN KEY (depth) REFERENCES depths (n))");
        t.manifest(UNLIMITED).file("a.csv", format!("0,2\n{}", numbered(900, "{n},1\n")));
        t.kill_midway().sql("INSERT INTO depths VALUES (2)").run(&[]).succeeds();
        assert_eq!(t.count() as usize + t.reject_lines("csv").len(), 901);
        t.verify().succeeds();
    });
}

#[test]
fn replace_killed_at_its_swap_has_each_bad_row_once() {
    for is_executed in [false, true] {
        each_server(|t| {
            t.table(KEYED).manifest(&format!("{UNLIMITED}\nload.mode = 'replace'"));
            t.file("a.csv", "1,3\n7,deep\n").kill_at("RENAME TABLE", is_executed);
            t.run(&[]).succeeds();
            assert_eq!(t.holds_gauges(1).reject_lines("csv"), ["7,deep"]);
        });
    }
}

#[test]
fn each_kind_of_refusal_is_traced_to_its_own_line_among_many() {
    each_route(|t| {
        t.sql("CREATE TABLE shelves (id INT PRIMARY KEY); INSERT INTO shelves VALUES (1)");
        t.table(
            "(id INT, part CHAR(1), shelf INT, code INT UNIQUE, depth INT CHECK (depth >= 0),
              PRIMARY KEY (id DESC, part), FOREIGN KEY (shelf) REFERENCES shelves (id))",
        );
        t.sql("INSERT INTO t VALUES (100, 'a', 1, 100, 0)").manifest(UNLIMITED);
        let row = |id: usize| match id {
            200 => "200,a,9,200,0\n".to_owned(),
            300 => "300,a,1,100,0\n".to_owned(),
            400 => "400,a,1,400,-1\n".to_owned(),
            501 => "500,A,1,501,0\n".to_owned(),
            // The first of two rows with a key is bad, so the second is not.
            1700 => "1701,a,9,1700,0\n".to_owned(),
            _ => format!("{id},a,1,{id},0\n"),
        };
        t.file("a.csv", (1..=2000).map(row).collect::<String>());
        let report = t.run(&["--json", "--set", "load.batch_rows=500"]).succeeds().json();
        let folder = std::path::Path::new(report["reject_dirs"][0].as_str().unwrap());
        let saved = std::fs::read_to_string(t.path(folder).join("a.csv")).unwrap();
        assert_eq!(saved, [100, 200, 300, 400, 501, 1700].map(row).concat());
        t.selects("SELECT COUNT(*), SUM(code = 1701) FROM t", &[["1995", "1"]]);
    });
}
