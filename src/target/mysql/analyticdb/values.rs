//! AnalyticDB's types, and cells to and from its spelling of them.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::super::sql::{self, Wrap};
use crate::table::{Collation, Column, ColumnType, TextLimit, row, stored_cell};

const MAX_VALUE_BYTES: u64 = 16 << 20;
/// Every time is kept to the millisecond.
const FRACTION: u8 = 3;
const LAST_SECOND: i64 = 253_402_300_799;

pub fn kind(declared: &str) -> ColumnType {
    let declared = declared.to_ascii_lowercase();
    let mut words = declared.split(['(', ',', ')', ' ']).filter(|word| !word.is_empty());
    let word = words.next().unwrap_or_default();
    let mut number = || words.next()?.parse::<u64>().ok();
    let integer = |bits: u32| ColumnType::Integer {
        min: i64::MIN >> (64 - bits),
        max: u64::MAX >> (65 - bits),
    };
    match word {
        "boolean" | "bool" => ColumnType::Integer { min: 0, max: 1 },
        "tinyint" => integer(8),
        "smallint" => integer(16),
        "int" | "integer" | "mediumint" => integer(32),
        "bigint" => integer(64),
        "float" | "double" => {
            ColumnType::Float { double: word == "double", unsigned: false, digits: None }
        }
        "decimal" | "numeric" => {
            match [number().unwrap_or(10), number().unwrap_or(0)].map(u8::try_from) {
                [Ok(precision), Ok(scale)] => {
                    ColumnType::Decimal { precision, scale, unsigned: false }
                }
                _ => ColumnType::Unsupported,
            }
        }
        // The server ignores a length, so a longer value is still stored as it is.
        "varchar" | "string" | "char" | "text" | "mediumtext" | "longtext" => ColumnType::Text {
            limit: TextLimit::Bytes(MAX_VALUE_BYTES),
            padded: false,
            charset: "utf8mb4".to_owned(),
            collation: Collation::Binary,
        },
        "binary" | "varbinary" | "blob" => {
            ColumnType::Binary { max_bytes: MAX_VALUE_BYTES, padded: false }
        }
        "json" => ColumnType::Json { normalized: true },
        "date" => ColumnType::Date,
        "time" => ColumnType::Time { fraction: FRACTION },
        "datetime" => ColumnType::DateTime { fraction: FRACTION },
        "timestamp" => ColumnType::Timestamp { fraction: FRACTION, max_seconds: LAST_SECOND },
        _ => ColumnType::Unsupported,
    }
}

/// Why the server would store something else, for a cell that MySQL's type of that name takes.
pub fn flaw(column: &Column, cell: &[u8]) -> Option<&'static str> {
    match column.kind {
        _ if cell == row::NULL || cell == row::DEFAULT => None,
        ColumnType::Time { .. } if cell.get(2) != Some(&b':') || cell[..2] >= b"24"[..] => {
            Some("AnalyticDB's times run from 00:00:00 to 23:59:59")
        }
        ColumnType::Date | ColumnType::DateTime { .. } if cell.starts_with(b"0000") => {
            Some("AnalyticDB's dates start in the year 1")
        }
        _ => None,
    }
}

/// A date and time so many seconds later, to the millisecond.
fn shifted(text: &[u8], seconds: i32) -> Option<String> {
    let time: DateTime = str::from_utf8(text).ok()?.parse().ok()?;
    let time = time.checked_add(SignedDuration::from_secs(seconds.into())).ok()?;
    Some(time.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string())
}

/// `offset` is the cluster's, in seconds east of UTC.
pub fn push_literal(sql: &mut String, column: &Column, offset: i32, cell: &[u8]) {
    let is_instant = matches!(column.kind, ColumnType::Timestamp { .. });
    let local = is_instant.then(|| shifted(cell, offset)).flatten();
    let cell = local.as_ref().map_or(cell, String::as_bytes);
    sql::push_literal(sql, column, &Wrap::storing(column, 0), cell);
}

pub fn literal(column: &Column, offset: i32, cell: &[u8]) -> String {
    let mut literal = String::new();
    push_literal(&mut literal, column, offset, cell);
    literal
}

/// Appends the cell for a value as the server prints it, with as many digits as it pleases.
pub fn push_stored(column: &Column, offset: i32, text: Option<&[u8]>, cells: &mut Vec<u8>) {
    let respelled = text.and_then(|text| match column.kind {
        ColumnType::Timestamp { .. } => shifted(text, -offset),
        ColumnType::DateTime { .. } => shifted(text, 0),
        ColumnType::Time { .. } => {
            let time: jiff::civil::Time = str::from_utf8(text).ok()?.parse().ok()?;
            Some(time.strftime("%H:%M:%S%.3f").to_string())
        }
        ColumnType::Integer { .. } => {
            Some(u8::from(str::from_utf8(text).ok()?.parse::<bool>().ok()?).to_string())
        }
        _ => None,
    });
    stored_cell(column, respelled.as_ref().map(String::as_bytes).or(text), cells);
}
