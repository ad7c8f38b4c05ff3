//! Runs a job: what is new, whether it is sound, and getting it into the table exactly once.
//!
//! | step | module |
//! |---|---|
//! | connect, lock the job, read the table's definition | `context`, `link` |
//! | compare the files with what the ledger records | `ledger`, `select` |
//! | read and check every row, and put the rows in order | `input` |
//! | choose the method, the writers and the strategy | `plan` |
//! | write units, each in one transaction with its ledger entry | `write` |
//! | the whole sequence for a job, and for one load | `job`, `load`, `vet`, `upkeep` |
//! | several jobs, in the order of their foreign keys | `batch` |

mod account;
pub mod batch;
mod context;
mod in_place;
mod input;
mod job;
mod ledger;
mod link;
mod load;
mod plan;
mod progress;
mod rejects;
mod remote;
mod report;
mod select;
mod shards;
mod skew;
mod staging;
mod status;
mod upkeep;
mod verify;
mod vet;
mod write;

pub use context::Options;
pub use job::run;
pub use progress::{Note, Phase, Progress, Snapshot};
pub use report::{FileReport, FileStatus, Report, Status, counted};
pub use status::{JobStatus, status};
pub use verify::{Difference, Verdict, verify};
