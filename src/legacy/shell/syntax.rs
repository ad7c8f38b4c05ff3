//! A shell script's text, cut into commands and words. Nothing is expanded or run.

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
    },
    /// `$(…)`, backquotes, or an expansion that edits a value.
    Computed(String),
}

/// Each part, and whether it is in quotes.
pub type Word = Vec<(Part, bool)>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    Always,
    /// After `|`.
    Piped,
    /// After `&&` or `||`.
    Maybe,
}

#[derive(Debug, Default)]
pub struct Command {
    pub line: usize,
    pub joint: Joint,
    pub words: Vec<Word>,
    /// After `<<` or `<<<`.
    pub input_text: Option<Word>,
    pub input_file: Option<Word>,
    pub output_file: Option<Word>,
}

pub fn parse(text: &str) -> Result<Vec<Command>> {
    let mut parser = Parser { rest: text, line: 1 };
    let mut commands = Vec::new();
    let mut command = Command::default();
    // The command that each here-document feeds, the word that ends it, and whether tabs go.
    let mut documents = Vec::new();
    loop {
        while parser.eat(" ") || parser.eat("\t") || parser.eat("\\\n") {}
        if command.words.is_empty() {
            command.line = parser.line;
        }
        if parser.rest.starts_with('#') {
            parser.take_while(|letter| letter != '\n');
        } else if let Some(operator) = parser.redirection() {
            while parser.eat(" ") || parser.eat("\t") {}
            let word = parser.word()?;
            match operator {
                "<<<" => command.input_text = Some(word),
                "<<" | "<<-" => documents.push((commands.len(), word, operator == "<<-")),
                "<" => command.input_file = Some(word),
                ">" => command.output_file = Some(word),
                _ => {}
            }
        } else if let Some(operator) = parser.separator() {
            let joint = match operator {
                "|" => Joint::Piped,
                "&&" | "||" => Joint::Maybe,
                "\n" if command.words.is_empty() => command.joint,
                _ => Joint::Always,
            };
            let done = std::mem::replace(&mut command, Command { joint, ..Command::default() });
            commands.extend(Some(done).filter(|done| !done.words.is_empty()));
            match operator {
                "(" | ")" | ";;" => {
                    let words = vec![vec![(Part::Text(operator.to_owned()), false)]];
                    commands.push(Command { line: parser.line, words, ..Command::default() });
                }
                "\n" => {
                    for (fed, end, strips_tabs) in documents.drain(..) {
                        let text = parser.document(&end, strips_tabs)?;
                        commands
                            .get_mut(fed)
                            .into_iter()
                            .for_each(|fed| fed.input_text = Some(text.clone()));
                    }
                }
                "" => return Ok(commands),
                _ => {}
            }
        } else {
            command.words.push(parser.word()?);
        }
    }
}

