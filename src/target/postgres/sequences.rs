//! Moves a column's sequence past the numbers that rows give, so that later inserts do not collide.

use std::ops::Range;

use super::describe::Facts;
use super::monitor::Lock;
use super::session::PgSession;
use super::sql;
use crate::error::Error;
use crate::table::row;
use crate::target::{Destination, Fault, Outcome, Rows};

impl PgSession {
    pub(super) fn pass_given_numbers(
        &mut self,
        to: Destination<'_>,
        facts: &Facts,
        rows: &Rows,
        range: Range<usize>,
    ) -> Outcome<()> {
        for (place, &column) in to.columns.iter().enumerate() {
            let Some(sequence) = &facts.columns[column].sequence else { continue };
            let numbers = range.clone().filter_map(|row| {
                str::from_utf8(row::cells(rows.get(row)).nth(place)?).ok()?.parse::<i64>().ok()
            });
            let ends =
                numbers.map(|n| (n, n)).reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
            if let Some((least, most)) = ends {
                self.pass(sequence, least, most)?;
            }
        }
        Ok(())
    }

    /// No rollback undoes this, so it precedes the commit.
    pub(super) fn pass(&mut self, sequence: &str, least: i64, most: i64) -> Outcome<()> {
        let name = sql::text(sequence);
        let advance = match self.dws() {
            // A coordinator's copy of the last value may be stale, so only `nextval` tells.
            Some(_) => format!("SELECT setval({name}, {most}) WHERE nextval({name}) < {most}"),
            None => format!(
                "SELECT setval(seqrelid, goal) FROM (SELECT seqrelid, sign(seqincrement)::numeric AS way, \
                 CASE WHEN seqincrement > 0 THEN least({most}, seqmax) ELSE greatest({least}, seqmin) END AS goal \
                 FROM pg_sequence WHERE seqrelid = {name}::regclass) wanted, {sequence} \
                 WHERE goal * way > last_value * way OR goal = last_value AND NOT is_called"
            ),
        };
        // The lock keeps two writers from setting it back, and ends with the savepoint.
        let statements = format!(
            "SAVEPOINT loadrun_sequence; SELECT pg_advisory_xact_lock({}); {advance}; \
             ROLLBACK TO SAVEPOINT loadrun_sequence; RELEASE SAVEPOINT loadrun_sequence",
            Lock::named(sequence).0
        );
        if self.rehearse(&advance) {
            return Ok(());
        }
        self.execute(&statements).map_err(|fault| match fault {
            Fault::Denied(error) => Fault::Denied(
                Error::system(format!(
                    "cannot move {sequence} past the numbers that the rows give: {error}"
                ))
                .help("have an administrator grant SELECT and UPDATE on that sequence"),
            ),
            fault => fault,
        })
    }
}
