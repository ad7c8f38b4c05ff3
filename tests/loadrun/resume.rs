//! What a second run makes of an unfinished load, of changed files and of the ledger.

use std::fs;

use crate::faults::moments::*;
use crate::support::*;

const ROWS: usize = 1_000;

/// A load of the gauges in `a.csv` that was killed midway, with a key and without.
fn after_a_kill(keys: &str, test: impl Fn(&Case)) {
    for definition in [KEYED, KEYLESS] {
        each_server(|t| {
            test(t.table(definition).manifest(keys).file("a.csv", gauges(1..=ROWS)).kill_midway());
        });
    }
}

/// A finished load of 100 gauges in `a.csv`, where no key would stop a doubled row.
fn after_a_load(keys: &str, test: impl Fn(&Case)) {
    each_server(|t| {
        t.table(KEYLESS).manifest(keys).file("a.csv", gauges(1..=100)).run(&[]).succeeds();
        test(t);
    });
}

fn rename(t: &Case, from: &str, to: &str) {
    fs::rename(t.path("data").join(from), t.path("data").join(to)).unwrap();
}

#[test]
fn resumes_from_a_moved_checkout_with_other_settings() {
    after_a_kill("", |t| {
        let left = ROWS as u64 - t.count();
        t.write("moved/job.toml", fs::read(t.path("job.toml")).unwrap());
        t.write("moved/data/a.csv", gauges(1..=ROWS));
        fs::remove_dir_all(t.path("data")).unwrap();
        let mut moved = t.loadrun(&["moved/job.toml", "--json"]);
        for setting in ["load.split_size=1KiB", "load.batch_rows=77", "load.method=insert"] {
            moved.args(["--set", setting]);
        }
        Outcome::of(&mut moved).succeeds().reports("rows_loaded", left);
        t.holds_gauges(ROWS);
    });
}

#[test]
fn resumes_a_file_that_grew_by_keys_in_the_loaded_range() {
    for definition in [KEYED, KEYLESS] {
        each_server(|t| {
            let evens = gauges((2..=ROWS).step_by(2));
            t.table(definition).file("a.csv", &evens).kill_midway();
            t.file("a.csv", evens + &gauges((1..ROWS).step_by(2))).run(&[]).succeeds();
            t.holds_gauges(ROWS);
        });
    }
}

#[test]
fn resume_finishes_its_files_before_it_takes_new_ones() {
    after_a_kill("errors.max_rejects = 0", |t| {
        t.file("0.csv", "1001,deep\n").run(&[]).exits(1).says("0.csv");
        t.holds_gauges(ROWS);
        t.file("0.csv", gauges([1001])).run(&[]).succeeds();
        t.holds_gauges(1001);
    });
}

#[test]
fn resumes_a_file_that_was_renamed_or_compressed_meanwhile() {
    after_a_kill("", |t| {
        fs::remove_file(t.path("data/a.csv")).unwrap();
        t.file("b.csv.gz", gzip(gauges(1..=ROWS))).run(&[]).succeeds();
        t.holds_gauges(ROWS);
    });
}

#[test]
fn edit_in_the_written_part_stops_a_resume() {
    after_a_kill("", |t| {
        let before = t.checksum("t");
        t.file("a.csv", gauges(1..=ROWS).replacen("2,6\n", "2,7\n", 1));
        t.run(&[]).exits(1).says("a.csv").says("--restart");
        assert_eq!(t.checksum("t"), before);
    });
}

/// The server refuses the line `900,-1`, which is then replaced by `mended`.
fn mend(definition: &str, ids: impl Iterator<Item = usize> + Clone, mended: &str, rows: usize) {
    each_server(|t| {
        let with =
            |line: &str| gauges(ids.clone().filter(|id| *id < 900)) + line + &gauges(901..=rows);
        t.table(definition).sql("ALTER TABLE t ADD CHECK (depth > 0)");
        t.manifest("load.batch_rows = 50").file("a.csv", with("900,-1\n"));
        t.run(&["--json"]).exits(1).says("a.csv").json();
        assert!(t.count() > 0, "nothing to resume");
        t.file("a.csv", with(mended)).run(&[]).succeeds();
        let due = ids.clone().count() + mended.lines().count() + rows - 900;
        t.selects("SELECT COUNT(*), COUNT(DISTINCT id) FROM t", &[[&*due.to_string(); 2]]);
        t.verify().succeeds();
    });
}

#[test]
fn resumes_after_a_refused_line_is_mended() {
    mend(KEYED, 1..900, "900,2700\n", ROWS);
    mend(KEYLESS, 1..900, "900,2700\n", ROWS);
}

