//! Reruns, modes, rejects and exit codes.

use crate::support::*;

/// Without a key, so that nothing but loadrun stops a row from loading twice.
const KEYLESS: &str = "(id INT, river VARCHAR(30))";
const KEYED: &str = "(id INT PRIMARY KEY, river VARCHAR(30))";
const TWO_RIVERS: &str = "1,Nile\n2,Ebro\n";
const TWO_ROWS: [[&str; 2]; 2] = [["1", "Nile"], ["2", "Ebro"]];
const THREE_ROWS: [[&str; 2]; 3] = [["1", "Nile"], ["2", "Ebro"], ["3", "Oder"]];
const SMALL_SPLITS: &str = "load.split_size = '16KiB'";

/// A case with these keys in a comma-delimited manifest, on every route.
fn with_table(definition: &str, keys: &str, test: impl Fn(&Case)) {
    each_route(|t| test(t.table(definition).manifest(&format!("source.delimiter = ','\n{keys}"))));
}

#[test]
fn rerun_adds_nothing_even_after_the_table_is_rebuilt() {
    with_table(KEYLESS, "", |t| {
        t.file("a.csv", TWO_RIVERS).run(&["--json"]).succeeds().reports("rows_loaded", 2);
        t.run(&["--json"]).succeeds().reports("rows_loaded", 0);
        t.holds(&TWO_ROWS);
        t.sql("ALTER TABLE t FORCE").run(&[]).succeeds();
        t.holds(&TWO_ROWS);
    });
}

#[test]
fn rerun_takes_a_new_file_but_no_hidden_file_or_marker() {
    with_table(KEYLESS, "", |t| {
        t.file("south.csv", TWO_RIVERS).run(&[]).succeeds();
        t.file("north.csv", "3,Oder\n")
            .file(".draft.csv", "4,Styx\n")
            .file("_SUCCESS", "5,Lethe\n");
        t.run(&[]).succeeds();
        t.holds(&THREE_ROWS);
    });
}

#[test]
fn rerun_takes_the_rows_added_to_a_file() {
    with_table(KEYLESS, "", |t| {
        t.file("a.csv", format!("id,river\n{TWO_RIVERS}")).run(&[]).succeeds();
        t.holds(&TWO_ROWS);
        t.file("a.csv", format!("id,river\n{TWO_RIVERS}3,Oder\n")).run(&[]).succeeds();
        t.holds(&THREE_ROWS);
    });
}

#[test]
fn identical_splits_each_load_once() {
    with_table(KEYLESS, SMALL_SPLITS, |t| {
        // Rows of eight bytes, so that every split holds the same bytes.
        t.file("a.csv", "7,Volga\n".repeat(30_000));
        for _ in 0..2 {
            t.run(&[]).succeeds();
            assert_eq!(t.count(), 30_000);
        }
    });
}

#[test]
fn bad_row_is_located_before_any_write_and_its_mended_file_loads_once() {
    with_table("(id INT, depth INT)", "", |t| {
        let good = numbered(912, "{n},4\n");
        t.file("first.csv", "0,4\n").file("gauges.csv", format!("{good}1000,shallow\n"));
        t.run(&[]).exits(1).says("gauges.csv").says("913").says("depth").says("shallow");
        t.holds_nothing();
        t.file("gauges.csv", format!("{good}1000,1\n")).run(&[]).succeeds();
        t.selects(
            "SELECT COUNT(*), COUNT(DISTINCT id), SUM(depth) FROM t",
            &[["914", "914", "3653"]],
        );
    });
}

#[test]
fn emptied_or_recreated_table_is_filled_again() {
    with_table(KEYED, "", |t| {
        t.file("a.csv", TWO_RIVERS).run(&[]).succeeds();
        t.sql("TRUNCATE t").run(&[]).succeeds();
        t.holds(&TWO_ROWS);
        t.sql("DROP TABLE t").table(KEYED).run(&[]).succeeds();
        t.holds(&TWO_ROWS);
    });
}

