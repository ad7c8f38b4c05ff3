//! The test rig itself: a fault test proves nothing if its fault does not happen.

use std::time::Duration;

use mysql::prelude::Queryable;

use crate::support::*;

#[test]
fn proxy_cuts_on_the_chosen_side_of_a_commit() {
    let late = Duration::from_millis(50);
    each_server(|t| {
        t.table("(id INT)");
        for (cut, kept) in [
            (Cut::BeforeCommit(2), "1"),
            (Cut::AfterCommit(2), "2"),
            (Cut::DuringCommit(2, late), "2"),
        ] {
            t.sql("DELETE FROM t");
            let proxy = t.proxy();
            proxy.cut(cut);
            let mut session = proxy.server.connect(Some(&t.database));
            execute(&mut session, "BEGIN; INSERT INTO t VALUES (1); COMMIT");
            execute(&mut session, "BEGIN; INSERT INTO t VALUES (2); SELECT @@autocommit");
            assert!(session.query_drop("COMMIT").is_err());
            assert_eq!(proxy.cuts(), 1);
            t.selects("SELECT COUNT(*) FROM t FOR UPDATE", &[[kept]]);
        }
    });
}

#[test]
fn proxy_cuts_at_a_byte_once() {
    each_server(|t| {
        let proxy = t.table("(id INT)").proxy();
        let mut session = proxy.server.connect(Some(&t.database));
        proxy.cut(Cut::AtByte(40));
        execute(&mut session, "INSERT INTO t VALUES (1)");
        assert!(session.query_drop("INSERT INTO t VALUES (2)").is_err());
        execute(&mut proxy.server.connect(Some(&t.database)), "INSERT INTO t VALUES (3)");
        t.holds(&[["1"], ["3"]]);
    });
}

#[test]
fn silent_proxy_holds_a_statement_until_it_resumes() {
    each_server(|t| {
        let proxy = t.table("(id INT)").proxy();
        proxy.add_latency(Duration::from_millis(2));
        let mut session = proxy.server.connect(Some(&t.database));
        proxy.go_silent();
        let writer = std::thread::spawn(move || {
            execute(&mut session, "BEGIN; INSERT INTO t VALUES (1); COMMIT");
        });
        wait_until("the proxy has the statement", || proxy.commits() == 1);
        t.holds_nothing();
        proxy.resume();
        writer.join().unwrap();
        t.holds(&[["1"]]);
    });
}

#[test]
fn private_server_survives_a_kill_and_feeds_a_replica() {
    for kind in Kind::tested() {
        let server = PrivateServer::start(kind, &["--log-bin"]);
        let t = Case::new(&server);
        t.table("(id INT PRIMARY KEY)").sql("INSERT INTO t VALUES (7)");
        server.pause();
        server.resume();
        server.kill();
        server.restart();
        t.holds(&[["7"]]);

        let replica = server.replica(&[]);
        replica.catch_up_with(&server);
        assert_eq!(replica.value(&format!("SELECT id FROM {}.t", t.database)), "7");
    }
}

#[test]
fn checksum_ignores_order_and_nothing_else() {
    each_server(|t| {
        t.table("(a VARCHAR(9), b VARCHAR(9), KEY by_b (b(3), a))");
        let of = |rows: &str| {
            t.sql(&format!("DELETE FROM t; INSERT INTO t VALUES {rows}")).checksum("t")
        };
        let original = of("('x', NULL), ('y', 'z')");
        assert_eq!(of("('y', 'z'), ('x', NULL)"), original);
        for other in
            ["('x', 'NULL'), ('y', 'z')", "('X', NULL), ('y', 'z')", "('x', 'z'), ('y', NULL)"]
        {
            assert_ne!(of(other), original);
        }
        assert_eq!(t.indexes("t"), ["by_b (b(3),a)"]);
    });
}

#[test]
#[should_panic(expected = "no_such_table")]
fn later_statement_that_fails_is_noticed() {
    each_server(|t| {
        t.sql("DO 1; DELETE FROM no_such_table");
    });
}
