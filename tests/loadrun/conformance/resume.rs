use std::time::Duration;

use super::verifies;
use crate::support::*;

/// Without a key, so that nothing but the ledger keeps a row from going in twice.
fn keyless(t: &Case, rows: usize) {
    t.table("(id INT, name VARCHAR(20))").sql("CREATE INDEX by_id ON t (id)");
    t.manifest("load.batch_rows = 500").file("a.csv", numbered(rows, "{n},bird {n}\n"));
}

#[track_caller]
fn holds_each_once(t: &Case, rows: &str) {
    t.selects("SELECT COUNT(*), COUNT(DISTINCT id) FROM t", &[[rows, rows]]);
    verifies(t);
}

pub fn a_killed_load_is_finished_once(t: &Case) {
    keyless(t, 20_000);
    let indexes = t.indexes("t");
    let running = t.spawn(&["--set", "load.max_rate=500 rows/s"]);
    wait_until("some rows are in", || t.count() > 0);
    t.run(&[]).exits(4);
    running.kill();
    assert!(t.count() < 20_000);
    t.run(&[]).succeeds().says("resuming");
    holds_each_once(t, "20000");
    assert_eq!(t.indexes("t"), indexes);
}

pub fn a_lost_commit_is_neither_lost_nor_doubled(t: &Case) {
    keyless(t, 3000);
    let (proxy, late) = (t.proxy(), Duration::from_millis(300));
    let cuts = [
        Cut::BeforeCommit(6),
        Cut::AfterCommit(6),
        Cut::DuringCommit(6, late),
        Cut::AtByte(40_000),
    ];
    for (done, cut) in cuts.into_iter().enumerate() {
        proxy.cut(cut);
        t.sql("DELETE FROM t")
            .run(&["--json", "--restart"])
            .succeeds()
            .reports("rows_loaded", 3000);
        assert_eq!(proxy.cuts(), done + 1);
        holds_each_once(t, "3000");
    }
}
