//! Builds the file on all cores.
//!
//! ```text
//! rows ─► chunks ─► encode, on each core ─► in turn: the clustered index ─► seal and write
//!                        └─► a sorter for each other index ─► a thread for each ─► seal and write
//! ```
//!
//! A pass hopes that the rows come in the clustered index's order, that no key is repeated, and
//! that the counter's numbers are free. What proves wrong is put right in another pass.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam::channel;
use parking_lot::{Condvar, Mutex};

use super::Origin;
use super::counter::{Counter, Numbering};
use super::duplicates::{self, Duplicate, KeyWatch};
use super::encoder::{Encoder, Failure, Input, Record};
use super::export::{Dictionary, Export};
use super::layout::{ColumnFacts, Index, Layout};
use super::lookup::Ask;
use super::space::{Segment, Space};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::sort::{Batch, Entry, Sorter, Spill};
use crate::table::{Refusal, Table};

/// Rows go to a thread, and pages to the file, in pieces that stay in a core's cache.
const CHUNK: usize = 256 << 10;
/// What a thread holds for each index: a batch before and after sorting.
const BATCH_MEMORY: usize = 3 << 20;

pub struct Build<'a> {
    pub table: &'a Table,
    pub facts: &'a [ColumnFacts],
    pub export: &'a Export,
    /// The columns that the rows of each file give.
    pub files: &'a [&'a [usize]],
    /// Each column's default as a cell, where it is the same for every row.
    pub defaults: &'a [Option<Vec<u8>>],
    pub counter: Counter,
    pub ask: Ask<'a>,
    /// With more bad rows than this, the file is not finished.
    pub allowance: u64,
    pub memory: usize,
    pub spill: Spill,
    pub file: &'a File,
    /// Asked before each write, with its size. An error ends the build.
    pub may_write: &'a (dyn Fn(usize) -> Result<()> + Sync),
    /// These word a failure of the file, and one of temporary space.
    pub file_error: &'a (dyn Fn(io::Error) -> Error + Sync),
    pub temp_error: fn(io::Error) -> Error,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub origin: Origin,
    pub file: usize,
    pub text: &'a [u8],
}

