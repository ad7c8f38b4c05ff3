//! loadrun's own parser files, compiled without the rest of it: they stay private there, and a
//! build here takes seconds.

#[path = "../../src/source/text/lines.rs"]
pub mod lines;
#[path = "../../src/source/delimited/syntax/reference.rs"]
pub mod reference;
#[path = "../../src/source/delimited/syntax/mod.rs"]
mod syntax;
#[path = "../../src/table/record.rs"]
pub mod table;

pub use syntax::*;

mod source {
    pub use crate::lines as text;
}
