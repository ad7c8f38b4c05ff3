//! Decides how to write a checked load, from what the server and the table can do.

mod strategy;
mod writers;

use std::ops::RangeInclusive;

use bytesize::ByteSize;

pub use self::strategy::{Obstacle, Strategy, check_strategy, strategy};
use self::strategy::{not_atomic, way};
use self::writers::writers;
use super::context::Context;
use super::input::Checked;
use super::link::Link;
use super::report::counted;
use crate::error::Result;
use crate::manifest::{Mode, Rate, RejectLimit};
use crate::target::{Index, Privilege, Way};

/// Below both of these, preparing a faster way costs more than it saves.
const LARGE_ROWS: u64 = 20_000;
const LARGE_BYTES: u64 = 8 << 20;

/// Commits go one at a time and take a round trip each, so a longer link needs larger units.
const MIN_UNIT_BYTES: usize = 512 << 10;
const UNIT_BYTES_PER_MILLISECOND: usize = 64 << 10;
/// In bytes and rows. Long transactions cost the server less, but others may wait for their locks.
const MAX_UNIT_WHEN_EMPTY: (usize, usize) = (16 << 20, 400_000);
const MAX_UNIT: (usize, usize) = (4 << 20, 100_000);
const UNIT_BYTES_FOR_REPLICAS: usize = 256 << 10;

pub struct Plan {
    pub strategy: Strategy,
    pub way: Way,
    pub writers: usize,
    /// How many of them send rows at a time. Any others are committing.
    pub lanes: usize,
    pub unit_bytes: RangeInclusive<usize>,
    pub unit_rows: usize,
    /// Indexes to build after the rows are in.
    pub deferred: Vec<Index>,
    /// No row can meet one that was there before the load.
    pub starts_empty: bool,
    /// The bulk statement can merge these rows with those that they meet.
    pub merges_in_bulk: bool,
    /// Most rows are expected to go by the bulk statement.
    streams: bool,
}

