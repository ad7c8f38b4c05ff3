//! The statements for rows that may meet stored ones: `upsert` and `skip_existing`.

use std::collections::HashMap;
use std::ops::Range;

use super::describe::Facts;
use super::read::same_key;
use super::session::PgSession;
use super::sql;
use super::write::{Batch, column_list, fit, has_default, values};
use crate::table::{Collation, ColumnType, row};
use crate::target::{Conflict, Destination, Outcome, Reading, Rows};

/// From this many rows on, COPY into a temporary table beats parsing their literals.
const WORTH_COPYING: usize = 500;
const TEMPORARY: &str = "pg_temp.loadrun_rows";

impl PgSession {
    /// Covers the first rows of `range`.
    pub(super) fn merge(
        &mut self,
        to: Destination<'_>,
        key: usize,
        facts: &Facts,
        rows: &Rows,
        mut range: Range<usize>,
    ) -> Outcome<Batch<'static>> {
        let (table, first) = (&to.description.table, rows.get(range.start));
        let mut batch = Batch::default();
        let mut columns = table.columns.iter().enumerate();
        let lacked = columns.find(|(at, column)| column.is_required() && !to.columns.contains(at));
        let updates = matches!(to.conflict, Conflict::Update { .. });
        // The server refuses an INSERT that lacks a required column, even one that meets its key.
        if let Some((_, lacked)) = lacked.filter(|_| updates) {
            range = fit(rows, range);
            range.clone().for_each(|row| batch.write(self.update(to, key, facts, rows.get(row))));
            batch.rows = range.len();
            batch.shortfall =
                Some(format!("no row has its key, and a new one needs {}", lacked.name));
            return Ok(batch);
        }
        if lacked.is_some() || !facts.arbiters[key] {
            batch.rows = 1;
            if !self.holds_key(to, key, first)? {
                batch.write(format!(
                    "{} {}",
                    self.insert_into(to, facts),
                    values(to, [first].into_iter())
                ));
            } else if updates {
                batch.write(self.update(to, key, facts, first));
            }
            return Ok(batch);
        }

        let copies = facts.takes_temporary && !has_default(to, rows, range.clone());
        if !copies {
            range = fit(rows, range);
            let assigned = assigned(to, key, first);
            let alike = |&row: &usize| self::assigned(to, key, rows.get(row)) == assigned;
            range.end = range.start + range.clone().take_while(alike).count();
        }
        let (head, tail) =
            (self.insert_into(to, facts), on_conflict(to, key, facts, first, self.dws().is_some()));
        for wave in waves(to, key, rows.each(range)) {
            batch.rows += wave.len();
            if !copies || wave.len() < WORTH_COPYING {
                batch.write(format!("{head} {} {tail}", values(to, wave.into_iter())));
                continue;
            }
            let (columns, name) = (column_list(to), self.qualified(to.table));
            batch.prepare(format!(
                "CREATE TABLE {TEMPORARY} AS SELECT {columns} FROM {name} WITH NO DATA"
            ));
            let text = sql::copy_text(table, to.columns, &wave.concat()).into_owned();
            let copy = batch.copy(to, TEMPORARY, Box::new(move |sink| sink(&text)));
            batch.prepare(copy);
            batch.write(format!("{head} SELECT * FROM {TEMPORARY} {tail}"));
            batch.prepare(format!("DROP TABLE {TEMPORARY}"));
        }
        if updates && tail.contains(" WHERE ") {
            batch.shortfall =
                Some("it would change an identity column that is always generated".into());
        }
        Ok(batch)
    }

    fn update(&self, to: Destination<'_>, key: usize, facts: &Facts, row: &[u8]) -> String {
        let (table, assigned) = (&to.description.table, assigned(to, key, row));
        let (mut sets, mut tests) = (Vec::new(), vec![same_key(to, key, row)]);
        for (&at, cell) in
            to.columns.iter().zip(row::cells(row)).filter(|(at, _)| assigned.contains(at))
        {
            let column = &table.columns[at];
            let equal =
                format!("{} = {}", sql::name(&column.name), sql::literal(table, column, cell));
            if facts.columns[at].is_fixed { tests.push(equal) } else { sets.push(equal) }
        }
        let (name, tests) = (&facts.only, tests.join(" AND "));
        match sets.is_empty() {
            true => format!("SELECT 1 FROM {name} WHERE {tests}"),
            false => format!("UPDATE {name} SET {} WHERE {tests}", sql::list(sets)),
        }
    }
}

