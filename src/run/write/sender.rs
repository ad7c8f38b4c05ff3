//! Gets a unit's rows into an open transaction, and finds the ones that the server refuses.
//!
//! A refused statement does not say which row was at fault, so it is halved until one is left.
//! Once rows have been refused, statements stay short enough for that to be cheap.

use std::ops::Range;
use std::time::Duration;

use super::unit::Unit;
use crate::error::Error;
use crate::manifest::Mode;
use crate::run::context::Context;
use crate::run::input::{Checked, key_for};
use crate::run::plan::Plan;
use crate::target::{Conflict, Destination, Fault, Outcome, Session, Way};

/// Roughly what the server spends on a row, and on a statement beyond its rows.
const ROW_COST: Duration = Duration::from_micros(8);
const STATEMENT_COST_IN_ROWS: u64 = 4;

#[derive(Default)]
pub struct Sent {
    /// The unit's rows that were refused, in order, and why.
    pub refused: Vec<(usize, String)>,
    pub skipped: u64,
}

/// Each is slower than the one before, and tells more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Care {
    /// Plain rows by the fastest statement.
    Bulk,
    /// Statements that leave nothing behind when they fail.
    Insert,
    /// A savepoint before each, since the server keeps a row that it only warns about.
    Guarded,
}

pub struct Sender<'a> {
    pub context: Context<'a>,
    pub checked: &'a Checked<'a>,
    pub plan: &'a Plan,
    pub table: &'a str,
    /// Nothing can be undone, and rows may be refused, so each goes alone.
    pub one_by_one: bool,
    /// Recent rows, and how many of them had to go alone.
    pub rows_seen: u64,
    pub setbacks: u64,
    pub statements: u64,
    /// Rows have met others with their key, which a bulk statement cannot merge.
    pub has_met_rows: bool,
}

/// The unit's stretches of rows that give the same columns.
pub fn shapes<'a>(checked: &'a Checked<'_>, unit: &Unit) -> Vec<(&'a [usize], Range<usize>)> {
    let columns_of = |origin: &crate::run::ledger::Origin| {
        checked.files[origin.file as usize].open.as_ref().map_or(&[][..], |file| &file.columns)
    };
    let mut end = 0;
    let shapes = unit.origins.chunk_by(|a, b| a.file == b.file || columns_of(a) == columns_of(b));
    let shapes = shapes.map(|shape| {
        end += shape.len();
        (columns_of(&shape[0]), end - shape.len()..end)
    });
    shapes.collect()
}

pub fn conflict(context: Context<'_>, columns: &[usize]) -> Conflict {
    match (context.job.load.mode, key_for(context.table(), columns, true)) {
        (Mode::Upsert, Some(key)) => Conflict::Update { key },
        (Mode::SkipExisting, Some(key)) => Conflict::Skip { key },
        _ => Conflict::Refuse,
    }
}

impl Sender<'_> {
    /// Gives up on the unit's remaining rows once more than `allowance` are refused.
    pub fn send(
        &mut self,
        session: &mut dyn Session,
        unit: &Unit,
        allowance: u64,
    ) -> Outcome<Sent> {
        (self.rows_seen, self.setbacks) = (self.rows_seen / 2, self.setbacks / 2);
        let is_transactional = self.context.description.transactional;
        let may_merge = self.checked.settled.order.merging
            && (self.has_met_rows || !self.plan.starts_empty || !is_transactional);
        let is_bulk =
            self.plan.way == Way::Bulk && self.setbacks == 0 && !may_merge && !self.one_by_one;
        let mut care = if is_bulk { Care::Bulk } else { Care::Insert };
        if is_transactional {
            session.savepoint()?;
        }
        loop {
            match self.attempt(session, unit, care, allowance) {
                Err(Fault::Refused { .. }) if is_transactional => {
                    session.rollback_to_savepoint()?
                }
                Err(Fault::Refused { reason, .. }) => {
                    return Err(Error::input(format!("the server refused or changed a row, and {} has no transactions to undo that: {reason}", self.table))
                        .help("check the table; an engine with transactions, such as InnoDB, lets loadrun set such rows aside")
                        .into());
                }
                sent => return sent,
            }
            self.has_met_rows = true;
            care = if care == Care::Bulk { Care::Insert } else { Care::Guarded };
        }
    }

    /// A refusal comes back only if the unit must start again with more care.
    fn attempt(
        &mut self,
        session: &mut dyn Session,
        unit: &Unit,
        care: Care,
        allowance: u64,
    ) -> Outcome<Sent> {
        let (description, mut sent) = (self.context.description, Sent::default());
        for (columns, rows) in shapes(self.checked, unit) {
            let conflict =
                if care > Care::Bulk { conflict(self.context, columns) } else { Conflict::Refuse };
            let to = Destination { description, table: self.table, columns, conflict };
            self.stretch(session, to, unit, rows, care, allowance, &mut sent)?;
        }
        Ok(sent)
    }

    #[expect(clippy::too_many_arguments)]
    fn stretch(
        &mut self,
        session: &mut dyn Session,
        to: Destination<'_>,
        unit: &Unit,
        mut rows: Range<usize>,
        care: Care,
        allowance: u64,
        sent: &mut Sent,
    ) -> Outcome<()> {
        let way = if care == Care::Bulk { Way::Bulk } else { Way::Insert };
        // A refused row lies before this one.
        let mut suspects_end = 0usize;
        while !rows.is_empty() && sent.refused.len() as u64 <= allowance {
            let count = match suspects_end.saturating_sub(rows.start) {
                0 => self.stride().min(rows.len()),
                suspects => (suspects / 2).max(1),
            };
            if care == Care::Guarded {
                session.savepoint()?;
            }
            self.statements += 1;
            let passed = match session.write(to, &unit.rows, rows.start..rows.start + count, way) {
                Ok(written) => {
                    sent.skipped += written.skipped as u64;
                    self.setbacks += u64::from(count == 1 && written.skipped == 1);
                    written.rows
                }
                Err(Fault::Refused { reason, undone }) => {
                    let undone = undone && (to.description.transactional || count == 1);
                    if care == Care::Guarded {
                        session.rollback_to_savepoint()?;
                    } else if care == Care::Bulk || !undone {
                        return Err(Fault::Refused { reason, undone });
                    }
                    if count > 1 {
                        suspects_end = rows.start + count;
                        continue;
                    }
                    sent.refused.push((rows.start, reason));
                    self.setbacks += 1;
                    1
                }
                Err(fault) => return Err(fault),
            };
            rows.start += passed;
            self.rows_seen += passed as u64;
        }
        Ok(())
    }

    /// The statement length at which its overhead and the rows wasted by refusals cost the least.
    fn stride(&self) -> usize {
        if self.one_by_one {
            return 1;
        }
        let Some(gap) = self.rows_seen.checked_div(self.setbacks) else { return usize::MAX };
        let round_trip = self.context.database.target.server().round_trip;
        let overhead = STATEMENT_COST_IN_ROWS + round_trip.div_duration_f64(ROW_COST) as u64;
        (gap * overhead / 2).isqrt().min(gap / 2).max(1) as usize
    }
}
