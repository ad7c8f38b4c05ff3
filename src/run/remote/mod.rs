//! Loads that the cluster reads itself: `load.method = "server"`.
//!
//! | step | module |
//! |---|---|
//! | list the sources, find the new ones, and group them by shape | `sources` |
//! | run one import exactly once, or attach to it again | `attempt`, `transaction` |
//! | compare the row counts | `cluster` |
//! | save the rows that the server set aside | `error_rows` |
//! | what the ledger holds meanwhile | `record` |

mod attempt;
mod cluster;
mod error_rows;
mod record;
mod sources;
mod transaction;

pub use record::Importing;

use self::attempt::Importer;
use self::sources::{Batch, Source};
use super::context::Context;
use super::job::Runner;
use super::ledger::{self, Changes, Finished};
use super::plan::{self, Strategy};
use super::report::{FileStatus, Status};
use super::staging::Staging;
use super::{Phase, counted};
use crate::error::{Error, Result};
use crate::manifest::{Job, Method, Mode};
use crate::target::Offer;

impl Runner<'_> {
    /// Runs the job if it is one for the cluster, and says whether it was.
    pub(super) fn run_on_cluster(&mut self, context: Context<'_>) -> Result<bool> {
        let job = context.job;
        let is_wanted = job.load.method == Method::Server
            || job.source.paths.iter().any(|path| path.is_for_cluster());
        if !is_wanted && (keeps_partitions(job) || job.server.elastic_group.is_some()) {
            return Err(Error::manifest("[server] applies only when the cluster reads the source")
                .help("set load.method = \"server\", or remove those keys"));
        }
        if !is_wanted && self.memory.state.import.is_none() {
            return Ok(false);
        }
        let is_in_doubt = self.memory.state.import.iter().any(|load| load.attempt.is_some());
        let is_other_unfinished = !is_wanted && is_in_doubt && !context.options.restart
            || is_wanted && self.memory.state.load.is_some();
        if is_other_unfinished {
            return Err(Error::manifest("a load by another load.method is not finished")
                .help("finish it with that method, or use --restart; its rows stay in the table"));
        }
        if is_wanted && job.shard.is_some() {
            return Err(Error::manifest(
                "--shard cannot be used: the cluster divides the work itself",
            ));
        }
        let mut importer = Importer::new(self, context)?;
        let outcome = importer.run(is_wanted);
        let tidied = importer.tidy_up(outcome.as_ref().err());
        if let (Err(_), Err(error)) = (&outcome, &tidied) {
            context.progress.event(&error.message);
        }
        outcome.and(tidied).map(|()| is_wanted)
    }
}

impl Importer<'_, '_> {
    fn run(&mut self, is_wanted: bool) -> Result<()> {
        let context = self.context;
        let replaces = context.job.load.mode == Mode::Replace;
        let sources = if is_wanted { sources::list(context)? } else { Vec::new() };
        let listing = replaces.then(|| sources::digest(&sources));
        let is_stale =
            |load: &Importing| context.options.restart || !is_wanted || load.listing != listing;
        if self.runner.memory.state.import.as_ref().is_some_and(is_stale) {
            self.abandon()?;
        }
        if !is_wanted {
            return Ok(());
        }
        let strategy = plan::strategy(context, &mut self.runner.link)?;
        self.attach()?;

        let done = self.runner.memory.state.import.as_ref().map_or(0, |load| load.sources_done);
        let new = match replaces {
            true => sources.clone(),
            false => self.select(&sources)?,
        };
        // An import that was cut off is finished first, as it was.
        let cut_off = self.attempt().filter(|_| !replaces).map(|attempt| attempt.sources);
        let is_cut_off = |new: &Source| cut_off.iter().flatten().any(|old| old.name == new.name);
        let (first, rest) = new.into_iter().partition(is_cut_off);
        let mut shapes = sources::batches(context, first)?;
        shapes.extend(sources::batches(context, rest)?);
        let mut batches = self.plan(shapes, &strategy)?;
        let mut to_pass = if replaces { done } else { 0 };
        batches.retain(|(batch, _)| {
            let is_due = to_pass == 0;
            to_pass = to_pass.saturating_sub(batch.sources.len());
            is_due
        });
        if batches.is_empty() && !replaces && self.runner.memory.state.import.is_none() {
            return Ok(());
        }
        if context.options.only_checks() {
            for source in batches.iter().flat_map(|(batch, _)| &batch.sources) {
                self.runner.report.files.push(source.report(FileStatus::New));
            }
            self.runner.report.status = Status::DryRun;
            return Ok(());
        }

        self.begin(listing)?;
        let overwrites = batches.iter().any(|(_, offer)| offer.overwrites)
            || keeps_partitions(context.job)
            || self.load().overwrites;
        self.load().overwrites = overwrites;
        let table = &context.table().name;
        if overwrites && batches.len() > 1 {
            return Err(Error::manifest(
                "these sources need several imports, and each would overwrite the last",
            )
            .help("name one source, or leave server.keep_partitions out"));
        }
        match strategy {
            Strategy::Staged if !overwrites => self.stage(&batches)?,
            Strategy::InPlace(_) if !overwrites => self.replace_in_place(&batches)?,
            _ => batches.iter().try_for_each(|(batch, offer)| self.import(table, batch, offer))?,
        }
        self.finish(&sources)
    }

