//! How many fields a row may have, and which rows are empty.

use super::syntax::Dialect;
use crate::table::{Field, FieldKind, Refusal};

/// The delimiters that spreadsheets write, and that are tried if the manifest gives none.
pub const USUAL_DELIMITERS: [u8; 4] = *b",;|\t";

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// How many fields the mapping expects.
    pub fields: usize,
    /// The most that a row may have. Those past `fields` must be empty.
    pub most: usize,
    /// Rows end in a delimiter, so one that seems to end in an empty field is a field short.
    pub trailing: bool,
}

impl Shape {
    /// `header` is how many fields the header has, named or not. The first row that fits says
    /// whether there is a trailing delimiter, and the header does if that row leaves it open.
    pub fn new<'a>(
        fields: usize,
        header: usize,
        mut rows: impl Iterator<Item = &'a [Field]>,
    ) -> Self {
        let shape = Self { fields, most: header.max(fields + 1), trailing: false };
        let first = rows.find(|row| shape.fits(row));
        let trailing = first.is_some_and(|row| row.len() > fields)
            || header > fields && first.is_none_or(ends_in_delimiter);
        Self { trailing, ..shape }
    }

    #[inline]
    pub fn fits(&self, row: &[Field]) -> bool {
        match row.get(self.fields..) {
            None => false,
            Some([]) => !(self.trailing && ends_in_delimiter(row)),
            Some(surplus) => row.len() <= self.most && surplus.iter().all(is_empty),
        }
    }

    /// For a row that does not fit.
    pub fn refusal(&self, row: &[Field], spans_lines: bool) -> Refusal {
        let expected = self.fields;
        let trailing = ends_in_delimiter(row) && (self.trailing || row.len() > expected + 1);
        let count = row.len() - usize::from(trailing);
        let mut reason = format!("the row has {count} field{}", if count == 1 { "" } else { "s" });
        if trailing {
            reason.push_str(" and a trailing delimiter");
        }
        reason.push_str(&format!(", not {expected}"));
        if spans_lines {
            reason.push_str("; it runs over several lines");
        }
        let (field, help) = if count > expected {
            let first = row[expected..].iter().position(|field| !is_empty(field)).unwrap_or(0);
            let help = "quote a value that holds the delimiter, or check `source.delimiter`; \
                        `source.fields` can name a file's fields, and drop one with \"-\"";
            (Some(expected + first), help)
        } else {
            let help = "check `source.delimiter`; `source.fields` can name a file's fields, and \
                        `source.skip_lines` or `source.comment` skip lines that are not rows";
            (None, help)
        };
        Refusal { field, column: None, reason, help: Some(help.to_owned()) }
    }
}

fn is_empty(field: &Field) -> bool {
    field.start == field.end && field.kind == FieldKind::Bare
}

fn ends_in_delimiter(row: &[Field]) -> bool {
    matches!(row, [_, .., last] if is_empty(last))
}

/// Whether a line holds only spaces and, if a spreadsheet could have written it, delimiters.
/// From a database, a line of delimiters is a row of empty values.
#[inline]
pub fn is_blank(dialect: &Dialect, line: &[u8]) -> bool {
    line.iter().all(|&byte| {
        if dialect.delimiter.contains(&byte) {
            dialect.escape.is_none()
                && dialect.delimiter.len() == 1
                && USUAL_DELIMITERS.contains(&byte)
        } else {
            byte == b' ' || byte == b'\t'
        }
    })
}
