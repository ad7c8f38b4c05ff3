//! Collects sorted batches, and moves them to disk when memory runs out.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::batch::Batch;
use super::merge::{Cursor, Run};
use crate::source::TempDir;

/// This many files of one size are merged into one, which bounds open files and read buffers.
const FAN_IN: usize = 64;

/// Where a sorter may put what memory cannot hold.
#[derive(Clone, Debug, Default)]
pub struct Spill {
    pub folder: TempDir,
    /// Without room for this much, the first spill fails as on a full disk.
    pub expected_bytes: u64,
}

impl Spill {
    /// The folder, and the bytes that may go there. A quarter of the free space is left alone,
    /// since the server may share the disk.
    pub fn room(&self) -> io::Result<(PathBuf, u64)> {
        let folder = self.folder.path().map_err(io::Error::other)?;
        let free = fs4::available_space(&folder)?;
        Ok((folder, free / 4 * 3))
    }
}

pub struct Sorter {
    memory: usize,
    spill: Spill,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    resident: Vec<Run>,
    resident_bytes: usize,
    /// Files by how many merges made them.
    tiers: Vec<Vec<Run>>,
    /// As it was at the first spill.
    room: Option<(PathBuf, u64)>,
}

impl Runs {
    fn bytes_on_disk(&self) -> u64 {
        self.tiers.iter().map(|tier| size(tier)).sum()
    }
}

fn size(runs: &[Run]) -> u64 {
    let bytes = |run: &Run| match run {
        Run::Memory(bytes) => bytes.len() as u64,
        Run::Disk { bytes, .. } => *bytes,
    };
    runs.iter().map(bytes).sum()
}

impl Sorter {
    pub fn new(memory: usize, spill: Spill) -> Self {
        Self { memory, spill, runs: Mutex::default() }
    }

    /// Takes the batch's entries. After an error the sorter has lost entries, and is of no use.
    pub fn add(&self, batch: &mut Batch) -> io::Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let sorted = batch.take_sorted()?;
        // The lock is held while spilling, so that other threads cannot fill memory meanwhile.
        let mut runs = self.runs.lock();
        runs.resident_bytes += sorted.len();
        runs.resident.push(Run::Memory(Arc::new(sorted)));
        if runs.resident_bytes <= self.memory {
            return Ok(());
        }
        runs.resident_bytes = 0;
        let mut merging = std::mem::take(&mut runs.resident);
        let (folder, room) = runs.room.clone().map_or_else(|| self.spill.room(), Ok)?;
        runs.room = Some((folder.clone(), room));
        let mut old_files = 0;
        for tier in 0.. {
            if (runs.bytes_on_disk() + old_files + size(&merging)).max(self.spill.expected_bytes)
                > room
            {
                return Err(io::ErrorKind::StorageFull.into());
            }
            let merged = self.merge_to_disk(merging, &folder)?;
            if runs.tiers.len() == tier {
                runs.tiers.push(Vec::new());
            }
            runs.tiers[tier].push(merged);
            if runs.tiers[tier].len() < FAN_IN {
                break;
            }
            merging = std::mem::take(&mut runs.tiers[tier]);
            old_files = size(&merging);
        }
        Ok(())
    }

    pub fn add_if_full(&self, batch: &mut Batch) -> io::Result<()> {
        if batch.is_full() { self.add(batch) } else { Ok(()) }
    }

    fn merge_to_disk(&self, runs: Vec<Run>, folder: &Path) -> io::Result<Run> {
        // An unnamed file vanishes even after a kill.
        let file = tempfile::tempfile_in(folder)?;
        let mut writer = BufWriter::with_capacity(256 << 10, file);
        let bytes = size(&runs);
        let mut cursor = Cursor::new(runs, self.read_size())?;
        while let Some(entry) = cursor.peek() {
            writer.write_all(&entry.header())?;
            writer.write_all(entry.key)?;
            writer.write_all(entry.value)?;
            cursor.advance()?;
        }
        Ok(Run::Disk { file: Arc::new(writer.into_inner()?), bytes })
    }

    fn read_size(&self) -> usize {
        (self.memory / (16 * FAN_IN)).clamp(16 << 10, 128 << 10)
    }

    pub fn finish(self) -> Sorted {
        let read_size = self.read_size();
        let runs = self.runs.into_inner();
        let bytes_on_disk = runs.bytes_on_disk();
        let runs = runs.tiers.into_iter().flatten().chain(runs.resident).collect();
        Sorted { runs: Mutex::new(Some(runs)), read_size, bytes_on_disk }
    }
}

