//! Compares the table's values with the files'.
//!
//! Both sides go through one sorter, by key or else by a hash of the row, so that the rows to
//! compare come out together however large the table is.

mod compare;
mod view;

use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use self::view::View;
use super::context::{self, Context, Options, temp_error};
use super::input::{self, Checked, Goal, Input, Pass};
use super::link::{Database, Link};
use super::{Phase, Progress, rejects, select, shards};
use crate::error::Result;
use crate::manifest::{Job, Mode};
use crate::sort::{Batch, Sorted};
use crate::source;
use crate::table::Evidence;

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub job: String,
    pub table: String,
    /// The table holds what the files say.
    pub matches: bool,
    pub rows_in_files: u64,
    pub rows_in_table: u64,
    pub rows_equal: u64,
    pub rows_different: u64,
    pub rows_missing: u64,
    /// In the table more often than in the files.
    pub rows_doubled: u64,
    /// In the table and not in the files.
    pub rows_extra: u64,
    /// Bad rows of the files, and rows that a load recorded as refused.
    pub rows_rejected: u64,
    /// The first differences.
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub file: Option<String>,
    pub line: Option<u64>,
    pub message: String,
}

pub fn verify(job: &Job, options: &Options, progress: &Arc<Progress>) -> Result<Verdict> {
    let database = Database::connect(job, options, progress)?;
    let mut link = database.link(0);
    let description =
        context::describe(job, &mut link)?.ok_or_else(|| context::no_such_table(job, &mut link))?;
    let context =
        Context { job, options, database: &database, description: &description, progress };
    let memories: Vec<_> = shards::memories(&Job { shard: None, ..job.clone() }, &mut link)?
        .into_iter()
        .map(|(_, memory)| memory)
        .collect();
    let versions = || memories.iter().flat_map(|memory| memory.files.values());
    let inputs = select::everything(&source::list(job)?).inputs;
    let checked = input::check(
        context,
        &mut link,
        &inputs,
        &Goal { keeps_rows: false, layers: &[], units: &[] },
    )?;
    let (bad, rows_in_files) =
        (checked.rejects.count(), checked.files.iter().map(|file| file.records).sum());
    let allowance = rejects::allowance(context, rows_in_files);
    if bad > allowance {
        return Err(rejects::show(context, &inputs, &[&checked.rejects]).swap_remove(0));
    }

    let mut view = View::new(context, &checked);
    let files = loop {
        match sort_files(context, &inputs, &checked, &view)? {
            Ok(sorted) => break sorted,
            Err(unknown) => view = view.without(context, &unknown),
        }
    };
    let sides = [files, sort_table(context, &mut link, &view)?];

    // Other rows are the table's own business, unless nothing but these files can explain them.
    let names: std::collections::HashSet<_> = inputs.iter().map(|input| &input.file.name).collect();
    let has_only_these = memories.iter().all(|memory| memory.past.is_empty())
        && versions().all(|version| names.contains(&version.name));
    let began_empty = memories.iter().any(|memory| memory.state.began_empty);
    let is_whole = job.load.mode == Mode::Replace || began_empty && has_only_these;
    let loaded_at =
        inputs.iter().filter_map(|input| Some(memories[0].files.get(&input.file.name)?.loaded_at));
    let merges = matches!(job.load.mode, Mode::Upsert | Mode::SkipExisting);
    let background =
        compare::Background { is_whole, is_in_order: !merges || loaded_at.is_sorted() };
    let mut verdict = Verdict {
        job: job.name.clone(),
        table: job.target.table.clone(),
        rows_in_files,
        rows_rejected: bad,
        ..Verdict::default()
    };
    let repeats =
        compare::compare(context, &mut link, &inputs, &view, &sides, background, &mut verdict)?;

    let refused: u64 = versions()
        .filter(|version| names.contains(&version.name))
        .map(|version| version.refused)
        .sum();
    let unloaded = verdict.rows_missing + verdict.rows_different + repeats;
    if unloaded == refused {
        verdict.rows_rejected += refused;
        (verdict.rows_missing, verdict.rows_different) = (0, 0);
        verdict
            .differences
            .retain(|difference| difference.file.is_none() || verdict.rows_doubled > 0);
    }
    verdict.matches = (unloaded == refused || unloaded == 0)
        && verdict.rows_doubled == 0
        && (verdict.rows_extra == 0 || !is_whole);
    Ok(verdict)
}

/// `Err` names columns to which some row leaves the value to the server, so that the view cannot
/// tell rows by them.
fn sort_files(
    context: Context<'_>,
    inputs: &[Input],
    checked: &Checked<'_>,
    view: &View,
) -> Result<Result<Sorted, Vec<usize>>> {
    context.progress.enter(Phase::Reading, inputs.iter().map(|input| input.file.size).sum());
    let (sorter, unknown) = (context.sorter(context.sort_memory() / 2), Mutex::new(Vec::new()));
    Pass::new(context, inputs, &checked.settled.readings).run(
        |batch: &mut Batch, file, split| {
            let (mut row, mut seen, mut key, mut evidence) =
                (Vec::new(), Vec::new(), Vec::new(), Evidence::default());
            split.for_each(&mut |record| {
                row.clear();
                if file.encoder.encode(record, &mut row, &mut evidence).is_err() {
                    return;
                }
                view.project(&file.columns, &row, &mut seen);
                match view.key(context.table(), &seen, Some(file.origin(record.offset)), &mut key) {
                    Ok(()) => drop(batch.push(&key, &seen)),
                    Err(column) if !unknown.lock().contains(&column) => unknown.lock().push(column),
                    Err(_) => {}
                }
            })?;
            sorter.add(batch).map_err(temp_error)?;
            Ok(ControlFlow::Continue(()))
        },
    )?;
    let unknown = unknown.into_inner();
    Ok(if unknown.is_empty() { Ok(sorter.finish()) } else { Err(unknown) })
}

fn sort_table(context: Context<'_>, link: &mut Link<'_>, view: &View) -> Result<Sorted> {
    link.retry(|session| {
        context.progress.enter(Phase::Finishing, 0);
        let sorter = context.sorter(context.sort_memory() / 2);
        let (mut batch, mut key) = (Batch::default(), Vec::new());
        session.scan(context.table(), &view.columns, &mut |row| {
            // A stored row with NULL in its key equals no other, and sorts alone.
            let _ = view.key(context.table(), row, None, &mut key);
            batch.push(&key, row);
            context.progress.advance(1, 0);
            sorter.add_if_full(&mut batch).map_err(temp_error)
        })?;
        sorter.add(&mut batch).map_err(temp_error)?;
        Ok(sorter.finish())
    })
}
