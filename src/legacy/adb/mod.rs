//! adb-import-tool.jar and its script, adb-import.sh.

pub(super) mod flags;
pub(super) mod jdbc;

use flags::{FLAGS, JAVA_SETTINGS};

use super::draft::{Draft, Login, PASSWORD_VARIABLE};
use super::escapes::separator;
use super::flags::{Fate, Settings};
use super::shell::{Script, file_name};
use super::values;
use super::variables::is_known;
use crate::error::Result;
use crate::manifest::{self, Job, Overrides};

const NO_JAVA: &str = "loadrun runs without Java";

/// What a command line of the jar asks for.
pub struct Import {
    pub job: Job,
    pub only_prints: bool,
    pub prints_row_count: bool,
    pub restart: bool,
}

/// Goes through the manifest that `convert` would print, so that both mean the same.
pub fn import(words: &[String]) -> Result<Import> {
    // An old script can run loadrun in the place of `java`, with Java's own flags left in.
    let is_for_java = |word: &&String| word.starts_with('-') && *word != "-jar" && *word != "-p";
    let java_flags = words.iter().take_while(is_for_java).count();
    let has_jar = words.get(java_flags).is_some_and(|word| word == "-jar");
    let words = if has_jar { words.get(java_flags + 2..).unwrap_or_default() } else { words };

    let mut draft = Draft::default();
    let settings = Settings::parse(FLAGS, words, 0, &mut draft);
    apply(&settings, &mut draft);
    let only_prints = settings.is_on("disableInsertOnlyPrintSql", &mut draft);
    let prints_row_count = settings.is_on("printRowCount", &mut draft);
    if only_prints {
        draft.set("load.method", "insert", "");
    }
    let password = settings.text("password").unwrap_or_default();
    let mut overrides =
        Overrides { vars: vec![format!("{PASSWORD_VARIABLE}={password}")], ..Overrides::default() };
    if settings.is_on("encryptPassword", &mut draft) && !password.is_empty() {
        overrides.set.push(format!("target.password.base64={}", toml::Value::from(password)));
    }
    overrides.set.extend(settings.texts("set"));

    let text = draft.finish("")?;
    let mut job = manifest::load_text(&text, &overrides).map_err(super::without_places)?.job;
    if !job.named {
        job.name.clone_from(&job.target.table);
    }
    Ok(Import { job, only_prints, prints_row_count, restart: settings.has("restart") })
}

/// A line for each flag, for `--help`.
pub fn flag_list() -> String {
    let line = |flag: &super::flags::Flag| {
        let names: Vec<_> = flag.spellings().take(2).collect();
        let meaning = match flag.fate {
            Fate::Mapped(key) => key.to_owned(),
            Fate::Unneeded(why) | Fate::Refused(why) => format!("no effect: {why}"),
        };
        format!("  {:<40}{meaning}\n", names.join(", "))
    };
    FLAGS.iter().map(line).collect()
}

/// Where the jar's own flags start among a command's words.
pub(super) fn flags_start(words: &[String]) -> Option<usize> {
    let is_start = |pair: &[String]| {
        let name = file_name(&pair[1]).to_ascii_lowercase();
        pair[0] == "-jar" && (name.contains("adb") || name.contains("import") || !is_known(&name))
            || file_name(&pair[0]) == "loadrun" && name == "adb-import"
    };
    words.windows(2).position(is_start).map(|at| at + 2)
}

/// Whether the script sets the template's variables.
pub(super) fn is_template(script: &Script) -> bool {
    ["tableName", "dataPath"].iter().any(|name| script.values.contains_key(*name))
}

