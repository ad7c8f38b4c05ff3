//! Runs that nobody watches: overlaps, signals, silence, and the steps around a load.

use crate::faults::moments::*;
use crate::support::*;

const HOOKS: &str = "load.before = \"INSERT INTO log SELECT 'before', COUNT(*) FROM t\"
                     load.after = \"INSERT INTO log SELECT 'after', COUNT(*) FROM t\"
                     load.done_file = 'done'";
const LOG: &str = "CREATE TABLE log (step VARCHAR(9), seen INT)";
const STEPS: &str = "SELECT * FROM log ORDER BY seen, step DESC";

/// Ends the sessions of a run, as a network fault would.
fn drop_sessions(t: &Case) {
    use mysql::prelude::Queryable;
    let others = "SELECT id FROM information_schema.processlist
                  WHERE db = DATABASE() AND id <> CONNECTION_ID()";
    for id in t.query(others).concat() {
        // It may have ended by itself.
        let _ = t.connect().query_drop(format!("KILL {id}"));
    }
}

#[test]
fn second_run_exits_with_4_and_disturbs_nothing() {
    for keys in ["", "load.mode = 'replace'"] {
        each_server(|t| {
            t.table(KEYLESS).manifest(keys).file("a.csv", gauges(1..=300));
            let mut first = t.under_way(&[]);
            first.signal("STOP");
            t.run(&["--json"]).exits(4).reports("rows_loaded", 0);
            t.run(&["--restart"]).exits(4);
            first.signal("CONT");
            first.wait().succeeds();
            t.holds_gauges(300);
        });
    }
}

#[test]
fn runs_that_start_together_load_once() {
    each_server(|t| {
        t.table(KEYLESS).file("a.csv", gauges(1..=300));
        let codes = [(); 4].map(|()| t.spawn(&[])).map(|run| run.wait().code);
        assert!(codes.iter().all(|code| matches!(code, Some(0 | 4))), "{codes:?}");
        t.holds_gauges(300);
    });
}

#[test]
fn same_job_in_another_database_runs_beside_it() {
    each_server(|t| {
        let _first = t.table(KEYLESS).file("a.csv", gauges(1..=9_000)).under_way(&[]);
        Case::new(&t.server).table(KEYLESS).file("a.csv", gauges([1])).run(&[]).succeeds();
    });
}

#[test]
fn run_whose_job_was_taken_commits_nothing_more() {
    for keys in ["", "load.mode = 'replace'"] {
        each_server(|t| {
            t.table(KEYLESS).manifest(keys).file("a.csv", gauges(1..=900));
            let mut first = t.under_way(&[]);
            first.signal("STOP");
            drop_sessions(t);
            t.wait_for_release().run(&[]).succeeds();
            first.signal("CONT");
            first.wait().exits(4);
            t.holds_gauges(900).has_tables(&["t"]);
            assert!(t.status()["last_error"].is_null());
        });
    }
}

#[test]
fn run_that_lost_its_sessions_takes_the_job_back() {
    each_server(|t| {
        let run = t.table(KEYLESS).file("a.csv", gauges(1..=200)).under_way(&[]);
        drop_sessions(t);
        run.wait().succeeds();
        t.holds_gauges(200);
    });
}

#[test]
fn signal_stops_a_run_with_a_true_report() {
    for signal in ["INT", "TERM"] {
        each_route(|t| {
            let mut run = t.table(KEYLESS).file("a.csv", gauges(1..=2_000)).under_way(&["--json"]);
            run.signal(signal);
            run.wait().exits(130).reports("rows_loaded", t.count());
            t.run(&[]).succeeds();
            t.holds_gauges(2_000);
        });
    }
}

#[test]
fn signal_stops_a_run_that_waits_for_a_lock() {
    each_server(|t| {
        let mut other = t.table(KEYED).manifest("load.timeout = '1h'").connect();
        execute(&mut other, "BEGIN; INSERT INTO t VALUES (1, 0)");
        let run = t.file("a.csv", gauges([1])).spawn(&["--set", "load.method=insert"]);
        let mut run = run.until("it waits", || t.is_executing("INSERT"));
        run.signal("INT");
        run.wait().exits(130);
    });
}

#[test]
fn quiet_prints_only_trouble() {
    each_server(|t| {
        let proxy = t.table(KEYLESS).file("a.csv", gauges(1..=9)).proxy();
        proxy.cut(Cut::AfterCommit(2));
        for _ in 0..2 {
            let outcome = t.run(&["--quiet"]);
            assert_eq!([&outcome.succeeds().stdout, &outcome.stderr], ["", ""]);
        }
        let outcome = t.file("b.csv", "10,deep\n").run(&["--quiet"]);
        assert_eq!(outcome.exits(1).says("b.csv").stdout, "");
    });
}

