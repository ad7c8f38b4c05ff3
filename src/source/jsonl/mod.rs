//! JSON Lines: one object on each line, whose keys name the columns.

mod keys;
mod line;
mod lines;
mod rewrite;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use encoding_rs::Encoding;

use self::keys::Keys;
use self::line::LineParser;
use self::lines::{Block, Blocks, ENDING, content};
pub use self::rewrite::Rewritten;
pub use self::syntax::{MAX_NESTING, is_deeper_than, is_json};
use super::text::{Reread, error_at};
use super::{Excerpt, Excerpts, Layout, Reader, SourceFile, Split};
use crate::error::{Error, Result};
use crate::manifest::{Job, Mode};
use crate::table::{FieldKind, Record, Table};

pub struct JsonlReader {
    shared: Arc<Shared>,
    blocks: Blocks,
    layout: Layout,
}

struct Shared {
    file: SourceFile,
    encoding: &'static Encoding,
    keys: Keys,
}

struct JsonlSplit {
    shared: Arc<Shared>,
    block: Block,
}

/// The distinct keys of all lines in the order in which they come, and at most `limit` of them.
pub fn key_names(file: &SourceFile, job: &Job, limit: usize) -> Result<Vec<String>> {
    let (mut blocks, mut seen, mut names) = (Blocks::open(file, job)?, HashSet::new(), Vec::new());
    while let Some(block) = blocks.next()? {
        for line in block.lines().filter_map(|(_, line)| str::from_utf8(line).ok()) {
            let known = names.len();
            let parsed = syntax::members(line, |key, _| {
                let name = syntax::key_name(key);
                if names.len() < limit && !seen.contains(&*name) {
                    seen.insert(name.to_string());
                    names.push(name.into_owned());
                }
            });
            if parsed.is_err() {
                names.drain(known..).for_each(|name| _ = seen.remove(&name));
            }
        }
    }
    Ok(names)
}

/// The keys of the table's columns, less those that this file must not touch.
fn keys_for(file: &SourceFile, table: &Table, job: &Job) -> Result<Keys> {
    let mut keys = Keys::new(table, job);
    if job.load.mode != Mode::Upsert && !keys.drops_others {
        return Ok(keys);
    }
    let (given, dropped_any) = survey(file, job, &keys)?;
    // With the other keys dropped, a misspelled one would leave its column empty unnoticed.
    let missing = given.iter().position(|given| !given);
    if let Some(slot) = missing.filter(|_| keys.drops_others && dropped_any) {
        let key = &keys.slots[slot].key;
        return Err(Error::input(format!("no line of {} has the key {key:?}", file.name)).help(
            "`source.fields` lists the keys to load as the file spells them; \
             `columns.NAME.from` gives a key to a column of another name",
        ));
    }
    // In an upsert, the columns that a file lacks keep their values.
    if given.contains(&true) {
        let mut given = given.into_iter();
        keys.slots.retain(|_| given.next() == Some(true));
    }
    Ok(keys)
}

/// Which slots any line fills, and whether keys are dropped. It stops once all are filled.
fn survey(file: &SourceFile, job: &Job, keys: &Keys) -> Result<(Vec<bool>, bool)> {
    let mut blocks = Blocks::open(file, job)?;
    let mut parser = LineParser::new(keys, blocks.encoding());
    let mut given = vec![false; keys.slots.len()];
    while given.contains(&false)
        && let Some(block) = blocks.next()?
    {
        for (offset, line) in block.lines() {
            parser.parse(line);
            if let Some(key) = &parser.unknown_key {
                return Err(unknown_key(file, blocks.encoding(), keys, key, offset));
            }
            let record = parser.record(line, offset);
            for (given, field) in given.iter_mut().zip(record.fields) {
                *given |= field.kind != FieldKind::Absent && record.flaw.is_none();
            }
        }
    }
    Ok((given, parser.dropped_any))
}

fn unknown_key(
    file: &SourceFile,
    encoding: &'static Encoding,
    keys: &Keys,
    key: &str,
    offset: u64,
) -> Error {
    let (fault, help) = keys.explain_unknown(key);
    error_at(file, encoding, &ENDING, offset, &fault).help(help)
}

impl JsonlReader {
    pub fn open(file: &SourceFile, job: &Job, table: &Table) -> Result<Self> {
        let keys = keys_for(file, table, job)?;
        let layout = Layout { mapping: keys.mapping(job, &file.name)?, ..Layout::default() };
        let blocks = Blocks::open(file, job)?;
        let shared = Arc::new(Shared { file: file.clone(), encoding: blocks.encoding(), keys });
        Ok(Self { shared, blocks, layout })
    }
}

impl Reader for JsonlReader {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn next_split(&mut self) -> Result<Option<Box<dyn Split>>> {
        let split = |block| Box::new(JsonlSplit { shared: self.shared.clone(), block }) as _;
        Ok(self.blocks.next()?.map(split))
    }

    fn bytes_read(&self) -> u64 {
        self.blocks.bytes_read()
    }
}

impl Split for JsonlSplit {
    fn start(&self) -> u64 {
        self.block.offset
    }

    fn for_each(self: Box<Self>, visit: &mut dyn FnMut(&Record<'_>)) -> Result<()> {
        let Shared { file, encoding, keys } = &*self.shared;
        let mut parser = LineParser::new(keys, encoding);
        for (offset, line) in self.block.lines() {
            parser.parse(line);
            if let Some(key) = &parser.unknown_key {
                return Err(unknown_key(file, encoding, keys, key, offset));
            }
            visit(&parser.record(line, offset));
        }
        Ok(())
    }
}

pub struct JsonlExcerpts {
    again: Reread,
    encoding: &'static Encoding,
    keys: Keys,
    preamble: Vec<u8>,
}

impl JsonlExcerpts {
    pub fn open(file: &SourceFile, job: &Job, table: &Table) -> Result<Self> {
        let blocks = Blocks::open(file, job)?;
        let mut again = Reread::open(file, job.source.encoding, ENDING)?;
        let preamble = again.preamble(blocks.offset())?;
        Ok(Self { again, encoding: blocks.encoding(), keys: keys_for(file, table, job)?, preamble })
    }
}

impl Excerpts for JsonlExcerpts {
    fn extension(&self) -> &str {
        "jsonl"
    }

    fn preamble(&self) -> &[u8] {
        &self.preamble
    }

    fn at(&mut self, offset: u64) -> Result<Excerpt> {
        let passage = self.again.passage(offset, |window, last| ENDING.first_line(window, last))?;
        let text = String::from_utf8_lossy(content(&passage.decoded)).into_owned();
        let mut parser = LineParser::new(&self.keys, self.encoding);
        parser.parse(text.as_bytes());
        Ok(Excerpt { line: passage.line, bytes: passage.bytes, fields: parser.spans, text })
    }
}
