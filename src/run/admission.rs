//! Refuses a checked load that must not start.

use super::write::Load;
use super::{Report, Run, counted, skew};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::manifest::Method;
use crate::plan::headers;
use crate::scan::{self, BadRows, Checked, each_row, too_many};
use crate::sort::KeyEncoder;
use crate::table::Refusal;

#[derive(Clone, Copy)]
pub struct Admitted {
    /// How many bad rows the load may have.
    pub allowance: u64,
    /// Its keys are known to be all different.
    pub is_collision_free: bool,
}

/// The load's files must be the last in the report.
pub fn admit(
    run: Run<'_>,
    ledger: &mut Ledger<'_>,
    load: &mut Load,
    report: &mut Report,
) -> Result<Admitted> {
    let (job, scan, checked) = (run.job, run.scan(), &mut load.checked);
    let (bad, allowance) = (checked.bad_rows.count(), scan::allowance(job, checked.records()));
    let (repeats, is_collision_free) = match allowance.checked_sub(bad) {
        Some(left) => repeated_keys(run, checked, left)?,
        None => (BadRows::new(scan, checked.files.len()), false),
    };
    if bad + repeats.count() > allowance {
        for rows in [&checked.bad_rows, &repeats] {
            report.add_rejects(report.files.len() - checked.files.len(), rows);
        }
        report.bad_rows = BadRows::show(scan, &checked.inputs, &[&checked.bad_rows, &repeats]);
        let least = if checked.is_partial { "at least " } else { "" };
        let count = counted(bad + repeats.count(), "bad row");
        return Err(too_many(
            &format!("nothing was written: the input has {least}{count}"),
            allowance,
        ));
    }
    let is_resumed = !ledger.state.units().is_empty();
    if !job.load.mode.only_adds() && checked.rows == 0 && !is_resumed && !job.source.allow_empty {
        return Err(Error::input(format!(
            "the input has no rows to load, and would leave {} empty",
            run.table()
        ))
        .help("if that is meant, set source.allow_empty = true"));
    }
    if !is_resumed {
        // The header of a file that has grown passed with its first rows.
        let files = (checked.inputs.iter().zip(&checked.files))
            .filter(|(input, file)| file.records > 0 && input.offsets.start == 0);
        let files = files.map(|(input, file)| (&*input.file.name, &*file.shape));
        let last = ledger.state.summary.headers.get(&job.name).filter(|_| !run.restart);
        let header = headers::check(job, scan.table, last.cloned(), files)?;
        ledger.state.summary.headers.extend(header.map(|header| (job.name.clone(), header)));
    }
    skew::check(run, &mut ledger.link, checked)?;
    report.add_notices(&mut ledger.state, checked.notices.iter().cloned());
    if job.shard.is_some_and(|shard| shard.index > 0) {
        // Every shard holds the bad rows against the limit, and the first one saves them.
        checked.passed_over += bad;
        checked.bad_rows = BadRows::new(scan, checked.files.len());
    }
    Ok(Admitted { allowance, is_collision_free })
}

/// Finds rows that repeat a key within the input, so that the commonest refusal comes before the
/// first write. Also says whether no two rows can collide at all.
fn repeated_keys(run: Run<'_>, checked: &Checked, allowance: u64) -> Result<(BadRows, bool)> {
    let (table, order) = (&run.description.table, &checked.rules.order);
    let repeats = BadRows::new(run.scan(), checked.files.len());
    let matters = allowance < checked.rows || !run.description.transactional;
    if checked.sorted.is_none() || table.unique_keys.is_empty() || order.merging || !matters {
        return Ok((repeats, false));
    }
    let mut is_collision_free = table.unique_keys.len() == 1 && !checked.has_non_ascii_keys;
    if checked.keys_rise {
        return Ok((repeats, is_collision_free));
    }
    let caveat = match run.job.load.method {
        Method::Tablespace => "; for either, leave load.method out",
        _ => "",
    };
    let (mut last_position, mut last_row) = (Vec::new(), Vec::new());
    each_row(run.scan(), checked, &mut |position, row, _| {
        if last_position.is_empty() || !position.shares_key_with(position.with(&last_position)) {
            position.bytes.clone_into(&mut last_position);
            row.clone_into(&mut last_row);
            return Ok(());
        }
        is_collision_free = false;
        let (origin, first) = (position.origin(), position.with(&last_position).origin());
        let columns = checked.columns(origin);
        let key = KeyEncoder::new(table, &table.unique_keys[0].parts, columns);
        // Keys that differ in case or spaces are the server's to judge.
        let Some(key) = key.filter(|key| key.cells(row).eq(key.cells(&last_row))) else {
            return Ok(());
        };
        let value = key.cells(row).map(String::from_utf8_lossy).collect::<Vec<_>>().join(", ");
        let refusal = Refusal {
            reason: format!(
                "duplicate key {value:?}: an earlier row of {} has it",
                checked.inputs[first.file as usize].file.name
            ),
            help: Some(format!(
                "with load.mode = \"upsert\" the last such row wins, and with \
                 \"skip_existing\" the first{caveat}"
            )),
            ..Refusal::default()
        };
        repeats.add([(origin, refusal)])
    })?;
    Ok((repeats, is_collision_free))
}
