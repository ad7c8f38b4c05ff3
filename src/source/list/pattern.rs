//! Globs, matched a name at a time, so that a walk enters only the folders that can match.

use glob::MatchOptions;

use crate::source::file::is_clutter;

/// What matches a folder also matches everything in it.
#[derive(Debug)]
pub struct Pattern(Vec<Segment>);

#[derive(Debug)]
struct Segment {
    text: String,
    /// `None` if the text matches only itself.
    glob: Option<glob::Pattern>,
}

/// The segments that the next name may match. One past the last is a match.
#[derive(Clone, Debug)]
pub struct Progress<'a> {
    pattern: &'a Pattern,
    next: Vec<usize>,
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Brackets are common in real names, so a path with only those is first tried as it stands.
pub fn may_be_literal(text: &str) -> bool {
    !text.contains(['*', '?'])
}

impl Segment {
    fn new(text: &str) -> Self {
        let mut simple = text.to_owned();
        while simple.contains("**") {
            simple = simple.replace("**", "*");
        }
        let glob = has_wildcard(text).then(|| glob::Pattern::new(&simple).ok()).flatten();
        Self { text: text.to_owned(), glob }
    }

    fn is_any_depth(&self) -> bool {
        self.text == "**"
    }

    fn matches(&self, name: &str) -> bool {
        let options = MatchOptions { case_sensitive: !cfg!(windows), ..MatchOptions::new() };
        self.text == name || self.glob.as_ref().is_some_and(|glob| glob.matches_with(name, options))
    }
}

impl Pattern {
    pub fn new<'a>(segments: impl IntoIterator<Item = &'a str>) -> Self {
        Self(segments.into_iter().map(Segment::new).collect())
    }

    /// The same pattern, below a folder whose name is not a glob.
    pub fn under<'a>(self, folder: impl IntoIterator<Item = &'a str>) -> Self {
        let literal = |text: &str| Segment { text: text.to_owned(), glob: None };
        Self(folder.into_iter().map(literal).chain(self.0).collect())
    }

    pub fn start(&self) -> Progress<'_> {
        Progress::new(self, [0])
    }

    /// Whether the pattern matches `path`, or a folder that it is in. Clutter is not special.
    pub fn covers(&self, path: &str) -> bool {
        path.split('/').fold(self.start(), |progress, name| progress.step(name, true)).is_match()
    }
}

impl<'a> Progress<'a> {
    fn new(pattern: &'a Pattern, reached: impl IntoIterator<Item = usize>) -> Self {
        let mut next = Vec::new();
        for at in reached {
            let skippable = pattern.0[at..].iter().take_while(|s| s.is_any_depth()).count();
            next.extend(at..=at + skippable);
        }
        next.sort_unstable();
        next.dedup();
        Self { pattern, next }
    }

    /// Goes on to a file or folder, unless that cannot lead to a match.
    pub fn enter(&self, name: &str) -> Option<Self> {
        Some(self.step(name, !is_clutter(name))).filter(|progress| !progress.next.is_empty())
    }

    fn step(&self, name: &str, wildcards_match: bool) -> Self {
        let reached = self.next.iter().filter_map(|&at| match self.pattern.0.get(at) {
            Some(segment) if segment.text == name && !segment.is_any_depth() => Some(at + 1),
            _ if !wildcards_match => None,
            Some(segment) if !segment.is_any_depth() => segment.matches(name).then_some(at + 1),
            _ => Some(at),
        });
        Self::new(self.pattern, reached)
    }

    pub fn is_match(&self) -> bool {
        self.next.contains(&self.pattern.0.len())
    }

    /// Whether matches may lie at any depth below.
    pub fn is_deep(&self) -> bool {
        self.next.iter().any(|&at| self.pattern.0.get(at).is_none_or(Segment::is_any_depth))
    }

    /// What the next name must start with.
    pub fn stem(&self) -> &'a str {
        match self.next[..] {
            [at] if at < self.pattern.0.len() => {
                self.pattern.0[at].text.split(['*', '?', '[']).next().unwrap_or_default()
            }
            _ => "",
        }
    }
}
