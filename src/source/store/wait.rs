//! Waits on a pipe or a store, which an interrupt must end although the other side stays silent.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use super::{carry, joined};
use crate::error::{Blame, Error};

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A signal is meant for the whole process, so one flag serves every job.
static STOP: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Once this flag is set, all reading fails as interrupted.
pub fn stop_reading_on(flag: Arc<AtomicBool>) {
    let _ = STOP.set(flag);
}

pub(super) fn check_stop() -> io::Result<()> {
    if STOP.get().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
        let error = Error::new(Blame::Interrupted, "interrupted");
        return Err(carry(error.help("run the same command again to finish")));
    }
    Ok(())
}

/// Runs `work` in a thread that an interrupt leaves behind, since no blocking call that is
/// portable can be woken.
pub(super) fn unless_stopped<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    check_stop()?;
    let (alive, ended) = mpsc::channel::<()>();
    let worker = thread::Builder::new().name("wait".to_owned()).spawn(move || {
        let _alive = alive;
        work()
    })?;
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        check_stop()?;
    }
    // Ctrl-C also ends the program that feeds a pipe, and what it sent is then not all.
    check_stop()?;
    joined(worker.join())
}
