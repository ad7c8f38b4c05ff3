//! Which characters a column's character set has, and how many bytes they take.

use encoding_rs::{EncoderResult, Encoding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Utf8mb4,
    Utf8mb3,
    Ascii,
    Ucs2,
    Utf16,
    Utf32,
    /// The nearest web encoding, and the characters that the server has beyond it.
    Legacy(&'static Encoding, &'static [(char, char)]),
    /// Left to the server to check.
    Other,
}

impl Charset {
    pub fn named(name: &str) -> Self {
        match name {
            "utf8mb4" => Self::Utf8mb4,
            "utf8mb3" | "utf8" => Self::Utf8mb3,
            "ascii" => Self::Ascii,
            "ucs2" => Self::Ucs2,
            "utf16" | "utf16le" => Self::Utf16,
            "utf32" => Self::Utf32,
            "latin1" => Self::Legacy(encoding_rs::WINDOWS_1252, &[]),
            _ => Self::Other,
        }
    }

    pub fn ascii_width(self) -> u64 {
        match self {
            Self::Ucs2 | Self::Utf16 => 2,
            Self::Utf32 => 4,
            _ => 1,
        }
    }

    /// The bytes that the text takes, never overstated, or the first character that is lacking.
    pub fn length(self, text: &str) -> Result<u64, char> {
        if self == Self::Utf8mb4 {
            return Ok(text.len() as u64);
        }
        if text.is_ascii() {
            return Ok(text.len() as u64 * self.ascii_width());
        }
        text.chars().map(|c| self.width(c).map(|width| width as u64).ok_or(c)).sum()
    }

    fn width(self, c: char) -> Option<usize> {
        let is_basic = c.len_utf16() == 1;
        match self {
            Self::Utf8mb4 => Some(c.len_utf8()),
            Self::Utf8mb3 => is_basic.then_some(c.len_utf8()),
            Self::Ascii => c.is_ascii().then_some(1),
            Self::Ucs2 => is_basic.then_some(2),
            Self::Utf16 => Some(2 * c.len_utf16()),
            Self::Utf32 => Some(4),
            Self::Legacy(..) if c.is_ascii() => Some(1),
            Self::Legacy(encoding, beyond) => encoded_width(encoding, c).or_else(|| {
                beyond.iter().any(|&(low, high)| (low..=high).contains(&c)).then_some(1)
            }),
            Self::Other => Some(1),
        }
    }
}

fn encoded_width(encoding: &'static Encoding, c: char) -> Option<usize> {
    let (mut utf8, mut encoded) = ([0; 4], [0; 8]);
    let (result, _, width) = encoding.new_encoder().encode_from_utf8_without_replacement(
        c.encode_utf8(&mut utf8),
        &mut encoded,
        true,
    );
    (result == EncoderResult::InputEmpty).then_some(width)
}
