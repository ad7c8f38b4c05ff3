//! Hides the secrets in a manifest's text.
//!
//! It works on text and not on parsed TOML, because broken lines are the ones that get quoted.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{schema, suggest};

const MASK: &str = "****";
const SECRET_KEYS: [&str; 3] = ["url", "password", "base64"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns in this file are valid")
}

/// A key and its `=`, or what a slip puts in the place of `=`.
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx)
        (?: ^ | [{,] ) [\ \t]* (?: (?: [[:word:]-]+ | "[^"\n]*" | '[^'\n]*' ) \ * \. \ * )*
        ["']? ([[:word:]-]+) ["']? (?: [\ \t]* [=:] [\ \t]* | [\ \t]+ )"#,
    )
});

/// A value that surely ends, or else all that it might be.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \A \s* (?:
            ( """ (?s:.*?) (?: """ [^\r\n]* | \z ) | ''' (?s:.*?) (?: ''' [^\r\n]* | \z ) )
          | ( "(?: [^"\\\n] | \\. )*" | '[^'\n]*' ) \ * (?: \} | ,\ * [[:word:].]+ \ * = )
          | ( \[ [^\]]* [^\r\n]* | [^\r\n]* )
        )"#,
    )
});

/// A value that holds no secret itself: a bare variable, or a table, whose keys are judged in turn.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\A(?:["']?\$\{[[:word:]]+\}["']?\s*\z|\{\s*(?:[[:word:]]+\s*=|\}?\s*\z))"#)
});

/// Secrets under any key: in a URL, in SQL, or in a comment that says so.
static ELSEWHERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi)
            :// [^:\n]* : (.*) @
          | :// [^\s?]* \? [[:word:]-]+ = ([^\r\n]*)
          | identified \s+ (?: with \s+ \S+ \s+ )? by \s+ ([^\r\n]*)
          | (?: passw | pwd | secret | token ) [[:word:]]* \ * [=:] \ * ([^\s{"'] [^\r\n]*)
          | passw [[:word:]]* ["']? \ * (?: \. | = \ * \{ | \] ) \s* value \ * = \ * ([^\r\n]*)
          | \# .*? (?: passw | pwd | secret | token ) [[:word:]]* ([^\r\n]+)"#,
    )
});

/// A text without its secrets. It keeps its line numbers, but not the secrets' lengths.
pub struct Masked {
    pub text: String,
    /// Each secret's bytes in the original, and its mask's in `text`.
    masks: Vec<(Range<usize>, Range<usize>)>,
}

impl Masked {
    pub fn new(original: &str) -> Self {
        let mut masked = Self { text: String::new(), masks: Vec::new() };
        let mut copied = 0;
        for secret in secrets(original) {
            masked.text.push_str(&original[copied..secret.start]);
            let start = masked.text.len();
            let lines = original[secret.clone()].split('\n').count();
            masked.text.push_str(&vec![MASK; lines].join("\n"));
            copied = secret.end;
            masked.masks.push((secret, start..masked.text.len()));
        }
        masked.text.push_str(&original[copied..]);
        masked
    }

    /// Where a span of the original lies in the masked text.
    pub fn span(&self, span: &Range<usize>) -> Range<usize> {
        let moved = |offset: usize, edge: fn(&Range<usize>) -> usize| {
            let before = self.masks.partition_point(|(secret, _)| secret.start < offset);
            match self.masks[..before].last() {
                Some((secret, mask)) if offset < secret.end => edge(mask),
                Some((secret, mask)) => mask.end + (offset - secret.end),
                None => offset,
            }
        };
        moved(span.start, |mask| mask.start)..moved(span.end, |mask| mask.end)
    }
}

/// The secrets' bytes, in order and without overlaps.
fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut found = secret_values(text);
    found.extend(ELSEWHERE.captures_iter(text).filter_map(|found| matched_group(&found)));
    found.retain(|secret| !secret.is_empty() && !HARMLESS.is_match(&text[secret.clone()]));
    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

/// The values of secret keys, and of keys too strange to tell.
fn secret_values(text: &str) -> Vec<Range<usize>> {
    let known = schema::all_keys();
    let may_be_secret = |key: &regex::Captures| {
        match suggest::closest(&key[1], known.iter().map(|(name, _)| *name)) {
            Some(name) => SECRET_KEYS.contains(&name),
            // Within a line, a word without `=` is more likely a piece of a list or a string.
            None => key[0].contains('=') || !key[0].starts_with(['{', ',']),
        }
    };
    let mut values = Vec::new();
    let mut from = 0;
    while let Some(key) = KEY.captures_at(text, from) {
        from = key.get_match().end();
        if may_be_secret(&key)
            && let Some(value) = VALUE.captures(&text[from..]).as_ref().and_then(matched_group)
            && !HARMLESS.is_match(&text[from..][value.clone()])
        {
            values.push(from + value.start..from + value.end);
            from += value.end;
        }
    }
    values
}

fn matched_group(captures: &regex::Captures) -> Option<Range<usize>> {
    captures.iter().skip(1).flatten().next().map(|group| group.range())
}
