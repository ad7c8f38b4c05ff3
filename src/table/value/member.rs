//! ENUM and SET columns, which take names and never positions.

use std::collections::HashMap;

use super::{Fault, Help, shown};
use crate::table::row;

/// Members that a message lists.
const LISTED: usize = 8;

#[derive(Debug)]
pub(super) struct Members {
    names: Vec<String>,
    exact: HashMap<String, usize>,
    /// In lower case. Empty if case matters.
    folded: HashMap<String, usize>,
}

impl Members {
    pub fn new(names: &[String], ignores_case: bool) -> Self {
        // In reverse, so that the first of two equal names wins, as on the server.
        let numbered = || names.iter().enumerate().rev();
        let exact = numbered().map(|(at, name)| (name.clone(), at)).collect();
        let folded =
            numbered().filter(|_| ignores_case).map(|(at, name)| (name.to_lowercase(), at));
        Self { names: names.to_vec(), exact, folded: folded.collect() }
    }

    pub fn write_one(&self, text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
        let member = self.find(text).ok_or_else(|| {
            let help = self.find(text.trim()).map(|_| Help::Trim);
            Fault::new(format!("is not one of {}", self.list())).help(help)
        })?;
        row::escape(self.names[member].as_bytes(), out);
        Ok(())
    }

    pub fn write_set(&self, text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
        // A SET has at most 64 members.
        let mut chosen = 0_u64;
        for name in text.split(',').filter(|_| !text.is_empty()) {
            let member = self.find(name).or_else(|| self.find(name.trim())).ok_or_else(|| {
                let name = shown(name.as_bytes());
                Fault::new(format!("has {name}, which is not one of {}", self.list()))
            })?;
            chosen |= 1 << member;
        }
        let names = self.names.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1);
        for (count, (_, name)) in names.enumerate() {
            if count > 0 {
                out.push(b',');
            }
            row::escape(name.as_bytes(), out);
        }
        Ok(())
    }

    /// As with CHAR, trailing spaces are no part of a name.
    fn find(&self, name: &str) -> Option<usize> {
        let exact = self.exact.get(name);
        let name = name.trim_end_matches(' ');
        exact
            .or_else(|| self.exact.get(name))
            .or_else(|| self.folded.get(&name.to_lowercase()))
            .copied()
    }

    fn list(&self) -> String {
        let listed: Vec<_> = self.names.iter().take(LISTED).map(|n| shown(n.as_bytes())).collect();
        match self.names.len() - listed.len() {
            0 => listed.join(", "),
            more => format!("{} and {more} more", listed.join(", ")),
        }
    }
}
