//! Which field of a file feeds which column.

#[cfg(test)]
pub mod fixture;
mod names;
#[cfg(test)]
mod tests;

use names::aliases;
pub(crate) use names::{DROP, Names, suggestion};
pub use names::{check_rules, column_rules, known_names, loose_chars, loose_name};

use super::{Column, Table};
use crate::error::{Error, Result};
use crate::manifest::{ColumnFeed, Job, Mode};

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
    /// For a file that names its fields.
    ///
    /// `source.fields` renames and drops them, if it has as many names and the file gives no
    /// column another place.
    pub fn by_name(table: &Table, job: &Job, file: &str, names: &[String]) -> Result<Self> {
        let mapper = Mapper::new(table, job, file);
        match &job.source.fields {
            Some(fields) if mapper.renames(fields, names) => mapper.by_fields(fields),
            _ => mapper.by_name(&names.iter().map(|name| Some(&**name)).collect::<Vec<_>>()),
        }
    }

    /// For a file whose records have this many fields, in the order of `source.fields` or else of
    /// the table.
    pub fn by_position(table: &Table, job: &Job, file: &str, fields: usize) -> Result<Self> {
        let mapper = Mapper::new(table, job, file);
        match &job.source.fields {
            Some(names) if names.len() == fields => mapper.by_fields(names),
            Some(names) => Err(Error::input(format!(
                "{file} has {fields} fields, but `source.fields` names {}",
                names.len()
            ))
            .help("name every field in `source.fields`; \"-\" drops one")),
            None => mapper.by_position(fields),
        }
    }

    /// How many fields a file without a header has if it leaves nothing out.
    pub fn full_width(table: &Table, job: &Job) -> usize {
        let mapper = Mapper::new(table, job, "");
        let placed = mapper.claimed_fields();
        let in_order =
            (mapper.in_order().len() + placed.len()).max(placed.last().map_or(0, |last| last + 1));
        job.source.fields.as_ref().map_or(in_order, Vec::len)
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> + '_ {
        self.feeds.iter().map(|(column, _)| *column)
    }

    /// The fields that feed columns come in the order of those columns.
    pub fn in_table_order(&self) -> bool {
        let field = |(_, feed): &(usize, Feed)| match feed {
            Feed::Field(field) => Some(*field),
            _ => None,
        };
        self.feeds.iter().filter_map(field).is_sorted()
    }
}

struct Mapper<'a> {
    table: &'a Table,
    job: &'a Job,
    file: &'a str,
    columns: Names<'a>,
    /// What the manifest says feeds each column.
    ruled: Vec<Option<&'a ColumnFeed>>,
}

impl<'a> Mapper<'a> {
    fn new(table: &'a Table, job: &'a Job, file: &'a str) -> Self {
        let ruled = column_rules(table, job).into_iter().map(|rule| rule?.feed.as_ref()).collect();
        Self { table, job, file, columns: Names::of_columns(table), ruled }
    }

    fn renames(&self, fields: &[String], header: &[String]) -> bool {
        let agree = |(field, name): (&String, &String)| {
            let column = self.columns.find(name);
            field == DROP || column.is_none() || column == self.columns.find(field)
        };
        fields.len() == header.len() && fields.iter().zip(header).all(agree)
    }

    fn by_fields(&self, fields: &[String]) -> Result<Mapping> {
        let names: Vec<_> = fields.iter().map(|name| (name != DROP).then_some(&**name)).collect();
        self.by_name(&names)
    }

    /// A field without a name is dropped.
    fn by_name(&self, names: &[Option<&str>]) -> Result<Mapping> {
        let file = self.file;
        let fields = Names::new(names.iter().map(|name| name.unwrap_or_default()));
        let mut wanted = self.claimed_fields();
        wanted.extend(aliases(self.job).flat_map(|alias| fields.fitting(alias)));

        let mut taken = vec![None; self.ruled.len()];
        for (field, name) in names.iter().enumerate() {
            let Some(name) = name else { continue };
            match self.columns.fitting(name)[..] {
                [column] if self.takes_own_field(column) => {
                    if let Some(first) = taken[column].replace(field) {
                        return Err(self.named_twice(column, first, field));
                    }
                }
                [_] => {}
                _ if wanted.contains(&field) => {}
                ref fits => return Err(self.unknown_name(name, field, fits)),
            }
        }

        for (column, feed) in self.ruled.iter().enumerate() {
            let Some(ColumnFeed::FieldName(alias)) = feed else { continue };
            match fields.fitting(alias)[..] {
                [field] => taken[column] = Some(field),
                [first, second, ..] => return Err(self.named_twice(column, first, second)),
                [] => {
                    let key = self.key(column, "from");
                    return Err(Error::input(format!("{file} has no field named {alias:?}"))
                        .help(format!("{key} asks for it")));
                }
            }
        }
        self.finish(&taken, names.len())
    }

