//! Decides how to write a checked load, from what the server and the table can do.

use std::ops::RangeInclusive;

use bytesize::ByteSize;

use super::context::Context;
use super::input::Checked;
use super::link::Link;
use super::report::counted;
use crate::error::{Error, Result};
use crate::manifest::{Method, Mode, Rate};
use crate::target::{Index, Privilege, SEATS, Way};

/// Below both of these, preparing a faster way costs more than it saves.
const LARGE_ROWS: u64 = 20_000;
const LARGE_BYTES: u64 = 8 << 20;

/// Commits go one at a time and take a round trip each, so a longer link needs larger units.
const MIN_UNIT_BYTES: usize = 512 << 10;
const UNIT_BYTES_PER_MILLISECOND: usize = 64 << 10;
/// In bytes and rows. Long transactions cost the server less, but others may wait for their locks.
const MAX_UNIT_WHEN_EMPTY: (usize, usize) = (16 << 20, 400_000);
const MAX_UNIT: (usize, usize) = (4 << 20, 100_000);
const UNIT_BYTES_FOR_REPLICAS: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Units go straight into the table.
    Direct,
    /// Units fill a twin of the table, which then takes its place.
    Staged,
    /// One transaction deletes the old rows and inserts the new.
    InPlace(Obstacle),
}

/// Why there is no swap.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("load.swap is false")]
    Unwanted,
    /// In the database's own words.
    #[error("{0}")]
    Foreseen(String),
    #[error("the server cannot copy its whole definition")]
    NoTwin,
    /// A swap was undone for this.
    #[error("a table that this account cannot see refers to it")]
    UnseenReferrer,
}

pub struct Plan {
    pub strategy: Strategy,
    pub way: Way,
    pub writers: usize,
    /// How many of them send rows at a time. Any others are committing.
    pub lanes: usize,
    pub unit_bytes: RangeInclusive<usize>,
    pub unit_rows: usize,
    /// Indexes to build after the rows are in.
    pub deferred: Vec<Index>,
    /// No row can meet one that was there before the load.
    pub starts_empty: bool,
    /// The bulk statement can merge these rows with those that they meet.
    pub merges_in_bulk: bool,
}

/// What can be decided, and refused, before the input is read.
pub fn strategy(context: Context<'_>, link: &mut Link<'_>) -> Result<Strategy> {
    let (load, description) = (&context.job.load, context.description);
    let strategy = match load.mode {
        Mode::Replace if !load.swap => Strategy::InPlace(Obstacle::Unwanted),
        Mode::Replace => link
            .retry(|session| session.swap_obstacle(description))?
            .map_or(Strategy::Staged, |reason| Strategy::InPlace(Obstacle::Foreseen(reason))),
        _ => Strategy::Direct,
    };
    way(context)?;
    check_strategy(context, &strategy)?;
    Ok(strategy)
}

pub fn check_strategy(context: Context<'_>, strategy: &Strategy) -> Result<()> {
    let name = &context.table().name;
    if let (Strategy::InPlace(obstacle), false) = (strategy, context.description.transactional) {
        return Err(not_atomic(name, obstacle, "its engine has no transactions"));
    }
    let needs = |privilege: &&Privilege| match privilege {
        Privilege::Select | Privilege::Insert => true,
        Privilege::Update => context.job.load.mode == Mode::Upsert,
        Privilege::Delete => matches!(strategy, Strategy::InPlace(_)),
        _ => false,
    };
    let missing: Vec<_> = context
        .description
        .denied
        .iter()
        .filter(needs)
        .map(|privilege| privilege.keyword())
        .collect();
    // A real run leaves it to the server, which also knows of roles and proxies.
    if !missing.is_empty() && !context.options.writes() {
        return Err(Error::system(format!(
            "the account lacks {} on {name}",
            missing.join(" and ")
        ))
        .help("have an administrator grant that"));
    }
    Ok(())
}

fn not_atomic(table: &str, obstacle: &Obstacle, limit: &str) -> Error {
    Error::manifest(format!(
        "{table} cannot be replaced at one stroke: there is no swap, since {obstacle}, and \
         {limit}"
    ))
    .help(
        "remove what prevents the swap, or empty the table in load.before and use \
             load.mode = \"append\"",
    )
}

