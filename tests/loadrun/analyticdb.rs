//! AnalyticDB for MySQL, against a stand-in.

pub mod dialect;
pub mod stand_in;

use stand_in::{Mishap, StandIn};

use crate::support::{NULL, Outcome, numbered, wait_until};

const KEYED: &str = "(id bigint, name varchar, PRIMARY KEY (id)) DISTRIBUTED BY HASH(id)";
const KEYLESS: &str = "(id bigint, name varchar) DISTRIBUTED BY HASH(id)";
/// Many units, and a lease that soon runs out.
const SMALL: &str = "load.batch_rows = 100\nload.timeout = 6\n";
const ROWS: &str = "`t` (`id`";

fn thousand_rows(definition: &str, keys: &str) -> StandIn {
    let t = StandIn::with_table(definition);
    t.manifest(&format!("{SMALL}{keys}")).file("a.csv", numbered(1000, "{n},wren\n"));
    t
}

fn has_each_row_once(t: &StandIn) {
    t.selects("SELECT COUNT(*), COUNT(DISTINCT id) FROM t", &[["1000", "1000"]]);
    t.has_only_its_tables();
}

#[test]
fn its_own_types_are_stored_exactly() {
    let t = StandIn::with_table(
        "(id int, a string, b varchar(2), ok boolean, d decimal(38,2), at datetime, ts timestamp, \
         tm time, raw binary, PRIMARY KEY (id, a))",
    );
    let row =
        "1,it's \\ 鹪鹩,longer,yes,12.5,2024-03-05 01:02:03.25,2024-03-05T00:00:00Z,23:59:59,ab\n";
    t.file("a.csv", format!("{row}2,x,,,,,,,\n"));
    t.run(&["--json"]).succeeds().reports("server", "AnalyticDB for MySQL 3.2.1.0");
    let (at, ts) = ("2024-03-05 01:02:03.250", "2024-03-05 00:00:00.000");
    t.holds(&[
        ["1", "it's \\ 鹪鹩", "longer", "1", "12.50", at, ts, "23:59:59.000", "ab"],
        ["2", "x", NULL, NULL, NULL, NULL, NULL, NULL, NULL],
    ]);
    Outcome::of(&mut t.loadrun(&["verify", "job.toml"])).succeeds();
    t.run(&["--json"]).succeeds().reports("status", "nothing_new");
}

#[test]
fn values_that_the_server_would_alter_are_bad_rows() {
    let t = StandIn::with_table("(id tinyint, ok boolean, day date, tm time, note string)");
    let rows = "1,1,2024-02-29,00:00:00,a\n300,1,,,\n3,2,,,\n4,1,2023-02-29,,\n5,1,,24:00:00,\n6,1,,-01:00:00,\n";
    t.file("a.csv", format!("{rows}7,1,,,{}\n", "'".repeat(8_100_000)));
    t.run(&[]).exits(1);
    t.holds_nothing();
    t.run(&["--json", "--set", "errors.max_rejects=6"]).succeeds().reports("rows_rejected", 6);
    t.holds(&[["1", "1", "2024-02-29", "00:00:00.000", "a"]]);
}

#[test]
fn a_duplicate_key_is_a_bad_row_though_the_server_would_ignore_it() {
    let t = StandIn::with_table(KEYED);
    t.sql("INSERT INTO t VALUES (2, 'old')").file("a.csv", "1,a\n2,b\n3,c\n");
    t.run(&[]).exits(1).says("a.csv, line 2").says("duplicate key");
    t.holds(&[["2", "old"]]);
    t.file("a.csv", "1,a\n2,b\n3,c\n3,d\n3,e\n1,f\n");
    t.manifest("errors.max_rejects = 4\nload.batch_rows = 2");
    t.run(&["--json"]).succeeds().reports("rows_loaded", 2).reports("rows_rejected", 4);
    t.holds(&[["1", "a"], ["2", "old"], ["3", "c"]]);
}

#[test]
fn merges_keep_the_last_row_or_the_first() {
    for (mode, rows, loaded) in [
        ("upsert", [["1", "e", "kept"], ["2", "d", NULL]], 5),
        ("skip_existing", [["1", "old", "kept"], ["2", "b", NULL]], 1),
    ] {
        let t = StandIn::with_table("(id int, name string, note string, PRIMARY KEY (id))");
        t.sql("INSERT INTO t VALUES (1, 'old', 'kept')");
        t.file("a.csv", "id,name\n1,a\n2,b\n1,c\n2,d\n1,e\n");
        t.manifest(&format!("load.mode = '{mode}'\nload.batch_rows = 2"));
        t.run(&["--json"]).succeeds().reports("rows_loaded", loaded);
        t.holds(&rows);
    }
}

#[test]
fn replace_leaves_no_old_partition() {
    let t =
        StandIn::with_table("(id int, dt string) DISTRIBUTED BY HASH(id) PARTITION BY VALUE(dt)");
    t.sql("INSERT INTO t VALUES (1, 'mon'), (2, 'tue')").file("a.csv", "3,tue\n");
    t.manifest("load.mode = 'replace'");
    t.state().renames_one_table = true;
    t.run(&[]).exits(3).says("has its old rows");
    t.holds(&[["1", "mon"], ["2", "tue"]]);
    t.state().renames_one_table = false;
    t.run(&[]).succeeds();
    t.holds(&[["3", "tue"]]);
    t.has_only_its_tables();
}

