//! A manifest's values, each with the place that wrote it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::document::{Document, Place};
use super::fault::Fault;

pub const BACKSLASH_HELP: &str = r"between double quotes a backslash starts an escape; write a Windows path with forward slashes, or in single quotes: 'C:\data\new.csv'";
/// Later syntax errors tend to follow from earlier ones.
const MOST_SYNTAX_ERRORS: usize = 10;

pub struct Node {
    pub content: Content,
    pub place: Place,
    /// The key's bytes, in the same document as `place`.
    pub key: Range<usize>,
}

pub enum Content {
    /// Also a date or time, as written.
    Text(String),
    /// In decimal, with all its digits.
    Number(String),
    Boolean(bool),
    List(Vec<Node>),
    Table(BTreeMap<String, Node>),
    /// A value whose fault is already reported, and which is therefore not missing.
    Refused,
}

impl Node {
    /// The whole of a manifest, or its syntax errors.
    pub fn parse(document: &Rc<Document>) -> Result<Self, Vec<Fault>> {
        let (table, mut errors) = DeTable::parse_recoverable(&document.text);
        if errors.is_empty() {
            let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
            return Ok(Self::from_toml(&root, document, 0));
        }
        errors.sort_by_key(|error| error.span().map(|span| span.start));
        let mut faults: Vec<Fault> = errors
            .iter()
            .take(MOST_SYNTAX_ERRORS)
            .map(|error| syntax_fault(error, document))
            .collect();
        faults.dedup_by_key(|fault| fault.position().map(|position| position.line));
        Err(faults)
    }

    /// `offset` is where, in the document, the parsed text starts.
    pub fn from_toml(value: &Spanned<DeValue>, document: &Rc<Document>, offset: usize) -> Self {
        let in_document = |span: Range<usize>| span.start + offset..span.end + offset;
        let span = in_document(value.span());
        let child = |value| Self::from_toml(value, document, offset);
        let content = match value.get_ref() {
            DeValue::String(text) => Content::Text(text.to_string()),
            DeValue::Datetime(_) => Content::Text(document.text[span.clone()].to_owned()),
            DeValue::Integer(number) => Content::Number(
                i128::from_str_radix(number.as_str(), number.radix())
                    .map_or_else(|_| number.to_string(), |number| number.to_string()),
            ),
            DeValue::Float(number) => Content::Number(number.as_str().to_owned()),
            DeValue::Boolean(flag) => Content::Boolean(*flag),
            DeValue::Array(items) => Content::List(items.iter().map(child).collect()),
            DeValue::Table(table) => Content::Table(
                table
                    .iter()
                    .map(|(key, value)| {
                        let node = Self { key: in_document(key.span()), ..child(value) };
                        (key.get_ref().to_string(), node)
                    })
                    .collect(),
            ),
        };
        Self::new(content, document.place(span))
    }

    pub fn new(content: Content, place: Place) -> Self {
        Self { content, key: place.span.clone(), place }
    }

    pub fn key_place(&self) -> Place {
        self.place.document.place(self.key.clone())
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Content::Table(table) = &self.content { table.get(key) } else { None }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::List(_))
    }

    pub fn table_mut(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        if let Content::Table(table) = &mut self.content { Some(table) } else { None }
    }

    /// The node at `path`, or the last one on the way there.
    pub fn nearest(&self, path: &[impl AsRef<str>]) -> &Self {
        let Some((key, rest)) = path.split_first() else { return self };
        let child = match &self.content {
            Content::List(items) => key.as_ref().parse().ok().and_then(|at: usize| items.get(at)),
            _ => self.get(key.as_ref()),
        };
        child.map_or(self, |child| child.nearest(rest))
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.content, Content::Refused)
    }

    /// Whether nothing, good or bad, was written for a key.
    pub fn lacks(&self, path: &[&str]) -> bool {
        let Some((key, rest)) = path.split_first() else { return false };
        !self.is_refused() && self.get(key).is_none_or(|child| child.lacks(rest))
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Text(text) => text.as_str().into(),
            Content::Number(digits) => match digits.parse::<f64>() {
                // The schema counts 1e3 as an integer, so the raw types must get one.
                Ok(number) if number == number as i64 as f64 => (number as i64).into(),
                number => number.ok().into(),
            },
            Content::Boolean(flag) => (*flag).into(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Table(table) => table
                .iter()
                .filter(|(_, node)| !node.is_refused())
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),
            Content::Refused => Value::Null,
        }
    }
}

fn syntax_fault(error: &toml::de::Error, document: &Rc<Document>) -> Fault {
    let span = error.span().unwrap_or_default();
    let before = &document.text[..document.text.floor_char_boundary(span.start)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_escape = line.contains('\\') && line.contains('"');
    Fault::at(&document.place(span), format!("not valid TOML: {}", error.message()))
        .with_help(is_escape.then(|| BACKSLASH_HELP.to_owned()))
}
