//! Knows a file by its records.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Input, OpenFile, Pass};
use crate::error::Result;
use crate::run::context::Context;
use crate::run::ledger::{Content, Version};
use crate::table::{Feed, Readings, Record};

const SAMPLED_AT_EACH_END: usize = 2;
const SAMPLED_BETWEEN: usize = 8;

/// A file's [`Content`] in the making. Its parts add up in any order.
#[derive(Clone, Default)]
pub struct Fingerprint {
    records: u64,
    digest: u64,
    /// Offsets and hashes.
    first: Vec<(u64, u64)>,
    last: [(u64, u64); SAMPLED_AT_EACH_END],
    /// The lowest hashes, in order: a sample that does not depend on where rows stand.
    lowest: Vec<u64>,
}

fn weighted(offset: u64, hash: u64) -> u64 {
    hash.wrapping_mul(offset.wrapping_mul(2) | 1)
}

impl Fingerprint {
    /// Records must come in file order.
    pub fn add(&mut self, record: &Record<'_>) -> u64 {
        let hash = xxh3_64(record.raw);
        self.records += 1;
        self.digest = self.digest.wrapping_add(weighted(record.offset, hash));
        if self.first.len() < SAMPLED_AT_EACH_END {
            self.first.push((record.offset, hash));
        }
        self.last = [self.last[1], (record.offset + 1, hash)];
        self.sample(hash);
        hash
    }

    fn sample(&mut self, hash: u64) {
        if self.lowest.get(SAMPLED_BETWEEN - 1).is_none_or(|&highest| hash < highest)
            && let Err(place) = self.lowest.binary_search(&hash)
        {
            self.lowest.insert(place, hash);
            self.lowest.truncate(SAMPLED_BETWEEN);
        }
    }

    pub fn absorb(&mut self, part: Self) {
        self.records += part.records;
        self.digest = self.digest.wrapping_add(part.digest);
        self.first.extend(part.first);
        self.first.sort_unstable();
        self.first.truncate(SAMPLED_AT_EACH_END);
        let mut last = [self.last, part.last].concat();
        last.sort_unstable();
        self.last = [last[2], last[3]];
        part.lowest.into_iter().for_each(|hash| self.sample(hash));
    }

    pub fn content(&self, file: &OpenFile) -> Content {
        let last = self.last.iter().filter(|(end, _)| *end > 0);
        let mut sample: Vec<_> = self.first.iter().chain(last).map(|(_, hash)| *hash).collect();
        sample.extend(&self.lowest);
        sample.sort_unstable();
        sample.dedup();
        // Files that differ only in what `from_path` takes from their names hold different rows.
        let head = file.layout.mapping.feeds.iter().fold(
            self.first.first().map_or(0, |(_, hash)| *hash),
            |head, (_, feed)| match feed {
                Feed::Path(value) => xxh3_64_with_seed(value.as_bytes(), head),
                _ => head,
            },
        );
        Content { records: self.records, end: self.last[1].0, digest: self.digest, head, sample }
    }
}

/// The [`Content::head`] of each file, from its first split with a record.
pub fn heads(context: Context<'_>, inputs: &[Input]) -> Result<Vec<u64>> {
    let readings = Readings::default();
    let mut pass = Pass::new(context, inputs, &readings);
    pass.reports_progress = false;
    let found = Mutex::new(vec![(Fingerprint::default(), 0); inputs.len()]);
    pass.run(|(), file, split| {
        let mut part = Fingerprint::default();
        split.for_each(&mut |record| {
            if part.records == 0 {
                part.add(record);
            }
        })?;
        if part.records > 0 {
            pass.abandon(file);
        }
        let (whole, head) = &mut found.lock()[file.index as usize];
        whole.absorb(part);
        *head = whole.content(file).head;
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(found.into_inner().into_iter().map(|(_, head)| head).collect())
}

/// What a file is, compared with some versions that were loaded.
#[derive(Default)]
pub struct Survey {
    pub content: Content,
    /// For each version, whether the file starts with all of its rows.
    pub starts_with: Vec<bool>,
    /// The file holds a row from the sample of the first version.
    pub shares_rows: bool,
}

/// Reads each file to its end, and compares it with its own list of versions.
pub fn survey(
    context: Context<'_>,
    inputs: &[Input],
    versions: &[Vec<&Version>],
) -> Result<Vec<Survey>> {
    #[derive(Clone, Default)]
    struct Sums {
        whole: Fingerprint,
        /// Of the records between one version's end and the next.
        stretches: Vec<u64>,
        shares_rows: bool,
    }
    let sorted_ends = |versions: &Vec<&Version>| {
        let mut ends: Vec<_> = versions.iter().map(|version| version.content.end).collect();
        ends.sort_unstable();
        ends
    };
    let ends: Vec<_> = versions.iter().map(sorted_ends).collect();
    let sums = ends
        .iter()
        .map(|ends| Mutex::new(Sums { stretches: vec![0; ends.len() + 1], ..Sums::default() }));
    let sums: Vec<_> = sums.collect();

    let readings = Readings::default();
    let pass = Pass::new(context, inputs, &readings);
    pass.run(|(), file, split| {
        let index = file.index as usize;
        let sample = versions[index].first().map_or(&[][..], |version| &version.content.sample);
        let mut part = Sums { stretches: vec![0; ends[index].len() + 1], ..Sums::default() };
        split.for_each(&mut |record| {
            let hash = part.whole.add(record);
            let stretch =
                &mut part.stretches[ends[index].partition_point(|&end| end <= record.offset)];
            *stretch = stretch.wrapping_add(weighted(record.offset, hash));
            part.shares_rows |= sample.contains(&hash);
        })?;
        let mut sums = sums[index].lock();
        sums.whole.absorb(part.whole);
        sums.shares_rows |= part.shares_rows;
        sums.stretches
            .iter_mut()
            .zip(part.stretches)
            .for_each(|(sum, part)| *sum = sum.wrapping_add(part));
        Ok(ControlFlow::Continue(()))
    })?;

    let opened = pass.opened().into_iter().flatten();
    let surveys =
        opened.zip(sums).zip(versions.iter().zip(&ends)).map(|((file, sums), (versions, ends))| {
            let mut sums = sums.into_inner();
            let mut digest = 0u64;
            for stretch in &mut sums.stretches {
                digest = digest.wrapping_add(*stretch);
                *stretch = digest;
            }
            let starts_with = |version: &&Version| {
                sums.stretches[ends.partition_point(|&end| end < version.content.end)]
                    == version.content.digest
            };
            let starts_with = versions.iter().map(starts_with).collect();
            Survey {
                content: sums.whole.content(&file),
                starts_with,
                shares_rows: sums.shares_rows,
            }
        });
    Ok(surveys.collect())
}
