//! What a table holds, in the form of the cells that a load would send.

use std::borrow::Cow;

use super::value::{binary, json, number};
use super::{Column, ColumnType, row};

/// Appends the cell for a value as the server prints it: binary as raw bytes, BIT as a number,
/// FLOAT as a DOUBLE, TIMESTAMP in UTC.
pub fn stored_cell(column: &Column, value: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(value) = value else {
        return out.extend_from_slice(row::NULL);
    };
    match column.kind {
        ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Bit { .. } => {
            let zerofill = value.windows(2).take_while(|pair| matches!(pair, [b'0', b'0'..=b'9']));
            out.extend_from_slice(&value[zerofill.count()..]);
        }
        ColumnType::Float { double, digits, .. } => {
            match str::from_utf8(value).ok().and_then(|text| text.parse().ok()) {
                Some(value) => number::write_float(number::narrowed(value, double), digits, out),
                None => row::escape(value, out),
            }
        }
        ColumnType::Binary { .. } => binary::write_hex(value, out),
        ColumnType::Text { padded: true, .. } => {
            let spaces = value.iter().rev().take_while(|&&byte| byte == b' ').count();
            row::escape(&value[..value.len() - spaces], out);
        }
        _ => row::escape(value, out),
    }
}

/// Bytes that are equal for two cells of a column exactly when their stored values are.
pub fn comparable<'a>(column: &Column, cell: &'a [u8]) -> Cow<'a, [u8]> {
    match column.kind {
        ColumnType::Json { normalized: true } if cell != row::NULL && cell != row::DEFAULT => {
            json::canonical(&row::unescape(cell)).map_or(Cow::Borrowed(cell), Cow::Owned)
        }
        _ => Cow::Borrowed(cell),
    }
}
