//! `[server]`: how a cluster reads the source itself.

use schemars::JsonSchema;
use serde::Deserialize;

/// Kinds of URL that only a cluster can read.
pub const CLUSTER_SCHEMES: [&str; 2] = ["maxcompute", "gsfs"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// Where the cluster reaches the object store or MaxCompute. Default: the vendor's address for
    /// the region.
    #[schemars(length(min = 1))]
    pub endpoint: Option<String>,
}

impl super::SourcePath {
    pub fn is_for_cluster(&self) -> bool {
        self.spelled.split_once("://").is_some_and(|(scheme, _)| CLUSTER_SCHEMES.contains(&scheme))
    }
}
