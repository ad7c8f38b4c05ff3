//! Entries in the form that they have in memory and on disk alike.
//!
//! A block is its two sizes, then each entry's two lengths and key, and then all the values. So
//! the values of neighbouring entries make one stretch, which can be sent from where it lies.

use std::io::{self, Read};
use std::sync::Arc;

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

/// Memory that the system supplies in one call and, unlike the allocator's, takes back when freed.
pub type Pages = Arc<MmapMut>;

const SIZES: usize = 16;
const LENGTHS: usize = 8;
/// The cache lines of a usual value.
const LOOK_AHEAD: [usize; 3] = [0, 64, 128];

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl Entry<'_> {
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

/// Where an entry's two parts start.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    key: usize,
    value: usize,
}

impl Place {
    #[inline]
    fn entry<'a>(self, keys: &'a [u8], values: &'a [u8]) -> Entry<'a> {
        let (lengths, key) = keys[self.key..].split_first_chunk().expect("a whole entry");
        let lengths = u64::from_le_bytes(*lengths);
        let value = &values[self.value..][..(lengths >> 32) as usize];
        Entry { key: &key[..lengths as u32 as usize], value }
    }
}

fn lengths(entry: Entry<'_>) -> [u8; LENGTHS] {
    (entry.key.len() as u64 | (entry.value.len() as u64) << 32).to_le_bytes()
}

/// A block in the making.
#[derive(Default)]
pub(super) struct Draft {
    keys: Vec<u8>,
    values: Vec<u8>,
}

impl Draft {
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) -> Place {
        let place = Place { key: self.keys.len(), value: self.values.len() };
        self.keys.extend_from_slice(&lengths(entry));
        self.keys.extend_from_slice(entry.key);
        self.values.extend_from_slice(entry.value);
        place
    }

    pub fn entry(&self, place: Place) -> Entry<'_> {
        place.entry(&self.keys, &self.values)
    }

    /// Of its entries.
    pub fn size(&self) -> usize {
        self.keys.len() + self.values.len()
    }

    pub fn block_size(&self) -> usize {
        SIZES + self.size()
    }

    /// One huge entry must not leave huge buffers behind.
    pub fn clear(&mut self, room: usize) {
        for part in [&mut self.keys, &mut self.values] {
            part.clear();
            part.shrink_to(room);
        }
    }

    fn sizes(&self) -> [u8; SIZES] {
        (self.keys.len() as u128 | (self.values.len() as u128) << 64).to_le_bytes()
    }

    pub fn write(&self, mut out: impl io::Write) -> io::Result<()> {
        [&self.sizes()[..], &self.keys, &self.values].iter().try_for_each(|it| out.write_all(it))
    }

    /// Fills `block` with all the entries, in the order of `places`.
    pub fn arrange(&self, places: impl Iterator<Item = Place>, block: &mut [u8]) -> io::Result<()> {
        use io::Write;
        let (mut keys, mut values) = block.split_at_mut(SIZES + self.keys.len());
        keys.write_all(&self.sizes())?;
        for place in places {
            let entry = self.entry(place);
            keys.write_all(&self.keys[place.key..][..LENGTHS + entry.key.len()])?;
            values.write_all(entry.value)?;
        }
        Ok(())
    }
}

/// The sizes of the keys and of the values.
fn sizes(block: &[u8]) -> (usize, usize) {
    let sizes = u128::from_le_bytes(*block.first_chunk().expect("a whole block"));
    (sizes as u64 as usize, (sizes >> 64) as usize)
}

/// Replaces `block` with the next that `from` has.
pub(super) fn read(mut from: impl Read, block: &mut Vec<u8>) -> io::Result<()> {
    block.resize(SIZES, 0);
    from.read_exact(block)?;
    let (keys, values) = sizes(block);
    block.shrink_to(2 * (keys + values));
    block.reserve_exact(keys + values);
    match from.take((keys + values) as u64).read_to_end(block)? == keys + values {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// How far the reading of a block has got.
#[derive(Default)]
pub(super) struct Bookmark {
    place: Place,
    keys_end: usize,
}

impl Bookmark {
    pub fn at_start(block: &[u8]) -> Self {
        let keys_end = SIZES + sizes(block).0;
        Self { place: Place { key: SIZES, value: keys_end }, keys_end }
    }

    pub fn is_at_end(&self) -> bool {
        self.place.key == self.keys_end
    }

    #[inline]
    pub fn entry<'a>(&self, block: &'a [u8]) -> Entry<'a> {
        self.place.entry(block, block)
    }

    #[inline]
    pub fn advance(&mut self, block: &[u8]) {
        let Entry { key, value } = self.entry(block);
        self.place.key += LENGTHS + key.len();
        self.place.value += value.len();
        // The processor cannot follow hundreds of blocks by itself.
        prefetch_index(block, self.place.key + 64);
        LOOK_AHEAD.into_iter().for_each(|ahead| prefetch_index(block, self.place.value + ahead));
    }
}
