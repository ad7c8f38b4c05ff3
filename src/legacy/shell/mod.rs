//! Follows a script's assignments, without running it, to learn the words of its commands.

pub mod batch;
mod syntax;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use syntax::{Joint, Part, Word, bare};

use super::pattern;
use super::variables::{Origin, Variables, within};
use crate::error::{Error, Result};
use crate::manifest::is_variable_name;

const LARGEST_EXPANSION_MIB: usize = 8;
/// Holds the folder that `cd` went to.
const FOLDER: &str = "WORKING_FOLDER";

/// The ways in which scripts ask for their own folder.
static OWN_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:cd|dirname)\s[^/]*\$\{?(?:0|BASH_SOURCE)[^/]*$|^\s*pwd\s*$"));

/// Its strings may hold the marks of [`Variables`].
#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    /// The last value of each variable that the script sets.
    pub values: HashMap<String, String>,
    /// The variables that are set and never read, in order.
    pub unread: Vec<String>,
    pub folder: Option<String>,
}

#[derive(Default)]
pub struct Command {
    pub line: usize,
    pub words: Vec<String>,
    pub is_piped: bool,
    pub input_text: Option<String>,
    pub input_file: Option<String>,
    pub output_file: Option<String>,
    pub folder: Option<String>,
}

pub fn read(text: &str, variables: &mut Variables) -> Result<Script> {
    let mut walk = Walk {
        script: Script::default(),
        variables,
        read: HashSet::new(),
        arguments: HashMap::new(),
        blocks: Vec::new(),
        line: 0,
        expanded: 0,
    };
    for command in syntax::parse(text)? {
        walk.command(&command)?;
    }
    let Walk { mut script, read, .. } = walk;
    script.unread.retain(|name| !read.contains(name) && name != FOLDER);
    script.folder = script.values.remove(FOLDER);
    Ok(script)
}

/// A path's last name, on any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

struct Walk<'a> {
    script: Script,
    variables: &'a mut Variables,
    read: HashSet<String>,
    /// The name that each of `$1`, `$2` and so on goes by.
    arguments: HashMap<usize, String>,
    /// The word that ends each open block, and the variables set in it with their lines.
    blocks: Vec<(&'static str, Vec<(String, usize)>)>,
    line: usize,
    expanded: usize,
}

