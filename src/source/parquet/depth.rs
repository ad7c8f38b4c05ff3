//! How deep a schema nests, read from the footer's Thrift. The crate would find out by recursion,
//! and a stack that overflows cannot be caught.

/// Types of the compact protocol.
const INT32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// Field numbers: of the schema in the footer, and of the number of children in its elements.
const SCHEMA: u64 = 2;
const CHILDREN: u64 = 5;
/// Of Thrift's own structs, of which the format has a handful.
const MAX_STRUCT_DEPTH: usize = 32;

/// `None` if the footer does not parse, which the crate then explains.
pub fn schema_depth(footer: &[u8]) -> Option<usize> {
    let (mut thrift, mut number) = (Thrift(footer), 0);
    loop {
        match thrift.field(&mut number)?? {
            LIST if number == SCHEMA => break,
            kind => thrift.skip(kind, 0)?,
        }
    }
    // Elements come depth first. Each open group has a count of the children still to come.
    let (mut open, mut deepest) = (Vec::<u64>::new(), 0);
    for _ in 0..thrift.list()?.0 {
        let (mut number, mut children) = (0, 0);
        while let Some(kind) = thrift.field(&mut number)? {
            match (number, kind) {
                (CHILDREN, INT32) => children = thrift.varint()? / 2,
                _ => thrift.skip(kind, 0)?,
            }
        }
        while open.pop_if(|left| *left == 0).is_some() {}
        if let Some(left) = open.last_mut() {
            *left -= 1;
        }
        open.push(children);
        deepest = deepest.max(open.len());
    }
    Some(deepest)
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<u64> {
        let length = self.0.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        let bytes = self.0.split_off(..length)?;
        Some(bytes.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
    }

    /// The type of a struct's next field, if it has one. `number` becomes that field's.
    fn field(&mut self, number: &mut u64) -> Option<Option<u8>> {
        let header = self.byte()?;
        *number = match header >> 4 {
            _ if header & 0xf == 0 => return Some(None),
            0 => self.varint()? / 2,
            step => *number + u64::from(step),
        };
        Some(Some(header & 0xf))
    }

    /// The number of elements, and their type.
    fn list(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() }, header & 0xf))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.varint().map(|_| 0)?,
            7 => 8,
            8 => self.varint()?.try_into().ok()?,
            LIST if depth < MAX_STRUCT_DEPTH => {
                // In a list, a boolean takes a byte.
                let (count, kind) = self.list()?;
                return (0..count).try_for_each(|_| self.skip(kind.max(3), depth + 1));
            }
            STRUCT if depth < MAX_STRUCT_DEPTH => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }
}
