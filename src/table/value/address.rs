//! UUID, INET4, INET6, `inet` and `cidr` columns.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::Fault;
use super::binary::write_hex;

const UUID_GROUPS: [Range<usize>; 5] = [0..4, 4..6, 6..8, 8..10, 10..16];

pub fn uuid(text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    write_uuid(parse_uuid(text).ok_or_else(|| Fault::new("is not a UUID"))?, out);
    Ok(())
}

/// With or without its dashes, in braces or as a URN.
pub fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let braced = text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
    let mut rest = braced.or(text.strip_prefix("urn:uuid:")).unwrap_or(text);
    let dash = if rest.contains('-') { "-" } else { "" };
    let mut bytes = [0; 16];
    for group in UUID_GROUPS {
        let digits;
        rest = if group.start > 0 { rest.strip_prefix(dash)? } else { rest };
        (digits, rest) = rest.split_at_checked(2 * group.len())?;
        hex::decode_to_slice(digits, &mut bytes[group]).ok()?;
    }
    rest.is_empty().then_some(bytes)
}

pub fn write_uuid(bytes: [u8; 16], out: &mut Vec<u8>) {
    for group in UUID_GROUPS {
        if group.start > 0 {
            out.push(b'-');
        }
        write_hex(&bytes[group], out);
    }
}

pub fn inet(text: &str, v6: bool, out: &mut Vec<u8>) -> Result<(), Fault> {
    if v6 {
        let address = text.parse().map_err(|_| Fault::new("is not an IPv6 address"))?;
        out.extend_from_slice(spell_v6(address).as_bytes());
    } else {
        let address: Ipv4Addr = text.parse().map_err(|_| Fault::new("is not an IPv4 address"))?;
        let _ = write!(out, "{address}");
    }
    Ok(())
}

pub fn network(text: &str, cidr: bool, out: &mut Vec<u8>) -> Result<(), Fault> {
    let (address, prefix) = text.split_once('/').map_or((text, None), |(a, p)| (a, Some(p)));
    let address: IpAddr = address.parse().map_err(|_| Fault::new("is not an IP address"))?;
    let (width, zeros) = match address {
        IpAddr::V4(address) => (32, address.to_bits().trailing_zeros()),
        IpAddr::V6(address) => (128, address.to_bits().trailing_zeros()),
    };
    let prefix = prefix.map_or(Some(width), |digits| digits.parse().ok().filter(|&n| n <= width));
    let prefix = prefix.ok_or_else(|| Fault::new("has a prefix length that no network has"))?;
    if cidr && zeros < width - prefix {
        return Err(Fault::new("is not a network: it has bits set beyond its prefix"));
    }
    let _ = write!(out, "{address}/{prefix}");
    Ok(())
}

/// As MariaDB prints it: unlike RFC 5952, it shortens even one zero group, and ends more
/// addresses in dotted form.
fn spell_v6(address: Ipv6Addr) -> String {
    let groups = address.segments();
    let dotted = Ipv4Addr::from_bits(address.to_bits() as u32);
    let zeros_from = |at: usize| groups[at..].iter().take_while(|&&group| group == 0).count();
    let joined = |groups: &[u16]| {
        groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":")
    };
    // Of equally long runs the first is shortened.
    let gap = (0..8).rev().map(|at| at..at + zeros_from(at)).max_by_key(Range::len).unwrap_or(0..0);
    match (gap.start, gap.end) {
        _ if gap.is_empty() => joined(&groups),
        (0, 6) => format!("::{dotted}"),
        (0, 5) if groups[5] == 0xffff => format!("::ffff:{dotted}"),
        (start, end) => format!("{}::{}", joined(&groups[..start]), joined(&groups[end..])),
    }
}