impl Walk<'_> {
    fn command(&mut self, command: &syntax::Command) -> Result<()> {
        self.line = command.line;
        let mut words = &command.words[..];
        while let Some(keyword) = words.first().and_then(bare) {
            match keyword {
                "if" => self.blocks.push(("fi", Vec::new())),
                "while" | "until" => self.blocks.push(("done", Vec::new())),
                "{" => self.blocks.push(("}", Vec::new())),
                "(" => self.blocks.push((")", Vec::new())),
                "case" => {
                    self.blocks.push(("esac", Vec::new()));
                    return Ok(());
                }
                "for" => return self.start_loop(&words[1..]),
                "else" | "elif" | ";;" => self.end_branch(),
                "fi" | "done" | "esac" | "}" | ")" => {
                    if self.blocks.last().is_some_and(|(end, _)| *end == keyword) {
                        self.end_branch();
                        self.blocks.pop();
                    }
                }
                "then" | "do" | "!" | "export" | "local" | "readonly" | "declare" => {}
                _ => break,
            }
            words = &words[1..];
        }

        // A command's own assignments take effect only after its words are expanded.
        let assignments: Vec<_> = words.iter().map_while(assignment).collect();
        let words = self.fields(&words[assignments.len()..])?;
        for (name, word) in assignments {
            let value = self.value(&word, Some(&name))?;
            self.assign(&name, value, command.joint);
        }
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            [] | ["cd", "."] => {}
            ["cd", .., folder] => {
                let folder = within(self.script.values.get(FOLDER).map(String::as_str), folder);
                self.spend(folder.len())?;
                self.assign(FOLDER, folder, command.joint);
            }
            ["read" | "unset", names @ ..] => {
                for name in names.iter().filter(|name| is_variable_name(name)) {
                    self.assign(name, String::new(), Joint::Maybe);
                }
            }
            _ => {
                let mut value = |word: &Option<Word>| {
                    word.as_ref().map(|word| self.value(word, None)).transpose()
                };
                let (input_text, input_file) =
                    (value(&command.input_text)?, value(&command.input_file)?);
                let output_file = value(&command.output_file)?;
                let folder = self.script.values.get(FOLDER).cloned();
                self.spend(folder.as_ref().map_or(0, String::len))?;
                let (line, is_piped) = (command.line, command.joint == Joint::Piped);
                self.script.commands.push(Command {
                    line,
                    words,
                    is_piped,
                    input_text,
                    input_file,
                    output_file,
                    folder,
                });
            }
        }
        Ok(())
    }

    fn start_loop(&mut self, words: &[Word]) -> Result<()> {
        self.blocks.push(("done", Vec::new()));
        let Some(name) = words.first().and_then(bare).filter(|name| is_variable_name(name)) else {
            return Ok(());
        };
        let list = words.get(2..).unwrap_or_default();
        let listed = match list {
            [word] => listed_files(word),
            _ => None,
        };
        let mut items = self.fields(listed.as_deref().unwrap_or(list))?;
        // These stand for a number of items that is not known.
        if items.iter().any(|item| self.variables.get(item).is_some() || item.contains('{')) {
            items.clear();
        }
        let mark = self.variables.add(name, None, Origin::Loop(self.line, items.into()));
        self.read.insert(name.to_owned());
        self.assign(name, mark, Joint::Always);
        Ok(())
    }

    fn assign(&mut self, name: &str, value: String, joint: Joint) {
        let value = match joint {
            Joint::Maybe => self.variables.add(name, None, Origin::Computed(self.line)),
            Joint::Always | Joint::Piped => value,
        };
        if self.script.values.insert(name.to_owned(), value).is_none() {
            self.script.unread.push(name.to_owned());
        }
        if let Some((_, assigned)) = self.blocks.last_mut() {
            assigned.push((name.to_owned(), self.line));
        }
    }

    /// Past its end, nobody knows whether a branch was taken.
    fn end_branch(&mut self) {
        let assigned = self.blocks.last_mut().map(|(_, assigned)| std::mem::take(assigned));
        for (name, line) in assigned.unwrap_or_default() {
            let mark = self.variables.add(&name, None, Origin::Computed(line));
            self.script.values.insert(name, mark);
        }
    }

    /// The word as one string. If it is a single unknown, that takes the `name`.
    fn value(&mut self, word: &Word, name: Option<&str>) -> Result<String> {
        let parts: Vec<_> =
            word.iter().filter(|(part, _)| *part != Part::Text(String::new())).collect();
        let name = name.filter(|_| parts.len() == 1);
        parts.into_iter().map(|(part, _)| self.part(part, name)).collect()
    }

    /// The words, with unquoted variables split at white space.
    fn fields(&mut self, words: &[Word]) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for word in words {
            let mut field: Option<String> = None;
            for (part, is_quoted) in word {
                let text = self.part(part, None)?;
                if *is_quoted {
                    field.get_or_insert_default().push_str(&text);
                    continue;
                }
                for letter in text.chars() {
                    match letter {
                        ' ' | '\t' | '\n' => fields.extend(field.take()),
                        _ => field.get_or_insert_default().push(letter),
                    }
                }
            }
            fields.extend(field);
        }
        Ok(fields)
    }

    fn part(&mut self, part: &Part, new_name: Option<&str>) -> Result<String> {
        let text = match part {
            Part::Text(text) => text.clone(),
            Part::Computed(source) if OWN_FOLDER.is_match(source) => match source.trim() {
                "pwd" => self.script.values.get(FOLDER).map_or(".", String::as_str).to_owned(),
                _ => ".".to_owned(),
            },
            Part::Computed(_) => {
                let numbered = format!("VALUE{}", self.variables.len() + 1);
                self.variables.add(new_name.unwrap_or(&numbered), None, Origin::Computed(self.line))
            }
            Part::Variable { name, default } => self.variable(name, default.as_deref(), new_name),
        };
        self.spend(text.len())?;
        Ok(text)
    }

    fn variable(&mut self, name: &str, default: Option<&str>, new_name: Option<&str>) -> String {
        if let Ok(number) = name.parse() {
            let first_name = || new_name.map_or(format!("ARG{number}"), str::to_owned);
            let name = self.arguments.entry(number).or_insert_with(first_name);
            return self.variables.add(name, default, Origin::Argument(number));
        }
        let Some(value) = self.script.values.get(name) else {
            return self.variables.add(name, default, Origin::Environment);
        };
        self.read.insert(name.to_owned());
        match (self.variables.get(value).cloned(), default) {
            (Some(unknown), Some(_)) if unknown.default.is_none() => {
                self.variables.add(&unknown.name, default, unknown.origin)
            }
            (_, Some(default)) if value.is_empty() => default.to_owned(),
            _ => value.clone(),
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded += bytes;
        if self.expanded > LARGEST_EXPANSION_MIB << 20 {
            let line = self.line;
            return Err(Error::manifest(format!(
                "line {line}: the variables grow past {LARGEST_EXPANSION_MIB} MiB"
            )));
        }
        Ok(())
    }
}

fn assignment(word: &Word) -> Option<(String, Word)> {
    let ((Part::Text(start), false), rest) = word.split_first()? else { return None };
    let (name, start) = start.split_once('=').filter(|(name, _)| is_variable_name(name))?;
    let mut value = match start.strip_prefix("~/") {
        Some(path) => vec![
            (Part::Variable { name: "HOME".to_owned(), default: None }, true),
            (Part::Text(format!("/{path}")), false),
        ],
        None => vec![(Part::Text(start.to_owned()), false)],
    };
    value.extend_from_slice(rest);
    Some((name.to_owned(), value))
}

/// The globs of a word that is `$(ls GLOB…)`.
fn listed_files(word: &Word) -> Option<Vec<Word>> {
    let [(Part::Computed(source), false)] = &word[..] else { return None };
    let [command] = &syntax::parse(source).ok()?[..] else { return None };
    let (program, globs) = command.words.split_first()?;
    let is_flag = |word: &&Word| bare(word).is_some_and(|word| word.starts_with('-'));
    let is_glob = |word: &Word| {
        word.iter().any(|(part, _)| matches!(part, Part::Text(text) if text.contains(['*', '?'])))
    };
    let globs: Vec<_> = globs.iter().filter(|word| !is_flag(word)).cloned().collect();
    (bare(program) == Some("ls") && globs.iter().all(is_glob)).then_some(globs)
}
