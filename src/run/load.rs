//! One load: a set of files, from its check to its entry in the ledger.

use super::context::Context;
use super::input::{self, Checked, Goal, Input};
use super::job::Runner;
use super::ledger::{self, Changes, Finished, LoadRecord, Planned};
use super::plan::{self, Obstacle, Plan, Strategy};
use super::rejects::{self, Rejects};
use super::report::Status;
use super::staging::Staging;
use super::write::{Writing, Written};
use super::{Phase, in_place, skew};
use crate::error::{Error, Result};
use crate::manifest::{ColumnFeed, ColumnRule, Mode};
use crate::source;
use crate::target::Probe;

pub enum Ending {
    Done,
    /// The part that earlier runs wrote no longer fits the files, and it is safe to begin anew.
    MustStartOver,
}

/// A load that has passed its check.
struct Load<'a> {
    context: Context<'a>,
    inputs: &'a [Input],
    checked: &'a Checked<'a>,
    allowance: u64,
    is_collision_free: bool,
    layer: usize,
    /// Where its files start in the report.
    first_report: usize,
}

enum Attempt {
    /// With the rows that the server refused.
    Written(Written, Box<Rejects>),
    CannotSwap(Obstacle),
}

impl Runner<'_> {
    /// Loads `inputs`: as the ledger's unfinished load if there is one, and otherwise as a new one.
    pub(super) fn load(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        mut strategy: Strategy,
    ) -> Result<Ending> {
        self.remove_done_file()?;
        let files: Vec<_> = inputs.iter().map(|input| input.file.clone()).collect();
        source::check_checksums(context.job, &files)?;
        let layers =
            self.memory.state.load.as_ref().map(|load| load.layers.clone()).unwrap_or_default();
        let units = self.memory.units.clone();
        let keeps_rows = !context.options.only_checks();
        let mut checked = input::check(
            context,
            &mut self.link,
            inputs,
            &Goal { keeps_rows, layers: &layers, units: &units },
        )?;
        if checked.is_edited && context.job.load.mode != Mode::Append {
            return Ok(Ending::MustStartOver);
        }
        let first_report = self.report_reading(context, inputs, &checked);
        let allowance =
            rejects::allowance(context, checked.files.iter().map(|file| file.records).sum());
        let is_collision_free = self.vet(context, inputs, &checked, allowance)?;
        if context.job.shard.is_some_and(|shard| shard.index > 0) {
            // Every shard holds the bad rows against the limit, and the first one saves them.
            checked.rejects = Rejects::new(context, inputs.len());
            self.unreport(first_report);
            self.report_reading(context, inputs, &checked);
        }
        skew::check(context, &mut self.link, inputs, &checked)?;
        if context.options.only_checks() {
            return self.report_dry_run(context, inputs, &checked, strategy);
        }

        if checked.rejects.count() > 0 && context.options.writes() {
            rejects::prepare_folder(context)?;
        }
        self.begin(context, inputs, &checked)?;
        let load = Load {
            context,
            inputs,
            checked: &checked,
            allowance,
            is_collision_free,
            layer: layers.len(),
            first_report,
        };
        let (written, refused) = loop {
            match self.attempt(&load, strategy)? {
                Attempt::Written(written, refused) => break (written, refused),
                Attempt::CannotSwap(obstacle) => strategy = Strategy::InPlace(obstacle),
            }
            plan::check_strategy(context, &strategy)?;
            self.obstacle = Some(strategy.clone());
            if !units.is_empty() {
                // The rows that earlier runs staged were left out of this check.
                self.unreport(first_report);
                return Ok(Ending::MustStartOver);
            }
        };
        self.finish(context, &checked, written, &refused, &units)?;
        Ok(Ending::Done)
    }

    /// Plans and writes the load by one strategy, and reports how far that got.
    fn attempt(&mut self, load: &Load<'_>, strategy: Strategy) -> Result<Attempt> {
        let Load { context, inputs, checked, allowance, layer, .. } = *load;
        let (table, is_resumed) = (&context.table().name, !self.memory.units.is_empty());
        let plan = Plan::new(context, &mut self.link, self.ledger, strategy, checked)?;
        if !is_resumed && self.memory.files.is_empty() {
            self.memory.state.began_empty = plan.table_is_empty;
        }
        self.report.plan = plan.describe(context, checked);
        context.progress.detail(self.report.plan.join(", "));
        let staging = Staging::new(context, self.ledger);
        let mut writing = Writing {
            context,
            ledger: self.ledger,
            inputs,
            checked,
            plan: &plan,
            table: if plan.strategy == Strategy::Staged { &staging.twin } else { table },
            layer,
            allowance,
            is_collision_free: load.is_collision_free && plan.starts_empty && !is_resumed,
            written: Default::default(),
            refused: Rejects::new(context, inputs.len()),
        };
        let outcome = self.write(&mut writing, &staging);
        if let Ok(Some(obstacle)) = outcome {
            staging.clear(&mut self.link)?;
            return Ok(Attempt::CannotSwap(obstacle));
        }
        let (written, refused) = (writing.written.into_inner(), writing.refused);
        // Until it is swapped in or committed, a replacement has loaded nothing.
        if context.options.writes() && (outcome.is_ok() || plan.strategy == Strategy::Direct) {
            self.report.rows_loaded += written.rows;
        }
        self.report_rejects(load.first_report, &refused);
        if refused.count() > 0 || checked.rejects.count() > 0 {
            self.report.bad_rows = rejects::show(context, inputs, &[&checked.rejects, &refused]);
        }
        outcome.map(|_| Attempt::Written(written, Box::new(refused)))
    }

    /// Records the load's files, and runs `load.before`.
    fn begin(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
    ) -> Result<()> {
        let job = context.job;
        if job.load.max_replica_lag.is_some() && context.options.writes() {
            context.database.retry(true, || context.database.target.replica_lag())?;
        }
        let constant = |rule: &ColumnRule| match &rule.feed {
            Some(ColumnFeed::Constant(value)) => Some((rule.name.clone(), value.clone())),
            _ => None,
        };
        let load = self.memory.state.load.get_or_insert_with(|| LoadRecord {
            id: self.ledger.run.clone(),
            replaces: job.load.mode == Mode::Replace,
            before_has_run: false,
            constants: Vec::new(),
            layers: Vec::new(),
        });
        load.constants = job.columns.iter().filter_map(constant).collect();
        load.layers.push(checked.settled.order.clone());
        let runs_before = !load.before_has_run && !job.load.before.is_empty();

        let plan = |(input, file): (&Input, &input::CheckedFile)| Planned {
            name: input.file.name.clone(),
            stamp: input.file.stamp.clone(),
            content: file.content.clone(),
            loaded: input.loaded.clone(),
        };
        self.memory.planned = inputs.iter().zip(&checked.files).map(plan).collect();
        let mut changes = Changes::state(&self.memory.state).without(&[ledger::PLANNED]);
        self.memory
            .planned
            .iter()
            .enumerate()
            .for_each(|(index, file)| changes.put(Planned::entry(index), file));
        self.save(changes)?;
        if runs_before {
            self.run_hook("load.before", &job.load.before, |state, _| {
                state.load.iter_mut().for_each(|load| load.before_has_run = true);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Writes the rows and the rejects. Returns why, if it turns out that there can be no swap.
    fn write(
        &mut self,
        writing: &mut Writing<'_>,
        staging: &Staging<'_>,
    ) -> Result<Option<Obstacle>> {
        let (context, plan) = (writing.context, writing.plan);
        let load = self.memory.state.load.as_ref().map(|load| load.id.clone()).unwrap_or_default();
        let write_rejects = |writing: &Writing<'_>| match context.options.writes() {
            true => rejects::write(
                context,
                writing.inputs,
                &load,
                [&writing.checked.rejects, &writing.refused],
            ),
            false => Ok(None),
        };
        let folder = match plan.strategy {
            Strategy::Direct => {
                self.drop_indexes(&plan.deferred)?;
                writing.in_units(&mut self.link)?;
                write_rejects(writing)?
            }
            Strategy::Staged => {
                if self.memory.units.is_empty()
                    && !staging.create(&mut self.link, &plan.deferred)?
                {
                    return Ok(Some(Obstacle::NoTwin));
                }
                writing.in_units(&mut self.link)?;
                let folder = write_rejects(writing)?;
                if !staging.swap_in(&mut self.link, &plan.deferred)? {
                    return Ok(Some(Obstacle::UnseenReferrer));
                }
                folder
            }
            Strategy::InPlace(_) => self.ledger.transact(&mut self.link, |session| {
                writing.written = Default::default();
                writing.refused = Rejects::new(context, writing.inputs.len());
                in_place::replace(writing, session)?;
                Ok(write_rejects(writing)?)
            })?,
        };
        self.report.reject_dirs.extend(folder);
        Ok(None)
    }

    /// Moves the load's files into the ledger's lasting part.
    fn finish(
        &mut self,
        context: Context<'_>,
        checked: &Checked<'_>,
        written: Written,
        refused: &Rejects,
        earlier_units: &[ledger::UnitRecord],
    ) -> Result<()> {
        context.progress.enter(Phase::Finishing, 0);
        let rejected = checked.rejects.count() + refused.count();
        let earlier_rows: u64 = earlier_units.iter().map(|unit| unit.stored.rows).sum();
        if written.rows + written.skipped + refused.count() != checked.rows {
            return Err(Error::system(format!(
                "the rows do not add up: {} checked, {} written, {} skipped and {} refused",
                checked.rows,
                written.rows,
                written.skipped,
                refused.count()
            )));
        }
        self.report.status = if context.options.writes() { Status::Loaded } else { Status::DryRun };
        self.report.limited_by = written.limited_by;
        let advice = context.database.target.server().advice.iter();
        self.report.advice = advice
            .filter(|(from, _)| checked.bytes > *from)
            .map(|(_, advice)| advice.clone())
            .collect();

        let replaces = context.job.load.mode == Mode::Replace;
        let planned = std::mem::take(&mut self.memory.planned);
        let state = &mut self.memory.state;
        if replaces {
            (state.probes, state.began_empty) = (Vec::new(), true);
        }
        let probes: Vec<Probe> = earlier_units
            .iter()
            .filter_map(|unit| unit.probe.clone())
            .chain(written.probes)
            .collect();
        ledger::remember(&mut state.probes, probes);
        state.last_load = Some(Finished {
            at: jiff::Timestamp::now(),
            rows: earlier_rows + written.rows,
            rejected,
        });
        state.after_is_due = !context.job.load.after.is_empty();
        let mut changes = self.memory.forget_load();
        if replaces {
            (self.memory.files, self.memory.past) = Default::default();
            changes = changes.without(&[ledger::FILES, ledger::PAST]);
        }
        for (index, file) in planned.iter().enumerate() {
            let mut version = file.as_version();
            version.rejected += checked.rejects.count_in(index) + refused.count_in(index);
            version.refused += refused.count_in(index);
            self.memory.record(version, context.job.load.mode == Mode::Append, &mut changes);
        }
        self.save(changes)?;
        self.settle_debts()
    }
}
