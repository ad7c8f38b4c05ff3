//! Paths as text: a name is what the manifest spells, and a location is absolute.

use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR, Path};

use crate::manifest::SourcePath;
use crate::source::store::object::ObjectUrl;

/// The slashes that a local path starts with, and its names. Backslashes part names on every
/// system, so that a manifest from Windows works, unless a file really has them in its name.
pub fn local_segments(path: &SourcePath) -> (String, Vec<String>) {
    let mut spelled = path.spelled.clone();
    if spelled.contains('\\') && (cfg!(windows) || !path.base.join(&spelled).exists()) {
        spelled = spelled.replace('\\', "/");
    }
    let names = spelled.trim_start_matches('/');
    let segments = names.split('/').filter(|name| !matches!(*name, "" | "."));
    (spelled[..spelled.len() - names.len()].to_owned(), segments.map(str::to_owned).collect())
}

pub fn local_name(path: &SourcePath) -> String {
    let (root, segments) = local_segments(path);
    root + &segments.join("/")
}

pub fn locate(path: &SourcePath) -> String {
    if let Some(url) = ObjectUrl::parse(&path.spelled) {
        return url.name_of(url.key);
    }
    locate_path(&path.base.join(local_name(path)))
}

pub fn locate_path(path: &Path) -> String {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let text = text_of(path.as_os_str()).replace(MAIN_SEPARATOR, "/");
    let (root, rest) = text.split_once('/').unwrap_or((&text, ""));
    resolve(root, rest)
}

/// The location of `path` as seen from `folder`.
pub fn resolve(folder: &str, path: &str) -> String {
    let mut location = folder.to_owned();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => location.truncate(location.rfind('/').unwrap_or(location.len())),
            name => location.extend(["/", name]),
        }
    }
    location
}

pub fn join(folder: &str, name: &str) -> String {
    let slash = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{slash}{name}")
}

/// Bytes that are not UTF-8 become `%E9` and the like, so that two names stay two.
pub fn text_of(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(
            chunk.invalid().iter().map(|&byte| percent_encoding::percent_encode_byte(byte)),
        );
    }
    text
}
