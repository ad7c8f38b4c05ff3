//! Backslash escapes, as shells and Java spell them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::pattern;

const ESCAPE: &str = r"x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|0?[0-7]{1,3}|(?s:.)";

static C_ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\\({ESCAPE})")));

/// One character of a regular expression. A doubled backslash before more is taken as a single
/// one, since people copy `"\\|"` from the script to places where no shell halves it.
static ATOM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"\\\\?Q(?<quoted>.*?)(?:\\\\?E|$)|\[(?<alone>[^\\^])\]|\[\\\\?(?<boxed>{ESCAPE})\]|\\\\?(?<escaped>{ESCAPE})|(?<plain>(?s:.))"
    ))
});

/// What `\` and then `escape` stands for.
fn unescape(escape: &str) -> Option<char> {
    let code = |digits, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    match escape.chars().next()? {
        'x' | 'u' => code(&escape[1..], 16),
        '0'..='7' => code(escape, 8),
        't' => Some('\t'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        'f' => Some('\x0c'),
        'a' => Some('\x07'),
        'e' => Some('\x1b'),
        other => Some(other).filter(|other| !other.is_ascii_alphanumeric()),
    }
}

pub fn c_like(text: &str) -> String {
    let meaning = |found: &Captures| unescape(&found[1]).map_or(found[0].to_owned(), String::from);
    C_ESCAPE.replace_all(text, meaning).into_owned()
}

/// The bytes of a separator that is `hex0707`, or a regular expression for one fixed string.
///
/// Signs that could not have worked as a pattern, such as a bare `|`, are taken as they are.
pub fn separator(text: &str) -> Result<Vec<u8>, &'static str> {
    const IS_PATTERN: &str = "it is a pattern, and loadrun takes one fixed string; put a \
                              backslash before each sign that is meant as it is";
    if let Some(digits) = text.strip_prefix("hex") {
        let bytes = hex::decode(digits).ok().filter(|bytes| !bytes.is_empty());
        return bytes.ok_or("it needs two hexadecimal digits for each byte after `hex`");
    }
    let mut fixed = String::new();
    let mut follows_letter = false;
    for atom in ATOM.captures_iter(text) {
        let plain = atom.name("plain").map_or("", |plain| plain.as_str());
        let is_operator = match plain {
            "+" | "*" | "?" | "{" => follows_letter,
            "|" => follows_letter && !text.starts_with('|') && !text.ends_with('|'),
            "[" => text.contains(']'),
            "(" => text.contains(')'),
            _ => false,
        };
        if is_operator {
            return Err(IS_PATTERN);
        }
        follows_letter = !["+", "*", "?", "|"].contains(&plain);
        match atom.name("escaped").or(atom.name("boxed")) {
            Some(escape) => fixed.push(unescape(escape.as_str()).ok_or(IS_PATTERN)?),
            None => fixed.extend(atom.iter().skip(1).flatten().map(|text| text.as_str())),
        }
    }
    if fixed.is_empty() { Err("it is empty") } else { Ok(fixed.into_bytes()) }
}
