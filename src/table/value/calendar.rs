//! The ways to spell a date and a time, taken apart but not yet checked against the calendar.

use jiff::civil::Weekday;

use super::numeral::split_sign;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, Default)]
pub struct Spelled {
    pub year: u32,
    /// The month and the day. Unless `in_order`, they are as written and may be the reverse.
    pub month_day: (u32, u32),
    pub in_order: bool,
    pub weekday: Option<Weekday>,
    pub clock: Span,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// Time since midnight, since the epoch, or of a TIME.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub seconds: i64,
    /// Any finer digits that are not all zero make this odd, so that they are not lost unseen.
    pub nanos: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Spelling,
    ShortYear,
    NoSuchTime,
    Zone,
}

/// A date with an optional time of day and offset.
pub fn date_time(text: &str) -> Result<Spelled, Unreadable> {
    let mut cursor = Cursor(text);
    let weekday = cursor.name(&WEEKDAYS);
    if weekday.is_some() {
        cursor.skip(&[',', '.']);
    }
    let mut spelled = cursor.date()?;
    spelled.weekday = weekday.and_then(|day| Weekday::from_monday_zero_offset(day as i8).ok());
    if cursor.0.is_empty() {
        return Ok(spelled);
    }
    let is_marked = ["T", "_", ":"].iter().any(|mark| cursor.word(mark));
    let is_joined = cursor.digits_ahead() > 0;
    cursor.skip(&[',']);
    if cursor.word("at") {
        cursor.skip(&[]);
    }
    spelled.clock = cursor.clock(is_marked || is_joined)?;
    if spelled.clock.seconds + i64::from(spelled.clock.nanos > 0) > 24 * 3600 {
        return Err(Unreadable::NoSuchTime);
    }
    cursor.skip(&[]);
    if !cursor.0.is_empty() {
        spelled.offset = Some(cursor.offset().ok_or(Unreadable::Zone)?);
    }
    Ok(spelled)
}

/// A time of day or a length of time, and whether it is negative.
pub fn duration(text: &str) -> Result<(bool, Span), Unreadable> {
    let (negative, text) = split_sign(text);
    let mut cursor = Cursor(text);
    let days = cursor.attempt(|cursor| {
        let days = cursor.number(1..=2)?;
        let is_spaced = cursor.skip(&[]);
        let _ = cursor.word("days") || cursor.word("day");
        cursor.skip(&[',']);
        // In `-1 day, 23:00:00` the minus may or may not reach the hours.
        (is_spaced && !negative && cursor.digits_ahead() > 0).then_some(days)
    });
    let mut span = cursor.clock(false)?;
    span.seconds += i64::from(days.unwrap_or(0)) * 24 * 3600;
    if cursor.0.is_empty() { Ok((negative, span)) } else { Err(Unreadable::Spelling) }
}

#[derive(Clone, Copy)]
enum Part {
    Year(u32),
    Month(u32),
    /// One or two digits.
    Short(u32),
}

