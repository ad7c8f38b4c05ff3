//! Says what becomes of each record of a file. Every pass over a load sifts alike.

use xxhash_rust::xxh3::xxh3_64;

use super::check::Settled;
use super::position::Placer;
use super::resume::{FileResume, Resume};
use super::{Input, OpenFile, key_for};
use crate::manifest::Shard;
use crate::run::context::Context;
use crate::sort::{KeyEncoder, KeyFit};
use crate::table::{Evidence, Record, Refusal};

pub enum Sifted {
    /// An earlier load took it, or it came after this load began.
    Outside,
    Bad(Box<Refusal>),
    /// It is another shard's, or cannot be read until a column's reading is settled.
    Passed,
    /// An earlier run of this load committed it, in this unit.
    Committed(usize),
    /// It is to be written. The sieve holds its row and its position.
    Due(KeyFit),
}

pub struct Sieve<'a> {
    file: &'a OpenFile,
    offsets: std::ops::Range<u64>,
    shard: Option<(Shard, Option<KeyEncoder>)>,
    resume: FileResume<'a>,
    placer: Placer<'a>,
    pub evidence: Evidence,
    pub row: Vec<u8>,
    pub position: Vec<u8>,
}

impl<'a> Sieve<'a> {
    pub fn new(
        context: Context<'_>,
        inputs: &[Input],
        settled: &'a Settled<'a>,
        resume: &'a Resume<'a>,
        file: &'a OpenFile,
    ) -> Self {
        let (table, ancestry) = (context.table(), settled.ancestry.as_ref());
        let key = || {
            let key = key_for(table, &file.columns, true)?;
            KeyEncoder::new(table, &table.unique_keys[key].parts, &file.columns)
        };
        Self {
            file,
            offsets: inputs[file.index as usize].offsets(),
            shard: context.job.shard.map(|shard| (shard, key())),
            resume: resume.of_file(table, file, ancestry),
            placer: Placer::new(table, file, &settled.order, ancestry),
            evidence: Evidence::default(),
            row: Vec::new(),
            position: Vec::new(),
        }
    }

    pub fn sift(&mut self, record: &Record<'_>) -> Sifted {
        if !self.offsets.contains(&record.offset) {
            return Sifted::Outside;
        }
        self.row.clear();
        match self.file.encoder.encode(record, &mut self.row, &mut self.evidence) {
            Err(refusal) => return Sifted::Bad(refusal),
            Ok(encoded) if encoded.undecided || !self.is_ours(record) => return Sifted::Passed,
            Ok(_) => {}
        }
        let origin = self.file.origin(record.offset);
        match self.resume.unit_of(origin, &self.row) {
            Some(unit) => Sifted::Committed(unit),
            None => Sifted::Due(self.placer.place(origin, &self.row, &mut self.position)),
        }
    }

    /// A row's shard follows from its key or its text, never from where it stands. So it survives
    /// a new file name or a mended neighbour, and rows with one key meet in one shard.
    fn is_ours(&mut self, record: &Record<'_>) -> bool {
        let Some((shard, key)) = &self.shard else { return true };
        self.position.clear();
        let fit = key.as_ref().map(|key| key.encode(&self.row, &mut self.position));
        let has_key = fit.is_some_and(|fit| fit != KeyFit::Missing);
        let hash = xxh3_64(if has_key { &self.position } else { record.raw });
        hash % u64::from(shard.count) == u64::from(shard.index)
    }
}
