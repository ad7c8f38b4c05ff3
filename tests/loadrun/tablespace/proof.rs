//! A wrong page imports without complaint. So each table here is filled twice, by a tablespace and
//! by plain `INSERT`, and the two must stay alike through writes, a restart and a crash.

use std::fs::File;
use std::io::{BufWriter, Read, Write};

use mysql::prelude::Queryable;
use mysql::{Conn, Row, Value};

use super::random::Table;
use super::{PAGE, folder, is_index_page};
use crate::support::{Case, Kind, PrivateServer, Random, execute, query};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Table `t` is imported, and table `inserted` is its model.
struct Pair {
    case: Case,
    seed: u64,
    table: Table,
    random: Random,
    rows: usize,
}

fn raw(session: &mut Conn, statement: &str) -> Vec<Vec<Vec<u8>>> {
    let bytes = |value| if let Value::Bytes(bytes) = value { bytes } else { b"\xffNULL".to_vec() };
    let rows: Vec<Row> = session.query(statement).unwrap_or_else(|e| panic!("{e} in {statement}"));
    rows.into_iter().map(|row| row.unwrap().into_iter().map(bytes).collect()).collect()
}

pub fn damage(case: &Case) -> Vec<String> {
    let messages = case.query("CHECK TABLE t EXTENDED").into_iter().map(|mut row| row.remove(3));
    messages.filter(|message| message != "OK").collect()
}

impl Pair {
    fn random(server: &PrivateServer, seed: u64) -> Self {
        let (case, mut random) = (Case::new(server), Random::new(seed));
        // The server refuses some, such as those with too long a row.
        let create = |table: &Table| format!("CREATE TABLE t {}", table.definition);
        let table = std::iter::repeat_with(|| Table::new(&mut random, server.kind))
            .find(|table| case.connect().query_drop(create(table)).is_ok());
        let count = random.pick(&[1, 30, 400, 400, 1200]);
        Self::load(server, seed, random, table.unwrap(), count)
    }

    fn load(server: &PrivateServer, seed: u64, random: Random, table: Table, count: usize) -> Self {
        let case = Case::new(server).by("tablespace");
        case.table(&table.definition).sql("CREATE TABLE inserted LIKE t");
        let mut pair = Self { case, seed, table, random, rows: 0 };
        let (lines, inserts) = pair.new_rows(count);
        let mut session = pair.case.connect();
        inserts.iter().for_each(|sql| execute(&mut session, &sql.replace("{t}", "inserted")));
        let mode = pair.random.pick(&["append", "replace"]);
        let memory = pair.random.pick(&["1MiB", "512MiB"]);
        let keys =
            format!("load.mode = '{mode}'\nload.memory = '{memory}'\n{}", pair.table.manifest());
        eprintln!("seed {seed}: {count} rows");
        pair.case.manifest(&keys).file("a.csv", lines).run(&[]).succeeds();
        pair
    }

    /// As CSV, and as statements that leave out those with a known key.
    fn new_rows(&mut self, count: usize) -> (String, Vec<String>) {
        let numbers = self.rows..self.rows + count;
        self.rows += count;
        let (lines, tuples): (String, Vec<_>) =
            numbers.map(|n| self.table.row(&mut self.random, n)).unzip();
        let insert =
            |tuples: &[String]| format!("INSERT IGNORE INTO {{t}} VALUES {}", tuples.join(","));
        (lines, tuples.chunks(100).map(insert).collect())
    }

    /// Returns the session, with its transaction open.
    fn write(&mut self) -> Conn {
        let mut statements = self.new_rows(self.rows / 4 + 5).1;
        let random = &mut self.random;
        for column in &self.table.columns {
            let (name, value) = (&column.name, column.any_literal(random));
            let some = format!("n % 23 = {} ORDER BY n", random.below(23));
            statements.push(format!("UPDATE IGNORE {{t}} SET {name} = {value} WHERE {some}"));
            if column.is_json() {
                // MySQL changes a long document where it lies, if it can.
                let changed = format!("JSON_REPLACE({name}, '$[0]', 1, '$.a', 2)");
                statements.push(format!("UPDATE {{t}} SET {name} = {changed} WHERE n % 2"));
            }
        }
        statements.push(format!("DELETE FROM {{t}} WHERE n % 5 = {}", random.below(5)));
        random.shuffle(&mut statements);
        let mut session = self.case.connect();
        execute(&mut session, "BEGIN");
        for table in ["t", "inserted"] {
            statements.iter().for_each(|sql| execute(&mut session, &sql.replace("{t}", table)));
        }
        session
    }

