//! A row becomes an entry for each index: a key that sorts as the index does, and the record.
//!
//! | part | bytes |
//! |---|---|
//! | key | the sort fields; in a unique index then the origin and how much of the key is unique |
//! | value | two sizes, the record's data and header, then each value that leaves the page |
//!
//! In a [plain](Index::is_plain) index the key is the record, and there is no value.

use std::ops::Range;

use super::Origin;
use super::collation::{Weigher, bytes_key};
use super::layout::{Field, Index, Layout, Length, Order, Source};
use super::lookup::Ask;
use super::page::{self, MAX_RECORD, REFERENCE};
use super::value::{self, Scratch};
use crate::error::Error;
use crate::sort::Entry;
use crate::table::{Refusal, row};

const SIZES: usize = 4;
const KEY_TAIL: usize = size_of::<Origin>() + 4;
/// The undo pointer of a row that has no earlier version.
const INSERTED: u64 = 1 << 55;

/// Why a row has no entries.
pub(super) enum Failure {
    Refused(Box<Refusal>),
    /// It leaves this column to a default that only the server can work out.
    NoDefault(usize),
    Fatal(Error),
}

pub(super) struct Input<'a> {
    pub origin: Origin,
    pub text: &'a [u8],
    /// Which of its cells each column of the table has.
    pub cells: &'a [Option<usize>],
    pub row_id: u64,
    /// A column that is left to the counter, and its number.
    pub number: Option<(usize, u64)>,
}

