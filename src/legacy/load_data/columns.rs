//! The column list of `LOAD DATA`, and its `SET` clause.

use toml::{Table, Value};

use super::sql::Cursor;
use super::statement::Reading;
use crate::legacy::draft::Draft;
use crate::legacy::variables::is_known;

const DROPPED: &str = "-";
const MOST_COLUMNS: usize = 4096;
const NO_RULE: &str = "its SET has an expression that no column rule matches; loadrun takes a \
                       constant, or a field within NULLIF, TRIM, STR_TO_DATE, UNHEX and FROM_BASE64";

/// MySQL's date specifiers, and strftime's for the same.
const SPECIFIERS: [(char, &str); 20] = [
    ('Y', "%Y"),
    ('y', "%y"),
    ('m', "%m"),
    ('c', "%m"),
    ('b', "%b"),
    ('M', "%B"),
    ('d', "%d"),
    ('e', "%d"),
    ('j', "%j"),
    ('a', "%a"),
    ('W', "%A"),
    ('H', "%H"),
    ('k', "%H"),
    ('h', "%I"),
    ('i', "%M"),
    ('s', "%S"),
    ('S', "%S"),
    ('f', "%f"),
    ('p', "%p"),
    ('T', "%H:%M:%S"),
];

pub fn read(sql: &mut Cursor, null: &[String], draft: &mut Draft) -> Reading<()> {
    let listed = list(sql)?;
    let is_variable = |name: &String| name.starts_with('@');
    let own_or_dropped =
        |name: &String| if is_variable(name) { DROPPED.to_owned() } else { name.clone() };
    let mut fields: Vec<_> = listed.iter().map(own_or_dropped).collect();
    let mut assigned = 0;
    while sql.eat(if assigned == 0 { "SET" } else { "," }) {
        assigned += 1;
        let column = sql
            .name()
            .filter(|name| is_known(name) && assigned <= MOST_COLUMNS && sql.eat("="))
            .ok_or(NO_RULE)?;
        let place = |name: &str| listed.iter().rposition(|field| field.eq_ignore_ascii_case(name));
        if let Some(own) = place(&column) {
            fields[own] = DROPPED.to_owned();
        }
        let mut rule = Table::new();
        if let Some(constant) = constant(sql) {
            rule.insert("value".to_owned(), constant.into());
        } else {
            let field = place(&expression(sql, null, &mut rule)?).ok_or(NO_RULE)?;
            match &*fields[field] {
                DROPPED => fields[field].clone_from(&column),
                _ => drop(rule.insert("from".to_owned(), Value::Integer(field as i64 + 1))),
            }
        }
        if !rule.is_empty() {
            draft.set(&format!("columns.{column}"), rule, "From SET.");
        }
    }
    if !fields.is_empty() {
        draft.set("source.fields", fields, "From the column list.");
    }
    Ok(())
}

fn list(sql: &mut Cursor) -> Reading<Vec<String>> {
    const UNFINISHED: &str = "its column list is not just names and commas; write every column out";
    let mut names = Vec::new();
    if !sql.eat("(") || sql.eat(")") {
        return Ok(names);
    }
    while names.len() < MOST_COLUMNS && (names.is_empty() || sql.eat(",")) {
        names.push(sql.name().filter(|name| is_known(name)).ok_or(UNFINISHED)?);
    }
    if sql.eat(")") { Ok(names) } else { Err(UNFINISHED) }
}

fn constant(sql: &mut Cursor) -> Option<String> {
    let sign = if sql.eat("-") { "-" } else { "" };
    let number = sql.number().map(|number| format!("{sign}{number}"));
    number.or_else(|| sql.text().filter(|_| sign.is_empty()))
}

/// Fills in the rule, and returns the name of the field that it reads.
fn expression(sql: &mut Cursor, null: &[String], rule: &mut Table) -> Reading<String> {
    // A rule trims, then looks for NULL, then decodes or parses. Calls must nest the same way.
    let outer = sql.eat_any(&["STR_TO_DATE (", "UNHEX (", "FROM_BASE64 ("]);
    let has_null = sql.eat("NULLIF (");
    let trims = sql.eat("TRIM (");
    let field = sql.name().filter(|_| !trims || sql.eat(")")).ok_or(NO_RULE)?;
    let argument = |sql: &mut Cursor| {
        let text = sql.eat(",").then(|| sql.text()).flatten();
        text.filter(|text| is_known(text) && sql.eat(")")).ok_or(NO_RULE)
    };
    let mut add = |key: &str, value: Value| drop(rule.insert(key.to_owned(), value));
    if trims {
        add("trim", true.into());
    }
    if has_null {
        add("null", [null, &[argument(sql)?]].concat().into());
    }
    match outer {
        Some("STR_TO_DATE (") => add("format", strftime(&argument(sql)?)?.into()),
        Some(_) if !sql.eat(")") => return Err(NO_RULE),
        Some("UNHEX (") => add("decode", "hex".into()),
        Some(_) => add("decode", "base64".into()),
        None => {}
    }
    let mut ahead = *sql;
    if ahead.is_done() || ahead.eat(",") { Ok(field) } else { Err(NO_RULE) }
}

fn strftime(format: &str) -> Reading<String> {
    let mut pattern = String::new();
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        if letter == '%' {
            let specifier = letters.next();
            let known = SPECIFIERS.iter().find(|(mysql, _)| Some(*mysql) == specifier);
            pattern +=
                known.ok_or("its STR_TO_DATE has a specifier that loadrun cannot translate")?.1;
        } else {
            pattern.push(letter);
        }
    }
    Ok(pattern)
}
