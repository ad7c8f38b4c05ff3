//! A job with its variables filled in, its defaults applied and its rules checked.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Job {
    /// For reports: `name`, or the manifest's file stem.
    pub name: String,
    /// The manifest sets `name`, which gives the job a ledger of its own.
    pub named: bool,
    /// The manifest and every file it draws on, none of which a glob or folder matches.
    pub own_files: Vec<PathBuf>,
    pub source: Source,
    pub target: Target,
    pub columns: Vec<ColumnRule>,
    pub load: Load,
    pub errors: Errors,
    pub server: super::Server,
    /// The part of the rows that this run loads. `None` is all of them.
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// `None` for the only shard, which is the whole job.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        (count > 1).then_some(Self { index, count })
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    pub paths: Vec<SourcePath>,
    pub exclude: Vec<SourcePath>,
    pub allow_empty: bool,
    /// Files are known by name alone, so two with the same rows both load.
    pub allow_copies: bool,
    /// How many files the paths must match.
    pub expect_files: Option<usize>,
    /// A checksum list that must name exactly the files matched.
    pub checksums: Option<SourcePath>,
    /// `None` goes by each file's extension.
    pub format: Option<Format>,
    pub sheet: Option<Sheet>,
    /// `None` takes the one that fits the table.
    pub delimiter: Option<Vec<u8>>,
    /// `None` takes LF, CRLF or CR.
    pub line_ending: Option<Vec<u8>>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// `None` is UTF-8, or what a byte-order mark says.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// `None` looks for a row that names the table's columns.
    pub header: Option<bool>,
    pub skip_lines: u64,
    /// Lines that start with this are skipped.
    pub comment: Option<String>,
    /// Unquoted fields that stand for NULL.
    pub null: Vec<String>,
    /// An unquoted field that stands for an empty string.
    pub empty: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// The zone of times without an offset. `None` is the server's.
    pub time_zone: Option<jiff::tz::TimeZone>,
    /// Names for the fields by position; `"-"` drops one.
    pub fields: Option<Vec<String>>,
}

/// A file, folder, glob, URL or `-`, as the manifest spells it.
#[derive(Clone, Debug)]
pub struct SourcePath {
    pub spelled: String,
    /// The folder of the manifest that names it, where a relative path starts.
    pub base: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Delimited,
    Jsonl,
    Parquet,
    Xlsx,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sheet {
    Name(String),
    /// From 1.
    Position(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DateOrder {
    #[serde(rename = "dmy")]
    DayFirst,
    #[serde(rename = "mdy")]
    MonthFirst,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub protocol: Protocol,
    pub address: Address,
    pub user: String,
    pub password: Option<SecretString>,
    pub database: String,
    pub table: String,
    pub tls: Tls,
    pub tls_ca: Option<PathBuf>,
    /// A `CREATE TABLE` statement, run if the table is missing.
    pub create: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Socket(PathBuf),
}

/// What the URL's scheme says. Which database speaks it is asked of the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Mysql,
    Postgres,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tls {
    Verify,
    Required,
    Preferred,
    Off,
}

/// What `columns.NAME` says.
#[derive(Clone, Debug, Default)]
pub struct ColumnRule {
    pub name: String,
    /// `None` takes the field of the column's own name or position.
    pub feed: Option<ColumnFeed>,
    /// A strftime pattern.
    pub format: Option<String>,
    /// Takes the place of `source.null`.
    pub null: Option<Vec<String>>,
    pub trim: bool,
    pub round: bool,
    pub decode: Option<Decode>,
}

#[derive(Clone, Debug)]
pub enum ColumnFeed {
    FieldName(String),
    /// From 1.
    FieldPosition(usize),
    Constant(String),
    /// The one group of this pattern, found in the file's name.
    Path(regex::Regex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decode {
    Hex,
    Base64,
}

#[derive(Clone, Debug)]
pub struct Load {
    pub mode: Mode,
    pub method: Method,
    pub writers: Option<usize>,
    /// The most rows in one transaction.
    pub batch_rows: Option<usize>,
    /// Bytes of a file that one thread parses at a time.
    pub split_size: Option<usize>,
    pub memory: usize,
    pub temp_dir: Option<PathBuf>,
    pub defer_indexes: bool,
    pub swap: bool,
    /// The ledger's table. `None` keeps no ledger.
    pub ledger: Option<String>,
    pub drained: bool,
    pub max_rate: Option<Rate>,
    pub max_skew: Option<u32>,
    pub max_replica_lag: Option<Duration>,
    /// The replicas whose lag to watch. Empty asks the server for them.
    pub replicas: Vec<Address>,
    /// How long to keep trying a server that does not answer.
    pub timeout: Duration,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub done_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Append,
    Replace,
    Upsert,
    SkipExisting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Auto,
    LoadData,
    Copy,
    Insert,
    Direct,
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    RowsPerSecond(u64),
    BytesPerSecond(u64),
}

#[derive(Clone, Debug)]
pub struct Errors {
    pub max_rejects: RejectLimit,
    pub reject_dir: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RejectLimit {
    Rows(u64),
    /// Of the rows read.
    Percent(f64),
    Unlimited,
}

impl Job {
    /// The job that a manifest with only the required keys describes.
    pub fn new(
        name: &str,
        folder: &std::path::Path,
        paths: Vec<SourcePath>,
        target: Target,
    ) -> Self {
        Self {
            name: name.to_owned(),
            named: false,
            own_files: Vec::new(),
            source: Source { paths, ..Source::default() },
            target,
            columns: Vec::new(),
            shard: None,
            load: Load::default(),
            server: super::Server::default(),
            errors: Errors {
                max_rejects: RejectLimit::Rows(0),
                reject_dir: folder.join("rejects"),
            },
        }
    }
}

impl Default for Source {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            exclude: Vec::new(),
            allow_empty: false,
            allow_copies: false,
            expect_files: None,
            checksums: None,
            format: None,
            sheet: None,
            delimiter: None,
            line_ending: None,
            quote: Some(b'"'),
            escape: None,
            encoding: None,
            header: None,
            skip_lines: 0,
            comment: None,
            null: vec![String::new(), r"\N".to_owned()],
            empty: None,
            decimal: None,
            date_order: None,
            time_zone: None,
            fields: None,
        }
    }
}

impl Default for Load {
    fn default() -> Self {
        Self {
            mode: Mode::Append,
            method: Method::Auto,
            writers: None,
            batch_rows: None,
            split_size: None,
            memory: 512 << 20,
            temp_dir: None,
            defer_indexes: true,
            swap: true,
            ledger: Some("loadrun_ledger".to_owned()),
            drained: false,
            max_rate: None,
            max_skew: None,
            max_replica_lag: None,
            replicas: Vec::new(),
            timeout: Duration::from_secs(60),
            before: Vec::new(),
            after: Vec::new(),
            done_file: None,
        }
    }
}
