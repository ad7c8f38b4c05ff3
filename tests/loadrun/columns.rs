//! `columns.NAME` and `source.fields`: a file's order, names and formats need not be the table's.

use crate::support::{NULL, each_route, each_server};

const TABLE: &str = "(id INT PRIMARY KEY, label VARCHAR(4), price DECIMAL(5,1), day DATE, \
                     tag VARBINARY(4), note TEXT, shop TEXT, batch INT)";
const RULES: &str = r#"
    columns.label.trim = true
    columns.price.round = true
    columns.day = { format = "%d-%b-%y", null = ["pending"] }
    columns.tag.decode = "hex"
    columns.note.decode = "base64"
    columns.shop.value = "O'Neil\\s"
    columns.batch.from_path = 'part(\d+)'
"#;

#[test]
fn every_rule_applies_however_fields_find_their_columns() {
    let rows = "x, wren ,1,-1.25,05-Mar-24,00ff,w6k=\ny,jay,2,3,pending,,\n";
    let headed = &*format!("Intern,Title,ID,Price,Day,Tag,Note\n{rows}");
    let json = r#"{"x":0,"title":" wren ","id":1,"price":-1.25,"day":"05-Mar-24","tag":"00ff","note":"w6k="}
        {"id":2,"title":"jay","price":3}
        "#;
    let fields = "source.fields = ['-', 'label', 'id', 'price', 'day', 'tag', 'note']";
    let renamed = "columns.label.from = 'a'\ncolumns.id.from = 'b'\n\
                  source.fields = ['-', 'a', 'b', 'price', 'day', 'tag', 'note']";
    let keys = "columns.label.from = 'title'\n\
                source.fields = ['id', 'title', 'price', 'day', 'tag', 'note', '-']";
    for (name, content, naming) in [
        ("part07.csv", rows, fields),
        ("part07.csv", rows, renamed),
        ("part07.csv", &rows[2..].replace("y,jay", "jay"), "columns.label.from = 1"),
        ("part07.csv", headed, fields),
        ("part07.jsonl", json.trim_end_matches(' '), keys),
    ] {
        each_route(|t| {
            t.table(TABLE).file(name, content).manifest(&format!("{naming}{RULES}"));
            t.run(&[]).succeeds();
            t.selects(
                "SELECT id, label, price, day, HEX(tag), note, shop, batch FROM t ORDER BY id",
                &[
                    ["1", "wren", "-1.3", "2024-03-05", "00FF", "é", r"O'Neil\s", "7"],
                    ["2", "jay", "3.0", NULL, NULL, NULL, r"O'Neil\s", "7"],
                ],
            );
        });
    }
}

#[test]
fn a_rule_that_finds_nothing_loads_nothing() {
    each_server(|t| {
        t.table("(id INT, name TEXT)").file("a.csv", "id\n1\n");
        t.manifest("columns.name.from = 'title'").run(&[]).exits(1).says("title");
        t.manifest(r"columns.name.from_path = 'part(\d+)'").run(&[]).exits(1).says("a.csv");
        t.manifest("columns.nome.trim = true").run(&[]).exits(2).says("nome");
        t.holds_nothing();
    });
}

#[test]
fn a_point_beside_decimal_commas_is_not_taken_for_a_fraction() {
    each_server(|t| {
        t.table("(quantity INT, price DECIMAL(7,2))").file("a.txt", "3|1.234,50\n12.000|0,75\n");
        t.run(&[]).exits(1).says("line 2").says("source.decimal");
        t.holds_nothing();
        t.manifest("source.decimal = ','").run(&[]).succeeds();
        t.holds(&[["3", "1234.50"], ["12000", "0.75"]]);
    });
    each_server(|t| {
        t.table("(weight DECIMAL(5,3), price DECIMAL(7,2))").file("a.txt", "1.250|0,75\n2.5|1\n");
        t.run(&[]).succeeds();
        t.holds(&[["1.250", "0.75"], ["2.500", "1.00"]]);
    });
}
