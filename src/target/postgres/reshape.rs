//! Drops and builds indexes.

use parking_lot::Mutex;

use super::session::PgSession;
use super::sql;
use crate::target::{Index, Indexing, Outcome, Transactions};

/// In KiB. With less, the sort of a large index goes through files.
const INDEX_MEMORY: u64 = 128 << 10;
const MOST_BUILDERS: usize = 4;
/// A B-tree refuses an entry of more than 2,704 bytes.
const WIDEST_ENTRY: u32 = 2600;

impl PgSession {
    /// Indexes that their definition and comment bring back whole, and that no row can make fail:
    /// plain B-trees on columns of a bounded width.
    pub(super) fn deferrable_indexes(&mut self, oid: &str) -> Outcome<Vec<Index>> {
        if self.dws().is_some() {
            return Ok(Vec::new());
        }
        let indexes = self.query(&format!(
            "SELECT relname, pg_get_indexdef(c.oid), c.oid::regclass, obj_description(c.oid, 'pg_class') \
             FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam \
             WHERE indrelid = {oid} AND amname = 'btree' AND relkind = 'i' AND indisvalid \
             AND NOT (indisunique OR indisexclusion OR indisclustered OR relispartition) \
             AND indexprs IS NULL AND indpred IS NULL AND reltablespace = 0 \
             AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE refobjid = c.oid) \
             AND (SELECT sum(8 + CASE WHEN attlen > 0 THEN attlen \
                 WHEN atttypmod > 0 AND atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN 4 * atttypmod \
                 WHEN atttypmod > 0 AND atttypid = 'numeric'::regtype THEN 8 + (atttypmod >> 16) \
                 ELSE {WIDEST_ENTRY} END) \
               FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey)) <= {WIDEST_ENTRY} \
             ORDER BY relname"
        ))?;
        let index = |[name, mut definition, spelled, comment]: [String; 4]| {
            if !comment.is_empty() {
                definition += &format!("; COMMENT ON INDEX {spelled} IS {}", sql::text(&comment));
            }
            Index { name, definition }
        };
        Ok(indexes.into_iter().map(index).collect())
    }

    /// Runs statements in the open transaction whose locks others would queue behind.
    pub(super) fn lock_briefly(&mut self, table: &str, sql: &str) -> Outcome<()> {
        if self.shared.printer.is_some() || self.dws().is_some() {
            return self.change(sql);
        }
        self.shared.clone().lock_backoff.ask(table, |wait| {
            let limit = "SET LOCAL lock_timeout";
            self.execute(&format!("{limit} = {}; {sql}; {limit} = 1000", wait.as_millis()))
        })
    }

    /// Autovacuum gives way only to a request that waits for longer than ours do. This one holds
    /// up no reader or writer.
    pub(super) fn stop_autovacuum(&mut self, table: &str) -> Outcome<()> {
        if self.shared.printer.is_some() || self.dws().is_some() {
            return Ok(());
        }
        self.execute(&format!(
            "SELECT set_config('lock_timeout', (setting::int + 1000)::text, true) \
             FROM pg_settings WHERE name = 'deadlock_timeout'; \
             LOCK TABLE {} IN SHARE UPDATE EXCLUSIVE MODE",
            self.qualified(table)
        ))
    }

    fn build(&mut self, table: &str, index: &Index) -> Outcome<()> {
        let memory = self.shared.monitor.dialect.index_memory.max(INDEX_MEMORY);
        self.execute(&format!(
            "BEGIN; SET LOCAL maintenance_work_mem = {memory}; SET LOCAL default_tablespace = ''"
        ))?;
        self.lock_briefly(table, &index.definition)?;
        self.commit()
    }

    /// An index is in its table's schema.
    fn index_name(&self, table: &str, index: &Index) -> String {
        format!("{}.{}", sql::name(&self.locate(table).0), sql::name(&index.name))
    }
}

impl Indexing for PgSession {
    fn drop_indexes(&mut self, table: &str, indexes: &[Index]) -> Outcome<()> {
        let names = sql::list(indexes.iter().map(|index| self.index_name(table, index)));
        self.begin()?;
        self.lock_briefly(table, &format!("DROP INDEX IF EXISTS {names}"))?;
        self.commit()
    }

    /// Several at once, since the end of each build has work for only one core.
    fn build_indexes(&mut self, table: &str, indexes: &[Index]) -> Outcome<()> {
        let mut missing = Vec::new();
        for index in indexes {
            if !self.rehearse(&index.definition)
                && self.exists(table)?
                && !self.exists(&self.index_name(table, index))?
            {
                missing.push(index);
            }
        }
        if !missing.is_empty() {
            self.begin().and_then(|()| self.stop_autovacuum(table)).and_then(|()| self.commit())?;
        }
        let shared = self.shared.clone();
        let builders = missing.len().min(MOST_BUILDERS).min(shared.server.spare_connections / 2);
        let queue = Mutex::new(missing);
        let build = |session: &mut Self| {
            std::iter::from_fn(|| queue.lock().pop())
                .try_for_each(|index| session.build(table, index))
        };
        std::thread::scope(|scope| {
            // The writers are done with their slots. One that gets no session leaves the work.
            let help =
                |slot| Self::open(shared.clone(), slot).map_or(Ok(()), |mut own| build(&mut own));
            let helpers: Vec<_> =
                (1..builders).map(|slot| scope.spawn(move || help(slot))).collect();
            let own = build(self);
            helpers
                .into_iter()
                .map(|helper| helper.join().expect("no panic"))
                .fold(own, Result::and)
        })
    }
}
