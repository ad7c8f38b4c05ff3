//! One run of a job: finish what earlier runs left, then load what is new.

use std::sync::Arc;
use std::time::Instant;

use super::context::{self, Context, Options};
use super::ledger::{self, Changes, Ledger, Memory};
use super::link::{Database, Link};
use super::load::Ending;
use super::plan::{self, Strategy};
use super::report::{FileReport, Report, counted};
use super::staging::Staging;
use super::{Phase, Progress, select, shards};
use crate::error::{Blame, Error, Result};
use crate::manifest::{ColumnFeed, Job, Mode};
use crate::source::{self, SourceFile};
use crate::target::Probe;

/// The most rows that are looked for in the table to see whether an unfinished load is still there.
const UNIT_PROBES: usize = 32;

pub fn run(job: &Job, options: &Options, progress: &Arc<Progress>) -> Report {
    let start = Instant::now();
    let mut report =
        Report { job: job.name.clone(), table: job.target.table.clone(), ..Report::default() };
    let outcome = connect_and_run(job, options, progress, &mut report);
    report.rows_skipped = report.rows_read - report.rows_loaded - report.rows_rejected;
    if let Err(error) = outcome {
        report.fail(error);
    }
    report.seconds = start.elapsed().as_secs_f64();
    report.phases =
        progress.finish().into_iter().map(|(phase, time)| (phase, time.as_secs_f64())).collect();
    if report
        .phases
        .iter()
        .any(|&(phase, seconds)| phase == Phase::Reading && seconds > report.seconds / 2.0)
    {
        report.limited_by = Some("reading");
    }
    report
}

fn connect_and_run(
    job: &Job,
    options: &Options,
    progress: &Arc<Progress>,
    report: &mut Report,
) -> Result<()> {
    let database = Database::connect(job, options, progress)?;
    report.server = Some(database.target.server().name.clone());
    if options.writes() && !database.retry(true, || database.target.lock(&ledger::job_key(job)))? {
        return Err(ledger::busy(&job.name));
    }
    let mut link = database.link(0);
    let description = context::describe_or_create(job, options, &mut link)?;
    let (ledger, memory) = match options.writes() {
        true => Ledger::claim(job, &mut link)?,
        false => Ledger::rehearse(job, &mut link)?,
    };
    let context =
        Context { job, options, database: &database, description: &description, progress };
    let mut runner = Runner { context, link, ledger: &ledger, memory, report, obstacle: None };
    runner.run().map_err(|error| runner.tidy_up(error))
}

pub(super) struct Runner<'a> {
    pub context: Context<'a>,
    pub link: Link<'a>,
    pub ledger: &'a Ledger,
    pub memory: Memory,
    pub report: &'a mut Report,
    /// The way to replace the table, once a swap has proved impossible.
    pub obstacle: Option<Strategy>,
}

