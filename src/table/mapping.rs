//! Which field of a file feeds which column.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// The columns that the file gives, in the table's order.
    pub feeds: Vec<(usize, Feed)>,
    /// How many fields a record has.
    pub fields: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Feed {
    /// From 0.
    Field(usize),
    /// `columns.NAME.value`.
    Constant(String),
    /// What `columns.NAME.from_path` found in the file's name.
    Path(String),
}

impl Mapping {
    pub fn columns(&self) -> impl Iterator<Item = usize> + '_ {
        self.feeds.iter().map(|(column, _)| *column)
    }
}
