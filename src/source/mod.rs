//! Globs, stores and compression to bytes, bytes to splits, and splits to records.

mod delimited;
mod delivery;
pub mod header;
mod list;
mod reader;
mod store;
pub mod text;

pub use delivery::{check_checksums, check_delivery};
pub use list::{find, list};
pub use reader::*;
pub use store::{Seekable, SourceFile, Stream, temp_dir, wait_until_still};

use self::delimited::{DelimitedExcerpts, DelimitedReader};
use crate::error::{Error, Result};
use crate::manifest::{Format, Job};
use crate::table::Table;

/// Opens a file in its format, and finds which of its fields feed which columns.
pub fn open(file: &SourceFile, job: &Job, table: &Table) -> Result<Box<dyn Reader>> {
    Ok(match file.format(job) {
        Format::Delimited => Box::new(DelimitedReader::open(file, job, table)?),
        other => return Err(Error::input(format!("{}: {other:?} is not read yet", file.name))),
    })
}

/// Opens a file again, to fetch rows by the offsets that [`open`] gave them.
pub fn excerpts(file: &SourceFile, job: &Job, table: &Table) -> Result<Box<dyn Excerpts>> {
    Ok(match file.format(job) {
        Format::Delimited => Box::new(DelimitedExcerpts::open(file, job, table)?),
        other => return Err(Error::input(format!("{}: {other:?} is not read yet", file.name))),
    })
}
