//! One thread's entries, until there are enough to sort.

use std::io;

use memmap2::MmapOptions;

use super::block::{Draft, Entry, Pages, Place};

#[derive(Default)]
pub struct Batch {
    draft: Draft,
    /// Each entry's lead and place.
    index: Vec<(u128, Place)>,
}

impl Batch {
    /// Small enough to sort within a core's cache, and large enough to keep the merge narrow.
    const FULL: usize = 1 << 20;

    /// Returns the memory that the entry takes.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> usize {
        let (entry, before) = (Entry { key, value }, self.draft.size());
        self.index.push((entry.lead(), self.draft.push(entry)));
        self.draft.size() - before
    }

    pub fn clear(&mut self) {
        self.draft.clear(2 * Self::FULL);
        self.index.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.draft.size() >= Self::FULL
    }

    /// Empties the batch, and returns a block of its entries in key order.
    pub(super) fn take_sorted(&mut self) -> io::Result<Pages> {
        let draft = &self.draft;
        let order = |a: &(u128, Place), b: &(u128, Place)| {
            a.0.cmp(&b.0).then_with(|| draft.entry(a.1).key.cmp(draft.entry(b.1).key))
        };
        let mut block = MmapOptions::new().len(draft.block_size()).populate().map_anon()?;
        if self.index.is_sorted_by(|a, b| order(a, b).is_le()) {
            draft.write(&mut block[..])?;
        } else {
            self.index.sort_unstable_by(order);
            draft.arrange(self.index.iter().map(|(_, place)| *place), &mut block)?;
        }
        self.clear();
        Ok(block.into())
    }
}
