//! Lets writers commit in the order of their units.
//!
//! A writer that waits for its turn holds locks, and the server cannot see what it waits for. So
//! when any writer meets a lock, those that wait give way, and units go one by one for a while.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Result};

/// A transaction is not left idle for longer, or the server would end its session.
const MAX_WAIT: Duration = Duration::from_secs(40);

pub struct Turns {
    lanes: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The unit whose turn it is.
    next: u64,
    /// How many units have been sent.
    sent: u64,
    /// Until this unit has its turn, no unit starts before its own.
    single_until: u64,
    contentions: u32,
    failure: Option<Error>,
}

impl State {
    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn is_single(&self) -> bool {
        self.next < self.single_until
    }
}

impl Turns {
    /// At most `lanes` units are being sent at a time.
    pub fn new(lanes: usize) -> Self {
        Self { lanes: lanes as u64, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn wait_to_start(&self, unit: u64, waits_for_turn: bool) -> Result<()> {
        let must_wait =
            |state: &State| waits_for_turn || state.is_single() || unit >= state.sent + self.lanes;
        let mut state = self.state.lock();
        while state.check().map(|()| state.next != unit && must_wait(&state))? {
            self.changed.wait(&mut state);
        }
        Ok(())
    }

    /// Frees a unit's lane, once.
    pub fn sent(&self) {
        self.state.lock().sent += 1;
        self.changed.notify_all();
    }

    /// Waits until the first `count` units are committed.
    pub fn wait_for_units(&self, count: u64) -> Result<()> {
        let mut state = self.state.lock();
        while state.check().map(|()| state.next < count)? {
            self.changed.wait(&mut state);
        }
        Ok(())
    }

    /// `false` if the unit must roll back, and start again in its turn.
    pub fn wait_to_commit(&self, unit: u64) -> Result<bool> {
        let (mut state, deadline) = (self.state.lock(), Instant::now() + MAX_WAIT);
        while state.check().map(|()| state.next != unit)? {
            if state.is_single() || self.changed.wait_until(&mut state, deadline).timed_out() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn committed(&self) {
        self.state.lock().next += 1;
        self.changed.notify_all();
    }

    /// Each time it happens, units go one by one for twice as long.
    pub fn contended(&self) {
        let mut state = self.state.lock();
        if !state.is_single() {
            state.contentions += 1;
            state.single_until = state.next + (2 << state.contentions.min(20));
            self.changed.notify_all();
        }
    }

    /// Ends every wait. The first failure is the one that counts.
    pub fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.changed.notify_all();
    }

    pub fn check(&self) -> Result<()> {
        self.state.lock().check()
    }
}
