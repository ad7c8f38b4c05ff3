//! Whether the files that arrived are the files that were sent. A zip counts as one file.

mod checksum_list;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::thread;

use super::SourceFile;
use super::file::{Delivered, is_clutter};
use super::list::location::{locate, resolve};
use super::list::{Filter, Lister};
use super::store::{about, joined};
use crate::error::{Error, Result};
use crate::manifest::{Job, SourcePath};
use checksum_list::Checksum;

const LARGEST_LIST: u64 = 256 << 20;
const MOST_HASHERS: usize = 4;

/// Checks the count and the names of all the job's files, without reading them.
pub fn check_delivery(job: &Job, files: &[SourceFile]) -> Result<()> {
    let delivered = delivered(files);
    let mut faults = Vec::new();
    if let Some(expected) = job.source.expect_files.filter(|&count| count != delivered.len()) {
        let found = delivered.len();
        faults.push(format!("source.expect_files is {expected}, but the paths match {found}"));
    }
    if let Some(path) = &job.source.checksums {
        match Sent::read(job, path)? {
            Some(sent) => faults.extend(sent.compare_names(&delivered, &Filter::of(job))),
            None if delivered.is_empty() => {}
            None => faults.push(format!("missing: {}", path.spelled)),
        }
    }
    verdict(faults)
}

/// Reads `files`, which may be only some of the job's, and holds them to `source.checksums`.
pub fn check_checksums(job: &Job, files: &[SourceFile]) -> Result<()> {
    let Some(path) = job.source.checksums.as_ref().filter(|_| !files.is_empty()) else {
        return Ok(());
    };
    let Some(sent) = Sent::read(job, path)? else {
        return verdict(vec![format!("missing: {}", path.spelled)]);
    };
    let delivered = delivered(files);
    let hashers = thread::available_parallelism().map_or(1, usize::from).min(MOST_HASHERS);
    let mut faults = Vec::new();
    thread::scope(|scope| -> Result<()> {
        let check = |files: &[&Delivered]| -> Result<Vec<_>> {
            files.iter().filter_map(|file| sent.check(file).transpose()).collect()
        };
        let shares = delivered.chunks(delivered.len().div_ceil(hashers));
        for share in shares.map(|files| scope.spawn(move || check(files))).collect::<Vec<_>>() {
            faults.extend(joined(share.join())?);
        }
        Ok(())
    })?;
    verdict(faults)
}

fn delivered(files: &[SourceFile]) -> Vec<&Delivered> {
    let mut seen = HashSet::new();
    files.iter().map(|file| &*file.delivered).filter(|file| seen.insert(&file.name)).collect()
}

fn verdict(faults: Vec<String>) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!("the delivery is not as expected\n{}", faults.join("\n")))
        .help("run the job again once the files have all arrived whole"))
}

/// The files that a checksum list names.
struct Sent {
    list_name: String,
    files: Vec<SentFile>,
    by_location: HashMap<String, usize>,
    /// By each ending of the path, such as `b/c.csv`. `None` if several paths end so.
    by_ending: HashMap<String, Option<usize>>,
}

struct SentFile {
    path: String,
    location: String,
    checksums: Vec<Checksum>,
}

impl Sent {
    fn read(job: &Job, list: &SourcePath) -> Result<Option<Self>> {
        let Some(stored) = Lister::new(job).exactly(list)? else { return Ok(None) };
        let list_name = list.spelled.clone();
        if stored.size() > LARGEST_LIST {
            return Err(Error::input(format!("{list_name} is too large to be a checksum list")));
        }
        let mut bytes = Vec::new();
        (stored.read_all().and_then(|mut input| input.read_to_end(&mut bytes)))
            .map_err(|error| about(&list_name, error))?;
        let lines = checksum_list::parse(&encoding_rs::UTF_8.decode(&bytes).0, &list_name)?;

        let folder = resolve(&locate(list), "..");
        let (files, by_location, by_ending) = Default::default();
        let mut sent = Self { list_name, files, by_location, by_ending };
        for (path, checksum) in lines {
            let location = resolve(if path.starts_with('/') { "" } else { &folder }, &path);
            let index = *sent.by_location.entry(location.clone()).or_insert(sent.files.len());
            if index == sent.files.len() {
                for ending in endings(&path) {
                    let known = sent.by_ending.entry(ending.to_owned());
                    known.and_modify(|known| *known = None).or_insert(Some(index));
                }
                sent.files.push(SentFile { path, location, checksums: Vec::new() });
            }
            sent.files[index].checksums.push(checksum);
        }
        Ok(Some(sent))
    }

    /// Paths start at the list's folder. Failing that they are the sender's own, and the one
    /// that ends most like the file's is taken.
    fn index_of(&self, file: &Delivered) -> Option<usize> {
        let by_ending = || *endings(&file.location).find_map(|end| self.by_ending.get(end))?;
        self.by_location.get(&file.location).copied().or_else(by_ending)
    }

    fn compare_names(&self, delivered: &[&Delivered], filter: &Filter) -> Vec<String> {
        let (exact, others): (Vec<&Delivered>, Vec<_>) =
            delivered.iter().partition(|file| self.by_location.contains_key(&file.location));
        let mut arrived = HashSet::new();
        let extra: Vec<_> = (exact.into_iter().chain(others))
            .filter(|file| !self.index_of(file).is_some_and(|index| arrived.insert(index)))
            .map(|file| self.extra(file))
            .collect();
        // A list often names itself, and markers that the job does not load.
        let is_wanted = |file: &SentFile| {
            !filter.excludes_within(&file.location, &file.path)
                && !filter.is_checksum_list(&file.location)
                && !file.path.rsplit('/').next().is_some_and(is_clutter)
        };
        (self.files.iter().enumerate())
            .filter(|(index, file)| !arrived.contains(index) && is_wanted(file))
            .map(|(_, file)| format!("missing: {} is in {}", file.path, self.list_name))
            .chain(extra)
            .collect()
    }

    fn extra(&self, file: &Delivered) -> String {
        format!("extra: {} is not in {}", file.name, self.list_name)
    }

    /// What is wrong with the file's content, if anything.
    fn check(&self, file: &Delivered) -> Result<Option<String>> {
        let Some(index) = self.index_of(file) else { return Ok(Some(self.extra(file))) };
        let is_whole = (file.stored.read_all())
            .and_then(|input| Checksum::all_hold(&self.files[index].checksums, input))
            .map_err(|error| about(&file.name, error))?;
        let list = &self.list_name;
        Ok((!is_whole)
            .then(|| format!("damaged: {} differs from its checksum in {list}", file.name)))
    }
}

/// `a/b/c`, `b/c`, `c`.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}

#[cfg(test)]
mod tests;