    /// The sources that the ledger does not have. The others go into the report.
    fn select(&mut self, sources: &[Source]) -> Result<Vec<Source>> {
        let (context, runner) = (self.context, &mut *self.runner);
        let table = &context.table().name;
        let mut sorted = sources::compare(context.job, sources, &runner.memory)?;
        let has_rows = |version: &ledger::Version| version.content.records > version.rejected;
        if !context.job.load.drained
            && context.job.load.after.is_empty()
            && runner.memory.state.import.is_none()
            && runner.memory.files.values().any(has_rows)
            && runner.link.retry(|session| session.is_empty(table))?
        {
            if !sorted.new.is_empty() && !sorted.old.is_empty() {
                return Err(Error::input(format!(
                    "{table} has lost the rows that were loaded, and there are both old and \
                     new files"
                ))
                .help(
                    "to load them all, use --restart; if others empty the table between runs, \
                     set load.drained = true",
                ));
            }
            context.progress.event(format!("{table} is empty, so all files count as new"));
            let changes = runner.memory.forget_rows();
            runner.save(changes)?;
            sorted = sources::compare(context.job, sources, &runner.memory)?;
        }
        let attached = runner.report.files.iter().map(|file| file.path.clone());
        let attached: std::collections::HashSet<_> = attached.collect();
        let old = sorted.old.iter().filter(|(source, _)| !attached.contains(&source.name));
        runner.report.files.extend(old.map(|(source, status)| source.report(status.clone())));
        sorted.new.retain(|source| !attached.contains(&source.name));
        Ok(sorted.new)
    }

    /// Has the database accept every import before the first one starts.
    fn plan(&mut self, shapes: Vec<Batch>, strategy: &Strategy) -> Result<Vec<(Batch, Offer)>> {
        let mut batches = Vec::new();
        for batch in shapes {
            let offer = self.offer(&batch)?;
            if keeps_partitions(self.context.job) && !offer.overwrites {
                return Err(Error::manifest("this database cannot do server.keep_partitions"));
            }
            for sources in batch.sources.chunks(offer.most_urls.max(1)) {
                let shape = batch.shape.clone();
                batches.push((Batch { sources: sources.to_vec(), shape }, offer.clone()));
            }
        }
        if let Some((_, offer)) = batches.first() {
            let plan = &mut self.runner.report.plan;
            plan.push(format!("{} by {}", counted(batches.len() as u64, "import"), offer.how));
            if *strategy == Strategy::Staged && !offer.overwrites {
                plan.push("staged and swapped".to_owned());
            }
            plan.push("loadrun checks the list of sources and the row counts".to_owned());
            plan.push(format!("the server judges {}", offer.servers_checks.join(" and ")));
        }
        Ok(batches)
    }

    /// Records the load, and runs `load.before`.
    fn begin(&mut self, listing: Option<u64>) -> Result<()> {
        let before = &self.context.job.load.before;
        self.runner.remove_done_file()?;
        self.load().listing = listing;
        self.save()?;
        if !before.is_empty() && !self.load().before_has_run {
            self.runner.run_hook("load.before", before, |state, _| {
                state.import.iter_mut().for_each(|load| load.before_has_run = true);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn stage(&mut self, batches: &[(Batch, Offer)]) -> Result<()> {
        let staging = Staging::new(self.context, self.runner.ledger);
        let table = &self.context.table().name;
        let no_swap = || {
            Error::manifest(format!("no staging table can take the place of {table}"))
                .help("leave load.method out, or set load.swap = false")
        };
        if self.load().sources_done == 0 && self.load().attempt.is_none() {
            if !staging.create(&mut self.runner.link, &[])? {
                return Err(no_swap());
            }
        } else if !self.runner.link.retry(|session| session.table_names())?.contains(&staging.twin)
        {
            if batches.is_empty() && self.load().is_swapping {
                return staging.clear(&mut self.runner.link);
            }
            self.abandon()?;
            return Err(Error::system("the staging table of the unfinished load is gone")
                .help("run the same command again: it starts anew"));
        }
        for (batch, offer) in batches {
            self.import(&staging.twin, batch, offer)?;
        }
        let Context { job, options, .. } = self.context;
        if self.load().total.loaded == 0 && !job.source.allow_empty && options.writes() {
            return self.abandon().and(Err(no_rows(table)));
        }
        self.load().is_swapping = true;
        self.save()?;
        staging.swap_in(&mut self.runner.link, &[])?.then_some(()).ok_or_else(no_swap)
    }

    fn finish(&mut self, sources: &[Source]) -> Result<()> {
        let (context, runner) = (self.context, &mut *self.runner);
        context.progress.enter(Phase::Finishing, 0);
        let state = &mut runner.memory.state;
        let Importing { total, listing, .. } = state.import.take().unwrap_or_default();
        let at = jiff::Timestamp::now();
        state.last_load = Some(Finished { at, rows: total.loaded, rejected: total.rejected });
        state.after_is_due = !context.job.load.after.is_empty();
        if listing.is_some() {
            state.probes.clear();
        }
        let mut changes = Changes::state(state);
        if listing.is_some() {
            (runner.memory.files, runner.memory.past) = Default::default();
            changes = changes.without(&[ledger::FILES, ledger::PAST]);
            record::note(sources, total, &mut runner.memory, &mut changes);
            runner.report.rows_read = total.read;
            runner.report.rows_loaded = total.loaded;
            runner.report.rows_rejected = total.rejected;
        }
        runner.save(changes)?;
        runner.report.status =
            if context.options.writes() { Status::Loaded } else { Status::DryRun };
        runner.settle_debts()
    }
}

fn keeps_partitions(job: &Job) -> bool {
    job.server.keep_partitions == Some(true)
}

fn no_rows(table: &str) -> Error {
    Error::input(format!("the source has no rows to load, and would leave {table} empty"))
        .help("if that is meant, set source.allow_empty = true")
}