/// The text that is left to read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn date(&mut self) -> Result<Spelled, Unreadable> {
        use Part::*;
        let parts = self.attempt(Self::compact_date);
        let parts = parts.or_else(|| self.attempt(Self::separated_date));
        let parts = parts.or_else(|| self.attempt(Self::east_asian_date));
        let (year, month_day, in_order) = match parts.ok_or(Unreadable::Spelling)? {
            [Year(year), Short(month) | Month(month), Short(day)]
            | [Short(day), Month(month), Year(year)]
            | [Month(month), Short(day), Year(year)] => (year, (month, day), true),
            [Short(first), Short(second), Year(year)] => (year, (first, second), first == second),
            [Short(_), Short(_) | Month(_), Short(_)] | [Month(_), Short(_), Short(_)] => {
                return Err(Unreadable::ShortYear);
            }
            _ => return Err(Unreadable::Spelling),
        };
        Ok(Spelled { year, month_day, in_order, ..Spelled::default() })
    }

    /// `20240305`, which a time of six digits may follow at once.
    fn compact_date(&mut self) -> Option<[Part; 3]> {
        (matches!(self.digits_ahead(), 8 | 14) && !self.0.starts_with('0')).then(|| {
            [Part::Year(self.take(4)), Part::Short(self.take(2)), Part::Short(self.take(2))]
        })
    }

    fn east_asian_date(&mut self) -> Option<[Part; 3]> {
        let mut part = |units: [char; 2]| {
            self.skip(&[]);
            let part = self.part()?;
            self.0 = self.0.trim_start().strip_prefix(units)?;
            Some(part)
        };
        Some([part(['年', '년'])?, part(['月', '월'])?, part(['日', '일'])?])
    }

    fn separated_date(&mut self) -> Option<[Part; 3]> {
        let (first, first_mark) = (self.part()?, self.separator());
        let (second, second_mark) = (self.part()?, self.separator());
        let parts = [first, second, self.part()?];
        if first_mark == Some('.') {
            self.word(".");
        }
        let has_name = parts.iter().any(|part| matches!(part, Part::Month(_)));
        (has_name || first_mark == second_mark && first_mark != Some(',')).then_some(parts)
    }

    fn separator(&mut self) -> Option<char> {
        self.skip(&[]);
        let mark = self.0.chars().next().filter(|c| matches!(c, '-' | '/' | '.' | ','))?;
        self.skip(&[mark]);
        Some(mark)
    }

    fn part(&mut self) -> Option<Part> {
        match self.digits_ahead() {
            0 => self.name(&MONTHS).map(|index| Part::Month(index as u32 + 1)),
            4 => Some(Part::Year(self.take(4))),
            count @ (1 | 2) => {
                let number = self.take(count);
                if self.0.starts_with(char::is_alphabetic) {
                    let _ = ["st", "nd", "rd", "th"].iter().any(|ordinal| self.word(ordinal));
                }
                Some(Part::Short(number))
            }
            _ => None,
        }
    }

    /// `6:07`, `06:07:08.5`, `6 PM`, and `060708` if it `may_be_compact`.
    fn clock(&mut self, may_be_compact: bool) -> Result<Span, Unreadable> {
        let (hour, minute, second) = match self.digits_ahead() {
            count @ (4 | 6) if may_be_compact => {
                (self.take(2), Some(self.take(2)), (count == 6).then(|| self.take(2)))
            }
            _ => {
                let hour = self.number(1..=9).ok_or(Unreadable::Spelling)?;
                let mut next = || self.attempt(|c| c.word(":").then(|| c.number(1..=2))?);
                (hour, next(), next())
            }
        };
        let nanos = second.and_then(|_| self.attempt(Self::fraction)).unwrap_or(0);
        let hour = match (self.attempt(Self::is_afternoon), minute) {
            (Some(true), _) if (1..=12).contains(&hour) => hour % 12 + 12,
            (Some(false), _) if hour <= 12 => hour % 12,
            (Some(_), _) => return Err(Unreadable::NoSuchTime),
            (None, Some(_)) => hour,
            (None, None) => return Err(Unreadable::Spelling),
        };
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        if minute > 59 || second > 59 {
            return Err(Unreadable::NoSuchTime);
        }
        Ok(Span { seconds: i64::from(hour) * 3600 + i64::from(minute * 60 + second), nanos })
    }

    fn fraction(&mut self) -> Option<u32> {
        self.0 = self.0.strip_prefix(['.', ','])?;
        let count = self.digits_ahead();
        let kept = count.min(9);
        let nanos = self.take(kept) * 10_u32.pow(9 - kept as u32);
        let finer;
        (finer, self.0) = self.0.split_at(count - kept);
        (count > 0).then(|| nanos | u32::from(finer.bytes().any(|digit| digit != b'0')))
    }

    fn is_afternoon(&mut self) -> Option<bool> {
        self.skip(&[]);
        ["am", "pm", "a.m.", "p.m."].iter().position(|word| self.word(word)).map(|at| at % 2 == 1)
    }

    /// The rest of the text: `Z`, `UTC`, `+08`, `-0530`, `GMT+8`, `+01:00[Europe/Paris]`.
    fn offset(&mut self) -> Option<i32> {
        let is_utc = self.word("Z") || self.word("UTC") || self.word("GMT");
        let (negative, unsigned) = split_sign(self.0);
        if unsigned.len() == self.0.len() {
            return (is_utc && self.is_zone_label()).then_some(0);
        }
        self.0 = unsigned;
        let (hours, minutes, seconds) = match self.digits_ahead() {
            4 => (self.take(2), self.take(2), 0),
            _ => {
                let hours = self.number(1..=2)?;
                let mut next = || if self.word(":") { self.number(2..=2) } else { Some(0) };
                (hours, next()?, next()?)
            }
        };
        let size = (hours * 3600 + minutes * 60 + seconds) as i32;
        let is_valid = hours <= 18 && minutes < 60 && seconds < 60 && self.is_zone_label();
        is_valid.then_some(if negative { -size } else { size })
    }

    /// Whether all that is left is nothing, or a name for the offset just read.
    fn is_zone_label(&self) -> bool {
        let label = self.0.trim_start();
        let is_within = |open, close| label.starts_with(open) && label.ends_with(close);
        let is_abbreviation = label.len() >= 3 && label.bytes().all(|b| b.is_ascii_uppercase());
        label.is_empty() || is_within('[', ']') || is_within('(', ')') || is_abbreviation
    }

    /// Reads on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// Skips one of `marks` if it is next, then any spaces. True if there were spaces.
    fn skip(&mut self, marks: &[char]) -> bool {
        let rest = self.0.strip_prefix(marks).unwrap_or(self.0);
        self.0 = rest.trim_start();
        self.0.len() < rest.len()
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len());
        let found = found.filter(|(head, _)| head.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// One of `names`, or three or more of its first letters.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let (word, rest) =
            self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        if word.len() < 3 {
            return None;
        }
        names.iter().position(|name| Cursor(name).word(word)).inspect(|_| self.0 = rest)
    }

    fn digits_ahead(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let count = self.digits_ahead();
        digits.contains(&count).then(|| self.take(count))
    }

    /// The value of the next `count` digits, which are known to be there and at most nine.
    fn take(&mut self, count: usize) -> u32 {
        let digits;
        (digits, self.0) = self.0.split_at(count);
        digits.bytes().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
    }
}
