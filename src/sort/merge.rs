//! Merges sorted runs, in memory or on disk, into one stream.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::batch::{Entry, HEADER};

pub(super) enum Run {
    Memory(Vec<u8>),
    Disk { file: File, bytes: u64 },
}

/// Where the merge stands in one run.
struct Head<'a> {
    buffer: Cow<'a, [u8]>,
    at: usize,
    file: Option<&'a File>,
    read_so_far: u64,
    read_size: usize,
}

impl Head<'_> {
    fn entry(&self) -> Entry<'_> {
        Entry::at(&self.buffer[self.at..])
    }

    /// Makes sure that a whole entry is at hand, and says whether there is one.
    fn fill(&mut self) -> io::Result<bool> {
        loop {
            let rest = &self.buffer[self.at..];
            let needed = Entry::size_at(rest).unwrap_or(HEADER);
            if rest.len() >= needed {
                return Ok(true);
            }
            let Some(mut file) = self.file else { return Ok(false) };
            let wanted = needed.max(self.read_size) - rest.len();
            let buffer = self.buffer.to_mut();
            buffer.drain(..std::mem::take(&mut self.at));
            // One huge entry must not leave a huge buffer behind.
            buffer.shrink_to(self.read_size);
            buffer.reserve_exact(wanted);
            file.seek(SeekFrom::Start(self.read_so_far))?;
            match file.take(wanted as u64).read_to_end(buffer)? {
                0 if buffer.is_empty() => return Ok(false),
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.read_so_far += count as u64,
            }
        }
    }
}

pub struct Cursor<'a> {
    heads: Vec<Head<'a>>,
    /// A min-heap of each unfinished head's lead and index.
    heap: Vec<(u128, usize)>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(
        runs: impl IntoIterator<Item = &'a Run>,
        read_size: usize,
    ) -> io::Result<Self> {
        let mut cursor = Self { heads: Vec::new(), heap: Vec::new() };
        for run in runs {
            let (buffer, file) = match run {
                Run::Memory(bytes) => (Cow::Borrowed(&bytes[..]), None),
                Run::Disk { file, .. } => (Cow::Owned(Vec::new()), Some(file)),
            };
            let mut head = Head { buffer, at: 0, file, read_so_far: 0, read_size };
            if head.fill()? {
                cursor.heap.push((head.entry().lead(), cursor.heads.len()));
                cursor.heads.push(head);
            }
        }
        for slot in (0..cursor.heap.len() / 2).rev() {
            cursor.sink(slot);
        }
        Ok(cursor)
    }

    /// The entry with the lowest key that has not been passed.
    pub fn peek(&self) -> Option<Entry<'_>> {
        self.heap.first().map(|&(_, head)| self.heads[head].entry())
    }

    pub fn advance(&mut self) -> io::Result<()> {
        let Some(&(_, index)) = self.heap.first() else { return Ok(()) };
        let head = &mut self.heads[index];
        head.at += Entry::size_at(&head.buffer[head.at..]).expect("a whole entry");
        if head.fill()? {
            self.heap[0].0 = head.entry().lead();
        } else {
            self.heap.swap_remove(0);
        }
        self.sink(0);
        Ok(())
    }

    fn precedes(&self, a: usize, b: usize) -> bool {
        let ((lead_a, a), (lead_b, b)) = (self.heap[a], self.heap[b]);
        if lead_a == lead_b {
            return self.heads[a].entry().key < self.heads[b].entry().key;
        }
        lead_a < lead_b
    }

    fn sink(&mut self, mut slot: usize) {
        while 2 * slot + 1 < self.heap.len() {
            let mut child = 2 * slot + 1;
            child += usize::from(child + 1 < self.heap.len() && self.precedes(child + 1, child));
            if !self.precedes(child, slot) {
                return;
            }
            self.heap.swap(slot, child);
            slot = child;
        }
    }
}
