//! Reads stored rows back, in the form of checked ones.

use std::collections::{BTreeSet, HashSet};

use mysql::Value;
use mysql::prelude::Queryable;

use super::super::sql;
use super::session::AnalyticSession;
use super::values;
use crate::table::{Table, row};
use crate::target::{Destination, Outcome, Probe, Reading, RowVisitor};

/// The server limits the length of an `IN` list.
const KEYS_PER_QUERY: usize = 2000;

impl AnalyticSession {
    fn select(
        &mut self,
        table: &Table,
        (from, condition): (&str, &str),
        columns: &[usize],
        visit: RowVisitor<'_>,
    ) -> Outcome<()> {
        let names = sql::names(table, columns.iter().copied());
        let query = format!("SELECT {names} FROM {} WHERE {condition}", self.qualified(from));
        let classify = |error| self.cluster.connector.classify(error);
        let mut cells = Vec::new();
        for stored in self.connection.query_iter(query).map_err(classify)? {
            cells.clear();
            for (&column, value) in columns.iter().zip(stored.map_err(classify)?.unwrap()) {
                let text = if let Value::Bytes(text) = &value { Some(&text[..]) } else { None };
                values::push_stored(&table.columns[column], table.zone.offset, text, &mut cells);
                cells.push(b'\t');
            }
            cells.pop();
            cells.push(b'\n');
            visit(&cells)?;
        }
        Ok(())
    }

    fn exists(&mut self, table: &str, condition: &str) -> Outcome<bool> {
        let query = format!("SELECT 1 FROM {} WHERE {condition} LIMIT 1", self.qualified(table));
        Ok(self.has_table(table)? && !self.query(&query)?.is_empty())
    }
}

impl Reading for AnalyticSession {
    fn is_empty(&mut self, table: &str) -> Outcome<bool> {
        Ok(!self.exists(table, "TRUE")?)
    }

    fn holds_any(&mut self, table: &Table, probes: &[Probe]) -> Outcome<bool> {
        let equal = |(name, cell): &(String, String)| {
            let column = table.columns.iter().find(|column| column.name == *name)?;
            let value = values::literal(column, table.zone.offset, cell.as_bytes());
            Some(format!("{} = {value}", sql::name(name)))
        };
        let condition = |probe: &Probe| {
            let equal: Vec<_> = probe.cells.iter().map(equal).collect::<Option<_>>()?;
            let counted: Vec<_> = equal.iter().map(|equal| format!("IF({equal}, 1, 0)")).collect();
            match equal.len() {
                0 => None,
                all if all == probe.needed => Some(equal.join(" AND ")),
                _ => Some(format!("{} >= {}", counted.join(" + "), probe.needed)),
            }
        };
        // A probe that cannot be put says nothing against the rows.
        match probes.iter().map(condition).collect::<Option<Vec<_>>>() {
            Some(conditions) => self.exists(&table.name, &conditions.join(" OR ")),
            None => Ok(true),
        }
    }

    fn scan(&mut self, table: &Table, columns: &[usize], visit: RowVisitor<'_>) -> Outcome<()> {
        self.select(table, (&table.name, "TRUE"), columns, visit)
    }

    /// Asks with a list for each part of the key, which the indexes serve, and drops the surplus.
    fn fetch(
        &mut self,
        from: Destination<'_>,
        key: usize,
        rows: &[&[u8]],
        visit: RowVisitor<'_>,
    ) -> Outcome<()> {
        let table = &from.description.table;
        let parts = &table.unique_keys[key].parts;
        let in_key = |column: &usize| parts.iter().any(|part| part.column == *column);
        let key_of = |row: &[u8]| -> Vec<Vec<u8>> {
            let cells = from.columns.iter().zip(row::cells(row));
            cells.filter(|(column, _)| in_key(column)).map(|(_, cell)| cell.to_vec()).collect()
        };
        for rows in rows.chunks(KEYS_PER_QUERY) {
            let keys: HashSet<_> = rows.iter().map(|row| key_of(row)).collect();
            let list = |(part, &column): (usize, &usize)| {
                let column = &table.columns[column];
                let cells: BTreeSet<_> = keys.iter().map(|key| &key[part][..]).collect();
                let cells =
                    cells.into_iter().map(|it| if it == row::DEFAULT { row::NULL } else { it });
                let literals = cells.map(|cell| values::literal(column, table.zone.offset, cell));
                format!("{} IN ({})", sql::name(&column.name), sql::list(literals))
            };
            let lists: Vec<_> =
                from.columns.iter().filter(|it| in_key(it)).enumerate().map(list).collect();
            self.select(table, (from.table, &lists.join(" AND ")), from.columns, &mut |row| {
                if keys.contains(&key_of(row)) { visit(row) } else { Ok(()) }
            })?;
        }
        Ok(())
    }
}
