//! The engine reads the tests' S3 server.

use super::case;
use crate::stores::{Store, variables};
use crate::support::{Case, NULL, Outcome};

const TABLE: &str = "(id INT PRIMARY KEY, price DECIMAL(5, 2), day DATE, name VARCHAR(20))";

fn run(t: &Case, store: &Store, keys: &str, args: &[&str]) -> Outcome {
    let paths = store.url("in/**/*.csv");
    t.manifest(&format!("source.paths = ['{paths}']\nload.method = 'server'\n{keys}"));
    let outcome = Outcome::of(t.command(args).envs(variables(&store.endpoint)));
    outcome.never_says("loadrun-secret");
    outcome
}

#[test]
fn the_listed_files_load_exactly_and_once() {
    let (t, store) = (case(), Store::new());
    t.table(TABLE);
    let rows =
        "1,1.50,2024-03-05,\"a,\"\"b\"\"\"\r\n2,,,\"\"\r\n\r\n3,\\N,,NULL\r\n4,\"7\",, é\\n \r\n";
    store.put("in/a.csv", format!("id,price,day,name\r\n{rows}"));
    store.put("in/a.csv1", "id,price,day,name\n8,,,\n");
    store.put("in/more/a+b.csv", "id,price,day,name\n5,,,\n");
    run(&t, &store, "", &["--print-sql"]).succeeds().says("FROM FILES");
    run(&t, &store, "", &["--json"]).succeeds().reports("rows_loaded", 5);
    run(&t, &store, "", &["--json"]).succeeds().reports("rows_loaded", 0);
    run(&t, &store, "load.mode = 'replace'", &["--json"]).succeeds().reports("rows_loaded", 5);
    t.holds(&[
        ["1", "1.50", "2024-03-05", "a,\"b\""],
        ["2", NULL, NULL, ""],
        ["3", NULL, NULL, "NULL"],
        ["4", "7.00", NULL, " é\\n "],
        ["5", NULL, NULL, NULL],
    ]);
}

#[test]
fn rows_that_the_server_would_bend_are_set_aside() {
    let (t, store) = (case(), Store::new());
    t.table(TABLE);
    store.put("in/a.csv", "1,1,,a\n2,1.234,,b\n3,1,03/04/05,c\n4,1\n5,1,,e,f\n6,1,,\"g\"h\n");
    run(&t, &store, "", &[]).exits(1);
    t.holds_nothing();
    run(&t, &store, "errors.max_rejects = 5", &["--json"]).succeeds().reports("rows_rejected", 5);
    t.holds(&[["1", "1.00", NULL, "a"]]);
}

#[test]
fn a_failed_import_leaves_nothing() {
    let files = [
        ("1,1,,a\n1,1,,b\n", "Duplicate"),
        ("1,1,,a\n2,1,2024-02-30,b\n", "Incorrect"),
        ("1,1,,a\n2,1,,far more than twenty letters\n", "too long"),
        ("1,1,,a\n2,1,,\"b\n3,1,,c\n\"\n", "ends within quotes"),
    ];
    for (rows, reason) in files {
        let (t, store) = (case(), Store::new());
        store.put("in/a.csv", rows);
        let outcome = run(t.table(TABLE), &store, "errors.max_rejects = 5", &[]);
        assert_ne!(outcome.says(reason).code, Some(0));
        t.holds_nothing();
    }
}
