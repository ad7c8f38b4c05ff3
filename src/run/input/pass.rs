//! One pass over some files, with their splits shared among threads.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::error::Result;
use crate::run::context::Context;
use crate::run::ledger::{Origin, Version};
use crate::run::report::FileStatus;
use crate::source::{self, Layout, Reader, SourceFile, Split};
use crate::table::{Readings, RowEncoder};

/// What one reading thread holds at a time: a split, and its rows before and after sorting.
const THREAD_MEMORY: usize = 6 << 20;

/// A file, and which of its rows belong to the load.
#[derive(Clone, Debug)]
pub struct Input {
    pub file: SourceFile,
    pub status: FileStatus,
    /// The start of it that earlier loads took.
    pub loaded: Option<Version>,
    /// Records from this offset on came after the load began.
    pub until: u64,
}

impl Input {
    pub fn whole(file: SourceFile, status: FileStatus) -> Self {
        Self { file, status, loaded: None, until: u64::MAX }
    }

    pub fn offsets(&self) -> Range<u64> {
        self.loaded.as_ref().map_or(0, |version| version.content.end)..self.until
    }
}

pub struct OpenFile {
    pub index: u32,
    pub layout: Layout,
    /// The columns that its rows give.
    pub columns: Vec<usize>,
    pub encoder: RowEncoder,
}

impl OpenFile {
    pub fn origin(&self, offset: u64) -> Origin {
        Origin { file: self.index, offset }
    }
}

#[derive(Default)]
struct Slot {
    file: Option<Arc<OpenFile>>,
    reader: Option<Box<dyn Reader>>,
    /// The start of the last split taken.
    reached: u64,
    bytes_reported: u64,
}

type Piece = (Arc<OpenFile>, Box<dyn Split>);

pub struct Pass<'a> {
    context: Context<'a>,
    inputs: &'a [Input],
    readings: &'a Readings,
    slots: Vec<Mutex<Slot>>,
    /// Off where the pass is not what the progress bar is about.
    pub reports_progress: bool,
}

impl<'a> Pass<'a> {
    pub fn new(context: Context<'a>, inputs: &'a [Input], readings: &'a Readings) -> Self {
        let slots = inputs.iter().map(|_| Mutex::default()).collect();
        Self { context, inputs, readings, slots, reports_progress: true }
    }

    /// The files that have been opened so far.
    pub fn opened(&self) -> Vec<Option<Arc<OpenFile>>> {
        self.slots.iter().map(|slot| slot.lock().file.clone()).collect()
    }

    /// Visits every split, each thread with a `W` of its own. A break ends the whole pass.
    pub fn run<W: Default + Send>(
        &self,
        visit: impl Fn(&mut W, &OpenFile, Box<dyn Split>) -> Result<ControlFlow<()>> + Sync,
    ) -> Result<Vec<W>> {
        self.run_while(|_| true, visit)
    }

    /// Goes on with each file while `wanted` holds for the start of its last split. A later call
    /// takes up from there.
    pub fn run_while<W: Default + Send>(
        &self,
        wanted: impl Fn(Origin) -> bool + Sync,
        visit: impl Fn(&mut W, &OpenFile, Box<dyn Split>) -> Result<ControlFlow<()>> + Sync,
    ) -> Result<Vec<W>> {
        let (next, ended) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let mut worker = W::default();
            // Each thread takes files of its own while there are any, and then helps with the rest.
            let own = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for index in
                own.take_while(|&index| index < self.slots.len()).chain(0..self.slots.len())
            {
                let mut step = || {
                    self.context.database.check_stop()?;
                    let Some((file, split)) = self.take(index, &wanted)? else { return Ok(false) };
                    ended.fetch_or(visit(&mut worker, &file, split)?.is_break(), Ordering::Relaxed);
                    Ok(true)
                };
                while !ended.load(Ordering::Relaxed) {
                    match step() {
                        Ok(true) => {}
                        Ok(false) => break,
                        Err(error) => {
                            ended.store(true, Ordering::Relaxed);
                            return Err((index, error));
                        }
                    }
                }
            }
            Ok(worker)
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.threads()).map(|_| scope.spawn(work)).collect();
            let own = work();
            let others = others.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            others.chain([own]).collect()
        });
        let earliest = results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .min_by_key(|(index, _)| *index);
        match earliest {
            Some((_, error)) => Err(crate::error::Error::clone(error)),
            None => Ok(results.into_iter().flatten().collect()),
        }
    }

    fn threads(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        cores.min((self.context.job.load.memory / 5 / THREAD_MEMORY).max(2))
    }

    fn take(&self, index: usize, wanted: &impl Fn(Origin) -> bool) -> Result<Option<Piece>> {
        let mut slot = self.slots[index].lock();
        let input = &self.inputs[index];
        if !wanted(Origin { file: index as u32, offset: slot.reached }) {
            return Ok(None);
        }
        if slot.file.is_none() {
            let (job, table) = (self.context.job, self.context.table());
            let reader = source::open(&input.file, job, table)?;
            let layout = reader.layout().clone();
            let encoder = RowEncoder::new(
                table,
                job,
                &layout.mapping,
                layout.delimiter.as_deref(),
                self.readings,
            )?;
            let columns = layout.mapping.columns().collect();
            slot.file = Some(Arc::new(OpenFile { index: index as u32, layout, columns, encoder }));
            slot.reader = Some(reader);
        }
        // A reader that fails or ends is not put back.
        let Some(mut reader) = slot.reader.take() else { return Ok(None) };
        let split = reader.next_split()?;
        let bytes_read = if split.is_some() { reader.bytes_read() } else { input.file.size };
        if self.reports_progress {
            self.context.progress.advance(0, bytes_read.saturating_sub(slot.bytes_reported));
        }
        slot.bytes_reported = bytes_read;
        let Some(split) = split else { return Ok(None) };
        // Past zero, so that `wanted` can tell a file that is begun from one that is not.
        slot.reached = split.start() + 1;
        slot.reader = Some(reader);
        Ok(slot.file.clone().map(|file| (file, split)))
    }

    /// Closes a file before its end.
    pub fn abandon(&self, file: &OpenFile) {
        self.slots[file.index as usize].lock().reader = None;
    }
}
