//! Natural order: `part2` before `part10`, the same on every system and in every locale.

use std::cmp::Ordering;

pub fn natural(left: &str, right: &str) -> Ordering {
    let folders = |path| str::split(path, '/').map(Name);
    folders(left).cmp(folders(right))
}

#[derive(PartialEq, Eq)]
struct Name<'a>(&'a str);

impl Name<'_> {
    /// A run of digits sorts where `0` would, and then by its value. Letter case is ignored.
    fn pieces(&self) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let runs = self.0.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| match run[0] {
            b'0'..=b'9' => {
                let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', digits.len(), digits)
            }
            byte => (byte.to_ascii_lowercase(), 0, &run[..0]),
        })
    }
}

impl Ord for Name<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        self.pieces().cmp(other.pieces()).then_with(|| self.0.cmp(other.0))
    }
}

impl PartialOrd for Name<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_sort_by_value_and_folders_stay_together() {
        let sorted =
            ["A/2", "a/1", "a.csv", "a02", "a2", "a10", "a99999999999999999999999", "B", "c", "é"];
        for (at, left) in sorted.iter().enumerate() {
            for (other, right) in sorted.iter().enumerate() {
                assert_eq!(super::natural(left, right), at.cmp(&other), "{left} {right}");
            }
        }
    }
}
