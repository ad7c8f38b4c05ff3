//! Rows in COPY's binary format, which spares the server the parsing of numbers and dates.

use std::io;

use super::wire::{PIECE, Sink};
use crate::table::row;

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: [u8; 2] = [0xff; 2];
const NULL: i32 = -1;
/// A length that makes the server refuse the statement.
const UNREADABLE: i32 = -2;
const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// How the server receives a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Boolean,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Jsonb,
    /// Bytes or a UUID.
    Hex,
    Date,
    Time,
    Timestamp,
}

impl Form {
    /// By the number of a type and its `typtype`, since any schema may have a type called `date`.
    pub fn of(oid: &str, class: &str) -> Option<Self> {
        Some(match oid {
            "16" => Self::Boolean,
            "21" => Self::Int2,
            "23" => Self::Int4,
            "20" => Self::Int8,
            "700" => Self::Float4,
            "701" => Self::Float8,
            "1700" => Self::Numeric,
            // `text`, `json`, `char` and `varchar`.
            "25" | "114" | "1042" | "1043" => Self::Text,
            "3802" => Self::Jsonb,
            "17" | "2950" => Self::Hex,
            "1082" => Self::Date,
            "1083" => Self::Time,
            "1114" | "1184" => Self::Timestamp,
            _ if class == "e" => Self::Text,
            _ => return None,
        })
    }

    /// Appends the field of a cell that is not NULL, or nothing.
    #[inline(always)]
    fn put(self, cell: &[u8], has_escapes: bool, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Boolean => fixed([u8::try_from(integer(cell)?).ok()?], out),
            Self::Int2 => fixed(i16::try_from(integer(cell)?).ok()?.to_be_bytes(), out),
            Self::Int4 => fixed(i32::try_from(integer(cell)?).ok()?.to_be_bytes(), out),
            Self::Int8 => fixed(integer(cell)?.to_be_bytes(), out),
            // The cell spells the `real` exactly, so nothing is rounded twice.
            Self::Float4 => fixed((float(cell)? as f32).to_be_bytes(), out),
            Self::Float8 => fixed(float(cell)?.to_be_bytes(), out),
            Self::Numeric => numeric(cell, out)?,
            Self::Text if !has_escapes => varying(&[], cell, out)?,
            Self::Text => varying(&[], &row::unescape(cell), out)?,
            Self::Jsonb => varying(&[1], &row::unescape(cell), out)?,
            Self::Hex => {
                let digits = || cell.iter().copied().filter(|&byte| byte != b'-');
                let bytes = match cell.contains(&b'-') {
                    true => hex::decode(digits().collect::<Vec<_>>()),
                    false => hex::decode(cell),
                };
                varying(&[], &bytes.ok()?, out)?;
            }
            Self::Date => {
                let days = days(cell).or_else(|| infinity(cell, i32::MIN, i32::MAX))?;
                fixed(days.to_be_bytes(), out);
            }
            Self::Time => fixed(time(cell)?.to_be_bytes(), out),
            Self::Timestamp => {
                let instant = instant(cell).or_else(|| infinity(cell, i64::MIN, i64::MAX))?;
                fixed(instant.to_be_bytes(), out);
            }
        }
        Some(())
    }
}

/// Hands over all that one COPY reads, a piece at a time.
pub fn copy<'a>(
    forms: &[Form],
    rows: impl Iterator<Item = &'a [u8]>,
    sink: Sink<'_>,
) -> io::Result<()> {
    let (mut out, count) = (HEADER.to_vec(), (forms.len() as i16).to_be_bytes());
    for row in rows {
        let has_escapes = memchr::memchr(b'\\', row).is_some();
        out.extend_from_slice(&count);
        let mut cells = row::cells(row);
        for form in forms {
            let cell = cells.next().ok_or(io::ErrorKind::InvalidInput)?;
            if has_escapes && cell == row::NULL {
                out.extend_from_slice(&NULL.to_be_bytes());
            } else if form.put(cell, has_escapes, &mut out).is_none() {
                out.extend_from_slice(&UNREADABLE.to_be_bytes());
            }
        }
        if out.len() >= PIECE {
            sink(&out)?;
            out.clear();
        }
    }
    out.extend_from_slice(&TRAILER);
    sink(&out)
}

#[inline(always)]
fn fixed<const N: usize>(value: [u8; N], out: &mut Vec<u8>) {
    out.extend_from_slice(&(N as i32).to_be_bytes());
    out.extend_from_slice(&value);
}

#[inline(always)]
fn varying(head: &[u8], value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(&i32::try_from(head.len() + value.len()).ok()?.to_be_bytes());
    out.extend_from_slice(head);
    out.extend_from_slice(value);
    Some(())
}

