//! What becomes of each flag of adb-import-tool.jar. A third name is the script template's.

use crate::legacy::flags::Fate::{Mapped, Unneeded};
use crate::legacy::flags::{Flag, Takes, switch, value};

const BAD_ROWS_ARE_SHOWN: &str = "a bad row is always shown with its file, line and reason";

pub const FLAGS: &[Flag] = &[
    value("ip h host", Mapped("target.url")),
    value("port P", Mapped("target.url")),
    value("username u user", Mapped("target.url")),
    value("databaseName D database", Mapped("target.url")),
    value("password p", Mapped("target.password")),
    value("encryptPassword B", Mapped("target.password")),
    value("connectionUrlParam z", Mapped("target.tls")),
    value("tableName t", Mapped("target.table")),
    value("dataFile f dataPath", Mapped("source.paths")),
    value("delimiter l", Mapped("source.delimiter")),
    value("lineSeparator s", Mapped("source.line_ending")),
    value("encoding o", Mapped("source.encoding")),
    value("skipHeader d", Mapped("source.skip_lines")),
    value("skipLineNum k", Mapped("source.skip_lines")),
    value("nullAsQuotes n", Mapped("source.null")),
    value("ignoreErrors I", Mapped("errors.max_rejects")),
    value("createEmptyFinishFilePath a", Mapped("load.done_file")),
    value("concurrency", Mapped("load.writers")),
    value("connectionPoolSize O", Mapped("load.writers")),
    value("batchSize b", Mapped("load.batch_rows")),
    value("disableInsertOnlyPrintSql Q", Mapped("--dry-run --print-sql")),
    value("printRowCount c", Mapped("the table's row count, after the summary")),
    value("maxConcurrentNumOfFilesToImport m", Unneeded("loadrun shares out the reading itself")),
    value("windowSize w", Unneeded("loadrun sizes its own buffers")),
    value("escapeSlashAndSingleQuote E", Unneeded("every value is sent safely")),
    value("insertWithColumnNames x", Unneeded("columns are always named")),
    value("printErrorSql N", Unneeded(BAD_ROWS_ARE_SHOWN)),
    value("printErrorStackTrace S", Unneeded(BAD_ROWS_ARE_SHOWN)),
    value("failureSqlPrintLengthLimit y", Unneeded(BAD_ROWS_ARE_SHOWN)),
    value("T", Unneeded("the old tool's manual gives it no meaning")),
    // These two are loadrun's own, for when a message names them.
    Flag { names: "set", takes: Takes::Values, fate: Mapped("any key, as KEY=VALUE") },
    switch("restart", Mapped("forgets what was loaded before")),
];

/// The template's settings that are no flags.
pub const JAVA_SETTINGS: [&str; 3] = ["java_cmd", "jar_path", "jvmopts"];
