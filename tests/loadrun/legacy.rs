//! The old tools' scripts and command lines, run through `adb-import` and `convert`.

use base64::Engine;

use crate::support::{Case, NULL, Outcome, each_server, encoded};

const SUCCESS: &str = "all import finished successfully";
const FAILURE: &str = "all import finished with ERROR!";
const PASSWORD: &str = "s3cr@t/#$x";
const GOODS: &str = "(id BIGINT PRIMARY KEY, name VARCHAR(20), price DECIMAL(15,2) NOT NULL)";

/// A user with a password, who may use only the case's database.
struct Account<'a> {
    case: &'a Case,
    name: String,
    host: String,
    port: String,
}

impl<'a> Account<'a> {
    fn new(case: &'a Case, suffix: &str) -> Self {
        let name = format!("{}{suffix}", case.database);
        case.sql(&format!(
            "CREATE USER '{name}' IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {}.* TO '{name}'",
            case.database
        ));
        let address = case.server.address();
        let (host, port) = address.rsplit_once(':').unwrap();
        Self { case, name, host: host.to_owned(), port: port.to_owned() }
    }

    /// The jar's flags for the server, with attached values.
    fn login(&self) -> String {
        let Self { case, name, host, port } = self;
        format!("-h{host} -u{name} -P{port} -D{}", case.database)
    }

    /// Runs `loadrun adb-import` into table `t`.
    fn import(&self, flags: &str) -> Outcome {
        let line = format!("adb-import {} -p{PASSWORD} --tableName t {flags}", self.login());
        let outcome = Outcome::of(&mut self.case.loadrun(&Vec::from_iter(line.split_whitespace())));
        outcome.never_says(PASSWORD);
        let closing = if outcome.code == Some(0) { SUCCESS } else { FAILURE };
        assert_eq!(outcome.stdout.lines().last(), Some(closing), "{outcome}");
        outcome
    }

    /// adb-import.sh with every setting of its template, then `changes`.
    fn template(&self, changes: &str) -> String {
        let Self { case, name, host, port } = self;
        format!(
            r#"#!/bin/sh
            # The night's load. Don't edit by hand.
            java_cmd=java
            jar_path=adb-import-tool.jar
            host={host}
            port={port}
            user={name}
            password='{PASSWORD}'
            database={}
            encryptPassword=false
            tableName=t
            dataPath=data
            concurrency=16
            batchSize=4096
            encoding=UTF-8
            lineSeparator="\\n"
            delimiter="\\|"
            jvmopts="-Xmx12G -Xms12G"
            maxConcurrentNumOfFilesToImport=64
            nullAsQuotes=false
            printRowCount=false
            failureSqlPrintLengthLimit=1000
            disableInsertOnlyPrintSql=false
            skipHeader=false
            windowSize=128
            escapeSlashAndSingleQuote=true
            ignoreErrors=false
            printErrorSql=true
            printErrorStackTrace=true
            {changes}
            "#,
            case.database
        )
    }

    /// Converts the script into `job.toml`, which must pass its check, and runs that.
    fn convert_and_run(&self, script: &str, args: &[&str]) -> Outcome {
        let case = self.case;
        let converted =
            Outcome::of(&mut case.write("old.sh", script).loadrun(&["convert", "old.sh"]));
        case.write("job.toml", &converted.succeeds().never_says(PASSWORD).stdout);
        Outcome::of(&mut case.loadrun(&["check", "job.toml"])).succeeds().says("0 warnings");
        let mut command = case.command(args);
        command.env("DB_PASSWORD", PASSWORD).env("DB_USER", &self.name);
        Outcome::of(command.env("DB_HOST", &self.host).env("DB_PORT", &self.port))
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        self.case.sql(&format!("DROP USER '{}'", self.name));
    }
}

fn each_account(test: impl Fn(&Case, &Account)) {
    each_server(|t| test(t, &Account::new(t, "")));
}

#[test]
fn the_jars_command_line_loads_one_file_in_the_old_dialect() {
    each_account(|t, old| {
        t.table(GOODS).file("goods.json", "1|\"kettle|24.0\n2||7.5\n3|\\N|1\n4|it's a\\b|2\n");
        old.import("--dataFile data/goods.json -a finished -c true")
            .succeeds()
            .says("t has 4 rows");
        t.holds(&[
            ["1", "\"kettle", "24.00"],
            ["2", NULL, "7.50"],
            ["3", "\\N", "1.00"],
            ["4", "it's a\\b", "2.00"],
        ]);
        assert_eq!(std::fs::read(t.path("finished")).unwrap(), b"");
    });
}