#[test]
fn file_overwritten_with_other_rows_is_a_new_file() {
    with_table(KEYLESS, "", |t| {
        t.file("today.csv", TWO_RIVERS).run(&[]).succeeds();
        t.file("today.csv", "3,Oder\n4,Amur\n").run(&[]).succeeds();
        t.holds(&[["1", "Nile"], ["2", "Ebro"], ["3", "Oder"], ["4", "Amur"]]);
    });
}

#[test]
fn edited_file_stops_an_append_until_restart_which_deletes_nothing() {
    let with = |river| numbered(6_000, "{n},Rhine\n") + &format!("6001,{river}\n6002,Rhine\n");
    let tally = "SELECT river, COUNT(*) FROM t GROUP BY river ORDER BY river";
    with_table(KEYLESS, SMALL_SPLITS, |t| {
        t.file("long.csv", with("Loire")).run(&[]).succeeds();
        t.file("long.csv", with("Seine")).run(&[]).exits(1).says("long.csv").says("--restart");
        t.selects(tally, &[["Loire", "1"], ["Rhine", "6001"]]);
        t.run(&["--restart"]).succeeds();
        t.selects(tally, &[["Loire", "1"], ["Rhine", "12002"], ["Seine", "1"]]);
    });
}

#[test]
fn append_refuses_a_key_that_the_table_holds() {
    with_table(KEYED, "", |t| {
        t.sql("INSERT INTO t VALUES (8086, 'Indus')").file("clash.csv", "1,Nile\n8086,Congo\n");
        t.run(&[]).exits(1).says("clash.csv").says("8086");
        t.selects("SELECT river FROM t WHERE id = 8086", &[["Indus"]]);
    });
}

#[test]
fn rows_that_the_server_refuses_are_counted_aloud_and_their_neighbours_load() {
    let table = "(id INT PRIMARY KEY, sea INT NOT NULL)";
    with_table(table, "errors.max_rejects = 113", |t| {
        t.sql(
            "CREATE TABLE seas (id INT PRIMARY KEY); INSERT INTO seas VALUES (5);
             ALTER TABLE t ADD FOREIGN KEY (sea) REFERENCES seas (id)",
        );
        t.file("mouths.csv", numbered(113, "{n}4,5\n{n}5,404\n{n}6,5\n"));
        t.run(&["--quiet"]).succeeds().says("113");
        t.selects(
            "SELECT id % 10 AS digit, COUNT(*) FROM t GROUP BY digit ORDER BY digit",
            &[["4", "113"], ["6", "113"]],
        );
    });
}

#[test]
fn one_reject_past_the_limit_leaves_the_table_untouched() {
    with_table("(id INT PRIMARY KEY, depth INT)", "errors.max_rejects = 3", |t| {
        t.file("gauges.csv", "1,12\n2,dry\n3,low\n4,high\n5,flood\n6,9\n");
        t.run(&[]).exits(1).says("gauges.csv");
        t.holds_nothing();
    });
}

#[test]
fn unknown_key_is_a_fault_of_the_manifest() {
    with_table(KEYED, "load.wirters = 2", |t| {
        t.file("a.csv", TWO_RIVERS).run(&[]).exits(2).says("wirters");
        t.holds_nothing();
    });
}

#[test]
fn upsert_keeps_the_last_row_across_splits_and_writers() {
    let keys = format!("load.mode = 'upsert'\nload.writers = 4\n{SMALL_SPLITS}");
    with_table("(id INT PRIMARY KEY, depth INT)", &keys, |t| {
        t.sql("INSERT INTO t VALUES (-9, 55), (3, 55)");
        t.file("a.csv", numbered(15_000, "0,{n}\n{n},2\n") + "0,61\n1,-4\n").run(&[]).succeeds();
        t.selects(
            "SELECT * FROM t WHERE id < 2 ORDER BY id",
            &[["-9", "55"], ["0", "61"], ["1", "-4"]],
        );
        t.selects("SELECT depth, COUNT(*) FROM t WHERE id >= 2 GROUP BY depth", &[["2", "14999"]]);
    });
}

