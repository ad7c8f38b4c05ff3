//! Globs, stores and compression to bytes, bytes to splits, and splits to records.

mod delivery;
pub mod header;
mod list;
mod reader;
mod store;
pub mod text;

pub use delivery::{check_checksums, check_delivery};
pub use list::{find, list};
pub use reader::*;
pub use store::{Seekable, SourceFile, Stream, temp_dir, wait_until_still};
