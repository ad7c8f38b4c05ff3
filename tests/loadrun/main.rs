//! Tests of the real binary against real servers, a module per topic. `scripts/test` runs them.

mod batch;
mod cells;
mod columns;
mod conformance;
mod cron;
mod dialects;
mod docs;
mod dumps;
mod faults;
mod formats;
mod init;
mod legacy;
mod live;
mod modes;
mod oceanbase;
mod rejects;
mod resume;
mod rig;
mod runs;
mod shards;
mod sources;
mod stores;
mod support;
mod values;
mod verify;