#[test]
fn folders_and_lists_load_with_tuning_flags() {
    each_account(|t, old| {
        t.table(GOODS)
            .file("x/g.split00", "1|a|1|\n")
            .file("x/g.split01", "2|b|2\r\n")
            .file("y", "3|c|3");
        old.import(r"-f data/x,data/y -l \\| --concurrency 64 --batchSize 2048").succeeds();
        t.holds(&[["1", "a", "1.00"], ["2", "b", "2.00"], ["3", "c", "3.00"]]);
    });
}

#[test]
fn a_skipped_header_names_no_columns() {
    each_account(|t, old| {
        let text = "b\x07\x07a\r\x06\x08\n茶\x07\x07\r\x06\x08\n";
        t.table("(a TEXT, b TEXT)").file("a", encoded("gbk", text));
        old.import("-fdata -dtrue -ntrue -oGBK -lhex0707 -shex0d06080a").succeeds();
        t.holds(&[["茶", ""]]);
    });
}

#[test]
fn a_rerun_doubles_nothing_and_starts_afresh_after_truncate() {
    each_account(|t, old| {
        t.table("(id INT, name TEXT)").file("a", "1|a\n");
        old.import("-fdata").succeeds();
        old.import("-fdata -a finished").succeeds();
        assert!(t.count() == 1 && t.path("finished").exists());
        t.sql("TRUNCATE t").file("b", "2|b\n");
        old.import("-fdata").succeeds();
        t.holds(&[["1", "a"], ["2", "b"]]);
    });
}

#[test]
fn a_failure_has_its_closing_line_and_no_finish_file() {
    each_account(|t, old| {
        t.table(GOODS).file("a", "1|a|1\n2|b|dear\n").write("finished", "");
        old.import("-fdata -a finished").exits(1).says("dear");
        assert!(t.count() == 0 && !t.path("finished").exists());
        old.import("-fmissing").exits(1);
        old.import("-fdata --batchSize many").exits(2).says("--batchSize");
        old.import("-fdata --ignoreErrors true -a finished").succeeds();
        assert!(t.count() == 1 && t.path("finished").exists());
    });
}

#[test]
fn print_only_mode_writes_nothing() {
    each_account(|t, old| {
        t.table(GOODS).file("a", "1|kettle|1\n");
        old.import("-fdata -Q true -a finished").succeeds().says("INSERT").says("kettle");
        t.holds_nothing().selects("SHOW TABLES", &[["t"]]);
        assert!(!t.path("finished").exists());
    });
}

#[test]
fn loadrun_stands_in_for_java_and_takes_a_base64_password() {
    each_account(|t, old| {
        t.table(GOODS).file("a", "1|a|1\n");
        let run = |password: &str| {
            let encoded = base64::engine::general_purpose::STANDARD.encode(password);
            let java = "adb-import -Xmx8G -Xms8G -jar adb-import-tool.jar";
            let line = format!("{java} {} -p {encoded} -B true -tt -fdata", old.login());
            let outcome = Outcome::of(&mut t.loadrun(&Vec::from_iter(line.split(' '))));
            outcome.never_says(password).never_says(&encoded);
            outcome
        };
        run("not-the-one").exits(3).says(FAILURE);
        run(PASSWORD).succeeds().says(SUCCESS);
        t.holds(&[["1", "a", "1.00"]]);
    });
}

#[test]
fn a_filled_in_template_converts_and_is_never_run() {
    each_account(|t, old| {
        t.table(GOODS).file("a.txt", "1|\"a\"|1\n2||2\n");
        old.convert_and_run(&old.template("touch ran; stamp=$(touch ran)"), &[]).succeeds();
        t.holds(&[["1", "\"a\"", "1.00"], ["2", NULL, "2.00"]]);
        assert!(!t.path("ran").exists());
    });
}

