//! Chooses when rows go by the bulk statement, and not by INSERT.

use super::strategy::way;
use crate::error::Result;
use crate::manifest::Mode;
use crate::run::context::Context;
use crate::run::input::Checked;
use crate::run::link::Link;
use crate::target::Way;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streaming {
    Never,
    /// No row is to be merged with another.
    Always,
    /// Until a row meets one with its key, which the statement cannot merge.
    UntilRowsMeet,
    /// The statement merges rows with those that they meet.
    Merging,
}

impl Streaming {
    pub(super) fn new(
        context: Context<'_>,
        link: &mut Link<'_>,
        checked: &Checked<'_>,
        starts_empty: bool,
    ) -> Result<Self> {
        let description = context.description;
        Ok(if way(context)? != Way::Bulk {
            Self::Never
        } else if context.job.load.mode == Mode::Upsert
            && super::is_large(checked)
            && gives_every_column(context, checked)
            && link.retry(|session| session.overwrites_in_bulk(description))?
        {
            Self::Merging
        } else if !checked.settled.order.merging {
            Self::Always
        } else if starts_empty && description.transactional {
            Self::UntilRowsMeet
        } else {
            Self::Never
        })
    }
}

fn gives_every_column(context: Context<'_>, checked: &Checked<'_>) -> bool {
    let stored = context.table().columns.iter().filter(|column| !column.generated).count();
    let mut files = checked.files.iter().filter(|file| file.records > 0);
    files.all(|file| file.open.as_ref().is_some_and(|file| file.columns.len() == stored))
}
