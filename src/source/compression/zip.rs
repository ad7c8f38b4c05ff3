//! A zip's members, each of which can be read on its own.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::{BUFFER, Codec, checked, damaged, explain};
use crate::error::Error;
use crate::source::Seekable;
use crate::source::store::{Sequential, carry};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const CENTRAL_HEADER: &[u8] = b"PK\x01\x02";
const END_OF_DIRECTORY: &[u8] = b"PK\x05\x06";

pub fn is_zip(head: &[u8]) -> bool {
    head.starts_with(LOCAL_HEADER) || head.starts_with(END_OF_DIRECTORY)
}

pub enum Contents {
    /// An Office document, which is one file and no archive.
    Workbook,
    Members(Vec<Member>),
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Its path in the archive, with `/`.
    pub name: String,
    pub packed_size: u64,
    header_start: u64,
    size: u64,
    crc: u32,
    method: CompressionMethod,
    encrypted: bool,
}

pub fn contents(bytes: &Seekable) -> io::Result<Contents> {
    let archive = ZipArchive::new(BufReader::new(bytes.clone())).map_err(from_zip)?;
    // The directory that was found belongs to a zip stored inside this one, whose own is lost.
    if archive.offset() != 0 {
        return Err(damaged("zip", "its directory is missing"));
    }
    if archive.has_duplicate_names() {
        return Err(carry(Error::input("two members of the zip archive have the same name")));
    }
    let has = |name| archive.index_for_name(name).is_some();
    if has("[Content_Types].xml") {
        return Ok(Contents::Workbook);
    }
    if has("mimetype") && has("content.xml") {
        let refusal = Error::input("this is an OpenDocument file, which loadrun does not read");
        return Err(carry(refusal.help("save it as .xlsx or .csv")));
    }

    let mut members = Vec::new();
    let mut directory_end = archive.central_directory_start();
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(from_zip)?;
        directory_end = header_end::<46>(bytes, entry.central_header_start(), &[28, 30, 32])?;
        if !entry.is_dir() && !entry.is_symlink() {
            members.push(Member::of(&entry).map_err(from_zip)?);
        }
    }
    let mut next = [0; 4];
    bytes.read_exact_at(&mut next, directory_end).map_err(|error| explain("zip", error))?;
    if next == CENTRAL_HEADER || next == LOCAL_HEADER {
        return Err(damaged("zip", "it has more members than it says"));
    }
    Ok(Contents::Members(members))
}

/// Where a header ends: after `N` bytes, and after the fields whose lengths they hold.
fn header_end<const N: usize>(bytes: &Seekable, start: u64, lengths: &[usize]) -> io::Result<u64> {
    let mut header = [0; N];
    bytes.read_exact_at(&mut header, start).map_err(|error| explain("zip", error))?;
    let length = |&at: &usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    Ok(start + N as u64 + lengths.iter().map(length).sum::<u64>())
}

fn from_zip(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => explain("zip", error),
        error => damaged("zip", error),
    }
}

impl Member {
    fn of(entry: &ZipFileEntry) -> Result<Self, ZipError> {
        let name = entry.name()?;
        let parts = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
        Ok(Self {
            name: parts.collect::<Vec<_>>().join("/"),
            packed_size: entry.compressed_size(),
            header_start: entry.header_start(),
            size: entry.size(),
            crc: entry.crc32(),
            method: entry.compression(),
            encrypted: entry.encrypted(),
        })
    }

    /// Where the packed bytes lie in the archive.
    pub fn range(&self, archive: &Seekable) -> io::Result<Range<u64>> {
        let start = header_end::<30>(archive, self.header_start, &[26, 28])?;
        match start.checked_add(self.packed_size) {
            Some(end) if end <= archive.len() => Ok(start..end),
            _ => Err(damaged("zip", "a member reaches past its end")),
        }
    }

    pub fn decode(&self, packed: Sequential) -> io::Result<Sequential> {
        let refuse = |what: String| {
            let help = "unpack it first, or have it sent as an ordinary zip";
            Err(carry(Error::input(format!("this zip member is {what}")).help(help)))
        };
        let buffered = |packed| BufReader::with_capacity(BUFFER, packed);
        let plain = match self.method {
            _ if self.encrypted => return refuse("encrypted".to_owned()),
            CompressionMethod::STORE => packed,
            CompressionMethod::DEFLATE => {
                checked("zip", flate2::bufread::DeflateDecoder::new(buffered(packed)))
            }
            // What Windows uses for large files.
            CompressionMethod::DEFLATE64 => {
                checked("zip", deflate64::Deflate64Decoder::with_buffer(buffered(packed)))
            }
            CompressionMethod::BZIP2 => Codec::Bzip2.decode(packed)?,
            CompressionMethod::ZSTD => Codec::Zstd.decode(packed)?,
            CompressionMethod::XZ => Codec::Xz.decode(packed)?,
            method => return refuse(format!("packed by a method that loadrun lacks: {method}")),
        };
        Ok(Box::new(Verified { plain, left: self.size, crc: flate2::Crc::new(), wanted: self.crc }))
    }
}

/// Holds a member to the size and checksum that the directory gives.
struct Verified {
    plain: Sequential,
    left: u64,
    crc: flate2::Crc,
    wanted: u32,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.plain.read(buffer)?;
        self.crc.update(&buffer[..count]);
        match self.left.checked_sub(count as u64) {
            Some(left) if count > 0 || left == 0 && self.crc.sum() == self.wanted => {
                self.left = left;
                Ok(count)
            }
            _ => Err(damaged("zip", "a member's size or checksum is wrong")),
        }
    }
}
