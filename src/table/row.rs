//! The form that a checked row keeps from the parser to the server.
//!
//! A row is its cells joined by tabs, and ends in a line feed. Within a cell, tab, line feed, NUL
//! and backslash are `\t`, `\n`, `\0` and `\\`. That is what `LOAD DATA` reads by default, so rows
//! are sent as they are.
//!
//! Each stored value has one spelling, so equal cells mean equal values:
//!
//! | type | cell |
//! |---|---|
//! | integer, BIT, YEAR | decimal digits, no leading zeros or plus; the zero year is `0000` |
//! | DECIMAL | as an integer, then exactly `scale` digits after a point; never a negative zero |
//! | FLOAT, DOUBLE | digits that the server reads as exactly the nearest value |
//! | text, ENUM, SET | UTF-8; CHAR without trailing spaces; members as declared, in their order |
//! | binary, spatial, VECTOR | the stored bytes in lower-case hex, BINARY filled up |
//! | DATE, TIME, DATETIME | `2024-03-05`, `-838:59:59`, with exactly `fraction` digits after a point |
//! | TIMESTAMP | as DATETIME, in UTC |
//! | UUID, INET4, INET6 | as the server prints them |
//! | `inet`, `cidr` | `10.0.0.0/8`, always with the prefix length |
//! | `interval` | `+14 mons -3 days +04:05:06.000000` |
//!
//! Three types have several spellings: JSON and what the server reads itself stay as written,
//! and a `numeric` without a scale keeps its final zeros.

use std::borrow::Cow;

use memchr::{memchr, memchr3, memchr3_iter};
use wide::u8x64;

pub const NULL: &[u8] = br"\N";
/// The column's default, which only the server knows.
pub const DEFAULT: &[u8] = br"\D";
/// The record says nothing of the column, so a stored row keeps its value. No server is sent this.
pub const ABSENT: &[u8] = br"\A";

const BLOCK: usize = 64;

/// Appends the row that has these cells.
pub fn join<'a>(cells: impl IntoIterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    for (at, cell) in cells.into_iter().enumerate() {
        out.extend((at > 0).then_some(b'\t'));
        out.extend_from_slice(cell);
    }
    out.push(b'\n');
}

/// The cells of a row, still escaped.
#[inline]
pub fn cells(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    cell_ends(row).map(move |end| &row[std::mem::replace(&mut start, end + 1)..end])
}

/// Where the tab or line feed after each cell is. Most cells are too short for `memchr`.
#[inline]
pub fn cell_ends(row: &[u8]) -> impl Iterator<Item = usize> {
    let (mut seen, mut found) = (0, 0u64);
    std::iter::from_fn(move || {
        while found == 0 {
            if seen >= row.len() {
                return None;
            }
            found = ends_in_block(row, seen);
            seen += BLOCK;
        }
        let end = seen - BLOCK + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(end)
    })
}

/// A bit for each end among the bytes from `start`.
fn ends_in_block(row: &[u8], start: usize) -> u64 {
    let tabs = |block| u8x64::from_array(block).simd_eq(u8x64::splat(b'\t')).to_bitmask();
    let rest = &row[start..];
    let last_tabs = match (rest.split_first_chunk(), row.last_chunk()) {
        (Some((block, [_, ..])), _) => return tabs(*block),
        (_, Some(last)) => tabs(*last) >> (BLOCK - rest.len()),
        (_, None) => {
            let mut block = [0; BLOCK];
            block[..rest.len()].copy_from_slice(rest);
            tabs(block)
        }
    };
    last_tabs | 1 << (rest.len() - 1)
}

/// The bytes that a cell other than [`NULL`] and [`DEFAULT`] stands for.
pub fn unescape(cell: &[u8]) -> Cow<'_, [u8]> {
    if !cell.contains(&b'\\') {
        return Cow::Borrowed(cell);
    }
    let mut value = Vec::with_capacity(cell.len());
    unescape_into(cell, &mut value);
    Cow::Owned(value)
}

/// Appends those bytes.
pub fn unescape_into(cell: &[u8], value: &mut Vec<u8>) {
    let mut bytes = cell.iter().copied();
    while let Some(byte) = bytes.next() {
        value.push(match byte {
            b'\\' => match bytes.next() {
                Some(b't') => b'\t',
                Some(b'n') => b'\n',
                Some(b'0') => 0,
                _ => b'\\',
            },
            _ => byte,
        });
    }
}

/// Appends the cell that stands for `value`.
pub fn escape(mut value: &[u8], out: &mut Vec<u8>) {
    while let Some(nul) = memchr(0, value) {
        escape_text(&value[..nul], out);
        out.extend_from_slice(br"\0");
        value = &value[nul + 1..];
    }
    escape_text(value, out);
}

fn escape_text(text: &[u8], out: &mut Vec<u8>) {
    let mut start = 0;
    for at in memchr3_iter(b'\t', b'\n', b'\\', text) {
        out.extend_from_slice(&text[start..at]);
        out.extend_from_slice(match text[at] {
            b'\t' => br"\t",
            b'\n' => br"\n",
            _ => br"\\",
        });
        start = at + 1;
    }
    out.extend_from_slice(&text[start..]);
}

pub fn needs_escape(value: &[u8]) -> bool {
    memchr3(b'\t', b'\n', b'\\', value).or_else(|| memchr(0, value)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_come_back_as_they_were_joined() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let longest = [1, 9, 70, 200][random.usize(..4)];
            let given: Vec<_> =
                (0..random.usize(1..70)).map(|_| b"x".repeat(random.usize(..longest))).collect();
            let mut row = Vec::new();
            join(given.iter().map(Vec::as_slice), &mut row);
            assert_eq!(cells(&row).collect::<Vec<_>>(), given);
        }
    }
}