#[test]
fn resumes_after_a_refused_line_is_deleted() {
    mend(KEYED, 1..900, "", ROWS);
    mend(KEYLESS, 1..900, "", ROWS);
}

#[test]
fn resumes_after_a_key_is_mended_into_the_loaded_range() {
    mend(KEYED, (1..900).filter(|id| *id != 7), "7,21\n", ROWS);
}

#[test]
fn renamed_or_compressed_file_is_skipped_aloud() {
    after_a_load("", |t| {
        rename(t, "a.csv", "b.csv");
        t.run(&[]).succeeds().says("loaded");
        fs::remove_file(t.path("data/b.csv")).unwrap();
        t.file("b.csv.gz", gzip(gauges(1..=100))).run(&["--json"]).reports("rows_loaded", 0);
        t.holds_gauges(100);
    });
}

#[test]
fn rotated_file_gives_only_the_rows_it_gained() {
    after_a_load("", |t| {
        t.file("a.1.csv", gauges(1..=120)).file("a.csv", gauges(121..=150)).run(&[]).succeeds();
        t.holds_gauges(150);
        fs::remove_file(t.path("data/a.1.csv")).unwrap();
        t.file("a.2.csv.gz", gzip(gauges(1..=120))).file("a.1.csv", gauges(121..=160));
        t.file("a.csv", gauges(161..=170)).run(&[]).succeeds();
        t.holds_gauges(170);
    });
}

#[test]
fn two_present_copies_stop_the_run_until_allowed() {
    after_a_load("", |t| {
        t.file("copy.csv", gauges(1..=100)).run(&[]).exits(1).says("source.allow_copies");
        t.holds_gauges(100).run(&["--set", "source.allow_copies=true"]).succeeds();
        assert_eq!(t.count(), 200);
    });
    each_server(|t| {
        t.table(KEYLESS).file("a.csv", gauges(1..=9)).file("b.csv.gz", gzip(gauges(1..=9)));
        t.run(&[]).exits(1).says("a.csv").says("b.csv.gz").says("source.allow_copies");
        t.holds_nothing();
    });
}

#[test]
fn earlier_version_is_not_loaded_again() {
    after_a_load("", |t| {
        t.file("a.csv", gauges(101..=150)).run(&[]).succeeds();
        t.file("a.csv", gauges(1..=100)).run(&[]).succeeds();
        t.holds_gauges(150);
    });
}

#[test]
fn backup_from_before_a_file_grew_is_not_loaded_again() {
    after_a_load("", |t| {
        t.file("a.csv", gauges(1..=150)).run(&[]).succeeds();
        fs::remove_file(t.path("data/a.csv")).unwrap();
        t.file("backup.csv", gauges(1..=100)).run(&[]).succeeds();
        t.holds_gauges(150);
    });
}

#[test]
fn edit_in_the_part_that_a_file_grew_by_is_an_edit() {
    after_a_load("", |t| {
        t.file("a.csv", gauges(1..=150)).run(&[]).succeeds();
        t.file("a.csv", gauges(1..=119) + &gauges(121..=160)).run(&[]).exits(1).says("--restart");
        t.holds_gauges(150);
    });
}

#[test]
fn files_that_are_long_gone_shrink_in_the_ledger_and_stay_known() {
    after_a_load("", |t| {
        let name = |id: usize| format!("hour{id}.csv");
        for id in 101..=400 {
            t.file(&name(id), gauges([id]));
        }
        t.run(&[]).succeeds();
        (101..=400).for_each(|id| fs::remove_file(t.path("data").join(name(id))).unwrap());
        t.run(&[]).succeeds();
        t.selects(
            "SELECT COUNT(*) < 60, SUM(LENGTH(body)) < 80000 FROM loadrun_ledger",
            &[["1", "1"]],
        );
        // More than have kept an entry of their own, whichever those are.
        for id in 101..=160 {
            t.file(&name(id), gauges([id]));
        }
        t.run(&["--json"]).succeeds().reports("status", "nothing_new").says("already_loaded");
        t.holds_gauges(400);
    });
}

#[test]
fn file_that_shares_rows_at_either_end_is_edited() {
    after_a_load("", |t| {
        for edited in [gauges(100..=300), gauges([1]) + &gauges(200..=300), gauges(1..=50)] {
            t.file("a.csv", edited).run(&[]).exits(1).says("--restart");
            t.holds_gauges(100);
        }
    });
}

