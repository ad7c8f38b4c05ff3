//! What `md5sum`, `sha256sum` and their kin write, in the GNU and the BSD layout.

use std::io::{self, Read};

use sha2::digest::DynDigest;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    algorithm: Algorithm,
    digest: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl Checksum {
    /// The length of the digest tells the algorithm.
    fn parse(text: &str) -> Option<Self> {
        let digest = hex::decode(text).ok()?;
        let algorithm = match digest.len() {
            16 => Algorithm::Md5,
            20 => Algorithm::Sha1,
            28 => Algorithm::Sha224,
            32 => Algorithm::Sha256,
            48 => Algorithm::Sha384,
            64 => Algorithm::Sha512,
            _ => return None,
        };
        Some(Self { algorithm, digest })
    }

    fn hasher(&self) -> Box<dyn DynDigest> {
        match self.algorithm {
            Algorithm::Md5 => Box::new(md5::Md5::default()),
            Algorithm::Sha1 => Box::new(sha1::Sha1::default()),
            Algorithm::Sha224 => Box::new(sha2::Sha224::default()),
            Algorithm::Sha256 => Box::new(sha2::Sha256::default()),
            Algorithm::Sha384 => Box::new(sha2::Sha384::default()),
            Algorithm::Sha512 => Box::new(sha2::Sha512::default()),
        }
    }

    /// Whether `input` has every one of `checksums`.
    pub fn all_hold(checksums: &[Self], mut input: impl Read) -> io::Result<bool> {
        let mut hashers: Vec<_> = checksums.iter().map(Self::hasher).collect();
        let mut buffer = vec![0; 128 << 10];
        while let count @ 1.. = input.read(&mut buffer)? {
            hashers.iter_mut().for_each(|hasher| hasher.update(&buffer[..count]));
        }
        Ok(hashers.iter_mut().zip(checksums).all(|(hasher, wanted)| {
            let mut found = vec![0; hasher.output_size()];
            hasher.finalize_into_reset(&mut found).is_ok() && found == wanted.digest
        }))
    }
}

/// Each line's path and checksum. A checksum alone in `a.csv.md5` is that of `a.csv`.
pub fn parse(text: &str, list_name: &str) -> Result<Vec<(String, Checksum)>> {
    let own_name = list_name.rsplit(['/', '\\']).next().unwrap_or_default();
    let implied = own_name.rsplit_once('.').map_or(own_name, |(stem, _)| stem);
    let lines = text.lines().map(str::trim_start).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| {
            parse_line(line, implied).ok_or_else(|| {
                Error::input(format!("{list_name}, line {number}: not a checksum and a file name"))
                    .help("source.checksums takes what md5sum, sha1sum or sha256sum writes")
            })
        })
        .collect()
}

fn parse_line(line: &str, implied: &str) -> Option<(String, Checksum)> {
    let escaped = line.strip_prefix('\\');
    let line = escaped.unwrap_or(line);
    let (first, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let (path, checksum) = match Checksum::parse(first) {
        Some(checksum) if matches!(rest.trim(), "" | "-" | "*-") => (implied, checksum),
        Some(checksum) => (rest.strip_prefix([' ', '*']).unwrap_or(rest), checksum),
        None => parse_bsd(line)?,
    };
    let path = match escaped {
        Some(_) => {
            let unescape = |part: &str| part.replace(r"\n", "\n").replace(r"\r", "\r");
            path.split(r"\\").map(unescape).collect::<Vec<_>>().join(r"\")
        }
        None => path.replace('\\', "/"),
    };
    Some((path, checksum))
}

/// `SHA256 (a.csv) = …`, or OpenSSL's `SHA2-256(a.csv)= …`.
fn parse_bsd(line: &str) -> Option<(&str, Checksum)> {
    let (tag, rest) = line.split_once('(')?;
    let (path, digest) = rest.rsplit_once('=')?;
    let checksum = Checksum::parse(digest.trim())?;
    let tag = tag.trim().replace("SHA2-", "SHA").replace('-', "");
    let is_known = tag.eq_ignore_ascii_case(&format!("{:?}", checksum.algorithm));
    is_known.then_some((path.trim_end().strip_suffix(')')?, checksum))
}
