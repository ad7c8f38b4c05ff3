//! Holds one layer against the schema, and says in a manifest's terms what does not fit.

use std::sync::LazyLock;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::LocationSegment;
use jsonschema::{ValidationError, Validator};

use super::fault::Fault;
use super::raw::REQUIRED;
use super::schema;
use super::suggest::{closest, did_you_mean};
use super::tree::{Content, Node};

static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::draft7::new(schema::schema()).expect("the schema is valid"));

/// Reports each value that breaks the schema and marks it refused, so that the rest can be read.
pub fn validate(layer: &mut Node, faults: &mut Vec<Fault>) {
    let json = layer.to_json();
    let mut review = Review { layer, faults, refused: Vec::new(), misspelled: Vec::new() };
    for error in VALIDATOR.iter_errors(&json) {
        review.report(&error);
    }
    let Review { refused, misspelled, .. } = review;
    // A required key that was misspelled is one fault, not also a missing key.
    for path in misspelled {
        if REQUIRED.iter().any(|key| path == key && layer.lacks(key)) {
            refuse(layer, &path);
        }
    }
    for path in refused {
        // A choice means nothing without its one key, so it goes whole.
        let table = &path[..path.len().saturating_sub(1)];
        refuse(layer, if schema::of(table).is_some_and(schema::is_choice) { table } else { &path });
    }
}

struct Review<'a> {
    layer: &'a Node,
    faults: &'a mut Vec<Fault>,
    refused: Vec<Vec<String>>,
    /// The keys that unknown ones were meant to be.
    misspelled: Vec<Vec<String>>,
}

impl Review<'_> {
    fn report(&mut self, error: &ValidationError) {
        let path: Vec<String> = error.instance_path().segments().map(segment_text).collect();
        match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                unexpected.iter().for_each(|key| self.unknown_key(&path, key));
            }
            Kind::AnyOf { context } => {
                let has_wrong_type = |form: &[ValidationError]| {
                    form.iter().any(|inner| {
                        matches!(inner.kind(), Kind::Type { .. })
                            && inner.instance_path().as_str() == error.instance_path().as_str()
                    })
                };
                match context.iter().find(|form| !has_wrong_type(form)) {
                    Some(form) => {
                        // An unknown key explains a missing one.
                        let is_unknown = |inner: &&ValidationError| {
                            matches!(inner.kind(), Kind::AdditionalProperties { .. })
                        };
                        match form.iter().find(is_unknown) {
                            Some(unknown) => self.report(unknown),
                            None => form.iter().for_each(|inner| self.report(inner)),
                        }
                    }
                    None => self.wrong_value(path, error),
                }
            }
            _ => self.wrong_value(path, error),
        }
    }

    fn unknown_key(&mut self, table: &[String], key: &str) {
        let path = [table, &[key.to_owned()]].concat();
        let siblings: Vec<&str> =
            schema::of(table).into_iter().flat_map(schema::keys).map(|(key, _)| key).collect();
        let meant = closest(key, &siblings)
            .map(|key| [table, &[(*key).to_owned()]].concat())
            .or_else(|| {
                let elsewhere = schema::all_keys().into_iter().find(|(name, _)| *name == key)?;
                Some(elsewhere.1.split('.').map(str::to_owned).collect())
            });
        let help = match &meant {
            Some(meant) => did_you_mean(meant.join(".")),
            None if ["host", "port", "user", "username", "database", "socket"].contains(&key) => {
                format!("the {key} is part of `target.url`")
            }
            None => format!("the keys here are {}", siblings.join(", ")),
        };
        let message = format!("unknown key `{}`", path.join("."));
        self.faults
            .push(Fault::at(&self.layer.nearest(&path).key_place(), message).with_help(help));
        self.misspelled.extend(meant);
        self.refused.push(path);
    }

    fn wrong_value(&mut self, mut path: Vec<String>, error: &ValidationError) {
        let node = self.layer.nearest(&path);
        // An item of a list is reported under the list's key.
        while schema::of(&path).is_none() {
            path.pop();
        }
        if self.refused.last() == Some(&path) {
            return;
        }
        let schema = schema::of(&path).unwrap_or_default();
        let key = path.join(".");
        let message = match error.kind() {
            Kind::MinLength { .. } => format!("`{key}` cannot take an empty string"),
            Kind::MinItems { .. } => format!("`{key}` cannot take an empty list"),
            Kind::Maximum { limit } => format!("`{key}` cannot be more than {limit}"),
            _ => format!("`{key}` takes {}", schema::describe(schema)),
        };
        self.faults.push(Fault::at(&node.place, message).with_help(mend(node, schema)));
        self.refused.push(path);
    }
}

/// The likely cure for a value that its key does not take.
fn mend(node: &Node, schema: &serde_json::Value) -> Option<String> {
    match (&node.content, schema["enum"].as_array()) {
        (Content::Text(text), Some(options)) => {
            closest(text, options.iter().filter_map(|option| option.as_str())).map(did_you_mean)
        }
        (Content::Text(text), None) => {
            let is_integer = schema::takes(schema, "integer") && text.parse::<u64>().is_ok();
            let is_boolean = schema::takes(schema, "boolean") && text.parse::<bool>().is_ok();
            (is_integer || is_boolean).then(|| "leave out the quotes".to_owned())
        }
        (Content::Number(_) | Content::Boolean(_), None) => {
            let is_text = schema::takes(schema, "string") || schema::takes(schema, "array");
            (is_text && !schema::takes(schema, "integer")).then(|| "text goes in quotes".to_owned())
        }
        _ => None,
    }
}

fn segment_text(segment: LocationSegment) -> String {
    match segment {
        LocationSegment::Property(key) => key.into_owned(),
        LocationSegment::Index(index) => index.to_string(),
    }
}

fn refuse(node: &mut Node, path: &[String]) {
    let Some((key, rest)) = path.split_first() else {
        node.content = Content::Refused;
        return;
    };
    let blank = Node::new(Content::Table(Default::default()), node.place.clone());
    if let Some(table) = node.table_mut() {
        refuse(table.entry(key.clone()).or_insert(blank), rest);
    }
}
