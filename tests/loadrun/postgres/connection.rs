use std::process::Command;

use super::case;
use crate::support::*;

const SLEEPERS: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

#[test]
fn a_long_statement_is_waited_for_and_a_silent_server_is_not() {
    let t = case();
    t.table("(id int)")
        .manifest("load.timeout = 3\nload.before = ['SELECT pg_sleep(2)']")
        .file("a.csv", "1\n");
    t.run(&[]).succeeds().never_says("trying again");

    let proxy = t.file("b.csv", "2\n").proxy();
    let running = t.spawn(&["--set", "load.before=['SELECT pg_sleep(600)']"]);
    wait_until("the hook runs", || t.query(SLEEPERS) == [["1"]]);
    proxy.go_silent();
    running.wait().exits(3).says("does not answer");
    proxy.resume();
    t.run(&["--set", "load.before=[]"]).succeeds();
    t.holds(&[["1"], ["2"]]).selects(SLEEPERS, &[["0"]]);
}

#[test]
fn an_interrupt_ends_the_statement_on_the_server() {
    let t = case();
    t.table("(id int, slow text DEFAULT pg_sleep(600)::text)").file("a.csv", "id\n1\n");
    let mut running = t.spawn(&[]);
    wait_until("the COPY runs", || t.query(SLEEPERS) == [["1"]]);
    running.signal("INT");
    running.wait().exits(130);
    wait_until("the COPY has ended", || t.query(SLEEPERS) == [["0"]]);
    t.holds_nothing();
}

#[test]
fn tls_and_passwords() {
    let server = PrivateServer::start(Kind::Postgres, &["--fsync=off"]);
    let t = Case::new(&server);
    t.table("(id int)").file("a.csv", "1\n");
    let run = |tls: &str| t.run(&["--set", &format!("target.tls={tls}")]);
    run("required").exits(3).says("offers no TLS");
    run("preferred").succeeds();

    let mut openssl = Command::new("openssl");
    openssl.current_dir(t.path("")).args(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout server.key -out server.crt \
         -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
            .split(' '),
    );
    Outcome::of(&mut openssl).succeeds();
    // The server writes its own files, which are then its user's.
    let folder = server.value("SHOW data_directory");
    let put = |name: &str, text: &str| {
        t.sql(&format!(
            "COPY (SELECT string_to_table('{text}', E'\\n')) TO PROGRAM 'cat > {folder}/{name}'"
        ));
    };
    for name in ["server.key", "server.crt"] {
        put(name, &std::fs::read_to_string(t.path(name)).unwrap());
    }
    put(
        "pg_hba.conf",
        "local all all trust\nhost all root all trust\nhostssl all wren all scram-sha-256",
    );
    t.sql("CREATE ROLE wren SUPERUSER LOGIN PASSWORD 'hush@/1'").sql("ALTER SYSTEM SET ssl = on");
    server.restart();

    t.use_url(format!("postgres://wren:hush@/1@{}/{}", server.address(), t.database));
    run("off").exits(3).says("target.tls");
    run("verify").exits(3).says("target.tls_ca");
    t.file("b.csv", numbered(100_000, "{n}0\n"));
    run("required").succeeds();
    assert_eq!(t.count(), 100_001);
    t.run(&["--set", "target.tls_ca=server.crt"]).succeeds();
    t.use_url(t.url().replace("hush", "hash"));
    run("required").exits(3).says("password").never_says("hash@");
}

#[test]
fn a_load_waits_for_a_standby() {
    let primary = PrivateServer::start(Kind::Postgres, &["--fsync=off"]);
    let t = Case::new(&primary);
    t.table("(id int)").file("a.csv", numbered(1000, "{n}\n"));
    t.manifest("load.max_replica_lag = 1\nload.batch_rows = 100\nload.max_rate = '200 rows/s'");
    t.run(&[]).exits(2).says("shows no replica");

    let standby = primary.standby();
    standby.sql("SELECT pg_wal_replay_pause()");
    let mut running = t.spawn(&[]);
    wait_until("the standby is well behind", || {
        t.sql("SELECT pg_logical_emit_message(true, 'tick', '')");
        primary.value("SELECT coalesce(max(replay_lag) > '8 s', false) FROM pg_stat_replication")
            == "t"
    });
    assert!(running.is_running() && t.count() < 1000);
    standby.sql("SELECT pg_wal_replay_resume()");
    running.wait().succeeds();
    assert_eq!(t.count(), 1000);
}
