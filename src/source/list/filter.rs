//! What a job leaves out: its `source.exclude`, and loadrun's own files.

use std::path::{Path, PathBuf};

use super::location::{local_name, local_segments, locate, locate_path};
use super::pattern::Pattern;
use crate::manifest::{Job, SourcePath};
use crate::source::store::object::ObjectUrl;

#[derive(Default)]
pub struct Filter {
    /// Patterns without a `/`, which match a name in any folder.
    names: Vec<Pattern>,
    locations: Vec<Pattern>,
    /// With links resolved.
    own_paths: Vec<PathBuf>,
    checksum_list: Option<String>,
}

impl Filter {
    pub fn of(job: &Job) -> Self {
        let checksums = job.source.checksums.as_ref();
        let checksum_path = checksums.map(|list| list.base.join(local_name(list)));
        let own = (job.own_files.iter().chain([&job.errors.reject_dir]))
            .chain(&job.load.done_file)
            .chain(&checksum_path);
        let excluded = job.source.exclude.iter();
        let names = excluded.clone().map(|path| path.spelled.trim_end_matches('/'));
        Self {
            names: names.filter(|name| !name.contains('/')).map(|n| Pattern::new([n])).collect(),
            locations: excluded.map(anchored).collect(),
            own_paths: own.filter_map(|path| path.canonicalize().ok()).collect(),
            checksum_list: checksums.map(locate),
        }
    }

    /// Whether the file or folder at `location` is left out.
    pub fn excludes(&self, location: &str) -> bool {
        self.excludes_name(location.rsplit('/').next().unwrap_or_default())
            || self.locations.iter().any(|pattern| pattern.covers(location))
    }

    /// The same, for a `path` of several names that no walk has been through.
    pub fn excludes_within(&self, location: &str, path: &str) -> bool {
        self.excludes(location) || path.split('/').any(|name| self.excludes_name(name))
    }

    fn excludes_name(&self, name: &str) -> bool {
        self.names.iter().any(|pattern| pattern.covers(name))
    }

    pub fn is_own_path(&self, real_path: &Path) -> bool {
        self.own_paths.iter().any(|own| real_path.starts_with(own))
    }

    pub fn is_checksum_list(&self, location: &str) -> bool {
        self.checksum_list.as_deref() == Some(location)
    }
}

fn anchored(path: &SourcePath) -> Pattern {
    if let Some(url) = ObjectUrl::parse(&path.spelled) {
        return Pattern::new(url.name_of(url.key).trim_end_matches('/').split('/'));
    }
    let (root, segments) = local_segments(path);
    let climbs = segments.iter().rposition(|segment| segment == "..").map_or(0, |last| last + 1);
    let folder = locate_path(&path.base.join(root + &segments[..climbs].join("/")));
    Pattern::new(segments[climbs..].iter().map(String::as_str))
        .under(folder.trim_end_matches('/').split('/'))
}
