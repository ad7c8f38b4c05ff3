//! Collects sorted batches, and moves them to disk when memory runs out.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::batch::Batch;
use super::block::{Draft, Entry};
use super::merge::{Cursor, Run};
use crate::error::Error;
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

pub fn temp_error(error: io::Error) -> Error {
    Error::system(format!("cannot use the temporary folder: {error}"))
        .help("free some space, or name another folder in load.temp_dir")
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
        runs.resident.push(Run::Memory(sorted));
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
        let mut file = tempfile::tempfile_in(folder)?;
        // A merge holds one block of each file.
        let block_size = (self.memory / (16 * FAN_IN)).clamp(16 << 10, 128 << 10);
        let (mut cursor, mut draft) = (Cursor::new(runs)?, Draft::default());
        while let Some(entry) = cursor.peek() {
            draft.push(entry);
            cursor.advance()?;
            if draft.size() >= block_size || cursor.peek().is_none() {
                draft.write(&mut file)?;
                draft.clear(2 * block_size);
            }
        }
        Ok(Run::Disk { bytes: file.stream_position()?, file: Arc::new(file) })
    }

    pub fn finish(self) -> Sorted {
        let runs = self.runs.into_inner();
        let bytes_on_disk = runs.bytes_on_disk();
        let runs = runs.tiers.into_iter().flatten().chain(runs.resident).collect();
        Sorted { runs: Mutex::new(Some(runs)), is_kept: true.into(), bytes_on_disk }
    }
}

/// Entries that can be walked in key order, as often as needed.
pub struct Sorted {
    runs: Mutex<Option<Vec<Run>>>,
    is_kept: AtomicBool,
    pub bytes_on_disk: u64,
}

impl Sorted {
    pub fn cursor(&self) -> io::Result<Cursor> {
        Self::joint_cursor(std::slice::from_ref(self))
    }

    /// Makes the next walk the last. It gives each run's memory back as it passes, which a server
    /// on this machine can use.
    pub fn free_on_next_walk(&self) {
        self.is_kept.store(false, Ordering::Relaxed);
    }

    /// For when no walk is left.
    pub fn free(&self) {
        self.runs.lock().take();
    }

    pub fn walk(&self, visit: &mut dyn FnMut(Entry<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let mut cursor = self.cursor().map_err(temp_error)?;
        while let Some(entry) = cursor.peek() {
            visit(entry)?;
            cursor.advance().map_err(temp_error)?;
        }
        Ok(())
    }

    /// The last walk.
    pub fn drain(
        &self,
        visit: &mut dyn FnMut(Entry<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.free_on_next_walk();
        self.walk(visit)
    }

    /// Walks the entries of several as if they were one.
    pub fn joint_cursor(all: &[Self]) -> io::Result<Cursor> {
        let runs = |sorted: &Self| {
            let mut runs = sorted.runs.lock();
            if sorted.is_kept.load(Ordering::Relaxed) { runs.clone() } else { runs.take() }
        };
        Cursor::new(all.iter().flat_map(|sorted| runs(sorted).expect("no walk after the last")))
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
    fn an_entry_may_be_larger_than_a_block() {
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
        sorted.free_on_next_walk();
        let mut cursor = sorted.cursor().unwrap();
        cursor.advance().unwrap();
        assert_eq!([runs[0].strong_count(), runs[1].strong_count()], [0, 1]);
    }

    #[test]
    fn a_lack_of_room_is_found_at_the_first_spill() {
        let pairs = vec![(vec![1], vec![0; 100]); 20];
        assert_eq!(sort(&pairs, 2, 0, u64::MAX).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
