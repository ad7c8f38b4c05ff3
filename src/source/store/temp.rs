//! Temporary files, for input that can be read only once or only in order.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::wait::unless_stopped;
use super::{Bytes, carry, local};
use crate::error::{Error, Result};
use crate::manifest::Job;

/// Disk space that a spool leaves to others.
const RESERVE: u64 = 64 << 20;
const COPY_SIZE: usize = 1 << 20;
const TEMP_DIR_HELP: &str = "set load.temp_dir to a folder on a disk with room";

/// The folder for temporary files: `load.temp_dir`, or else a usual one that is not in memory.
/// It is chosen only when needed, since most loads need none.
#[derive(Clone, Debug, Default)]
pub struct TempDir(Option<Arc<Path>>);

impl TempDir {
    pub fn of(job: &Job) -> Self {
        Self(job.load.temp_dir.as_deref().map(Arc::from))
    }

    pub fn path(&self) -> Result<PathBuf> {
        if let Some(chosen) = &self.0 {
            let usable = std::fs::create_dir_all(chosen).and_then(|()| try_writing(chosen));
            return usable.map(|()| chosen.to_path_buf()).map_err(|why| cannot_write(chosen, why));
        }
        let cache = std::env::home_dir().map(|home| home.join(".cache"));
        first_on_disk([std::env::temp_dir(), "/var/tmp".into()].into_iter().chain(cache))
    }
}

fn first_on_disk(folders: impl IntoIterator<Item = PathBuf>) -> Result<PathBuf> {
    let usable = |folder: &PathBuf| !is_in_memory(folder) && try_writing(folder).is_ok();
    folders.into_iter().find(usable).ok_or_else(|| {
        Error::system("every usual temporary folder is read-only or in memory").help(TEMP_DIR_HELP)
    })
}

fn try_writing(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder).map(drop)
}

#[cfg(target_os = "linux")]
fn is_in_memory(folder: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(folder).is_ok_and(|found| matches!(found.f_type as u32, TMPFS | RAMFS))
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}

fn cannot_write(folder: &Path, why: io::Error) -> Error {
    Error::system(format!("cannot write a temporary file in {}: {why}", folder.display()))
        .help(TEMP_DIR_HELP)
}

/// A copy in a file without a name, which vanishes even after a kill.
#[derive(Debug)]
pub struct Spool {
    file: File,
    size: u64,
}

impl Spool {
    pub fn fill(mut input: impl Read, temp_dir: &TempDir) -> io::Result<Self> {
        let folder = temp_dir.path().map_err(carry)?;
        let failed = |why| carry(cannot_write(&folder, why));
        let mut spool = Self { file: tempfile::tempfile_in(&folder).map_err(failed)?, size: 0 };
        let mut buffer = Vec::with_capacity(COPY_SIZE);
        while input.by_ref().take(COPY_SIZE as u64).read_to_end(&mut buffer)? > 0 {
            if spool.size > 0 && fs4::available_space(&folder).is_ok_and(|free| free < RESERVE) {
                return Err(failed(io::ErrorKind::StorageFull.into()));
            }
            spool.file.write_all(&buffer).map_err(failed)?;
            spool.size += buffer.len() as u64;
            buffer.clear();
        }
        Ok(spool)
    }

    /// All of standard input. Every call gives the same bytes.
    pub fn of_stdin(temp_dir: &TempDir) -> io::Result<Arc<Self>> {
        static STDIN: Mutex<Option<Arc<Spool>>> = Mutex::new(None);
        let mut kept = STDIN.lock();
        if let Some(spool) = &*kept {
            return Ok(spool.clone());
        }
        let temp_dir = temp_dir.clone();
        let spool = unless_stopped(move || Self::fill(io::stdin().lock(), &temp_dir))?;
        Ok(kept.insert(Arc::new(spool)).clone())
    }

    /// All that a named pipe gives. It is not read again while an earlier spool of it is in use.
    pub fn of_pipe(path: &Path, temp_dir: &TempDir) -> io::Result<Arc<Self>> {
        static PIPES: Mutex<Vec<(PathBuf, Weak<Spool>)>> = Mutex::new(Vec::new());
        let in_use =
            PIPES.lock().iter().filter(|pipe| pipe.0 == path).find_map(|pipe| pipe.1.upgrade());
        if let Some(spool) = in_use {
            return Ok(spool);
        }
        let (pipe, temp_dir) = (path.to_owned(), temp_dir.clone());
        let spool = Arc::new(unless_stopped(move || Self::fill(File::open(pipe)?, &temp_dir))?);
        PIPES.lock().push((path.to_owned(), Arc::downgrade(&spool)));
        Ok(spool)
    }
}

impl Bytes for Spool {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        local::read_exact_at(&self.file, buffer, offset)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn folders_in_memory_and_missing_ones_are_passed_over() {
        let on_disk = std::env::current_exe().unwrap().parent().unwrap().to_owned();
        let unfit = [PathBuf::from("/dev/shm"), on_disk.join("missing")];
        assert!(first_on_disk(unfit.clone()).unwrap_err().help.unwrap().contains("load.temp_dir"));
        assert_eq!(first_on_disk(unfit.into_iter().chain([on_disk.clone()])).unwrap(), on_disk);
    }
}
