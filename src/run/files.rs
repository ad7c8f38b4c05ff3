//! Loads that loadrun reads itself. A round checks one load and hands over its steps.

use std::time::Instant;

use super::life_cycle::{self, Ending, Performer};
use super::staging::{self, Staging};
use super::write::{Load, RowWriter};
use super::{
    FileStatus, Report, Run, admission, archive, counted, delivery, difference, losses, resume,
    tablespace,
};
use crate::error::Result;
use crate::ledger::Ledger;
use crate::manifest::{ColumnFeed, Job, Method};
use crate::plan::rerun;
use crate::plan::{self, Strategy, WritePlan};
use crate::scan::{Goal, Input, Known};
use crate::source::{self, SourceFile};

pub fn load(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    perform: Performer,
    report: &mut Report,
) -> Result<()> {
    if run.job.load.method == Method::Tablespace {
        tablespace::open(run, ledger, report)?;
    }
    let strategy = staging::strategy(run, &mut ledger.link, None)?;
    let mut files = archive::waiting_files(run.job)?;
    source::wait_until_still(&mut files)?;
    let is_between_deliveries = files.is_empty() && run.job.source.archive.is_some();
    if !is_between_deliveries {
        source::check_delivery(run.job, &files)?;
    }
    match run.job.load.mode.only_adds() {
        true => add(run, ledger, &files, perform, report),
        false if is_between_deliveries => Ok(()),
        false => replace(run, ledger, &files, strategy, perform, report),
    }
}

/// Finishes the unfinished load, and then takes what is new.
fn add(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    files: &[SourceFile],
    perform: Performer,
    report: &mut Report,
) -> Result<()> {
    let is_void = losses::look(run, ledger)?;
    if run.restart {
        resume::give_up(run, &mut ledger.state, files)?;
    }
    while let Some(record) = &ledger.state.summary.load {
        let done: u64 = ledger.state.units().iter().map(|unit| unit.span.stored.rows).sum();
        if ledger.state.units().is_empty() && !record.before_has_run {
            ledger.state.forget_load();
            break;
        }
        let job = with_recorded_constants(run, ledger);
        let run = Run { job: &job, ..run };
        run.progress().event(format!("resuming a load that has written {}", counted(done, "row")));
        if let Some(load) = resume::check(run, ledger, files)?
            && let Ending::NotTaken = write(run, ledger, load, Strategy::Units, perform, report)?
        {
            return Ok(());
        }
    }
    match delivery::check(run, ledger, files, is_void, report)? {
        Some(load) => write(run, ledger, load, Strategy::Units, perform, report).map(drop),
        None => ledger.save(),
    }
}

/// Every run takes every file. Only a staging table outlives a run that was cut off.
fn replace(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    files: &[SourceFile],
    mut strategy: Strategy,
    perform: Performer,
    report: &mut Report,
) -> Result<()> {
    let Some(candidates) = delivery::all_complete(run, files, report)? else { return Ok(()) };
    let names = ledger.state.planned().iter().map(|file| &file.version.name);
    if run.restart || !names.eq(files.iter().map(|file| &file.name)) {
        ledger.state.forget_load();
    }
    if !ledger.state.units().is_empty()
        && (strategy != Strategy::Staged || !Staging::new(run).is_reusable(&mut ledger.link)?)
    {
        ledger.state.forget_units();
    }
    source::check_checksums(run.job, files)?;
    let (inputs, known): (Vec<_>, _) = (files.iter().map(Input::whole).collect(), Known::default());
    loop {
        let history = ledger.state.history();
        let goal =
            Goal { keeps_rows: run.keeps_rows, history, known: Some(&known), reads_all: false };
        let checked = crate::scan::check(run.scan(), &inputs, &goal)?;
        if checked.is_partial || checked.changed_units.is_empty() {
            let plan = |(file, checked): (_, &crate::scan::CheckedFile)| {
                let print = &checked.fingerprint;
                (rerun::plan(file, print, None, print.whole), FileStatus::New)
            };
            let files = candidates.iter().zip(&checked.files).map(plan).collect();
            if ledger.state.units().is_empty() {
                strategy = plan::for_input(run.facts(), strategy, &checked);
            }
            let before = report.clone();
            let Ending::CannotSwap(obstacle) =
                write(run, ledger, Load { checked, files }, strategy, perform, report)?
            else {
                return Ok(());
            };
            *report = before;
            strategy = staging::strategy(run, &mut ledger.link, Some(obstacle))?;
        }
        ledger.state.forget_units();
    }
}

