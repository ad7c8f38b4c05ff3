use crate::support::*;

pub fn shards_at_once_load_each_row_once(t: &Case) {
    t.table("(part INT, id INT)");
    for part in 0..7 {
        t.file(&format!("{part}.csv"), numbered(300, &format!("{part},{{n}}\n")));
    }
    for expected in [2100, 0] {
        let shards = ["0/3", "1/3", "2/3"].map(|shard| t.spawn(&["--json", "--shard", shard]));
        let loaded = shards.map(|shard| shard.wait().succeeds().json()["rows_loaded"].as_u64());
        assert_eq!(loaded.into_iter().sum::<Option<u64>>(), Some(expected));
        t.selects("SELECT COUNT(*), COUNT(DISTINCT part * 1000 + id) FROM t", &[["2100", "2100"]]);
    }
    t.run(&["--shard", "0/3", "--set", "load.mode=replace"]).exits(2);
}
