//! Globs, stores and compression to bytes, bytes to splits, and splits to records.

mod reader;

pub use reader::*;
