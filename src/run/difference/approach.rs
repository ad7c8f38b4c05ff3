//! Chooses between writing the difference and writing every row, and guards against a short input.

use super::{Counts, Difference, Found};
use crate::compare::Role;
use crate::error::{Error, Result};
use crate::manifest::{Job, Mode};
use crate::plan::{self, Obstacle, Strategy};
use crate::run::write::Load;
use crate::run::{Report, Run, counted};
use crate::scan::Checked;
use crate::target::{Link, Privilege, required};

/// A replacement gives up on the comparison only once it has seen so many rows differ.
const SAMPLE_ROWS: u64 = 20_000;
/// `load.max_shrink` guards no fewer rows.
const GUARDED_ROWS: u64 = 1000;

pub struct Approach<'a> {
    /// Only the difference is to be written.
    pub compares: bool,
    /// `None` if it is not needed, or must wait for `load.before`.
    pub difference: Option<Difference<'a>>,
}

/// `rows_staged` are those that earlier runs of the load wrote.
pub fn approach<'a>(
    run: Run<'a>,
    link: &mut Link<'_>,
    load: &Load,
    (strategy, is_empty, rows_staged): (&mut Strategy, bool, u64),
    report: &mut Report,
) -> Result<Approach<'a>> {
    let (job, checked) = (run.job, &load.checked);
    let imports = *strategy == Strategy::Imported;
    if !imports && plan::must_compare(run.facts(), checked, is_empty) {
        let difference = match (job.load.before.is_empty(), run.foresees) {
            (true, _) => Some(Difference::find(run, link, load, report)?),
            (false, true) => {
                Some(Difference::survey(run, link, checked).inspect(|it| it.add_to(run, report))?)
            }
            (false, false) => None,
        };
        return Ok(Approach { compares: true, difference });
    }
    let plain = Approach { compares: false, difference: None };
    if job.load.mode != Mode::Replace || is_empty {
        let is_known = run.foresees && (is_empty || job.load.mode == Mode::Append);
        report.changes = is_known.then_some(Counts { inserted: checked.rows, ..Counts::default() });
        return Ok(plain);
    }

    let mut difference = if rows_staged == 0 && !imports {
        of_replacement(run, link, checked, strategy)?
    } else {
        None
    };
    if let Some(found) = difference.take_if(|it| is_better(run, it, strategy)) {
        found.admit(run, link, load, report)?;
        if *strategy == Strategy::Staged {
            *strategy = Strategy::InPlace(Obstacle::Needless);
        }
        return Ok(Approach { compares: true, difference: Some(found) });
    }
    if difference.is_none() && run.foresees && run.facts().compares() && rows_staged == 0 {
        difference = Some(Difference::survey(run, link, checked)?);
    }
    let left = checked.rows + rows_staged;
    let stored = match &difference {
        Some(difference) => difference.live_rows,
        None => link.retry(|session| match session.comparing() {
            Some(server) => server.count(run.table()),
            None => required(session.remote())?.count_rows(run.table()),
        })?,
    };
    check_shrink(job, stored, left)?;
    difference.iter().for_each(|it| it.add_to(run, report));
    let all = Counts { inserted: left, deleted: stored, ..Counts::default() };
    report.changes = Some(difference.as_ref().map_or(all, |it| it.found.counts));
    Ok(Approach { difference, ..plain })
}

/// The difference, unless writing it might leave another table than loading every row would, or
/// would plainly take longer.
fn of_replacement<'a>(
    run: Run<'a>,
    link: &mut Link<'_>,
    checked: &Checked,
    strategy: &Strategy,
) -> Result<Option<Difference<'a>>> {
    let description = run.description;
    let needed = [Privilege::Select, Privilege::Update, Privilege::Delete, Privilege::Trigger];
    if !run.facts().compares()
        || description.has_triggers
        // Another job may yet replace the rows that refer to a deleted one.
        || run.circle.is_some()
        || needed.iter().any(|privilege| description.denied.contains(privilege))
        || !run.job.load.before.is_empty()
        || checked.lacks_room
        || *strategy == Strategy::InPlace(Obstacle::UnseenReferrer)
    {
        return Ok(None);
    }
    let basis = Difference::basis(run, link, checked)?;
    let mut stored = description.table.columns.iter().enumerate().filter(|(_, it)| !it.generated);
    let is_given = |at: usize| {
        let place = basis.comparison.columns.binary_search(&at);
        place.is_ok_and(|place| basis.comparison.cells[place].role != Role::Read)
    };
    if basis.traits.hides_rows
        || !stored.all(|(at, _)| is_given(at))
        || !basis.left_to_server(run.scan(), checked)?.is_empty()
    {
        return Ok(None);
    }
    Difference::search(run, link, checked, basis, |found| {
        found.rows > SAMPLE_ROWS && is_large(run, found, strategy)
    })
}

/// The changes go on one connection, and a staging table is filled by many.
fn is_large(run: Run<'_>, found: &Found, strategy: &Strategy) -> bool {
    let share = match strategy {
        // There each changed row also gets a new entry in every index.
        Strategy::Staged if run.database.server().swaps_for_speed => 8,
        Strategy::Staged => 4,
        _ => 2,
    };
    found.rows * share > found.rows + found.counts.unchanged
}

fn is_better(run: Run<'_>, difference: &Difference<'_>, strategy: &Strategy) -> bool {
    let found = &difference.found;
    // A swap finds the foreign keys that the account cannot see, and a deletion does not.
    let needs_swap = difference.basis.traits.may_miss_referrers && found.counts.deleted > 0;
    (*strategy != Strategy::Staged || !is_large(run, found, strategy) && !needs_swap)
        && plan::fits_one_transaction(run.database.server(), found.rows, found.bytes)
}

pub fn check_shrink(job: &Job, before: u64, left: u64) -> Result<()> {
    if before < GUARDED_ROWS
        || before.saturating_sub(left) as f64 * 100.0 <= before as f64 * job.load.max_shrink
    {
        return Ok(());
    }
    let (table, share) = (&job.target.table, job.load.max_shrink);
    let scope = if job.load.scope.is_empty() { "" } else { " in scope" };
    Err(Error::input(format!(
        "nothing was written: {table} has {}{scope} and would be left with {}, a loss of more than {share}%",
        counted(before, "row"),
        indicatif::HumanCount(left),
    ))
    .help("check that the delivery is complete; if it is, set load.max_shrink = \"100%\""))
}
