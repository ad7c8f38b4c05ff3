//! Refuses a checked load that must not start.

use std::collections::HashMap;

use super::context::Context;
use super::input::{self, Checked, Input};
use super::job::Runner;
use super::rejects::{self, Rejects};
use super::select;
use crate::error::{Error, Result};
use crate::manifest::Mode;
use crate::sort::KeyEncoder;
use crate::table::Refusal;

impl Runner<'_> {
    /// Says whether the load's keys are known to be all different.
    pub fn vet(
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
                "a load into {table} was cut off, and without transactions or a key there is \
                 no telling which rows got in"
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
    if checked.keys_rise {
        return Ok((repeats, is_collision_free));
    }
    let (mut last_position, mut last_row) = (Vec::new(), Vec::new());
    input::each_row(context, inputs, checked, &mut |position, row, _| {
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
            reason: format!(
                "duplicate key {value:?}: an earlier row of {} has it",
                inputs[first.file as usize].file.name
            ),
            help: Some(
                "with load.mode = \"upsert\" the last such row wins, and with \
                 \"skip_existing\" the first"
                    .to_owned(),
            ),
            ..Refusal::default()
        };
        repeats.add([(origin, refusal)])
    })?;
    Ok((repeats, is_collision_free))
}
