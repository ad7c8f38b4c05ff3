//! The life cycle of a load, whatever writes its rows.

use std::fmt;

use super::Strategy;
use crate::ledger::Summary;
use crate::manifest::Job;
use crate::progress::counted;
use crate::target::Index;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Drops what an earlier run left of a staging table.
    ClearStaging,
    /// Enters the load in the ledger.
    Begin,
    /// Shows that the data folder is the server's, before a hook changes anything.
    TryExport,
    Before,
    DropIndexes(Vec<Index>),
    /// Without these indexes.
    CreateStaging(Vec<Index>),
    Write,
    WriteStaging,
    /// Builds these indexes on the staging table, and puts it in the table's place.
    Swap(Vec<Index>),
    /// Enters the files in the ledger for good.
    Finish,
    /// Those that the ledger has as dropped.
    BuildIndexes,
    After,
}

/// `staged` is `Some` if earlier runs have filled a part of the staging table, with the indexes
/// that it may lack.
pub fn steps(
    job: &Job,
    summary: &Summary,
    strategy: &Strategy,
    deferred: &[Index],
    staged: Option<&[Index]>,
) -> Vec<Step> {
    let mut steps = vec![Step::Begin];
    let has_run = summary.load.as_ref().is_some_and(|load| load.before_has_run);
    if !job.load.before.is_empty() && !has_run {
        if *strategy == Strategy::Imported {
            steps.extend([Step::CreateStaging(Vec::new()), Step::TryExport]);
        }
        steps.push(Step::Before);
    }
    let deferred = || deferred.to_vec();
    steps.extend(match (strategy, staged) {
        (Strategy::Staged, Some(lacked)) => vec![Step::WriteStaging, Step::Swap(lacked.to_vec())],
        (Strategy::Staged, None) | (Strategy::Imported, _) => {
            vec![Step::CreateStaging(deferred()), Step::WriteStaging, Step::Swap(deferred())]
        }
        (Strategy::InPlace(_), _) => vec![Step::ClearStaging, Step::Write],
        (Strategy::Units, _) if deferred().is_empty() => vec![Step::Write],
        (Strategy::Units, _) => vec![Step::DropIndexes(deferred()), Step::Write],
    });
    steps.push(Step::Finish);
    let drops = steps.iter().any(|step| matches!(step, Step::DropIndexes(_)));
    steps.extend((drops || !summary.dropped_indexes.is_empty()).then_some(Step::BuildIndexes));
    steps.extend((!job.load.after.is_empty()).then_some(Step::After));
    steps
}

/// What the finished loads still owe the table and the user.
pub fn owed_steps(summary: &Summary, restart: bool) -> Vec<Step> {
    let owed = [
        (Step::BuildIndexes, !summary.dropped_indexes.is_empty()),
        (Step::After, summary.after_is_due && !restart),
    ];
    let owed = owed.into_iter().filter(|(_, is_due)| *is_due && summary.load.is_none());
    owed.map(|(step, _)| step).collect()
}

/// Empty for a step that only keeps the books.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Before => out.write_str("load.before first"),
            Self::DropIndexes(indexes) => {
                write!(out, "{} built last", counted(indexes.len() as u64, "index"))
            }
            // A database may leave out more of them.
            Self::CreateStaging(indexes) if !indexes.is_empty() => {
                out.write_str("indexes built last")
            }
            Self::Swap(_) => out.write_str("staged and swapped"),
            Self::After => out.write_str("then load.after"),
            _ => Ok(()),
        }
    }
}
