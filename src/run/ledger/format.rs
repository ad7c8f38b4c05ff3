//! The ledger's entries, as they are stored. Each is JSON under a name.
//!
//! Every later release must open these. A change that an older one would misread, to a field, a
//! row's form or hash, or a position, raises [`FORMAT`] and comes with a migration.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::target::{Index, Probe};

pub const FORMAT: u32 = 1;

pub const STATE: &str = "state";
/// How many shards the job is divided into. It is in the undivided job's book.
pub const SHARDS: &str = "shards";
pub const FILES: &str = "file/";
pub const PAST: &str = "past/";
pub const PLANNED: &str = "plan/";
pub const UNITS: &str = "unit/";

#[derive(Deserialize)]
pub struct Versioned {
    pub format: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    pub last_run: Option<Runner>,
    pub last_error: Option<String>,
    pub last_load: Option<Finished>,
    /// The load that is not finished.
    pub load: Option<LoadRecord>,
    /// Dropped for a load, and not yet built again.
    pub dropped_indexes: Vec<Index>,
    pub after_is_due: bool,
    /// Rows sampled from loads, oldest first.
    pub probes: Vec<Vec<Probe>>,
    /// The table had no rows but those that this ledger records.
    pub began_empty: bool,
    /// The unfinished load, if the cluster reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<crate::run::remote::Importing>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            format: FORMAT,
            last_run: None,
            last_error: None,
            last_load: None,
            load: None,
            dropped_indexes: Vec::new(),
            after_is_due: false,
            probes: Vec::new(),
            began_empty: false,
            import: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runner {
    pub host: String,
    pub process: u32,
    pub started: jiff::Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub at: jiff::Timestamp,
    pub rows: u64,
    pub rejected: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadRecord {
    /// The run that began it.
    pub id: String,
    pub replaces: bool,
    pub before_has_run: bool,
    /// The values of `columns.NAME.value`, which a resume keeps.
    pub constants: Vec<(String, String)>,
    /// The order of each run that wrote a part of it.
    pub layers: Vec<Order>,
}

/// How rows get their positions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// By key, or else as in the files.
    pub keyed: bool,
    /// The key is the one on which rows are merged, not the one that the table is stored by.
    pub merging: bool,
    /// Where each window after the first starts. Windows are sorted one by one.
    pub cuts: Vec<Origin>,
}

/// Where a row comes from.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Origin {
    /// Which of the load's files.
    pub file: u32,
    pub offset: u64,
}

/// A file's rows, known whatever its name or compression.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub records: u64,
    /// Every record starts before this offset.
    pub end: u64,
    pub digest: u64,
    /// A hash of the first record.
    pub head: u64,
    /// Hashes of records from both ends and between.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sample: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    pub content: Content,
    /// Rows that were rejected, and those of them that the server refused.
    pub rejected: u64,
    pub refused: u64,
    pub loaded_at: jiff::Timestamp,
}

impl Version {
    pub fn entry(&self) -> String {
        format!("{FILES}{:032x}", xxh3_128(self.name.as_bytes()))
    }
}

/// All that is kept of a version whose file is gone or overwritten: the records, end, digest and
/// head of its [`Content`]. An entry holds a list of these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Past(u64, u64, u64, u64);

impl Past {
    pub const PER_ENTRY: usize = 256;

    pub fn entry(number: usize) -> String {
        format!("{PAST}{number:010}")
    }

    pub fn of(content: &Content) -> Self {
        Self(content.records, content.end, content.digest, content.head)
    }

    pub fn as_version(self) -> Version {
        let Self(records, end, digest, head) = self;
        let content = Content { records, end, digest, head, sample: Vec::new() };
        let loaded_at = jiff::Timestamp::now();
        Version { name: String::new(), stamp: None, content, rejected: 0, refused: 0, loaded_at }
    }
}

/// A file of the unfinished load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    pub name: String,
    pub stamp: Option<String>,
    pub content: Content,
    /// The start of it that earlier loads took.
    pub loaded: Option<Version>,
}

impl Planned {
    pub fn entry(index: usize) -> String {
        format!("{PLANNED}{index:010}")
    }

    /// What the ledger will know the file as, before the load's rejects are counted in.
    pub fn as_version(&self) -> Version {
        let (rejected, refused) =
            self.loaded.as_ref().map_or((0, 0), |old| (old.rejected, old.refused));
        let Self { name, stamp, content, .. } = self.clone();
        Version { name, stamp, content, rejected, refused, loaded_at: jiff::Timestamp::now() }
    }
}

/// A range of positions whose rows were committed with this entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnitRecord {
    pub layer: usize,
    #[serde(with = "hex")]
    pub first: Vec<u8>,
    #[serde(with = "hex")]
    pub last: Vec<u8>,
    pub stored: Tally,
    /// Hashes of the rows in the range that the server refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<u64>,
    pub probe: Option<Probe>,
    /// Without transactions: the write was begun, and how far it got is not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

impl UnitRecord {
    pub fn entry(layer: usize, number: u64) -> String {
        format!("{UNITS}{layer:06}/{number:012}")
    }
}

/// A count of rows and the sum of their hashes. Unlike XOR, a sum keeps equal rows from cancelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub rows: u64,
    pub hash: u64,
}

impl Tally {
    pub fn of(row: &[u8]) -> Self {
        Self { rows: 1, hash: xxh3_64(row) }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.hash = self.hash.wrapping_add(other.hash);
    }
}
