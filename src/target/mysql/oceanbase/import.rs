//! Has the cluster read an object store, by `INSERT … SELECT … FROM FILES`.
//!
//! Unlike `LOAD DATA`, that commits with the ledger. Unlike an external table, it stores no keys.

use mysql::prelude::Queryable;
use secrecy::ExposeSecret;

use super::lines::{Grammar, exactly};
use crate::error::{Error, Result};
use crate::manifest::{Format, Mode};
use crate::target::mysql::session::MySqlSession;
use crate::target::mysql::sql;
use crate::target::mysql::write::Answer;
use crate::target::{ErrorRow, Import, ImportNames, ImportState, Offer, Outcome, Recovery, Remote};

/// No line has this, so each is one field.
const WHOLE_LINES: &str =
    r"type = 'csv' field_delimiter = '\0loadrun\0' escape = '' encoding = 'utf8mb4'";

pub(super) fn refusal(reason: &str) -> Error {
    Error::manifest(format!("OceanBase cannot read this source exactly: {reason}"))
        .help("leave load.method out, and loadrun reads it")
}

/// A folder as the server names it, with the keys.
fn location(import: Import<'_>, folder: &str) -> Result<String> {
    let access = import.access;
    let keys = access.keys.as_ref().filter(|keys| keys.token.is_none());
    let keys = keys.ok_or_else(|| refusal("it needs an access key that is not temporary"))?;
    let (id, secret) = (keys.id.expose_secret(), keys.secret.expose_secret());
    if folder.contains(['?', ',', ';']) || id.contains('&') || secret.contains('&') {
        return Err(refusal("a folder's name has `?`, `,` or `;`, or a key has `&`"));
    }
    let (scheme, path) = folder.split_once("://").unwrap_or_default();
    let region = access.region.as_deref().or((scheme == "s3").then_some("us-east-1"));
    let (protocol, vendors_host) = match scheme {
        "s3" => ("s3", region.map(|region| format!("https://s3.{region}.amazonaws.com"))),
        "obs" => ("s3", region.map(|region| format!("https://obs.{region}.myhuaweicloud.com"))),
        "oss" => ("oss", region.map(|region| format!("https://oss-{region}.aliyuncs.com"))),
        _ => return Err(refusal("it reads only s3://, oss:// and obs://")),
    };
    let host = access.endpoint.clone().or(vendors_host);
    let host = host.ok_or_else(|| refusal("the store's region or endpoint is not set"))?;
    let host = host.trim_end_matches('/');
    let mut url = format!("{protocol}://{path}/?host={host}&access_id={id}&access_key={secret}");
    if let ("s3", Some(region)) = (protocol, region) {
        url += &format!("&s3_region={region}");
    }
    if scheme == "s3" && access.endpoint.is_some() {
        url += "&addressing_model=path_style";
    }
    Ok(url)
}

/// A table of every `line`, with the URL of its `file`.
fn lines(import: Import<'_>) -> Result<String> {
    let paths: Vec<_> = import.urls.iter().filter_map(|url| url.rsplit_once('/')).collect();
    let select = |paths: &[(&str, &str)]| {
        let names: Vec<_> = paths.iter().map(|(_, name)| exactly(name)).collect();
        Ok(format!(
            "SELECT CONCAT({}, '/', metadata$fileurl) file, TRIM(LEADING _utf8mb4 x'efbbbf' FROM \
             TRIM(TRAILING '\\r' FROM IFNULL(c1, '') COLLATE utf8mb4_bin)) line FROM FILES(\
             location = {}, format = ({WHOLE_LINES} skip_header = {}), pattern = {})",
            sql::text(paths[0].0),
            sql::text(&location(import, paths[0].0)?),
            import.shape.skipped_lines,
            sql::text(&format!("^(?:{})$", names.join("|"))),
        ))
    };
    let selects: Vec<_> = paths.chunk_by(|a, b| a.0 == b.0).map(select).collect::<Result<_>>()?;
    let is_row = if import.shape.mapping.fields == 1 { "TRUE" } else { "LENGTH(line) > 0" };
    Ok(format!("({}) source WHERE {is_row}", selects.join(" UNION ALL ")))
}

