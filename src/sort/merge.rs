//! Merges sorted runs, in memory or on disk, into one stream.

use std::fs::File;
use std::hint::select_unpredictable;
use std::io::{self, Seek, SeekFrom};
use std::sync::Arc;

use super::block::{self, Bookmark, Entry, Pages};

/// Entries in key order: one block in memory, or a file of them. No block is empty.
#[derive(Clone)]
pub(super) enum Run {
    Memory(Pages),
    Disk { file: Arc<File>, bytes: u64 },
}

/// Where the merge stands in one run.
struct Head {
    /// Let go of at its end.
    run: Option<Run>,
    /// The current block of a run on disk.
    buffer: Vec<u8>,
    bookmark: Bookmark,
    read_so_far: u64,
}

impl Head {
    fn new(run: Run) -> Self {
        let bookmark = match &run {
            Run::Memory(block) => Bookmark::at_start(block),
            Run::Disk { .. } => Bookmark::default(),
        };
        Self { run: Some(run), buffer: Vec::new(), bookmark, read_so_far: 0 }
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        Some(self.bookmark.entry(self.run.as_ref()?.block(&self.buffer)))
    }

    /// Makes sure that an entry is at hand, and returns its lead, or at the end the highest.
    #[inline]
    fn fill(&mut self) -> io::Result<u128> {
        if self.bookmark.is_at_end() {
            self.turn_block()?;
        }
        Ok(self.entry().map_or(u128::MAX, |entry| entry.lead()))
    }

    #[cold]
    fn turn_block(&mut self) -> io::Result<()> {
        match &self.run {
            Some(Run::Disk { file, bytes }) if self.read_so_far < *bytes => {
                (&**file).seek(SeekFrom::Start(self.read_so_far))?;
                block::read(&**file, &mut self.buffer)?;
                self.read_so_far += self.buffer.len() as u64;
                self.bookmark = Bookmark::at_start(&self.buffer);
            }
            _ => self.run = None,
        }
        Ok(())
    }
}

impl Run {
    #[inline]
    fn block<'a>(&'a self, buffer: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Memory(block) => block,
            Self::Disk { .. } => buffer,
        }
    }
}

/// A tournament among the runs. When one moves on, only its own matches are played again.
pub struct Cursor {
    heads: Vec<Head>,
    /// The overall winner, and then the loser of each match. Match `n` is between the winners of
    /// `2n` and `2n + 1`, and the heads follow the matches.
    standings: Vec<Player>,
    /// No other run has a lower lead. Where runs follow one another, that saves every match.
    rivals_from: u128,
}

#[derive(Clone, Copy, Default)]
struct Player {
    lead: u128,
    head: usize,
}

impl Cursor {
    pub(super) fn new(runs: impl IntoIterator<Item = Run>) -> io::Result<Self> {
        let heads: Vec<_> = runs.into_iter().map(Head::new).collect();
        let mut winners = vec![Player::default(); heads.len()];
        let mut cursor = Self { heads, standings: winners.clone(), rivals_from: 0 };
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

    /// Where that entry lies, if it stays there when the cursor moves on.
    #[inline]
    pub fn home(&self) -> Option<&Pages> {
        match &self.heads[self.standings.first()?.head].run {
            Some(Run::Memory(pages)) => Some(pages),
            _ => None,
        }
    }

    pub fn advance(&mut self) -> io::Result<()> {
        let Some(mut winner) = self.standings.first().copied() else { return Ok(()) };
        let head = &mut self.heads[winner.head];
        let Some(run) = &head.run else { return Ok(()) };
        head.bookmark.advance(run.block(&head.buffer));
        winner.lead = head.fill()?;
        if winner.lead >= self.rivals_from {
            let (moved, first) = (winner.head, (self.heads.len() + winner.head) / 2);
            let matches = (0..usize::BITS).map(|round| first >> round).take_while(|&slot| slot > 0);
            for slot in matches.clone() {
                (winner, self.standings[slot]) = self.play(winner, self.standings[slot]);
            }
            let beaten = matches.map(|slot| self.standings[slot].lead);
            self.rivals_from = if winner.head == moved { beaten.min().unwrap_or(0) } else { 0 };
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