/// Entries that can be walked in key order, as often as needed.
pub struct Sorted {
    runs: Mutex<Option<Vec<Run>>>,
    read_size: usize,
    pub bytes_on_disk: u64,
}

impl Sorted {
    pub fn cursor(&self) -> io::Result<Cursor> {
        Self::joint_cursor(std::slice::from_ref(self))
    }

    /// Frees each run as it is passed, so there can be no walk after this one.
    pub fn last_cursor(&self) -> io::Result<Cursor> {
        self.cursor().inspect(|_| *self.runs.lock() = None)
    }

    /// Walks the entries of several as if they were one.
    pub fn joint_cursor(all: &[Self]) -> io::Result<Cursor> {
        let read_size = all.iter().map(|sorted| sorted.read_size).max().unwrap_or(0);
        let runs = |sorted: &Self| sorted.runs.lock().clone().expect("no walk after the last");
        Cursor::new(all.iter().flat_map(runs), read_size)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Pair = (Vec<u8>, Vec<u8>);

    fn sort(
        pairs: &[Pair],
        batch_len: usize,
        memory: usize,
        expected_bytes: u64,
    ) -> io::Result<Vec<Pair>> {
        let sorter = Sorter::new(memory, Spill { expected_bytes, ..Spill::default() });
        let mut batch = Batch::default();
        for chunk in pairs.chunks(batch_len) {
            for (key, value) in chunk {
                batch.push(key, value);
            }
            sorter.add(&mut batch)?;
        }
        let sorted = sorter.finish();
        let mut cursor = sorted.cursor()?;
        let mut pairs = Vec::new();
        while let Some(entry) = cursor.peek() {
            pairs.push((entry.key.to_vec(), entry.value.to_vec()));
            cursor.advance()?;
        }
        Ok(pairs)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn entries_come_back_in_key_order(
            pairs in vec((vec(0u8..2, 0..20), vec(any::<u8>(), 0..9)), 0..300),
            batch_len in 1usize..40,
            memory in prop_oneof![Just(0usize), Just(500), Just(1 << 20)],
        ) {
            let mut sorted = sort(&pairs, batch_len, memory, 0).unwrap();
            prop_assert!(sorted.is_sorted_by_key(|(key, _)| key));
            let mut expected = pairs;
            expected.sort();
            sorted.sort();
            prop_assert_eq!(sorted, expected);
        }
    }

    #[test]
    fn an_entry_may_be_larger_than_the_read_buffer() {
        let pairs = [(vec![2], vec![7; 300_000]), (vec![3], vec![]), (vec![1], vec![9; 20_000])];
        let sorted = sort(&pairs, 3, 0, 0).unwrap();
        assert_eq!(sorted, [pairs[2].clone(), pairs[0].clone(), pairs[1].clone()]);
    }

    #[test]
    fn the_last_walk_frees_each_run_as_it_passes() {
        let (sorter, mut batch) = (Sorter::new(1 << 20, Spill::default()), Batch::default());
        for key in [[1], [2]] {
            batch.push(&key, b"row");
            sorter.add(&mut batch).unwrap();
        }
        let watch = |run: &Run| match run {
            Run::Memory(bytes) => Arc::downgrade(bytes),
            Run::Disk { .. } => unreachable!("there is room"),
        };
        let runs: Vec<_> = sorter.runs.lock().resident.iter().map(watch).collect();
        let sorted = sorter.finish();
        let mut cursor = sorted.last_cursor().unwrap();
        cursor.advance().unwrap();
        assert_eq!([runs[0].strong_count(), runs[1].strong_count()], [0, 1]);
    }

    #[test]
    fn a_lack_of_room_is_found_at_the_first_spill() {
        let pairs = vec![(vec![1], vec![0; 100]); 20];
        assert_eq!(sort(&pairs, 2, 0, u64::MAX).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