pub type RowVisitor<'a> = &'a mut dyn FnMut(Row<'_>) -> Result<()>;

#[derive(Default)]
pub struct Built {
    pub rows: u64,
    pub bytes: u64,
    pub refused: Vec<(Origin, Refusal)>,
    pub duplicates: Vec<Duplicate>,
    /// The lowest number above all that the counter's column has.
    pub next_number: Option<u64>,
}

/// What earlier passes have shown.
struct Known {
    is_unordered: bool,
    first_number: u64,
    duplicates: Vec<Duplicate>,
}

/// `rows` is called for each pass, and must give the same rows each time, best in key order.
pub fn build(
    build: &Build<'_>,
    rows: &mut dyn FnMut(RowVisitor<'_>) -> Result<()>,
) -> Result<Built> {
    let unknown = || {
        Error::system("the server's empty tablespace is not in a form that loadrun knows")
            .help("leave load.method out")
    };
    let dictionary = Dictionary::parse(&build.export.dictionary).ok_or_else(unknown)?;
    let layout = Layout::new(build.table, build.facts, &dictionary).ok_or_else(unknown)?;
    let roots: Vec<_> = layout.indexes.iter().map(|index| index.root).collect();
    let mut known =
        Known { is_unordered: false, first_number: build.counter.next, duplicates: Vec::new() };
    loop {
        let space = Space::new(&build.export.pages, &roots, build.file).ok_or_else(unknown)?;
        space.start().map_err(build.file_error)?;
        if let Some(built) =
            Pass::new(build, &layout, &space, known.is_unordered).run(&mut known, rows)?
        {
            return Ok(built);
        }
    }
}

struct Pass<'a> {
    build: &'a Build<'a>,
    layout: &'a Layout,
    space: &'a Space<'a>,
    /// For each file, which cell each column has.
    cells: Vec<Vec<Option<usize>>>,
    threads: usize,
    /// For each index, unless its entries come in order.
    sorters: Vec<Option<Sorter>>,
    /// The number of the chunk whose turn it is, and the index that it goes into.
    turn: Mutex<(u64, IndexWriter<'a>)>,
    turn_ended: Condvar,
    refused: Mutex<Vec<(Origin, Refusal)>>,
    is_unordered: AtomicBool,
    is_abandoned: AtomicBool,
}

#[derive(Default)]
struct Chunk {
    number: u64,
    first_row_id: u64,
    text: Vec<u8>,
    rows: Vec<ChunkRow>,
}

struct ChunkRow {
    origin: Origin,
    file: usize,
    end: usize,
    number: Option<(usize, u64)>,
}

impl<'a> Pass<'a> {
    fn new(
        build: &'a Build<'a>,
        layout: &'a Layout,
        space: &'a Space<'a>,
        sorts_all: bool,
    ) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let thread_memory = BATCH_MEMORY * layout.indexes.len();
        // One more than the cores, since each waits for its turn and for the file.
        let threads = (cores + 1).min(build.memory / 3 / thread_memory).max(1);
        let is_sorted = |index: &Index| sorts_all || !index.is_clustered;
        let sorted = layout.indexes.iter().filter(|index| is_sorted(index)).count();
        let memory = build.memory.saturating_sub(threads * thread_memory) / sorted.max(1);
        let sorter = || Sorter::new(memory.max(BATCH_MEMORY), build.spill.clone());
        let cells = |given: &&[usize]| {
            let cell = |column| given.iter().position(|&other| other == column);
            (0..build.table.columns.len()).map(cell).collect()
        };
        Self {
            build,
            layout,
            space,
            cells: build.files.iter().map(cells).collect(),
            threads,
            sorters: layout.indexes.iter().map(|index| is_sorted(index).then(sorter)).collect(),
            turn: Mutex::new((0, IndexWriter::new(build, &layout.indexes[0], space))),
            turn_ended: Condvar::new(),
            refused: Mutex::default(),
            is_unordered: false.into(),
            is_abandoned: false.into(),
        }
    }

    /// `None` if it takes another pass.
    fn run(
        mut self,
        known: &mut Known,
        rows: &mut dyn FnMut(RowVisitor<'_>) -> Result<()>,
    ) -> Result<Option<Built>> {
        let build = self.build;
        let mut numbering =
            Numbering::new(build.table, Counter { next: known.first_number, ..build.counter });
        let fed = self.encode_all(&known.duplicates, &mut numbering, rows)?;
        if self.is_unordered.load(Ordering::Relaxed) {
            known.is_unordered = true;
            return Ok(None);
        }
        if let Some(numbering) = numbering.as_ref().filter(|numbering| numbering.has_clashed) {
            known.first_number = numbering.above_given;
            return Ok(None);
        }
        let refused = std::mem::take(self.refused.get_mut());
        let mut built = Built {
            rows: fed - refused.len() as u64,
            refused,
            next_number: numbering.map(|numbering| numbering.next()),
            ..Built::default()
        };
        if built.refused.len() as u64 > build.allowance {
            return Ok(Some(built));
        }

        let (segments, repeats): (Vec<_>, Vec<_>) = self.finish_indexes()?.into_iter().unzip();
        let found = duplicates::resolve(&repeats);
        let is_finished = found.is_empty();
        known.duplicates.extend(found);
        known.duplicates.sort_unstable_by_key(|duplicate| duplicate.origin);
        if is_finished {
            let segments: Vec<_> = segments.into_iter().flatten().collect();
            built.bytes = self.space.finish(&segments).map_err(build.file_error)?;
        } else if (built.refused.len() + known.duplicates.len()) as u64 <= build.allowance {
            return Ok(None);
        }
        Ok(Some(Built { duplicates: std::mem::take(&mut known.duplicates), ..built }))
    }

    /// Returns how many rows went to the threads.
    fn encode_all(
        &self,
        left_out: &[Duplicate],
        numbering: &mut Option<Numbering<'_>>,
        rows: &mut dyn FnMut(RowVisitor<'_>) -> Result<()>,
    ) -> Result<u64> {
        let (sender, chunks) = channel::bounded(self.threads);
        let (recycler, spare) = channel::unbounded();
        std::thread::scope(|scope| {
            let work = |_| {
                let (chunks, recycler) = (chunks.clone(), recycler.clone());
                scope.spawn(move || self.or_abandon(|| self.encode(&chunks, &recycler)))
            };
            let workers: Vec<_> = (0..self.threads).map(work).collect();
            drop(chunks);
            let (mut chunk, mut fed) = (Chunk { first_row_id: 1, ..Chunk::default() }, 0);
            let mut send = |chunk: &mut Chunk| {
                fed += chunk.rows.len() as u64;
                let mut next: Chunk = spare.try_recv().unwrap_or_default();
                (next.number, next.first_row_id) = (chunk.number + 1, fed + 1);
                let is_sent = sender.send(std::mem::replace(chunk, next)).is_ok();
                match is_sent && !self.is_abandoned.load(Ordering::Relaxed) {
                    true => Ok(()),
                    false => Err(Error::system("the pass was abandoned")),
                }
            };
            let walked = rows(&mut |Row { origin, file, text }| {
                if left_out.binary_search_by_key(&origin, |duplicate| duplicate.origin).is_ok() {
                    return Ok(());
                }
                let number = match numbering {
                    Some(numbering) => numbering.see(self.cells[file][numbering.column], text)?,
                    None => None,
                };
                chunk.text.extend_from_slice(text);
                chunk.rows.push(ChunkRow { origin, file, end: chunk.text.len(), number });
                if chunk.text.len() >= CHUNK { send(&mut chunk) } else { Ok(()) }
            });
            let walked = walked.and_then(|()| send(&mut chunk));
            drop(sender);
            workers.into_iter().try_for_each(joined)?;
            if self.is_abandoned.load(Ordering::Relaxed) { Ok(fed) } else { walked.map(|()| fed) }
        })
    }

    /// No thread may be left waiting for the turn of one that has failed or panicked.
    fn or_abandon(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        if !matches!(outcome, Ok(Ok(()))) {
            self.abandon();
        }
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        let _no_waiter_is_halfway = self.turn.lock();
        self.turn_ended.notify_all();
    }

    fn encode(
        &self,
        chunks: &channel::Receiver<Chunk>,
        spare: &channel::Sender<Chunk>,
    ) -> Result<()> {
        let build = self.build;
        let mut encoder = Encoder::new(self.layout, build.defaults, build.ask);
        let mut batches: Vec<_> = self.sorters.iter().map(|_| Batch::default()).collect();
        let (mut keys, mut values, mut ends, mut pages) = Default::default();
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for mut chunk in chunks.iter().take_while(|_| !self.is_abandoned.load(Ordering::Relaxed)) {
            encoder.foresee(&chunk.text, self.inputs(&chunk))?;
            for input in self.inputs(&chunk) {
                if let Err(failure) = encoder.clustered(&input, &mut keys, &mut values) {
                    self.refuse(input.origin, failure)?;
                    continue;
                }
                Vec::push(&mut ends, (keys.len(), values.len()));
                for (index, batch) in batches.iter_mut().enumerate().skip(1) {
                    key.clear();
                    value.clear();
                    encoder.secondary(index, &mut key, &mut value)?;
                    batch.push(&key, &value);
                    self.sort(index, batch, Sorter::add_if_full)?;
                }
            }
            let mut from = (0, 0);
            let mut entries = ends.drain(..).map(|to: (usize, usize)| {
                let from = std::mem::replace(&mut from, to);
                Entry { key: &keys[from.0..to.0], value: &values[from.1..to.1] }
            });
            if self.sorters[0].is_some() {
                entries.try_for_each(|entry| {
                    batches[0].push(entry.key, entry.value);
                    self.sort(0, &mut batches[0], Sorter::add_if_full)
                })?;
                drop(entries);
            } else {
                self.add_in_turn(chunk.number, entries, &mut pages);
                write(build, self.space, &mut pages)?;
            }
            for buffer in [&mut keys, &mut values, &mut pages, &mut chunk.text] {
                buffer.clear();
                buffer.shrink_to(8 * CHUNK);
            }
            chunk.rows.clear();
            let _ = spare.send(chunk);
        }
        let mut batches = batches.iter_mut().enumerate();
        batches.try_for_each(|(index, batch)| self.sort(index, batch, Sorter::add))
    }

    fn inputs<'b>(&'b self, chunk: &'b Chunk) -> impl Iterator<Item = Input<'b>> {
        let (mut start, rows) = (0, chunk.rows.iter().zip(chunk.first_row_id..));
        rows.map(move |(&ChunkRow { origin, file, end, number }, row_id)| {
            let text = &chunk.text[std::mem::replace(&mut start, end)..end];
            Input { origin, text, cells: &self.cells[file], row_id, number }
        })
    }

    #[inline]
    fn sort(
        &self,
        index: usize,
        batch: &mut Batch,
        add: impl Fn(&Sorter, &mut Batch) -> io::Result<()>,
    ) -> Result<()> {
        let sorter = self.sorters[index].as_ref();
        sorter.map_or(Ok(()), |sorter| add(sorter, batch)).map_err(self.build.temp_error)
    }

    #[cold]
    fn refuse(&self, origin: Origin, failure: Failure) -> Result<()> {
        match failure {
            Failure::Fatal(error) => Err(error),
            Failure::NoDefault(column) => Err(no_default(&self.build.table.columns[column].name)),
            Failure::Refused(refusal) => {
                let mut refused = self.refused.lock();
                refused.push((origin, *refusal));
                if refused.len() as u64 > self.build.allowance {
                    self.abandon();
                }
                Ok(())
            }
        }
    }

    /// Adds a chunk's records to the clustered index after those of the chunk before, and takes
    /// the pages that they finish.
    fn add_in_turn<'b>(
        &self,
        chunk: u64,
        mut entries: impl Iterator<Item = Entry<'b>>,
        pages: &mut Vec<u8>,
    ) {
        let mut turn = self.turn.lock();
        let is_abandoned = || self.is_abandoned.load(Ordering::Relaxed);
        self.turn_ended.wait_while(&mut turn, |turn| turn.0 != chunk && !is_abandoned());
        if is_abandoned() {
            return;
        }
        if !entries.all(|entry| turn.1.push(entry)) {
            self.is_unordered.store(true, Ordering::Relaxed);
            self.is_abandoned.store(true, Ordering::Relaxed);
        }
        std::mem::swap(pages, &mut turn.1.tree.finished);
        turn.0 += 1;
        self.turn_ended.notify_all();
    }

    /// Builds the indexes whose entries were sorted, side by side.
    fn finish_indexes(&mut self) -> Result<Vec<FinishedIndex<'a>>> {
        let (build, layout, space) = (self.build, self.layout, self.space);
        let writer = |index| IndexWriter::new(build, index, space);
        let clustered = std::mem::replace(&mut self.turn.get_mut().1, writer(&layout.indexes[0]));
        let writers = [clustered].into_iter().chain(layout.indexes[1..].iter().map(writer));
        // There are at most 65, and more threads than cores end closer together.
        std::thread::scope(|scope| {
            let threads: Vec<_> = (writers.zip(self.sorters.drain(..)))
                .map(|(writer, sorter)| scope.spawn(|| writer.finish(sorter)))
                .collect();
            threads.into_iter().map(joined).collect()
        })
    }
}

pub fn no_default(column: &str) -> Error {
    Error::manifest(format!(
        "load.method cannot be \"tablespace\": rows leave column {column} to its default, which \
         the server works out for each"
    ))
    .help("give that column a value, or leave load.method out")
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn write(build: &Build<'_>, space: &Space<'_>, pages: &mut Vec<u8>) -> Result<()> {
    (build.may_write)(pages.len())?;
    space.write(pages).map_err(build.file_error)
}

/// An index's segments, its name, and the repeats of its key.
type FinishedIndex<'a> = ([Segment; 2], (&'a str, Vec<(Origin, Origin)>));

