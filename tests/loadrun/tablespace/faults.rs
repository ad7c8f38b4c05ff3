//! Whatever cuts an import short, the table stays whole, and the same command finishes.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use crc32c::crc32c;

use super::{PAGE, folder, is_index_page, is_tidy, on_each_server};
use crate::faults::moments::relay;
use crate::support::{Case, Kind, Outcome, PrivateServer, Running, execute, numbered, wait_until};

const ROWS: u64 = 30_000;

#[test]
fn an_import_may_be_cut_short() {
    on_each_server(&[
        while_the_file_is_written,
        by_a_full_disk,
        by_a_row_that_comes_first,
        after_the_swap,
        at_each_statement,
        by_a_crash_of_the_server,
    ]);
}

/// Without a key, so that nothing but the ledger keeps a row from going in twice.
fn prepare(t: &Case) {
    t.table("(id INT, name VARCHAR(99), KEY (name))");
    t.file("a.csv", numbered(ROWS as usize, "{n},a name that takes up some room: {n}\n"));
}

fn is_writing(folder: &Path) -> bool {
    let is_large = |file: &std::fs::DirEntry| file.metadata().is_ok_and(|it| it.len() > 1 << 20);
    let is_staged = |file: &std::fs::DirEntry| file.file_name().to_string_lossy().contains("_new_");
    folder.read_dir().unwrap().flatten().any(|file| is_staged(&file) && is_large(&file))
}

fn while_the_file_is_written(t: &Case, server: &PrivateServer) {
    prepare(t);
    let folder = folder(t);
    let cut_short = |args: &[&str]| {
        let run = t.spawn(args);
        wait_until("the file grows", || is_writing(&folder));
        run.kill();
    };
    cut_short(&[]);
    // Another method must clear up too.
    t.holds_nothing().run(&["--set", "load.method=auto"]).succeeds();
    assert_eq!(t.count(), ROWS);
    is_tidy(t);

    let replace = ["--set", "load.mode=replace"];
    t.sql("DELETE FROM t WHERE id > 1");
    cut_short(&replace);
    server.kill();
    server.restart();
    assert_eq!(t.count(), 1);
    t.run(&replace).succeeds();
    assert_eq!(t.count(), ROWS);
    is_tidy(t);
}

fn by_a_full_disk(t: &Case, _: &PrivateServer) {
    prepare(t);
    t.manifest("load.mode = 'replace'\nload.method = 'tablespace'")
        .sql("INSERT INTO t VALUES (0, '')");
    let mut limited = Command::new("bash");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2000; exec \"$0\" job.toml"]);
    limited.arg(env!("CARGO_BIN_EXE_loadrun")).current_dir(t.path("")).env("DATABASE_URL", t.url());
    Outcome::of(&mut limited).exits(3).says("cannot write").says("old rows");
    is_tidy(t.holds(&[["0", ""]]));
    t.run(&[]).succeeds();
    assert_eq!(t.count(), ROWS);
}