fn way(context: Context<'_>) -> Result<Way> {
    match (context.job.load.method, &context.database.target.server().bulk) {
        (Method::Insert | Method::Server, _) | (Method::Auto, Err(_)) => Ok(Way::Insert),
        (Method::Direct, Ok(bulk)) if !bulk.is_direct => {
            Err(Error::manifest("load.method cannot be used: this database has no direct load")
                .help("leave load.method out"))
        }
        (Method::Direct, _)
            if matches!(context.job.load.mode, Mode::Upsert | Mode::SkipExisting) =>
        {
            Err(Error::manifest("load.method cannot be used: a direct load merges no rows")
                .help("leave load.method out, or use load.mode = \"append\" or \"replace\""))
        }
        (_, Ok(_)) => Ok(Way::Bulk),
        (_, Err(reason)) => Err(Error::system(format!("load.method cannot be used: {reason}"))
            .help("leave load.method out, and loadrun uses INSERT")),
    }
}

impl Plan {
    pub fn new(
        context: Context<'_>,
        link: &mut Link<'_>,
        strategy: Strategy,
        checked: &Checked<'_>,
        is_empty: bool,
        has_ledger: bool,
    ) -> Result<Self> {
        let (load, description) = (&context.job.load, context.description);
        let server = context.database.target.server();
        // A row takes more room in a write set than as text.
        let most_bytes = server.max_transaction_bytes.map_or(u64::MAX, |limit| limit / 4);
        let most_rows = server.max_transaction_rows.map_or(u64::MAX, |limit| limit / 2);
        if let Strategy::InPlace(obstacle) = &strategy
            && (checked.bytes > most_bytes || checked.rows > most_rows)
        {
            return Err(not_atomic(
                &context.table().name,
                obstacle,
                "the cluster allows no transaction this large",
            ));
        }

        let starts_empty = is_empty || strategy != Strategy::Direct;
        let (writers, lanes) = writers(context, &strategy, checked);
        let (mut unit_bytes, unit_rows) = if starts_empty { MAX_UNIT_WHEN_EMPTY } else { MAX_UNIT };
        // The unit's ledger entry may have to list every one of its rows as refused.
        let listable = server.max_statement_bytes / 32;
        let mut unit_rows = load.batch_rows.unwrap_or(unit_rows).min(most_rows as usize);
        let waited = server.round_trip.as_millis() as usize;
        let mut least_bytes = MIN_UNIT_BYTES + waited * UNIT_BYTES_PER_MILLISECOND;
        if server.loads_directly() {
            // Each unit becomes a storage file, at a fixed cost.
            (least_bytes, unit_bytes) = (usize::MAX, usize::MAX);
            unit_rows = load.batch_rows.unwrap_or(usize::MAX);
        }
        match load.max_rate {
            Some(Rate::RowsPerSecond(rows)) => unit_rows = unit_rows.min(rows as usize / 10),
            Some(Rate::BytesPerSecond(bytes)) => unit_bytes = unit_bytes.min(bytes as usize / 10),
            None => {}
        }
        if load.max_replica_lag.is_some() {
            unit_bytes = unit_bytes.min(UNIT_BYTES_FOR_REPLICAS);
        }
        // Units are held by the writers, the channel and the thread that cuts them.
        let in_memory = (load.memory - context.sort_memory()) / 2 / (writers + 2);
        let unit_bytes = unit_bytes.min(in_memory.max(64 << 10)).min(most_bytes as usize).max(1);
        let (least_bytes, unit_rows) = (least_bytes.min(unit_bytes), unit_rows.clamp(1, listable));
        let units = (checked.bytes as usize)
            .div_ceil(least_bytes)
            .max((checked.rows as usize).div_ceil(unit_rows));

        let can_defer = match strategy {
            Strategy::Direct => {
                is_empty
                    && context.job.shard.is_none()
                    && (has_ledger || !context.options.writes())
                    && !description.denied.contains(&Privilege::Alter)
            }
            Strategy::Staged => true,
            Strategy::InPlace(_) => false,
        };
        // A replica falls behind for as long as an index takes to build.
        let is_large = checked.rows >= LARGE_ROWS || checked.bytes >= LARGE_BYTES;
        let defers = can_defer && load.defer_indexes && load.max_replica_lag.is_none() && is_large;
        let way = way(context)?;
        let merges_in_bulk = (load.mode, way) == (Mode::Upsert, Way::Bulk)
            && is_large
            && gives_every_column(context, checked)
            && link.retry(|session| session.overwrites_in_bulk(description))?;
        Ok(Self {
            starts_empty,
            strategy,
            way,
            merges_in_bulk,
            writers: writers.min(units).max(1),
            lanes,
            unit_bytes: least_bytes..=unit_bytes,
            unit_rows,
            deferred: if defers { description.deferrable_indexes.clone() } else { Vec::new() },
        })
    }