/// Plans a checked load, and hands over its steps.
fn write(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    mut load: Load,
    mut strategy: Strategy,
    perform: Performer,
    report: &mut Report,
) -> Result<Ending> {
    let first_report = report.add_reading(run, &load);
    let admitted = admission::admit(run, ledger, &mut load, report).inspect_err(|_| {
        // The marker must not vouch for a delivery that was refused.
        let _ = life_cycle::remove_done_file(run.job);
    })?;
    report.add_rejects(first_report, &load.checked.bad_rows);
    let (adds, imports) =
        (run.job.load.mode.only_adds(), run.job.load.method == Method::Tablespace);
    let mut may_stage = admitted.is_collision_free && !run.restart;
    loop {
        let is_empty = ledger.link.retry(|session| session.is_empty(run.table()))?;
        // What is left of a load that has rows in the table goes by statements, whatever the method.
        let is_new = ledger.state.units().is_empty();
        if adds && is_new && imports && load.checked.rows > 0 {
            if !is_empty && run.job.load.before.is_empty() {
                return Err(plan::tablespace::has_rows(run.table()));
            }
            strategy = Strategy::Imported;
        }
        if strategy == Strategy::Imported {
            tablespace::check_defaults(run, &mut ledger.link, &load.checked)?;
        }
        let mut unstaged_report = None;
        if may_stage
            && is_new
            && is_empty
            && plan::stages_first_load(run.facts(), &load.checked)
            && staging::foresee(run, &mut ledger.link)?.is_none()
        {
            (strategy, unstaged_report) = (Strategy::Staged, Some(report.clone()));
        }
        let rows_staged = ledger.state.units().iter().map(|unit| unit.span.stored.rows).sum();
        let approach = difference::approach(
            run,
            &mut ledger.link,
            &load,
            (&mut strategy, is_empty, rows_staged),
            report,
        )?;
        let plan =
            WritePlan::new(run.facts(), strategy, &load.checked, is_empty, approach.compares)?;
        let staged = (!is_new).then_some(&*run.description.deferrable_indexes);
        let steps =
            plan::steps(run.job, &ledger.state.summary, &plan.strategy, &plan.deferred, staged);
        let mut writer =
            RowWriter::new(run, load, plan, admitted, first_report, approach.difference);
        let start = Instant::now();
        let ending = perform(run, ledger, &steps, Some(&mut writer), report)?;
        match ending {
            Ending::CannotSwap(obstacle) if let Some(before) = unstaged_report => {
                run.progress().event(format!("writing to the table itself, since {obstacle}"));
                ledger.state.forget_units();
                (*report, load) = (before, writer.into_load());
                // Each row's memory was given back as it went to the staging table.
                let goal = Goal { keeps_rows: run.keeps_rows, ..Goal::default() };
                load.checked = crate::scan::check(run.scan(), &load.checked.inputs, &goal)?;
                (strategy, may_stage) = (Strategy::Units, false);
                continue;
            }
            Ending::CannotSwap(ref obstacle) if adds => {
                plan::strategy(run.facts(), Some(obstacle.clone()))?;
            }
            Ending::Done if (is_empty || !adds) && !approach.compares => {
                tablespace::advise(
                    run,
                    &mut ledger.link,
                    writer.checked(),
                    start.elapsed(),
                    report,
                );
            }
            _ => {}
        }
        return Ok(ending);
    }
}

/// The rows of one load all get the same constants, though a variable may have moved on.
fn with_recorded_constants(run: Run<'_>, ledger: &Ledger<'_>) -> Job {
    let mut job = run.job.clone();
    for (name, old) in ledger.state.summary.load.iter().flat_map(|load| &load.constants) {
        let rule = job.columns.iter_mut().find(|rule| rule.name == *name);
        if let Some(Some(ColumnFeed::Constant(value))) = rule.map(|rule| &mut rule.feed)
            && value != old
        {
            run.progress()
                .event(format!("columns.{name}.value stays {old:?} until that load is finished"));
            value.clone_from(old);
        }
    }
    job
}
