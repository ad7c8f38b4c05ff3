use std::io::Write;

use ::zip::CompressionMethod;

use super::*;
use crate::error::{Blame, Result};
use crate::source::file::fixture::{Folder, content, gzip, zip};
use crate::source::list;

fn packed(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match codec {
        Codec::Gzip => packed = gzip(plain),
        Codec::Xz => packed = liblzma::encode_all(plain, 0).unwrap(),
        Codec::Bzip2 => {
            let mut packer = bzip2::read::BzEncoder::new(plain, bzip2::Compression::fast());
            packer.read_to_end(&mut packed).unwrap();
        }
        Codec::Zstd => {
            let mut packer = zstd::Encoder::new(&mut packed, 1).unwrap();
            packer.include_checksum(true).unwrap();
            packer.write_all(plain).unwrap();
            packer.finish().unwrap();
        }
    }
    packed
}

fn rows() -> Vec<u8> {
    (0..90).flat_map(|row| format!("{row},wren\n").into_bytes()).collect()
}

/// Gives what a job reads from the one file `name`, for any stored bytes.
fn reader(name: &str) -> impl Fn(&[u8]) -> Result<Vec<u8>> {
    let folder = Folder::with(&[]);
    let job = folder.job("paths = ['*']");
    move |stored| {
        folder.write(name, stored);
        Ok(list(&job)?.iter().map(content).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Every cut is an error. Every flipped bit is one too, or changes nothing.
fn assert_never_misread(name: &str, stored: &[u8], plain: &[u8], magic: usize) {
    let read = reader(name);
    assert_eq!(read(stored).unwrap(), plain);
    for at in 0..stored.len() {
        let cut = read(&stored[..at]).expect_err(&format!("{name} cut at {at}"));
        assert_eq!(cut.blame, Blame::Input, "{cut}");
        for bit in [1, 2, 0x80].into_iter().filter(|_| at >= magic) {
            let mut damaged = stored.to_vec();
            damaged[at] ^= bit;
            match read(&damaged) {
                Ok(read) => assert!(read == plain, "{name} with bit {bit} flipped at {at}"),
                Err(error) => assert_eq!(error.blame, Blame::Input, "{error}"),
            }
        }
    }
}

#[test]
fn every_member_is_read_whatever_the_name() {
    let read = reader("a.csv");
    for (_, codec) in SUFFIXES {
        let members = [&b"1,wr"[..], b"", b"en\n"].map(|part| packed(codec, part)).concat();
        assert_eq!(read(&members).unwrap(), b"1,wren\n");
        assert_eq!(read(&gzip(&members)).unwrap(), b"1,wren\n");
        assert!(read(&members[..members.len() - 1]).is_err());
        assert!(read(&[&members[..], &members[..1]].concat()).is_err(), "{codec:?}");
        assert!(read(&[&members[..], b"2,appended by mistake\n"].concat()).is_err(), "{codec:?}");
    }
}

#[test]
fn a_cut_or_damaged_stream_is_never_a_shorter_file() {
    for name in ["a.gz", "a.zst", "a.bz2", "a.xz"] {
        let (_, codec) = Codec::split_suffix(name).unwrap();
        assert_never_misread(name, &packed(codec, &rows()), &rows(), 10);
    }
}

#[test]
fn a_cut_or_damaged_zip_is_never_a_shorter_file() {
    for method in [CompressionMethod::STORE, CompressionMethod::DEFLATE] {
        let members = ["a.csv", "m.csv", "x.csv"].map(|name| (name, &b"1,wren\n"[..]));
        assert_never_misread("a.zip", &zip(method, &members), &b"1,wren\n".repeat(3), 0);
    }
}

#[test]
fn a_cut_zip_is_not_taken_for_the_one_stored_in_it() {
    let inner = zip(CompressionMethod::STORE, &[("a.csv", b"1\n")]);
    let outer = zip(CompressionMethod::STORE, &[("in.zip", &inner), ("b.csv", &rows())]);
    assert!(reader("a.zip")(&outer[..outer.len() / 2]).is_err());
}

#[test]
fn text_that_only_resembles_an_archive_is_text() {
    for text in ["BZh1,a bzip2 file starts so\n", "PK,name\n", "7z\n", ""] {
        assert_eq!(reader("a.csv")(text.as_bytes()).unwrap(), text.as_bytes());
    }
    assert_eq!(reader("unpacked.csv.gz")(b"1,wren\n").unwrap(), b"1,wren\n");
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let mut tar = vec![0; 1024];
    tar[257..262].copy_from_slice(b"ustar");
    let zipped = |name, content| zip(CompressionMethod::STORE, &[(name, content)]);
    let inner = zipped("a.csv", b"1\n");
    let wide_window = b"\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00".to_vec();
    let cases = [
        (gzip(&tar), "a tar archive"),
        (zipped("in.zip", &inner), "zip archive that cannot be opened in place"),
        (gzip(&gzip(&gzip(b"1\n"))), "more than 2 times"),
        (wide_window, "a window of more than 128 MiB"),
    ];
    for (stored, phrase) in cases {
        let error = reader("a")(&stored).unwrap_err();
        assert!(error.message.contains(phrase), "{error}");
    }
}

#[test]
fn progress_is_in_stored_bytes() {
    let folder = Folder::with(&[]);
    folder.write("a.gz", gzip(&rows()));
    folder
        .write("b.zip", zip(CompressionMethod::DEFLATE, &[("c.gz", &gzip(&rows())), ("d", b"1")]));
    for file in folder.list("paths = ['*']").unwrap() {
        let mut stream = file.open().unwrap();
        io::copy(&mut stream, &mut io::sink()).unwrap();
        assert_eq!(stream.bytes_read(), file.size);
    }
}
