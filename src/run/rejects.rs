//! Collects bad rows by origin, shows the first, and writes them all out as they were.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::Serialize;

use super::context::{Context, temp_error};
use super::input::Input;
use super::ledger::Origin;
use super::report::counted;
use crate::error::{Error, Quote, Result};
use crate::manifest::RejectLimit;
use crate::sort::{Batch, Sorted, Sorter};
use crate::source::{self, Excerpt, Excerpts, SourceFile};
use crate::table::Refusal;

const MEMORY: usize = 8 << 20;
const SHOWN: usize = 3;
/// Of a long row, this much is quoted on each side of the fault.
const QUOTED_BYTES: usize = 60;

pub struct Rejects {
    inner: Mutex<Inner>,
}

struct Inner {
    batch: Batch,
    sorter: Sorter,
    counts: Vec<u64>,
    total: u64,
    first: Vec<(Origin, Refusal)>,
}

/// A line of `reasons.jsonl`.
#[derive(Serialize)]
struct Reason<'a> {
    file: &'a str,
    line: u64,
    column: Option<&'a str>,
    reason: &'a str,
    help: Option<&'a str>,
    /// The file beside this one that holds the row.
    saved_in: &'a str,
}

type Stored = (Option<usize>, String, Option<String>);

impl Rejects {
    pub fn new(context: Context<'_>, files: usize) -> Self {
        let sorter = context.sorter(MEMORY);
        let inner = Inner {
            batch: Batch::default(),
            sorter,
            counts: vec![0; files],
            total: 0,
            first: Vec::new(),
        };
        Self { inner: Mutex::new(inner) }
    }

