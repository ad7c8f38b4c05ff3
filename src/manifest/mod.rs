//! TOML to a validated [`Job`].

mod job;

pub use job::*;