#[test]
fn longer_last_row_is_an_edit_and_not_growth() {
    each_server(|t| {
        t.table(KEYLESS).file("a.csv", "1,3\n2,6").run(&[]).succeeds();
        t.file("a.csv", "1,3\n2,60\n3,9\n").run(&[]).exits(1).says("--restart");
        t.file("a.csv", "1,3\n2,6\n3,9\n").run(&[]).succeeds();
        t.holds_gauges(3);
    });
}

#[test]
fn file_that_is_still_being_written_never_gives_half_a_row() {
    each_server(|t| {
        let proxy = t.table(KEYLESS).proxy();
        let run = t.file("a.csv", "1,3\n2,6\n3,9\n4,1").spawn(&[]);
        wait_until("the run has begun", || proxy.commits() > 0);
        t.file("a.csv", gauges(1..=4));
        assert!(matches!(run.wait().code, Some(0 | 1)));
        t.run(&[]).succeeds();
        t.holds_gauges(4);
    });
}

#[test]
fn upsert_loads_an_edited_file_again_and_then_those_after_it() {
    each_server(|t| {
        t.table(KEYED).manifest("load.mode = 'upsert'").file("a.csv", "9,9\n");
        t.file("b.csv", "1,1\n2,1\n3,1\n").file("c.csv", "2,2\n").run(&[]).succeeds();
        t.sql("UPDATE t SET depth = 0 WHERE id = 9").file("b.csv", "1,5\n2,5\n3,1\n");
        t.run(&[]).succeeds();
        t.holds(&[["1", "5"], ["2", "2"], ["3", "1"], ["9", "0"]]);
    });
}

#[test]
fn void_ledger_with_old_and_new_files_asks_which_is_meant() {
    after_a_load("", |t| {
        t.sql("TRUNCATE t").file("b.csv", gauges([101]));
        t.run(&[]).exits(1).says("--restart").says("load.drained");
        t.holds_nothing().run(&["--set", "load.drained=true"]).succeeds();
        t.holds(&[["101", "303"]]);
        t.sql("TRUNCATE t").run(&["--restart"]).succeeds();
        t.holds_gauges(101);
    });
}

#[test]
fn table_emptied_after_a_kill_gets_every_row() {
    after_a_kill("", |t| {
        t.sql("TRUNCATE t").run(&[]).succeeds();
        t.holds_gauges(ROWS);
    });
}

#[test]
fn drained_table_gets_only_the_rest_after_a_kill() {
    after_a_kill("load.drained = true", |t| {
        t.sql("CREATE TABLE taken SELECT * FROM t; DELETE FROM t").run(&[]).succeeds();
        t.sql("INSERT INTO t SELECT * FROM taken").holds_gauges(ROWS);
    });
}

#[test]
fn named_job_has_its_own_ledger_and_false_keeps_none() {
    after_a_load("", |t| {
        t.manifest("name = 'again'").run(&["--json", "--restart"]).reports("rows_loaded", 100);
        t.run(&["--json"]).reports("rows_loaded", 0);
        t.sql("DROP TABLE loadrun_ledger").manifest("load.ledger = false");
        t.run(&["--json"]).reports("rows_loaded", 100);
        t.selects("SHOW TABLES", &[["t"]]);
    });
}

#[test]
fn ledger_of_a_growing_or_replaced_file_stays_small() {
    for mode in ["append", "replace"] {
        each_server(|t| {
            t.table(KEYED).manifest(&format!("load.mode = '{mode}'\nload.batch_rows = 20"));
            let size_after = |runs: std::ops::RangeInclusive<usize>| -> u64 {
                for run in runs {
                    t.file("a.csv", gauges(1..=run * 40)).run(&[]).succeeds();
                }
                t.query("SELECT SUM(LENGTH(body)) FROM loadrun_ledger")[0][0].parse().unwrap()
            };
            let (early, late) = (size_after(1..=4), size_after(5..=12));
            assert!(late < early + 8 * 1024, "{mode}: from {early} to {late} bytes in 8 runs");
        });
    }
}

#[test]
fn unchanged_files_are_not_read_again() {
    each_server(|t| {
        let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400);
        for id in 1..=200 {
            let path = t.file(&format!("{id}.csv"), gauges([id])).path(format!("data/{id}.csv"));
            fs::File::options().write(true).open(path).unwrap().set_modified(yesterday).unwrap();
        }
        t.table(KEYLESS).run(&[]).succeeds();
        t.run(&["--json"]).succeeds().reports("bytes", 0);
        t.file("201.csv", gauges([201])).run(&["--json"]).reports("bytes", gauges([201]).len());
        t.holds_gauges(201);
    });
}

