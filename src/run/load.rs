//! One load: a set of files, from its check to its entry in the ledger.

use std::collections::HashMap;

use bytesize::ByteSize;

use super::context::Context;
use super::input::{self, Checked, Goal, Input};
use super::job::Runner;
use super::ledger::{self, Changes, Finished, LoadRecord, Planned};
use super::plan::{self, Plan, Strategy};
use super::rejects::{self, Rejects};
use super::replace::Staging;
use super::report::{FileReport, Status, counted};
use super::write::{Writing, Written};
use super::{Phase, select};
use crate::error::{Error, Result};
use crate::manifest::{ColumnFeed, Mode};
use crate::sort::KeyEncoder;
use crate::source;
use crate::table::Refusal;
use crate::target::{Fault, Probe};

pub enum Ending {
    Done,
    /// The part that earlier runs wrote no longer fits the files, and it is safe to begin anew.
    MustStartOver,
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
        let keeps_rows = !context.options.dry_run || context.options.print_sql;
        let checked = input::check(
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
        if context.options.dry_run && !context.options.print_sql {
            return self.report_dry_run(context, inputs, &checked, strategy);
        }

        if checked.rejects.count() > 0 && context.options.writes() {
            rejects::prepare_folder(context)?;
        }
        self.begin(context, inputs, &checked)?;
        let (written, refused) = loop {
            let table = &context.table().name;
            let is_empty = self.link.retry(|session| session.is_empty(table))?;
            if units.is_empty() && self.memory.files.is_empty() {
                self.memory.state.began_empty = is_empty;
            }
            let plan = Plan::new(context, strategy, &checked, is_empty, self.ledger.is_kept())?;
            self.report.plan = plan.describe(context, &checked);
            context.progress.detail(self.report.plan.join(", "));
            let staging = Staging::new(context, self.ledger);
            let mut writing = Writing {
                context,
                ledger: self.ledger,
                inputs,
                checked: &checked,
                plan: &plan,
                table: if plan.strategy == Strategy::Staged { &staging.twin } else { table },
                layer: layers.len(),
                allowance,
                is_collision_free: is_collision_free && plan.starts_empty && units.is_empty(),
                written: Default::default(),
                refused: Rejects::new(context, inputs.len()),
            };
            let outcome = self.write(&mut writing, &staging);
            let Writing { written, refused, .. } = writing;
            let written = written.into_inner();
            if let Ok(Some(obstacle)) = outcome {
                staging.clear(&mut self.link)?;
                strategy = Strategy::InPlace(obstacle.to_owned());
                plan::check_strategy(context, &strategy)?;
                self.obstacle = Some(strategy.clone());
                if units.is_empty() {
                    continue;
                }
                self.unreport(first_report);
                return Ok(Ending::MustStartOver);
            }
            // Until it is swapped in or committed, a replacement has loaded nothing.
            let is_visible =
                context.options.writes() && (outcome.is_ok() || plan.strategy == Strategy::Direct);
            self.report.rows_loaded += if is_visible { written.rows } else { 0 };
            self.report_rejects(first_report, &refused);
            if refused.count() > 0 || checked.rejects.count() > 0 {
                self.report.bad_rows =
                    rejects::show(context, inputs, &[&checked.rejects, &refused]);
            }
            outcome?;
            break (written, refused);
        };
        self.finish(context, &checked, written, &refused, &units)?;
        Ok(Ending::Done)
    }

