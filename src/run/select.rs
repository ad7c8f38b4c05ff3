//! Compares the files with the ledger, to find what is new.

use std::collections::{HashMap, HashSet};

use super::context::Context;
use super::input::{self, Input, Survey};
use super::ledger::{Memory, Planned, Version};
use super::report::FileStatus;
use crate::error::{Error, Result};
use crate::manifest::Mode;
use crate::source::{self, SourceFile};

#[derive(Default)]
pub struct Selection {
    /// The files with rows to load.
    pub inputs: Vec<Input>,
    pub skipped: Vec<(SourceFile, FileStatus)>,
    /// Skipped files that the ledger should know by a new stamp or name.
    pub noted: Vec<Version>,
    /// Why these files cannot be loaded as the ledger stands.
    pub obstacle: Option<Error>,
    pub has_old_rows: bool,
    pub has_new_rows: bool,
}

enum Verdict {
    New,
    /// The file starts with the rows of this version, of its own name or another.
    Continues(Version),
    Edited,
}

struct Compared {
    file: SourceFile,
    verdict: Verdict,
    /// `None` if the file was not read.
    survey: Option<Survey>,
}

pub fn everything(files: &[SourceFile]) -> Selection {
    let inputs = files.iter().map(|file| Input::whole(file.clone(), FileStatus::New)).collect();
    Selection { inputs, ..Selection::default() }
}

pub fn select(context: Context<'_>, files: &[SourceFile], memory: &Memory) -> Result<Selection> {
    let mode = context.job.load.mode;
    if mode == Mode::Replace {
        return Ok(everything(files));
    }
    let compared = compare(context, files, memory)?;
    let mut selection = Selection { obstacle: copies(&compared), ..Selection::default() };
    let mut follows_edit = false;
    for Compared { file, verdict, survey } in compared {
        follows_edit |= matches!(verdict, Verdict::Edited);
        let loaded = match verdict {
            Verdict::Edited if mode == Mode::Append => {
                selection.obstacle.get_or_insert_with(|| edited(&file.name));
                continue;
            }
            Verdict::Continues(version) => Some(version),
            Verdict::Edited => None,
            Verdict::New => {
                selection.has_new_rows = true;
                None
            }
        };
        let has_grown =
            loaded.iter().zip(&survey).any(|(old, new)| new.content.records > old.content.records);
        selection.has_old_rows |=
            loaded.as_ref().is_some_and(|version| version.content.records > 0);
        selection.has_new_rows |= has_grown;
        match loaded {
            // The last row in file order must win, so the files after an edited one load again.
            _ if follows_edit && mode != Mode::Append => {
                selection.inputs.push(Input::whole(file, FileStatus::Reloaded))
            }
            None => selection.inputs.push(Input::whole(file, FileStatus::New)),
            Some(_) if has_grown => {
                selection.inputs.push(Input { loaded, ..Input::whole(file, FileStatus::Grown) })
            }
            Some(version) => {
                let is_own = memory
                    .files
                    .get(&file.name)
                    .is_some_and(|own| own.content.digest == version.content.digest);
                if let Some(survey) = survey.filter(|_| !is_own || file.stamp != version.stamp) {
                    let (name, stamp) = (file.name.clone(), file.stamp.clone());
                    selection.noted.push(Version {
                        name,
                        stamp,
                        content: survey.content,
                        ..version
                    });
                }
                selection.skipped.push((
                    file,
                    if is_own { FileStatus::Unchanged } else { FileStatus::AlreadyLoaded },
                ));
            }
        }
    }
    Ok(selection)
}

