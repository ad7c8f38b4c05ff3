//! Finds the jobs among the files and folders on a command line.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::fault::{Fault, Faults};
use super::layers;
use super::raw::REQUIRED;
use super::tree::Node;

/// The manifests to run, each once: files as given, and a folder's `*.toml` in name order.
///
/// A file that another of them extends, and that is no whole job itself, is left out.
pub fn find(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>, Faults> {
    let mut files = Vec::new();
    let mut faults = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            files.push(path.to_owned());
            continue;
        }
        match manifests_in(path) {
            Ok(found) => files.extend(found),
            Err(error) => faults.push(Fault::in_file(path, format!("{}: {error}", path.display()))),
        }
    }
    if !faults.is_empty() {
        return Err(Faults::new(faults));
    }
    let bases: HashSet<PathBuf> = files.iter().filter_map(|file| base_of(file)).collect();
    let mut seen = HashSet::new();
    files.retain(|file| {
        let identity = layers::identity(file);
        !(bases.contains(&identity) && is_only_a_base(file)) && seen.insert(identity)
    });
    Ok(files)
}

fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let (path, is_hidden) =
            (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        if !is_hidden && layers::has_toml_extension(&path) && !path.is_dir() {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(io::Error::other(
            "the folder holds no manifest (*.toml), and its subfolders are not searched; \
             name the folder that does, or write one with `loadrun init FILE`",
        ));
    }
    files.sort();
    Ok(files)
}

fn base_of(file: &Path) -> Option<PathBuf> {
    // A pipe can be read only once.
    let document = file.is_file().then(|| Document::read(file))?.ok()?;
    layers::base_of(file, &Node::parse(&document).ok()?).map(|base| layers::identity(&base))
}

/// A file whose chain is broken counts as a job, so that its fault is reported.
fn is_only_a_base(file: &Path) -> bool {
    layers::merge(file, None, &[], &mut Vec::new())
        .is_some_and(|merged| merged.is_whole && REQUIRED.iter().any(|key| merged.root.lacks(key)))
}
