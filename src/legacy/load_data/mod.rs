//! `LOAD DATA`, in a template or in a script that feeds it to a client.

pub(super) mod around;
pub(super) mod client;
mod columns;
pub(super) mod sql;
mod statement;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sql::Statement;

use super::draft::Draft;
use super::pattern;
use super::variables::Origin;

/// As in `%FILENAME%`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern("%([A-Z][A-Z0-9_]{2,})%"));

/// Converts the statement at `load`. `client` holds the flags of the command that ran it.
pub fn convert(statements: &[Statement], load: usize, client: &[String], draft: &mut Draft) {
    let statement = &statements[load];
    let mut sql = statement.cursor();
    let outcome = statement::head(&mut sql, draft).and_then(|mut head| {
        head.file = with_variables(&head.file, "a file's name, or a glob for them all", draft);
        draft.set_paths(&[head.file.clone()], "");
        statement::tail(&mut sql, draft)?;
        let used = around::read(statements, load, &head, draft);
        client::connect(client, head.database.or(used).as_deref(), draft);
        let table = with_variables(&head.table, "the table", draft);
        draft.set("target.table", table, "");
        Ok(())
    });
    outcome.unwrap_or_else(|why| draft.refuse(&statement.label(), why));
}

/// Makes a variable of each placeholder that no script filled in.
fn with_variables(text: &str, what: &'static str, draft: &mut Draft) -> String {
    let mark = |found: &Captures| draft.variables.add(&found[1], None, Origin::Missing(what));
    PLACEHOLDER.replace_all(text, mark).into_owned()
}
