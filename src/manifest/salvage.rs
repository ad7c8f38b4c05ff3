//! What can still be told from a manifest that has faults.

use std::path::Path;

use toml::de::DeTable;

use super::variables::Variables;
use super::{Overrides, Purpose, layers, read_text};

/// The manifest's `target.table`, if that much can be read.
pub fn table_of(path: &Path, overrides: &Overrides) -> Option<String> {
    // A pipe can be read only once.
    let path = Some(path).filter(|path| path.is_file())?;
    let merged = || {
        let root = layers::merge(path, None, &overrides.set, &mut Vec::new())?.root;
        Some(root.get("target")?.get("table")?.text()?.to_owned())
    };
    let despite_syntax = || {
        let text = read_text(path).ok()?;
        let (root, _) = DeTable::parse_recoverable(&text);
        let table = root.get_ref().get("target")?.get_ref().get("table")?;
        Some(table.get_ref().as_str()?.to_owned())
    };
    let variables = Variables::new(&overrides.vars, Purpose::Run, &mut Vec::new());
    let table = variables.expand(&merged().or_else(despite_syntax)?).ok()?;
    table.unset.is_empty().then_some(table.text)
}
