//! The parameters of a JDBC URL, and the TLS that the old driver made of them.

use crate::legacy::draft::Draft;
use crate::legacy::flags::boolean;
use crate::legacy::values;

/// These steer only the old driver.
pub const UNNEEDED: [&str; 19] = [
    "characterEncoding",
    "useUnicode",
    "connectionCollation",
    "autoReconnect",
    "failOverReadOnly",
    "maxReconnects",
    "connectTimeout",
    "socketTimeout",
    "tcpKeepAlive",
    "rewriteBatchedStatements",
    "useServerPrepStmts",
    "cachePrepStmts",
    "useCompression",
    "allowMultiQueries",
    "allowPublicKeyRetrieval",
    "allowLoadLocalInfile",
    "maxAllowedPacket",
    "serverTimezone",
    "zeroDateTimeBehavior",
];
pub const TLS_SWITCHES: [&str; 3] = ["useSSL", "requireSSL", "verifyServerCertificate"];

pub fn apply(parameters: &str, draft: &mut Draft) {
    let mut switches = [None; 3];
    let mut mode = None;
    let pairs = parameters.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty());
    let mut follows_secret = false;
    for pair in pairs {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let is_shown = !follows_secret && crate::manifest::is_variable_name(name);
        follows_secret |= name.to_ascii_lowercase().contains("password");
        let label = format!("connectionUrlParam {}", if is_shown { name } else { "(a parameter)" });
        let is = |known: &&str| known.eq_ignore_ascii_case(name);
        let outcome = if let Some(switch) = TLS_SWITCHES.iter().position(is) {
            boolean(value).map(|is_on| switches[switch] = Some(is_on))
        } else if is(&"sslMode") {
            values::tls_mode(value).map(|tls| mode = Some(tls))
        } else if UNNEEDED.iter().any(is) {
            draft.unneeded(&label, "it steered only the old driver");
            Ok(())
        } else if name.starts_with("trustCertificate") {
            Err("loadrun reads no Java key store; name a PEM file in `target.tls_ca`")
        } else {
            Err("loadrun has nothing like it; take it out if the load can do without")
        };
        outcome.unwrap_or_else(|why| draft.refuse(&label, why));
    }
    let tls = mode.unwrap_or(match switches {
        [Some(false), ..] => "off",
        [_, _, Some(true)] => "verify",
        [Some(true), ..] | [_, Some(true), _] => "required",
        _ => "preferred",
    });
    values::set_tls(tls, draft);
}
