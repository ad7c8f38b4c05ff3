//! What is particular to OceanBase. Tests on its engine are in modules named `on_oceanbase`.

mod on_oceanbase;
mod stand_in;

use crate::support::{Case, Kind, Server};

#[test]
fn an_oracle_tenant_gets_a_clear_message() {
    let t = Case::new(&Server::shared(Kind::Mariadb));
    let (address, login) = stand_in::oracle_tenant();
    t.use_url(format!("mysql://app@billing#east:hush@{address}/shop")).file("a.csv", "1\n");
    t.run(&[]).exits(2).says("in Oracle mode").says("MySQL-mode tenant").never_says("hush");
    assert_eq!(login.join().unwrap(), "app@billing#east");
}

#[test]
fn other_databases_have_no_direct_load() {
    let t = Case::new(&Server::shared(Kind::Mariadb)).by("direct");
    t.table("(id INT)").file("a.csv", "1\n").run(&[]).exits(2).says("no direct load");
    t.holds_nothing();
}
