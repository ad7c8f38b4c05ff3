//! Decides how to write a checked load, from what the server and the table can do.

use bytesize::ByteSize;

use super::strategy::not_atomic;
use super::units::{UnitSize, transaction_limits};
use super::writers::writers;
use super::{Facts, Strategy, Streaming};
use crate::error::Result;
use crate::manifest::Mode;
use crate::progress::counted;
use crate::scan::{Checked, merges_by_key};
use crate::target::{Index, Privilege, Server};

/// Below both of these, preparing a faster way costs more than it saves.
const LARGE_ROWS: u64 = 20_000;
const LARGE_BYTES: u64 = 8 << 20;

/// How rows and their ledger entries become lasting. Each has a writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Each unit commits with its entry.
    Transactional,
    /// Nothing can be undone, so each unit has an entry before it and one after.
    Autocommit,
    /// The same, on a server that also refuses nothing.
    Prechecked,
    /// One transaction deletes the old rows and inserts the new.
    OneTransaction,
    /// Only what differs from the table is written, and a comparison finds what is left.
    Difference,
    /// The server imports the staging table's finished file.
    Tablespace,
}

/// Whether the rows are compared with the table's whatever that costs. A replacement of the whole
/// table never needs to be.
pub fn must_compare(facts: Facts<'_>, checked: &Checked, table_is_empty: bool) -> bool {
    let load = &facts.job.load;
    match load.mode {
        Mode::Append => false,
        Mode::Replace => !load.scope.is_empty(),
        Mode::Sync => true,
        Mode::Upsert | Mode::SkipExisting => {
            let can_merge = load.key.is_empty()
                && !checked.has_absent_cells
                && (!checked.rules.order.keyed || merges_by_key(&facts.description.table, checked));
            let merging_is_better = table_is_empty && checked.rows >= LARGE_ROWS
                || checked.lacks_room
                || !checked.rules.order.keyed;
            facts.compares() && !(can_merge && merging_is_better)
        }
    }
}

pub struct WritePlan {
    pub strategy: Strategy,
    pub protocol: Protocol,
    pub streaming: Streaming,
    pub writers: usize,
    /// How many of them send rows at a time. Any others are committing.
    pub lanes: usize,
    pub unit: UnitSize,
    /// Indexes to build after the rows are in.
    pub deferred: Vec<Index>,
    pub table_is_empty: bool,
    /// No row can meet one that was there before the load.
    pub starts_empty: bool,
}

impl WritePlan {
    pub fn new(
        facts: Facts<'_>,
        strategy: Strategy,
        checked: &Checked,
        table_is_empty: bool,
        compares: bool,
    ) -> Result<Self> {
        let Facts { job, server, description, .. } = facts;
        let (most_bytes, most_rows) = transaction_limits(server);
        let protocol = match &strategy {
            _ if compares => Protocol::Difference,
            Strategy::InPlace(obstacle)
                if checked.bytes > most_bytes || checked.rows > most_rows =>
            {
                let limit = "the cluster allows no transaction this large";
                return Err(not_atomic(&description.table.name, obstacle, limit));
            }
            Strategy::InPlace(_) => Protocol::OneTransaction,
            Strategy::Imported => Protocol::Tablespace,
            _ if server.refuses_nothing => Protocol::Prechecked,
            _ if description.transactional => Protocol::Transactional,
            _ => Protocol::Autocommit,
        };
        let starts_empty = table_is_empty || strategy != Strategy::Units;
        let streaming = Streaming::new(facts, checked, starts_empty || compares)?;
        let (writers, lanes) = writers(facts, protocol, checked, streaming);
        let unit = UnitSize::new(facts, starts_empty, writers);

        let can_defer = match strategy {
            Strategy::Units => {
                table_is_empty
                    && job.shard.is_none()
                    && job.load.ledger.is_some()
                    && !description.denied.contains(&Privilege::Alter)
            }
            Strategy::Staged => true,
            Strategy::Imported | Strategy::InPlace(_) => false,
        };
        // A replica falls behind for as long as an index takes to build.
        let defers = can_defer
            && job.load.defer_indexes
            && job.load.max_replica_lag.is_none()
            && (checked.rows >= LARGE_ROWS || checked.bytes >= LARGE_BYTES);
        Ok(Self {
            strategy,
            protocol,
            streaming,
            writers: writers.min(unit.most_units(checked)).max(1),
            lanes,
            unit,
            deferred: if defers { description.deferrable_indexes.clone() } else { Vec::new() },
            table_is_empty,
            starts_empty,
        })
    }

    /// In words, for the summary.
    pub fn describe(&self, server: &Server, checked: &Checked) -> Vec<String> {
        let statement = server.bulk.as_ref().ok().filter(|_| self.streaming != Streaming::Never);
        let mut words = vec![match self.protocol {
            Protocol::Difference => "only what differs".to_owned(),
            Protocol::Tablespace => {
                "imported as a tablespace, which no binary log holds".to_owned()
            }
            _ => format!(
                "{} on {}",
                statement.map_or("INSERT", |bulk| bulk.name),
                counted(self.writers as u64, "connection")
            ),
        }];
        let spilled = checked.sorted.as_ref().map_or(0, |sorted| sorted.bytes_on_disk);
        if spilled > 0 {
            words.push(format!("{} of temporary space", ByteSize(spilled)));
        }
        if let (cuts @ 1.., true) = (checked.rules.order.cuts.len(), checked.lacks_room) {
            words.push(format!("sorted in {} windows for lack of temporary space", cuts + 1));
        }
        if let Strategy::InPlace(obstacle) = &self.strategy {
            words.push(format!("replaced in one transaction, since {obstacle}"));
        }
        words
    }
}
