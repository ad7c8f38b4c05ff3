//! A last row without a line ending may be only half written.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Seekable, SourceFile};
use crate::error::{Error, Result};
use crate::manifest::Format;
use crate::source::compression::{Codec, HEAD};
use crate::source::store::{LocalFile, Stored};

const STILL_FOR: Duration = Duration::from_secs(1);
const MOST_WAITS: usize = 5;

/// Waits until each just-written text file that lacks a final line ending has been still for a
/// second, and brings its size and stamp up to date. All files share each wait.
pub fn wait_until_still(files: &mut [SourceFile]) -> Result<()> {
    wait_with(files, STILL_FOR, std::thread::sleep)
}

pub(super) fn wait_with(
    files: &mut [SourceFile],
    still_for: Duration,
    mut sleep: impl FnMut(Duration),
) -> Result<()> {
    let time_to_wait = |file: &SourceFile| {
        on_disk(file).map_or(Duration::ZERO, |local| still_for.saturating_sub(local.age()))
    };
    let mut watched = Vec::new();
    for file in files.iter_mut().filter(|file| time_to_wait(file) > Duration::ZERO) {
        // One that has changed since it was listed is being written, whatever it ends with.
        if refresh(file)? || may_end_mid_row(file).unwrap_or(true) {
            watched.push(file);
        }
    }
    for _ in 0..MOST_WAITS {
        let Some(wait) = watched.iter().map(|file| time_to_wait(file)).max() else { break };
        sleep(wait);
        for file in std::mem::take(&mut watched) {
            if refresh(file)? {
                watched.push(file);
            }
        }
    }
    match watched.first() {
        None => Ok(()),
        Some(file) => Err(Error::input(format!("{}: the file is still being written", file.name))
            .help("run the job again once it is complete, or have it written as NAME.part first")),
    }
}

fn on_disk(file: &SourceFile) -> Option<&LocalFile> {
    match &file.delivered.stored {
        Stored::Local(local) if file.member.is_none() => Some(local),
        _ => None,
    }
}

/// Looks at the file again, and says whether it has changed.
fn refresh(file: &mut SourceFile) -> Result<bool> {
    let Some(before) = on_disk(file) else { return Ok(false) };
    let now = before.refreshed().map_err(|error| file.read_error(error))?;
    let changed = !now.same_version(before);
    Arc::make_mut(&mut file.delivered).stored = Stored::Local(now);
    file.measure();
    Ok(changed)
}

/// Other formats, and compressed files, know their own end.
fn may_end_mid_row(file: &SourceFile) -> io::Result<bool> {
    let bytes = Seekable::new(file.delivered.stored.open()?);
    let is_text = matches!(file.own_format(), Format::Delimited | Format::Jsonl)
        && Codec::of(&bytes.head(HEAD)?).is_none();
    // The second is UTF-16.
    Ok(is_text && !matches!(bytes.tail(2)?[..], [.., b'\n' | b'\r'] | [b'\n' | b'\r', 0]))
}