    fn compare(&self, when: &str) {
        let Self { case, seed, table, .. } = self;
        let context = format!("seed {seed}, {when}, table {}", table.definition);
        assert_eq!(damage(case), [""; 0], "{context}");
        let mut session = case.connect();
        execute(&mut session, "HANDLER t OPEN; HANDLER inserted OPEN");
        let mut alike = |statement: &str, is_ordered: bool| {
            let [ours, theirs] = ["t", "inserted"].map(|name| {
                let mut rows = raw(&mut session, &statement.replace("{t}", name));
                if !is_ordered {
                    rows.sort();
                }
                rows
            });
            if let Some((ours, theirs)) =
                ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs)
            {
                let cells = ours.iter().zip(theirs).enumerate().find(|(_, (a, b))| a != b);
                let (at, (ours, theirs)) = cells.unwrap();
                let [ours, theirs] = [ours, theirs].map(|cell| cell.escape_ascii().to_string());
                panic!("{statement}, cell {at}: {ours:.300} for {theirs:.300}\n{context}");
            }
            assert_eq!(ours.len(), theirs.len(), "{statement}\n{context}");
        };
        alike("SELECT * FROM {t}", false);
        for (index, columns) in table.indexes.iter().filter(|(_, columns)| !columns.is_empty()) {
            alike(
                &format!("HANDLER {{t}} READ `{index}` FIRST LIMIT 1000000"),
                table.has_primary_key,
            );
            let (list, through) = (columns.join(", "), format!("{{t}} a FORCE INDEX (`{index}`)"));
            alike(&format!("SELECT {list} FROM {through}"), false);
            // Searches from the root down.
            let same: Vec<_> = columns.iter().map(|name| format!("a.{name} = b.{name}")).collect();
            let sought = format!("(SELECT {list} FROM inserted ORDER BY CRC32(n) LIMIT 20) b");
            let search = format!("SELECT a.n FROM {sought} STRAIGHT_JOIN {through} ON");
            alike(&format!("{search} {}", same.join(" AND ")), false);
        }
        for column in table.columns.iter().filter(|column| column.is_json()) {
            let name = &column.name;
            alike(
                &format!("SELECT n, JSON_TYPE({name}), JSON_EXTRACT({name}, '$**.a') FROM {{t}}"),
                false,
            );
        }
        // It sums the stored bytes, so it also sees what no query prints.
        let sums = query(&mut session, "CHECKSUM TABLE t, inserted");
        assert_eq!(sums[0][1], sums[1][1], "{context}");
    }
}

fn prove(server: &PrivateServer, collation_step: usize) {
    super::collations::prove(server, collation_step);
    let first = setting("LOADRUN_SEED", 1);
    let seeds = first..first + setting("LOADRUN_TABLES", 4);
    let mut pairs: Vec<_> = seeds.map(|seed| Pair::random(server, seed)).collect();
    pairs.push(Pair::load(server, 0, Random::new(first), Table::deep(), 700));
    assert!(levels(&pairs[pairs.len() - 1].case) >= 4);
    for pair in &mut pairs {
        pair.compare("after the import");
        execute(&mut pair.write(), "ROLLBACK");
        execute(&mut pair.write(), "COMMIT");
    }
    server.restart();
    let mut unfinished = Vec::new();
    for pair in &mut pairs {
        pair.compare("after writes and a restart");
        execute(&mut pair.write(), "COMMIT");
        unfinished.push(pair.write());
    }
    // The redo log still has the making of this one's staging table.
    let mut fresh = Pair::random(server, first + 1_000_000);
    execute(&mut fresh.write(), "COMMIT");
    pairs.push(fresh);
    server.kill();
    server.restart();
    for pair in &mut pairs {
        execute(&mut pair.write(), "COMMIT");
        pair.compare("after a crash");
    }
}

