//! Tests of the real binary against real servers, a module per topic. `scripts/test` runs them.

mod batch;
mod cells;
mod dialects;
mod docs;
mod formats;
mod init;
mod legacy;
mod rig;
mod runs;
mod shards;
mod stores;
mod support;
mod values;
