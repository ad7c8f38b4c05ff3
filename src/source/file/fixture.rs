//! A folder of files and a job that reads it, for tests.

use std::io::{Cursor, Read, Write};
use std::path::PathBuf;

use zip::CompressionMethod;

use crate::error::Result;
use crate::manifest::{self, Job, Overrides};
use crate::source::{SourceFile, list};

/// Its own name is full of glob characters, which must mean nothing.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Each file holds its own name and a line ending.
    pub fn with(names: &[&str]) -> Self {
        let folder = Self(tempfile::Builder::new().prefix("jobs [1]").tempdir().unwrap());
        for name in names {
            folder.write(name, format!("{name}\n"));
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn append(&self, name: &str, more: &str) {
        let mut file = std::fs::File::options().append(true).open(self.path(name)).unwrap();
        file.write_all(more.as_bytes()).unwrap();
    }

    /// `keys` go in the manifest's `[source]`.
    pub fn job(&self, keys: &str) -> Job {
        let target = "[target]\nurl = 'mysql://nobody@localhost/none'\ntable = 't'";
        let path = self.write("job.toml", format!("{target}\n[source]\n{keys}"));
        manifest::load(path, &Overrides::default()).unwrap().job
    }

    pub fn list(&self, keys: &str) -> Result<Vec<SourceFile>> {
        list(&self.job(keys))
    }

    pub fn names(&self, keys: &str) -> Vec<String> {
        self.list(keys).unwrap().into_iter().map(|file| file.name).collect()
    }
}

pub fn content(file: &SourceFile) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.open()?.read_to_end(&mut bytes).map_err(|error| file.read_error(error))?;
    Ok(bytes)
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(plain).unwrap();
    packer.finish().unwrap()
}

pub fn zip(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        archive.start_file(*name, options).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
