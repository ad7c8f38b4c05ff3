//! Checked rows on their way to the server.

use std::ops::Range;

use crate::sort::Pages;

/// Once this many bytes have come from one stretch of memory, the rest of it is not copied.
const WORTH_BORROWING: usize = 4 << 10;

#[derive(Default)]
pub struct Rows {
    /// Where each row would end if all stood end to end.
    ends: Vec<usize>,
    pieces: Vec<Piece>,
    copied: Vec<u8>,
    /// The addresses of the latest rows that were offered side by side.
    streak: Range<usize>,
}

/// Whole rows that do stand end to end.
struct Piece {
    /// Where it would start, like `ends`.
    start: usize,
    /// `None` for rows that were copied.
    home: Option<Pages>,
    within: Range<usize>,
}

impl Rows {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { copied: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn push(&mut self, row: &[u8]) {
        self.add(None, self.copied.len(), row.len());
        self.copied.extend_from_slice(row);
    }

    /// Adds a row that lies in `home`, and may keep that instead of a copy.
    pub fn push_from(&mut self, home: &Pages, row: &[u8]) {
        let address = row.as_ptr().addr();
        if address != self.streak.end {
            self.streak = address..address;
        }
        let borrows = self.streak.len() >= WORTH_BORROWING;
        self.streak.end += row.len();
        match borrows {
            true => self.add(Some(home), address - home.as_ptr().addr(), row.len()),
            false => self.push(row),
        }
    }

    fn add(&mut self, home: Option<&Pages>, at: usize, length: usize) {
        let (start, identity) = (self.size(), |home: Option<&Pages>| home.map(Pages::as_ptr));
        self.ends.push(start + length);
        match self.pieces.last_mut() {
            Some(last)
                if last.within.end == at && identity(last.home.as_ref()) == identity(home) =>
            {
                last.within.end += length;
            }
            _ => self.pieces.push(Piece { start, home: home.cloned(), within: at..at + length }),
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn size(&self) -> usize {
        self.start_of(self.len())
    }

    pub fn size_of(&self, rows: Range<usize>) -> usize {
        self.start_of(rows.end) - self.start_of(rows.start)
    }

    fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub fn get(&self, row: usize) -> &[u8] {
        self.stretches(row..row + 1).next().unwrap_or_default()
    }

    /// Quicker than a `get` for each.
    #[inline]
    pub fn each(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> + Clone {
        let (mut stretches, mut rest) = (self.stretches(rows.clone()), &[][..]);
        let mut start = self.start_of(rows.start);
        self.ends[rows].iter().map(move |&end| {
            if rest.is_empty() {
                rest = stretches.next().unwrap_or_default();
            }
            let length = end - std::mem::replace(&mut start, end);
            rest.split_off(..length).expect("a stretch has whole rows")
        })
    }

    /// Some rows, in as few stretches of whole rows as they lie in.
    #[inline]
    pub fn stretches(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> + Clone {
        let (start, end) = (self.start_of(rows.start), self.start_of(rows.end));
        let first = self.pieces.partition_point(|piece| piece.start <= start).saturating_sub(1);
        self.pieces[first..].iter().take_while(move |piece| piece.start < end).map(move |piece| {
            let home = piece.home.as_ref().map_or(&self.copied[..], |home| home);
            let bytes = &home[piece.within.clone()];
            &bytes[start.saturating_sub(piece.start)..bytes.len().min(end - piece.start)]
        })
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    const ROW: usize = 100;

    fn home(seed: u64) -> Pages {
        let mut pages = MmapMut::map_anon(200 * ROW).unwrap();
        fastrand::Rng::with_seed(seed).fill(&mut pages);
        pages.into()
    }

    #[test]
    fn rows_come_back_as_they_were_given_wherever_they_lie() {
        let (homes, mut random) = ([home(1), home(2)], fastrand::Rng::with_seed(3));
        let (mut rows, mut given) = (Rows::default(), Vec::new());
        for _ in 0..60 {
            let (home, first) = (&homes[random.usize(..2)], random.usize(..100));
            for row in home.chunks(ROW).skip(first).take(random.usize(..100)) {
                if random.u8(..50) == 0 {
                    rows.push(row)
                } else {
                    rows.push_from(home, row)
                }
                given.push(row);
            }
        }
        assert!(given.iter().enumerate().all(|(index, row)| rows.get(index) == *row));
        for _ in 0..200 {
            let start = random.usize(..given.len());
            let range = start..random.usize(start..=given.len());
            let stretches: Vec<_> = rows.stretches(range.clone()).collect();
            assert!(stretches.iter().all(|stretch| stretch.len() % ROW == 0));
            assert_eq!(stretches.concat(), given[range.clone()].concat());
            assert_eq!(rows.each(range.clone()).collect::<Vec<_>>(), given[range.clone()]);
            assert_eq!(rows.size_of(range.clone()), range.len() * ROW);
        }
    }

    #[test]
    fn only_a_long_stretch_keeps_its_home() {
        let (home, mut rows) = (home(1), Rows::default());
        home.chunks(ROW).step_by(2).for_each(|row| rows.push_from(&home, row));
        assert_eq!((Pages::strong_count(&home), rows.copied.len()), (1, 100 * ROW));
        home.chunks(ROW).for_each(|row| rows.push_from(&home, row));
        assert_eq!((Pages::strong_count(&home), rows.copied.len()), (2, 141 * ROW));
    }
}
