//! The writers, and the thread that feeds them.

use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver};
use parking_lot::Mutex;

use super::pace::Pace;
use super::sender::{Sender, Sent};
use super::turns::Turns;
use super::unit::{Cutter, Unit};
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::ledger::{self, Changes, Committer, UnitRecord};
use crate::manifest::Mode;
use crate::plan::{Strategy, WritePlan};
use crate::run::{Phase, Run, counted};
use crate::scan::{BadRows, Checked, Origin, Span, Tally, each_row, too_many};
use crate::table::Refusal;
use crate::target::{Fault, Link, Outcome, Probe, Session};

/// One attempt to write a load's rows.
pub struct Writing<'a> {
    pub run: Run<'a>,
    pub committer: &'a Committer,
    pub checked: &'a Checked,
    pub plan: &'a WritePlan,
    /// The table's own name, or its staging table's.
    pub table: &'a str,
    /// Which run of the load this is.
    pub layer: usize,
    /// Changes that must commit with the first unit, and not before.
    pub opening: Option<Changes>,
    /// How many bad rows the whole load may have.
    pub allowance: u64,
    /// It is known that no two rows collide on any key.
    pub is_collision_free: bool,
    pub watch: Watch<'a>,
    pub written: Mutex<Written>,
    /// The rows that the server refused.
    pub refused: BadRows,
}

#[derive(Default)]
pub struct Written {
    pub rows: u64,
    /// Rows whose key the table had.
    pub skipped: u64,
    pub probes: Vec<Probe>,
    /// The file and the hash of each row that the server refused.
    pub refused_rows: Vec<(u32, u64)>,
    /// The table shows the rows.
    pub shows: bool,
    statements: u64,
    /// What held up the writing most.
    pub limited_by: Option<&'static str>,
}