/// The word, if it is plain text without quotes.
pub fn bare(word: &Word) -> Option<&str> {
    match &word[..] {
        [(Part::Text(text), false)] => Some(text),
        _ => None,
    }
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, goes_on: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|letter| !goes_on(letter)).unwrap_or(self.rest.len()))
    }

    fn letter(&mut self) -> &'a str {
        self.take(self.rest.chars().next().map_or(0, char::len_utf8))
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    fn unclosed(&self, what: &str) -> Error {
        Error::manifest(format!("line {}: a {what} is never closed", self.line))
    }

    /// The end of the text is the empty separator.
    fn separator(&mut self) -> Option<&'static str> {
        let found =
            ["&&", "||", ";;", "|", "&", ";", "(", ")", "\n"].into_iter().find(|one| self.eat(one));
        found.or(self.rest.is_empty().then_some(""))
    }

    fn redirection(&mut self) -> Option<&'static str> {
        let operators = [
            "<<<", "<<-", "<<", "<&", "<", ">>", ">&", ">", "&>>", "&>", "1>>", "1>&", "1>", "2>>",
            "2>&", "2>",
        ];
        operators.into_iter().find(|operator| self.eat(operator))
    }

    fn word(&mut self) -> Result<Word> {
        let mut word = Word::new();
        if self.rest.starts_with("~/") {
            self.take(1);
            word.push((Part::Variable { name: "HOME".to_owned(), default: None }, true));
        }
        while self.rest.starts_with(|letter| !" \t\n;&|()<>".contains(letter)) {
            if self.eat("\\\n") {
            } else if self.eat("\\") {
                push_text(&mut word, self.letter(), true);
            } else if self.eat("'") {
                push_text(&mut word, self.until('\'', "single quote")?, true);
            } else if self.eat("$'") {
                let text = self.until_unescaped('\'', "single quote")?;
                push_text(&mut word, &crate::legacy::escapes::c_like(text), true);
            } else if self.eat("\"") {
                self.quoted(&mut word, "\"")?;
            } else {
                self.expansion_or_letter(&mut word, false)?;
            }
        }
        Ok(word)
    }

    /// Text in which only `$`, backquotes and backslashes count, up to `end` if that is not empty.
    fn quoted(&mut self, word: &mut Word, end: &str) -> Result<()> {
        let unclosed = self.unclosed("double quote");
        push_text(word, "", true);
        while !self.eat(end) {
            let escaped = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next());
            match escaped {
                _ if self.rest.is_empty() => {
                    return if end.is_empty() { Ok(()) } else { Err(unclosed) };
                }
                Some('\n') => drop(self.take(2)),
                Some(letter) if "$`\\".contains(letter) || end.contains(letter) => {
                    push_text(word, &self.take(2)[1..], true);
                }
                _ => self.expansion_or_letter(word, true)?,
            }
        }
        Ok(())
    }

    fn expansion_or_letter(&mut self, word: &mut Word, is_quoted: bool) -> Result<()> {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let variable = |name: &str| Part::Variable { name: name.to_owned(), default: None };
        let part = if self.eat("`") {
            Part::Computed(self.until_unescaped('`', "backquote")?.to_owned())
        } else if self.eat("$(") {
            Part::Computed(self.nested('(', ')')?.to_owned())
        } else if self.eat("${") {
            braced(self.nested('{', '}')?)
        } else {
            match (self.letter(), self.rest.chars().next()) {
                ("$", Some('1'..='9')) => variable(self.letter()),
                ("$", Some('0' | '@' | '*' | '#' | '?' | '$' | '!')) => {
                    Part::Computed(self.letter().to_owned())
                }
                ("$", Some(first)) if is_in_name(first) => variable(self.take_while(is_in_name)),
                (letter, _) => {
                    push_text(word, letter, is_quoted);
                    return Ok(());
                }
            }
        };
        word.push((part, is_quoted));
        Ok(())
    }

    /// The text before the byte `end`, which is passed over.
    fn before(&mut self, end: Option<usize>, what: &str) -> Result<&'a str> {
        let text = self.take(end.ok_or_else(|| self.unclosed(what))?);
        self.take(1);
        Ok(text)
    }

    fn until(&mut self, end: char, what: &str) -> Result<&'a str> {
        self.before(self.rest.find(end), what)
    }

    fn until_unescaped(&mut self, end: char, what: &str) -> Result<&'a str> {
        let mut is_escaped = false;
        let found = self.rest.find(|letter| {
            let ends = letter == end && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
            ends
        });
        self.before(found, what)
    }

    fn nested(&mut self, open: char, close: char) -> Result<&'a str> {
        let (mut depth, mut quote, mut is_escaped) = (1, None, false);
        let found = self.rest.find(|letter| {
            match letter {
                _ if is_escaped => is_escaped = false,
                '\\' if quote != Some('\'') => is_escaped = true,
                _ if quote == Some(letter) => quote = None,
                _ if quote.is_some() => {}
                '\'' | '"' => quote = Some(letter),
                _ => depth += i32::from(letter == open) - i32::from(letter == close),
            }
            depth == 0
        });
        self.before(found, "bracket")
    }

    fn document(&mut self, end: &Word, strips_tabs: bool) -> Result<Word> {
        let text_of = |(part, _): &(Part, bool)| {
            if let Part::Text(text) = part { text.clone() } else { String::new() }
        };
        let last_line: String = end.iter().map(text_of).collect();
        let (start, mut text) = (self.line, String::new());
        while !self.rest.is_empty() {
            let line = self.take_while(|letter| letter != '\n');
            let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
            self.eat("\n");
            if line == last_line {
                break;
            }
            text += line;
            text += "\n";
        }
        let mut word = Word::new();
        match bare(end) {
            Some(_) => Parser { rest: &text, line: start }.quoted(&mut word, "")?,
            None => push_text(&mut word, &text, true),
        }
        Ok(word)
    }
}

fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match word.last_mut() {
        Some((Part::Text(last), was_quoted)) if *was_quoted == is_quoted => last.push_str(text),
        _ => word.push((Part::Text(text.to_owned()), is_quoted)),
    }
}

/// What stands between `${` and `}`.
fn braced(inside: &str) -> Part {
    let end = inside.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let (name, edit) = inside.split_at(end.unwrap_or(inside.len()));
    let default = [":-", ":=", "-"].iter().find_map(|sign| edit.strip_prefix(sign));
    let default = default
        .map(|text| text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text));
    let default = default.filter(|text| !text.contains(['$', '`', '\\', '\'', '"', '}']));
    let is_plain = edit.is_empty() || edit.starts_with(":?") || edit.starts_with('?');
    if name.is_empty() || name == "0" || !is_plain && default.is_none() {
        return Part::Computed(inside.to_owned());
    }
    Part::Variable { name: name.to_owned(), default: default.map(Into::into) }
}
