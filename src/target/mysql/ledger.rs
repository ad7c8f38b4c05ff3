//! The ledger's SQL. Values go as parameters or hex, so a script's `sql_mode` cannot upset them.

use mysql::prelude::Queryable;

use super::classify::{NUMBER_OUT_OF_RANGE, code};
use super::session::{MySqlSession, run_all};
use super::sql;
use crate::target::{Book, Bookkeeping, Fault, HEAD, Outcome};

fn bytes(text: &str) -> String {
    format!("x'{}'", hex::encode(text))
}

/// The condition for the job's head entry.
fn head(book: &Book) -> String {
    format!("job = {} AND entry = '{HEAD}'", bytes(&book.job))
}

impl Bookkeeping for MySqlSession {
    fn read_book(&mut self, book: &Book) -> Outcome<Option<Vec<(String, String)>>> {
        let (table, job) = (self.qualified(&book.table), bytes(&book.job));
        self.query_table(&format!(
            "SELECT entry, body FROM {table} WHERE job = {job} ORDER BY entry"
        ))
    }

    fn ledger_statement(&self, book: &Book) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (job VARBINARY(600) NOT NULL, entry VARBINARY(100) NOT NULL, \
             body LONGBLOB NOT NULL, PRIMARY KEY (job, entry)) ENGINE = InnoDB",
            self.qualified(&book.table)
        )
    }

    fn create_ledger(&mut self, book: &Book) -> Outcome<()> {
        self.change(&self.ledger_statement(book))
    }

    fn put_entries(&mut self, book: &Book, mut entries: &[(String, String)]) -> Outcome<()> {
        let room = self.shared.server.max_statement_bytes.min(4 << 20) / 2;
        while !entries.is_empty() {
            let mut size = 0;
            let fits = |(name, body): &&(String, String)| {
                size += book.job.len() + name.len() + body.len() + 32;
                size <= room
            };
            let count = entries.iter().take(1024).take_while(fits).count().max(1);
            let (now, later) = entries.split_at(count);
            let tuples = sql::list(now.iter().map(|_| "(?, ?, ?)".to_owned()));
            let statement = format!(
                "REPLACE INTO {} (job, entry, body) VALUES {tuples}",
                self.qualified(&book.table)
            );
            let values: Vec<_> =
                now.iter().flat_map(|(name, body)| [&book.job, name, body]).collect();
            self.call(|connection| connection.exec_drop(statement, values))?;
            entries = later;
        }
        Ok(())
    }

    fn remove_entries(&mut self, book: &Book, prefix: &str) -> Outcome<()> {
        self.change(&format!(
            "DELETE FROM {} WHERE job = {} AND entry >= {} AND entry < {}",
            self.qualified(&book.table),
            bytes(&book.job),
            bytes(prefix),
            bytes(&format!("{prefix}\x7f")),
        ))
    }

    fn settled_head(&mut self, book: &Book) -> Outcome<Option<String>> {
        let query = format!(
            "SELECT body FROM {} WHERE {} FOR UPDATE",
            self.qualified(&book.table),
            head(book)
        );
        Ok(self.query(&query)?.pop())
    }

    fn commit_with_head(&mut self, book: &Book, from: &str, to: &str) -> Outcome<bool> {
        // Writers commit one at a time, so this is one round trip: unless the update found its
        // row, the sum overflows and the server never gets to the commit.
        let statements = format!(
            "UPDATE {} SET body = {} WHERE {} AND body = {}; \
             SET @loadrun = 18446744073709551615 + (ROW_COUNT() <> 1); COMMIT",
            self.qualified(&book.table),
            bytes(to),
            head(book),
            bytes(from),
        );
        match self.talk(false, |connection| run_all(connection, &statements)) {
            Ok(()) => Ok(true),
            Err(error) if code(&error) == Some(NUMBER_OUT_OF_RANGE) => Ok(false),
            Err(error) => Err::<_, Fault>(self.classify(error)),
        }
    }
}
