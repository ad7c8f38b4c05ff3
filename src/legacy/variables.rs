//! The values that a script learns only when it runs.
//!
//! In a string, each is a mark: its number between two characters that Unicode keeps for a
//! program's own use. So such a string can be split and searched like any other.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const OPEN: char = '\u{FDD0}';
const CLOSE: char = '\u{FDD1}';

static MARK: LazyLock<Regex> = LazyLock::new(|| super::pattern(&format!("{OPEN}([0-9]+){CLOSE}")));

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub default: Option<String>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Argument(usize),
    Environment,
    /// By a command or under a condition, on this line.
    Computed(usize),
    /// Each of the items of the `for` loop on this line.
    Loop(usize, Rc<[String]>),
    /// The script leaves it open. This says what it is.
    Missing(&'static str),
}

#[derive(Default)]
pub struct Variables(Vec<Variable>);

pub fn is_mark_edge(letter: char) -> bool {
    letter == OPEN || letter == CLOSE
}

/// Whether all of `text` is known without running the script.
pub fn is_known(text: &str) -> bool {
    !text.contains(OPEN)
}

/// `path` as seen from outside `folder`. One that starts with a variable is taken to be absolute.
pub fn within(folder: Option<&str>, path: &str) -> String {
    let is_absolute =
        path.starts_with(['/', '\\', OPEN]) || path.contains(":/") || path.contains(":\\");
    match folder.filter(|_| !is_absolute) {
        Some(folder) => format!("{}/{path}", folder.trim_end_matches('/')),
        None => path.to_owned(),
    }
}

pub fn marks(text: &str) -> impl Iterator<Item = &str> {
    MARK.find_iter(text).map(|mark| mark.as_str())
}

impl Variables {
    /// Returns the new variable's mark.
    pub fn add(&mut self, name: &str, default: Option<&str>, origin: Origin) -> String {
        self.0.push(Variable { name: name.to_owned(), default: default.map(Into::into), origin });
        format!("{OPEN}{}{CLOSE}", self.0.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The variable that is the whole of `text`.
    pub fn get(&self, text: &str) -> Option<&Variable> {
        self.0.get(text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.parse::<usize>().ok()?)
    }

    /// `text` as a manifest spells it.
    pub fn template(&self, text: &str) -> String {
        // A plain `$` before a variable would read as the escape `$${`.
        let text =
            text.replace("${", "$${").replace(&format!("${OPEN}"), &format!("${{_:-$}}{OPEN}"));
        let spell = |mark: &Captures| match self.get(&mark[0]) {
            Some(Variable { name, default: Some(default), .. }) => {
                format!("${{{name}:-{default}}}")
            }
            Some(Variable { name, .. }) => format!("${{{name}}}"),
            None => mark[0].to_owned(),
        };
        MARK.replace_all(&text, spell).into_owned()
    }

    /// A line about each variable in `texts`.
    pub fn describe<'a>(&self, texts: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        let describe = |Variable { name, origin, .. }: &Variable| match origin {
            Origin::Argument(number) => format!("{name}: the script's argument {number}"),
            Origin::Environment => format!("{name}: from the script's environment"),
            Origin::Computed(line) => format!("{name}: what the script works out on line {line}"),
            Origin::Loop(line, _) => format!("{name}: each item of the loop on line {line}"),
            Origin::Missing(what) => format!("{name}: {what}"),
        };
        texts.flat_map(marks).filter_map(|mark| self.get(mark)).map(describe).collect()
    }
}
