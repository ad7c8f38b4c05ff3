//! Reads the load's files on all cores, checks every row, and puts the rows in order.

mod ancestry;
mod ascent;
mod check;
mod fingerprint;
mod layouts;
mod pass;
mod position;
mod reconcile;
mod resume;
mod sieve;
mod windows;

pub use check::{Checked, CheckedFile, Goal, check};
pub use fingerprint::{Survey, heads, survey};
pub use pass::{Input, OpenFile, Pass};
pub use position::{Position, key_for};
pub use reconcile::same_value;
pub use windows::each_row;
