//! `mysql://user:password@host:port/database`, and the same with `postgres://`.
//!
//! A general URL parser will not do, because people paste passwords with `@`, `/` and `#` in them.
//! No message here repeats any part of the URL: in one that does not parse, any part may be secret.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;

use super::job::{Address, Protocol};
use super::variables::Expanded;

const WRONG_SCHEME: &str =
    "must start with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`";

pub struct Url {
    pub protocol: Protocol,
    pub address: Address,
    pub user: String,
    pub password: Option<SecretString>,
    pub database: String,
}

/// Where the parts before the host are.
struct Credentials {
    user: Range<usize>,
    password: Range<usize>,
}

pub fn parse(url: &Expanded) -> Result<Url, &'static str> {
    let text = url.text.trim_end();
    let protocol =
        text.split_once("://").and_then(|(scheme, _)| protocol(scheme)).ok_or(WRONG_SCHEME)?;
    let Credentials { user, password } =
        credentials(url).filter(|found| !found.user.is_empty()).ok_or("names no user")?;
    let host_start = password.end + 1;
    let query_start = text[host_start..].find('?').map_or(text.len(), |at| host_start + at);
    let (host, database) = text[host_start..query_start]
        .split_once('/')
        .map(|(host, database)| (host, database.strip_suffix('/').unwrap_or(database)))
        .filter(|(_, database)| !database.is_empty())
        .ok_or("names no database")?;
    if database.contains('/') {
        return Err("has more than a database after the host");
    }
    let database_start = host_start + host.len() + 1;
    let address = match socket(text, query_start)? {
        None => address(host, protocol)?,
        Some(path) if host.is_empty() || address(host, protocol)?.is_local() => {
            Address::Socket(decode(url, path).into())
        }
        Some(_) => return Err("names both a socket and another host"),
    };
    Ok(Url {
        protocol,
        address,
        user: decode(url, user),
        password: Some(decode(url, password)).filter(|text| !text.is_empty()).map(Into::into),
        database: decode(url, database_start..database_start + database.len()),
    })
}

/// The fault, if any, that no values of the unset variables could mend.
pub fn certain_fault(url: &Expanded) -> Option<&'static str> {
    let is_known = |range: Range<usize>| !url.unset.iter().any(|(_, at)| range.contains(&at.start));
    let (scheme, _) = url.text.split_once("://").filter(|(scheme, _)| is_known(0..scheme.len()))?;
    if protocol(scheme).is_none() {
        return Some(WRONG_SCHEME);
    }
    let host_start = credentials(url)?.password.end + 1;
    let server = &url.text[host_start..];
    let end = url.text.len();
    let query_start = server.find('?').map_or(end, |at| host_start + at);
    let has_known_host = is_known(host_start..query_start);
    // A stand-in passes only as a name or a number.
    let needs_more = !server.contains('/') || server.contains('[') || server.contains("?socket=");
    let hides_parameter = !server.contains("?socket=") && !is_known(query_start..end);
    parse(url).err().filter(|_| !hides_parameter && (has_known_host || !needs_more))
}

/// Whether any of the password is known without a variable.
pub fn spells_password(url: &Expanded) -> bool {
    credentials(url).is_some_and(|Credentials { mut password, .. }| {
        password.any(|at| !url.unset.iter().any(|(_, stand_in)| stand_in.contains(&at)))
    })
}

fn protocol(scheme: &str) -> Option<Protocol> {
    match scheme.trim_start().to_ascii_lowercase().as_str() {
        "mysql" | "mariadb" => Some(Protocol::Mysql),
        "postgres" | "postgresql" => Some(Protocol::Postgres),
        _ => None,
    }
}

fn credentials(url: &Expanded) -> Option<Credentials> {
    let text = &url.text;
    let start = text.find("://")? + "://".len();
    let last_at = |end: usize| Some(start + text.get(start..end)?.rfind('@')?);
    let is_written = |at: &usize| !url.values.iter().any(|value| value.contains(at));
    let last = last_at(text.len())?;
    // A socket's path may have an `@` of its own, but a variable's text cannot start the query.
    let query = text.rfind("?socket=").filter(|query| is_written(query) || !is_written(&last));
    let end = query.and_then(last_at).unwrap_or(last);
    let mut colons = text[start..end].match_indices(':').map(|(at, _)| start + at);
    Some(match colons.clone().find(is_written).or_else(|| colons.next()) {
        Some(colon) => Credentials { user: start..colon, password: colon + 1..end },
        None => Credentials { user: start..end, password: end..end },
    })
}

/// Where the socket's path is, given where the `?` is or would be.
fn socket(text: &str, query_start: usize) -> Result<Option<Range<usize>>, &'static str> {
    let query = text.get(query_start + 1..).unwrap_or_default();
    let is_about_tls =
        |pair: &str| ["ssl", "tls"].iter().any(|word| pair.to_lowercase().contains(word));
    match query.strip_prefix("socket=") {
        Some("") => Err("has a `socket` parameter without a path"),
        Some(path) if !path.contains('&') => Ok(Some(text.len() - path.len()..text.len())),
        _ if query.is_empty() => Ok(None),
        _ if is_about_tls(query) => {
            Err("takes no TLS parameters: set `target.tls` and `target.tls_ca`")
        }
        _ => Err("has an unknown parameter: `socket` is the only one"),
    }
}

/// Reads `host`, `host:port` or `[IPv6]:port`.
pub fn address(text: &str, protocol: Protocol) -> Result<Address, &'static str> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_name = |letter: char| letter.is_alphanumeric() || "-._".contains(letter);
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(inside) if inside.parse::<Ipv6Addr>().is_ok() => inside,
        _ if host.is_empty() => return Err("names no host"),
        _ if host.chars().all(is_name) => host,
        _ => {
            return Err(
                "has a host that is not a name, an IPv4 address or a bracketed IPv6 address",
            );
        }
    };
    let usual = match protocol {
        Protocol::Mysql => 3306,
        Protocol::Postgres => 5432,
    };
    let port = port.map_or(Some(usual), |port| port.parse().ok().filter(|&port| port != 0));
    let port = port.ok_or("has a port that is not a number from 1 to 65535")?;
    Ok(Address::Tcp { host: host.to_owned(), port })
}

impl Address {
    /// Whether traffic to it stays on this machine.
    pub fn is_local(&self) -> bool {
        let Self::Tcp { host, .. } = self else { return true };
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
    }
}

/// One part of the URL. A variable that lies within the part is taken as it is.
fn decode(url: &Expanded, part: Range<usize>) -> String {
    let mut decoded = String::new();
    let mut from = part.start;
    for value in
        url.values.iter().filter(|value| part.start <= value.start && value.end <= part.end)
    {
        decoded.push_str(&percent_decode(&url.text[from..value.start]));
        decoded.push_str(&url.text[value.clone()]);
        from = value.end;
    }
    decoded + &percent_decode(&url.text[from..part.end])
}

/// Decodes only what an encoder could have written. Anything else was pasted raw.
fn percent_decode(text: &str) -> Cow<'_, str> {
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|digits| hex::decode(digits).is_ok());
    let is_encoded = !text.contains(['@', '/', '#', '?']) && text.split('%').skip(1).all(is_escape);
    let decoded = percent_decode_str(text).decode_utf8().ok();
    decoded
        .filter(|decoded| is_encoded && !decoded.contains(char::is_control))
        .unwrap_or(text.into())
}
