//! Says where `LOAD DATA … REPLACE` does just what an upsert of whole rows does.
//!
//! The server turns it into an update in place if the table has one unique key, and no trigger or
//! foreign key would notice a deletion. Otherwise it really deletes.

use super::session::MySqlSession;
use crate::target::{Description, Outcome, Privilege};

/// Without TRIGGER, the table's triggers cannot be seen.
const NEEDED: [Privilege; 3] = [Privilege::Update, Privilege::Delete, Privilege::Trigger];

impl MySqlSession {
    pub(super) fn replace_is_update(&mut self, description: &Description) -> Outcome<bool> {
        let Description { table, transactional, has_triggers, denied, .. } = description;
        let [key] = &table.unique_keys[..] else { return Ok(false) };
        // An upsert never renumbers a row.
        let has_other_counter = table.columns.iter().enumerate().any(|(index, column)| {
            column.auto_increment && key.parts.iter().all(|part| part.column != index)
        });
        if key.name != "PRIMARY"
            || has_other_counter
            || !transactional
            || *has_triggers
            || NEEDED.iter().any(|privilege| denied.contains(privilege))
        {
            return Ok(false);
        }
        let Some(definition) = self.definition(&table.name)? else { return Ok(false) };
        Ok(definition.option("ENGINE") == Some("InnoDB")
            && !definition.keeps_history()
            && self.sees_every_table()?
            && self.referrers(&table.name)?.is_empty())
    }
}
