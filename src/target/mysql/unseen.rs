//! Foreign keys of tables on which the account has no privilege: the catalog leaves them out.

use super::grants;
use super::read::same_key;
use super::session::MySqlSession;
use crate::target::{Destination, Fault, Outcome, Privilege, Transactions};

impl MySqlSession {
    /// No database has an empty name, so only a grant on all of them covers it.
    pub(super) fn sees_every_table(&mut self) -> Outcome<bool> {
        Ok(!grants::denied(&self.query("SHOW GRANTS")?, "", None).contains(&Privilege::Select))
    }

    pub(super) fn delete_and_undo(
        &mut self,
        from: Destination<'_>,
        key: usize,
        rows: &[&[u8]],
    ) -> Outcome<Option<String>> {
        let offset = self.fix_offset(&from.description.table)?;
        let keys: Vec<_> = rows.iter().map(|row| same_key(from, key, offset, row)).collect();
        self.savepoint()?;
        let objection = match self.change(&format!(
            "DELETE FROM {} WHERE {}",
            self.qualified(from.table),
            keys.join(" OR ")
        )) {
            Ok(()) => None,
            Err(Fault::Refused { reason, .. }) => Some(reason),
            Err(fault) => return Err(fault),
        };
        self.rollback_to_savepoint().map(|()| objection)
    }
}
