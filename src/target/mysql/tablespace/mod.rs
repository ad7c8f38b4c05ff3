//! The statements around `IMPORT TABLESPACE`.

mod facts;

use std::time::Duration;

use mysql::Row;
use mysql::prelude::Queryable;

use super::describe::Definition;
use super::session::{MySqlSession, run_all};
use super::{column_type, sql};
use crate::error::Error;
use crate::innodb::{Counter, Question};
use crate::table::{ColumnType, Table};
use crate::target::{
    Description, Fault, Outcome, Reading, TableFile, TablespaceFacts, Tablespaces, Transactions,
};

/// So many of the longest keys make a statement of under a megabyte.
const TEXTS_PER_QUERY: usize = 128;

/// MariaDB 10.11 numbers the rows of all tables without a key from one counter, which an import
/// raises but which is saved only at every 256th row. After a restart, new rows would overwrite
/// imported ones.
const SAVE_ROW_ID: [&str; 2] = [
    "CREATE OR REPLACE TEMPORARY TABLE loadrun_row_ids ENGINE = InnoDB \
     WITH RECURSIVE s AS (SELECT 0 n UNION ALL SELECT n + 1 FROM s WHERE n < 256) SELECT n FROM s",
    "DROP TEMPORARY TABLE loadrun_row_ids",
];

impl Definition {
    fn has_primary_key(&self) -> bool {
        self.items().any(|item| item.starts_with("PRIMARY KEY ("))
    }

    fn has_other_index(&self) -> bool {
        self.items().any(|item| item.starts_with("KEY ") || item.starts_with("UNIQUE KEY "))
    }
}

impl MySqlSession {
    /// Runs a statement that answers with messages, and returns those that are not good news.
    fn complaints(&mut self, statement: &str) -> Outcome<Vec<String>> {
        if self.rehearse(statement) {
            return Ok(Vec::new());
        }
        let rows: Vec<(String, String, String, String)> = self
            .talk(true, |connection| connection.query(statement))
            .map_err(|error| self.classify(error))?;
        let is_good = |kind: &str, text: &str| kind == "status" && text == "OK" || kind == "note";
        Ok(rows.into_iter().filter(|row| !is_good(&row.2, &row.3)).map(|row| row.3).collect())
    }

    /// Runs `work`, and then ends the session's locks on tables.
    fn then_unlock<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outcome = work(self);
        self.change("UNLOCK TABLES").and(outcome)
    }

    /// MariaDB renames nothing under `LOCK TABLES`. But a rename that waits for the lock goes
    /// before any write that does, so another session asks for it while this one holds the lock.
    fn rename_on_unlock(&mut self, rename: &str) -> Outcome<()> {
        let mut other = self.shared.connector.connect()?;
        let is_waiting = format!(
            "SELECT 1 FROM information_schema.processlist \
             WHERE id = {} AND state = 'Waiting for table metadata lock'",
            other.connection_id()
        );
        let rename = format!("SET lock_wait_timeout = 2; {rename}");
        std::thread::scope(|scope| {
            let renaming = scope.spawn(|| run_all(&mut other, &rename));
            // Twice in a row, since the server's own threads may hold another table for a moment.
            let mut seen = 0;
            while seen < 2 && !renaming.is_finished() {
                std::thread::sleep(Duration::from_millis(10));
                seen = if self.query::<u8>(&is_waiting)?.is_empty() { 0 } else { seen + 1 };
            }
            self.change("UNLOCK TABLES")?;
            let renamed = renaming.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            renamed.map_err(|error| self.classify(error))
        })
    }
}

impl Tablespaces for MySqlSession {
    fn tablespace_facts(
        &mut self,
        description: &Description,
    ) -> Outcome<Result<TablespaceFacts, String>> {
        self.facts(&description.table)
    }

    fn locate(&mut self, table: &str) -> Outcome<Option<TableFile>> {
        if self.shared.printer.is_some() { Ok(None) } else { self.file_of(table) }
    }

    fn export(&mut self, staging: &str, read: &mut dyn FnMut()) -> Outcome<()> {
        self.change(&format!("FLUSH TABLES {} FOR EXPORT", self.qualified(staging)))?;
        self.then_unlock(|session| {
            if session.shared.printer.is_none() {
                read();
            }
            Ok(())
        })
    }

    fn counter(&mut self, staging: &str) -> Outcome<Counter> {
        let next = self.definition(staging)?.and_then(|table| table.next_auto_increment());
        let settings = "SELECT @@auto_increment_increment, @@auto_increment_offset";
        let (step, offset) = self.query(settings)?.pop().unwrap_or((1, 1));
        Ok(Counter { next: next.unwrap_or(1), step, offset })
    }

    fn defaults(&mut self, table: &Table, staging: &str, columns: &[usize]) -> Outcome<Vec<u8>> {
        // The other columns get values that may be no good, in a row that is rolled back.
        let lenient = match self.shared.dialect.mariadb {
            true => "SET STATEMENT check_constraint_checks = 0 FOR ",
            false => "",
        };
        self.fix_offset(table)?;
        self.begin()?;
        self.change(&format!(
            "{lenient}INSERT IGNORE INTO {} () VALUES ()",
            self.qualified(staging)
        ))?;
        let mut defaults = Vec::new();
        self.scan(&Table { name: staging.to_owned(), ..table.clone() }, columns, &mut |row| {
            row.clone_into(&mut defaults);
            Ok(())
        })?;
        self.rollback()?;
        if defaults.is_empty() {
            return Err(Error::system("the server would not show the table's defaults").into());
        }
        Ok(defaults)
    }