/// Of up to 19 digits.
#[inline(always)]
fn natural(digits: &[u8]) -> Option<u64> {
    let (mut value, mut is_number) = (0u64, digits.len() <= 19);
    for digit in digits.iter().map(|digit| digit.wrapping_sub(b'0')) {
        value = value.wrapping_mul(10).wrapping_add(digit.into());
        is_number &= digit < 10;
    }
    is_number.then_some(value)
}

#[inline(always)]
fn integer(cell: &[u8]) -> Option<i64> {
    match cell {
        [] => None,
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(natural(digits)?),
        digits => natural(digits)?.try_into().ok(),
    }
}

fn float(cell: &[u8]) -> Option<f64> {
    str::from_utf8(cell).ok()?.parse().ok()
}

fn infinity<T>(cell: &[u8], least: T, most: T) -> Option<T> {
    match cell {
        b"-Infinity" => Some(least),
        b"Infinity" => Some(most),
        _ => None,
    }
}

/// The number of digits in base 10,000, the weight of the first, the sign, the decimal places and
/// then the digits. The server drops zeros at either end.
#[inline(always)]
fn numeric(cell: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (sign, digits): (u16, &[u8]) = match cell {
        b"NaN" => (0xC000, &[]),
        b"Infinity" => (0xD000, &[]),
        b"-Infinity" => (0xF000, &[]),
        [b'-', digits @ ..] => (0x4000, digits),
        digits => (0, digits),
    };
    let (whole, fraction) = match digits.iter().rposition(|&byte| byte == b'.') {
        Some(point) => (&digits[..point], &digits[point + 1..]),
        None => (digits, &[][..]),
    };
    let (start, groups) = (out.len(), whole.len().div_ceil(4));
    let count = u16::try_from(groups + fraction.len().div_ceil(4)).ok()?;
    let (weight, places) =
        (i16::try_from(groups as i64 - 1).ok()?, fraction.len().try_into().ok()?);
    let head = [count, weight as u16, sign, places].map(u16::to_be_bytes);
    out.extend_from_slice(&(8 + 2 * i32::from(count)).to_be_bytes());
    out.extend_from_slice(head.as_flattened());
    let mut is_number = true;
    let mut put = |group: &[u8], unit: u64| {
        let value = natural(group);
        is_number &= value.is_some();
        out.extend_from_slice(&((value.unwrap_or(0) * unit) as u16).to_be_bytes());
    };
    whole.rchunks(4).rev().for_each(|group| put(group, 1));
    fraction.chunks(4).for_each(|group| put(group, [1000, 100, 10, 1][group.len() - 1]));
    if !is_number {
        out.truncate(start);
    }
    is_number.then_some(())
}

/// Since the start of 2000.
#[inline(always)]
fn days(cell: &[u8]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = cell else { return None };
    let (year, month, day) =
        (natural(&[y1, y2, y3, y4])?, natural(&[m1, m2])?, natural(&[d1, d2])?);
    // In years that start in March, so that a leap day comes last.
    let (year, month) = (year.checked_sub((month < 3).into())?, (month + 9) % 12);
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some(days as i32 - 730_426)
}

/// In microseconds.
fn time(cell: &[u8]) -> Option<i64> {
    let &[h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = cell else { return None };
    let seconds = (natural(&[h1, h2])? * 60 + natural(&[m1, m2])?) * 60 + natural(&[s1, s2])?;
    let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(b".")? };
    let unit = 10u64.pow(6usize.checked_sub(fraction.len())? as u32);
    Some((seconds * 1_000_000 + natural(fraction)? * unit) as i64)
}

fn instant(cell: &[u8]) -> Option<i64> {
    let (date, [b' ', clock @ ..]) = cell.split_at_checked(10)? else { return None };
    Some(i64::from(days(date)?) * MICROSECONDS_A_DAY + time(clock)?)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;

    use super::*;

    #[test]
    fn days_are_counted_as_the_calendar_does() {
        for day in
            date(1, 1, 1).series(97.days()).chain(date(1899, 1, 1).series(1.day()).take(2200))
        {
            let since = day.duration_since(date(2000, 1, 1)).as_hours() / 24;
            assert_eq!(days(day.to_string().as_bytes()), Some(since as i32), "{day}");
        }
    }

    #[test]
    fn a_cell_in_another_spelling_is_never_sent_as_some_value() {
        let cells = [
            (Form::Int2, "32768"),
            (Form::Int8, "18446744073709551617"),
            (Form::Int4, ""),
            (Form::Numeric, "1e5"),
            (Form::Numeric, "1.2.3"),
            (Form::Date, "24-01-01"),
            (Form::Time, "01:02:03.1234567"),
            (Form::Timestamp, "2024-01-01 00:00:00+01"),
            (Form::Hex, "abc"),
            (Form::Float8, r"\D"),
        ];
        for (form, cell) in cells {
            let mut out = Vec::new();
            assert_eq!((form.put(cell.as_bytes(), true, &mut out), out.len()), (None, 0), "{cell}");
        }
    }
}