pub(super) struct Encoder<'a> {
    layout: &'a Layout,
    defaults: &'a [Option<Vec<u8>>],
    ask: Ask<'a>,
    weigher: Weigher<'a>,
    /// Where each cell starts, and where another would.
    cell_starts: Vec<usize>,
    /// The clustered record's data, with every value in full.
    data: Vec<u8>,
    /// Where each of its fields lies.
    spans: Vec<Option<Range<usize>>>,
    /// For each index, which of those spans each field is, or is a prefix of.
    sources: Vec<Vec<usize>>,
    /// The fields that leave the page.
    off_page: Vec<usize>,
    origin: Origin,
    scratch: Scratch,
    converted: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(layout: &'a Layout, defaults: &'a [Option<Vec<u8>>], ask: Ask<'a>) -> Self {
        let clustered = &layout.indexes[0].fields;
        let source = |field: &Field| {
            let is_whole = |other: &Field| other.source == field.source && other.prefix.is_none();
            clustered.iter().position(is_whole).expect("the clustered index has every column")
        };
        let sources = |index: &Index| index.fields.iter().map(source).collect();
        Self {
            layout,
            defaults,
            ask,
            weigher: Weigher::new(ask),
            cell_starts: vec![0],
            data: Vec::new(),
            spans: vec![None; clustered.len()],
            sources: layout.indexes.iter().map(sources).collect(),
            off_page: Vec::new(),
            origin: Origin::default(),
            scratch: Scratch::default(),
            converted: Vec::new(),
        }
    }

    /// Has the server weigh at one go what it must of the next rows, which are all in `text`.
    pub fn foresee<'b>(
        &mut self,
        text: &[u8],
        inputs: impl Iterator<Item = Input<'b>>,
    ) -> Result<(), Error> {
        let layout = self.layout;
        let keys: Vec<_> = layout.text_keys().filter(|(.., it)| it.may_ask(text)).collect();
        self.weigher.forget();
        for input in inputs.take_while(|_| !keys.is_empty()) {
            if self.store(&input).is_err() {
                continue;
            }
            for &(index, place, collation) in &keys {
                if let Some(span) = self.span(index, place) {
                    let field = &layout.indexes[index].fields[place];
                    self.weigher.foresee(collation, field.compared(&self.data[span]));
                }
            }
        }
        self.weigher.fetch()
    }

    /// Appends the key and the value of the row's clustered entry.
    pub fn clustered(
        &mut self,
        input: &Input<'_>,
        key: &mut Vec<u8>,
        value: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        self.store(input)?;
        let (index, start) = (&self.layout.indexes[0], value.len());
        value.extend_from_slice(&[0; SIZES]);
        value.extend_from_slice(&self.data);
        index.write_header(self.spans.iter().map(|span| length(span.as_ref())), value);
        let header = value.len() - start - SIZES - self.data.len();
        if page::record_size(header, self.data.len()) <= MAX_RECORD {
            set_sizes(&mut value[start..], self.data.len(), header);
        } else {
            value.truncate(start);
            self.spill(header, value)?;
        }
        self.key(0, key).map_err(Failure::Fatal)
    }

    /// Appends the last row's entry in a secondary index.
    pub fn secondary(
        &mut self,
        at: usize,
        key: &mut Vec<u8>,
        value: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let index = &self.layout.indexes[at];
        let spans = || (0..index.fields.len()).map(|field| self.span(at, field));
        if index.is_plain {
            spans().flatten().for_each(|span| key.extend_from_slice(&self.data[span]));
            return Ok(());
        }
        let start = value.len();
        value.extend_from_slice(&[0; SIZES]);
        spans().flatten().for_each(|span| value.extend_from_slice(&self.data[span]));
        let data = value.len() - start - SIZES;
        index.write_header(spans().map(|span| length(span.as_ref())), value);
        let header = value.len() - start - SIZES - data;
        set_sizes(&mut value[start..], data, header);
        self.key(at, key)
    }

    /// Fills `data` and `spans`.
    fn store(&mut self, input: &Input<'_>) -> Result<(), Failure> {
        // Without a backslash, no cell is NULL, a default or escaped.
        let has_escapes = memchr::memchr(b'\\', input.text).is_some();
        self.cell_starts.truncate(1);
        row::cell_ends(input.text).for_each(|end| self.cell_starts.push(end + 1));
        let (data, mut digits) = (&mut self.data, itoa::Buffer::new());
        data.clear();
        self.origin = input.origin;
        for (field, span) in self.layout.indexes[0].fields.iter().zip(&mut self.spans) {
            let start = data.len();
            match field.source {
                Source::RowId => value::push(input.row_id, 6, data),
                Source::Transaction => value::push(0, 6, data),
                Source::UndoPointer => value::push(INSERTED, 7, data),
                Source::Column(column) => {
                    let given = input.cells[column].map(|cell| {
                        &input.text[self.cell_starts[cell]..self.cell_starts[cell + 1] - 1]
                    });
                    let (cell, has_escapes) = match (input.number, given) {
                        (Some((counter, number)), _) if counter == column => {
                            (digits.format(number).as_bytes(), false)
                        }
                        (_, Some(cell))
                            if !(has_escapes && matches!(cell, row::DEFAULT | row::ABSENT)) =>
                        {
                            (cell, has_escapes)
                        }
                        _ => (
                            &self.defaults[column].as_ref().ok_or(Failure::NoDefault(column))?[..],
                            true,
                        ),
                    };
                    if has_escapes && cell == row::NULL {
                        *span = None;
                        match field.nullable {
                            true => continue,
                            false => return Err(refused(Some(column), "has no value")),
                        }
                    }
                    let (cell, has_escapes) = match &self.layout.converters[column] {
                        Some(converter) if !cell.is_ascii() => {
                            self.converted.clear();
                            let has_all = converter
                                .convert(&row::unescape(cell), self.ask, &mut self.converted)
                                .map_err(Failure::Fatal)?;
                            if !has_all {
                                let clause =
                                    "has a character that the column's character set lacks";
                                return Err(refused(Some(column), clause));
                            }
                            (&self.converted[..], false)
                        }
                        _ => (cell, has_escapes),
                    };
                    let format = self.layout.formats[column].as_ref().expect("a stored column");
                    format
                        .store(cell, has_escapes, &mut self.scratch, data)
                        .map_err(|clause| refused(Some(column), clause))?;
                    if let Some(prefix) = field.prefix {
                        data.truncate(start + prefix.bytes_of(&data[start..]));
                    }
                    // A field of another length would shift the rest of the record.
                    if field.fixed_bytes > 0 && field.fixed_bytes != data.len() - start {
                        return Err(refused(Some(column), "has the wrong length"));
                    }
                }
            }
            *span = Some(start..data.len());
        }
        Ok(())
    }

    /// Appends a record whose longest values have left the page, as the server would choose them.
    #[cold]
    fn spill(&mut self, header: usize, value: &mut Vec<u8>) -> Result<(), Failure> {
        let (index, local) = (&self.layout.indexes[0], self.layout.local_prefix);
        let bytes = |at: usize| self.spans[at].as_ref().map_or(0, Range::len);
        let may_leave = |&at: &usize| {
            let field = &index.fields[at];
            field.is_long && field.fixed_bytes == 0 && bytes(at) > (local + REFERENCE).max(40)
        };
        self.off_page.clear();
        self.off_page.extend((index.key_fields..index.fields.len()).filter(may_leave));
        self.off_page.sort_unstable_by_key(|&at| (std::cmp::Reverse(bytes(at)), at));
        let (mut header, mut data, mut leaving) = (header, self.data.len(), 0);
        while page::record_size(header, data) > MAX_RECORD {
            let Some(&at) = self.off_page.get(leaving) else {
                return Err(refused(
                    None,
                    "is too large for a page, even with its long values apart",
                ));
            };
            header += usize::from(bytes(at) < 128);
            data -= bytes(at) - local - REFERENCE;
            leaving += 1;
        }
        self.off_page.truncate(leaving);
        self.off_page.sort_unstable();
        let leaves = |at: usize| self.off_page.binary_search(&at).is_ok();

        let start = value.len();
        value.extend_from_slice(&[0; SIZES]);
        set_sizes(&mut value[start..], data, header);
        for (at, span) in self.spans.iter().enumerate() {
            let stored = &self.data[span.clone().unwrap_or_default()];
            value.extend_from_slice(if leaves(at) { &stored[..local] } else { stored });
            value.extend(leaves(at).then_some([0; REFERENCE]).iter().flatten());
        }
        let lengths = self.spans.iter().enumerate().map(|(at, span)| match leaves(at) {
            true => Length::OffPage(local + REFERENCE),
            false => length(span.as_ref()),
        });
        index.write_header(lengths, value);
        let mut removed = 0;
        for span in self.off_page.iter().filter_map(|&at| self.spans[at].clone()) {
            let rest = &self.data[span.start + local..span.end];
            value.extend_from_slice(&((span.start + local - removed) as u16).to_le_bytes());
            value.extend_from_slice(&(rest.len() as u32).to_le_bytes());
            value.extend_from_slice(rest);
            removed += rest.len() - REFERENCE;
        }
        Ok(())
    }

    #[inline]
    fn span(&self, index: usize, field: usize) -> Option<Range<usize>> {
        let whole = self.spans[self.sources[index][field]].clone()?;
        Some(match self.layout.indexes[index].fields[field].prefix {
            Some(prefix) => whole.start..whole.start + prefix.bytes_of(&self.data[whole]),
            None => whole,
        })
    }

    fn key(&mut self, at: usize, key: &mut Vec<u8>) -> Result<(), Error> {
        let (index, start) = (&self.layout.indexes[at], key.len());
        let (mut has_null, mut unique) = (false, 0);
        for (place, field) in index.fields[..index.sort_fields].iter().enumerate() {
            let (field_start, span) = (key.len(), self.span(at, place));
            key.extend(field.nullable.then_some(u8::from(span.is_some())));
            match (span.map(|span| &self.data[span]), &field.order) {
                (None, _) => has_null = true,
                (Some(stored), Order::Fixed) => key.extend_from_slice(stored),
                (Some(stored), Order::Bytes) => bytes_key(stored, key),
                (Some(stored), Order::Float) => float_key(stored, key),
                (Some(text), Order::Text(collation)) => {
                    self.weigher.key(collation, field.compared(text), key)?;
                }
            }
            if field.descending {
                value::invert(&mut key[field_start..]);
            }
            if place + 1 == index.key_fields && !has_null {
                unique = (key.len() - start) as u32;
            }
        }
        if index.is_unique {
            key.extend_from_slice(&self.origin);
            key.extend_from_slice(&unique.to_le_bytes());
        }
        Ok(())
    }
}

