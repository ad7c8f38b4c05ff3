//! Checks every row before the first is written, and sorts the good ones on the way.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::ancestry::Ancestry;
use super::ascent::Ascent;
use super::fingerprint::Fingerprint;
use super::layouts::{check_layouts, merges_by_key};
use super::resume::{History, Resume};
use super::sieve::{Sieve, Sifted};
use super::{Input, OpenFile, Pass, reconcile, windows};
use crate::error::{Error, Result};
use crate::manifest::{Mode, RejectLimit};
use crate::run::Phase;
use crate::run::context::Context;
use crate::run::ledger::{Content, Order, Origin, UnitRecord};
use crate::run::link::Link;
use crate::run::rejects::{self, Rejects};
use crate::sort::{Batch, KeyFit, Sorted, Sorter, Spill};
use crate::source::Split;
use crate::table::{Evidence, Readings};

/// Past the limit, reading goes on for this many more bad rows, to say how bad it is.
const EXTRA_REJECTS: u64 = 1000;

pub struct Goal<'a> {
    /// Keep the rows, sorted, for writing.
    pub keeps_rows: bool,
    pub layers: &'a [Order],
    pub units: &'a [UnitRecord],
}

/// What decides how rows are read and placed. A pass may find that it must change.
pub struct Settled<'a> {
    pub readings: Readings,
    pub order: Order,
    pub ancestry: Option<Ancestry>,
    pub history: History<'a>,
}

pub struct Checked<'a> {
    pub settled: Settled<'a>,
    pub files: Vec<CheckedFile>,
    /// `None` if the rows were not kept, or found no room: then they are read again in windows.
    pub sorted: Option<Sorted>,
    pub rejects: Rejects,
    /// The rows to write, and their size.
    pub rows: u64,
    pub bytes: u64,
    /// Some keys may be equal though their bytes are not.
    pub has_foreign_keys: bool,
    /// The rows came in key order, and no key twice.
    pub keys_rise: bool,
    /// Reading stopped at too many bad rows.
    pub is_partial: bool,
    /// The rows that earlier runs of this load committed have changed since.
    pub is_edited: bool,
}

#[derive(Clone)]
pub struct CheckedFile {
    /// `None` if reading stopped before it.
    pub open: Option<Arc<OpenFile>>,
    pub content: Content,
    /// Records that belong to this load.
    pub records: u64,
}

/// What the splits of a pass add up to.
#[derive(Default)]
struct Totals {
    files: Vec<(Fingerprint, u64)>,
    evidence: Evidence,
    rows: u64,
    bytes: u64,
    has_foreign_keys: bool,
    /// The start of each split, and the memory that its rows take.
    splits: Vec<(Origin, u64)>,
    ascents: BTreeMap<Origin, Ascent>,
    /// Why the sorter could not go on.
    sort_failure: Option<std::io::Error>,
}

pub fn check<'a>(
    context: Context<'_>,
    link: &mut Link<'_>,
    inputs: &[Input],
    goal: &Goal<'a>,
) -> Result<Checked<'a>> {
    let merging = matches!(context.job.load.mode, Mode::Upsert | Mode::SkipExisting);
    let mut settled = Settled {
        readings: Readings::default(),
        order: Order { keyed: true, merging, cuts: Vec::new() },
        ancestry: None,
        history: History { layers: goal.layers, units: goal.units, ..History::default() },
    };
    let mut is_reconciled = false;
    loop {
        settled.ancestry = Ancestry::trace(context, inputs, &settled.readings)?;
        let (mut checked, evidence, mismatches) = read(context, inputs, settled, goal.keeps_rows)?;
        if checked.is_partial {
            return Ok(checked);
        }
        check_layouts(context, inputs, &checked.files)?;
        let readings = settle(context, inputs, &checked, &evidence)?;
        let needs_file_order =
            checked.settled.order.keyed && merging && !merges_by_key(context, &checked);
        if evidence.has_undecided() || needs_file_order {
            context.progress.detail("reading again, now that the whole input is known");
            settled = checked.settled;
            settled.readings = readings;
            settled.order = Order {
                keyed: settled.order.keyed && !needs_file_order,
                merging,
                cuts: Vec::new(),
            };
            continue;
        }
        checked.settled.readings = readings;
        if mismatches.is_empty() || is_reconciled {
            return Ok(checked);
        }
        checked.sorted = None;
        let stragglers = match context.job.load.mode {
            Mode::Append => {
                reconcile::stragglers(context, link, inputs, &checked.settled, &mismatches)?
            }
            _ => None,
        };
        let Some(stragglers) = stragglers else {
            return Ok(Checked { is_edited: true, ..checked });
        };
        settled = checked.settled;
        settled.history.stragglers = stragglers;
        settled.order.cuts.clear();
        is_reconciled = true;
    }
}

