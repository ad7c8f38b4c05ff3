//! What is wrong with a manifest, and where.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use miette::{Diagnostic, LabeledSpan, Severity, SourceCode};

use super::document::Place;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// From 1.
    pub line: u64,
    /// In characters, from 1.
    pub column: usize,
}

/// One mistake, or one warning.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct Fault {
    /// `None` if the command line is at fault.
    pub file: Option<PathBuf>,
    pub error: Error,
    severity: Severity,
}

impl Fault {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { file: None, error: Error::manifest(message), severity: Severity::Error }
    }

    pub(super) fn in_file(file: &Path, message: impl Into<String>) -> Self {
        Self { file: Some(file.to_owned()), ..Self::new(message) }
    }

    pub(super) fn at(place: &Place, message: impl Into<String>) -> Self {
        let error = Error::manifest(message).quote(place.quote());
        Self { file: place.document.file.clone(), error, severity: Severity::Error }
    }

    pub(super) fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.error.help = help.into();
        self
    }

    pub(super) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }

    pub fn position(&self) -> Option<Position> {
        let quote = self.error.quote.as_ref()?;
        let column = 1 + quote.text[..quote.underline.start].chars().count();
        Some(Position { line: quote.line, column })
    }

    /// The place, the message and the help, without the quoted line.
    pub fn one_line(&self) -> String {
        let place = match (&self.error.quote, &self.file) {
            (Some(quote), Some(_)) => format!("{}:{}: ", quote.file, quote.line),
            (Some(quote), None) => format!("{}: ", quote.file),
            (None, _) => String::new(),
        };
        let help = self.error.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{place}{self}{help}")
    }
}

impl Diagnostic for Fault {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Diagnostic::help(&self.error)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.error.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.error.labels()
    }
}

/// Every fault found, by file and line. As a diagnostic it is the first, with the rest related.
#[derive(Clone, Debug)]
pub struct Faults(Vec<Fault>);

impl Faults {
    pub(super) fn new(mut faults: Vec<Fault>) -> Self {
        faults
            .sort_by_cached_key(|fault| (fault.is_warning(), fault.file.clone(), fault.position()));
        Self(faults)
    }
}

impl IntoIterator for Faults {
    type Item = Fault;
    type IntoIter = std::vec::IntoIter<Fault>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.first().map_or(Ok(()), |first| first.fmt(formatter))
    }
}

impl std::error::Error for Faults {}

impl Diagnostic for Faults {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        self.0.first()?.help()
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.0.first()?.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.0.first()?.labels()
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn Diagnostic> + '_>> {
        Some(Box::new(self.0.iter().skip(1).map(|fault| fault as &dyn Diagnostic)))
    }
}

impl From<&Faults> for Error {
    fn from(faults: &Faults) -> Self {
        let mistakes = faults.0.iter().filter(|fault| !fault.is_warning());
        Self::manifest(mistakes.map(|fault| fault.one_line()).collect::<Vec<_>>().join("\n"))
    }
}