#[test]
fn skip_existing_keeps_the_tables_row_or_else_the_first() {
    with_table(KEYED, "load.mode = 'skip_existing'", |t| {
        t.sql("INSERT INTO t VALUES (2, 'Ebro')");
        t.file("a.csv", "3,Oder\n2,Tagus\n1,Nile\n3,Elbe\n").run(&[]).succeeds();
        t.holds(&THREE_ROWS);
    });
}

#[test]
fn replace_leaves_the_old_rows_or_exactly_what_all_files_say() {
    with_table("(id INT PRIMARY KEY, depth INT)", "load.mode = 'replace'", |t| {
        t.sql("INSERT INTO t VALUES (50, 5), (60, 6)").file("gauges.csv", "1,11\n2,deep\n");
        t.run(&[]).exits(1).says("gauges.csv").says("depth");
        t.holds(&[["50", "5"], ["60", "6"]]);
        t.file("gauges.csv", "1,11\n2,22\n").run(&[]).succeeds();
        t.holds(&[["1", "11"], ["2", "22"]]);
        t.file("upstream.csv", "3,33\n").run(&[]).succeeds();
        t.holds(&[["1", "11"], ["2", "22"], ["3", "33"]]);
    });
}

#[test]
fn replace_keeps_indexes_triggers_and_foreign_keys_in_both_directions() {
    let table = "(id INT PRIMARY KEY, river VARCHAR(30), sea INT,
                  UNIQUE KEY named (river), KEY draining (sea))";
    with_table(table, "load.mode = 'replace'", |t| {
        t.sql(
            "CREATE TABLE seas (id INT PRIMARY KEY);
             ALTER TABLE t ADD CONSTRAINT flows_into FOREIGN KEY (sea) REFERENCES seas (id);
             CREATE TABLE dams (river INT, CONSTRAINT built_on FOREIGN KEY (river) REFERENCES t (id));
             CREATE TRIGGER noted BEFORE UPDATE ON t FOR EACH ROW SET @last = OLD.river;
             INSERT INTO seas VALUES (5);
             INSERT INTO t VALUES (1, 'Donau', 5), (2, 'Don', 5);
             INSERT INTO dams VALUES (1)",
        );
        t.file("a.csv", "1,Danube,5\n4,Dnipro,5\n").run(&[]).succeeds();

        t.holds(&[["1", "Danube", "5"], ["4", "Dnipro", "5"]]);
        t.selects("SELECT * FROM dams", &[["1"]]);
        assert_eq!(
            t.indexes("t"),
            ["draining (sea)", "named unique (river)", "PRIMARY unique (id)"]
        );
        t.selects(
            "SELECT trigger_name, event_object_table FROM information_schema.triggers
             WHERE trigger_schema = DATABASE()",
            &[["noted", "t"]],
        );
        t.selects(
            "SELECT constraint_name, table_name, referenced_table_name
             FROM information_schema.referential_constraints
             WHERE constraint_schema = DATABASE() AND table_name IN ('t', 'dams') ORDER BY 1",
            &[["built_on", "dams", "t"], ["flows_into", "t", "seas"]],
        );
    });
}

#[test]
fn falls_back_to_insert_unasked_on_mysql_as_it_ships() {
    let server = PrivateServer::start(Kind::Mysql, &[]);
    assert_eq!(server.value("SELECT @@local_infile"), "0");
    let t = Case::new(&server);
    t.table(KEYED).file("a.csv", TWO_RIVERS).run(&[]).succeeds();
    t.holds(&TWO_ROWS);
    assert_eq!(server.value("SELECT @@local_infile"), "0");
}

#[test]
fn example_job_creates_and_fills_its_table() {
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/product_info.toml");
    each_server(|t| {
        Outcome::of(&mut t.loadrun(&[job, "--json"])).succeeds().reports("rows_loaded", 7);
        t.selects(
            "SELECT * FROM product_info WHERE id IN (103, 106) ORDER BY id",
            &[["103", NULL, "4.25"], ["106", "保温杯", "12.80"]],
        );
    });
}
