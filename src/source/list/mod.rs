//! `source.paths` to the files that they match.

use super::SourceFile;
use crate::error::{Error, Result};
use crate::manifest::Job;

/// The job's files, in the order in which they load.
pub fn list(job: &Job) -> Result<Vec<SourceFile>> {
    let mut files = Vec::new();
    for path in &job.source.paths {
        let base = glob::Pattern::escape(&path.base.to_string_lossy());
        let pattern = std::path::Path::new(&base).join(&path.spelled);
        let matches = glob::glob(&pattern.to_string_lossy());
        for found in matches.map_err(|error| Error::manifest(error.to_string()))? {
            let found = found.map_err(|error| Error::input(error.to_string()))?;
            let mut file = SourceFile::local(&found)?;
            file.name = found.strip_prefix(&path.base).unwrap_or(&found).display().to_string();
            files.push(file);
        }
    }
    Ok(files)
}

/// The file that an earlier run recorded as `name`, if it is still there.
pub fn find(job: &Job, name: &str) -> Result<Option<SourceFile>> {
    Ok(list(job)?.into_iter().find(|file| file.name == name))
}
