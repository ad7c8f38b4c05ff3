//! Loads that the cluster reads itself: `load.method = "server"`.
//!
//! | step | module |
//! |---|---|
//! | list the sources, and group them by shape | `sources` |
//! | take part in the load's life cycle | `writer` |
//! | run one import exactly once, or attach to it again | `attempt`, `transaction` |
//! | compare the row counts | `cluster` |
//! | save the rows that the server set aside | `error_rows` |

mod attempt;
mod cluster;
mod error_rows;
mod sources;
mod transaction;
mod writer;

use std::collections::HashSet;

use self::attempt::Importer;
use self::cluster::Cluster;
use self::sources::Batch;
use self::writer::ImportWriter;
use super::life_cycle::{Ending, Performer};
use super::staging::{self, Staging};
use super::{FileReport, FileStatus, Report, Run, losses};
use crate::error::{Error, Result};
use crate::ledger::{ImportSource, Ledger};
use crate::manifest::{Job, Method};
use crate::plan::losses::old_beside_new;
use crate::plan::{self, Step, Strategy, imports};
use crate::target::Offer;

pub fn is_wanted(job: &Job) -> Result<bool> {
    let is_wanted = job.load.method == Method::Server
        || job.source.paths.iter().any(|path| path.is_for_cluster());
    if !is_wanted && (keeps_partitions(job) || job.server.elastic_group.is_some()) {
        return Err(Error::manifest("[server] applies only when the cluster reads the source")
            .help("set load.method = \"server\", or remove those keys"));
    }
    if is_wanted && job.load.method == Method::Tablespace {
        return Err(plan::tablespace::refusal("only the cluster can read the source"));
    }
    if is_wanted && job.shard.is_some() {
        return Err(Error::manifest("--shard cannot be used: the cluster divides the work itself"));
    }
    Ok(is_wanted)
}

/// Ends an unfinished load that this run cannot go on with, where that is safe or asked for.
pub fn clear_the_way(run: Run<'_>, ledger: &mut Ledger<'_>, is_import: bool) -> Result<()> {
    let Some(load) = &ledger.state.summary.load else { return Ok(()) };
    let is_in_the_way = match &load.import {
        Some(import) => !is_import && import.attempt.is_some(),
        None => is_import && !load.replaces,
    };
    if is_in_the_way && !run.restart {
        return Err(Error::manifest("a load by another load.method is not finished")
            .help("finish it with that method, or use --restart; its rows stay in the table"));
    }
    let has_other_mode = load.replaces == run.job.load.mode.only_adds();
    if load.import.is_some() != is_import || is_import && (run.restart || has_other_mode) {
        let cluster = Cluster::new(run)?;
        let mut importer =
            Importer { run, cluster: &cluster, ledger, report: &mut Report::default() };
        importer.abandon()?;
        importer.tidy_up(None)?;
    }
    Ok(())
}

pub fn load(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    perform: Performer,
    report: &mut Report,
) -> Result<()> {
    let cluster = Cluster::new(run)?;
    let mut importer = Importer { run, cluster: &cluster, ledger, report };
    let outcome = plan_and_perform(&mut importer, perform);
    let tidied = importer.tidy_up(outcome.as_ref().err());
    if let (Err(_), Err(error)) = (&outcome, &tidied) {
        run.progress().event(&error.message);
    }
    outcome.and(tidied)
}

