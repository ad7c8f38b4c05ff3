//! Chooses the statements for some rows, and holds the server to its answer.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::binary::{self, Form};
use super::describe::Facts;
use super::session::PgSession;
use super::sql;
use super::wire::CopyData;
use crate::table::{Table, row};
use crate::target::{
    Clearing, Conflict, Destination, Distributing, Fault, Outcome, Rows, Way, Writing, Written,
};

/// A longer INSERT runs no faster, and costs the server memory.
const MAX_INSERT_BYTES: usize = 256 << 10;
/// Fewer bytes of rows are not worth a look at the columns' types.
const WORTH_BINARY: usize = 64 << 10;
/// Binary rows are larger by half or so, which a link this long may be too slow for.
const LONG_LINK: Duration = Duration::from_millis(10);

/// Statements for one round trip.
#[derive(Default)]
pub(super) struct Batch<'a> {
    statements: Vec<String>,
    /// Which of the statements write to the table.
    counted: Vec<usize>,
    data: Vec<CopyData<'a>>,
    /// How many rows they cover.
    pub rows: usize,
    /// Why a row may go unwritten without an error.
    pub shortfall: Option<String>,
}

impl<'a> Batch<'a> {
    pub fn prepare(&mut self, statement: String) {
        self.statements.push(statement);
    }

    pub fn write(&mut self, statement: String) {
        self.counted.push(self.statements.len());
        self.statements.push(statement);
    }

    /// The statement that copies `text` into `table`.
    pub fn copy(&mut self, to: Destination<'_>, table: &str, text: CopyData<'a>) -> String {
        self.data.push(text);
        format!("COPY {table} ({}) FROM STDIN", column_list(to))
    }
}

pub(super) fn column_list(to: Destination<'_>) -> String {
    sql::names(&to.description.table, to.columns.iter().copied())
}

pub(super) fn values<'a>(to: Destination<'_>, rows: impl Iterator<Item = &'a [u8]>) -> String {
    let table = &to.description.table;
    let tuple = |row| {
        let cells = to.columns.iter().zip(row::cells(row));
        format!(
            "({})",
            sql::list(cells.map(|(&at, cell)| sql::literal(table, &table.columns[at], cell)))
        )
    };
    format!("VALUES {}", sql::list(rows.map(tuple)))
}

/// The first rows of `range` that suit an INSERT.
pub(super) fn fit(rows: &Rows, range: Range<usize>) -> Range<usize> {
    let fits = |&end: &usize| rows.size_of(range.start..end) <= MAX_INSERT_BYTES;
    range.start..(range.start + 2..=range.end).take_while(fits).last().unwrap_or(range.start + 1)
}

/// Whether a row leaves a column to the server, which COPY has no way to say.
pub(super) fn has_default(to: Destination<'_>, rows: &Rows, range: Range<usize>) -> bool {
    let columns = || to.columns.iter().map(|&column| &to.description.table.columns[column]);
    rows.stretches(range).any(|rows| {
        let has = |cell| memchr::memmem::find(rows, cell).is_some();
        (has(row::DEFAULT) || columns().any(|column| column.auto_increment) && has(row::NULL))
            && (rows.split(|byte| matches!(byte, b'\t' | b'\n')).zip(columns().cycle()))
                .any(|(cell, column)| sql::is_default(column, cell))
    })
}

impl PgSession {
    pub(super) fn insert_into(&self, to: Destination<'_>, facts: &Facts) -> String {
        let overrides = to.columns.iter().any(|&column| facts.columns[column].is_fixed);
        let overriding = if overrides { " OVERRIDING SYSTEM VALUE" } else { "" };
        let alias = if to.conflict == Conflict::Refuse { "" } else { self.newer(" AS old", "") };
        format!("INSERT INTO {}{alias} ({}){overriding}", self.qualified(to.table), column_list(to))
    }

    /// How to send each column in binary, if all can be. The server would misread the bytes of a
    /// column whose type has changed, so the types are read again, under a lock that keeps them.
    fn binary_forms(
        &mut self,
        to: Destination<'_>,
        facts: &Facts,
        bytes: usize,
    ) -> Outcome<Option<Vec<Form>>> {
        let forms: Option<Vec<_>> = to.columns.iter().map(|&at| facts.columns[at].form).collect();
        let is_worthwhile = bytes >= WORTH_BINARY && self.shared.server.round_trip < LONG_LINK;
        if forms.is_none() || !is_worthwhile || self.shared.printer.is_some() {
            return Ok(forms.filter(|_| is_worthwhile));
        }
        let name = self.qualified(to.table);
        let types = self.query(&format!(
            "SELECT FROM ONLY {name} LIMIT 0; \
             SELECT attname, atttypid FROM pg_attribute WHERE attrelid = {}::regclass",
            sql::text(&name)
        ))?;
        let types: HashMap<_, _> = types.iter().map(|[name, oid]| (name, oid)).collect();
        let is_unchanged = |&at: &usize| {
            types.get(&to.description.table.columns[at].name) == Some(&&facts.columns[at].type_oid)
        };
        Ok(forms.filter(|_| to.columns.iter().all(is_unchanged)))
    }

