use zip::CompressionMethod;

use super::*;
use crate::source::file::fixture::{Folder, zip};
use crate::source::list;

// Each is the checksum of "abc".
const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";
const SHA1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// The faults that the two checks find in a folder `d` of files that all hold "abc".
fn faults(names: &[&str], sums: impl AsRef<[u8]>) -> [Vec<String>; 2] {
    let folder = Folder::with(&[]);
    for name in names {
        folder.write(&format!("d/{name}"), "abc");
    }
    folder.write("d/a.csv.sum", sums);
    let job = folder.job("paths = ['d']\nexclude = ['*.txt']\nchecksums = 'd/a.csv.sum'");
    let files = list(&job).unwrap();
    [check_delivery(&job, &files), check_checksums(&job, &files)].map(|verdict| {
        let message = verdict.err().map(|error| error.message).unwrap_or_default();
        message.lines().filter(|line| line.contains(": ")).map(str::to_owned).collect()
    })
}

#[test]
fn every_usual_layout_is_read() {
    for sums in [
        format!("{MD5}  a.csv\n"),
        format!("\u{feff}# sent today\r\n{} *a.csv\r\n\r\n", SHA1.to_uppercase()),
        format!("{SHA256} ./a.csv"),
        format!("SHA256 (a.csv) = {SHA256}\nMD5 (a.csv) = {MD5}\n"),
        format!("SHA2-256(a.csv)= {SHA256}\n"),
        format!("{MD5}  /export/today/a.csv\n"),
        format!("{MD5}  C:\\export\\a.csv\n"),
        format!("{MD5}\n"),
        format!("{MD5}  a.csv\n{MD5}  a.csv.sum\n{MD5}  _SUCCESS\n{MD5}  notes.txt\n"),
    ] {
        assert_eq!(faults(&["a.csv"], &sums), [[""; 0]; 2], "{sums}");
        let wrong = sums.replace("9001", "0001").replace("A999", "0999").replace("ba78", "0a78");
        let damaged = "damaged: d/a.csv differs from its checksum in d/a.csv.sum";
        assert_eq!(faults(&["a.csv"], wrong), [vec![], vec![damaged]], "{sums}");
    }
    assert_eq!(faults(&["a (1) =.csv"], format!("MD5 (a (1) =.csv) = {MD5}")), [[""; 0]; 2]);
}

#[test]
fn all_missing_and_extra_files_are_named() {
    let sums = format!("{MD5}  a.csv\n{MD5}  b.csv\n{MD5}  y/c.csv\n{MD5}  z/c.csv\n");
    let [names, _] = faults(&["0/a.csv", "a.csv", "e.csv", "y/c.csv"], sums);
    let expected = [
        "missing: b.csv is in d/a.csv.sum",
        "missing: z/c.csv is in d/a.csv.sum",
        "extra: d/0/a.csv is not in d/a.csv.sum",
        "extra: d/e.csv is not in d/a.csv.sum",
    ];
    assert_eq!(names, expected);
}

#[test]
fn a_line_that_is_no_checksum_is_an_error() {
    for line in [format!("{}  a.csv", &MD5[1..]), format!("BLAKE2s (a.csv) = {SHA256}")] {
        let [names, _] = faults(&["a.csv"], format!("{MD5}  a.csv\n{line}\n"));
        assert_eq!(names, ["d/a.csv.sum, line 2: not a checksum and a file name"]);
    }
}

#[test]
fn a_zip_is_counted_and_hashed_as_it_was_sent() {
    use sha2::Digest;
    let folder = Folder::with(&[]);
    let archive = zip(CompressionMethod::DEFLATE, &[("a.csv", b"1\n"), ("b.csv", b"2\n")]);
    folder.write("x.zip", &archive);
    let check = |count| {
        let job = folder.job(&format!("paths = ['*']\nchecksums = 'SUMS'\nexpect_files = {count}"));
        let files = list(&job)?;
        check_delivery(&job, &files).and_then(|()| check_checksums(&job, &files[1..]))
    };
    assert!(check(1).unwrap_err().message.ends_with("missing: SUMS"));
    folder.write("SUMS", format!("{}  x.zip\n", hex::encode(sha2::Sha512::digest(&archive))));
    check(1).unwrap();
    assert!(check(2).unwrap_err().message.contains("expect_files is 2, but the paths match 1"));
}
