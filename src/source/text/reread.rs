//! Reads a file again, for the line numbers and original bytes that the first reading skips.

use encoding_rs::Encoding;

use super::{LEAST_READ, LineEnding, Text};
use crate::error::{Error, Result};
use crate::source::SourceFile;

/// One pass forward: offsets must not fall from call to call.
pub struct Reread {
    text: Text,
    ending: LineEnding,
    line: u64,
}

pub struct Passage {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// As in the file.
    pub bytes: Vec<u8>,
    /// As [`Text`] gives it.
    pub decoded: Vec<u8>,
}

impl Reread {
    pub fn open(
        file: &SourceFile,
        encoding: Option<&'static Encoding>,
        ending: LineEnding,
    ) -> Result<Self> {
        Ok(Self { text: Text::start(file, encoding, true)?, ending, line: 1 })
    }

    /// The file's bytes before `offset`, with the byte-order mark. Call it first.
    pub fn preamble(&mut self, offset: u64) -> Result<Vec<u8>> {
        let mut preamble = self.text.byte_order_mark.clone();
        self.pass(offset, |bytes| preamble.extend_from_slice(bytes))?;
        Ok(preamble)
    }

    pub fn line_at(&mut self, offset: u64) -> Result<u64> {
        self.pass(offset, |_| ())?;
        Ok(self.line)
    }

    /// The record at `offset`. `length` finds its end, as the `look` of [`Text::search`] does.
    pub fn passage(
        &mut self,
        offset: u64,
        length: impl FnMut(&[u8], bool) -> Option<usize>,
    ) -> Result<Passage> {
        let line = self.line_at(offset)?;
        let length = self.text.search(512, length)?.ok_or_else(|| self.lost())?;
        let decoded = self.text.peek(length)?.0.to_vec();
        let mut bytes = Vec::new();
        self.pass(offset + length as u64, |piece| bytes.extend_from_slice(piece))?;
        Ok(Passage { line, bytes, decoded })
    }

    /// Moves on to `offset`, and shows `visit` the original bytes on the way.
    fn pass(&mut self, offset: u64, mut visit: impl FnMut(&[u8])) -> Result<()> {
        while self.text.offset != offset {
            let distance = offset.checked_sub(self.text.offset).ok_or_else(|| self.lost())?;
            let step = distance.min(LEAST_READ as u64) as usize;
            let as_written = self.text.original.is_none();
            let (window, _) = self.text.peek(step + self.ending.reach() - 1)?;
            if window.len() < step {
                return Err(self.lost());
            }
            self.line += self.ending.count(window, step) as u64;
            if as_written {
                visit(&window[..step]);
            }
            self.text.advance(step);
            if let Some(original) = &mut self.text.original {
                visit(original.until(self.text.offset));
            }
        }
        Ok(())
    }

    fn lost(&self) -> Error {
        Error::input(format!("{}: a row is no longer where it was read", self.text.file.name))
    }
}