    fn by_position(&self, fields: usize) -> Result<Mapping> {
        let file = self.file;
        if let Some(alias) = aliases(self.job).next() {
            return Err(Error::input(format!("{file} has no header to name a field {alias:?}"))
                .help("name its fields in `source.fields`, or give `from` a position"));
        }
        let claimed = self.claimed_fields();
        let free: Vec<_> = (0..fields).filter(|field| !claimed.contains(field)).collect();
        let mut columns = self.in_order();
        if columns.len() == free.len() + 1 && fields > 0 {
            columns.retain(|&column| !self.table.columns[column].auto_increment);
        }

        let mut taken = vec![None; self.ruled.len()];
        if columns.len() == free.len() || columns.is_empty() && !claimed.is_empty() {
            columns.iter().zip(free).for_each(|(&column, field)| taken[column] = Some(field));
        } else if claimed.last().is_some_and(|last| last + 1 >= fields) {
            // `from` reaches past fields that nothing wants, so the rest keep their own places.
            let own = (0..self.ruled.len()).filter(|&column| self.has_position(column));
            for (field, column) in own.enumerate().filter(|own| columns.contains(&own.1)) {
                if field >= fields || claimed.contains(&field) {
                    return Err(self.wrong_width(fields));
                }
                taken[column] = Some(field);
            }
        } else {
            return Err(self.wrong_width(fields));
        }
        self.finish(&taken, fields)
    }

    fn takes_own_field(&self, column: usize) -> bool {
        self.ruled[column].is_none() && !self.table.columns[column].generated
    }

    fn has_position(&self, column: usize) -> bool {
        let Column { generated, invisible, .. } = self.table.columns[column];
        let constant =
            matches!(self.ruled[column], Some(ColumnFeed::Constant(_) | ColumnFeed::Path(_)));
        !(generated || invisible || constant)
    }

    /// The columns that take the fields which no rule claims.
    fn in_order(&self) -> Vec<usize> {
        let unruled = (0..self.ruled.len()).filter(|&column| self.ruled[column].is_none());
        unruled.filter(|&column| self.has_position(column)).collect()
    }

    /// The fields that `from` gives by position, from 0 and in order.
    fn claimed_fields(&self) -> Vec<usize> {
        let position = |feed: &Option<&ColumnFeed>| match feed {
            Some(ColumnFeed::FieldPosition(position)) => position.checked_sub(1),
            _ => None,
        };
        let mut fields: Vec<_> = self.ruled.iter().filter_map(position).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    /// Adds what the rules give to the fields that columns have `taken`.
    fn finish(&self, taken: &[Option<usize>], fields: usize) -> Result<Mapping> {
        let file = self.file;
        let mut feeds = Vec::new();
        for (place, column) in self.table.columns.iter().enumerate() {
            let feed = match (self.ruled[place], taken[place]) {
                _ if column.generated => continue,
                (Some(ColumnFeed::Constant(value)), _) => Feed::Constant(value.clone()),
                (Some(ColumnFeed::Path(pattern)), _) => self.path_feed(place, pattern)?,
                (Some(&ColumnFeed::FieldPosition(position)), _) => {
                    if !(1..=fields).contains(&position) {
                        let key = self.key(place, "from");
                        return Err(Error::input(format!(
                            "{file} has {fields} fields, but {key} asks for field {position}"
                        )));
                    }
                    Feed::Field(position - 1)
                }
                (_, Some(field)) => Feed::Field(field),
                // An upsert can still update the rows that the table has.
                _ if !column.is_required() || self.job.load.mode == Mode::Upsert => continue,
                _ => {
                    let (from, value) = (self.key(place, "from"), self.key(place, "value"));
                    return Err(Error::input(format!(
                        "{file} lacks column {}, which is NOT NULL and has no default",
                        column.name
                    ))
                    .help(format!("name its field in {from}, or give it a constant in {value}")));
                }
            };
            feeds.push((place, feed));
        }
        Ok(Mapping { feeds, fields })
    }

    fn path_feed(&self, column: usize, pattern: &regex::Regex) -> Result<Feed> {
        match pattern.captures(self.file).and_then(|found| found.get(1)) {
            Some(group) => Ok(Feed::Path(group.as_str().to_owned())),
            None => {
                let key = self.key(column, "from_path");
                Err(Error::input(format!("the name {} does not match {key}", self.file))
                    .help(format!("the pattern is {pattern}; `source.exclude` leaves a file out")))
            }
        }
    }

    fn key(&self, column: usize, key: &str) -> String {
        format!("`columns.{}.{key}`", self.table.columns[column].name)
    }

    fn unknown_name(&self, name: &str, field: usize, fits: &[usize]) -> Error {
        let (file, table, position) = (self.file, &self.table.name, field + 1);
        let shown: String = name.chars().take(100).collect();
        let (fault, hint) = match fits {
            _ if name.trim().is_empty() => (format!("field {position} has no name"), String::new()),
            [] => {
                (format!("{shown:?} is no column of table {table}"), suggestion(self.table, name))
            }
            _ => (format!("{shown:?} fits several columns of table {table}"), String::new()),
        };
        let from = if name.trim().is_empty() { position.to_string() } else { format!("{shown:?}") };
        Error::input(format!("{file}: {fault}")).help(format!(
            "{hint}to load it, set `columns.NAME.from = {from}`; to drop it, list the file's \
             fields in `source.fields`, with \"-\" in place {position}"
        ))
    }

    fn named_twice(&self, column: usize, first: usize, second: usize) -> Error {
        let (file, name) = (self.file, &self.table.columns[column].name);
        Error::input(format!(
            "{file}: fields {} and {} both name column {name}",
            first + 1,
            second + 1
        ))
        .help("list the file's fields in `source.fields`, with \"-\" for the one to drop")
    }

    fn wrong_width(&self, fields: usize) -> Error {
        let (file, table) = (self.file, &self.table.name);
        let width = Mapping::full_width(self.table, self.job);
        Error::input(format!("{file} has {fields} fields, but table {table} takes {width}"))
            .help("name the file's fields in `source.fields`; \"-\" drops one")
    }
}
