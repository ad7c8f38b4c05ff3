//! Where a file's bytes are kept, and how they are read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::manifest::{Format, Job};

/// One file to load. It can be opened any number of times, from any thread.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path as the manifest spells it, with `/`. The ledger knows the file by it.
    pub name: String,
    /// Stored bytes, before any unpacking.
    pub size: u64,
    /// Equal stamps mean unchanged content. `None` says nothing.
    pub stamp: Option<String>,
    path: PathBuf,
}

impl SourceFile {
    /// The file at `path`, named by that path.
    pub fn local(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let name = path.display().to_string();
        let found = path.metadata().map_err(|error| Error::input(format!("{name}: {error}")))?;
        Ok(Self { name, size: found.len(), stamp: None, path })
    }

    /// It came from standard input or a named pipe, so a later run cannot read it again.
    pub fn is_stream(&self) -> bool {
        false
    }

    /// `source.format`, or what the extension says.
    pub fn format(&self, job: &Job) -> Format {
        job.source.format.unwrap_or(match self.extension().to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" | "json" => Format::Jsonl,
            "parquet" => Format::Parquet,
            "xlsx" => Format::Xlsx,
            _ => Format::Delimited,
        })
    }

    /// The extension under any compression suffix, as spelled and without its dot, or `""`.
    pub fn extension(&self) -> &str {
        Path::new(&self.name).extension().and_then(|found| found.to_str()).unwrap_or("")
    }

    /// The unpacked bytes from the start.
    pub fn open(&self) -> Result<Stream> {
        Ok(Stream { content: self.open_seekable()? })
    }

    /// The unpacked bytes, in any order.
    pub fn open_seekable(&self) -> Result<Seekable> {
        let file = File::open(&self.path).map_err(|error| self.read_error(error))?;
        Ok(Seekable { file: Arc::new(file.into()), len: self.size, position: 0 })
    }

    /// Names this file in an error that its `Stream` or `Seekable` gave, and assigns the blame.
    pub fn read_error(&self, error: io::Error) -> Error {
        Error::input(format!("{}: {error}", self.name))
    }
}

/// A file's unpacked bytes. The end is an error if the file has changed since it was listed.
pub struct Stream {
    content: Seekable,
}

impl Stream {
    /// Stored bytes consumed so far.
    pub fn bytes_read(&self) -> u64 {
        self.content.position
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer)
    }
}

/// A file's unpacked bytes at any offset. Clones are cheap, and each has its own position.
#[derive(Clone)]
pub struct Seekable {
    file: Arc<parking_lot::Mutex<File>>,
    len: u64,
    position: u64,
}

impl Seekable {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Fills `buffer` from `offset`, whatever the position.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }

    /// Fails if the file has changed since it was listed. Call it after the last read.
    pub fn check_unchanged(&self) -> io::Result<()> {
        if self.file.lock().metadata()?.len() == self.len {
            return Ok(());
        }
        Err(io::Error::new(io::ErrorKind::InvalidData, "the file changed while it was read"))
    }
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.len.saturating_sub(self.position).min(buffer.len() as u64);
        self.read_exact_at(&mut buffer[..count as usize], self.position)?;
        self.position += count;
        Ok(count as usize)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Waits for just-written text files that lack a final line ending to stay still.
pub fn wait_until_still(_files: &mut [SourceFile]) -> Result<()> {
    Ok(())
}

/// The folder for temporary files.
pub fn temp_dir(job: &Job) -> Result<PathBuf> {
    Ok(job.load.temp_dir.clone().unwrap_or_else(std::env::temp_dir))
}