    /// Runs a batch under a savepoint of its own, since a failure would end the whole transaction.
    pub(super) fn send(&mut self, batch: Batch<'_>, may_skip: bool) -> Outcome<Written> {
        let (rows, statements) = (batch.rows, batch.statements.join("; "));
        if self.rehearse(&statements) {
            return Ok(Written { rows, skipped: 0 });
        }
        let release = "RELEASE SAVEPOINT loadrun_rows";
        let counts = match self
            .work(&format!("SAVEPOINT loadrun_rows; {statements}; {release}"), &batch.data)
        {
            Err(Fault::Refused { reason, .. }) => {
                self.execute(&format!("ROLLBACK TO SAVEPOINT loadrun_rows; {release}"))?;
                return Err(Fault::Refused { reason, undone: true });
            }
            counts => counts?,
        };
        let stored = batch.counted.iter().filter_map(|at| counts.get(at + 1)).sum::<u64>() as usize;
        if stored >= rows || may_skip {
            return Ok(Written { rows, skipped: rows.saturating_sub(stored) });
        }
        let reason = batch.shortfall.unwrap_or_else(|| {
            format!("the server stored {stored} of {rows} rows: a trigger or rule took the rest")
        });
        Err(Fault::Refused { reason, undone: false })
    }
}

impl Writing for PgSession {
    fn write(
        &mut self,
        to: Destination<'_>,
        rows: &Arc<Rows>,
        mut range: Range<usize>,
        way: Way,
    ) -> Outcome<Written> {
        let table = &to.description.table;
        let (facts, mut batch) = (self.facts(table)?, Batch::default());
        let streams = way == Way::Bulk && facts.takes_copy && !has_default(to, rows, range.clone());
        match to.conflict {
            Conflict::Refuse if streams => {
                let forms = self.binary_forms(to, &facts, rows.size_of(range.clone()))?;
                let format = if forms.is_some() { " (FORMAT binary)" } else { "" };
                let copied = range.clone();
                let data: CopyData<'_> = Box::new(move |sink| match &forms {
                    Some(forms) => binary::copy(forms, rows.each(copied.clone()), sink),
                    None => (rows.stretches(copied.clone()))
                        .try_for_each(|rows| sink(&sql::copy_text(table, to.columns, rows))),
                });
                let copy = batch.copy(to, &self.qualified(to.table), data) + format;
                batch.write(copy);
                batch.rows = range.len();
            }
            Conflict::Refuse => {
                range = fit(rows, range);
                let values = values(to, rows.each(range.clone()));
                batch.write(format!("{} {values}", self.insert_into(to, &facts)));
                batch.rows = range.len();
            }
            Conflict::Update { key } | Conflict::Skip { key } => {
                batch = self.merge(to, key, &facts, rows, range.clone())?;
            }
        }
        let covered = range.start..range.start + batch.rows;
        // Only rows that draw numbers need it first, when a refused row would move it too.
        let draws_numbers = !streams && has_default(to, rows, covered.clone());
        let covered = rows.each(covered);
        if draws_numbers {
            self.pass_numbers(&facts, to.columns, covered.clone())?;
        }
        let written = self.send(batch, matches!(to.conflict, Conflict::Skip { .. }))?;
        self.pass_numbers(&facts, to.columns, covered)?;
        Ok(written)
    }
}

impl Distributing for PgSession {
    fn distribution_key(&mut self, table: &Table) -> Outcome<Vec<usize>> {
        Ok(self.distribution(table)?.key)
    }

    fn spread(&mut self, table: &Table, key: &[usize], rows: &[u8]) -> Outcome<Vec<u64>> {
        self.rows_per_node(table, key, rows)
    }
}

impl Clearing for PgSession {
    fn clear(&mut self, table: &str) -> Outcome<()> {
        self.delete_all(table)
    }

    fn find_orphan(&mut self, _table: &str) -> Outcome<Option<String>> {
        self.restore_keys()
    }
}