/// Reads only the files that have changed, or that begin as a loaded one did.
fn compare(context: Context<'_>, files: &[SourceFile], memory: &Memory) -> Result<Vec<Compared>> {
    let unchanged = |file: &SourceFile| {
        memory
            .files
            .get(&file.name)
            .filter(|version| version.stamp.is_some() && version.stamp == file.stamp)
    };
    let changed = files.iter().filter(|file| unchanged(file).is_none());
    let changed: Vec<_> = changed.map(|file| Input::whole(file.clone(), FileStatus::New)).collect();

    let past: Vec<_> = memory.past.iter().map(|past| past.as_version()).collect();
    let mut by_head: HashMap<u64, Vec<&Version>> = HashMap::new();
    if context.job.load.mode == Mode::Append && !context.job.source.allow_copies {
        // A reject file that holds every row of its source is no copy of it.
        let has_loaded = |version: &&Version| version.content.records > version.rejected;
        for version in memory.files.values().chain(&past).filter(has_loaded) {
            by_head.entry(version.content.head).or_default().push(version);
        }
    }
    let heads =
        if by_head.is_empty() { vec![0; changed.len()] } else { input::heads(context, &changed)? };
    let (suspects, candidates): (Vec<_>, Vec<_>) = (changed.into_iter().zip(heads))
        .map(|(input, head)| {
            let own = memory.files.get(&input.file.name);
            let versions: Vec<_> =
                own.into_iter().chain(by_head.get(&head).into_iter().flatten().copied()).collect();
            (input, versions)
        })
        .filter(|(_, versions)| !versions.is_empty())
        .unzip();
    if !suspects.is_empty() {
        context
            .progress
            .enter(super::Phase::Reading, suspects.iter().map(|input| input.file.size).sum());
    }
    let surveys = input::survey(context, &suspects, &candidates)?;
    let mut surveyed: HashMap<_, _> = suspects
        .iter()
        .map(|input| &input.file.name)
        .zip(surveys.into_iter().zip(candidates))
        .collect();

    let is_unread =
        |own: &Version| own.content.end == 0 && own.content.head == 0 && own.content.records > 0;
    let compared = files.iter().map(|file| {
        let Some((survey, versions)) = surveyed.remove(&file.name) else {
            let verdict =
                unchanged(file).map_or(Verdict::New, |version| Verdict::Continues(version.clone()));
            return Compared { file: file.clone(), verdict, survey: None };
        };
        let begun = versions.iter().zip(&survey.starts_with).filter(|(_, starts)| **starts);
        let longest =
            begun.max_by_key(|(version, _)| (version.content.records, version.name == file.name));
        // It goes on from an early state of a file, but not as the later states did.
        let departs_from = |early: &Version| {
            let is_last =
                memory.files.get(&file.name).is_some_and(|own| own.content == early.content);
            let is_later = |other: &&Version| {
                other.content.head == early.content.head
                    && other.content.records > early.content.records
            };
            !is_last
                && survey.content.records > early.content.records
                && versions.iter().any(is_later)
        };
        let verdict = match longest {
            // A cluster read it, so the ledger knows nothing of its rows.
            _ if memory.files.get(&file.name).is_some_and(is_unread) => Verdict::Edited,
            Some((version, _)) if departs_from(version) => Verdict::Edited,
            Some((version, _)) if version.content.records > 0 || survey.content.records == 0 => {
                Verdict::Continues(Version::clone(version))
            }
            _ if survey.shares_rows && memory.files.contains_key(&file.name) => Verdict::Edited,
            _ => Verdict::New,
        };
        Compared { file: file.clone(), verdict, survey: Some(survey) }
    });
    Ok(compared.collect())
}

/// Two files that both hold the rows of one version: that is a copy, and not a new name.
fn copies(compared: &[Compared]) -> Option<Error> {
    let mut holders: HashMap<_, (&str, bool)> = HashMap::new();
    for Compared { file, verdict, .. } in compared {
        let Verdict::Continues(version) = verdict else { continue };
        let is_borrowed = version.name != file.name;
        let rows = (version.content.head, version.content.digest);
        if let Some((other, was_borrowed)) = holders.insert(rows, (&file.name, is_borrowed))
            && (is_borrowed || was_borrowed)
        {
            return Some(same_rows(other, &file.name));
        }
    }
    None
}

pub fn same_rows(one: &str, other: &str) -> Error {
    Error::input(format!("{one} and {other} hold the same rows")).help(
        "remove one or list it in source.exclude; to load both, set source.allow_copies = true",
    )
}

