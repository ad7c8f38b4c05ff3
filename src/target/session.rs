//! What one connection can be asked to do.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Description, Index, Outcome, Privilege, Rows};
use crate::error::Result;
use crate::table::Table;

pub trait Session:
    Catalog + Transactions + Writing + Reading + Reshaping + Bookkeeping + Send
{
}

impl<T> Session for T where
    T: Catalog + Transactions + Writing + Reading + Reshaping + Bookkeeping + Send
{
}

pub trait Catalog {
    /// `None` if there is no such table.
    fn describe(&mut self, table: &str) -> Outcome<Option<Description>>;

    /// Describes the table that `create` would make, and leaves nothing behind.
    fn describe_unmade(&mut self, table: &str, create: &str) -> Outcome<Option<Description>>;

    /// Why a staging table cannot take this table's place.
    fn swap_obstacle(&mut self, description: &Description) -> Outcome<Option<String>>;

    /// Whether [`Way::Bulk`] may be used for a [`Conflict::Update`] that gives every column.
    fn overwrites_in_bulk(&mut self, _description: &Description) -> Outcome<bool> {
        Ok(false)
    }

    /// The tables that this one's foreign keys lead to, as `table` or `schema.table`. If it does
    /// not exist yet, those that `create` would give it.
    fn parents(&mut self, _table: &str, create: Option<&str>) -> Outcome<Vec<String>> {
        Ok(super::references::referenced_tables(create.unwrap_or_default()))
    }

    fn table_names(&mut self) -> Outcome<Vec<String>>;

    fn denied(&mut self, table: &str) -> Outcome<Vec<Privilege>>;
}

pub trait Transactions {
    fn begin(&mut self) -> Outcome<()>;
    fn commit(&mut self) -> Outcome<()>;
    fn rollback(&mut self) -> Outcome<()>;
    fn savepoint(&mut self) -> Outcome<()>;
    fn rollback_to_savepoint(&mut self) -> Outcome<()>;

    /// Runs the user's own SQL under the server's default settings. It may change any setting, so
    /// afterwards the session is good only for the ledger and a commit.
    fn run_script(&mut self, sql: &str) -> Outcome<()>;
}

/// Where rows go, and how they meet those already there.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub description: &'a Description,
    /// The table's own name, or its staging table's.
    pub table: &'a str,
    /// The columns that the rows give.
    pub columns: &'a [usize],
    pub conflict: Conflict,
}

/// What to do with a row whose key the table holds. A collision on another key is a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    Refuse,
    /// `key` is one of the table's unique keys.
    Update {
        key: usize,
    },
    Skip {
        key: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The streaming statement where it can express the rows. It may not say which row is bad.
    Bulk,
    Insert,
}

#[derive(Clone, Copy, Debug)]
pub struct Written {
    /// How many rows the statement covered, at least one.
    pub rows: usize,
    /// How many of them the table already held, under [`Conflict::Skip`].
    pub skipped: usize,
}

pub trait Writing {
    /// Writes the first rows of `range`, as many as suit one statement.
    fn write(
        &mut self,
        to: Destination<'_>,
        rows: &Arc<Rows>,
        range: Range<usize>,
        way: Way,
    ) -> Outcome<Written>;

    /// Why the server would not store a checked row as it is. See `Target::needs_vetting`.
    fn vet(&self, _to: Destination<'_>, _row: &[u8]) -> Option<String> {
        None
    }

    /// Writes those of the rows, which are in key order, that the server takes. Returns the others
    /// with their reasons. After `None` it could not tell, and what it wrote must be rolled back.
    fn write_around(
        &mut self,
        _: Destination<'_>,
        _: &Rows,
        _: Range<usize>,
    ) -> Outcome<Option<Vec<(usize, String)>>> {
        Ok(None)
    }

    /// Offered by a database whose cluster can read a source itself.
    fn remote(&mut self) -> Option<&mut dyn super::Remote> {
        None
    }

    /// The columns whose hash decides which node of a cluster gets a row, if any do.
    fn distribution_key(&mut self, _table: &Table) -> Outcome<Vec<usize>> {
        Ok(Vec::new())
    }

    /// How many of `rows`, which are the cells of that key, each node would get. Changes nothing.
    fn spread(&mut self, _table: &Table, _key: &[usize], _rows: &[u8]) -> Outcome<Vec<u64>> {
        Ok(Vec::new())
    }

