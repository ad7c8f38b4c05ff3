//! Whether a server and a table are of a kind for which an import is proved.

use std::collections::HashMap;
use std::sync::LazyLock;

use mysql::Row;
use regex::Regex;

use crate::innodb::{self, ColumnFacts};
use crate::table::{ColumnType, Table};
use crate::target::mysql::describe::{Definition, field};
use crate::target::mysql::session::MySqlSession;
use crate::target::mysql::sql;
use crate::target::{Fault, Outcome, TableFile, TablespaceFacts};

/// The first proved release of each series. `tests/loadrun/tablespace/proof.rs` is the proof.
const PROVED: [(&str, [u32; 3]); 5] = [
    ("MySQL", [8, 0, 33]),
    ("MySQL", [8, 4, 0]),
    ("MySQL", [9, 6, 0]),
    ("MariaDB", [10, 11, 0]),
    ("MariaDB", [11, 8, 0]),
];

/// Each with the values that it may have, if the server has it at all.
const SETTINGS: [(&str, &[&str], &str); 8] = [
    ("wsrep_on", &["OFF"], "the server is part of a cluster"),
    ("group_replication_group_name", &[""], "the server is part of a cluster"),
    ("innodb_page_size", &["16384"], "the server's pages are not of 16 KiB"),
    ("innodb_file_per_table", &["ON"], "innodb_file_per_table is off"),
    ("innodb_default_row_format", &["dynamic", "compact"], "new tables are in an old row format"),
    ("innodb_encrypt_tables", &["OFF"], "the server encrypts new tables"),
    ("default_table_encryption", &["OFF"], "the server encrypts new tables"),
    ("innodb_compression_default", &["OFF"], "the server compresses new tables"),
];

const CHECKPOINT: &str = "innodb_log_checkpoint_now";
const FOR_CRASHES: &str = "without which a crash could lose the imported rows";

const TEXT: &str = r"'(?:[^'\\]|\\.|'')*'";

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

impl MySqlSession {
    pub(super) fn facts(&mut self, table: &Table) -> Outcome<Result<TablespaceFacts, String>> {
        let names = SETTINGS.iter().map(|(name, ..)| *name).chain([CHECKPOINT]);
        let names = sql::list(names.map(sql::text));
        let settings: HashMap<String, String> = self
            .query(&format!("SHOW GLOBAL VARIABLES WHERE Variable_name IN ({names})"))?
            .into_iter()
            .collect();
        if let Some(obstacle) = server_obstacle(&self.shared.server.name, &settings) {
            return Ok(Err(obstacle));
        }
        let Some(definition) = self.definition(&table.name)? else {
            return Ok(Err(format!("{} is gone", table.name)));
        };
        let indexes: Vec<Row> =
            self.query(&format!("SHOW INDEX FROM {}", self.qualified(&table.name)))?;
        let columns = self.column_facts(table, &indexes)?;
        let obstacle = (indexes.iter().find_map(index_obstacle))
            .or_else(|| definition_obstacle(table, &definition))
            .or_else(|| innodb::obstacle(table, &columns))
            .or_else(|| alias_obstacle(&columns).filter(|_| self.shared.dialect.mariadb));
        if let Some(obstacle) = obstacle {
            return Ok(Err(obstacle));
        }
        // It takes PROCESS, so with this answer the account is known to see every session too.
        let file = match self.file_of(&table.name) {
            Ok(Some(file)) => file,
            Ok(None) => return Ok(Err("the server shows no file of the table's own".to_owned())),
            Err(Fault::Denied(_)) => return Ok(Err("the account lacks PROCESS".to_owned())),
            Err(fault) => return Err(fault),
        };
        // The server looks at privileges before it looks for the table.
        let export = format!("FLUSH TABLES {} FOR EXPORT", self.qualified("loadrun_no_table"));
        match self.query_table::<Row>(&export) {
            Err(Fault::Denied(_)) => {
                return Ok(Err("the account lacks RELOAD or LOCK TABLES".to_owned()));
            }
            Ok(Some(_)) => drop(self.query::<Row>("UNLOCK TABLES")?),
            outcome => drop(outcome?),
        }
        if self.shared.dialect.mariadb {
            if !settings.contains_key(CHECKPOINT) {
                return Ok(Err(format!("the server lacks {CHECKPOINT}, {FOR_CRASHES}")));
            }
            // Off is how it always reads, so this only tries the privilege.
            match self.query::<Row>(&format!("SET GLOBAL {CHECKPOINT} = OFF")) {
                Err(Fault::Denied(_)) => {
                    return Ok(Err(format!("the account lacks SUPER, {FOR_CRASHES}")));
                }
                outcome => outcome?,
            };
        }
        if self.shared.dialect.mariadb && !definition.has_primary_key() {
            let make = "PREPARE loadrun_try FROM 'CREATE TEMPORARY TABLE loadrun_row_ids (n INT)'";
            match self.query::<Row>(make) {
                Err(Fault::Denied(_)) => {
                    return Ok(Err(format!(
                        "the account lacks CREATE TEMPORARY TABLES, {FOR_CRASHES} of a table \
                         with no primary key"
                    )));
                }
                outcome => outcome?,
            };
        }
        let readers = "SELECT host FROM information_schema.processlist \
                       WHERE command LIKE 'Binlog Dump%'";
        if let Some(host) = self.query::<String>(readers)?.pop() {
            return Ok(Err(format!(
                "a replica or another reader at {host} follows the binary log, which would not \
                 hold the rows"
            )));
        }
        let has_binary_log = self.shared.dialect.replication.has_binary_log;
        if has_binary_log && self.has_had_replicas()? == Some(true) {
            let reason = "a replica has followed the binary log since the server started, and \
                          would not get the rows if it came back";
            return Ok(Err(reason.to_owned()));
        }
        Ok(Ok(TablespaceFacts { file, columns, has_binary_log }))
    }