fn edited(name: &str) -> Error {
    Error::input(format!("{name} was edited after it was loaded")).help(
        "put new or mended rows in a file of their own, or use load.mode = \"upsert\" or \"replace\". \
         --restart loads every file again, beside the rows that the table has",
    )
}

/// Names of loaded files that are gone for good, whose entries the ledger can shrink. The latest
/// stay, for `status` and in case they come back edited.
pub fn gone(context: Context<'_>, files: &[SourceFile], memory: &Memory) -> Vec<String> {
    const KEPT: usize = 50;
    // Looking for a file may cost a request, and it may be another manifest's.
    const LOOKED_FOR: usize = 8;
    let listed: HashSet<_> = files.iter().map(|file| &file.name).collect();
    let mut unlisted: Vec<_> =
        memory.files.values().filter(|version| !listed.contains(&version.name)).collect();
    unlisted.sort_by_key(|version| version.loaded_at);
    unlisted.truncate(unlisted.len().saturating_sub(KEPT));
    let (mut gone, mut found) = (Vec::new(), 0);
    for Version { name, .. } in unlisted {
        match source::find(context.job, name) {
            Ok(None) => gone.push(name.clone()),
            _ if found == LOOKED_FOR => break,
            _ => found += 1,
        }
    }
    gone
}

/// The files of the unfinished load, as far as they went when it began.
pub fn resumed(
    context: Context<'_>,
    files: &[SourceFile],
    planned: &[Planned],
) -> Result<Vec<Input>> {
    let listed: HashMap<_, _> = files.iter().map(|file| (&file.name, file)).collect();
    let names: HashSet<_> = planned.iter().map(|planned| &planned.name).collect();
    let mut unplanned = None;
    let mut inputs = Vec::new();
    for Planned { name, content, loaded, .. } in planned {
        let mut file = match listed.get(name) {
            Some(&file) => Some(file.clone()),
            None => source::find(context.job, name)?,
        };
        if file.is_none() {
            // It may have been renamed or compressed since.
            if unplanned.is_none() {
                let others = files
                    .iter()
                    .filter(|file| !names.contains(&file.name))
                    .cloned()
                    .collect::<Vec<_>>();
                let others = everything(&others).inputs;
                unplanned = Some(
                    input::heads(context, &others)?
                        .into_iter()
                        .zip(others)
                        .collect::<HashMap<_, _>>(),
                );
            }
            file = unplanned
                .as_mut()
                .and_then(|others| others.remove(&content.head))
                .map(|input| input.file);
        }
        let file = file.ok_or_else(|| {
            Error::input(format!("{name} is missing, and a load that includes it is not finished")).help(
                "put it back, or use --restart to forget that load; its rows stay in the table. \
                 If it is another manifest's load, give each manifest a `name`",
            )
        })?;
        inputs.push(Input {
            file,
            status: FileStatus::Resumed,
            loaded: loaded.clone(),
            until: content.end,
        });
    }

    let changed: Vec<_> = (0..inputs.len())
        .filter(|&index| {
            planned[index].stamp.is_none() || planned[index].stamp != inputs[index].file.stamp
        })
        .collect();
    let versions: Vec<_> = changed.iter().map(|&index| planned[index].as_version()).collect();
    let candidates: Vec<_> = (changed.iter().zip(&versions))
        .map(|(&index, version)| [version].into_iter().chain(&planned[index].loaded).collect())
        .collect();
    let suspects: Vec<_> = changed.iter().map(|&index| inputs[index].clone()).collect();
    for (index, survey) in changed.into_iter().zip(input::survey(context, &suspects, &candidates)?)
    {
        let input = &mut inputs[index];
        if survey.starts_with.get(1) == Some(&false) {
            return Err(edited(&input.file.name));
        }
        if !survey.starts_with[0] {
            // A line was mended, so the old end means nothing.
            input.until = u64::MAX;
        } else if survey.content.end > input.until {
            // The stamp must not vouch for the rows that this load leaves.
            input.file.stamp = None;
        }
    }
    Ok(inputs)
}
