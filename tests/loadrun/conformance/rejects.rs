use crate::support::*;

pub fn rows_that_the_server_refuses_are_set_aside(t: &Case) {
    t.table("(id INT PRIMARY KEY, stock INT, CHECK (id <> 700))");
    t.sql("INSERT INTO t VALUES (3, 0), (1999, 0)").manifest("errors.max_rejects = 3");
    t.file("a.csv", numbered(2000, "{n},1\n"));
    t.run(&["--json"]).succeeds().reports("rows_loaded", 1997).reports("rows_rejected", 3);
    t.selects("SELECT COUNT(*), SUM(stock) FROM t", &[["1999", "1997"]]);
    let kept = glob::glob(t.path("rejects/**/*.csv").to_str().unwrap()).unwrap().flatten();
    let kept: String = kept.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert_eq!(kept, "3,1\n700,1\n1999,1\n");
}

pub fn a_collision_on_a_second_key_is_a_bad_row(t: &Case) {
    t.table("(id INT PRIMARY KEY, name VARCHAR(20) UNIQUE)").file("a.csv", "2,wren\n3,lark\n");
    for mode in ["upsert", "skip_existing"] {
        t.sql("DELETE FROM t; INSERT INTO t VALUES (1, 'wren')");
        t.manifest(&format!("load.mode = '{mode}'\nerrors.max_rejects = 1"));
        t.run(&["--json", "--restart"]).succeeds().reports("rows_rejected", 1);
        t.holds(&[["1", "wren"], ["3", "lark"]]);
    }
}
