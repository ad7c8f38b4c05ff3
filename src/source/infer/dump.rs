//! Tells a database's dump, in which a backslash escapes and `\N` is NULL, from ordinary text.

use memchr::{memchr2, memrchr2};

use crate::error::{Error, Result};
use crate::manifest::{Format, Job};
use crate::source::text::{Text, split_size};
use crate::source::{SourceFile, format_of};

/// What the user says of `source.quote` and `source.escape`.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub quote: Option<Option<u8>>,
    pub escape: Option<Option<u8>>,
}

/// What backslashes and quotes the files have.
#[derive(Default)]
struct Seen {
    null: bool,
    /// One that a database could have written, other than NULL.
    escape: bool,
    /// `\t` and its like, which may as well be part of a Windows path.
    letter: bool,
    /// A backslash that no database would have left alone.
    stray: bool,
    escaped_quote: bool,
    /// A field starts and ends with a quote.
    enclosed: bool,
    /// A field starts with a quote, but does not end with one.
    unclosed: bool,
}

/// Sets the job's quote, escape and markers for NULL, once it has its delimiter. Returns whether
/// that changes how rows are cut.
pub fn settle(files: &[SourceFile], job: &mut Job, given: Marks) -> Result<bool> {
    let mut seen = Seen::default();
    for file in files.iter().filter(|file| format_of(file, job) == Format::Delimited) {
        seen.read(file, job)?;
    }
    let source = &mut job.source;
    let before = (source.quote, source.escape);
    let has_tabs = source.delimiter.as_deref().is_none_or(|delimiter| delimiter == b"\t");
    source.escape = match given.escape {
        Some(escape) => escape,
        None if seen.stray => None,
        None if seen.null && (has_tabs || !seen.letter) => Some(b'\\'),
        None if seen.escape && (has_tabs || seen.null) => {
            return Err(Error::input("the files' backslashes could be text or escapes").help(
                r"Give `--escape '\'` for a database's dump, or `--escape ''` if they are text.",
            ));
        }
        None => None,
    };
    if source.escape == Some(b'\\') {
        // A dump spells NULL out, so its empty fields are empty strings.
        source.null = vec![r"\N".to_owned()];
        if given.quote.is_none() && has_tabs && !seen.escaped_quote {
            if seen.enclosed && !seen.unclosed {
                return Err(Error::input("the quotes around some fields could be part of them")
                    .help(r#"Give `--quote ''` if they are, or else `--quote '"'`."#));
            }
            source.quote = None;
        }
    }
    Ok(before != (source.quote, source.escape))
}

impl Seen {
    fn read(&mut self, file: &SourceFile, job: &Job) -> Result<()> {
        let delimiter = job.source.delimiter.as_deref().unwrap_or(b"\t");
        let mut text = Text::open(file, job.source.encoding)?;
        let mut take_lines = |text: &[u8], last| {
            let length = if last { text.len() } else { memrchr2(b'\n', b'\r', text)? + 1 };
            self.add(&text[..length], delimiter);
            Some(length)
        };
        // An endless line is for the reader to refuse.
        while let Some(length @ 1..) = text.search(split_size(job), &mut take_lines)? {
            text.advance(length);
        }
        Ok(())
    }

    fn add(&mut self, lines: &[u8], delimiter: &[u8]) {
        let starts_field = |at: usize| {
            matches!(lines[..at], [] | [.., b'\n' | b'\r']) || lines[..at].ends_with(delimiter)
        };
        let ends_field = |at: usize| {
            matches!(lines[at..], [] | [b'\n' | b'\r', ..]) || lines[at..].starts_with(delimiter)
        };
        let mut next = 0;
        while let Some(at) = memchr2(b'\\', b'"', &lines[next..]).map(|found| next + found) {
            next = at + 1;
            match lines[at..] {
                [b'"', ..] if starts_field(at) => {
                    let end = (next..).find(|&end| ends_field(end)).unwrap_or(next);
                    let closes = end > next && lines[end - 1] == b'"';
                    self.enclosed |= closes;
                    // Quotes that enclose would also hide a delimiter or line ending.
                    self.unclosed |= !closes && lines[next..end].contains(&b'"');
                }
                [b'"', ..] => {}
                [_, b'N', ..] if starts_field(at) && ends_field(at + 2) => self.null = true,
                [_, second, ..] => {
                    let is_letter = b"0bfnrtvZ".contains(&second);
                    let is_escape = is_letter || b"\\\"".contains(&second) || ends_field(next);
                    self.escape |= is_escape;
                    self.stray |= !is_escape;
                    self.letter |= is_letter;
                    self.escaped_quote |= second == b'"';
                    next += 1;
                }
                _ => self.stray = true,
            }
        }
    }
}
