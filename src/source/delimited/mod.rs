//! Delimited text: CSV and its kin.
//!
//! A [`survey`] of the first rows settles how the file is written. The reader then only cuts it
//! between records, and each [`split`] is scanned by whichever thread gets it.

mod excerpts;
mod sample;
mod shape;
mod split;
mod survey;
mod syntax;
#[cfg(test)]
mod tests;
mod trial;

use std::sync::Arc;

use encoding_rs::Encoding;

pub use self::excerpts::DelimitedExcerpts;
use self::shape::Shape;
use self::split::TextSplit;
pub use self::survey::first_rows;
use self::syntax::{Dialect, Scanner, cut};
use super::header::Repeat;
use super::text::{self, MAX_RECORD, Text};
use super::{Layout, Reader, SourceFile, Split};
use crate::error::{Error, Result};
use crate::manifest::Job;
use crate::table::Table;

/// All that it takes to read a file's rows.
struct Plan {
    file: SourceFile,
    encoding: &'static Encoding,
    dialect: Dialect,
    shape: Shape,
    header: Option<Repeat>,
    /// In a file without a header, the rows before this offset would not load and look like titles.
    titles_end: u64,
    layout: Layout,
}

impl Plan {
    fn unclosed_quote(&self, offset: u64) -> Error {
        let fault = "a quote opens here and does not close at the end of a field";
        text::error_at(&self.file, self.encoding, &self.dialect.ending, offset, fault).help(
            "close it, and double any quote within the field; if quotes are ordinary text, set \
             `source.quote = \"\"`; if a backslash escapes them, `source.escape = \"\\\\\"`",
        )
    }
}

pub struct DelimitedReader {
    text: Text,
    plan: Arc<Plan>,
    split_size: usize,
}

impl DelimitedReader {
    pub fn open(file: &SourceFile, job: &Job, table: &Table) -> Result<Self> {
        let mut text = Text::open(file, job.source.encoding)?;
        let plan = Arc::new(survey::survey(&mut text, file, job, table)?);
        Ok(Self { text, plan, split_size: text::split_size(job) })
    }

    /// Says why the next record does not end within the limit.
    fn endless_record(&mut self) -> Result<Error> {
        let start = self.text.offset();
        let (dialect, (text, _)) = (&self.plan.dialect, self.text.peek(MAX_RECORD)?);
        let mut scanner = Scanner::new(dialect, text, false);
        if dialect.quote.is_some_and(|quote| text.contains(&quote)) {
            scanner.next_row();
        }
        Ok(match scanner.open_quote() {
            Some(at) => {
                let error = self.plan.unclosed_quote(start + at as u64);
                let message = format!("{error} within {} MiB, a record's limit", MAX_RECORD >> 20);
                Error { message, ..error }
            }
            None => (self.text.too_long(&self.plan.dialect.ending))
                .help("if rows end in something else, set `source.line_ending`"),
        })
    }
}

impl Reader for DelimitedReader {
    fn layout(&self) -> &Layout {
        &self.plan.layout
    }

    fn next_split(&mut self) -> Result<Option<Box<dyn Split>>> {
        let (start, dialect) = (self.text.offset(), &self.plan.dialect);
        let whole_records =
            |text: &[u8], last| if last { Some(text.len()) } else { cut(dialect, text) };
        match self.text.search(self.split_size, whole_records)? {
            Some(0) => Ok(None),
            Some(length) => {
                let (text, plan) = (self.text.take(length), self.plan.clone());
                Ok(Some(Box::new(TextSplit { plan, start, text })))
            }
            None => Err(self.endless_record()?),
        }
    }

    fn bytes_read(&self) -> u64 {
        self.text.bytes_read()
    }
}
