//! `--set` and `--var`, for every command that reads a manifest.

use crate::manifest::Overrides;

#[derive(Clone, Default, clap::Args)]
pub struct OverrideArgs {
    /// Override a key of the manifest; strings need no quotes
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Give a value for ${NAME}, ahead of the environment
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub vars: Vec<String>,
}

impl From<OverrideArgs> for Overrides {
    fn from(OverrideArgs { set, vars }: OverrideArgs) -> Self {
        Self { set, vars }
    }
}