/// Starts a run, and lets it get as far as the swap, which an open transaction holds up.
fn until_the_swap(t: &Case, statement: &str) -> (Running, mysql::Conn) {
    prepare(t);
    let mut other = t.connect();
    execute(&mut other, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    execute(&mut other, &format!("BEGIN; {statement}"));
    let run = t.spawn(&[]);
    (run.until("it wants to swap", || t.is_executing("LOCK TABLES")), other)
}

fn by_a_row_that_comes_first(t: &Case, _: &PrivateServer) {
    let (run, mut other) = until_the_swap(t, "INSERT INTO t VALUES (0, '')");
    execute(&mut other, "COMMIT");
    run.wait().exits(2).says("t has rows");
    is_tidy(t.holds(&[["0", ""]]));
    t.run(&["--set", "load.method=auto"]).succeeds();
    assert_eq!(t.count(), ROWS + 1);
}

fn after_the_swap(t: &Case, _: &PrivateServer) {
    prepare(t);
    t.kill_at("RENAME TABLE", true);
    wait_until("the tables are swapped", || t.count() > 0);
    t.run(&[]).succeeds();
    t.run(&["--set", "load.method=auto", "--json"]).succeeds().reports("status", "nothing_new");
    assert_eq!(t.count(), ROWS);
    is_tidy(t);
}

/// Whether the rows of `a.csv` have replaced the one old row, if there was one.
#[track_caller]
fn is_old_or_new(t: &Case, old: u64) -> bool {
    let count = t.count();
    assert!([old, 900].contains(&count), "{count} rows");
    count == 900
}

fn at_each_statement(t: &Case, _: &PrivateServer) {
    const STATEMENTS: [&str; 8] = [
        "` LIKE `",
        "FLUSH TABLES `{database}`.`loadrun_new",
        "DISCARD TABLESPACE",
        "IMPORT TABLESPACE",
        "CHECK TABLE",
        "ANALYZE",
        "RENAME TABLE",
        "DROP TABLE IF EXISTS `{database}`.`loadrun_old",
    ];
    t.table("(id INT, name VARCHAR(99), KEY (name))").file("a.csv", numbered(900, "{n},{n}\n"));
    for (old, mode) in [(0, "append"), (1, "replace")] {
        t.manifest(&format!("load.mode = '{mode}'"));
        for (at, statement) in STATEMENTS.iter().enumerate() {
            let statement = statement.replace("{database}", &t.database).leak();
            t.sql("DELETE FROM t; DROP TABLE IF EXISTS loadrun_ledger");
            t.sql(&format!("INSERT INTO t SELECT 0, '' LIMIT {old}"));
            // Between them, the two modes take both sides of each.
            let is_executed = (at + old as usize).is_multiple_of(2);
            eprintln!("{mode}, {statement}, executed: {is_executed}");
            is_old_or_new(t.kill_at(statement, is_executed), old);
            t.run(&[]).succeeds();
            assert!(is_old_or_new(t, old));
            is_tidy(t);
        }
    }
}

/// With a finished file in the server's folder, which it has not taken, and then one that it has.
fn by_a_crash_of_the_server(t: &Case, server: &PrivateServer) {
    t.table("(id INT, name VARCHAR(99), KEY (name))").file("a.csv", numbered(900, "{n},{n}\n"));
    t.manifest("load.mode = 'replace'").sql("INSERT INTO t VALUES (0, '')");
    for is_executed in [false, true] {
        t.kill_at("IMPORT TABLESPACE", is_executed);
        server.kill();
        server.restart();
        assert!(!is_old_or_new(t, 1));
    }
    t.run(&[]).succeeds();
    assert!(is_old_or_new(t, 1));
    is_tidy(t);
}

#[test]
fn each_tree_is_walked_on_mysql() {
    a_damaged_root_is_found(&PrivateServer::start(Kind::Mysql, &[]));
}

/// Every record is in its place, so only a walk through the tree's structure can find this.
pub fn a_damaged_root_is_found(server: &PrivateServer) {
    for (keys, tree) in [("", 0), (", KEY (n)", 0), (", KEY (n)", 1), (", UNIQUE (n)", 1)] {
        let t = Case::new(server).by("tablespace");
        t.table(&format!(
            "(id INT PRIMARY KEY, n INT NOT NULL{keys}); INSERT INTO t VALUES (1, 1)"
        ));
        t.manifest("load.mode = 'replace'").file("a.csv", numbered(5000, "{n},{n}\n"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (upstream, folder) = (server.address(), folder(&t));
        let url = t.url().replace(&upstream, &listener.local_addr().unwrap().to_string());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, folder) = (TcpStream::connect(&upstream).unwrap(), folder.clone());
                relay(server.try_clone().unwrap(), client.try_clone().unwrap(), |_| {});
                relay(client, server, move |bytes| {
                    if String::from_utf8_lossy(bytes).contains("IMPORT TABLESPACE") {
                        miscount_a_root(&folder, tree);
                    }
                });
            }
        });
        let outcome = Outcome::of(t.command(&[]).env("DATABASE_URL", url));
        outcome.exits(3).says("corrupt");
        is_tidy(t.holds(&[["1", "1"]]));
    }
}

/// Has one root of the staging table's file claim a byte of deleted records.
fn miscount_a_root(folder: &Path, tree: usize) {
    let mut paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let path = paths.find(|path| path.extension().is_some_and(|it| it == "cfg")).unwrap();
    let path = path.with_extension("ibd");
    let mut file = std::fs::read(&path).unwrap();
    let root = file.chunks_mut(PAGE).filter(|page| is_index_page(page)).nth(tree).unwrap();
    root[47] = 1;
    let sum = (crc32c(&root[4..26]) ^ crc32c(&root[38..PAGE - 8])).to_be_bytes();
    [0, PAGE - 8].into_iter().for_each(|at| root[at..at + 4].copy_from_slice(&sum));
    std::fs::write(path, file).unwrap();
}
