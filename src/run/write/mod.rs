//! Writes the checked rows: one thread cuts them into units, and a pool of writers commits them.
//!
//! Writers work side by side on disjoint ranges, but commit in order. So what is loaded is always
//! the start of the load, and everything after a bad row can be mended freely. A server that
//! can undo nothing takes the way of `vetted` instead.

mod pace;
mod pool;
mod sender;
mod turns;
mod unit;
mod vetted;

pub use pool::{Writing, Written};