#[test]
fn a_table_without_partitions_is_overwritten_where_it_cannot_be_swapped() {
    let t = thousand_rows(KEYED, "load.mode = 'replace'");
    t.sql("INSERT INTO t VALUES (5000, 'old')");
    t.state().renames_one_table = true;
    t.run(&[]).succeeds();
    has_each_row_once(&t);
}

#[test]
fn many_writers_ride_out_lost_connections_where_there_is_a_key() {
    let t = thousand_rows(KEYED, "");
    t.sql("INSERT INTO t VALUES (5000, 'old')");
    for (mishap, text) in [
        (Mishap::Unanswered, ROWS),
        (Mishap::Lost, ROWS),
        (Mishap::Unanswered, "'unit/0"),
        (Mishap::Lost, "`id` IN ("),
    ] {
        t.arrange(mishap, text, 2);
    }
    t.run(&["--json"]).succeeds().reports("rows_loaded", 1000).never_says("on 1 connection");
    t.wait_for_mishaps();
    t.sql("DELETE FROM t WHERE id = 5000");
    has_each_row_once(&t);
}

#[test]
fn without_a_key_a_lost_write_stops_the_load_and_doubles_nothing() {
    let t = thousand_rows(KEYLESS, "");
    t.arrange(Mishap::Unanswered, ROWS, 3);
    t.run(&[]).exits(3).says("no telling which rows got in");
    let rows = t.count();
    t.run(&[]).exits(3).says("no telling which rows got in");
    assert_eq!(t.count(), rows);
    t.sql("TRUNCATE t").run(&[]).succeeds();
    has_each_row_once(&t);

    t.manifest(&format!("{SMALL}load.mode = 'replace'"));
    t.arrange(Mishap::Unanswered, "` (`id`", 3);
    t.run(&[]).exits(3).says("the table has its old rows");
    t.run(&[]).succeeds();
    has_each_row_once(&t);
}

#[test]
fn rows_that_the_server_drops_fail_the_run() {
    for (table, complaint) in [(KEYED, "100 of them are not in t"), (KEYLESS, "stored 0 of 100")] {
        let t = thousand_rows(table, "");
        t.arrange(Mishap::Swallowed, ROWS, 1);
        t.run(&["--set", "load.timeout=1"]).exits(3).says(complaint);
    }
}

#[test]
fn one_run_writes_at_a_time_and_a_killed_one_is_finished_by_the_next() {
    let t = thousand_rows(KEYED, "");
    t.arrange(Mishap::Held, ROWS, 4);
    let first = t.spawn(&[]);
    t.wait_for_mishaps();
    t.run(&[]).exits(4);
    first.kill();
    t.state().holds = false;
    t.run(&[]).succeeds();
    has_each_row_once(&t);
}

#[test]
fn a_run_that_wakes_after_its_lease_has_gone_writes_no_more() {
    let t = thousand_rows(KEYED, "load.writers = 1");
    t.arrange(Mishap::Held, ROWS, 4);
    let mut first = t.spawn(&[]);
    t.wait_for_mishaps();
    first.signal("STOP");
    t.state().holds = false;
    // A renewal that was on its way makes the first run look alive once more.
    let second = Some(t.run(&[])).filter(|outcome| outcome.code != Some(4));
    second.unwrap_or_else(|| t.run(&[])).succeeds();
    let statements = t.count_of(ROWS);
    first.signal("CONT");
    first.wait().exits(4);
    assert_eq!(t.count_of(ROWS), statements);
    has_each_row_once(&t);
}

#[test]
fn a_kill_within_a_commit_of_the_ledger_loads_nothing_twice() {
    let t = thousand_rows(KEYLESS, "");
    // The units are forgotten by then, and the files not yet recorded.
    t.arrange(Mishap::Held, "', 'file/", 0);
    let first = t.spawn(&[]);
    t.wait_for_mishaps();
    first.kill();
    t.state().holds = false;
    t.run(&["--json"]).succeeds().reports("status", "nothing_new");
    has_each_row_once(&t);
}

#[test]
fn a_rehearsal_changes_nothing() {
    let t = thousand_rows(KEYED, "load.mode = 'replace'");
    t.run(&["--dry-run"]).succeeds();
    t.run(&["--print-sql"]).succeeds().says("INSERT INTO").says("RENAME TABLE");
    t.holds_nothing().selects("SHOW TABLES", &[["t"]]);
}

#[test]
fn an_interrupt_leaves_no_unit_in_doubt() {
    let t = thousand_rows(KEYLESS, "");
    let mut first = t.spawn(&["--set", "load.max_rate=50"]);
    wait_until("rows arrive", || t.count() > 0);
    first.signal("INT");
    first.wait().exits(130);
    t.run(&[]).succeeds();
    has_each_row_once(&t);
}

#[test]
fn shards_load_side_by_side() {
    let t = thousand_rows(KEYED, "");
    for shard in ["0/2", "1/2"].map(|shard| t.spawn(&["--shard", shard])) {
        shard.wait().succeeds();
    }
    has_each_row_once(&t);
}

#[test]
fn hooks_run_once_and_a_ledger_is_optional() {
    let hooks = "load.before = \"DELETE FROM t\"\nload.after = \"INSERT INTO t VALUES (0, 'end')\"";
    let t = StandIn::with_table(KEYLESS);
    t.sql("INSERT INTO t VALUES (9, 'old')").manifest(hooks).file("a.csv", "1,wren\n");
    for _ in 0..2 {
        t.run(&[]).succeeds();
        t.holds(&[["0", "end"], ["1", "wren"]]);
    }
    t.manifest("load.ledger = false").run(&[]).succeeds();
    assert_eq!(t.count(), 3);
}
