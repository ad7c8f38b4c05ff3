//! Makers of input.

use std::io::Write;

/// `template` `count` times over, with `{n}` as 1, 2, …
pub fn numbered(count: usize, template: &str) -> String {
    (1..=count).map(|n| template.replace("{n}", &n.to_string())).collect()
}

/// `text` in the encoding with this WHATWG label.
pub fn encoded(label: &str, text: &str) -> Vec<u8> {
    let (bytes, _, lossy) =
        encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text);
    assert!(!lossy, "{label} lacks a character of the text");
    bytes.into_owned()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Numbers that depend on the seed alone, on every machine.
pub struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.drawn += 1;
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&self.drawn.to_le_bytes(), self.seed);
        (hash % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