struct IndexWriter<'a> {
    build: &'a Build<'a>,
    index: &'a Index,
    space: &'a Space<'a>,
    tree: Tree<'a>,
    watch: KeyWatch,
}

impl<'a> IndexWriter<'a> {
    fn new(build: &'a Build<'a>, index: &'a Index, space: &'a Space<'a>) -> Self {
        Self { build, index, space, tree: Tree::new(index, space), watch: KeyWatch::default() }
    }

    /// `false` if the entry is out of order.
    #[inline]
    fn push(&mut self, entry: Entry<'_>) -> bool {
        // Each repeat of one key costs a row, so one beyond the allowance settles the matter.
        let limit = self.build.allowance.saturating_add(1);
        if self.index.is_unique && self.watch.see(entry.key, limit).is_lt() {
            return false;
        }
        self.tree.push(Record::of(self.index, entry));
        true
    }

    fn finish(mut self, sorter: Option<Sorter>) -> Result<FinishedIndex<'a>> {
        let build = self.build;
        if let Some(sorted) = sorter.map(Sorter::finish) {
            sorted.free_on_next_walk();
            let mut cursor = sorted.cursor().map_err(build.temp_error)?;
            while let Some(entry) = cursor.peek() {
                assert!(self.push(entry), "sorted entries are in order");
                if self.tree.finished.len() >= CHUNK {
                    write(build, self.space, &mut self.tree.finished)?;
                }
                cursor.advance().map_err(build.temp_error)?;
            }
        }
        let (mut pages, segments) = self.tree.finish();
        write(build, self.space, &mut pages)?;
        Ok((segments, (&self.index.name, self.watch.repeats)))
    }
}
