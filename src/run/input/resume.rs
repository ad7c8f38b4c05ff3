//! Tells the rows that earlier runs of a load committed from those that are left.
//!
//! Each run wrote a layer of units in an order of its own. A row is loaded if the first layer that
//! has a unit around its position did not refuse it. The rows found in each unit must then add up
//! to what the unit recorded, or the input has changed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::OpenFile;
use super::ancestry::Ancestry;
use super::position::Placer;
use crate::run::ledger::{Order, Origin, Tally, UnitRecord};
use crate::table::Table;

/// What earlier runs of the load did.
#[derive(Clone, Default)]
pub struct History<'a> {
    pub layers: &'a [Order],
    /// By layer, then in order.
    pub units: &'a [UnitRecord],
    /// Rows that lie within a unit, but were found not to be in the table.
    pub stragglers: HashSet<Origin>,
}

/// One pass's comparison of rows with the history.
pub struct Resume<'a> {
    history: &'a History<'a>,
    found: Vec<Found>,
}

struct Found {
    rows: AtomicU64,
    hash: AtomicU64,
    /// Each refusal excuses one row.
    refusals_left: Mutex<Vec<u64>>,
}

pub struct FileResume<'a> {
    resume: &'a Resume<'a>,
    /// Each layer's placer, and the range of its units.
    layers: Vec<(Placer<'a>, std::ops::Range<usize>)>,
    position: Vec<u8>,
}

impl<'a> Resume<'a> {
    pub fn new(history: &'a History<'a>) -> Self {
        let found = |unit: &UnitRecord| {
            let mut refused = unit.refused.clone();
            refused.sort_unstable();
            Found { rows: 0.into(), hash: 0.into(), refusals_left: Mutex::new(refused) }
        };
        Self { history, found: history.units.iter().map(found).collect() }
    }

    pub fn of_file(
        &'a self,
        table: &Table,
        file: &OpenFile,
        ancestry: Option<&'a Ancestry>,
    ) -> FileResume<'a> {
        let units = self.history.units;
        let start = |layer: usize| units.partition_point(|unit| unit.layer < layer);
        let layers = self.history.layers.iter().enumerate();
        let layers = layers.map(|(layer, order)| {
            (Placer::new(table, file, order, ancestry), start(layer)..start(layer + 1))
        });
        FileResume {
            resume: self,
            layers: layers.filter(|(_, units)| !units.is_empty()).collect(),
            position: Vec::new(),
        }
    }

    /// The units whose rows are not what they recorded.
    pub fn mismatches(&self) -> Vec<usize> {
        let differs = |&index: &usize| {
            let (unit, found) = (&self.history.units[index], &self.found[index]);
            let tally = Tally {
                rows: found.rows.load(Ordering::Relaxed),
                hash: found.hash.load(Ordering::Relaxed),
            };
            unit.in_doubt || tally != unit.stored
        };
        (0..self.found.len()).filter(differs).collect()
    }
}

impl FileResume<'_> {
    /// The unit that holds this row.
    pub fn unit_of(&mut self, origin: Origin, row: &[u8]) -> Option<usize> {
        let history = self.resume.history;
        if self.layers.is_empty() || history.stragglers.contains(&origin) {
            return None;
        }
        let hash = Tally::of(row).hash;
        for (placer, units) in &self.layers {
            placer.place(origin, row, &mut self.position);
            let index = units.start
                + history.units[units.clone()].partition_point(|unit| unit.last < self.position);
            if index == units.end || self.position < history.units[index].first {
                continue;
            }
            let found = &self.resume.found[index];
            if !history.units[index].refused.is_empty() {
                let mut refusals = found.refusals_left.lock();
                if let Ok(place) = refusals.binary_search(&hash) {
                    refusals.remove(place);
                    continue;
                }
            }
            found.rows.fetch_add(1, Ordering::Relaxed);
            found.hash.fetch_add(hash, Ordering::Relaxed);
            return Some(index);
        }
        None
    }
}
