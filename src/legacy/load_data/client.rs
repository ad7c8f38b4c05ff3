//! A `mysql` command in a script: where it connects, and the SQL that it is fed.

use crate::error::{Error, Result};
use crate::legacy::draft::{Draft, Login, PASSWORD_VARIABLE};
use crate::legacy::flags::Fate::{self, Mapped, Unneeded};
use crate::legacy::flags::{Flag, Settings, Takes, switch, value};
use crate::legacy::shell::{Command, file_name};
use crate::legacy::values;
use crate::legacy::variables::Origin;

const CLIENT_ONLY: Fate = Unneeded("it steered only the client");
const OPTION_FILE: Fate =
    Unneeded("loadrun reads no option file, so the URL has variables for what is missing");

pub const FLAGS: &[Flag] = &[
    value("host h", Mapped("target.url")),
    value("port P", Mapped("target.url")),
    value("user u", Mapped("target.url")),
    value("database D", Mapped("target.url")),
    value("socket S", Mapped("target.url")),
    Flag { names: "password p", takes: Takes::MaybeAttached, fate: Mapped("target.password") },
    value("ssl-mode", Mapped("target.tls")),
    value("ssl-ca", Mapped("target.tls_ca")),
    value("execute e", Mapped("source.paths")),
    value("defaults-file", OPTION_FILE),
    value("defaults-extra-file", OPTION_FILE),
    value("login-path", OPTION_FILE),
    switch("local-infile", CLIENT_ONLY),
    value("default-character-set", CLIENT_ONLY),
    value("protocol", CLIENT_ONLY),
    switch("show-warnings", CLIENT_ONLY),
    switch("compress C", CLIENT_ONLY),
    switch("comments c", CLIENT_ONLY),
    switch("no-auto-rehash A", CLIENT_ONLY),
    switch("skip-column-names N", CLIENT_ONLY),
    switch("batch B", CLIENT_ONLY),
    switch("force f", CLIENT_ONLY),
    switch("silent s", CLIENT_ONLY),
    switch("verbose v", CLIENT_ONLY),
];

/// Where the client's flags start among a command's words.
pub fn flags_start(words: &[String]) -> Option<usize> {
    let is_client = |word: &String| {
        ["mysql", "mariadb", "obclient"].contains(&file_name(word).trim_end_matches(".exe"))
    };
    // The server's account has the same name, as in `sudo -u mysql mysql`.
    (0..words.len())
        .find(|&at| is_client(&words[at]) && (at == 0 || words[at - 1] != "-u"))
        .map(|at| at + 1)
}

/// SQL, and the line of its file on which it starts.
pub struct Input {
    pub sql: String,
    pub line: usize,
}

/// What the last command of a pipeline is fed. `file` gives a file's text.
pub fn input(
    pipeline: &[Command],
    file: &mut dyn FnMut(&str) -> Result<String>,
) -> Result<Option<Input>> {
    let mut flowing: Option<Input> = None;
    for command in pipeline {
        let here = |sql: &str| Some(Input { sql: sql.to_owned(), line: command.line });
        if let Some(text) = &command.input_text {
            flowing = Some(Input { sql: text.clone(), line: command.line + 1 });
        } else if let Some(path) = &command.input_file {
            flowing = Some(Input { sql: file(path)?, line: 1 });
        }
        let Some((program, words)) = command.words.split_first() else { continue };
        match (file_name(program), flags_start(&command.words)) {
            ("echo", _) => flowing = here(&words.join(" ")),
            (_, Some(start)) => {
                let settings =
                    Settings::parse(FLAGS, &command.words[start..], 1, &mut Draft::default());
                flowing = settings.text("execute").and_then(here).or(flowing);
            }
            (program @ ("cat" | "sed"), _) => {
                let (edits, paths) = if program == "sed" {
                    sed_operands(words)
                } else {
                    (Vec::new(), words.iter().collect())
                };
                if !paths.is_empty() {
                    let texts: Result<Vec<_>> = paths.iter().map(|path| file(path)).collect();
                    flowing = Some(Input { sql: texts?.join("\n"), line: 1 });
                }
                let unread = || {
                    Error::manifest(format!(
                        "line {}: loadrun follows `sed` only where it replaces plain text",
                        command.line
                    ))
                };
                if let Some(input) = &mut flowing {
                    for edit in edits {
                        input.sql = substitute(edit, &input.sql).ok_or_else(unread)?;
                    }
                }
            }
            _ => flowing = None,
        }
    }
    Ok(flowing)
}

/// The edits and the files.
fn sed_operands(words: &[String]) -> (Vec<&str>, Vec<&String>) {
    let (mut edits, mut paths) = (Vec::new(), Vec::new());
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-e" => edits.extend(words.next().into_iter().flat_map(|edit| edit.split(';'))),
            _ if edits.is_empty() => edits.extend(word.split(';')),
            _ => paths.push(word),
        }
    }
    (edits, paths)
}

/// Applies `s/old/new/` or `s/old/new/g`.
fn substitute(edit: &str, text: &str) -> Option<String> {
    const LARGEST_RESULT: usize = 2 << 20;
    let mut letters = edit.trim().strip_prefix('s')?.chars();
    let separator = letters.next()?;
    let [old, new, flags] = letters.as_str().split(separator).collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_plain = !old.is_empty()
        && !old.contains(['\\', '.', '*', '[', '^', '$'])
        && !new.contains(['\\', '&']);
    let fits = || text.len() + text.matches(old).count() * new.len() <= LARGEST_RESULT;
    let each_line = match flags {
        "g" => usize::MAX,
        "" => 1,
        _ => return None,
    };
    (is_plain && fits()).then(|| {
        text.split_inclusive('\n').map(|line| line.replacen(old, new, each_line)).collect()
    })
}

/// Sets the target from the client's flags, and leaves variables for what they do not say.
pub fn connect(words: &[String], database: Option<&str>, draft: &mut Draft) {
    let settings = &Settings::parse(FLAGS, words, 1, draft);
    let database =
        database.or(settings.operands.first().map(String::as_str)).or(settings.text("database"));
    values::set_password_and_tls(settings, draft);
    let mut missing =
        |name, default, what| draft.variables.add(name, default, Origin::Missing(what));
    if words.is_empty() && database.is_none() {
        let url = missing("DATABASE_URL", None, "mysql://user:password@host:port/database");
        return draft.set("target.url", url, "");
    }
    let mut given = |value: Option<&str>, name, default, what| {
        value.map_or_else(|| missing(name, default, what), str::to_owned)
    };
    let login = Login {
        user: &given(settings.text("user"), "DB_USER", None, "the user"),
        // The client may have had one from an option file.
        password: (!settings.has("password"))
            .then(|| given(None, PASSWORD_VARIABLE, Some(""), "the password, if there is one")),
        host: &given(settings.text("host"), "DB_HOST", Some("localhost"), "the host"),
        port: &given(settings.text("port"), "DB_PORT", Some("3306"), "the port"),
        database: &given(database, "DB_NAME", None, "the database"),
        socket: settings.text("socket"),
    };
    draft.set_url(login);
}