fn refused(column: Option<usize>, clause: &str) -> Failure {
    let reason = format!("the {} {clause}", if column.is_some() { "value" } else { "row" });
    Failure::Refused(Box::new(Refusal { column, reason, ..Refusal::default() }))
}

#[inline]
fn length(span: Option<&Range<usize>>) -> Length {
    span.map_or(Length::Null, |span| Length::OnPage(span.len()))
}

fn set_sizes(value: &mut [u8], data: usize, header: usize) {
    value[..SIZES].copy_from_slice(&((data | header << 16) as u32).to_le_bytes());
}

fn float_key(stored: &[u8], key: &mut Vec<u8>) {
    let bits = stored.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let sign = 1 << (8 * stored.len() - 1);
    // The two zeros meet in the middle.
    value::push(
        if bits & sign == 0 { sign + bits } else { sign - (bits - sign) },
        stored.len(),
        key,
    );
}

/// An entry, taken apart.
pub(super) struct Record<'a> {
    pub header: &'a [u8],
    pub data: &'a [u8],
    off_page: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn of(index: &Index, entry: Entry<'a>) -> Self {
        if index.is_plain {
            return Self { header: &[], data: entry.key, off_page: &[] };
        }
        let (sizes, rest) = entry.value.split_first_chunk().expect("a whole entry");
        let sizes = u32::from_le_bytes(*sizes) as usize;
        let (data, rest) = rest.split_at(sizes & 0xffff);
        let (header, off_page) = rest.split_at(sizes >> 16);
        Self { header, data, off_page }
    }

    /// The next value that leaves the page, and where in the data its reference goes.
    #[inline]
    pub fn next_off_page(&mut self) -> Option<(usize, &'a [u8])> {
        let (place, rest) = self.off_page.split_first_chunk()?;
        let (bytes, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at(u32::from_le_bytes(*bytes) as usize);
        self.off_page = rest;
        Some((u16::from_le_bytes(*place).into(), value))
    }
}

/// Of a unique index's key: the part that no other row may share, unless it has a NULL.
#[inline]
pub(super) fn unique_part(key: &[u8]) -> (Option<&[u8]>, Origin) {
    let (origin, unique) = key[key.len() - KEY_TAIL..].split_first_chunk().expect("a whole key");
    let unique = u32::from_le_bytes(unique.try_into().expect("a whole key")) as usize;
    ((unique > 0).then(|| &key[..unique]), *origin)
}