#[test]
fn one_template_with_arguments_serves_many_tables() {
    each_account(|t, old| {
        t.table(GOODS).sql("CREATE TABLE u LIKE t").file("t/a", "1|a|1\n").file("u/a", "2|b|2\n");
        let script = old.template(
            r#"tableName=$1
            dataPath=$2
            $java_cmd $jvmopts -jar $jar_path -h$host -P$port -u$user -p"$password" -D$database \
                --tableName $tableName --dataFile $dataPath --delimiter "$delimiter""#,
        );
        for table in ["t", "u"] {
            let vars = [format!("--var=tableName={table}"), format!("--var=dataPath=data/{table}")];
            old.convert_and_run(&script, &[&vars[0], &vars[1]]).succeeds();
        }
        t.holds(&[["1", "a", "1.00"]]).selects("SELECT * FROM u", &[["2", "b", "2.00"]]);
    });
}

#[test]
fn a_jar_command_with_continuations_converts() {
    each_account(|t, old| {
        t.table(GOODS).file("a", "1|a|1\n").file("b", "2|b|2\n");
        let script = format!(
            "java -Xmx16G -Xms16G -jar adb-import-tool.jar \\\r\n  {} -p'{PASSWORD}' \\\r\n  \
             --dataFile '{}' --tableName t \\\r\n  --concurrency 64 --batchSize 2048",
            old.login(),
            t.path("data").display(),
        );
        old.convert_and_run(&script, &[]).succeeds();
        t.holds(&[["1", "a", "1.00"], ["2", "b", "2.00"]]);
    });
}

#[test]
fn an_obloader_command_replaces_its_table_from_its_own_files() {
    each_server(|t| {
        // A plain server takes the tenant and the cluster as part of the user's name.
        let old = Account::new(t, "@e#m");
        t.table(GOODS).sql("INSERT INTO t VALUES (9, 'old', 9)");
        t.file("t.csv", "1|'a|b'|1\n2|\\N|2\n")
            .file("more/T.1.0.csv", "3|\"c\"|3\n")
            .file("tax.csv", "4|d|4\n");
        let script = format!(
            "bin/obloader -h {} -P {} -u {database} -t e -c m -p \\\n  -D {database} --table t --external-data --csv \\\n  \
             -f data/ \\\n  --truncate-table --column-separator='|' \\\n  --thread 16 --rpc-port 2885 --direct --parallel=16",
            old.host,
            old.port,
            database = t.database,
        );
        // Only OceanBase has direct load.
        old.convert_and_run(&script, &["--set", "load.method=auto"]).succeeds();
        t.holds(&[["1", "a|b", "1.00"], ["2", NULL, "2.00"], ["3", "\"c\"", "3.00"]]);
    });
}

#[test]
fn a_load_data_loop_becomes_one_job() {
    each_account(|t, old| {
        t.table("(id INT PRIMARY KEY, note TEXT, name TEXT)").file("Part.csv", "7,unsplit,x\n");
        t.file("Part_00.csv", "1,\"a,b\",\\N\n2,,NULL\n")
            .file("Part_01.csv", "1,again,x\n3,\"NULL\",t\\tab\n");
        t.write(
            "load.tpl",
            r#"SET FOREIGN_KEY_CHECKS = 0;
            SET UNIQUE_CHECKS = 0;
            LOAD DATA INFILE 'data/%FILENAME%' IGNORE INTO TABLE t
            FIELDS TERMINATED BY ',' ENCLOSED BY '"' LINES TERMINATED BY '\n' (id, name, note);
            SET UNIQUE_CHECKS = 1;
            SET FOREIGN_KEY_CHECKS = 1;"#,
        );
        let script = format!(
            "for n in `ls Part_*.csv`; do echo $n; sed -e 's/%FILENAME%/'$n'/g' load.tpl | mysql {}; done",
            t.database
        );
        old.convert_and_run(&script, &[]).succeeds();
        t.holds(&[["1", NULL, "a,b"], ["2", NULL, ""], ["3", "t\tab", "NULL"]]);
    });
}

#[test]
fn a_load_data_statement_keeps_its_set_clause_on_a_table_without_a_key() {
    each_account(|t, old| {
        t.table("(id INT, day DATE, name TEXT, shop TEXT)")
            .file("a", "title\n1\tx\t3.4.2024\t a \n2\tx\t\t-\n");
        let sql = "LOAD DATA LOCAL INFILE 'data/a' INTO TABLE t IGNORE 1 LINES (id, @unused, @day, @name)
                   SET day = STR_TO_DATE(NULLIF(@day, ''), '%e.%c.%Y'), name = NULLIF(TRIM(@name), '-'), shop = 'east';";
        old.convert_and_run(sql, &[]).succeeds();
        t.holds(&[["1", "2024-04-03", "a", "east"], ["2", NULL, NULL, "east"]]);
    });
}
