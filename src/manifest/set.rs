//! A `--set key=value` word as a layer of one key.

use toml::de::{DeTable, DeValue};

use super::document::Document;
use super::fault::Fault;
use super::schema;
use super::tree::{Content, Node};

pub fn layer(word: &str) -> Option<Node> {
    let (key, text) = word.split_once('=')?;
    let path = key_path(key)?;
    let document = Document::from_word(word);
    let offset = key.len() + 1;
    let value = DeValue::parse(text)
        .ok()
        .map(|value| Node::from_toml(&value, &document, offset))
        .filter(|value| is_meant_as_toml(value, text, &path))
        .unwrap_or_else(|| {
            Node::new(Content::Text(text.to_owned()), document.place(offset..word.len()))
        });
    Some(path.into_iter().rev().fold(value, |child, name| {
        let table = [(name, Node { key: 0..key.len(), ..child })].into();
        Node::new(Content::Table(table), document.place(0..word.len()))
    }))
}

/// The word is left out, as it may be a secret.
pub fn malformed() -> Fault {
    Fault::new("`--set` takes key=value").with_help("for example, --set load.writers=4".to_owned())
}

/// Splits a dotted key. A part needs TOML's quotes only if it holds a dot.
fn key_path(key: &str) -> Option<Vec<String>> {
    const MOST_PARTS: usize = 8;
    let mut path = Vec::new();
    if key.contains(['"', '\'']) {
        let line = format!("{key} = 0");
        let mut value = &DeValue::Table(DeTable::parse(&line).ok()?.into_inner());
        while let Some((name, child)) = value.as_table().and_then(|table| table.iter().next()) {
            path.push(name.get_ref().to_string());
            value = child.get_ref();
        }
    } else {
        path.extend(key.split('.').map(|name| name.trim().to_owned()));
    }
    let is_key = |name: &String| !name.is_empty() && !name.contains([':', '@', '\n']);
    ((1..=MOST_PARTS).contains(&path.len()) && path.iter().all(is_key)).then_some(path)
}

/// A word that reads as TOML is still a plain string, unless the key takes what it reads as.
fn is_meant_as_toml(value: &Node, text: &str, path: &[String]) -> bool {
    let takes = |json_type| schema::of(path).is_some_and(|key| schema::takes(key, json_type));
    value.place.span.len() == text.len()
        && match &value.content {
            // Where any string will do, `0x1F` and `1_000` stay as they were typed.
            Content::Number(digits) if takes("string") => takes("integer") && digits == text,
            Content::Number(_) => takes("integer"),
            Content::Boolean(_) => takes("boolean"),
            Content::List(_) => takes("array"),
            Content::Table(_) => takes("object"),
            Content::Text(_) | Content::Refused => true,
        }
}
