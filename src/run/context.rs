//! What every step of a run has at hand.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Progress;
use super::link::{Database, Link};
use crate::error::{Blame, Error, Result};
use crate::manifest::{self, Job};
use crate::sort::{Sorter, Spill};
use crate::source::TempDir;
use crate::table::{self, Table};
use crate::target::Description;

#[derive(Clone, Default)]
pub struct Options {
    /// Check and plan, and write nothing.
    pub dry_run: bool,
    /// Go through the load with its statements printed instead of run.
    pub print_sql: bool,
    /// Forget what the ledger records.
    pub restart: bool,
    /// A table that has lost its rows takes every file again, old or new.
    pub refills: bool,
    /// This job's share of the connections, where several run at once.
    pub max_writers: Option<usize>,
    /// Set this to end the run cleanly.
    pub stop: Arc<AtomicBool>,
}

impl Options {
    pub(super) fn writes(&self) -> bool {
        !self.dry_run && !self.print_sql
    }

    /// No statement is run, and none is printed either.
    pub(super) fn only_checks(&self) -> bool {
        self.dry_run && !self.print_sql
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a Job,
    pub options: &'a Options,
    pub database: &'a Database<'a>,
    pub description: &'a Description,
    pub progress: &'a Progress,
}

impl<'a> Context<'a> {
    pub fn table(&self) -> &'a Table {
        &self.description.table
    }

    /// How much of `load.memory` holds rows for sorting. The rest is for splits and units.
    pub fn sort_memory(&self) -> usize {
        self.job.load.memory / 10 * 7
    }

    pub fn sorter(&self, memory: usize) -> Sorter {
        Sorter::new(memory, self.spill())
    }

    pub fn spill(&self) -> Spill {
        Spill { folder: TempDir::of(self.job), expected_bytes: 0 }
    }
}

pub fn temp_error(error: std::io::Error) -> Error {
    Error::system(format!("cannot use the temporary folder: {error}"))
        .help("free some space, or name another folder in load.temp_dir")
}

/// The job's table, if it exists.
pub fn describe(job: &Job, link: &mut Link<'_>) -> Result<Option<Description>> {
    let description = link.retry(|session| session.describe(&job.target.table))?;
    description.map(|description| checked(job, description)).transpose()
}

/// The job's table, made by `target.create` if it is missing.
pub fn describe_or_create(
    job: &Job,
    options: &Options,
    link: &mut Link<'_>,
) -> Result<Description> {
    if let Some(description) = describe(job, link)? {
        return Ok(description);
    }
    let name = &job.target.table;
    let Some(create) = &job.target.create else { return Err(no_such_table(job, link)) };
    let in_create =
        |error: Error| Error { message: format!("target.create: {}", error.message), ..error };
    if options.writes() || options.print_sql {
        let created = link.retry(|session| match session.describe(name)? {
            Some(_) => Ok(()),
            // Another shard or job may be creating it too.
            None => session
                .run_script(create)
                .or_else(|fault| session.describe(name)?.map(drop).ok_or(fault)),
        });
        link.close();
        created.map_err(|error| match error.blame {
            Blame::System | Blame::Manifest => in_create(error),
            _ => error,
        })?;
    }
    if options.writes() {
        let other = || Error::manifest(format!("target.create does not create the table {name}"));
        return describe(job, link)?.ok_or_else(other);
    }
    let description =
        link.retry(|session| session.describe_unmade(name, create)).map_err(in_create)?;
    let unknown = || {
        Error::manifest(format!(
            "the table {name} does not exist yet, and cannot be tried out as a temporary one"
        ))
        .help("create it, or run the job without --dry-run and --print-sql")
    };
    checked(job, description.ok_or_else(unknown)?)
}

fn checked(job: &Job, description: Description) -> Result<Description> {
    table::check_rules(&description.table, job)?;
    Ok(description)
}

pub fn no_such_table(job: &Job, link: &mut Link<'_>) -> Error {
    let manifest::Target { database, table, .. } = &job.target;
    let names = link.retry(|session| session.table_names()).unwrap_or_default();
    let help = match manifest::closest(table, &names) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "create it, or give its CREATE TABLE statement in target.create".to_owned(),
    };
    Error::manifest(format!("there is no table {table} in the database {database}")).help(help)
}
