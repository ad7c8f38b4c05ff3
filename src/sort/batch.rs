//! Entries packed in one buffer, in the form that they also have on disk.

use std::io::{self, Write};

use memmap2::{MmapMut, MmapOptions};

/// Two lengths of four bytes each precede an entry's key and value.
pub(super) const HEADER: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Entry<'a> {
    fn lengths(bytes: &[u8]) -> Option<(usize, usize)> {
        let header = u64::from_le_bytes(*bytes.first_chunk()?);
        Some((header as u32 as usize, (header >> 32) as usize))
    }

    /// The size of the entry that `bytes` starts with, if they reach as far as to say.
    pub(super) fn size_at(bytes: &[u8]) -> Option<usize> {
        Self::lengths(bytes).map(|(key, value)| HEADER + key + value)
    }

    pub(super) fn at(bytes: &'a [u8]) -> Self {
        let (key, value) = Self::lengths(bytes).expect("a whole entry");
        let (key, rest) = bytes[HEADER..].split_at(key);
        Self { key, value: &rest[..value] }
    }

    pub(super) fn header(&self) -> [u8; HEADER] {
        (self.key.len() as u64 | (self.value.len() as u64) << 32).to_le_bytes()
    }

    /// The key's first bytes as a number, which settles most comparisons.
    pub(super) fn lead(&self) -> u128 {
        if let Some(lead) = self.key.first_chunk() {
            return u128::from_be_bytes(*lead);
        }
        let mut lead = [0; 16];
        lead[..self.key.len()].copy_from_slice(self.key);
        u128::from_be_bytes(lead)
    }
}

#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Each entry's lead and start.
    index: Vec<(u128, usize)>,
}

impl Batch {
    /// Small enough to sort within a core's cache, and large enough to keep the merge narrow.
    const FULL: usize = 1 << 20;
    const ROOM: usize = Self::FULL + Self::FULL / 16;

    /// Returns the memory that the entry takes.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> usize {
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(Self::ROOM);
        }
        let entry = Entry { key, value };
        self.index.push((entry.lead(), self.bytes.len()));
        self.bytes.extend_from_slice(&entry.header());
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        HEADER + key.len() + value.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(Self::ROOM);
        self.index.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= Self::FULL
    }

    /// Empties the batch, and returns its entries in key order. They get pages of their own, which
    /// the system supplies in one call and, unlike the allocator's, takes back when they are freed.
    pub(super) fn take_sorted(&mut self) -> io::Result<MmapMut> {
        let bytes = &self.bytes;
        let key = |start: usize| Entry::at(&bytes[start..]).key;
        let order = |a: &(u128, usize), b: &(u128, usize)| {
            a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1)))
        };
        let mut sorted = MmapOptions::new().len(bytes.len()).populate().map_anon()?;
        if self.index.is_sorted_by(|a, b| order(a, b).is_le()) {
            sorted.copy_from_slice(bytes);
        } else {
            self.index.sort_unstable_by(order);
            let mut room = &mut sorted[..];
            for &(_, start) in &self.index {
                let entry = &bytes[start..];
                room.write_all(&entry[..Entry::size_at(entry).expect("a whole entry")])?;
            }
        }
        self.clear();
        Ok(sorted)
    }
}