    fn answer(&mut self, question: Question<'_>, texts: &[Vec<u8>]) -> Outcome<Vec<Vec<u8>>> {
        let (before, after) = match question {
            Question::Weights { collation } => {
                let [charset, collation] =
                    [column_type::charset(collation), collation].map(sql::name);
                ("WEIGHT_STRING(CONVERT(", format!(" USING {charset}) COLLATE {collation})"))
            }
            Question::Bytes { charset } => {
                ("CAST(CONVERT(_utf8mb4 ", format!(" USING {}) AS BINARY)", sql::name(charset)))
            }
        };
        let bytes = |value| if let mysql::Value::Bytes(bytes) = value { bytes } else { Vec::new() };
        let mut answers = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_QUERY) {
            let items = texts.iter().map(|it| format!("{before}x'{}'{after} a", hex::encode(it)));
            let rows = self.query::<Row>(&format!("SELECT {}", sql::list(items)))?;
            answers.extend(rows.into_iter().flat_map(Row::unwrap).map(bytes));
        }
        Ok(answers)
    }

    fn discard(&mut self, staging: &str) -> Outcome<()> {
        self.change(&format!("ALTER TABLE {} DISCARD TABLESPACE", self.qualified(staging)))?;
        if self.shared.dialect.mariadb {
            // After a crash, MariaDB would replay the making of the empty table over the imported
            // one. MySQL's import ends with such a checkpoint by itself.
            self.change("SET GLOBAL innodb_log_checkpoint_now = ON")?;
        }
        Ok(())
    }

    fn import(&mut self, staging: &str) -> Outcome<()> {
        match self.change(&format!("ALTER TABLE {} IMPORT TABLESPACE", self.qualified(staging))) {
            // The server rewrites the file in place, so one that it left halfway is spoiled.
            Err(Fault::Disconnected(error)) => {
                Err(error.help("run the same command again; the table has its old rows").into())
            }
            outcome => outcome,
        }
    }

    fn find_damage(&mut self, table: &Table, staging: &str) -> Outcome<Option<String>> {
        // QUICK reads every record, and leaves out the walk through each tree's structure. MySQL's
        // import has just made that walk through the clustered index.
        let is_walked = !self.shared.dialect.mariadb
            && self.definition(&table.name)?.is_some_and(|it| !it.has_other_index());
        let (staging, depth) = (self.qualified(staging), if is_walked { " QUICK" } else { "" });
        let complaints = self.complaints(&format!("CHECK TABLE {staging}{depth}"))?;
        if !complaints.is_empty() {
            return Ok(Some(complaints.join("; ")));
        }
        let checked = table.columns.iter().filter(|column| {
            column.kind == ColumnType::Json { normalized: false } && !column.generated
        });
        let faults = checked.map(|column| {
            let fault = format!("column {} has a value that fails JSON_VALID", column.name);
            format!("IF(NOT JSON_VALID({}), {}, NULL)", sql::name(&column.name), sql::text(&fault))
        });
        let faults = sql::list(faults);
        let query = format!(
            "SELECT COALESCE({faults}) FROM {staging} WHERE COALESCE({faults}) IS NOT NULL LIMIT 1"
        );
        if faults.is_empty() || self.rehearse(&query) {
            return Ok(None);
        }
        Ok(self.query(&query)?.pop())
    }

    fn complete(&mut self, staging: &str, next_number: Option<u64>) -> Outcome<()> {
        if self.shared.dialect.mariadb
            && self.definition(staging)?.is_some_and(|it| !it.has_primary_key())
        {
            SAVE_ROW_ID.into_iter().try_for_each(|statement| self.change(statement))?;
        }
        let staging = self.qualified(staging);
        if let Some(next) = next_number {
            self.change(&format!(
                "ALTER TABLE {staging} AUTO_INCREMENT = {next}, ALGORITHM = INPLACE"
            ))?;
        }
        // Without statistics the table is as right, and the server makes them in time.
        self.complaints(&format!("ANALYZE LOCAL TABLE {staging}")).map(drop)
    }

    fn rename_if_empty(&mut self, table: &str, staging: &str, retired: &str) -> Outcome<bool> {
        let is_real = self.shared.printer.is_none();
        if is_real && self.definition(staging)?.is_none() {
            return Ok(true);
        }
        let [old, new, aside] = [table, staging, retired].map(|name| self.qualified(name));
        let rename = format!("RENAME TABLE {old} TO {aside}, {new} TO {old}");
        let is_mariadb = self.shared.dialect.mariadb;
        let lock = match is_mariadb {
            true => format!("LOCK TABLES {old} WRITE"),
            false => format!("LOCK TABLES {old} WRITE, {new} WRITE"),
        };
        self.prepare_swap(table, staging)?;
        self.redefine(table, &lock, &[])?;
        self.then_unlock(|session| {
            if is_real && !session.is_empty(table)? {
                return Ok(false);
            }
            if !(is_mariadb && is_real) {
                return session.change(&rename).map(|()| true);
            }
            session.rename_on_unlock(&rename)?;
            if session.is_empty(retired)? {
                return Ok(true);
            }
            // A write got ahead after all, and must not be dropped with the old table.
            let kept = format!("{retired}_kept");
            session.change(&format!("RENAME TABLE {aside} TO {}", session.qualified(&kept)))?;
            Err(Error::system(format!("rows that others wrote during the swap are now in {kept}"))
                .help(format!("move them to {table}, drop {kept}, and run the same command again"))
                .into())
        })
    }
}
