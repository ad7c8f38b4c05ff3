//! What the ledger says of a job.

use std::sync::Arc;

use serde::Serialize;

use super::Progress;
use super::context::Options;
use super::ledger::{self, Memory};
use super::link::Database;
use crate::error::Result;
use crate::manifest::Job;

#[derive(Debug, Serialize)]
pub struct JobStatus {
    pub job: String,
    pub table: String,
    pub running: bool,
    pub last_run: Option<ledger::Runner>,
    pub last_error: Option<String>,
    pub last_load: Option<ledger::Finished>,
    pub files: Vec<LoadedFile>,
    pub unfinished: Option<Unfinished>,
    /// Indexes that the next run will build.
    pub dropped_indexes: Vec<String>,
    pub after_is_due: bool,
}

#[derive(Debug, Serialize)]
pub struct LoadedFile {
    pub path: String,
    pub rows: u64,
    pub rows_rejected: u64,
    pub loaded_at: jiff::Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Unfinished {
    pub files: Vec<String>,
    pub rows: u64,
    pub rows_written: u64,
}

pub fn status(job: &Job, options: &Options, progress: &Arc<Progress>) -> Result<JobStatus> {
    let database = Database::connect(job, options, progress)?;
    let Memory { state, files, planned, units, .. } = Memory::read(job, &mut database.link(0))?;
    let file = |version: ledger::Version| LoadedFile {
        path: version.name,
        rows: version.content.records,
        rows_rejected: version.rejected,
        loaded_at: version.loaded_at,
    };
    let mut files: Vec<_> = files.into_values().map(file).collect();
    files.sort_by(|a, b| {
        (a.loaded_at.as_second(), &a.path).cmp(&(b.loaded_at.as_second(), &b.path))
    });
    let new_rows = |file: &ledger::Planned| {
        file.content.records - file.loaded.as_ref().map_or(0, |old| old.content.records)
    };
    Ok(JobStatus {
        job: job.name.clone(),
        table: job.target.table.clone(),
        running: database.retry(true, || database.target.is_locked(&ledger::job_key(job)))?,
        last_run: state.last_run,
        last_error: state.last_error,
        last_load: state.last_load,
        files,
        unfinished: state.load.map(|_| Unfinished {
            rows: planned.iter().map(new_rows).sum(),
            files: planned.into_iter().map(|file| file.name).collect(),
            rows_written: units.iter().map(|unit| unit.stored.rows).sum(),
        }),
        dropped_indexes: state.dropped_indexes.into_iter().map(|index| index.definition).collect(),
        after_is_due: state.after_is_due,
    })
}
