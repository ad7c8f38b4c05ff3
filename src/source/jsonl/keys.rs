//! Which key feeds which column. Any line may bring a new key, so every column has a field.

use crate::error::Result;
use crate::manifest::{ColumnFeed, Job};
use crate::table::{ColumnType, DROP, Mapping, Names, Table, column_rules, suggestion};

pub struct Keys {
    /// A record's fields, in the table's order.
    pub slots: Vec<Slot>,
    /// `source.fields` has a `"-"`, so keys that it does not list are dropped.
    pub drops_others: bool,
    table: Table,
}

pub struct Slot {
    pub column: usize,
    pub key: String,
    /// The column is JSON, so it takes any value as written.
    pub verbatim: bool,
}

/// What a key of the file turns out to be.
#[derive(Clone)]
pub enum Fate {
    /// It fills these slots, which are none if it is dropped.
    Slots(Vec<usize>),
    Unknown,
}

impl Keys {
    pub fn new(table: &Table, job: &Job) -> Self {
        let fields = job.source.fields.as_deref().unwrap_or_default();
        let listed = Names::new(fields.iter().map(String::as_str));
        let drops_others = fields.iter().any(|name| name == DROP);
        let rules = column_rules(table, job);
        let slots = table.columns.iter().enumerate().filter_map(|(place, column)| {
            let key = match rules[place].and_then(|rule| rule.feed.as_ref()) {
                _ if column.generated || column.kind == ColumnType::Unsupported => return None,
                Some(ColumnFeed::Constant(_) | ColumnFeed::Path(_)) => return None,
                Some(ColumnFeed::FieldName(name)) => name,
                // Keys have no order but the one that `source.fields` gives them.
                Some(ColumnFeed::FieldPosition(position)) => {
                    let name = fields.get(position.wrapping_sub(1));
                    name.filter(|name| *name != DROP).unwrap_or(&column.name)
                }
                None if drops_others && listed.fitting(&column.name).is_empty() => return None,
                None => &column.name,
            };
            let verbatim = matches!(column.kind, ColumnType::Json { .. });
            Some(Slot { column: place, key: key.clone(), verbatim })
        });
        Self { slots: slots.collect(), drops_others, table: table.clone() }
    }

    pub fn mapping(&self, job: &Job, file: &str) -> Result<Mapping> {
        // The slots have already done what `fields` and `from` ask for.
        let mut job = job.clone();
        job.source.fields = None;
        job.columns.retain(|rule| {
            matches!(rule.feed, Some(ColumnFeed::Constant(_) | ColumnFeed::Path(_)))
        });
        let name = |slot: &Slot| self.table.columns[slot.column].name.clone();
        Mapping::by_name(&self.table, &job, file, &self.slots.iter().map(name).collect::<Vec<_>>())
    }

    pub fn resolver(&self) -> impl Fn(&str) -> Fate + '_ {
        let keys = Names::new(self.slots.iter().map(|slot| slot.key.as_str()));
        let columns = Names::of_columns(&self.table);
        move |name| {
            let mut slots = keys.fitting(name);
            if name.trim().is_empty() {
                slots = (0..self.slots.len()).filter(|&at| self.slots[at].key == name).collect();
            }
            let key = |slot: &usize| &self.slots[*slot].key;
            let fed_otherwise =
                |column: usize| self.table.columns[column].kind != ColumnType::Unsupported;
            match slots.first() {
                Some(first) if slots.iter().all(|slot| key(slot) == key(first)) => {
                    Fate::Slots(slots)
                }
                None if self.drops_others || columns.find(name).is_some_and(fed_otherwise) => {
                    Fate::Slots(slots)
                }
                _ => Fate::Unknown,
            }
        }
    }

    /// The fault and the help for a key that is [`Fate::Unknown`].
    pub fn explain_unknown(&self, name: &str) -> (String, String) {
        let shown: String = name.chars().take(100).collect();
        let (table, hint) = (&self.table.name, suggestion(&self.table, name));
        let help = format!(
            "{hint}to load it, set `columns.NAME.from = {shown:?}`; to drop it, list the keys to \
             load in `source.fields`, and add \"-\" for all others"
        );
        (format!("the key {shown:?} fits no column of table {table}"), help)
    }
}