/// The columns that a row sets in the stored row with its key, which keeps a number not given.
fn assigned(to: Destination<'_>, key: usize, row: &[u8]) -> Vec<usize> {
    let table = &to.description.table;
    let is_set = |&(&column, cell): &(&usize, &[u8])| {
        table.unique_keys[key].parts.iter().all(|part| part.column != column)
            && !(table.columns[column].auto_increment && cell == row::NULL)
    };
    to.columns.iter().zip(row::cells(row)).filter(is_set).map(|(&column, _)| column).collect()
}

/// The clause for rows that set the same columns as `row`.
fn on_conflict(to: Destination<'_>, key: usize, facts: &Facts, row: &[u8], is_dws: bool) -> String {
    let table = &to.description.table;
    let key_columns = || table.unique_keys[key].parts.iter().map(|part| part.column);
    let clause = format!("ON CONFLICT ({}) DO", sql::names(table, key_columns()));
    if let Conflict::Skip { .. } = to.conflict {
        return format!("{clause} NOTHING");
    }
    let (fixed, mut set): (Vec<_>, Vec<_>) =
        assigned(to, key, row).into_iter().partition(|&column| facts.columns[column].is_fixed);
    // Keys that are equal may be spelled differently, and an update must set something.
    let is_loose = |column: usize| {
        !is_dws
            && matches!(
                table.columns[column].kind,
                ColumnType::Text { collation: Collation::Weighted(_), .. }
                    | ColumnType::Numeric { .. }
                    | ColumnType::Interval(_)
                    | ColumnType::Native(_)
            )
    };
    let is_idle = set.is_empty();
    set.extend(
        key_columns().filter(|&at| !facts.columns[at].is_fixed && (is_idle || is_loose(at))),
    );
    let name = |column: usize| sql::name(&table.columns[column].name);
    let mut sets: Vec<_> =
        set.into_iter().map(|at| format!("{0} = EXCLUDED.{0}", name(at))).collect();
    if sets.is_empty() {
        let spare = (0..table.columns.len())
            .find(|&at| !facts.columns[at].is_fixed && !table.columns[at].generated);
        sets.extend(spare.map(|at| format!("{0} = old.{0}", name(at))));
    }
    let tests: Vec<_> =
        fixed.into_iter().map(|at| format!("old.{0} = EXCLUDED.{0}", name(at))).collect();
    let condition =
        if tests.is_empty() { String::new() } else { format!(" WHERE {}", tests.join(" AND ")) };
    format!("{clause} UPDATE SET {}{condition}", sql::list(sets))
}

/// One statement may meet a key only once, so each key's second row goes in a second wave. Where
/// rows with different keys can affect each other, a repeat starts a new wave for all that follow.
fn waves<'a>(
    to: Destination<'_>,
    key: usize,
    rows: impl Iterator<Item = &'a [u8]>,
) -> Vec<Vec<&'a [u8]>> {
    let table = &to.description.table;
    let keeps_order = table.unique_keys.len() > 1
        || !table.self_references.is_empty()
        || to.description.has_triggers;
    let parts = &table.unique_keys[key].parts;
    let in_key: Vec<_> =
        to.columns.iter().map(|&at| parts.iter().any(|part| part.column == at)).collect();
    let in_key = &in_key[..in_key.iter().rposition(|&is| is).map_or(0, |last| last + 1)];
    let (mut waves, mut next_wave) = (Vec::<Vec<_>>::new(), HashMap::new());
    for row in rows {
        let cells = in_key.iter().zip(row::cells(row)).filter_map(|(&is, cell)| is.then_some(cell));
        let cells: Vec<_> = cells.collect();
        let mut wave = if keeps_order { waves.len().saturating_sub(1) } else { 0 };
        if !cells.contains(&row::NULL) {
            let next = next_wave.entry(cells).or_insert(0);
            wave = wave.max(*next);
            *next = wave + 1;
        }
        waves.resize_with(waves.len().max(wave + 1), Vec::new);
        waves[wave].push(row);
    }
    waves
}
