//! What a run did. `--json` prints this as it is.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::Phase;
use crate::error::{Blame, Error};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub job: String,
    pub status: Status,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    /// Loaded before, already in the table, or left out because the run failed or was dry.
    pub rows_skipped: u64,
    /// Stored bytes of the files that were read.
    pub bytes: u64,
    pub seconds: f64,
    pub files: Vec<FileReport>,
    pub table: String,
    pub server: Option<String>,
    /// How the rows were written, or would be.
    pub plan: Vec<String>,
    /// What was taken where the manifest is silent, beyond each file's own.
    pub taken: Vec<String>,
    #[serde(serialize_with = "as_map")]
    pub phases: Vec<(Phase, f64)>,
    pub limited_by: Option<&'static str>,
    pub advice: Vec<String>,
    pub reject_dirs: Vec<PathBuf>,
    #[serde(serialize_with = "as_message")]
    pub error: Option<Error>,
    /// The first bad rows, each quoted.
    #[serde(skip)]
    pub bad_rows: Vec<Error>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Loaded,
    #[default]
    NothingNew,
    DryRun,
    Failed,
    Busy,
    Interrupted,
    /// Not started, because a job that must come first did not succeed.
    HeldBack,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    pub path: String,
    pub status: FileStatus,
    pub rows_read: u64,
    pub rows_rejected: u64,
    pub bytes: u64,
    /// Its delimiter, header and skipped rows.
    pub taken: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    New,
    /// Only the rows after those loaded before are new.
    Grown,
    /// Part of a load that an earlier run began.
    Resumed,
    /// It, or a file before it, was edited.
    Reloaded,
    Unchanged,
    /// Its rows were loaded under another name, or as an earlier version.
    AlreadyLoaded,
}

impl Report {
    pub fn failed(job: &str, error: Error) -> Self {
        let mut report = Self { job: job.to_owned(), ..Self::default() };
        report.fail(error);
        report
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.status = match error.blame {
            Blame::Busy => Status::Busy,
            Blame::Interrupted => Status::Interrupted,
            _ => Status::Failed,
        };
        self.rows_skipped = self.rows_read.saturating_sub(self.rows_loaded + self.rows_rejected);
        self.error = Some(error);
    }
}

/// Such as `1 row` and `1,204 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match (count, noun.ends_with('x')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

fn as_map<S: Serializer>(phases: &[(Phase, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(phases.iter().copied())
}

fn as_message<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(|error| &error.message).serialize(serializer)
}
