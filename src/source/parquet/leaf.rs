//! A run of one stored column: its values, and the levels that place them in rows.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, FixedLenByteArray, Int96};
use parquet::errors::{ParquetError, Result};

use super::scalar::Stored;

/// What an entry is counted as beside its bytes, decoded or spelled.
const ENTRY_WEIGHT: usize = 16;

/// Each row has one entry or more, and an entry has a value unless it is null or an empty list.
#[derive(Default)]
pub struct Leaf {
    values: Values,
    levels: Levels,
    next_entry: usize,
    next_value: usize,
}

/// Either is empty where the schema allows only level 0.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

/// Only the vector of the column's physical type is used.
#[derive(Default)]
struct Values {
    booleans: Vec<bool>,
    int32: Vec<i32>,
    int64: Vec<i64>,
    int96: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    arrays: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

impl Leaf {
    /// Decodes `rows` more rows, and returns about how many bytes they take.
    pub fn read(&mut self, reader: &mut ColumnReader, rows: usize) -> Result<usize> {
        use ColumnReader::*;
        let (values, levels) = (&mut self.values, &mut self.levels);
        match reader {
            BoolColumnReader(from) => levels.read(from, rows, &mut values.booleans, |_| 0),
            Int32ColumnReader(from) => levels.read(from, rows, &mut values.int32, |_| 0),
            Int64ColumnReader(from) => levels.read(from, rows, &mut values.int64, |_| 0),
            Int96ColumnReader(from) => levels.read(from, rows, &mut values.int96, |_| 0),
            FloatColumnReader(from) => levels.read(from, rows, &mut values.floats, |_| 0),
            DoubleColumnReader(from) => levels.read(from, rows, &mut values.doubles, |_| 0),
            ByteArrayColumnReader(from) => levels.read(from, rows, &mut values.arrays, |v| v.len()),
            FixedLenByteArrayColumnReader(from) => {
                levels.read(from, rows, &mut values.fixed, |value| value.len())
            }
        }
    }

    /// How many of the optional and repeated fields above the next entry are there.
    pub fn definition(&self) -> i16 {
        self.levels.definition.get(self.next_entry).copied().unwrap_or(0)
    }

    /// The depth of the list that the next entry continues, or 0 if it starts a row.
    pub fn repetition(&self) -> i16 {
        self.levels.repetition.get(self.next_entry).copied().unwrap_or(0)
    }

    /// Passes an entry without a value.
    pub fn skip(&mut self) {
        self.next_entry += 1;
    }

    /// Passes an entry with a value. `None` means that levels and values disagree.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Stored<'_>> {
        let (values, at) = (&self.values, self.next_value);
        self.next_entry += 1;
        self.next_value += 1;
        let int96 = |value: &Int96| {
            let words = value.data();
            let nanoseconds = i64::from(words[1]) << 32 | i64::from(words[0]);
            Stored::Int96 { julian_day: words[2].cast_signed(), nanoseconds }
        };
        (values.int64.get(at).copied().map(Stored::Int64))
            .or_else(|| values.arrays.get(at).map(|value| Stored::Bytes(value.data())))
            .or_else(|| values.int32.get(at).copied().map(Stored::Int32))
            .or_else(|| values.doubles.get(at).copied().map(Stored::Double))
            .or_else(|| values.fixed.get(at).map(|value| Stored::Bytes(value.data())))
            .or_else(|| values.floats.get(at).copied().map(Stored::Float))
            .or_else(|| values.booleans.get(at).copied().map(Stored::Boolean))
            .or_else(|| values.int96.get(at).map(int96))
    }

    /// Every entry has been passed, and no more.
    pub fn is_spent(&self) -> bool {
        self.levels.definition.is_empty() || self.next_entry == self.levels.definition.len()
    }
}

/// Fails if a column goes on after the rows that its row group states.
pub fn check_ended(reader: &mut ColumnReader) -> Result<()> {
    match Leaf::default().read(reader, 1) {
        Err(ParquetError::EOF(_)) => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(ParquetError::General("a column has more rows than its row group".to_owned())),
    }
}

impl Levels {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        values: &mut Vec<T::T>,
        bytes: impl Fn(&T::T) -> usize,
    ) -> Result<usize> {
        let before = values.len();
        let (definition, repetition) = (Some(&mut self.definition), Some(&mut self.repetition));
        let (read, _, entries) = reader.read_records(rows, definition, repetition, values)?;
        if read != rows {
            return Err(ParquetError::EOF("a column has fewer rows than its row group".to_owned()));
        }
        Ok(entries * ENTRY_WEIGHT + values[before..].iter().map(bytes).sum::<usize>())
    }
}
