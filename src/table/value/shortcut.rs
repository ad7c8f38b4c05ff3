//! The hot path: a field that is already spelled as its cell is checked and copied.
//!
//! A shortcut never refuses. Whatever it is not sure of goes to the [`Converter`], which gives
//! the same cell for everything that a shortcut takes.

use super::charset::Charset;
use super::number::Shape;
use super::zone::Zone;
use super::{Converter, Family};
use crate::table::readings::Reading;
use crate::table::{ColumnType, Field, FieldKind, Record, row};

/// A field this short is copied as a block of fixed size, which needs no call.
const BLOCK: usize = 32;

#[derive(Debug)]
pub struct Shortcut {
    form: Form,
    /// The markers for NULL that `form` would take for values.
    nulls: Box<[String]>,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    None,
    /// `below` is the size of the lowest value.
    Integer {
        below: u64,
        max: u64,
    },
    Decimal(DecimalForm),
    Text {
        max_bytes: usize,
        padded: bool,
        ascii_only: bool,
    },
    Date,
    DateTime {
        fraction: usize,
        years: (u16, u16),
    },
}

#[derive(Clone, Copy, Debug)]
struct DecimalForm {
    whole_digits: usize,
    scale: usize,
    signed: bool,
    /// The column is not known to have decimal commas.
    takes_points: bool,
    /// `1.234` could be grouped in thousands.
    doubts_points: bool,
}

impl Shortcut {
    pub fn new(converter: &Converter) -> Self {
        let bare = Self { form: Form::of(converter), nulls: Box::default() };
        let looks_like_value = |null: &&String| {
            let text = null.as_bytes();
            let record =
                Record { offset: 0, raw: text, text, fields: &[], plain: false, flaw: None };
            let field = Field { start: 0, end: text.len() as u32, kind: FieldKind::Bare };
            bare.copy(&record, field, || true, &mut Vec::new())
        };
        Self { nulls: converter.nulls.iter().filter(looks_like_value).cloned().collect(), ..bare }
    }

    /// Appends the field's cell, or nothing. The first decimal point of a column is evidence, so
    /// it is left to the converter until `point_is_known`.
    #[inline(always)]
    pub fn copy(
        &self,
        record: &Record<'_>,
        field: Field,
        point_is_known: impl FnOnce() -> bool,
        out: &mut Vec<u8>,
    ) -> bool {
        if !matches!(field.kind, FieldKind::Bare | FieldKind::Quoted | FieldKind::Typed) {
            return false;
        }
        let value = record.bytes(field);
        if self.nulls.iter().any(|null| null.as_bytes() == value) {
            return false;
        }
        let mut missing_places = None;
        let is_cell = match self.form {
            Form::None => false,
            Form::Integer { below, max } => is_integer(value, below, max),
            Form::Decimal(form) => match form.places(value) {
                Some(0) if form.scale > 0 => {
                    missing_places = Some((true, form.scale));
                    true
                }
                Some(places) => {
                    missing_places = (places < form.scale).then(|| (false, form.scale - places));
                    places == 0
                        || field.kind == FieldKind::Typed
                        || form.takes_points && point_is_known()
                }
                None => false,
            },
            Form::Text { max_bytes, padded, ascii_only } => {
                value.last().is_some_and(|&last| !padded || last != b' ')
                    && value.len() <= max_bytes
                    && (!ascii_only || value.is_ascii())
                    && (record.plain || !row::needs_escape(value))
            }
            Form::Date => value.try_into().is_ok_and(|date| year_of_date(date).is_some()),
            Form::DateTime { fraction, years } => is_date_time(value, fraction, years),
        };
        if !is_cell {
            return false;
        }
        match record.text[field.start as usize..].first_chunk::<BLOCK>() {
            Some(block) if value.len() <= BLOCK => {
                let end = out.len() + value.len();
                out.extend_from_slice(block);
                out.truncate(end);
            }
            _ => out.extend_from_slice(value),
        }
        if let Some((needs_point, zeros)) = missing_places {
            out.extend(needs_point.then_some(b'.'));
            out.resize(out.len() + zeros, b'0');
        }
        true
    }
}