    /// In words, for the summary.
    pub fn describe(&self, context: Context<'_>, checked: &Checked<'_>) -> Vec<String> {
        let server = context.database.target.server();
        let merges = checked.settled.order.merging && !self.starts_empty && !self.merges_in_bulk;
        let statement = server.bulk.as_ref().ok().filter(|_| self.way == Way::Bulk && !merges);
        let mut steps = vec![format!(
            "{} on {}",
            statement.map_or("INSERT", |bulk| bulk.name),
            counted(self.writers as u64, "connection")
        )];
        let spilled = checked.sorted.as_ref().map_or(0, |sorted| sorted.bytes_on_disk);
        if spilled > 0 {
            steps.push(format!("{} of temporary space", ByteSize(spilled)));
        }
        if let cuts @ 1.. = checked.settled.order.cuts.len() {
            steps.push(format!("sorted in {} windows for lack of temporary space", cuts + 1));
        }
        if !self.deferred.is_empty() {
            steps.push(format!("{} built last", counted(self.deferred.len() as u64, "index")));
        }
        match &self.strategy {
            Strategy::Direct => {}
            Strategy::Staged => steps.push("staged and swapped".to_owned()),
            Strategy::InPlace(obstacle) => {
                steps.push(format!("replaced in one transaction, since {obstacle}"))
            }
        }
        steps
    }
}

fn gives_every_column(context: Context<'_>, checked: &Checked<'_>) -> bool {
    let stored = context.table().columns.iter().filter(|column| !column.generated).count();
    let mut files = checked.files.iter().filter(|file| file.records > 0);
    files.all(|file| file.open.as_ref().is_some_and(|file| file.columns.len() == stored))
}

/// The writers, and their lanes.
fn writers(context: Context<'_>, strategy: &Strategy, checked: &Checked<'_>) -> (usize, usize) {
    let (description, order) = (context.description, &checked.settled.order);
    let must_keep_order =
        order.merging && !order.keyed || !description.table.self_references.is_empty();
    if must_keep_order
        || !description.transactional && !context.database.target.needs_vetting()
        || matches!(strategy, Strategy::InPlace(_))
        || context.options.print_sql
    {
        return (1, 1);
    }
    let server = context.database.target.server();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let chosen = if description.has_triggers {
        // Triggers often update one shared row, on which writers would only queue.
        1
    } else if server.local {
        // One more than the cores, since one is always waiting for its commit.
        (cores + 1).min(16)
    } else {
        // The longer the link, the more of its time a writer waits.
        (8 + server.round_trip.as_millis() as usize).min(32)
    };
    // The server's other users get half of what is free, unless the manifest says otherwise.
    let wanted =
        context.job.load.writers.unwrap_or(chosen.min(server.spare_connections.div_ceil(2)));
    let writers = wanted
        .min(context.options.max_writers.unwrap_or(SEATS))
        .min(server.spare_connections)
        .clamp(1, SEATS);
    // With more statements than cores, the server spins on latches whose holders are not running.
    let shares_cores = server.local && context.job.load.writers.is_none();
    (writers, if shares_cores { writers.min(cores) } else { writers })
}
