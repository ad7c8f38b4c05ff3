//! OceanBase's `LOAD DATA LOCAL`, plain or as a direct load. Both commit as they go.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use mysql::LocalInfileHandler;
use mysql::prelude::Queryable;

use crate::error::{Error, Result};
use crate::table::{ColumnType, Table, row};
use crate::target::mysql::describe::Definition;
use crate::target::mysql::session::MySqlSession;
use crate::target::mysql::sql::{self, Wrap};
use crate::target::mysql::write::{Answer, has_default};
use crate::target::{Conflict, Destination, Outcome, Rows, Written};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Plain,
    Direct,
}

/// A tenant's `default_load_mode` must not turn a plain load into a direct one.
const PLAIN: &str = "no_direct";
/// So that the server numbers the rows in their order.
const PLAIN_IN_ORDER: &str = "no_direct parallel(1)";
/// Sorted by the server, with no bad row allowed. A `full` load would rewrite the table each time.
const DIRECT: &str = "direct(true, 0, 'inc') parallel(4)";

/// The length of a time without its fraction.
const WHOLE_SECONDS: usize = "2000-01-01 00:00:00".len();

fn refusal(method: &str, reason: &str) -> Error {
    Error::manifest(format!("load.method = \"{method}\" cannot be used: {reason}"))
        .help("leave load.method out, and loadrun uses INSERT in transactions")
}

impl Stream {
    /// No row may go in by another statement.
    pub fn is_exclusive(self) -> bool {
        self == Self::Direct
    }

    /// Refuses a table from which a plain load would drop rows and still count them, or for which
    /// a direct load would quietly become a plain one.
    pub(in crate::target::mysql) fn admit(
        self,
        table: &Table,
        definition: &Definition,
        has_triggers: bool,
    ) -> Result<()> {
        let has_item = |start: &str, part: &str| {
            definition.items().any(|item| item.starts_with(start) && item.contains(part))
        };
        let has_index = |is_so: &dyn Fn(&str) -> bool| {
            definition.items().any(|item| !item.starts_with('`') && is_so(item))
        };
        let has_partitions = |kind: &str| definition.0.contains(&format!("partition by {kind}"));
        let is_direct = self == Self::Direct;
        let needs_expression = |kind: &ColumnType| {
            matches!(kind, ColumnType::Binary { .. } | ColumnType::Bit { .. } | ColumnType::Year)
        };
        let mut names = table.columns.iter().map(|column| &column.name).chain([&table.name]);
        let has_backtick = names.any(|name| name.contains('`'));
        let obstacles = [
            ("a trigger", has_triggers),
            ("a foreign key", has_item("CONSTRAINT ", " FOREIGN KEY (")),
            ("a CHECK constraint", has_item("CONSTRAINT ", " CHECK (")),
            ("a generated column", table.columns.iter().any(|column| column.generated)),
            (
                "range or list partitions",
                !is_direct && ["range", "list"].into_iter().any(has_partitions),
            ),
            // The server writes them into INSERTs of its own without escapes.
            ("a ` in a name", !is_direct && has_backtick),
            ("a unique index", is_direct && has_item("UNIQUE KEY ", "")),
            (
                "an index that is not a plain local one on whole columns",
                is_direct && has_index(&|item| !is_plain(item)),
            ),
            (
                "a binary, BIT or YEAR column",
                is_direct && table.columns.iter().any(|column| needs_expression(&column.kind)),
            ),
        ];
        obstacles.iter().find(|(_, is_there)| *is_there).map_or(Ok(()), |(what, _)| {
            let method = if is_direct { "direct" } else { "load_data" };
            Err(refusal(method, &format!("{} has {what}", table.name)))
        })
    }
}

/// An index on a prefix or an expression stands on a hidden generated column.
fn is_plain(index: &str) -> bool {
    index.starts_with("PRIMARY KEY ")
        || index.starts_with("KEY ")
            && index.matches('(').count() == 1
            && index.split(' ').any(|word| word == "LOCAL")
}

impl MySqlSession {
    pub(in crate::target::mysql) fn stream(
        &mut self,
        stream: Stream,
        to: Destination<'_>,
        rows: &Arc<Rows>,
        range: Range<usize>,
        offset: i32,
    ) -> Outcome<Written> {
        if to.conflict != Conflict::Refuse || has_default(rows, range.clone()) {
            let reason = "a row must be merged, or has an empty field that asks for a default";
            return match stream {
                Stream::Plain => self.insert(to, rows, range, offset),
                Stream::Direct => Err(refusal("direct", reason).into()),
            };
        }
        let columns = to.columns.iter().map(|&column| &to.description.table.columns[column]);
        let (mut fields, mut assignments, mut shifts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, column) in columns.enumerate() {
            let (name, wrap) = (sql::name(&column.name), Wrap::storing(column, 0));
            if wrap.is_needed() {
                assignments.push(format!("{name} = {}", wrap.around(&format!("@field{index}"))));
            }
            fields.push(if wrap.is_needed() { format!("@field{index}") } else { name });
            shifts.push(if let ColumnType::Timestamp { .. } = column.kind { offset } else { 0 });
        }
        let numbers_rows = to.description.table.columns.iter().any(|column| column.auto_increment);
        let statement = format!(
            "LOAD DATA /*+ {} */ LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET utf8mb4 ({}){}{}",
            match stream {
                Stream::Direct => DIRECT,
                Stream::Plain if numbers_rows => PLAIN_IN_ORDER,
                Stream::Plain => PLAIN,
            },
            self.qualified(to.table),
            fields.join(", "),
            if assignments.is_empty() { "" } else { " SET " },
            assignments.join(", "),
        );
        let count = range.len();
        if self.rehearse(&format!("{statement} /* {count} rows */")) {
            return Ok(Written { rows: count, skipped: 0 });
        }
        let rows = rows.clone();
        let handler = LocalInfileHandler::new(move |_, out| {
            range.clone().try_for_each(|index| write_row(out, rows.get(index), &shifts))
        });
        let answer = self.call(|connection| {
            connection.set_local_infile_handler(Some(handler));
            let sent = connection.query_drop(&statement);
            connection.set_local_infile_handler(None);
            sent.and_then(|()| Answer::of(connection))
        });
        answer?.accept(count, Conflict::Refuse)
    }
}

/// Every cell ends in a tab, since the server takes an empty last field for a missing one. Instants
/// are moved to the session's zone here, since a direct load has no expressions.
fn write_row(out: &mut impl Write, row: &[u8], shifts: &[i32]) -> std::io::Result<()> {
    for (mut cell, &shift) in row::cells(row).zip(shifts) {
        if shift != 0
            && let Some((time, fraction)) = cell.split_at_checked(WHOLE_SECONDS)
        {
            let time = String::from_utf8_lossy(time).parse::<DateTime>();
            let time =
                time.and_then(|time| time.checked_add(SignedDuration::from_secs(shift.into())));
            write!(out, "{}", time.map_err(std::io::Error::other)?.strftime("%F %T"))?;
            cell = fraction;
        }
        out.write_all(cell)?;
        out.write_all(b"\t")?;
    }
    out.write_all(b"\n")
}
