use super::{spelled, verifies};
use crate::support::*;

pub fn common_types_are_stored_exactly(t: &Case) {
    let (wall, bytes) = (spelled(t, "DATETIME", "TIMESTAMP"), spelled(t, "BLOB", "BYTEA"));
    let instant = spelled(t, "TIMESTAMP NULL", "TIMESTAMPTZ");
    t.table(&format!(
        "(id BIGINT PRIMARY KEY, price DECIMAL(30,4), ratio DOUBLE PRECISION, yes BOOLEAN,
          note VARCHAR(20), born DATE, wall {wall}(6), seen {instant}, clock TIME, raw {bytes})"
    ));
    t.manifest("columns.raw.decode = 'hex'").file(
        "a.csv",
        "-9223372036854775808,12345678901234567890123456.0001,0.1,true,\"a\tb\\N'\r\n鳥🐦\",\
         5 Mar 2024,2024-03-05T01:02:03.123456,2024-03-05T01:00:00+02:00,23:59:59,005cff\n\
         2,\"1,234.5\",1e3,no,\"\",2024/2/29,9999-12-31 23:59:59.999999,2001-01-01 00:00:00Z,0:00,\n\
         3,,,,,,,,,\n",
    );
    t.run(&["--json"]).succeeds().reports("rows_loaded", 3);
    let (yes, hex) = (spelled(t, "yes", "yes::int"), spelled(t, "HEX(raw)", "encode(raw, 'hex')"));
    let seen = spelled(t, "seen", "seen AT TIME ZONE 'UTC'");
    t.selects(
        &format!("SELECT id, price, ratio, {yes}, note FROM t ORDER BY id"),
        &[
            [
                "-9223372036854775808",
                "12345678901234567890123456.0001",
                "0.1",
                "1",
                "a\tb\\N'\r\n鳥🐦",
            ],
            ["2", "1234.5000", "1000", "0", ""],
            ["3", NULL, NULL, NULL, NULL],
        ],
    );
    t.selects(
        &format!("SELECT born, wall, {seen}, clock, LOWER({hex}) FROM t ORDER BY id"),
        &[
            [
                "2024-03-05",
                "2024-03-05 01:02:03.123456",
                "2024-03-04 23:00:00",
                "23:59:59",
                "005cff",
            ],
            ["2024-02-29", "9999-12-31 23:59:59.999999", "2001-01-01 00:00:00", "00:00:00", NULL],
            [NULL; 5],
        ],
    );
    verifies(t);
    t.sql("UPDATE t SET price = price + 0.0001");
    Outcome::of(&mut t.loadrun(&["verify", "job.toml"])).exits(1);
}

pub fn a_value_that_does_not_fit_is_a_bad_row(t: &Case) {
    t.table("(id SMALLINT NOT NULL, price DECIMAL(5,2), code VARCHAR(3), born DATE)");
    let bad = "32768,1,a,2024-01-01\n2,1.005,a,2024-01-01\n3,1,abcd,2024-01-01\n4,1,a,2023-02-29\n";
    t.file("a.csv", format!("1,1.5,abc,2024-01-01\n{bad}"));
    t.run(&[]).exits(1).says("nothing was written");
    t.holds_nothing();
    t.run(&["--json", "--set", "errors.max_rejects=4"]).succeeds().reports("rows_rejected", 4);
    t.holds(&[["1", "1.50", "abc", "2024-01-01"]]);
}

pub fn empty_fields_take_defaults_and_new_ids(t: &Case) {
    let id = spelled(t, "INT AUTO_INCREMENT", "SERIAL");
    t.table(&format!("(id {id} PRIMARY KEY, name VARCHAR(9), stock INT NOT NULL DEFAULT 7)"));
    t.file("a.csv", "1,wren,\n,lark,2\n40,kite,3\n").run(&[]).succeeds();
    t.sql("INSERT INTO t (name) VALUES ('rook')");
    t.selects(
        "SELECT name, stock FROM t WHERE id IN (1, 40) ORDER BY id",
        &[["wren", "7"], ["kite", "3"]],
    );
    t.selects("SELECT COUNT(*) FROM t WHERE id > 40 AND name = 'rook' OR name = 'lark'", &[["2"]]);
}
