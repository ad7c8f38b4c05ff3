//! Rules about the load's files taken together.

use super::{Checked, CheckedFile, Input, OpenFile, key_for};
use crate::error::{Error, Result};
use crate::manifest::Mode;
use crate::run::context::Context;
use crate::source::Naming;

pub fn check_layouts(context: Context<'_>, inputs: &[Input], files: &[CheckedFile]) -> Result<()> {
    let (table, mode) = (context.table(), context.job.load.mode);
    let find = |wanted: &dyn Fn(&OpenFile) -> bool| {
        let is_wanted =
            |file: &CheckedFile| file.records > 0 && file.open.as_deref().is_some_and(wanted);
        files.iter().position(is_wanted).map(|index| &inputs[index].file.name)
    };
    let reordered = find(&|file| file.layout.naming == Naming::Header { in_table_order: false });
    if let (Some(reordered), Some(bare)) =
        (reordered, find(&|file| file.layout.naming == Naming::Position))
    {
        return Err(Error::input(format!(
            "{bare} has no header, and the header of {reordered} is not in the table's order"
        ))
        .help("say which order files without a header have, in source.fields"));
    }
    if matches!(mode, Mode::Upsert | Mode::SkipExisting)
        && let Some(file) = find(&|file| key_for(table, &file.columns, true).is_none())
    {
        return Err(Error::manifest(format!(
            "load.mode matches rows by a primary or unique key, and {file} gives no such key of {}",
            table.name
        ))
        .help(
            "add the key to the table or the file, or set load.mode to \"append\" or \"replace\"",
        ));
    }
    Ok(())
}

/// Whether merging in key order gives what merging in file order would. That takes rows that can
/// meet on one key only, and keys whose equality is known.
pub fn merges_by_key(context: Context<'_>, checked: &Checked<'_>) -> bool {
    let table = context.table();
    let mut files = checked
        .files
        .iter()
        .filter(|file| file.records > 0)
        .filter_map(|file| file.open.as_deref());
    let Some(first) = files.next() else { return true };
    let is_servers =
        |column: usize| table.columns[column].auto_increment && !first.columns.contains(&column);
    let keys_in_play = table
        .unique_keys
        .iter()
        .filter(|key| !key.parts.iter().any(|part| is_servers(part.column)));
    keys_in_play.count() == 1
        && !checked.has_foreign_keys
        && files.all(|file| file.columns == first.columns)
}
