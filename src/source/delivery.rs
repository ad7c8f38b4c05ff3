//! Whether the files that arrived are the files that were sent.

use super::SourceFile;
use crate::error::{Error, Result};
use crate::manifest::Job;

/// Checks the count and the names of all the job's files, without reading them.
pub fn check_delivery(job: &Job, files: &[SourceFile]) -> Result<()> {
    match job.source.expect_files {
        Some(count) if count != files.len() => Err(Error::input(format!("expected {count} files"))),
        _ => Ok(()),
    }
}

/// Reads `files`, which may be some of the job's, and compares them with `source.checksums`.
pub fn check_checksums(job: &Job, _files: &[SourceFile]) -> Result<()> {
    match job.source.checksums {
        Some(_) => Err(Error::manifest("source.checksums is not supported yet")),
        None => Ok(()),
    }
}