    pub fn add(&self, refusals: impl IntoIterator<Item = (Origin, Refusal)>) -> Result<()> {
        let inner = &mut *self.inner.lock();
        for (origin, refusal) in refusals {
            inner.total += 1;
            inner.counts[origin.file as usize] += 1;
            let stored = (refusal.column, &refusal.reason, &refusal.help);
            inner.batch.push(&origin.to_bytes(), &serde_json::to_vec(&stored).expect("plain data"));
            if inner.batch.is_full() {
                inner.sorter.add(&mut inner.batch).map_err(temp_error)?;
            }
            let place = inner.first.partition_point(|(other, _)| *other < origin);
            inner.first.insert(place, (origin, refusal));
            inner.first.truncate(SHOWN);
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.inner.lock().total
    }

    pub fn count_in(&self, file: usize) -> u64 {
        self.inner.lock().counts[file]
    }

    /// The rows collected so far, in file order.
    fn sorted(&self, context: Context<'_>) -> Result<Sorted> {
        let inner = &mut *self.inner.lock();
        inner.sorter.add(&mut inner.batch).map_err(temp_error)?;
        Ok(std::mem::replace(&mut inner.sorter, context.sorter(MEMORY)).finish())
    }
}

/// How many of `rows` may be bad.
pub fn allowance(context: Context<'_>, rows: u64) -> u64 {
    match context.job.errors.max_rejects {
        RejectLimit::Rows(limit) => limit,
        RejectLimit::Percent(percent) => (rows as f64 * percent / 100.0) as u64,
        RejectLimit::Unlimited => u64::MAX,
    }
}

pub fn too_many(count: &str, allowance: u64) -> Error {
    let (limit, advice) = match allowance {
        0 => (String::new(), "set"),
        _ => (format!(", and errors.max_rejects allows {allowance}"), "raise"),
    };
    Error::input(format!("{count}{limit}")).help(format!(
        "mend the input and run again, or {advice} errors.max_rejects to load the good rows and set the bad aside"
    ))
}

pub fn bad_rows(count: u64) -> String {
    counted(count, "bad row")
}

/// The first bad rows, each quoted with its field underlined.
pub fn show(context: Context<'_>, inputs: &[Input], collections: &[&Rejects]) -> Vec<Error> {
    let mut first: Vec<_> =
        collections.iter().flat_map(|rejects| rejects.inner.lock().first.clone()).collect();
    first.sort_by_key(|(origin, _)| *origin);
    let shown = first.into_iter().take(SHOWN).map(|(origin, refusal)| {
        let message = match refusal.column {
            Some(column) => {
                let column = &context.table().columns[column];
                format!("column {} ({}): {}", column.name, column.declared, refusal.reason)
            }
            None => refusal.reason,
        };
        let error = Error { help: refusal.help, ..Error::input(message) };
        locate(context, &inputs[origin.file as usize].file, origin.offset, refusal.field, error)
    });
    shown.collect()
}

/// Adds the file and line to an error about a record, and quotes it.
pub fn locate(
    context: Context<'_>,
    file: &SourceFile,
    offset: u64,
    field: Option<usize>,
    error: Error,
) -> Error {
    let excerpt = source::excerpts(file, context.job, context.table())
        .and_then(|mut excerpts| excerpts.at(offset));
    match excerpt {
        Ok(excerpt) => quoted(&file.name, excerpt, field, error),
        Err(_) => Error { message: format!("{}: {}", file.name, error.message), ..error },
    }
}

pub fn quoted(file: &str, excerpt: Excerpt, field: Option<usize>, error: Error) -> Error {
    let Excerpt { line, text, fields, .. } = excerpt;
    let span = field.and_then(|field| fields.get(field).cloned()).unwrap_or(0..text.len());
    let span = span.start..text.ceil_char_boundary(span.end.min(span.start + 2 * QUOTED_BYTES));
    let start = text.floor_char_boundary(span.start.saturating_sub(QUOTED_BYTES));
    let end = text.ceil_char_boundary(span.end + QUOTED_BYTES);
    // Control characters would act on the terminal. A stand-in of the same length keeps the span.
    let visible = |char: char| match char.is_control() && char != '\n' && char != '\t' {
        true => "?".repeat(char.len_utf8()),
        false => char.to_string(),
    };
    let quote = Quote {
        file: file.to_owned(),
        line: line + text[..start].matches('\n').count() as u64,
        text: text[start..end].chars().map(visible).collect(),
        underline: span.start - start..span.end - start,
        label: field.map_or("this row".to_owned(), |field| format!("field {}", field + 1)),
    };
    Error { message: format!("{file}, line {line}: {}", error.message), ..error }.quote(quote)
}

/// Makes the reject folder, for its owner alone and unseen by git.
pub fn prepare_folder(context: Context<'_>) -> Result<()> {
    let folder = &context.job.errors.reject_dir;
    let prepare = || {
        if !folder.is_dir() {
            private_folder(folder)?;
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        tempfile::tempfile_in(folder).map(drop)
    };
    prepare().map_err(|error| unwritable(folder, error))
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub fn private_file(path: &Path) -> io::Result<BufWriter<File>> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    Ok(BufWriter::new(options.write(true).create_new(true).open(path)?))
}

pub fn unwritable(folder: &Path, error: io::Error) -> Error {
    Error::system(format!("cannot write rejected rows to {}: {error}", folder.display()))
        .help("make it writable, or name another folder in errors.reject_dir, and run again")
}

/// Writes the load's rejects from scratch, so that a resumed load has each of them once. Returns
/// their folder, if there are any.
pub fn write(
    context: Context<'_>,
    inputs: &[Input],
    load: &str,
    collections: [&Rejects; 2],
) -> Result<Option<PathBuf>> {
    let name: String = context
        .job
        .name
        .chars()
        .map(|char| if char.is_alphanumeric() { char } else { '_' })
        .take(100)
        .collect();
    let parent = &context.job.errors.reject_dir;
    let (folder, draft) =
        (parent.join(format!("{name}-{load}")), parent.join(format!(".{name}-{load}")));
    let failed = |error| unwritable(parent, error);
    for stale in [&draft, &folder].into_iter().filter(|path| path.exists()) {
        fs::remove_dir_all(stale).map_err(failed)?;
    }
    if collections.iter().all(|rejects| rejects.count() == 0) {
        return Ok(None);
    }
    prepare_folder(context)?;
    private_folder(&draft).map_err(failed)?;
    let mut reasons = private_file(&draft.join("reasons.jsonl")).map_err(failed)?;
    let close = |file: BufWriter<File>| file.into_inner()?.sync_all();

    let sorted = [collections[0].sorted(context)?, collections[1].sorted(context)?];
    let mut cursor = Sorted::joint_cursor(&sorted).map_err(temp_error)?;
    let next_origin =
        |cursor: &crate::sort::Cursor<'_>| cursor.peek().map(|entry| Origin::ending(entry.key));
    while let Some(Origin { file: index, .. }) = next_origin(&cursor) {
        let file = &inputs[index as usize].file;
        let mut excerpts = source::excerpts(file, context.job, context.table())?;
        let saved_in = copy_name(&draft, file, &*excerpts);
        let mut rows = private_file(&draft.join(&saved_in)).map_err(failed)?;
        rows.write_all(excerpts.preamble()).map_err(failed)?;
        while let Some(entry) =
            cursor.peek().filter(|entry| Origin::ending(entry.key).file == index)
        {
            let excerpt = excerpts.at(Origin::ending(entry.key).offset)?;
            let (column, reason, help): Stored =
                serde_json::from_slice(entry.value).map_err(|error| temp_error(error.into()))?;
            let column = column.map(|column| context.table().columns[column].name.as_str());
            let reason = Reason {
                file: &file.name,
                line: excerpt.line,
                column,
                reason: &reason,
                help: help.as_deref(),
                saved_in: &saved_in,
            };
            rows.write_all(&excerpt.bytes).map_err(failed)?;
            writeln!(reasons, "{}", serde_json::to_string(&reason).expect("plain data"))
                .map_err(failed)?;
            cursor.advance().map_err(temp_error)?;
        }
        close(rows).map_err(failed)?;
    }
    close(reasons).and_then(|()| fs::rename(&draft, &folder)).map_err(failed)?;
    Ok(Some(folder))
}

/// The source's own name where it is free, so that `from_path` still works on it.
fn copy_name(folder: &Path, file: &SourceFile, excerpts: &dyn Excerpts) -> String {
    let base = file.name.rsplit('/').next().filter(|_| !file.is_stream()).unwrap_or("input");
    let stem = base.rfind(&format!(".{}", file.extension())).map_or(base, |dot| &base[..dot]);
    let name = format!("{stem}.{}", excerpts.extension());
    let name = name.trim_end_matches('.');
    let mut names =
        std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{number}-{name}")));
    names.find(|name| !folder.join(name).exists()).expect("endless names")
}
