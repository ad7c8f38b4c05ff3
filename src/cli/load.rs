//! `loadrun JOB...`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub use super::meter::Verbosity;
use super::overrides::OverrideArgs;
use super::{meter, output, signals, summary};
use crate::error::Error;
use crate::manifest::{self, Job, Overrides};
use crate::run::{self, Report};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests to run, or folders of them
    #[arg(value_name = "JOB", required = true)]
    jobs: Vec<PathBuf>,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Clone, Default, clap::Args)]
pub struct Reporting {
    /// Connect and check every row, but write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the statements of the load instead of running them
    #[arg(long)]
    pub print_sql: bool,
    /// Forget what the ledger records; no rows are deleted
    #[arg(long)]
    pub restart: bool,
    /// Print one JSON object per job on standard output
    #[arg(long)]
    pub json: bool,
    /// Print nothing when all is well
    #[arg(long, short, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Say more: every file, the plan and each retry
    #[arg(long, short)]
    pub verbose: bool,
}

impl Reporting {
    fn verbosity(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        }
    }
}

pub fn run(Args { jobs, overrides, reporting }: Args) -> ExitCode {
    let overrides = overrides.into();
    let manifests = match manifest::find(&jobs) {
        Ok(manifests) => manifests,
        Err(faults) => return exit_code(&[refuse(&jobs[0], faults, &reporting)]),
    };
    let run = |path: &PathBuf| match manifest::load(path, &overrides) {
        Ok(loaded) => {
            loaded.warnings.into_iter().for_each(output::diagnostic);
            run_job(&loaded.job, &reporting)
        }
        Err(faults) => refuse(path, faults, &reporting),
    };
    exit_code(&manifests.iter().map(run).collect::<Vec<_>>())
}

/// The first failure's.
fn exit_code(reports: &[Report]) -> ExitCode {
    let error = reports.iter().find_map(|report| report.error.as_ref());
    ExitCode::from(error.map_or(0, |error| error.blame as u8))
}

fn refuse(path: &Path, faults: manifest::Faults, reporting: &Reporting) -> Report {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let report = Report::failed(&name, Error::from(&faults));
    output::diagnostic(faults);
    if reporting.json {
        output::json(&report);
    }
    report
}

/// Runs one job, showing its progress and its summary.
pub fn run_job(job: &Job, reporting: &Reporting) -> Report {
    let Reporting { dry_run, print_sql, restart, json, .. } = *reporting;
    let options =
        run::Options { dry_run, print_sql, restart, max_writers: None, stop: signals::stop_flag() };
    let verbosity = reporting.verbosity();
    let report = meter::metered(&job.name, verbosity, |progress| run::run(job, &options, progress));
    meter::above_bars(|| {
        if json {
            output::json(&report);
        }
        // Standard output stays fit for a pipe.
        let print = if json || print_sql { output::err } else { output::out };
        if verbosity > Verbosity::Quiet && (report.error.is_none() || report.rows_loaded > 0) {
            print(summary::text(&report, verbosity));
        }
        summary::print_troubles(&report, verbosity);
    });
    report
}

/// The job of a command that takes one manifest, or the exit code after its faults are printed.
pub(super) fn one_job(path: &Path, overrides: OverrideArgs) -> Result<Job, ExitCode> {
    let loaded = manifest::load(path, &Overrides::from(overrides)).map_err(|faults| {
        output::diagnostic(faults);
        ExitCode::from(crate::error::Blame::Manifest as u8)
    })?;
    Ok(loaded.job)
}
