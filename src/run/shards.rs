//! What `--shard I/N` adds to a run. Each shard is a job of its own in the ledger.

use super::context::Context;
use super::ledger::Memory;
use super::link::Link;
use crate::error::{Error, Result};
use crate::manifest::{Job, Method, Mode, Shard};

/// Refuses what would depend on which shard comes first.
pub fn check(context: Context<'_>) -> Result<()> {
    let load = &context.job.load;
    let (what, help) = if context.job.shard.is_none() {
        return Ok(());
    } else if load.mode != Mode::Append {
        (
            "this load.mode".to_owned(),
            "only \"append\" can be divided: load a staging table in shards, and merge it \
             afterwards",
        )
    } else if load.method == Method::Server {
        ("this load.method".to_owned(), "the cluster divides the work itself")
    } else if !load.before.is_empty() || !load.after.is_empty() {
        (
            "load.before or load.after".to_owned(),
            "run those statements once, before or after all the shards",
        )
    } else if !context.table().self_references.is_empty() {
        (format!("{}, which refers to itself", context.table().name), "load it without --shard")
    } else {
        return Ok(());
    };
    Err(Error::manifest(format!(
        "--shard cannot be used with {what}: the result would depend on the shards' order"
    ))
    .help(help))
}

/// The job once for each of `count` shards.
pub fn each(job: &Job, count: u32) -> impl Iterator<Item = Job> {
    (0..count).map(move |index| Job { shard: Shard::new(index, count), ..job.clone() })
}

/// What the ledger holds of the job: of one shard if it names one, and otherwise of each.
pub fn memories(job: &Job, link: &mut Link<'_>) -> Result<Vec<(Job, Memory)>> {
    let own = Memory::read(job, link)?;
    match own.shards.filter(|_| job.shard.is_none()) {
        Some(count) => each(job, count)
            .map(|job| Memory::read(&job, link).map(|memory| (job, memory)))
            .collect(),
        None => Ok(vec![(job.clone(), own)]),
    }
}

/// Rows loaded under one division would load again under another, so the first one stays.
/// Returns whether the ledger must record this run's.
pub fn check_division(context: Context<'_>, link: &mut Link<'_>, own: &Memory) -> Result<bool> {
    let count = context.job.shard.map_or(1, |shard| shard.count);
    let whole;
    let whole = match context.job.shard {
        Some(_) => {
            whole = Memory::read(&Job { shard: None, ..context.job.clone() }, link)?;
            &whole
        }
        None => own,
    };
    let recorded = whole.shards.unwrap_or(1);
    let is_fresh = whole.shards.is_none() && whole.files.is_empty() && whole.state.load.is_none();
    if recorded == count
        || is_fresh
        || context.options.restart
        || context.job.load.mode == Mode::Replace
    {
        return Ok(recorded != count);
    }
    let (was, again) = match recorded {
        1 => ("without --shard".to_owned(), "leave --shard out".to_owned()),
        _ => (format!("in {recorded} shards"), format!("use --shard I/{recorded}")),
    };
    Err(Error::manifest(format!(
        "this job has been run {was}, and another division would load its rows again"
    ))
    .help(format!(
        "{again}; or, once the loaded files are gone, change the division with --restart"
    )))
}
