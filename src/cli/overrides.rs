//! `--set`, `--var` and `--shard`, for every command that reads a manifest.

use crate::manifest::{Overrides, Shard};

#[derive(Clone, Default, clap::Args)]
pub struct OverrideArgs {
    /// Override a key of the manifest; strings need no quotes
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Give a value for ${NAME}, ahead of the environment
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub vars: Vec<String>,
    /// Take part I of N of the rows, from 0, beside other machines that take the rest
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(u32, u32)>,
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers
        .filter(|&(index, count)| index < count && count <= 1024)
        .ok_or("expected I/N such as 0/4, with I below N and N at most 1024")
}

impl From<OverrideArgs> for Overrides {
    fn from(OverrideArgs { set, vars, shard }: OverrideArgs) -> Self {
        Self { set, vars, shard: shard.and_then(|(index, count)| Shard::new(index, count)) }
    }
}