/// One pass. Also returns what it showed of the readings, and the units that do not add up.
fn read<'a>(
    context: Context<'_>,
    inputs: &[Input],
    mut settled: Settled<'a>,
    keeps_rows: bool,
) -> Result<(Checked<'a>, Evidence, Vec<usize>)> {
    let size = inputs.iter().map(|input| input.file.size).sum();
    context.progress.enter(Phase::Reading, size);
    let sorter =
        Sorter::new(context.sort_memory(), Spill { expected_bytes: size, ..context.spill() });
    let totals = Totals { files: vec![Default::default(); inputs.len()], ..Totals::default() };
    let reading = Reading {
        context,
        inputs,
        settled: &settled,
        resume: Resume::new(&settled.history),
        sorter: keeps_rows.then_some(&sorter),
        rejects: Rejects::new(context, inputs.len()),
        totals: Mutex::new(totals),
    };
    let pass = Pass::new(context, inputs, &settled.readings);
    for mut batch in pass.run(|batch, file, split| reading.split(batch, file, split))? {
        reading.sort(&mut batch);
    }

    let (is_partial, mismatches) = (reading.is_hopeless(), reading.resume.mismatches());
    let (rejects, mut totals) = (reading.rejects, reading.totals.into_inner());
    let files =
        pass.opened().into_iter().zip(&totals.files).map(|(open, (fingerprint, records))| {
            let content = open.as_ref().map(|open| fingerprint.content(open)).unwrap_or_default();
            CheckedFile { open, content, records: *records }
        });
    let files = files.collect();
    if let Some(failure) = &totals.sort_failure {
        context.progress.detail(format!("no room to sort the whole input ({failure})"));
        settled.order.cuts = windows::cuts(&mut totals.splits, context.sort_memory() as u64);
    }
    let checked = Checked {
        settled,
        files,
        sorted: (keeps_rows && totals.sort_failure.is_none()).then(|| sorter.finish()),
        rejects,
        rows: totals.rows,
        bytes: totals.bytes,
        has_foreign_keys: totals.has_foreign_keys,
        keys_rise: Ascent::holds_through(totals.ascents.values()),
        is_partial,
        is_edited: false,
    };
    Ok((checked, totals.evidence, mismatches))
}

struct Reading<'a> {
    context: Context<'a>,
    inputs: &'a [Input],
    settled: &'a Settled<'a>,
    resume: Resume<'a>,
    sorter: Option<&'a Sorter>,
    rejects: Rejects,
    totals: Mutex<Totals>,
}

impl Reading<'_> {
    fn split(
        &self,
        batch: &mut Batch,
        file: &OpenFile,
        split: Box<dyn Split>,
    ) -> Result<ControlFlow<()>> {
        let mut sieve = Sieve::new(self.context, self.inputs, self.settled, &self.resume, file);
        let (start, until) = (file.origin(split.start()), self.inputs[file.index as usize].until);
        let (mut fingerprint, mut ascent) = (Fingerprint::default(), Ascent::default());
        let mut refusals = Vec::new();
        let (mut records, mut rows, mut bytes, mut memory, mut is_foreign) = (0, 0, 0, 0, false);
        split.for_each(&mut |record| {
            if record.offset < until {
                fingerprint.add(record);
            }
            match sieve.sift(record) {
                Sifted::Outside => return,
                Sifted::Bad(refusal) => refusals.push((file.origin(record.offset), *refusal)),
                Sifted::Passed | Sifted::Committed(_) => {}
                Sifted::Due(fit) => {
                    is_foreign |= fit == KeyFit::Foreign;
                    ascent.add(&sieve.position);
                    rows += 1;
                    bytes += sieve.row.len() as u64;
                    memory += batch.push(&sieve.position, &sieve.row) as u64;
                    if batch.is_full() {
                        self.sort(batch);
                    }
                }
            }
            records += 1;
        })?;

        self.context.progress.advance(records, 0);
        self.rejects.add(refusals)?;
        let mut totals = self.totals.lock();
        totals.files[file.index as usize].0.absorb(fingerprint);
        totals.files[file.index as usize].1 += records;
        totals.evidence.absorb(file.index, sieve.evidence);
        totals.rows += rows;
        totals.bytes += bytes;
        totals.has_foreign_keys |= is_foreign;
        totals.ascents.insert(start, ascent);
        totals.splits.push((start, memory));
        Ok(if self.is_hopeless() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn sort(&self, batch: &mut Batch) {
        let sorter = self.sorter.filter(|_| self.totals.lock().sort_failure.is_none());
        match sorter.map(|sorter| sorter.add(batch)) {
            Some(Ok(())) => {}
            Some(Err(error)) => self.totals.lock().sort_failure = Some(error),
            None => batch.clear(),
        }
    }

    fn is_hopeless(&self) -> bool {
        let limit = self.context.job.errors.max_rejects;
        let count = self.rejects.count().saturating_sub(EXTRA_REJECTS);
        matches!(limit, RejectLimit::Rows(limit) if count > limit)
    }
}

/// The date order and decimal mark of each column.
fn settle(
    context: Context<'_>,
    inputs: &[Input],
    checked: &Checked<'_>,
    evidence: &Evidence,
) -> Result<Readings> {
    let (table, job) = (context.table(), context.job);
    let mut settled = evidence.settle(table, job);
    if settled.is_err() && inputs.iter().any(|input| input.loaded.is_some()) {
        // The rows that a grown file had before may settle it.
        let whole: Vec<_> =
            inputs.iter().map(|input| Input { loaded: None, ..input.clone() }).collect();
        let wider = Settled {
            readings: Readings::default(),
            order: Order::default(),
            ancestry: None,
            history: History::default(),
        };
        settled = read(context, &whole, wider, false)?.1.settle(table, job);
    }
    match settled {
        Ok(_) if checked.settled.readings != Readings::default() && !evidence.has_undecided() => {
            Ok(checked.settled.readings.clone())
        }
        Ok(readings) => Ok(readings),
        Err(unsettled) => {
            let file = &inputs[unsettled.file as usize].file;
            let error = Error::input(unsettled.message).help(unsettled.help);
            Err(rejects::locate(context, file, unsettled.offset, Some(unsettled.field), error))
        }
    }
}
