//! CHAR, VARCHAR and TEXT columns.

use super::charset::Charset;
use super::{Fault, Help, shown};
use crate::table::{TextLimit, row};

#[derive(Debug)]
pub(super) struct Text {
    pub padded: bool,
    pub charset: Charset,
    charset_name: String,
    pub limit: TextLimit,
}

impl Text {
    pub fn new(limit: TextLimit, padded: bool, charset: &str) -> Self {
        Self { padded, charset: Charset::named(charset), charset_name: charset.to_owned(), limit }
    }

    /// The most ASCII characters that fit.
    pub fn ascii_limit(&self) -> u64 {
        match self.limit {
            TextLimit::Chars(limit) => limit,
            TextLimit::Bytes(limit) => limit / self.charset.ascii_width(),
        }
    }

    pub fn write(&self, text: &str, declared: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
        let text = if self.padded { text.trim_end_matches(' ') } else { text };
        let (length, limit, unit) = self.measure(text)?;
        if length > limit {
            let fits_trimmed = self.measure(text.trim())?.0 <= limit;
            let clause = format!("is too long for {declared}: {length} {unit}, and {limit} fit");
            return Err(Fault::new(clause).help(fits_trimmed.then_some(Help::Trim)));
        }
        row::escape(text.as_bytes(), out);
        Ok(())
    }

    fn measure(&self, text: &str) -> Result<(u64, u64, &'static str), Fault> {
        let bytes = self.charset.length(text).map_err(|lacking| {
            let (code, name) = (u32::from(lacking), &self.charset_name);
            let lacking = shown(lacking.to_string().as_bytes());
            Fault::new(format!("has {lacking} (U+{code:04X}), which character set {name} lacks"))
        })?;
        Ok(match self.limit {
            TextLimit::Chars(limit) => (text.chars().count() as u64, limit, "characters"),
            TextLimit::Bytes(limit) => (bytes, limit, "bytes"),
        })
    }
}
