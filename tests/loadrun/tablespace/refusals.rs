//! What rules an import out, before anything has changed.

use super::{folder, is_tidy, on_each_server};
use crate::support::{Case, Kind, PrivateServer, wait_until};

#[track_caller]
fn refuses(t: &Case, args: &[&str], reason: &str) {
    let keys = ["--set", "load.mode=replace", "--set", "load.before=['DELETE FROM t']"];
    let rows = t.count();
    t.file("a.csv", "id\n2\n").run(&[&keys, args].concat()).exits(2).says(reason);
    assert_eq!(t.count(), rows);
    is_tidy(t);
}

#[test]
fn what_is_not_proved_is_refused() {
    on_each_server(&[tables, manifests, folders, servers]);
}

fn tables(t: &Case, server: &PrivateServer) {
    let own: &[_] = match server.kind {
        Kind::Mysql => &[
            (", KEY sum ((id + 1)))", "index sum is on an expression"),
            (") COMPRESSION = 'zlib'", "COMPRESSION='zlib'"),
            (") TABLESPACE innodb_system", "TABLESPACE `innodb_system`"),
        ],
        _ => &[
            (", a TEXT, UNIQUE long_key (a))", "index long_key is HASH"),
            (", a TEXT COMPRESSED)", "column a is text"),
            (", a UUID)", "column a is uuid"),
            (") PAGE_COMPRESSED = 1", "PAGE_COMPRESSED"),
            (") WITH SYSTEM VERSIONING", "SYSTEM VERSIONING"),
        ],
    };
    let shared = [
        (") ENGINE = MyISAM", "ENGINE=MyISAM"),
        (") ROW_FORMAT = COMPRESSED", "ROW_FORMAT=COMPRESSED"),
        (") ROW_FORMAT = REDUNDANT", "ROW_FORMAT=REDUNDANT"),
        (") PARTITION BY HASH (id) PARTITIONS 2", "partitioned"),
        (", a TEXT, FULLTEXT words (a))", "index words is FULLTEXT"),
        (", a POINT)", "column a is point"),
        (", a TEXT CHARACTER SET utf16)", "utf16"),
        (", a CHAR(2) COLLATE latin2_czech_cs, KEY (a))", "indexed under latin2_czech_cs"),
        (", a INT AS (id) STORED)", "generated"),
        (", a INT AS (id), KEY (a))", "column a is generated and indexed"),
        (", CHECK (id < 2))", "CHECK constraint"),
        (", a INT, FOREIGN KEY (a) REFERENCES t (id))", "foreign keys"),
        ("); CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 1", "triggers"),
        ("); CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))", "refers to it"),
    ];
    for (rest, reason) in own.iter().chain(&shared) {
        t.sql("DROP TABLE IF EXISTS t").table(&format!("(id INT PRIMARY KEY {rest}"));
        refuses(t.sql("INSERT INTO t (id) VALUES (1)"), &[], reason);
    }
}

fn manifests(t: &Case, _: &PrivateServer) {
    t.table("(id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    let paces = ["load.max_replica_lag=1s", "load.max_rate=9"];
    for key in ["load.swap=false", "load.key=id", "load.scope=id"].into_iter().chain(paces) {
        refuses(t, &["--set", key], key.split('=').next().unwrap());
    }
    refuses(t, &["--set", "source.paths=gsfs://127.0.0.1:1/a.csv"], "only the cluster can read");
    t.run(&["--set", "load.mode=sync"]).exits(2).says("sync keeps the rows");
    // Only the hook can show whether the table ends up empty.
    t.run(&["--set", "load.before=['DO 1']"]).exits(2).says("t has rows");
    t.run(&["--set", "load.before=['DELETE FROM t']", "--restart"]).succeeds();
    t.holds(&[["2"]]);
}

fn folders(t: &Case, server: &PrivateServer) {
    t.table("(id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    refuses(t, &["--set", "target.data_dir=copy"], "target.data_dir");
    t.write(format!("copy/{}/t.ibd", t.database), std::fs::read(folder(t).join("t.ibd")).unwrap());
    refuses(t, &["--set", "target.data_dir=copy"], "is not this server's");
    assert_eq!(t.path("copy").join(&t.database).read_dir().unwrap().count(), 1);

    std::os::unix::fs::symlink(server.value("SELECT @@datadir"), t.path("mount")).unwrap();
    t.run(&["--set", "target.data_dir=mount", "--set", "load.mode=replace"]).succeeds();
    t.holds(&[["2"]]);
}

fn servers(t: &Case, server: &PrivateServer) {
    t.table("(id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    server.sql("SET GLOBAL innodb_file_per_table = OFF");
    refuses(t, &[], "innodb_file_per_table");
    server.sql("SET GLOBAL innodb_file_per_table = ON");

    let account = "loader@localhost, loader@'127.0.0.1'";
    server.sql(&format!("CREATE USER {account}; GRANT ALL ON {}.* TO {account}", t.database));
    let as_root = t.url();
    t.use_url(as_root.replace("root@", "loader@"));
    let for_crashes = (server.kind == Kind::Mariadb).then_some("SUPER");
    for privilege in ["PROCESS", "RELOAD"].into_iter().chain(for_crashes) {
        refuses(t, &[], privilege);
        server.sql(&format!("GRANT {privilege} ON *.* TO {account}"));
    }
    t.run(&["--set", "load.mode=replace"]).succeeds();
    if server.kind == Kind::Mariadb {
        let right = format!("CREATE TEMPORARY TABLES ON {}.*", t.database);
        server.sql(&format!("ALTER TABLE {}.t DROP PRIMARY KEY", t.database));
        server.sql(&format!("REVOKE {right} FROM {account}"));
        refuses(t, &[], "lacks CREATE TEMPORARY TABLES");
        server.sql(&format!("GRANT {right} TO {account}"));
        t.run(&["--set", "load.mode=replace"]).succeeds();
    }

    let replica = server.replica(&[]);
    let readers = "SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
    wait_until("the replica connects", || !t.query(readers).is_empty());
    refuses(t, &[], "follows the binary log");
    t.use_url(as_root);

    // It may come back, whatever the manifest says of swaps.
    drop(replica);
    wait_until("the server misses the replica", || {
        t.sql("FLUSH BINARY LOGS").query(readers).is_empty()
    });
    refuses(t, &["--set", "load.swap=true"], "has followed the binary log");
}