    /// The server spells names in a way of its own there.
    pub(super) fn file_of(&mut self, table: &str) -> Outcome<Option<TableFile>> {
        let [database, table] = [&self.shared.database, table].map(|name| {
            format!("IF(@@lower_case_table_names = 1, LOWER({0}), {0})", sql::text(name))
        });
        let query = match self.shared.dialect.mariadb {
            true => format!(
                "SELECT @@datadir, filename FROM information_schema.innodb_sys_tablespaces \
                 WHERE BINARY name = CONCAT(BINARY CONVERT({database} USING filename), '/', \
                     BINARY CONVERT({table} USING filename))"
            ),
            false => format!(
                "SELECT @@datadir, file_name FROM information_schema.files \
                 WHERE tablespace_name = CONCAT({database}, '/', {table})"
            ),
        };
        Ok(self.query::<(String, String)>(&query)?.pop().and_then(|(data_dir, path)| {
            Some(TableFile { data_dir: data_dir.into(), path: path.strip_prefix("./")?.into() })
        }))
    }

    fn column_facts(&mut self, table: &Table, indexes: &[Row]) -> Outcome<Vec<ColumnFacts>> {
        // MariaDB quotes a default that is text. MySQL marks one that is an expression.
        static FIXED: LazyLock<Regex> = LazyLock::new(|| {
            let literal = format!(r"NULL|-?[\d.]+(e[-+]?\d+)?|[bx]?{TEXT}|_\w+\\'[^'\\]*\\'");
            let call = r"(current_timestamp|now|curdate|json_array|json_object)(\(\d?\))?";
            pattern(&format!("(?is)^({literal}|{call})$"))
        });
        let rows = self.query::<(String, Option<String>, Option<Vec<u8>>, String)>(&format!(
            "SELECT column_name, collation_name, column_default, extra \
             FROM information_schema.columns WHERE table_schema = {} AND table_name = {}",
            sql::text(&self.shared.database),
            sql::text(&table.name),
        ))?;
        let facts = table.columns.iter().map(|column| {
            let (_, collation, default, extra) = rows.iter().find(|row| row.0 == column.name)?;
            let is_expression = self.shared.dialect.mariadb || extra.contains("DEFAULT_GENERATED");
            let is_named = |part| field(part, "Column_name").as_ref() == Some(&column.name);
            Some(ColumnFacts {
                collation: collation.clone(),
                is_indexed: indexes.iter().any(is_named),
                has_varying_default: is_expression
                    && default
                        .as_ref()
                        .is_some_and(|it| !FIXED.is_match(&String::from_utf8_lossy(it))),
            })
        });
        Ok(facts.map(Option::unwrap_or_default).collect())
    }
}

