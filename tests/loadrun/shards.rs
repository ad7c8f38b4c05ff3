//! `--shard I/N`.

use crate::support::{Case, Outcome, Running, each_server, numbered};

fn run_shards(t: &Case, count: u32) -> Vec<u64> {
    let spawn = |index| t.spawn(&["--json", "--shard", &format!("{index}/{count}")]);
    let shards: Vec<_> = (0..count).map(spawn).collect();
    let loaded = |shard: Running| shard.wait().succeeds().json()["rows_loaded"].as_u64();
    shards.into_iter().map(|shard| loaded(shard).unwrap()).collect()
}

#[test]
fn shards_divide_one_file_and_what_is_added_to_it() {
    for definition in ["(id INT PRIMARY KEY, name TEXT)", "(id INT, name TEXT)"] {
        each_server(|t| {
            t.manifest(&format!("target.create = 'CREATE TABLE t {definition}'"));
            t.file("a.csv", numbered(3000, "{n},wren\n"));
            let loaded = run_shards(t, 3);
            assert!(loaded.iter().all(|&rows| rows > 800), "{loaded:?}");
            assert_eq!(run_shards(t, 3), [0, 0, 0]);

            std::fs::remove_file(t.path("data/a.csv")).unwrap();
            t.file("b.csv", numbered(3500, "{n},wren\n"));
            assert_eq!(run_shards(t, 3).iter().sum::<u64>(), 500);
            t.selects("SELECT COUNT(*), COUNT(DISTINCT id) FROM t", &[["3500", "3500"]]);
        });
    }
}

#[test]
fn a_bad_row_stops_every_shard_or_is_saved_by_one() {
    each_server(|t| {
        t.table("(id INT PRIMARY KEY)").file("a.csv", numbered(50, "{n}\n") + "none\n");
        for shard in ["0/2", "1/2"] {
            t.run(&["--shard", shard]).exits(1).says("none");
        }
        t.holds_nothing().manifest("errors.max_rejects = 1");
        t.run(&["--json", "--shard", "1/2"]).succeeds().reports("rows_rejected", 0);
        t.run(&["--json", "--shard", "0/2"]).succeeds().reports("rows_rejected", 1);
        assert_eq!(t.count(), 50);
        Outcome::of(&mut t.loadrun(&["verify", "job.toml"])).succeeds();
        Outcome::of(&mut t.loadrun(&["status", "job.toml"])).says("50 rows of 1 file");
    });
}

#[test]
fn another_division_or_an_ordered_mode_is_refused() {
    each_server(|t| {
        t.table("(id INT, name TEXT)").file("a.csv", numbered(40, "{n},wren\n"));
        t.run(&["--shard", "0/2", "--set", "load.mode=replace"]).exits(2).says("--shard");
        t.run(&["--shard", "2/2"]).exits(2);
        t.run(&["--shard", "1/2"]).succeeds();
        t.run(&[]).exits(2).says("--shard I/2");
        t.run(&["--shard", "0/3"]).exits(2).says("--shard I/2");
        t.run(&["--shard", "0/2"]).succeeds();
        assert_eq!(t.count(), 40);
    });
}