fn plan_and_perform(importer: &mut Importer<'_, '_>, perform: Performer) -> Result<()> {
    let run = importer.run;
    let (sources, replaces) = (sources::list(run)?, !run.job.load.mode.only_adds());
    let listing = replaces.then(|| sources::digest(&sources));
    let mut strategy = staging::strategy(run, &mut importer.ledger.link, None)?;
    let mut is_swapped = false;
    if let Some(load) = importer.unfinished().cloned() {
        let is_staged = strategy == Strategy::Staged
            && !load.overwrites
            && (load.sources_done > 0 || load.attempt.is_some());
        let tables = importer.ledger.link.retry(|session| session.table_names())?;
        let is_gone = is_staged && !tables.contains(&Staging::new(run).name);
        is_swapped = is_gone && load.is_swapping && load.listing == listing;
        if load.listing != listing || is_gone && !is_swapped {
            importer.abandon()?;
        }
    }
    importer.attach()?;

    let new = if replaces { sources.clone() } else { select(importer, &sources)? };
    // An import that was cut off is finished first, as it was.
    let cut_off = importer.attempt().filter(|_| !replaces).map(|attempt| attempt.sources);
    let is_cut_off = |new: &ImportSource| cut_off.iter().flatten().any(|old| old.name == new.name);
    let (first, rest) = new.into_iter().partition(is_cut_off);
    let mut shapes = sources::batches(run, first)?;
    shapes.extend(sources::batches(run, rest)?);
    let mut batches = offers(importer, shapes)?;
    let earlier = importer.unfinished().cloned();
    let mut to_pass = earlier.as_ref().filter(|_| replaces).map_or(0, |load| load.sources_done);
    batches.retain(|(batch, _)| {
        let is_due = to_pass == 0;
        to_pass = to_pass.saturating_sub(batch.sources.len());
        is_due
    });
    if batches.is_empty() && !replaces && earlier.is_none() {
        return importer.ledger.save();
    }

    let earlier = earlier.unwrap_or_default();
    let overwrites = earlier.overwrites
        || keeps_partitions(run.job)
        || batches.iter().any(|(_, offer)| offer.overwrites);
    if overwrites && batches.len() > 1 {
        return Err(Error::manifest(
            "these sources need several imports, and each would overwrite the last",
        )
        .help("name one source, or leave server.keep_partitions out"));
    }
    if overwrites || is_swapped {
        strategy = Strategy::Units;
    }
    let staged = (earlier.sources_done > 0 || earlier.attempt.is_some()).then_some(&[][..]);
    let Importer { cluster, ledger, report, .. } = importer;
    let mut steps = plan::steps(run.job, &ledger.state.summary, &strategy, &[], staged);
    steps.splice(..0, is_swapped.then_some(Step::ClearStaging));
    let mut writer = ImportWriter { cluster, strategy, sources, batches, listing, overwrites };
    match perform(run, ledger, &steps, Some(&mut writer), report)? {
        Ending::CannotSwap(_) => {
            Err(Error::manifest(format!("no staging table can take the place of {}", run.table()))
                .help("leave load.method out, or set load.swap = false"))
        }
        _ => Ok(()),
    }
}

/// The sources that the ledger does not have. The others go into the report.
fn select(importer: &mut Importer<'_, '_>, sources: &[ImportSource]) -> Result<Vec<ImportSource>> {
    let (run, is_resumed) = (importer.run, importer.unfinished().is_some());
    let Importer { ledger, report, .. } = importer;
    let choose =
        |ledger: &Ledger<'_>| imports::choose(run.job, sources, &ledger.state, run.restart);
    if !is_resumed && losses::look(run, ledger)? {
        let statuses = choose(ledger).unwrap_or_default();
        if statuses.contains(&FileStatus::New) && statuses.iter().any(|it| *it != FileStatus::New) {
            return Err(old_beside_new(run.job));
        }
        report.notices.push(format!("{} is empty, so all files count as new", run.table()));
        ledger.state.forget_files();
    }
    let attached: HashSet<_> = report.files.iter().map(|file| file.path.clone()).collect();
    let mut new = Vec::new();
    for (source, status) in sources.iter().zip(choose(ledger)?) {
        match status {
            _ if attached.contains(&source.name) => {}
            FileStatus::New => new.push(source.clone()),
            _ => report.files.push(FileReport::unread(&source.name, source.size, status)),
        }
    }
    Ok(new)
}

/// Has the database accept every import before the first one starts.
fn offers(importer: &mut Importer<'_, '_>, shapes: Vec<Batch>) -> Result<Vec<(Batch, Offer)>> {
    let mut batches = Vec::new();
    for batch in shapes {
        let offer = importer.offer(&batch)?;
        if keeps_partitions(importer.run.job) && !offer.overwrites {
            return Err(Error::manifest("this database cannot do server.keep_partitions"));
        }
        for sources in batch.sources.chunks(offer.most_urls.max(1)) {
            let shape = batch.shape.clone();
            batches.push((Batch { sources: sources.to_vec(), shape }, offer.clone()));
        }
    }
    Ok(batches)
}

fn keeps_partitions(job: &Job) -> bool {
    job.server.keep_partitions == Some(true)
}

fn no_rows(table: &str) -> Error {
    Error::input(format!("the source has no rows to load, and would leave {table} empty"))
        .help("if that is meant, set source.allow_empty = true")
}
