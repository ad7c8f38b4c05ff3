//! "Did you mean".

/// The candidate that `word` most likely misspells, if any is close.
pub fn closest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = word.to_lowercase();
    let most_edits = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(word.len()) <= most_edits)
        .map(|candidate| {
            (strsim::osa_distance(&word, &candidate.as_ref().to_lowercase()), candidate)
        })
        .filter(|&(edits, _)| edits <= most_edits && edits < word.len())
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}

pub fn did_you_mean(candidate: impl AsRef<str>) -> String {
    format!("did you mean `{}`?", candidate.as_ref())
}
