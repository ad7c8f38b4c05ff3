//! Finds where to cut text between records, without looking at fields.

use memchr::{memchr, memrchr};

use super::blocks::Blocks;
use super::{Dialect, Scanner};

/// The length of the whole records and comments with which `text` starts, whatever follows it.
pub fn cut(dialect: &Dialect, text: &[u8]) -> Option<usize> {
    dialect.ending.find(text)?;
    let holds = |byte: Option<u8>| byte.is_some_and(|byte| memchr(byte, text).is_some());
    if let Some(ending) = dialect.single_byte_ending()
        && !holds(dialect.quote)
        && !holds(dialect.escape)
    {
        return memrchr(ending, text).map(|at| at + 1);
    }
    if holds(dialect.comment.first().copied()) {
        // A quote means nothing in a comment, so the start of each line matters.
        let mut scanner = Scanner::new(dialect, text, false);
        while scanner.next_row().is_some() {}
        return Some(scanner.position()).filter(|&length| length > 0);
    }

    // An ending after this may be the start of a longer separator.
    let latest = text.len().checked_sub(dialect.reach())?;
    let mut last = None;
    for block in Blocks::new(dialect, text, 0).take_while(|block| block.base <= latest) {
        let endings = block.endings & u64::MAX >> 63usize.saturating_sub(latest - block.base);
        if endings != 0 {
            last = Some(block.base + endings.ilog2() as usize);
        }
    }
    last.and_then(|at| Some(at + dialect.ending.length_at(&text[at..])?))
}