    /// Refuses a load that must not start. Says whether its keys are known to be all different.
    fn vet(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
        allowance: u64,
    ) -> Result<bool> {
        let (job, bad) = (context.job, checked.rejects.count());
        if bad > allowance {
            self.report.bad_rows = rejects::show(context, inputs, &[&checked.rejects]);
            let count = format!(
                "{}{}",
                if checked.is_partial { "at least " } else { "" },
                rejects::bad_rows(bad)
            );
            return Err(rejects::too_many(
                &format!("nothing was written: the input has {count}"),
                allowance,
            ));
        }
        if checked.is_edited {
            return Err(self.edited_while_unfinished(context, inputs));
        }
        let has_rows = checked.rows > 0 || !self.memory.units.is_empty();
        if job.load.mode == Mode::Replace && !has_rows && !job.source.allow_empty {
            return Err(Error::input(format!(
                "the input has no rows to load, and would leave {} empty",
                job.target.table
            ))
            .help("if that is meant, set source.allow_empty = true"));
        }
        if job.load.mode == Mode::Append && !job.source.allow_copies {
            let mut seen = HashMap::new();
            for (input, file) in
                inputs.iter().zip(&checked.files).filter(|(_, file)| file.records > 0)
            {
                if let Some(other) =
                    seen.insert((file.content.head, file.content.digest), &input.file.name)
                {
                    return Err(select::same_rows(other, &input.file.name));
                }
            }
        }

        let (repeats, is_collision_free) =
            repeated_keys(context, inputs, checked, allowance - bad)?;
        if repeats.count() > allowance - bad {
            self.report_rejects(self.report.files.len() - inputs.len(), &repeats);
            self.report.bad_rows = rejects::show(context, inputs, &[&checked.rejects, &repeats]);
            let count = rejects::bad_rows(bad + repeats.count());
            return Err(rejects::too_many(
                &format!("nothing was written: the input has {count}"),
                allowance,
            ));
        }
        Ok(is_collision_free)
    }