impl Remote for MySqlSession {
    fn offer(&mut self, import: Import<'_>) -> Outcome<Offer> {
        let source = &import.job.source;
        let ends_otherwise = |ending: &Vec<u8>| !matches!(&ending[..], b"\n" | b"\r\n");
        let obstacles = [
            ("it is not delimited text", import.shape.format != Format::Delimited),
            ("it is not UTF-8", source.encoding.is_some_and(|it| it != encoding_rs::UTF_8)),
            ("source.escape is set", source.escape.is_some()),
            ("source.line_ending is set", source.line_ending.as_ref().is_some_and(ends_otherwise)),
            (
                "it keeps no order, which decides a merge",
                matches!(import.job.load.mode, Mode::Upsert | Mode::SkipExisting),
            ),
        ];
        if let Some((reason, _)) = obstacles.iter().find(|(_, is_so)| *is_so) {
            return Err(refusal(reason).into());
        }
        lines(import)?;
        Grammar::new(import)?;
        Ok(Offer {
            how: "INSERT … SELECT FROM FILES".to_owned(),
            servers_checks: vec!["ranges", "lengths", "keys"],
            most_urls: 100,
            recovery: Recovery::Rollback,
            overwrites: false,
        })
    }

    fn prepare(&mut self, import: Import<'_>) -> Outcome<Option<u64>> {
        let (Grammar { is_sound, is_open, .. }, lines) = (Grammar::new(import)?, lines(import)?);
        let survey = format!(
            "SELECT COUNT(*), COUNT(DISTINCT CAST(file AS BINARY)), COUNT(IF({is_sound}, NULL, 1)), \
             MIN(IF({is_sound} OR NOT {is_open}, NULL, file)) FROM {lines}"
        );
        if self.rehearse(&survey) {
            return Ok(None);
        }
        let found = self.talk(true, |connection| connection.query_first(survey));
        let (rows, files, unsound, open): (u64, usize, u64, Option<String>) =
            found.map_err(|error| self.classify(error))?.unwrap_or_default();
        if let Some(file) = open {
            let reason = format!("{file} has a line that ends within quotes");
            return Err(Error { blame: crate::error::Blame::Input, ..refusal(&reason) }.into());
        }
        if files != import.urls.len() {
            let listed = import.urls.len();
            let message = format!("the server finds rows in {files} of {listed} files");
            return Err(Error::system(message).help("check that it reaches the same store").into());
        }
        self.unsound_lines =
            (unsound > 0).then(|| format!("SELECT file, line FROM {lines} AND NOT {is_sound}"));
        Ok(Some(rows))
    }

    fn start(&mut self, import: Import<'_>) -> Outcome<ImportState> {
        let Grammar { values, is_sound, .. } = Grammar::new(import)?;
        let columns = import.shape.mapping.feeds.iter().map(|(column, _)| *column);
        // A tenant's `default_load_mode` would take it out of the transaction.
        let statement = format!(
            "INSERT /*+ no_direct */ INTO {} ({}) SELECT {} FROM {} AND {is_sound}",
            self.qualified(import.table),
            sql::names(&import.description.table, columns),
            values.join(", "),
            lines(import)?,
        );
        if self.rehearse(&statement) {
            return Ok(ImportState::Finished { rows: None });
        }
        let answer = self.talk(true, |connection| {
            connection.query_drop(statement).and_then(|()| Answer::of(connection))
        });
        let Answer { affected, warning } = answer.map_err(|error| self.classify(error))?;
        Ok(warning.map_or(ImportState::Finished { rows: Some(affected) }, ImportState::Failed))
    }

    fn error_rows(
        &mut self,
        _: ImportNames<'_>,
        visit: &mut dyn FnMut(ErrorRow) -> Result<()>,
    ) -> Outcome<()> {
        let Some(query) = self.unsound_lines.take() else { return Ok(()) };
        let reason = "it has the wrong number of fields, or a value that is not written plainly \
                      or has more digits than its column keeps";
        let visited = self.talk(true, |connection| {
            for row in connection.query_iter(query)? {
                let (file, line): (String, Vec<u8>) = mysql::from_row_opt(row?)?;
                let row = ErrorRow { file, line: None, text: Some(line), reason: reason.into() };
                if let Err(error) = visit(row) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        });
        Ok(visited.map_err(|error| self.classify(error))??)
    }

    fn count_rows(&mut self, table: &str) -> Outcome<u64> {
        let count = format!("SELECT COUNT(*) FROM {}", self.qualified(table));
        Ok(self.query(&count)?.pop().unwrap_or_default())
    }

    fn clean_up(&mut self, _: &str) -> Outcome<()> {
        Ok(())
    }
}
