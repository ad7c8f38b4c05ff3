//! What the ledger holds of a load that the cluster reads.

use serde::{Deserialize, Serialize};

use super::sources::Source;
use crate::run::ledger::{Changes, Content, Memory, Version};
use crate::target::Recovery;

/// The load that is not finished.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Importing {
    /// In `replace`, a hash of the sources' names and stamps.
    pub(super) listing: Option<u64>,
    pub(super) before_has_run: bool,
    pub(super) overwrites: bool,
    pub(super) is_swapping: bool,
    pub(super) sources_done: usize,
    pub(super) total: Counts,
    pub(super) attempt: Option<Attempt>,
}

/// An import that no transaction covers. It is recorded before it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub ticket: String,
    pub table: String,
    pub sources: Vec<Source>,
    pub recovery: Recovery,
    /// The table's rows before the first attempt at these sources.
    pub rows_before: u64,
    /// The rows that the server found in the sources.
    pub rows_read: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub read: u64,
    pub loaded: u64,
    pub rejected: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.loaded += other.loaded;
        self.rejected += other.rejected;
    }
}

/// Records sources as loaded. The server counts them together, so the first gets all the rows.
pub fn note(sources: &[Source], mut counts: Counts, memory: &mut Memory, changes: &mut Changes) {
    for source in sources {
        let Counts { read, rejected, .. } = std::mem::take(&mut counts);
        let version = Version {
            name: source.name.clone(),
            stamp: source.stamp.clone(),
            content: Content { records: read, ..Content::default() },
            rejected,
            refused: rejected,
            loaded_at: jiff::Timestamp::now(),
        };
        memory.record(version, false, changes);
    }
}

/// Adds a finished import to the load. Outside `replace`, its sources are then loaded for good.
pub fn account(memory: &mut Memory, sources: &[Source], counts: Counts) -> Changes {
    let load = memory.state.import.get_or_insert_default();
    load.attempt = None;
    load.sources_done += sources.len();
    load.total += counts;
    let replaces = load.listing.is_some();
    let mut changes = Changes::state(&memory.state);
    if !replaces {
        note(sources, counts, memory, &mut changes);
    }
    changes
}
