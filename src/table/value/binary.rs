//! BINARY, VARBINARY and BLOB columns, and `columns.NAME.decode`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

use super::{Fault, Help, address};
use crate::manifest::Decode;

pub(super) fn write(
    value: &[u8],
    max_bytes: u64,
    padded: bool,
    decoded: bool,
    declared: &str,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let length = value.len();
    let Some(room) = max_bytes.checked_sub(length as u64) else {
        let clause = format!("is too long for {declared}: {length} bytes, and {max_bytes} fit");
        return Err(Fault::new(clause).help((!decoded).then_some(Help::Decode)));
    };
    write_hex(value, out);
    if padded {
        out.resize(out.len() + 2 * room as usize, b'0');
    }
    Ok(())
}

pub fn write_hex(value: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * value.len(), 0);
    hex::encode_to_slice(value, &mut out[start..]).expect("there is room for two digits a byte");
}

pub(super) fn decode(value: &[u8], decode: Decode) -> Result<Vec<u8>, Fault> {
    let value = value.trim_ascii();
    match decode {
        Decode::Hex => {
            let digits = match value {
                [b'\\' | b'0', b'x' | b'X', digits @ ..] => digits,
                digits => digits,
            };
            let uuid = || Some(address::parse_uuid(str::from_utf8(value).ok()?)?.to_vec());
            let decoded = hex::decode(digits).ok().or_else(uuid);
            decoded.ok_or_else(|| Fault::new("is not pairs of hex digits"))
        }
        Decode::Base64 => {
            // Servers and mail programs break base64 into lines.
            let mut joined = value.to_vec();
            joined.retain(|byte| !matches!(byte, b'\r' | b'\n'));
            let decoded = STANDARD_PAD_INDIFFERENT.decode(&joined);
            let decoded = decoded.or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&joined));
            decoded.map_err(|_| Fault::new("is not base64"))
        }
    }
}
