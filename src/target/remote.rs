//! What a database offers if its cluster can read a source itself.
//!
//! `run::remote` drives this. It lists the files, keeps the ledger, stages and swaps, compares the
//! counts, and masks the keys in every fault. In a rehearsal it calls only `offer`, `prepare`,
//! `start` and `clean_up`, with stand-ins for the keys.

use super::{Description, Outcome};
use crate::error::Result;
use crate::manifest::{Format, Job};
use crate::source::StoreAccess;
use crate::table::Mapping;

/// Sources of one shape, on their way into a table.
#[derive(Clone, Copy)]
pub struct Import<'a> {
    /// For the mode, the dialect in `source`, and the settings in `server`.
    pub job: &'a Job,
    pub description: &'a Description,
    /// The table's own name, or its staging table's.
    pub table: &'a str,
    /// Whole objects such as `oss://bucket/key`, or what only the cluster can list, as the manifest
    /// spells it: `gsfs://…` and `maxcompute://…`.
    pub urls: &'a [String],
    pub shape: &'a Shape,
    pub access: &'a StoreAccess,
    pub names: ImportNames<'a>,
    /// Nothing has gone into the staging table yet.
    pub starts_staging: bool,
    /// An earlier attempt got some of these rows in.
    pub is_repeat: bool,
}

/// Both are lower-case letters, digits and `_`, and at most 50 characters.
#[derive(Clone, Copy)]
pub struct ImportNames<'a> {
    /// Starts the name of whatever an import creates. It is the same in every run of the job.
    pub stem: &'a str,
    /// Tells this attempt from all others. The ledger has it before the attempt starts.
    pub ticket: &'a str,
}

/// How the sources are written, as their first rows show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub format: Format,
    pub mapping: Mapping,
    pub delimiter: Option<Vec<u8>>,
    /// The lines before the first row, with the header.
    pub skipped_lines: usize,
    /// The first row ends in a carriage return and a line feed.
    pub has_crlf: bool,
}

/// How a database would run an import.
#[derive(Clone, Debug)]
pub struct Offer {
    /// For the plan, such as `SUBMIT JOB from an OSS external table`.
    pub how: String,
    /// For the plan: what the server judges in loadrun's place, such as `types`.
    pub servers_checks: Vec<&'static str>,
    /// How many URLs one import takes.
    pub most_urls: usize,
    pub recovery: Recovery,
    /// In `replace`, the import itself takes the place of old rows, so there is no staging table.
    pub overwrites: bool,
}

/// What becomes of an import that is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    /// It runs within the session's transaction, and commits with its ledger entry.
    Rollback,
    /// Rows may stay, but running it again doubles none.
    Repeat,
    /// Rows may stay, and only the table's count tells.
    Count,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportState {
    /// With the server's word for it.
    Running(String),
    /// `rows` is how many the server says it took, if that can be trusted.
    Finished {
        rows: Option<u64>,
    },
    Failed(String),
    /// The server knows nothing of the ticket: it never started, or has ended without a trace.
    Unknown,
}

/// A row that the server set aside.
#[derive(Clone, Debug, Default)]
pub struct ErrorRow {
    pub file: String,
    pub line: Option<u64>,
    /// As the file has it, if the server keeps that.
    pub text: Option<Vec<u8>>,
    pub reason: String,
}

pub trait Remote {
    /// Refuses, with the reason, an import that the database cannot do exactly. Changes nothing.
    fn offer(&mut self, import: Import<'_>) -> Outcome<Offer>;

    /// Creates what the import reads from, and makes the checks that can precede a write. Returns
    /// how many rows the sources have, bad ones included, if the server can tell.
    fn prepare(&mut self, import: Import<'_>) -> Outcome<Option<u64>>;

    /// Runs the import to its end, or submits it. An interrupt must end a statement that waits.
    fn start(&mut self, import: Import<'_>) -> Outcome<ImportState>;

    /// Asks after an attempt, which may be an earlier run's.
    fn poll(&mut self, _names: ImportNames<'_>) -> Outcome<ImportState> {
        Ok(ImportState::Unknown)
    }

    fn cancel(&mut self, _names: ImportNames<'_>) -> Outcome<()> {
        Ok(())
    }

    /// Says what is amiss if a finished attempt did not run in the way that the job asks for.
    fn audit(&mut self, _job: &Job, _names: ImportNames<'_>) -> Outcome<Option<String>> {
        Ok(None)
    }

    /// Visits the rows that a finished attempt set aside.
    fn error_rows(
        &mut self,
        _names: ImportNames<'_>,
        _visit: &mut dyn FnMut(ErrorRow) -> Result<()>,
    ) -> Outcome<()> {
        Ok(())
    }

    fn count_rows(&mut self, table: &str) -> Outcome<u64>;

    /// Removes what any import with this stem has created, since it holds keys. Can be repeated.
    fn clean_up(&mut self, stem: &str) -> Outcome<()>;
}
