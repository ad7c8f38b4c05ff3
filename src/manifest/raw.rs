//! A manifest as it is written. The doc comments here become the schema and the reference page.
//!
//! Every key is optional, since a manifest may leave it to one that it extends.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::job::{DateOrder, DecimalMark, Decode, Format, Method, Mode, Tls};

/// The keys that some layer of a job must set.
pub const REQUIRED: [[&str; 2]; 3] = [["source", "paths"], ["target", "url"], ["target", "table"]];

/// Which files loadrun loads into which table, and how.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "loadrun manifest")]
pub struct Manifest {
    /// The job's name in reports. Setting it also gives the job a ledger of its own. It is not
    /// inherited through `extends`. Default: the manifest's file stem.
    #[schemars(length(min = 1))]
    pub name: Option<String>,
    /// A manifest of shared settings that this one overrides.
    #[schemars(length(min = 1))]
    #[expect(dead_code, reason = "followed before the layers are merged")]
    pub extends: Option<String>,
    /// The files, and how to read them.
    pub source: Option<Source>,
    /// The server and the table.
    pub target: Option<Target>,
    /// Rules for single columns, under each column's name.
    pub columns: Option<BTreeMap<String, Column>>,
    /// How the rows are written.
    pub load: Option<Load>,
    /// What happens to bad rows.
    pub errors: Option<Errors>,
    /// How a cluster reads the source itself, with `load.method = "server"`.
    pub server: Option<super::Server>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Required. Files, folders, globs, `s3://`, `oss://` or `obs://` URLs, or `-` for standard
    /// input. They load in the order given, then in natural name order. AnalyticDB also reads
    /// `maxcompute://project/table`.
    pub paths: Option<Strings>,
    /// Globs to leave out. Hidden files, `_SUCCESS`, `*.part`, `*.tmp`, `*.filepart` and loadrun's
    /// own files never match a glob or folder.
    pub exclude: Option<Strings>,
    /// Accept paths that match nothing, and a `replace` with no rows. Default: `false`.
    pub allow_empty: Option<bool>,
    /// Know files by name alone, so that two with the same rows both load. Default: `false`.
    pub allow_copies: Option<bool>,
    /// How many files the paths must match. With any other number, nothing loads.
    #[schemars(range(min = 1))]
    pub expect_files: Option<usize>,
    /// A checksum list that must name exactly the files matched. If one is missing, extra or
    /// damaged, nothing loads.
    pub checksums: Option<String>,
    /// The kind of file. Default: by each file's extension.
    pub format: Option<Format>,
    /// A workbook's sheet, by name or by position from 1.
    pub sheet: Option<NameOrPosition>,
    /// What separates fields: any string, `"tab"`, or bytes such as `"hex0707"`. Default:
    /// whichever of `,` `;` `|` and tab alone fits the table.
    #[schemars(length(min = 1))]
    pub delimiter: Option<String>,
    /// What ends a row: `"LF"`, `"CRLF"`, `"CR"`, any string, or bytes such as `"hex0d06080a"`.
    /// Default: any of LF, CRLF and CR.
    #[schemars(length(min = 1))]
    pub line_ending: Option<String>,
    /// The character around a quoted field; `""` turns quoting off. Default: `"`, as in RFC 4180.
    pub quote: Option<String>,
    /// The character that escapes the next one. `escape = "\\"` with `quote = ""` reads what
    /// `SELECT … INTO OUTFILE` writes. Default: none.
    pub escape: Option<String>,
    /// Any WHATWG label, such as `"gbk"`, `"shift_jis"` or `"windows-1252"`. Default: UTF-8, or
    /// what a byte-order mark says.
    pub encoding: Option<String>,
    /// Whether files have a header. With one, fields go to columns by name, else by position.
    /// Default: present if a leading row names the table's columns.
    pub header: Option<bool>,
    /// Lines to skip at the top of each file. Default: `0`.
    pub skip_lines: Option<u64>,
    /// Lines that start with this are skipped. Default: none.
    #[schemars(length(min = 1))]
    pub comment: Option<String>,
    /// Unquoted fields that stand for NULL. Default: `["", "\\N"]`.
    pub null: Option<Strings>,
    /// An unquoted field that stands for an empty string, such as `\E`. Default: none.
    pub empty: Option<String>,
    /// The decimal mark. Needed only where the data leaves it open.
    pub decimal: Option<DecimalMark>,
    /// How to read `03/04/2024`. Needed only where the data leaves it open.
    pub date_order: Option<DateOrder>,
    /// The zone of times without an offset, such as `"Asia/Shanghai"` or `"-06:00"`. Default: the
    /// server's.
    pub time_zone: Option<String>,
    /// Names for the fields of a file without a header; `"-"` drops one.
    #[schemars(length(min = 1), inner(length(min = 1)))]
    pub fields: Option<Vec<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// Required. The server and database, as `mysql://user:password@host:port/database` or
    /// `postgres://…`.
    pub url: Option<String>,
    /// Required. The table's plain name in the URL's database. On PostgreSQL also `schema.table`.
    pub table: Option<String>,
    /// Where to find the password. It takes the place of one in the URL.
    pub password: Option<Password>,
    /// `verify` encrypts and checks the server's certificate, `required` only encrypts, and
    /// `preferred` encrypts if the server can. Default: `verify`; `off` on sockets, and on loopback
    /// without `tls_ca`.
    pub tls: Option<Tls>,
    /// A PEM file of certificate authorities for `verify` to trust.
    pub tls_ca: Option<String>,
    /// A `CREATE TABLE` statement, or a file with one, run if the table is missing.
    pub create: Option<Statement>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct Password {
    /// The variable that holds the password.
    #[schemars(length(min = 1))]
    pub env: Option<String>,
    /// The file that holds the password. A final line ending is not part of it.
    pub file: Option<String>,
    /// The password in Base64, which anyone who reads the manifest can decode.
    pub base64: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Statement {
    Text(String),
    File {
        /// The file that holds the statement.
        file: String,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// The field that fills the column, by name or by position from 1. Default: the field of the
    /// column's own name or position.
    pub from: Option<NameOrPosition>,
    /// A constant for every row. A TOML date or time may go without quotes.
    pub value: Option<Constant>,
    /// A regular expression with one group, which takes the value from the file's name.
    pub from_path: Option<String>,
    /// A strftime pattern for dates and times, such as `"%d.%m.%Y %H:%M"`.
    pub format: Option<String>,
    /// Takes the place of `source.null` for this column.
    pub null: Option<Strings>,
    /// Remove spaces around the field. Default: `false`.
    pub trim: Option<bool>,
    /// Round digits that the column cannot keep, half away from zero, rather than refuse the row.
    /// Default: `false`.
    pub round: Option<bool>,
    /// How the field spells the column's bytes. Default: as they are.
    pub decode: Option<Decode>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// `append` adds rows, and a duplicate key is a bad row. `replace` leaves exactly what the
    /// files say. In `upsert` the last row with a key wins, and in `skip_existing` the first.
    /// Default: `append`.
    pub mode: Option<Mode>,
    /// The statement that carries the rows. Default: `auto`, which is `load_data` or `copy` where
    /// the server allows it. `direct` is OceanBase's direct load.
    pub method: Option<Method>,
    /// Connections that write at once. Default: chosen by loadrun.
    #[schemars(range(min = 1, max = 1024))]
    pub writers: Option<usize>,
    /// The most rows in one transaction. Default: chosen by loadrun.
    #[schemars(range(min = 1))]
    pub batch_rows: Option<usize>,
    /// How much of a file one thread parses at a time, in bytes or as `"8MiB"`. Default: chosen by
    /// loadrun.
    pub split_size: Option<Amount>,
    /// Memory for sorting, in bytes or with a unit; at least `"1MiB"`. Default: `"512MiB"`.
    pub memory: Option<Amount>,
    /// The folder for rows that do not fit in memory. Default: chosen by loadrun.
    pub temp_dir: Option<String>,
    /// In a large load into an empty table, build non-unique indexes last. Default: `true`.
    pub defer_indexes: Option<bool>,
    /// `false` makes `replace` change rows in place, for tables that change-capture tools follow.
    /// Default: `true`.
    pub swap: Option<bool>,
    /// The plain name of the table that records what is loaded, or `false` for none. Default:
    /// `"loadrun_ledger"`.
    pub ledger: Option<Ledger>,
    /// `true` if others empty the target between runs. Default: `false`.
    pub drained: Option<bool>,
    /// The most to write: rows a second, or a string such as `"5000 rows/s"` or `"10MiB/s"`.
    /// Default: no limit.
    pub max_rate: Option<Amount>,
    /// GaussDB(DWS): by how many percent a sample may put more rows on one data node than on the
    /// average one. Default: `10`, checked only before ten million rows go into an empty table.
    pub max_skew: Option<u32>,
    /// Pause while a replica is further behind than this, in seconds or as `"30s"`. Default: no
    /// limit.
    pub max_replica_lag: Option<Amount>,
    /// The replicas that `max_replica_lag` watches, each as `"host:port"`. Default: those that the
    /// server names.
    pub replicas: Option<Strings>,
    /// How long to keep trying a server that does not answer, in seconds or as `"5m"`. Default:
    /// `"60s"`.
    pub timeout: Option<Amount>,
    /// SQL to run once per load, after the input has passed its check. It does not run on a resume
    /// or when nothing is new.
    pub before: Option<Strings>,
    /// SQL to run after a load. If it fails, the next run tries it again.
    pub after: Option<Strings>,
    /// A marker file, removed when a load starts and written when it succeeds.
    pub done_file: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Errors {
    /// How many bad rows a run may set aside: a count, a share such as `"1%"`, or `"unlimited"`.
    /// Default: `0`.
    pub max_rejects: Option<Amount>,
    /// The folder for bad rows and their reasons. Default: `rejects` beside the manifest.
    pub reject_dir: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Strings {
    One(String),
    Many(Vec<String>),
}

impl From<Strings> for Vec<String> {
    fn from(strings: Strings) -> Self {
        match strings {
            Strings::One(string) => vec![string],
            Strings::Many(strings) => strings,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum NameOrPosition {
    Name(#[schemars(length(min = 1))] String),
    Position(#[schemars(range(min = 1))] usize),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Constant {
    Text(String),
    Number(f64),
    Boolean(bool),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Ledger {
    Table(String),
    Kept(bool),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Amount {
    Plain(u64),
    WithUnit(String),
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Plain(number) => number.to_string(),
            Amount::WithUnit(text) => text,
        }
    }
}