/// The fixture has loaded `a.csv` and a part of `b.csv`. It is never regenerated: every later
/// release must open it.
#[test]
fn ledger_of_format_1_is_resumed() {
    each_server(|t| {
        t.table(KEYED).sql(include_str!("resume/ledger_format_1.sql"));
        t.file("a.csv", gauges(1..=3)).file("b.csv", gauges(4..=9));
        t.run(&["--json"]).succeeds().reports("rows_loaded", 2);
        t.holds_gauges(9);
    });
}

/// These have loaded two versions of `a.csv`, then `b.csv`, and a part of what that grew by.
#[test]
fn ledgers_of_each_format_keep_earlier_versions_and_growth() {
    let format_1 = include_str!("resume/ledger_format_1_grown.sql");
    for fixture in [format_1, include_str!("resume/ledger_format_2.sql")] {
        each_server(|t| {
            t.table(KEYED).sql(fixture).file("a.csv", gauges([3])).file("b.csv", gauges(4..=12));
            t.run(&["--json"]).succeeds().reports("rows_loaded", 3);
            t.file("c.csv", gauges(1..=2)).run(&["--json"]).succeeds().reports("rows_loaded", 0);
            t.holds_gauges(12);
        });
    }
}

#[test]
fn ledger_of_a_newer_format_is_left_alone() {
    after_a_load("", |t| {
        t.sql(
            r#"UPDATE loadrun_ledger SET body = '{"format":999,"load":7}' WHERE entry = 'state'"#,
        );
        let entries = "SELECT * FROM loadrun_ledger WHERE entry >= 'file' AND entry <> 'head'";
        let before = t.query(entries);
        let outcome = t.file("b.csv", gauges([101])).run(&[]);
        assert_ne!(outcome.says("upgrade").code, Some(0));
        assert_eq!(t.holds_gauges(100).query(entries), before);
    });
}

#[test]
fn file_that_changes_between_its_check_and_its_load_gives_no_unchecked_row() {
    each_server(|t| {
        t.table(KEYLESS).manifest("load.memory = '1MiB'\nload.before = \"DELETE FROM gate\"");
        let mut gate = t.sql("CREATE TABLE gate (n INT); INSERT INTO gate VALUES (1)").connect();
        execute(&mut gate, "BEGIN; DELETE FROM gate");
        let run = t.file("a.csv", gauges(1..=900)).spawn(&[]);
        let run = run.until("the check is over", || t.is_executing("DELETE FROM gate"));
        t.file("a.csv", numbered(900, "{n},0\n"));
        execute(&mut gate, "ROLLBACK");
        if run.wait().code != Some(0) {
            t.file("a.csv", gauges(1..=900)).run(&[]).succeeds();
        }
        t.holds_gauges(900);
    });
}

#[test]
fn file_that_was_touched_is_read_once_more_and_then_left() {
    after_a_load("", |t| {
        let earlier = std::time::SystemTime::now() - std::time::Duration::from_secs(600);
        let file = fs::File::options().write(true).open(t.path("data/a.csv")).unwrap();
        file.set_modified(earlier).unwrap();
        t.run(&["--json"]).succeeds().reports("rows_loaded", 0);
        t.run(&["--json"]).succeeds().reports("bytes", 0);
    });
}

#[test]
fn renamed_file_that_also_grew_gives_only_its_new_rows() {
    after_a_load("", |t| {
        rename(t, "a.csv", "b.csv");
        t.file("b.csv", gauges(1..=130)).run(&[]).succeeds();
        t.holds_gauges(130);
    });
}

#[test]
fn earlier_version_with_the_same_first_row_is_not_loaded_again() {
    each_server(|t| {
        let day = |ids| format!("id,depth\n{}", gauges(ids));
        t.table(KEYLESS).file("a.csv", day(1..=10)).run(&[]).succeeds();
        t.file("a.csv", day(11..=99)).run(&[]).succeeds();
        t.file("a.csv", day(1..=10)).run(&[]).succeeds();
        t.holds_gauges(99);
    });
}

#[test]
fn resume_with_a_file_missing_doubles_nothing_when_it_returns() {
    each_server(|t| {
        t.table(KEYED).file("a.csv", gauges((1..=ROWS).step_by(2)));
        t.file("b.csv", gauges((2..=ROWS).step_by(2))).kill_midway();
        rename(t, "b.csv", ".b.csv");
        t.run(&[]).exits(1).says("b.csv");
        rename(t, ".b.csv", "b.csv");
        t.run(&[]).succeeds();
        t.holds_gauges(ROWS);
    });
}