    fn edited_while_unfinished(&self, context: Context<'_>, inputs: &[Input]) -> Error {
        let table = &context.table().name;
        if self.memory.units.iter().any(|unit| unit.in_doubt) {
            return Error::system(format!(
                "a load into {table} was cut off, and without transactions or a key there is no telling which rows got in"
            ))
            .help("empty the table and run again, or remove that load's rows and use --restart");
        }
        let changed = inputs
            .iter()
            .filter(|input| input.until == u64::MAX)
            .map(|input| input.file.name.as_str());
        let what = match changed.collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "the manifest or the table's definition".to_owned(),
            names => names,
        };
        Error::input(format!(
            "{what} has changed in a part that an unfinished load already wrote to {table}"
        ))
        .help("undo that change, or remove the load's rows from the table and use --restart")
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
        let constant = |rule: &crate::manifest::ColumnRule| match &rule.feed {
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
    ) -> Result<Option<&'static str>> {
        let (context, plan) = (writing.context, writing.plan);
        let table = &context.table().name;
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
                    return Ok(Some("the server cannot copy its whole definition"));
                }
                writing.in_units(&mut self.link)?;
                let folder = write_rejects(writing)?;
                if !staging.swap_in(&mut self.link, &plan.deferred)? {
                    return Ok(Some("another table refers to it"));
                }
                folder
            }
            Strategy::InPlace(_) => self.ledger.transact(&mut self.link, |session| {
                writing.written = Default::default();
                writing.refused = Rejects::new(context, writing.inputs.len());
                session.clear(table)?;
                writing.at_once(session)?;
                if let Some(orphan) =
                    session.find_orphan(table)?.filter(|_| context.options.writes())
                {
                    return Err(Fault::Fatal(
                        Error::input(format!(
                            "{table} was left as it was: {orphan}, which the input lacks"
                        ))
                        .help("add that row to the input, or remove the rows that refer to it"),
                    ));
                }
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

    /// Returns where the load's files start in the report.
    fn report_reading(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
    ) -> usize {
        let first = self.report.files.len();
        for (input, file) in inputs.iter().zip(&checked.files) {
            self.report.rows_read += file.content.records;
            self.report.bytes += input.file.size;
            self.report.files.push(FileReport {
                path: input.file.name.clone(),
                status: input.status.clone(),
                rows_read: file.content.records,
                rows_rejected: 0,
                bytes: input.file.size,
                taken: file.open.as_ref().map(|file| file.layout.taken.clone()).unwrap_or_default(),
            });
        }
        self.report.taken = checked.settled.readings.taken(context.table());
        self.report_rejects(first, &checked.rejects);
        first
    }

    /// Takes back the report of a load that starts over.
    fn unreport(&mut self, first: usize) {
        for file in self.report.files.drain(first..) {
            self.report.rows_read -= file.rows_read;
            self.report.rows_rejected -= file.rows_rejected;
            self.report.bytes -= file.bytes;
        }
    }

    fn report_rejects(&mut self, first: usize, rejects: &Rejects) {
        self.report.rows_rejected += rejects.count();
        for (index, file) in self.report.files[first..].iter_mut().enumerate() {
            file.rows_rejected += rejects.count_in(index);
        }
    }

    fn report_dry_run(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
        strategy: Strategy,
    ) -> Result<Ending> {
        let is_empty = self.link.retry(|session| session.is_empty(&context.table().name))?;
        let plan = Plan::new(context, strategy, checked, is_empty, self.ledger.is_kept())?;
        self.report.status = Status::DryRun;
        self.report.bad_rows = rejects::show(context, inputs, &[&checked.rejects]);
        self.report.plan = vec![format!("would write {}", counted(checked.rows, "row"))];
        self.report.plan.extend(plan.describe(context, checked));
        let to_sort = checked.bytes + 32 * checked.rows;
        let spilled = if to_sort > context.sort_memory() as u64 { to_sort } else { 0 };
        let free = context.spill().room().map_or(0, |(_, bytes)| bytes);
        self.report.plan.push(format!("about {} of rows for the server", ByteSize(checked.bytes)));
        self.report.plan.push(match spilled {
            0 => "no temporary space".to_owned(),
            _ if spilled <= free => format!("about {} of temporary space", ByteSize(spilled)),
            _ => format!("sorted in windows, for lack of {} of temporary space", ByteSize(spilled)),
        });
        Ok(Ending::Done)
    }
}

/// Finds rows that repeat a key within the input, so that the commonest refusal comes before the
/// first write. Also says whether no two rows can collide at all.
fn repeated_keys(
    context: Context<'_>,
    inputs: &[Input],
    checked: &Checked<'_>,
    allowance: u64,
) -> Result<(Rejects, bool)> {
    let (table, order) = (context.table(), &checked.settled.order);
    let repeats = Rejects::new(context, inputs.len());
    let matters = allowance < checked.rows || !context.description.transactional;
    if checked.sorted.is_none() || table.unique_keys.is_empty() || order.merging || !matters {
        return Ok((repeats, false));
    }
    let mut is_collision_free = table.unique_keys.len() == 1 && !checked.has_foreign_keys;
    let (mut last_position, mut last_row) = (Vec::new(), Vec::new());
    input::each_row(context, inputs, checked, &mut |position, row| {
        if last_position.is_empty() || !position.shares_key_with(position.with(&last_position)) {
            position.bytes.clone_into(&mut last_position);
            row.clone_into(&mut last_row);
            return Ok(());
        }
        is_collision_free = false;
        let (origin, first) = (position.origin(), position.with(&last_position).origin());
        let columns =
            checked.files[origin.file as usize].open.as_ref().map_or(&[][..], |file| &file.columns);
        let key = KeyEncoder::new(table, &table.unique_keys[0].parts, columns);
        // Keys that differ in case or spaces are the server's to judge.
        let Some(key) = key.filter(|key| key.cells(row).eq(key.cells(&last_row))) else {
            return Ok(());
        };
        let value = key.cells(row).map(String::from_utf8_lossy).collect::<Vec<_>>().join(", ");
        let refusal = Refusal {
            reason: format!("duplicate key {value:?}: an earlier row of {} has it", inputs[first.file as usize].file.name),
            help: Some("with load.mode = \"upsert\" the last such row wins, and with \"skip_existing\" the first".to_owned()),
            ..Refusal::default()
        };
        repeats.add([(origin, refusal)])
    })?;
    Ok((repeats, is_collision_free))
}