/// Converts the jar's command, or without one the template's variables.
pub(super) fn convert(command: &[String], script: &mut Script, draft: &mut Draft) {
    let (java, words) = command.split_at(flags_start(command).unwrap_or_default());
    let mut settings = Settings::parse(FLAGS, words, 0, draft);
    if words.is_empty() {
        for flag in FLAGS {
            for name in flag.names.split(' ').filter(|name| name.len() > 1) {
                if let Some(value) = script.values.get(name) {
                    settings.add(flag, name.to_owned(), Some(value.clone()), draft);
                    script.unread.retain(|unread| unread != name);
                }
            }
        }
    }
    for name in JAVA_SETTINGS.into_iter().filter(|name| script.values.contains_key(*name)) {
        draft.unneeded(name, NO_JAVA);
        script.unread.retain(|unread| unread != name);
    }
    if java.iter().any(|word| word.starts_with("-X") || word.starts_with("-D")) {
        draft.unneeded("Java's own flags, such as -Xmx and -Xms", NO_JAVA);
    }
    apply(&settings, draft);

    if settings.is_on("disableInsertOnlyPrintSql", draft) {
        let what = "the script only printed its statements, but this manifest writes unless it \
                    is run with --dry-run --print-sql";
        draft.caution(&settings.label("disableInsertOnlyPrintSql"), what);
    }
    if settings.is_on("printRowCount", draft) {
        let what = "the summary counts the rows loaded, and not all the table's";
        draft.caution(&settings.label("printRowCount"), what);
    }
    for own in ["set", "restart"].into_iter().filter(|own| settings.has(own)) {
        draft.caution(&settings.label(own), "give it again when you run this manifest");
    }
}

fn apply(settings: &Settings, draft: &mut Draft) {
    source(settings, draft);
    target(settings, draft);
    settings.tune(&["concurrency", "connectionPoolSize"], "batchSize", draft);
    if let Some(path) = settings.text("createEmptyFinishFilePath").filter(|path| !path.is_empty()) {
        draft.set("load.done_file", draft.path(path), "");
    }
    if settings.is_on("ignoreErrors", draft) {
        let why = "Only the bad rows are set aside, and not their whole batches.";
        draft.set("errors.max_rejects", "unlimited", why);
    }
}

fn source(settings: &Settings, draft: &mut Draft) {
    let paths = settings.required("dataFile", draft).split(',').map(str::trim);
    let paths: Vec<_> = paths.filter(|path| !path.is_empty()).map(str::to_owned).collect();
    draft.set_paths(&paths, "");
    draft.set("source.format", "delimited", "");
    let delimiter = settings.read("delimiter", draft, separator);
    draft.set_mark("source.delimiter", delimiter.as_deref().unwrap_or(b"|"), "");
    let ending = |text: &str| if text == r"\r?\n" { Ok(b"\n".to_vec()) } else { separator(text) };
    if let Some(ending) = settings.read("lineSeparator", draft, ending) {
        draft.set_line_ending(&ending);
    }
    if let Some(encoding) = settings.read("encoding", draft, values::encoding) {
        draft.set("source.encoding", encoding, "");
    }
    draft.set("source.quote", "", "The old tool knows no quoting: a quotation mark is data.");
    draft.set("source.header", false, "Fields go to columns by position, whatever a header says.");
    // Both count from the top of the file.
    let header = i64::from(settings.is_on("skipHeader", draft));
    let skipped = settings.number("skipLineNum", 0, draft).unwrap_or(0).max(header);
    if skipped > 0 {
        draft.set("source.skip_lines", skipped, "");
    }
    match settings.is_on("nullAsQuotes", draft) {
        true => {
            draft.set("source.null", Vec::<&str>::new(), r"An empty field is '', and \N is text.")
        }
        false => draft.set("source.null", vec![""], r"An empty field is NULL, and \N is text."),
    }
}

fn target(settings: &Settings, draft: &mut Draft) {
    let login = Login {
        host: settings.required("ip", draft),
        port: settings.text("port").unwrap_or("3306"),
        user: settings.required("username", draft),
        database: settings.required("databaseName", draft),
        ..Login::default()
    };
    draft.set_url(login);
    let table = settings.required("tableName", draft);
    draft.set("target.table", table.trim_matches('`'), "");
    let is_encoded = settings.is_on("encryptPassword", draft);
    match settings.text("password") {
        None | Some("") => {}
        Some(_) if is_encoded => {
            draft.set_password(None, "Decode it first: the script has it in Base64.")
        }
        password => draft.set_password(password, ""),
    }
    let parameters = settings.read("connectionUrlParam", draft, |text| Ok(text.to_owned()));
    jdbc::apply(&parameters.unwrap_or_default(), draft);
}