impl Runner<'_> {
    fn run(&mut self) -> Result<()> {
        let Context { job, options, .. } = self.context;
        shards::check(self.context)?;
        if shards::check_division(self.context, &mut self.link, &self.memory)? {
            self.ledger.record_division(job, &mut self.link)?;
        }
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let state = &mut self.memory.state;
        state.last_run = Some(ledger::Runner {
            host,
            process: std::process::id(),
            started: jiff::Timestamp::now(),
        });
        state.last_error = None;
        self.save(Changes::state(&self.memory.state))?;
        if options.restart {
            self.restart()?;
        }
        let replaces = job.load.mode == Mode::Replace;
        if self.memory.state.load.as_ref().is_some_and(|load| load.replaces != replaces) {
            self.abandon_load()?;
        }
        if self.memory.state.load.is_none() {
            self.settle_debts()?;
        }

        if self.run_on_cluster(self.context)? {
            return self.write_done_file();
        }
        let strategy = plan::strategy(self.context, &mut self.link)?;
        let mut files = source::list(job)?;
        source::wait_until_still(&mut files)?;
        source::check_delivery(job, &files)?;
        match replaces {
            true => self.replace(&files, strategy)?,
            false => self.add(&files)?,
        }
        self.write_done_file()
    }

    fn replace(&mut self, files: &[SourceFile], strategy: Strategy) -> Result<()> {
        let staging = Staging::new(self.context, self.ledger);
        let has_same_files = self
            .memory
            .planned
            .iter()
            .map(|file| &file.name)
            .eq(files.iter().map(|file| &file.name));
        if self.memory.state.load.is_some() && !has_same_files {
            self.abandon_load()?;
        }
        if !self.memory.units.is_empty()
            && (strategy != Strategy::Staged || !staging.is_reusable(&mut self.link)?)
        {
            self.forget_units()?;
        }
        if strategy != Strategy::Staged && self.context.options.writes() {
            staging.clear(&mut self.link)?;
        }
        let inputs = select::everything(files).inputs;
        while let Ending::MustStartOver =
            self.load(self.context, &inputs, self.obstacle.clone().unwrap_or(strategy.clone()))?
        {
            self.forget_units()?;
        }
        Ok(())
    }

    /// The modes that load only what is new.
    fn add(&mut self, files: &[SourceFile]) -> Result<()> {
        let context = self.context;
        let probes = self.memory.state.probes.concat();
        let mut is_void = self.has_lost(&probes)?;
        let unit_probes: Vec<_> =
            self.memory.units.iter().filter_map(|unit| unit.probe.clone()).collect();
        let step = unit_probes.len().div_ceil(UNIT_PROBES).max(1);
        if self.has_lost(&unit_probes.into_iter().step_by(step).collect::<Vec<_>>())? {
            context.progress.event(
                "the rows of the unfinished load are gone from the table, so it starts again",
            );
            self.forget_units()?;
        }
        if let Some(load) = &self.memory.state.load {
            // `load.before` may be what emptied the table.
            is_void &= !load.before_has_run;
            if self.memory.units.is_empty() && !load.before_has_run {
                self.abandon_load()?;
            } else {
                is_void &= !self.resume(files)?;
            }
        }
        if !context.options.writes() && self.report.rows_read > 0 {
            return Ok(());
        }

        let mut selection = select::select(context, files, &self.memory)?;
        if is_void {
            let table = &context.table().name;
            if selection.has_old_rows && selection.has_new_rows && !context.options.refills {
                return Err(Error::input(format!(
                    "{table} has lost the rows that were loaded, and there are both old and \
                     new files"
                ))
                .help(
                    "to load them all, use --restart; if others empty the table between runs, \
                     set load.drained = true",
                ));
            }
            context.progress.event(format!(
                "{table} has lost the rows that were loaded, so all files count as new"
            ));
            let changes = self.memory.forget_rows();
            self.save(changes)?;
            selection = select::everything(files);
        }
        selection.obstacle.map_or(Ok(()), Err)?;

        let resumed: std::collections::HashSet<_> =
            self.report.files.iter().map(|file| file.path.clone()).collect();
        for (file, status) in
            selection.skipped.into_iter().filter(|(file, _)| !resumed.contains(&file.name))
        {
            let (path, bytes) = (file.name, file.size);
            self.report.files.push(FileReport {
                path,
                status,
                rows_read: 0,
                rows_rejected: 0,
                bytes,
                taken: Vec::new(),
            });
        }
        // Only `append` knows files by their rows, so only it can do without their names.
        let knows_rows = context.job.load.mode == Mode::Append && !context.job.source.allow_copies;
        let gone = if knows_rows { select::gone(context, files, &self.memory) } else { Vec::new() };
        if !selection.noted.is_empty() || !gone.is_empty() {
            let mut changes = Changes::default();
            gone.iter().for_each(|name| self.memory.retire(name, &mut changes));
            for version in selection.noted {
                self.memory.record(version, knows_rows, &mut changes);
            }
            self.save(changes)?;
        }
        if !selection.inputs.is_empty() {
            self.load(context, &selection.inputs, Strategy::Direct)?;
        }
        self.settle_debts()
    }

    /// Finishes the unfinished load. `false` if it had to be given up.
    fn resume(&mut self, files: &[SourceFile]) -> Result<bool> {
        let merges = self.context.job.load.mode != Mode::Append;
        let inputs = match select::resumed(self.context, files, &self.memory.planned) {
            Ok(inputs) => inputs,
            Err(error)
                if error.blame == Blame::Input && (merges || self.memory.units.is_empty()) =>
            {
                self.context.progress.event(format!("{}; that load is given up", error.message));
                self.abandon_load()?;
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        // A refused row is tried again, which in a merge could undo a later row with its key.
        if merges && self.memory.units.iter().any(|unit| !unit.refused.is_empty() || unit.in_doubt)
        {
            self.forget_units()?;
        }
        let done: u64 = self.memory.units.iter().map(|unit| unit.stored.rows).sum();
        self.context
            .progress
            .event(format!("resuming a load that has written {}", counted(done, "row")));
        let job = self.job_with_recorded_constants();
        while let Ending::MustStartOver =
            self.load(Context { job: &job, ..self.context }, &inputs, Strategy::Direct)?
        {
            self.forget_units()?;
        }
        Ok(true)
    }

    /// The rows of one load all get the same constants, though a variable may have moved on.
    fn job_with_recorded_constants(&self) -> Job {
        let mut job = self.context.job.clone();
        let recorded = self
            .memory
            .state
            .load
            .iter()
            .filter(|_| !self.memory.units.is_empty())
            .flat_map(|load| &load.constants);
        for (name, old) in recorded {
            let rule = job.columns.iter_mut().find(|rule| rule.name == *name);
            if let Some(Some(ColumnFeed::Constant(value))) = rule.map(|rule| &mut rule.feed)
                && value != old
            {
                self.context.progress.event(format!(
                    "columns.{name}.value stays {old:?} until that load is finished"
                ));
                value.clone_from(old);
            }
        }
        job
    }

    fn has_lost(&mut self, probes: &[Probe]) -> Result<bool> {
        if probes.is_empty() || self.context.job.load.drained {
            return Ok(false);
        }
        let table = self.context.table();
        let mut probes = probes.to_vec();
        if self.context.job.shard.is_some() {
            // Another shard's rows may be much like this one's.
            probes.iter_mut().for_each(|probe| probe.needed = probe.cells.len());
        }
        self.link.retry(|session| {
            Ok(session.is_empty(&table.name)? || !session.holds_any(table, &probes)?)
        })
    }

    fn restart(&mut self) -> Result<()> {
        if let Err(error) = self.build_indexes() {
            if error.blame != Blame::Manifest {
                return Err(error);
            }
            self.context.progress.event(format!("{}; it is forgotten", error.message));
            self.memory.state.dropped_indexes.clear();
        }
        self.abandon_load()?;
        self.memory.state.after_is_due = false;
        let changes = self.memory.forget_rows();
        self.save(changes)
    }

    fn abandon_load(&mut self) -> Result<()> {
        let was_staged = self.memory.state.load.as_ref().is_some_and(|load| load.replaces);
        if was_staged && self.context.options.writes() {
            Staging::new(self.context, self.ledger).clear(&mut self.link)?;
        }
        let changes = self.memory.forget_load();
        self.save(changes)
    }

    /// The load goes on, but from its first row.
    fn forget_units(&mut self) -> Result<()> {
        self.memory.units.clear();
        self.memory.state.load.iter_mut().for_each(|load| load.layers.clear());
        self.save(Changes::state(&self.memory.state).without(&[ledger::UNITS]))
    }

    pub fn save(&mut self, changes: Changes) -> Result<()> {
        self.ledger.save(&mut self.link, &changes)
    }
}
