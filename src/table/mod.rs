//! Columns, types and keys as plain data, and how a field becomes a value.

mod definition;
mod mapping;
mod record;
pub mod row;

pub use definition::*;
pub use mapping::*;
pub use record::*;