/// Of the clustered index, whose root is the first page of an index in the file.
fn levels(case: &Case) -> u8 {
    let mut start = vec![0; 8 * PAGE];
    File::open(folder(case).join("t.ibd")).unwrap().read_exact(&mut start).unwrap();
    let root = start.chunks(PAGE).find(|page| is_index_page(page));
    root.unwrap()[65] + 1
}

#[test]
fn random_tables_match_inserted_ones() {
    Kind::tested().into_iter().for_each(|kind| prove(&PrivateServer::start(kind, &[]), 7));
}

/// `LOADRUN_SERIES` may name some of the scripts.
#[test]
#[ignore = "installs three more servers"]
fn so_they_do_on_every_series_and_under_every_collation() {
    let all = "mysql80 mysql mysql9 mariadb mariadb11".to_owned();
    for script in std::env::var("LOADRUN_SERIES").unwrap_or(all).split(' ') {
        eprintln!("--- {script}");
        let kind = if script.starts_with("mysql") { Kind::Mysql } else { Kind::Mariadb };
        let server = PrivateServer::start_as(script, kind, &[]);
        if kind == Kind::Mysql {
            super::faults::a_damaged_root_is_found(&server);
        }
        prove(&server, 1);
    }
}

#[test]
#[ignore = "takes minutes, and 15 GB of disk"]
fn a_file_may_pass_4_gib_on_mysql() {
    prove_a_large_file(Kind::Mysql);
}

#[test]
#[ignore = "takes minutes, and 15 GB of disk"]
fn a_file_may_pass_4_gib_on_mariadb() {
    prove_a_large_file(Kind::Mariadb);
}

fn prove_a_large_file(kind: Kind) {
    const ROWS: u64 = 2_000_000;
    let server = PrivateServer::start(kind, &["--skip-log-bin", "--innodb-buffer-pool-size=1G"]);
    let t = Case::new(&server).by("tablespace");
    t.table(
        "(id INT, name VARCHAR(200), body MEDIUMTEXT, PRIMARY KEY (name, id), KEY by_id (id DESC))",
    );
    // What the two columns hold, as the server would work it out.
    let (name, body) = ("LPAD(id, 200, '0')", "REPEAT(LPAD(id, 10, '0'), IF(id % 100, 170, 4000))");
    let mut file = BufWriter::new(File::create(t.file("a.csv", "").path("data/a.csv")).unwrap());
    for id in (0..ROWS).map(|row| row * 7919 % ROWS) {
        let body = format!("{id:010}").repeat(if id % 100 == 0 { 4000 } else { 170 });
        writeln!(file, "{id},{id:0200},{body}").unwrap();
    }
    drop(file);
    // `run` would give up on it too soon.
    assert!(t.command(&[]).status().unwrap().success());
    assert!(folder(&t).join("t.ibd").metadata().unwrap().len() > 4 << 30);
    assert_eq!(levels(&t), 4);
    let is_whole = |rows: u64| {
        assert_eq!(damage(&t), [""; 0]);
        let right = format!("SELECT COUNT(*), SUM(name = {name} AND body = {body}) FROM t");
        t.selects(&right, &[[rows.to_string().as_str(); 2]]);
        t.selects("SELECT COUNT(DISTINCT id) FROM t FORCE INDEX (by_id)", &[[&*rows.to_string()]]);
    };
    is_whole(ROWS);
    t.sql(&format!(
            "CREATE TABLE gone AS SELECT id FROM t WHERE id % 50 = 0; \
             DELETE t FROM gone STRAIGHT_JOIN t USING (id); UPDATE gone SET id = -id WHERE id % 200; \
             INSERT INTO t SELECT id, {name}, {body} FROM gone WHERE id % 100 = 0"
        ));
    server.kill();
    server.restart();
    is_whole(ROWS - ROWS / 100);
}