/// A commit protocol: how one unit and its ledger entry become lasting.
pub type Commit = fn(&Writing<'_>, &mut Link<'_>, &mut Sender<'_>, &Turns, &Unit) -> Result<()>;

impl<'a> Writing<'a> {
    /// Has the writers commit each unit. `link` is the first writer's.
    pub fn in_units(&self, link: &mut Link<'_>, commit: Commit) -> Result<()> {
        let turns = Turns::new(self.plan.lanes, self.opening.is_some());
        let (units, queue) = channel::bounded(0);
        let work = |link: &mut Link<'_>, queue: Receiver<Unit>| {
            let mut sender = Sender::new(self);
            turns.guard(|| {
                queue.iter().try_for_each(|unit| commit(self, link, &mut sender, &turns, &unit))
            });
            self.written.lock().statements += sender.statements;
        };
        let fed = std::thread::scope(|scope| {
            for slot in 1..self.plan.writers {
                let queue = queue.clone();
                scope.spawn(move || {
                    // A writer that the server has no room for leaves the work to the others.
                    let mut link = self.run.database.link(slot);
                    if !matches!(link.once(|_| Ok(())), Err(Fault::Crowded(_))) {
                        work(&mut link, queue);
                    }
                });
            }
            scope.spawn(move || work(link, queue));
            self.feed(
                move |unit| units.send(unit).map_err(|_| Error::system("the writers have stopped")),
                &turns,
            )
        });
        turns.check()?;
        self.written.lock().limited_by = Some(self.limit(&fed?));
        Ok(())
    }

    /// Writes every unit in the session's open transaction.
    pub fn at_once(&self, session: &mut dyn Session) -> Outcome<()> {
        let (mut sender, mut fault) = (Sender::new(self), None);
        let send = |unit: Unit| {
            let mut stopped = |error| {
                fault = Some(error);
                Error::system("the writer has stopped")
            };
            let sent = sender.send(session, &unit, self.refusals_left()).map_err(&mut stopped)?;
            self.check_allowance(&unit, &sent)?;
            let record = self.record(&unit, &sent);
            // Only a replacement may be done again.
            if self.plan.strategy == Strategy::Units {
                self.committer.apply(session, &self.entry(&unit, &record)).map_err(stopped)?;
            }
            self.count(&unit, sent, record)
        };
        let fed = self.feed(send, &Turns::new(1, false));
        fault.map_or(Ok(()), Err)?;
        self.written.lock().limited_by = Some(self.limit(&fed?));
        Ok(())
    }

    fn feed(&self, mut send: impl FnMut(Unit) -> Result<()>, turns: &Turns) -> Result<Fed<'a>> {
        self.run.progress().enter(Phase::Writing, self.checked.bytes);
        let (mut pace, start, mut blocked) = (Pace::new(self.run), Instant::now(), Duration::ZERO);
        let mut hand_over = |unit: Unit| {
            turns.check()?;
            self.run.database.check_stop()?;
            pace.wait_for(unit.rows.len(), unit.rows.size())?;
            let start = Instant::now();
            send(unit).inspect(|()| blocked += start.elapsed())
        };
        let mut cutter = Cutter::new(self.plan, self.checked.bytes);
        // A single transaction may have to start again.
        if let (Strategy::Units | Strategy::Staged, None, Some(sorted)) =
            (&self.plan.strategy, self.run.circle, &self.checked.sorted)
        {
            sorted.free_on_next_walk();
        }
        each_row(self.run.scan(), self.checked, &mut |position, row, home| {
            cutter.push(position, row, home).map_or(Ok(()), &mut hand_over)
        })?;
        cutter.finish().map_or(Ok(()), hand_over)?;
        Ok(Fed { pace, busy: start.elapsed().saturating_sub(blocked), start })
    }

    pub(super) fn entry(&self, unit: &Unit, record: &UnitRecord) -> Changes {
        let mut changes = Changes::default();
        changes.put(UnitRecord::entry(self.layer, unit.number), record);
        changes
    }

    pub(super) fn refusals_left(&self) -> u64 {
        self.allowance.saturating_sub(self.checked.bad_rows.count() + self.refused.count())
    }

    pub(super) fn check_allowance(&self, unit: &Unit, sent: &Sent) -> Result<()> {
        if sent.refused.len() as u64 <= self.refusals_left() {
            return Ok(());
        }
        self.refused.add(refusals(unit, &sent.refused))?;
        let count = counted(self.checked.bad_rows.count() + self.refused.count(), "bad row");
        let mut error = too_many(&format!("stopped at {count}"), self.allowance);
        if let (Some(help), Mode::Append) = (&mut error.help, self.run.job.load.mode) {
            *help += "; for duplicate keys, set load.mode to \"upsert\" or \"skip_existing\"";
        }
        Err(error)
    }

    pub(super) fn record(&self, unit: &Unit, sent: &Sent) -> UnitRecord {
        let mut refusals = sent.refused.iter().map(|(row, _)| *row).peekable();
        let (mut stored, mut refused, mut probe) = (Tally::default(), Vec::new(), None);
        for (index, row) in unit.rows.each(0..unit.rows.len()).enumerate() {
            let tally = self.checked.shape(unit.origins[index]).tally(row);
            if refusals.next_if_eq(&index).is_some() {
                refused.push(tally.hash);
                continue;
            }
            stored += tally;
            if probe.is_none() {
                let columns = self.checked.columns(unit.origins[index]);
                probe = Some(ledger::probe(&self.run.description.table, columns, row));
            }
        }
        let (first, last) = (unit.first.clone(), unit.last.clone());
        UnitRecord {
            span: Span { layer: self.layer, first, last, stored, refused, in_doubt: false },
            probe,
        }
    }

    pub(super) fn count(&self, unit: &Unit, sent: Sent, record: UnitRecord) -> Result<()> {
        self.run.progress().advance(unit.rows.len() as u64, unit.rows.size() as u64);
        let mut written = self.written.lock();
        written.rows += record.span.stored.rows - sent.skipped;
        written.skipped += sent.skipped;
        written.probes.extend(record.probe);
        for (row, _) in &sent.refused {
            let file = unit.origins[*row].file;
            let hasher = &self.checked.files[file as usize].shape.hasher;
            written.refused_rows.push((file, hasher.hash(unit.rows.get(*row), &mut Vec::new())));
        }
        self.refused.add(refusals(unit, &sent.refused))
    }

    fn limit(&self, fed: &Fed<'_>) -> &'static str {
        let half = fed.start.elapsed() / 2;
        let statements = self.written.lock().statements as u32 / self.plan.writers as u32;
        if fed.pace.held_by_lag > half {
            "replica lag"
        } else if fed.pace.held_by_rate > half {
            "load.max_rate"
        } else if fed.busy > half {
            "sorting"
        } else if self.run.database.server().round_trip * statements > half {
            "the network"
        } else {
            "the server"
        }
    }
}

struct Fed<'a> {
    pace: Pace<'a>,
    /// How long the feeding thread was not waiting for a writer.
    busy: Duration,
    start: Instant,
}

fn refusals<'a>(
    unit: &'a Unit,
    refused: &'a [(usize, String)],
) -> impl Iterator<Item = (Origin, Refusal)> + 'a {
    refused.iter().map(|(row, reason)| {
        (
            unit.origins[*row],
            Refusal { reason: format!("the server refused it: {reason}"), ..Refusal::default() },
        )
    })
}
