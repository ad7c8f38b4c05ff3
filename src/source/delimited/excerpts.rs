//! Rows again as they were written.

use super::DelimitedReader;
use super::syntax::{Dialect, Scanner};
use crate::error::Result;
use crate::manifest::Job;
use crate::source::text::Reread;
use crate::source::{Excerpt, Excerpts, SourceFile};
use crate::table::Table;

pub struct DelimitedExcerpts {
    again: Reread,
    dialect: Dialect,
    extension: String,
    preamble: Vec<u8>,
}

impl DelimitedExcerpts {
    pub fn open(file: &SourceFile, job: &Job, table: &Table) -> Result<Self> {
        let DelimitedReader { text, plan, .. } = DelimitedReader::open(file, job, table)?;
        let dialect = plan.dialect.clone();
        let mut again = Reread::open(file, job.source.encoding, dialect.ending.clone())?;
        let preamble = again.preamble(text.offset())?;
        let extension = Some(file.extension()).filter(|own| !own.is_empty()).unwrap_or("csv");
        Ok(Self { again, dialect, extension: extension.to_owned(), preamble })
    }
}

impl Excerpts for DelimitedExcerpts {
    fn extension(&self) -> &str {
        &self.extension
    }

    fn preamble(&self) -> &[u8] {
        &self.preamble
    }

    fn at(&mut self, offset: u64) -> Result<Excerpt> {
        let mut spans = Vec::new();
        let passage = self.again.passage(offset, |text, last| {
            let mut scanner = Scanner::new(&self.dialect, text, last);
            let row = scanner.next_row()?;
            spans.extend(scanner.spans());
            Some(row.next)
        })?;

        // Invalid bytes change length when they are shown, so the fields are placed anew.
        let (mut text, mut shown) = (String::new(), 0);
        let mut show_until = |end: usize| {
            text.push_str(&String::from_utf8_lossy(&passage.decoded[shown..end]));
            shown = end;
            text.len()
        };
        let fields =
            spans.iter().map(|span| show_until(span.start)..show_until(span.end)).collect();
        Ok(Excerpt { line: passage.line, bytes: passage.bytes, text, fields })
    }
}
