//! The XML files inside a workbook's archive.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::{CompressionMethod, ZipArchive};

use crate::error::Error;
use crate::source::Seekable;
use crate::source::store::carry;

pub struct Archive {
    content: Seekable,
    members: ZipArchive<Seekable>,
}

/// A part's unpacked bytes. Unlike the zip crate's reader, it does not borrow the archive.
pub struct Part {
    bytes: CrcReader<Box<dyn Read + Send>>,
    checksum: u32,
    /// Unpacked, as the archive states it.
    pub size: u64,
}

pub fn damaged(reason: impl ToString) -> io::Error {
    let message = format!("the workbook is damaged: {}", reason.to_string());
    io::Error::new(io::ErrorKind::InvalidData, message)
}

pub fn refused(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

/// A failure of the disk or store, or an interrupt, says nothing about the workbook.
fn unreadable(error: &io::Error) -> io::Error {
    match (error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()), error.raw_os_error()) {
        (Some(carried), _) => carry(carried.clone()),
        (_, Some(code)) => io::Error::from_raw_os_error(code),
        _ if error.kind() == io::ErrorKind::InvalidData => refused(error.to_string()),
        _ => damaged(error),
    }
}

impl Archive {
    pub fn open(content: Seekable) -> io::Result<Self> {
        let members = ZipArchive::new(content.clone()).map_err(|error| match error {
            zip::result::ZipError::Io(error) => error,
            _ => refused(
                "this is not an xlsx workbook, or it is cut short; if it is text, set \
                 `source.format = \"delimited\"`",
            ),
        })?;
        Ok(Self { content, members })
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Names of parts ignore case.
    fn find(&self, name: &str) -> Option<usize> {
        let same = |found: &str| found.replace('\\', "/").eq_ignore_ascii_case(name);
        let exact = self.members.index_for_name(name);
        exact.or_else(|| self.members.file_names().position(|found| found.is_ok_and(|f| same(&f))))
    }

    pub fn part(&self, name: &str) -> io::Result<Part> {
        let index = self.find(name).ok_or_else(|| damaged(format!("it lacks {name}")))?;
        let mut members = self.members.clone();
        let member = members.by_index_raw(index).map_err(|error| match error {
            zip::result::ZipError::Io(error) => unreadable(&error),
            _ => damaged(error),
        })?;
        let mut content = self.content.clone();
        content.seek(SeekFrom::Start(member.data_start().unwrap_or_default()))?;
        let stored = content.take(member.compressed_size());
        let bytes: Box<dyn Read + Send> = match member.compression() {
            CompressionMethod::STORE => Box::new(stored),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored).take(member.size())),
            other => return Err(damaged(format!("{name} is packed with {other}"))),
        };
        Ok(Part { bytes: CrcReader::new(bytes), checksum: member.crc32(), size: member.size() })
    }

    /// Visits every event of a part that unpacks to at most `limit` bytes.
    pub fn walk(
        &self,
        name: &str,
        limit: u64,
        mut visit: impl FnMut(&Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let part = self.part(name)?;
        if part.size > limit {
            let limit = bytesize::ByteSize(limit);
            return Err(refused(format!("{name} unpacks to more than the limit of {limit}")));
        }
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(part).take(0));
        let (mut buffer, mut depth) = (Vec::new(), 0_usize);
        loop {
            buffer.clear();
            xml.get_mut().set_limit(MAX_EVENT_BYTES);
            let event = xml.read_event_into(&mut buffer);
            depth += usize::from(matches!(event, Ok(Event::Start(_))));
            depth -= usize::from(matches!(event, Ok(Event::End(_)))).min(depth);
            if xml.get_ref().limit() == 0 || depth > MAX_DEPTH {
                return Err(damaged(format!("{name} has an endless element")));
            }
            match event {
                Ok(Event::Eof) => return Ok(()),
                Ok(event) => visit(&event)?,
                Err(quick_xml::Error::Io(error)) => return Err(unreadable(&error)),
                Err(error) => return Err(damaged(error)),
            }
        }
    }
}

/// Excel's longest text is 32,767 characters.
const MAX_EVENT_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.bytes.crc().sum() != self.checksum {
            return Err(damaged("a checksum does not match"));
        }
        Ok(count)
    }
}

/// The element that this event opens, with its name less any prefix.
pub fn opened<'a, 'b>(event: &'a Event<'b>) -> Option<(&'a str, &'a BytesStart<'b>)> {
    match event {
        Event::Start(element) | Event::Empty(element) => {
            Some((element.local_name().into_inner(), element))
        }
        _ => None,
    }
}

/// The attribute of this name less any prefix, or `""`.
pub fn attribute(element: &BytesStart<'_>, name: &str) -> io::Result<String> {
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(damaged)?;
        if attribute.key.local_name().into_inner() == name {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            return Ok(value.map_err(damaged)?.into_owned());
        }
    }
    Ok(String::new())
}
