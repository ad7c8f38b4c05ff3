//! The text of a manifest or of a `--set` word, and places in it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::mask::Masked;
use crate::error::Quote;

const LARGEST_FILE_MIB: u64 = 1;
/// How much of a long line is quoted on either side of a fault's start.
const QUOTED_BYTES: usize = 200;

pub struct Document {
    /// `None` for a `--set` word.
    pub file: Option<PathBuf>,
    /// Where its relative paths start.
    pub folder: PathBuf,
    pub text: String,
    masked: OnceCell<Masked>,
}

#[derive(Clone)]
pub struct Place {
    pub document: Rc<Document>,
    pub span: Range<usize>,
}

impl Document {
    pub fn read(path: &Path) -> io::Result<Rc<Self>> {
        Self::new(path, read_text(path)?)
    }

    pub fn new(path: &Path, text: String) -> io::Result<Rc<Self>> {
        let mut folder = std::path::absolute(path)?;
        folder.pop();
        Ok(Rc::new(Self { file: Some(path.to_owned()), folder, text, masked: OnceCell::new() }))
    }

    pub fn from_word(word: &str) -> Rc<Self> {
        let folder = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Rc::new(Self { file: None, folder, text: word.to_owned(), masked: OnceCell::new() })
    }

    pub fn place(self: &Rc<Self>, span: Range<usize>) -> Place {
        Place { document: Rc::clone(self), span }
    }
}

impl Place {
    /// The line on which the place starts, with its secrets masked.
    pub fn quote(&self) -> Quote {
        let document = &self.document;
        let masked = document.masked.get_or_init(|| Masked::new(&document.text));
        let (text, span) = (masked.text.as_str(), masked.span(&self.span));
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |end| start + end);
        let from = line_start.max(text.floor_char_boundary(start.saturating_sub(QUOTED_BYTES)));
        let to = line_end.min(text.floor_char_boundary(start + QUOTED_BYTES));
        let end = text.ceil_char_boundary(span.end).clamp(start, to);
        Quote {
            file: document.file.as_ref().map_or("--set".into(), |file| file.display().to_string()),
            line: 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count() as u64,
            text: text[from..to].to_owned(),
            underline: start - from..end - from,
            label: "here".to_owned(),
        }
    }
}

/// Reads a small file in UTF-8, or in what its byte-order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    let limit = LARGEST_FILE_MIB << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {LARGEST_FILE_MIB} MiB")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not Unicode text; save it as UTF-8")),
    }
}
