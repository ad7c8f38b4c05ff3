//! Loads big files into a database table: exact, exactly once, and fast untuned.
//!
//! Data flows down this list, and no module imports one below it.
//!
//! | module | job |
//! |---|---|
//! | [`error`] | what went wrong, and whose fault it is |
//! | [`manifest`] | TOML to a validated job |
//! | [`table`] | columns, types and keys as plain data; field to value |
//! | [`source`] | files to splits to records |
//! | [`sort`] | key order in bounded memory |
//! | [`target`] | what a database can do, and the SQL for it |
//! | [`run`] | the plan, the ledger, the writers and the rejects |
//! | [`legacy`] | old scripts and flags to a job |

pub mod cli;
pub mod error;
pub mod legacy;
pub mod manifest;
pub mod run;
pub mod sort;
pub mod source;
pub mod table;
pub mod target;
