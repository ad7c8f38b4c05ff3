//! Chooses how the rows reach the table, before the input is read.

use super::Facts;
use crate::error::{Error, Result};
use crate::manifest::{Method, Mode};
use crate::scan::Checked;
use crate::target::{Privilege, Way};

/// Less than both of these is replaced in place within a second or two.
const SWAP_ROWS: u64 = 100_000;
const SWAP_BYTES: u64 = 32 << 20;
/// A staged first load starts again if it is cut off, which must stay cheap.
const MOST_RESTARTED_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Units go straight into the table.
    Units,
    /// Units fill a staging table, which then takes its place.
    Staged,
    /// The server imports a staging table's finished file, and that table takes its place.
    Imported,
    /// One transaction deletes the old rows and inserts the new.
    InPlace(Obstacle),
}

/// Why there is no swap.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("load.swap is false")]
    Unwanted,
    #[error("load.scope is set")]
    Scope,
    #[error("few rows differ")]
    Needless,
    #[error("a swap would gain little")]
    NoGain,
    /// In the database's own words.
    #[error("{0}")]
    Foreseen(String),
    #[error("the server cannot copy its whole definition")]
    NoCopy,
    /// A swap was undone for this.
    #[error("a table that this account cannot see refers to it")]
    UnseenReferrer,
}

/// `obstacle` is what is known to stand against a swap.
pub fn strategy(facts: Facts<'_>, obstacle: Option<Obstacle>) -> Result<Strategy> {
    facts.description.hazard.clone().map_or(Ok(()), Err)?;
    let (load, description) = (&facts.job.load, facts.description);
    if load.method == Method::Tablespace {
        let name = &description.table.name;
        return obstacle.map_or(Ok(Strategy::Imported), |obstacle| {
            Err(super::tablespace::refusal(format!("{name} cannot be swapped, since {obstacle}")))
        });
    }
    way(facts)?;
    let needs = [
        ("load.mode = \"sync\"", load.mode == Mode::Sync),
        ("load.key", !load.key.is_empty()),
        ("load.scope", !load.scope.is_empty()),
    ];
    let is_import = || facts.job.source.paths.iter().any(|path| path.is_for_cluster());
    if let Some((key, _)) =
        needs.iter().find(|(_, is_set)| *is_set).filter(|_| !facts.compares() || is_import())
    {
        let reason = match () {
            () if !facts.server.compares => {
                format!("{} cannot compare rows under a lock", facts.server.name)
            }
            () if description.transactional => {
                "the cluster reads the source, so loadrun has no rows to compare".to_owned()
            }
            () => {
                format!("{} has no transactions, or load.method uses none", description.table.name)
            }
        };
        return Err(Error::manifest(format!("{key} cannot be used: {reason}")).help(
            "replace the whole table, or use load.mode = \"upsert\" by the table's own key",
        ));
    }
    match obstacle.filter(|_| load.swap).or((!load.swap).then_some(Obstacle::Unwanted)) {
        _ if load.mode != Mode::Replace => Ok(Strategy::Units),
        _ if !load.scope.is_empty() => Ok(Strategy::InPlace(Obstacle::Scope)),
        None => Ok(Strategy::Staged),
        Some(obstacle) if description.transactional => Ok(Strategy::InPlace(obstacle)),
        Some(obstacle) => {
            Err(not_atomic(&description.table.name, &obstacle, "its engine has no transactions"))
        }
    }
}

fn gains_by_swap(facts: Facts<'_>, checked: &Checked) -> bool {
    let load = &facts.job.load;
    (checked.rows >= SWAP_ROWS || checked.bytes >= SWAP_BYTES)
        && load.defer_indexes
        && load.max_replica_lag.is_none()
}

/// Where a swap only saves time, a replacement that it would save little keeps its table.
pub fn for_input(facts: Facts<'_>, strategy: Strategy, checked: &Checked) -> Strategy {
    match strategy {
        Strategy::Staged if facts.server.swaps_for_speed && !gains_by_swap(facts, checked) => {
            Strategy::InPlace(Obstacle::NoGain)
        }
        strategy => strategy,
    }
}

/// Whether rows for an empty table should fill a staging table, whose key is built last. The table
/// itself must never lack its key: others could then store rows that keep it from coming back.
pub fn stages_first_load(facts: Facts<'_>, checked: &Checked) -> bool {
    let (job, load) = (facts.job, &facts.job.load);
    let is_gradual = load.max_rate.is_some() || load.batch_rows.is_some();
    facts.server.swaps_for_speed
        && gains_by_swap(facts, checked)
        && checked.bytes <= MOST_RESTARTED_BYTES
        && load.mode == Mode::Append
        && load.swap
        && load.ledger.is_some()
        && load.before.is_empty()
        && job.shard.is_none()
        && !is_gradual
}

/// A real run leaves this to the server, which also knows of roles and proxies.
pub fn check_privileges(facts: Facts<'_>, strategy: &Strategy) -> Result<()> {
    let (name, load) = (&facts.description.table.name, &facts.job.load);
    let needs = |privilege: &&Privilege| match privilege {
        Privilege::Select | Privilege::Insert => true,
        Privilege::Update => matches!(load.mode, Mode::Upsert | Mode::Sync),
        Privilege::Delete => {
            matches!(strategy, Strategy::InPlace(_))
                || load.mode == Mode::Sync && load.marks.is_empty()
        }
        _ => false,
    };
    let missing: Vec<_> = facts
        .description
        .denied
        .iter()
        .filter(needs)
        .map(|privilege| privilege.keyword())
        .collect();
    if !missing.is_empty() {
        return Err(Error::system(format!(
            "the account lacks {} on {name}",
            missing.join(" and ")
        ))
        .help("have an administrator grant that"));
    }
    Ok(())
}

pub fn not_atomic(table: &str, obstacle: &Obstacle, limit: &str) -> Error {
    Error::manifest(format!(
        "{table} cannot be replaced at one stroke: there is no swap, since {obstacle}, and \
         {limit}"
    ))
    .help(
        "remove what prevents the swap, or empty the table in load.before and use \
             load.mode = \"append\"",
    )
}

pub fn way(facts: Facts<'_>) -> Result<Way> {
    match (facts.job.load.method, &facts.server.bulk) {
        (Method::Insert | Method::Server, _) | (Method::Auto | Method::Tablespace, Err(_)) => {
            Ok(Way::Insert)
        }
        (Method::Direct, Ok(bulk)) if !bulk.is_direct => {
            Err(Error::manifest("load.method cannot be used: this database has no direct load")
                .help("leave load.method out"))
        }
        (Method::Direct, _) if matches!(facts.job.load.mode, Mode::Upsert | Mode::SkipExisting) => {
            Err(Error::manifest("load.method cannot be used: a direct load merges no rows")
                .help("leave load.method out, or use load.mode = \"append\" or \"replace\""))
        }
        (_, Ok(_)) => Ok(Way::Bulk),
        (_, Err(reason)) => Err(Error::system(format!("load.method cannot be used: {reason}"))
            .help("leave load.method out, and loadrun uses INSERT")),
    }
}
