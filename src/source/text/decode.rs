//! Other encodings to UTF-8, and a stretch of that UTF-8 back to the bytes it came from.

use encoding_rs::{DecoderResult, Encoding};

/// Stands for a malformed sequence. It is never valid UTF-8, so only its own row is refused.
const MALFORMED: u8 = 0xFF;
/// More than any decoder writes for one step.
const STEP: usize = 32;

pub struct Decoder {
    inner: encoding_rs::Decoder,
    room: Box<[u8]>,
}

impl Decoder {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self { inner: encoding.new_decoder_without_bom_handling(), room: vec![0; 1 << 15].into() }
    }

    pub fn decode(&mut self, mut input: &[u8], last: bool, output: &mut Vec<u8>) {
        loop {
            let (result, read, written) = self.step(input, last, usize::MAX);
            output.extend_from_slice(&self.room[..written]);
            input = &input[read..];
            if result == DecoderResult::InputEmpty {
                return;
            }
        }
    }

    /// Writes at most `most` bytes to `room`. Returns why it stopped, and bytes read and written.
    fn step(&mut self, input: &[u8], last: bool, most: usize) -> (DecoderResult, usize, usize) {
        let most = most.min(self.room.len()) - 1;
        let (result, read, mut written) =
            self.inner.decode_to_utf8_without_replacement(input, &mut self.room[..most], last);
        if let DecoderResult::Malformed(..) = result {
            self.room[written] = MALFORMED;
            written += 1;
        }
        (result, read, written)
    }
}

/// Keeps the encoded bytes, and decodes them a second time to learn where an offset falls.
pub struct Original {
    decoder: Decoder,
    bytes: Vec<u8>,
    /// The bytes before this are used up, and decode to `offset` bytes.
    head: usize,
    offset: u64,
}

impl Original {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self { decoder: Decoder::new(encoding), bytes: Vec::new(), head: 0, offset: 0 }
    }

    pub fn append(&mut self, encoded: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.head));
        self.bytes.extend_from_slice(encoded);
    }

    /// The bytes from the last call's offset up to this one.
    pub fn until(&mut self, offset: u64) -> &[u8] {
        let start = self.head;
        // After a malformed sequence a decoder may hold a character that it has read.
        let mut holding = false;
        while self.offset < offset && self.head < self.bytes.len() {
            let missing = usize::try_from(offset - self.offset).unwrap_or(usize::MAX);
            let rest = &self.bytes[self.head..];
            let (result, read, written) = match missing.checked_sub(STEP) {
                Some(most) if most >= STEP => self.decoder.step(rest, false, most),
                _ => self.decoder.step(&rest[..usize::from(!holding)], false, STEP),
            };
            holding = result != DecoderResult::InputEmpty;
            self.head += read;
            self.offset += written as u64;
        }
        &self.bytes[start..self.head]
    }
}