fn server_obstacle(name: &str, settings: &HashMap<String, String>) -> Option<String> {
    let (product, number) = name.split_once(' ').unwrap_or_default();
    let version: Vec<u32> = number.split('.').filter_map(|part| part.parse().ok()).collect();
    let is_proved = PROVED.iter().any(|(proved, first)| {
        product == *proved && version.starts_with(&first[..2]) && version[..] >= first[..]
    });
    if !is_proved {
        let series = PROVED.map(|(product, [major, minor, patch])| match patch {
            0 => format!("{product} {major}.{minor}"),
            _ => format!("{product} {major}.{minor} from {major}.{minor}.{patch}"),
        });
        return Some(format!("it is tested on {}, and not on {name}", series.join(", ")));
    }
    SETTINGS.iter().find_map(|(name, allowed, reason)| {
        (!allowed.contains(&settings.get(*name)?.as_str())).then(|| (*reason).to_owned())
    })
}

fn index_obstacle(part: &Row) -> Option<String> {
    let name = field(part, "Key_name").unwrap_or_default();
    match field(part, "Index_type").unwrap_or_default().as_str() {
        "BTREE" if field(part, "Column_name").is_some() => None,
        "BTREE" => Some(format!("index {name} is on an expression")),
        kind => Some(format!("index {name} is {kind}")),
    }
}

/// MariaDB takes the names of MySQL's collations for others of its own.
fn alias_obstacle(columns: &[ColumnFacts]) -> Option<String> {
    let mut indexed = columns.iter().filter(|it| it.is_indexed).flat_map(|it| &it.collation);
    indexed.find(|name| name.contains("_0900_")).map(|name| format!("text is indexed under {name}"))
}

fn definition_obstacle(table: &Table, definition: &Definition) -> Option<String> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let any =
            r"AUTO_INCREMENT|DEFAULT CHARSET|COLLATE|STATS_\w+|M.._ROWS|AVG_ROW_LENGTH|PACK_KEYS";
        pattern(&format!(
            r" (({any})=\w+|ENGINE=InnoDB|ROW_FORMAT=(DYNAMIC|COMPACT)|COMMENT={TEXT}|/\*!\d+ ENCRYPTION='N' \*/)"
        ))
    });
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{TEXT}|`[^`]*`")));
    let (body, options) = definition.0.split_once("\n)")?;
    match HARMLESS.replace_all(options, "").trim() {
        "" => {}
        rest if rest.contains("PARTITION BY") => {
            return Some("the table is partitioned".to_owned());
        }
        rest => return Some(format!("the table has {rest}")),
    }
    // The import's own check covers the one that makes MariaDB's JSON.
    let is_json = |kind: &ColumnType| *kind == ColumnType::Json { normalized: false };
    let json_checks = table.columns.iter().filter(|column| is_json(&column.kind)).count();
    let words = QUOTED.replace_all(body, "");
    let has_unchecked = table.columns.iter().any(|column| column.generated && !column.nullable);
    if words.matches(" CHECK (").count() > json_checks || words.contains("PERIOD FOR") {
        Some("the table has a CHECK constraint, which an import would skip".to_owned())
    } else if words.contains(") STORED") || has_unchecked {
        Some("the table has a generated column that is stored or NOT NULL".to_owned())
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_proved_series_are_taken() {
        let is_taken = |name| server_obstacle(name, &HashMap::new()).is_none();
        for name in ["MySQL 8.0.33", "MySQL 8.0.41", "MySQL 8.4.2", "MariaDB 10.11.6"] {
            assert!(is_taken(name), "{name}");
        }
        for name in ["MySQL 5.7.44", "MySQL 8.0.28", "MySQL 10.11.1", "MariaDB 10.1.1", "OceanBase"]
        {
            assert!(!is_taken(name), "{name}");
        }
    }

    #[test]
    fn a_member_of_a_cluster_is_refused() {
        for (name, value) in [("wsrep_on", "ON"), ("group_replication_group_name", "8a94f357")] {
            let settings = HashMap::from([(name.to_owned(), value.to_owned())]);
            assert!(server_obstacle("MySQL 8.4.2", &settings).unwrap().contains("cluster"));
        }
    }
}
