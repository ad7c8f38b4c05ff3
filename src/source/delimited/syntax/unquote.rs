//! Undoes the doubled quotes and the escapes of one field.

use memchr::{memchr, memchr2};

use super::Dialect;
use crate::table::FieldKind;

pub enum Undone {
    Value(FieldKind),
    Unclosed,
    TextAfterQuote,
    LoneEscape,
}

impl Dialect {
    /// Where the first quote or escape character is.
    pub(super) fn find_mark(&self, text: &[u8]) -> Option<usize> {
        memchr2(self.quote.or(self.escape)?, self.escape.or(self.quote)?, text)
    }
}

/// Appends the value that `spelling` stands for.
pub fn undo(dialect: &Dialect, spelling: &[u8], value: &mut Vec<u8>) -> Undone {
    let (quoted, mut rest) = match spelling {
        _ if dialect.empty.as_deref() == Some(spelling) => return Undone::Value(FieldKind::Quoted),
        &[escape, b'N'] if Some(escape) == dialect.escape => {
            value.extend_from_slice(br"\N");
            return Undone::Value(FieldKind::Bare);
        }
        [quote, rest @ ..] if Some(*quote) == dialect.quote => (true, rest),
        _ => (false, spelling),
    };
    let mut kind = FieldKind::Bare;
    loop {
        let mark = match quoted {
            true => dialect.find_mark(rest),
            false => dialect.escape.and_then(|escape| memchr(escape, rest)),
        };
        let (text, marked) = rest.split_at(mark.unwrap_or(rest.len()));
        value.extend_from_slice(text);
        let escapes = marked.first().copied() == dialect.escape;
        match *marked {
            [] if quoted => return Undone::Unclosed,
            [] => return Undone::Value(kind),
            [_] if escapes && quoted => return Undone::Unclosed,
            [_] if escapes => return Undone::LoneEscape,
            [_] => return Undone::Value(FieldKind::Quoted),
            [_, letter, ..] if escapes => value.push(escaped(letter)),
            [quote, next, ..] if next == quote => value.push(quote),
            _ => {
                let enclosed = &spelling[..spelling.len() - marked.len()];
                let spans_lines = dialect.ending.find(enclosed).is_some();
                return if spans_lines { Undone::Unclosed } else { Undone::TextAfterQuote };
            }
        }
        (kind, rest) = (FieldKind::Quoted, &marked[2..]);
    }
}

/// The letters of MySQL and of PostgreSQL's COPY. Any other byte stands for itself.
fn escaped(letter: u8) -> u8 {
    match letter {
        b'0' => 0,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0B,
        b'f' => 0x0C,
        b'r' => b'\r',
        b'Z' => 0x1A,
        other => other,
    }
}
