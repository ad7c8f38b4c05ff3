//! The cells of one row.

use std::io;
use std::ops::Range;

use quick_xml::events::{BytesStart, Event};

use super::part::{damaged, refused};
use super::rows::MAX_ROW_BYTES;
use super::string::{Characters, unescape};
use super::workbook::Workbook;
use crate::table::FieldKind;

/// Excel's own limit, column XFD.
const MAX_COLUMNS: usize = 16_384;

/// The cells that hold something, from left to right. It is used again for the next row.
#[derive(Default)]
pub struct Cells {
    pub cells: Vec<Cell>,
    text: Vec<u8>,
    characters: Characters,
}

pub struct Cell {
    /// From 0.
    pub column: usize,
    pub kind: FieldKind,
    /// Why the cell has no value.
    pub fault: Option<String>,
    text: Range<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Content {
    #[default]
    Number,
    SharedText,
    Text,
    Boolean,
    IsoDate,
    Error,
}

#[derive(Default)]
struct Tag {
    column: usize,
    style: usize,
    content: Content,
    formula: bool,
}

impl Cells {
    pub fn text(&self, cell: &Cell) -> &[u8] {
        &self.text[cell.text.clone()]
    }

    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    pub fn read(&mut self, xml: &[u8], workbook: &Workbook) -> io::Result<()> {
        self.cells.clear();
        self.text.clear();
        let xml = simdutf8::basic::from_utf8(xml).map_err(damaged)?;
        let mut reader = quick_xml::Reader::from_str(xml);
        let (mut tag, mut next_column) = (Tag::default(), 0);
        loop {
            let event = reader.read_event().map_err(damaged)?;
            match &event {
                Event::Start(element) | Event::Empty(element) => {
                    match element.local_name().into_inner() {
                        "c" => {
                            tag = Tag::read(element, next_column)?;
                            next_column = tag.column + 1;
                            self.characters.text.clear();
                        }
                        "f" => tag.formula = true,
                        // Some writers give an inline text twice, first as a value.
                        "is" => self.characters.text.clear(),
                        _ => {}
                    }
                }
                Event::End(element) if element.local_name().into_inner() == "c" => {
                    self.add(&tag, workbook)?;
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
            self.characters.feed(&event)?;
        }
    }

    fn add(&mut self, tag: &Tag, workbook: &Workbook) -> io::Result<()> {
        let (start, out) = (self.text.len(), &mut self.text);
        let stored = self.characters.text.trim_ascii();
        let (mut kind, mut fault) = (FieldKind::Typed, None);
        let placeholder = stored.is_empty() || workbook.uncomputed && stored == "0";
        match tag.content {
            Content::Number if tag.formula && placeholder => {
                fault = Some("the formula has no saved result: open and save the workbook".into());
            }
            Content::Text => {
                kind = FieldKind::Quoted;
                unescape(&self.characters.text, out);
            }
            _ if stored.is_empty() => {}
            Content::SharedText => {
                kind = FieldKind::Quoted;
                let text = stored.parse().ok().and_then(|index| workbook.strings.get(index));
                out.extend_from_slice(text.ok_or_else(|| damaged("a cell's text is missing"))?);
            }
            Content::Boolean => out.extend_from_slice(match stored {
                "1" | "true" => b"true",
                "0" | "false" => b"false",
                _ => return Err(damaged("a boolean is neither true nor false")),
            }),
            Content::IsoDate => out.extend_from_slice(stored.as_bytes()),
            Content::Error => fault = Some(format!("the cell holds the error {stored:.40}")),
            Content::Number => {
                let shown = workbook.styles.get(tag.style).copied().unwrap_or_default();
                fault = shown.spell(stored, workbook.from_1904, out).err();
            }
        }
        if fault.is_some() {
            out.extend_from_slice(stored.as_bytes());
        }
        if out.len() > MAX_ROW_BYTES {
            return Err(refused("a row's texts take more than the limit of 64 MiB"));
        }
        // An empty text looks like an empty cell, and is how formulas say "nothing".
        if out.len() > start || fault.is_some() {
            self.cells.push(Cell { column: tag.column, kind, fault, text: start..out.len() });
        }
        Ok(())
    }
}

impl Tag {
    fn read(element: &BytesStart<'_>, next_column: usize) -> io::Result<Self> {
        let mut tag = Self { column: next_column, ..Self::default() };
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute.map_err(damaged)?;
            match (attribute.key.into_inner(), &*attribute.value) {
                ("r", address) => tag.column = column_of(address).unwrap_or(MAX_COLUMNS),
                ("s", style) => tag.style = style.parse().map_err(damaged)?,
                ("t", "n" | "") => tag.content = Content::Number,
                ("t", "s") => tag.content = Content::SharedText,
                ("t", "str" | "inlineStr") => tag.content = Content::Text,
                ("t", "b") => tag.content = Content::Boolean,
                ("t", "d") => tag.content = Content::IsoDate,
                ("t", "e") => tag.content = Content::Error,
                ("t", other) => return Err(damaged(format!("a cell has the type {other:.40?}"))),
                _ => {}
            }
        }
        if !(next_column..MAX_COLUMNS).contains(&tag.column) {
            return Err(damaged("a cell is out of order, or beyond the last column"));
        }
        Ok(tag)
    }
}

/// 27 for `AB12`.
fn column_of(address: &str) -> Option<usize> {
    let letters = address.bytes().take_while(u8::is_ascii_alphabetic).take(4);
    let number =
        letters.fold(0, |sum, letter| sum * 26 + usize::from(letter.to_ascii_uppercase() - b'@'));
    number.checked_sub(1)
}

/// `AB` for 27.
pub fn column_letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