#[test]
fn hooks_run_once_for_a_load_that_passed_its_check() {
    each_server(|t| {
        t.table(KEYLESS).sql(LOG).manifest(HOOKS).file("a.csv", "1,deep\n").run(&[]).exits(1);
        assert!(t.query(STEPS).is_empty());
        t.write("done", "").file("a.csv", gauges(1..=900)).kill_midway();
        assert!(!t.path("done").exists());
        for _ in 0..2 {
            t.run(&[]).succeeds();
            assert!(t.path("done").exists());
            t.selects(STEPS, &[["before", "0"], ["after", "900"]]);
        }
    });
}

#[test]
fn hooks_run_once_whichever_commit_loses_its_answer() {
    each_server(|t| {
        let proxy = t.table(KEYLESS).sql(LOG).manifest(HOOKS).file("a.csv", gauges([1])).proxy();
        for commit in 1.. {
            proxy.cut(Cut::AfterCommit(commit));
            t.sql("DELETE FROM t; DELETE FROM log").run(&["--restart"]).succeeds();
            t.holds_gauges(1).selects(STEPS, &[["before", "0"], ["after", "1"]]);
            if proxy.cuts() < commit {
                break;
            }
        }
    });
}

#[test]
fn failed_hook_is_tried_again_by_the_next_run() {
    for (hook, rows) in [("before", 0), ("after", 3)] {
        each_server(|t| {
            t.table(KEYLESS).file("a.csv", gauges(1..=3)).manifest(&format!(
                "load.{hook} = \"INSERT INTO log VALUES ('hook', 0)\"\nload.done_file = 'done'"
            ));
            assert_ne!(t.run(&[]).says(&format!("load.{hook}")).code, Some(0));
            assert_eq!((t.count(), t.path("done").exists()), (rows, false));
            t.sql(LOG).run(&[]).succeeds();
            assert!(t.path("done").exists());
            t.run(&[]).succeeds();
            t.holds_gauges(3).selects(STEPS, &[["hook", "0"]]);
        });
    }
}

#[test]
fn before_may_empty_the_table_for_each_new_file() {
    each_server(|t| {
        t.table(KEYED).manifest("load.before = 'TRUNCATE t'").file("a.csv", "1,0\n");
        t.run(&[]).succeeds();
        t.file("b.csv", gauges(1..=900)).kill_midway().run(&[]).succeeds();
        t.run(&["--json"]).succeeds().reports("rows_loaded", 0);
        t.holds_gauges(900);
    });
}

#[test]
fn before_cannot_loosen_the_checks_on_the_rows() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, depth INT)").file("a.csv", gauges(1..=9));
        t.manifest("load.before = ['SET autocommit = 1', 'USE mysql', \"SET sql_mode = 'ANSI'\"]");
        t.run(&[]).succeeds();
        t.holds_gauges(9);
    });
}

#[test]
fn dry_run_and_print_sql_write_nothing() {
    for mode in ["append", "replace", "upsert"] {
        each_route(|t| {
            t.table(KEYED).sql(LOG).sql("INSERT INTO t VALUES (1, 3)").write("done", "old");
            t.manifest(&format!("{HOOKS}\nload.mode = '{mode}'\nerrors.max_rejects = 1"));
            t.file("a.csv", "2,6\n3,deep\n");
            t.run(&["--dry-run"]).succeeds().says("deep").says("space");
            t.run(&["--print-sql"]).succeeds().says("INTO");
            t.holds_gauges(1).selects("SHOW TABLES", &[["log"], ["t"]]);
            assert!(t.query(STEPS).is_empty() && !t.path("rejects").exists());
            assert_eq!(std::fs::read(t.path("done")).unwrap(), b"old");
        });
    }
}

#[test]
fn dry_run_checks_rows_for_a_table_that_it_does_not_create() {
    each_server(|t| {
        t.manifest(&format!("target.create = 'CREATE TABLE t {KEYED}'"));
        t.file("a.csv", "1,3\n").run(&["--dry-run"]).succeeds();
        t.file("a.csv", "1,deep\n").run(&["--dry-run"]).exits(1).says("deep");
        assert!(t.query("SHOW TABLES").is_empty());
    });
}

#[test]
fn dry_restart_forgets_nothing() {
    each_server(|t| {
        let before = t
            .table(KEYLESS)
            .file("a.csv", gauges(1..=900))
            .kill_midway()
            .checksum("loadrun_ledger");
        t.run(&["--restart", "--dry-run"]).succeeds();
        t.run(&["--restart", "--print-sql"]).succeeds();
        assert_eq!(t.checksum("loadrun_ledger"), before);
    });
}