impl Form {
    fn of(converter: &Converter) -> Self {
        match &converter.family {
            Family::Number(number) => match number.shape {
                Shape::Integer { min, max } => Self::Integer { below: min.unsigned_abs(), max },
                Shape::Decimal { precision, scale, unsigned } => {
                    let reading = number.known.given.or(number.known.settled);
                    Self::Decimal(DecimalForm {
                        whole_digits: precision.saturating_sub(scale).into(),
                        scale: scale.into(),
                        signed: !unsigned,
                        takes_points: reading != Some(Reading::COMMA),
                        doubts_points: reading.is_none() && number.doubts_points(),
                    })
                }
                Shape::Float { .. } => Self::None,
            },
            Family::Text(text) if !converter.trim && converter.decode.is_none() => Self::Text {
                max_bytes: text.ascii_limit().try_into().unwrap_or(usize::MAX),
                padded: text.padded,
                ascii_only: text.charset != Charset::Utf8mb4,
            },
            Family::Time(time) if time.pattern.is_none() => match (&time.kind, &time.zone) {
                (ColumnType::Date, _) => Self::Date,
                (&ColumnType::DateTime { fraction }, _) => {
                    Self::DateTime { fraction: fraction.into(), years: (0, 9999) }
                }
                (&ColumnType::Timestamp { fraction, .. }, Zone::Fixed(0)) => {
                    Self::DateTime { fraction: fraction.into(), years: (1971, 2037) }
                }
                _ => Self::None,
            },
            _ => Self::None,
        }
    }
}

#[inline(always)]
fn is_integer(value: &[u8], below: u64, max: u64) -> bool {
    let (digits, limit) = match value {
        [b'0'] => return true,
        [b'-', digits @ ..] => (digits, below),
        digits => (digits, max),
    };
    if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() > 19 {
        return false;
    }
    let mut size = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return false;
        }
        size = size * 10 + u64::from(digit);
    }
    size <= limit
}

impl DecimalForm {
    /// The decimal places of a value that lacks at most some final zeros.
    #[inline(always)]
    fn places(&self, value: &[u8]) -> Option<usize> {
        let digits = match value {
            [b'-', digits @ ..] if self.signed && digits.iter().any(|&byte| byte > b'0') => digits,
            digits => digits,
        };
        let whole = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_below_one = *digits.first()? == b'0';
        let fits = if is_below_one { whole == 1 } else { whole > 0 && whole <= self.whole_digits };
        let places = match &digits[whole..] {
            [] => 0,
            [b'.', places @ ..] if !places.is_empty() && places.iter().all(u8::is_ascii_digit) => {
                places.len()
            }
            _ => return None,
        };
        let is_doubtful = self.doubts_points && places == 3 && whole <= 3 && !is_below_one;
        (fits && places <= self.scale && !is_doubtful).then_some(places)
    }
}

/// The digits' values, a byte each, if `text` is digits wherever `shape` has `0` and equal to
/// `shape` elsewhere.
#[inline(always)]
fn digits_of(text: [u8; 8], shape: &[u8; 8]) -> Option<[u8; 8]> {
    // Adding 0x76 to a byte above 9, or 0x7f to one above 0, sets its top bit.
    let slack = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x76 } else { 0x7f }));
    let values = u64::from_le_bytes(text) ^ u64::from_le_bytes(*shape);
    let excess = (values | values.wrapping_add(slack)) & 0x8080_8080_8080_8080;
    (excess == 0).then_some(values.to_le_bytes())
}

/// The year of a valid date. The 29th of February is left to the converter.
#[inline(always)]
fn year_of_date(text: &[u8; 10]) -> Option<u16> {
    const DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let head = digits_of(*text.first_chunk()?, b"0000-00-")?;
    let tail = digits_of(*text.last_chunk()?, b"00-00-00")?;
    let (month, day) = (tail[3] * 10 + tail[4], tail[6] * 10 + tail[7]);
    let year = head[..4].iter().fold(0, |sum, &digit| sum * 10 + u16::from(digit));
    (day.wrapping_sub(1) < *DAYS.get(usize::from(month))?).then_some(year)
}

#[inline(always)]
fn is_date_time(value: &[u8], fraction: usize, (first_year, last_year): (u16, u16)) -> bool {
    let Some((date, [b' ', rest @ ..])) = value.split_first_chunk() else { return false };
    let Some((clock, rest)) = rest.split_first_chunk() else { return false };
    let has_fraction = match rest {
        [] => fraction == 0,
        [b'.', digits @ ..] => {
            fraction > 0 && digits.len() == fraction && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    has_fraction
        && year_of_date(date).is_some_and(|year| (first_year..=last_year).contains(&year))
        && digits_of(*clock, b"00:00:00")
            .is_some_and(|d| d[0] * 10 + d[1] < 24 && d[3] < 6 && d[6] < 6)
}
