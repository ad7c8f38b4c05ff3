//! Merges sorted runs, in memory or on disk, into one stream.

use std::fs::File;
use std::hint::select_unpredictable;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use super::batch::{Entry, HEADER};

/// The cache lines of an entry and of the next one's key.
const LOOK_AHEAD: [usize; 4] = [64, 128, 192, 256];

#[derive(Clone)]
pub(super) enum Run {
    Memory(Arc<MmapMut>),
    Disk { file: Arc<File>, bytes: u64 },
}

/// Where the merge stands in one run.
struct Head {
    /// Let go of at its end.
    run: Option<Run>,
    /// What has been read of a run on disk.
    buffer: Vec<u8>,
    at: usize,
    read_so_far: u64,
    read_size: usize,
}

impl Head {
    fn rest(&self) -> &[u8] {
        match &self.run {
            Some(Run::Memory(bytes)) => &bytes[self.at..],
            Some(Run::Disk { .. }) => &self.buffer[self.at..],
            None => &[],
        }
    }

    fn entry(&self) -> Option<Entry<'_>> {
        self.run.is_some().then(|| Entry::at(self.rest()))
    }

    /// Makes sure that a whole entry is at hand, and returns its lead, or at the end the highest.
    fn fill(&mut self) -> io::Result<u128> {
        loop {
            let rest = self.rest();
            let needed = Entry::size_at(rest).unwrap_or(HEADER);
            if rest.len() >= needed {
                // The processor cannot follow hundreds of runs by itself.
                LOOK_AHEAD.into_iter().for_each(|distance| prefetch_index(rest, distance));
                return Ok(Entry::at(rest).lead());
            }
            if !self.read(needed)? {
                self.run = None;
                return Ok(u128::MAX);
            }
        }
    }

    /// Says whether the run had any more.
    fn read(&mut self, needed: usize) -> io::Result<bool> {
        let Some(Run::Disk { file, .. }) = &self.run else { return Ok(false) };
        let (mut file, buffer) = (&**file, &mut self.buffer);
        buffer.drain(..std::mem::take(&mut self.at));
        let wanted = needed.max(self.read_size) - buffer.len();
        // One huge entry must not leave a huge buffer behind.
        buffer.shrink_to(self.read_size);
        buffer.reserve_exact(wanted);
        file.seek(SeekFrom::Start(self.read_so_far))?;
        let count = file.take(wanted as u64).read_to_end(buffer)?;
        self.read_so_far += count as u64;
        if count == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(count > 0)
    }
}

/// A tournament among the runs. When one moves on, only its own matches are played again.
pub struct Cursor {
    heads: Vec<Head>,
    /// The overall winner, and then the loser of each match. Match `n` is between the winners of
    /// `2n` and `2n + 1`, and the heads follow the matches.
    standings: Vec<Player>,
}

#[derive(Clone, Copy, Default)]
struct Player {
    lead: u128,
    head: usize,
}

impl Cursor {
    pub(super) fn new(runs: impl IntoIterator<Item = Run>, read_size: usize) -> io::Result<Self> {
        let head =
            |run| Head { run: Some(run), buffer: Vec::new(), at: 0, read_so_far: 0, read_size };
        let heads: Vec<_> = runs.into_iter().map(head).collect();
        let mut winners = vec![Player::default(); heads.len()];
        let mut cursor = Self { heads, standings: winners.clone() };
        for head in 0..cursor.heads.len() {
            winners.push(Player { lead: cursor.heads[head].fill()?, head });
        }
        for slot in (1..cursor.heads.len()).rev() {
            (winners[slot], cursor.standings[slot]) =
                cursor.play(winners[2 * slot], winners[2 * slot + 1]);
        }
        if let Some(&winner) = winners.get(1) {
            cursor.standings[0] = winner;
        }
        Ok(cursor)
    }

    /// The entry with the lowest key that has not been passed.
    #[inline]
    pub fn peek(&self) -> Option<Entry<'_>> {
        self.heads[self.standings.first()?.head].entry()
    }

    pub fn advance(&mut self) -> io::Result<()> {
        let Some(mut winner) = self.standings.first().copied() else { return Ok(()) };
        let head = &mut self.heads[winner.head];
        head.at += Entry::size_at(head.rest()).unwrap_or(0);
        winner.lead = head.fill()?;
        let mut slot = (self.heads.len() + winner.head) / 2;
        while slot > 0 {
            (winner, self.standings[slot]) = self.play(winner, self.standings[slot]);
            slot /= 2;
        }
        self.standings[0] = winner;
        Ok(())
    }

    /// The winner and the loser.
    #[inline(always)]
    fn play(&self, a: Player, b: Player) -> (Player, Player) {
        let a_wins = if a.lead == b.lead { self.breaks_tie(a, b) } else { a.lead < b.lead };
        (select_unpredictable(a_wins, a, b), select_unpredictable(a_wins, b, a))
    }

    #[inline(never)]
    fn breaks_tie(&self, a: Player, b: Player) -> bool {
        match (self.heads[a.head].entry(), self.heads[b.head].entry()) {
            (Some(a), Some(b)) => a.key < b.key,
            (a, _) => a.is_some(),
        }
    }
}
