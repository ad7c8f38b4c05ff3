//! `loadrun adb-import`.

use std::ffi::OsString;
use std::process::ExitCode;

use super::load::{Reporting, run_job};
use super::{output, signals};
use crate::error::{Error, Result};
use crate::legacy::{self, Import};
use crate::manifest::Job;
use crate::run::counted;
use crate::target::{self, Outcome, Session};

// Old scripts search for these.
const SUCCESS: &str = "all import finished successfully";
const FAILURE: &str = "all import finished with ERROR!";

/// Load files with the flags of adb-import-tool.jar
#[derive(clap::Args)]
#[command(disable_help_flag = true, after_help = format!("The jar's flags, and what they set:\n{}", legacy::flag_list()))]
pub struct Args {
    /// As for the jar: -hHOST -P3306 -uUSER -pPASSWORD -DDATABASE -tTABLE -fPATH
    // Clap does not read these: it quotes what it cannot place, which may be the password.
    #[arg(value_name = "FLAGS", allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
}

pub fn run(args: Args) -> ExitCode {
    let words: Result<Vec<_>, _> = args.words.into_iter().map(OsString::into_string).collect();
    let words = words.map_err(|_| Error::manifest("an argument is not Unicode text"));
    let code = match words.and_then(|words| legacy::import(&words)) {
        Ok(import) => load(&import),
        Err(error) => output::fail(error),
    };
    output::out(if code == ExitCode::SUCCESS { SUCCESS } else { FAILURE });
    code
}

fn load(import: &Import) -> ExitCode {
    let Import { job, only_prints, .. } = import;
    let restart = import.restart || *only_prints;
    // Old scripts empty the table and expect every file to load again, new ones or not.
    let reporting =
        Reporting { print_sql: *only_prints, restart, refills: true, ..Reporting::default() };
    let report = run_job(job, &reporting);
    if let Some(error) = report.error {
        return ExitCode::from(error.blame as u8);
    }
    if import.prints_row_count {
        let table = output::visible(&job.target.table);
        match ask(job, |session| count_rows(session, &job.target.table)) {
            Ok(rows) => output::out(format!("{table} has {}", counted(rows, "row"))),
            Err(error) => output::err(format!("the rows of {table} cannot be counted: {error}")),
        }
    }
    ExitCode::SUCCESS
}

fn ask<T>(job: &Job, question: impl FnOnce(&mut dyn Session) -> Outcome<T>) -> Result<T> {
    let target =
        target::connect(job, target::Options { stop: signals::stop_flag(), printer: None })?;
    Ok(question(&mut *target.open(0)?)?)
}

fn count_rows(session: &mut dyn Session, table: &str) -> Outcome<u64> {
    let mut rows = 0;
    if let Some(description) = session.describe(table)? {
        session.scan(&description.table, &[0], &mut |_| {
            rows += 1;
            Ok(())
        })?;
    }
    Ok(rows)
}