    /// Deletes every row, without cascading to other tables.
    fn clear(&mut self, table: &str) -> Outcome<()>;

    /// Whether there may be foreign keys that [`find_orphan`](Self::find_orphan) cannot see.
    fn may_miss_referrers(&mut self) -> Outcome<bool> {
        Ok(false)
    }

    /// Why the server would not delete the rows that share their unique key with `rows`.
    fn try_delete(
        &mut self,
        _: Destination<'_>,
        _key: usize,
        _rows: &[&[u8]],
    ) -> Outcome<Option<String>> {
        Ok(None)
    }

    /// Describes a row of another table that refers to a row which `table` lacks.
    fn find_orphan(&mut self, table: &str) -> Outcome<Option<String>>;
}

/// Values of a loaded row by column name, by which the ledger can look for it later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub cells: Vec<(String, String)>,
    /// How many of the cells must still match.
    pub needed: usize,
}

/// Receives a stored row in the form of a checked one.
pub type RowVisitor<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub trait Reading {
    fn is_empty(&mut self, table: &str) -> Outcome<bool>;

    /// Whether any row answers to one of the probes.
    fn holds_any(&mut self, table: &Table, probes: &[Probe]) -> Outcome<bool>;

    fn scan(&mut self, table: &Table, columns: &[usize], visit: RowVisitor<'_>) -> Outcome<()>;

    /// Visits the stored rows that share their unique key `key` with one of `rows`.
    fn fetch(
        &mut self,
        from: Destination<'_>,
        key: usize,
        rows: &[&[u8]],
        visit: RowVisitor<'_>,
    ) -> Outcome<()>;

    fn holds_key(&mut self, from: Destination<'_>, key: usize, row: &[u8]) -> Outcome<bool> {
        let mut is_held = false;
        self.fetch(from, key, &[row], &mut |_| {
            is_held = true;
            Ok(())
        })?;
        Ok(is_held)
    }
}

/// Each of these can be repeated after a lost answer.
pub trait Reshaping {
    fn drop_indexes(&mut self, table: &str, indexes: &[Index]) -> Outcome<()>;

    /// Builds those that the table lacks, if it exists.
    fn build_indexes(&mut self, table: &str, indexes: &[Index]) -> Outcome<()>;

    /// Makes an empty twin of `table`, unless it exists.
    fn create_twin(&mut self, table: &str, twin: &str) -> Outcome<()>;

    /// Whether the two have the same definition, but for these indexes.
    fn are_alike(&mut self, table: &str, twin: &str, but_for: &[Index]) -> Outcome<bool>;

    /// Puts `twin`, if it exists, in the place of `table` at one stroke, and drops the old rows.
    /// `false`, with nothing changed, if the table turns out to be one that others depend on.
    fn swap(&mut self, table: &str, twin: &str, retired: &str) -> Outcome<bool>;

    /// The last step of [`swap`](Self::swap), for a run that was killed before it.
    fn drop_retired(&mut self, table: &str, twin: &str, retired: &str) -> Outcome<bool>;

    fn drop_table(&mut self, table: &str) -> Outcome<()>;
}

/// One job's part of the ledger table: named entries of text.
#[derive(Clone, Debug)]
pub struct Book {
    pub table: String,
    pub job: String,
}

/// The entry that every commit of a run must find as the run left it.
pub const HEAD: &str = "head";

pub trait Bookkeeping {
    /// Entries in name order. `None` if there is no ledger table.
    fn read_book(&mut self, book: &Book) -> Outcome<Option<Vec<(String, String)>>>;

    /// What [`create_ledger`](Self::create_ledger) runs, for an administrator.
    fn ledger_statement(&self, book: &Book) -> String;

    fn create_ledger(&mut self, book: &Book) -> Outcome<()>;

    fn put_entries(&mut self, book: &Book, entries: &[(String, String)]) -> Outcome<()>;

    /// Removes the entries whose names start with `prefix`.
    fn remove_entries(&mut self, book: &Book, prefix: &str) -> Outcome<()>;

    /// Reads the head with a lock, and so waits for a commit in flight.
    fn settled_head(&mut self, book: &Book) -> Outcome<Option<String>>;

    /// Moves the head and commits, if the head is `from`. Otherwise the transaction stays open.
    fn commit_with_head(&mut self, book: &Book, from: &str, to: &str) -> Outcome<bool>;
}