impl Plan {
    pub fn new(
        context: Context<'_>,
        link: &mut Link<'_>,
        strategy: Strategy,
        checked: &Checked<'_>,
        is_empty: bool,
        has_ledger: bool,
    ) -> Result<Self> {
        let (load, description) = (&context.job.load, context.description);
        let server = context.database.target.server();
        // A row takes more room in a write set than as text.
        let most_bytes = server.max_transaction_bytes.map_or(u64::MAX, |limit| limit / 4);
        let most_rows = server.max_transaction_rows.map_or(u64::MAX, |limit| limit / 2);
        if let Strategy::InPlace(obstacle) = &strategy
            && (checked.bytes > most_bytes || checked.rows > most_rows)
        {
            return Err(not_atomic(
                &context.table().name,
                obstacle,
                "the cluster allows no transaction this large",
            ));
        }

        let starts_empty = is_empty || strategy != Strategy::Direct;
        let is_large = checked.rows >= LARGE_ROWS || checked.bytes >= LARGE_BYTES;
        let way = way(context)?;
        let merges_in_bulk = (load.mode, way) == (Mode::Upsert, Way::Bulk)
            && is_large
            && gives_every_column(context, checked)
            && link.retry(|session| session.overwrites_in_bulk(description))?;
        let merges = checked.settled.order.merging && !starts_empty && !merges_in_bulk;
        let streams = way == Way::Bulk && !merges;
        let (writers, lanes) = writers(context, &strategy, checked, streams);
        // A unit with a refused row is rolled back and written again.
        let expects_refusals = !matches!(context.job.errors.max_rejects, RejectLimit::Rows(0));
        let (mut unit_bytes, unit_rows) =
            if starts_empty && !expects_refusals { MAX_UNIT_WHEN_EMPTY } else { MAX_UNIT };
        // The unit's ledger entry may have to list every one of its rows as refused.
        let listable = server.max_statement_bytes / 32;
        let mut unit_rows = load.batch_rows.unwrap_or(unit_rows).min(most_rows as usize);
        let waited = server.round_trip.as_millis() as usize;
        let mut least_bytes = MIN_UNIT_BYTES + waited * UNIT_BYTES_PER_MILLISECOND;
        if server.loads_directly() {
            // Each unit becomes a storage file, at a fixed cost.
            (least_bytes, unit_bytes) = (usize::MAX, usize::MAX);
            unit_rows = load.batch_rows.unwrap_or(usize::MAX);
        }
        match load.max_rate {
            Some(Rate::RowsPerSecond(rows)) => unit_rows = unit_rows.min(rows as usize / 10),
            Some(Rate::BytesPerSecond(bytes)) => unit_bytes = unit_bytes.min(bytes as usize / 10),
            None => {}
        }
        if load.max_replica_lag.is_some() {
            unit_bytes = unit_bytes.min(UNIT_BYTES_FOR_REPLICAS);
        }
        // Units are held by the writers, the channel and the thread that cuts them.
        let in_memory = (load.memory - context.sort_memory()) / 2 / (writers + 2);
        let unit_bytes = unit_bytes.min(in_memory.max(64 << 10)).min(most_bytes as usize).max(1);
        let (least_bytes, unit_rows) = (least_bytes.min(unit_bytes), unit_rows.clamp(1, listable));
        let units = (checked.bytes as usize)
            .div_ceil(least_bytes)
            .max((checked.rows as usize).div_ceil(unit_rows));

        let can_defer = match strategy {
            Strategy::Direct => {
                is_empty
                    && context.job.shard.is_none()
                    && (has_ledger || !context.options.writes())
                    && !description.denied.contains(&Privilege::Alter)
            }
            Strategy::Staged => true,
            Strategy::InPlace(_) => false,
        };
        // A replica falls behind for as long as an index takes to build.
        let defers = can_defer && load.defer_indexes && load.max_replica_lag.is_none() && is_large;
        Ok(Self {
            starts_empty,
            strategy,
            way,
            merges_in_bulk,
            streams,
            writers: writers.min(units).max(1),
            lanes,
            unit_bytes: least_bytes..=unit_bytes,
            unit_rows,
            deferred: if defers { description.deferrable_indexes.clone() } else { Vec::new() },
        })
    }

    /// In words, for the summary.
    pub fn describe(&self, context: Context<'_>, checked: &Checked<'_>) -> Vec<String> {
        let server = context.database.target.server();
        let statement = server.bulk.as_ref().ok().filter(|_| self.streams);
        let mut steps = vec![format!(
            "{} on {}",
            statement.map_or("INSERT", |bulk| bulk.name),
            counted(self.writers as u64, "connection")
        )];
        let spilled = checked.sorted.as_ref().map_or(0, |sorted| sorted.bytes_on_disk);
        if spilled > 0 {
            steps.push(format!("{} of temporary space", ByteSize(spilled)));
        }
        if let cuts @ 1.. = checked.settled.order.cuts.len() {
            steps.push(format!("sorted in {} windows for lack of temporary space", cuts + 1));
        }
        if !self.deferred.is_empty() {
            steps.push(format!("{} built last", counted(self.deferred.len() as u64, "index")));
        }
        match &self.strategy {
            Strategy::Direct => {}
            Strategy::Staged => steps.push("staged and swapped".to_owned()),
            Strategy::InPlace(obstacle) => {
                steps.push(format!("replaced in one transaction, since {obstacle}"))
            }
        }
        steps
    }
}

fn gives_every_column(context: Context<'_>, checked: &Checked<'_>) -> bool {
    let stored = context.table().columns.iter().filter(|column| !column.generated).count();
    let mut files = checked.files.iter().filter(|file| file.records > 0);
    files.all(|file| file.open.as_ref().is_some_and(|file| file.columns.len() == stored))
}
