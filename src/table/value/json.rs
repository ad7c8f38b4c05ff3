//! JSON columns.
//!
//! A server that stores the parsed document keeps each number as a 64-bit integer or a double,
//! and MySQL's parser can miss the nearest double by a step or two. So a number that no double
//! spells is refused, and one that the parser would miss is sent in a spelling that it hits.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::number::power_of_ten;
use super::numeral::Numeral;
use super::{Fault, Help, shown};
use crate::manifest::DecimalMark;
use crate::table::row;

/// The deepest nesting that MySQL stores.
const MAX_DEPTH: usize = 100;

enum Token {
    Open,
    Close,
    String,
    Number,
}

pub(super) fn write(
    text: &str,
    normalized: bool,
    round: bool,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let invalid = |error| Fault::new(format!("is not JSON: {error}"));
    serde_json::from_str::<IgnoredAny>(text).map_err(invalid)?;
    let (mut depth, mut copied) = (0, 0);
    for (token, span) in tokens(text.as_bytes()) {
        let spelled = &text[span.clone()];
        match token {
            Token::Open if depth == MAX_DEPTH => {
                return Err(Fault::new(format!("is nested more than {MAX_DEPTH} deep")));
            }
            Token::Open => depth += 1,
            Token::Close => depth -= 1,
            // Skipping over a string does not check that its surrogates come in pairs.
            Token::String if spelled.contains("\\u") => {
                serde_json::from_str::<String>(spelled)
                    .map_err(|_| Fault::new("is not JSON: it has half of a surrogate pair"))?;
            }
            Token::Number if normalized => {
                if let Some(respelled) = respell(spelled, round)? {
                    row::escape(&text.as_bytes()[copied..span.start], out);
                    out.extend_from_slice(respelled.as_bytes());
                    copied = span.end;
                }
            }
            Token::String | Token::Number => {}
        }
    }
    row::escape(&text.as_bytes()[copied..], out);
    Ok(())
}

/// One spelling for all documents that a normalizing server stores alike.
pub fn canonical(document: &[u8]) -> Option<Vec<u8>> {
    // Each number becomes a string of its exact value, and real strings are marked apart.
    let text = str::from_utf8(document).ok()?;
    let (mut marked, mut copied) = (Vec::with_capacity(2 * document.len()), 0);
    for (token, span) in tokens(document) {
        marked.extend_from_slice(&document[copied..span.start]);
        copied = span.end;
        match token {
            Token::Open | Token::Close => marked.push(document[span.start]),
            Token::String => {
                marked.extend_from_slice(b"\"'");
                marked.extend_from_slice(document.get(span.start + 1..span.end)?);
            }
            Token::Number => {
                let mut buffer = zmij::Buffer::new();
                let number = match &text[span] {
                    integer if is_integer(integer) => integer,
                    double => buffer.format(double.parse::<f64>().ok()?),
                };
                marked.push(b'"');
                Numeral::parse(number, DecimalMark::Point)?.write_scientific(&mut marked);
                marked.push(b'"');
            }
        }
    }
    marked.extend_from_slice(&document[copied..]);
    let mut value: Value = serde_json::from_slice(&marked).ok()?;
    value.sort_all_objects();
    serde_json::to_vec(&value).ok()
}

/// The brackets, strings and numbers of a document.
fn tokens(json: &[u8]) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            let token = match json.get(start)? {
                b'[' | b'{' => Token::Open,
                b']' | b'}' => Token::Close,
                b'"' => loop {
                    at += memchr::memchr2(b'"', b'\\', json.get(at..)?)? + 1;
                    if json[at - 1] == b'"' {
                        break Token::String;
                    }
                    at += 1;
                },
                b'-' | b'0'..=b'9' => {
                    let continues =
                        |b: &&u8| matches!(b, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
                    at += json[at..].iter().take_while(continues).count();
                    Token::Number
                }
                _ => continue,
            };
            return Some((token, start..at));
        }
    })
}

fn is_integer(number: &str) -> bool {
    number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
}

/// The spelling in which a number must be sent to be stored unchanged, if not its own.
fn respell(number: &str, round: bool) -> Result<Option<String>, Fault> {
    if is_integer(number) {
        return Ok(None);
    }
    let changed = || {
        let number = shown(number.as_bytes());
        Fault::new(format!("has the number {number}, which the server would change"))
    };
    let nearest =
        number.parse::<f64>().ok().filter(|value| value.is_finite()).ok_or_else(changed)?;
    let exact = |text| Numeral::parse(text, DecimalMark::Point);
    let mut buffer = zmij::Buffer::new();
    if !round && exact(number) != exact(buffer.format(nearest)) {
        return Err(changed().help(Help::Round));
    }
    if as_mysql_reads(number) == Some(nearest) {
        return Ok(None);
    }
    // Every one of these is `nearest` to an exact parser, and each is a new chance with MySQL's.
    let mut spellings = (16..60).flat_map(|places| {
        let scientific = format!("{nearest:.places$e}");
        let (mantissa, exponent) = scientific.split_once('e')?;
        let exponent = exponent.parse::<i64>().ok()? - places as i64;
        Some(format!("{}e{exponent}", mantissa.replace('.', "")))
    });
    spellings
        .find(|spelling| as_mysql_reads(spelling) == Some(nearest))
        .map(Some)
        .ok_or_else(changed)
}

/// MySQL gathers about 17 digits in a double, then multiplies or divides by a power of ten.
fn as_mysql_reads(number: &str) -> Option<f64> {
    let negative = number.starts_with('-');
    let unsigned = number.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok().filter(|&exponent| exponent <= 308)?);
    let mut whole = whole.bytes().map(|digit| digit - b'0').peekable();
    let mut fraction = fraction.bytes().map(|digit| digit - b'0').peekable();

    let limit = if negative { 1 << 63 } else { u128::from(u64::MAX) };
    let (mut exact, mut counted) = (u128::from(whole.next()?), 0);
    while let Some(digit) = whole.next_if(|&digit| exact * 10 + u128::from(digit) <= limit) {
        (exact, counted) = (exact * 10 + u128::from(digit), counted + 1);
    }
    while let Some(digit) = fraction.next_if(|_| whole.peek().is_none() && exact < 1 << 53) {
        exact = exact * 10 + u128::from(digit);
        (counted, exponent) = (counted + usize::from(exact > 0), exponent - 1);
    }
    let mut value = whole.fold(exact as f64, |value, digit| value * 10.0 + f64::from(digit));
    for digit in fraction.take(17_usize.saturating_sub(counted)) {
        (value, exponent) = (value * 10.0 + f64::from(digit), exponent - 1);
    }

    if exponent < -308 {
        (value, exponent) = (value / 1e308, exponent + 308);
    }
    let power = power_of_ten(exponent.unsigned_abs());
    value = if exponent < 0 { value / power } else { value * power };
    Some(if negative { -value } else { value })
}
