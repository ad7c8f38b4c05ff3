//! A folder, a database and a manifest that loads `data/*` into table `t`.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mysql::prelude::Queryable;
use mysql::{Conn, Opts, OptsBuilder};
use tempfile::TempDir;

use super::{Kind, Outcome, Proxy, Running, Server, postgres};

/// The one that Cargo built, unless `LOADRUN_TEST_BINARY` names another, such as an installed one.
pub fn binary() -> PathBuf {
    let path = std::env::var_os("LOADRUN_TEST_BINARY");
    std::path::absolute(path.unwrap_or(env!("CARGO_BIN_EXE_loadrun").into())).unwrap()
}

pub struct Case {
    pub server: Server,
    pub database: String,
    /// What [`Case::command`] sets `load.method` to.
    pub method: Option<&'static str>,
    /// The value of `DATABASE_URL`.
    url: RefCell<String>,
    folder: TempDir,
}

impl Case {
    pub fn new(server: &Server) -> Self {
        let folder = tempfile::Builder::new().prefix("case_").rand_bytes(10).tempdir().unwrap();
        let database = format!("loadrun_{}", folder.path().file_name().unwrap().display());
        let database = database.to_lowercase();
        let charset = if server.kind == Kind::Postgres { "" } else { "CHARACTER SET utf8mb4" };
        server.sql(&format!("CREATE DATABASE {database} {charset}"));
        let url = RefCell::new(format!("{}/{database}", server.url));
        let case = Self { server: server.clone(), database, method: None, url, folder };
        case.manifest("");
        case
    }

    pub fn by(mut self, method: &'static str) -> Self {
        self.method = Some(method);
        self
    }

    /// Creates table `t` from what follows its name in `CREATE TABLE`.
    #[track_caller]
    pub fn table(&self, definition: &str) -> &Self {
        self.sql(&format!("CREATE TABLE t {definition}"))
    }

    /// Runs statements separated by `;`, in a session of their own.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> &Self {
        self.query(statements);
        self
    }

    /// Writes `job.toml`: these dotted keys, then the required ones that they lack.
    pub fn manifest(&self, keys: &str) -> &Self {
        let required = [
            ("source.paths", r#"["data/*"]"#),
            ("target.url", r#""${DATABASE_URL}""#),
            ("target.table", r#""t""#),
        ];
        let mut text = format!("{keys}\n");
        for (key, value) in required.into_iter().filter(|(key, _)| !keys.contains(key)) {
            text += &format!("{key} = {value}\n");
        }
        self.write("job.toml", text)
    }

    /// Writes an input file, under `data/`.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write(Path::new("data").join(name), content)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn url(&self) -> String {
        self.url.borrow().clone()
    }

    /// Sends loadrun to `url` from now on. The test's own queries still go straight to the server.
    pub fn use_url(&self, url: String) -> &Self {
        self.url.replace(url);
        self
    }

    /// Sends loadrun through a new proxy from now on.
    pub fn proxy(&self) -> Proxy {
        let proxy = Proxy::start(&self.server);
        self.use_url(format!("{}/{}", proxy.server.url, self.database));
        proxy
    }

    /// `loadrun ARGS` in the case's folder, as in `["status", "job.toml"]`.
    pub fn loadrun(&self, args: &[&str]) -> Command {
        self.program(binary(), args)
    }

    /// Runs a line of bash in the case's folder, where `loadrun` is the binary under test.
    #[track_caller]
    pub fn shell(&self, line: &str) -> Outcome {
        eprintln!("$ {line}");
        let script = format!(r#"loadrun() {{ "$BINARY" "$@"; }}; {line}"#);
        let mut bash = self.program("bash".into(), &["-o", "pipefail", "-c", &script]);
        Outcome::of(bash.env("BINARY", binary()))
    }

    fn program(&self, program: PathBuf, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("DATABASE_URL", self.url()).env("NO_COLOR", "1");
        // The developer's own logins and cloud stay out.
        let is_login =
            |name: &String| ["PG", "MYSQL_", "AWS_"].iter().any(|it| name.starts_with(it));
        for name in std::env::vars().map(|(name, _)| name).filter(is_login) {
            command.env_remove(name);
        }
        command.env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    /// `loadrun job.toml ARGS` by the case's method.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.loadrun(&["job.toml"]);
        if let Some(method) = self.method {
            command.arg("--set").arg(format!("load.method={method}"));
        }
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn connect(&self) -> Conn {
        self.server.connect(Some(&self.database))
    }

    /// A session on PostgreSQL.
    #[track_caller]
    pub fn client(&self) -> postgres::Client {
        self.server.client(Some(&self.database)).unwrap()
    }

    #[track_caller]
    pub fn query(&self, select: &str) -> Vec<Vec<String>> {
        self.server.query(Some(&self.database), select)
    }

    #[track_caller]
    pub fn count(&self) -> u64 {
        self.query("SELECT COUNT(*) FROM t")[0][0].parse().unwrap()
    }

    /// Table `t` has exactly these rows, in the order of its first column.
    #[track_caller]
    pub fn holds<const N: usize>(&self, rows: &[[&str; N]]) -> &Self {
        self.selects("SELECT * FROM t ORDER BY 1", rows)
    }

    #[track_caller]
    pub fn holds_nothing(&self) -> &Self {
        assert_eq!(self.count(), 0, "rows in the table");
        self
    }

    #[track_caller]
    pub fn selects<const N: usize>(&self, select: &str, rows: &[[&str; N]]) -> &Self {
        assert_eq!(self.query(select), rows, "{select}");
        self
    }

    /// The row count and a sum of row hashes over all columns: equal for equal rows in any order.
    pub fn checksum(&self, table: &str) -> Vec<String> {
        if self.server.kind == Kind::Postgres {
            let hash = "('x' || left(md5(whole::text), 15))::bit(60)::bigint";
            return self
                .query(&format!("SELECT count(*), sum({hash}) FROM {table} whole"))
                .remove(0);
        }
        let columns = self.query(&format!("SHOW COLUMNS FROM {table}"));
        let in_hex = |column: &Vec<String>| {
            format!("IFNULL(HEX(CAST(`{}` AS BINARY)), 'NULL')", column[0].replace('`', "``"))
        };
        let row = columns.iter().map(in_hex).collect::<Vec<_>>().join(", ");
        let hash =
            format!("CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {row}), 256), 15), 16, 10) AS UNSIGNED)");
        self.query(&format!("SELECT COUNT(*), SUM({hash}) FROM {table}")).remove(0)
    }

    /// A line for each index, by name, as in `by_name unique (last,first)`.
    /// PostgreSQL's are in its own words.
    pub fn indexes(&self, table: &str) -> Vec<String> {
        if self.server.kind == Kind::Postgres {
            let select = format!("SELECT indexdef FROM pg_indexes WHERE tablename = '{table}'");
            return self.query(&format!("{select} ORDER BY indexname")).concat();
        }
        self.query(&format!(
            "SELECT CONCAT(index_name, IF(MAX(non_unique), '', ' unique'), ' (', GROUP_CONCAT(
                 column_name, IFNULL(CONCAT('(', sub_part, ')'), ''), IF(collation = 'D', ' desc', '')
                 ORDER BY seq_in_index), ')')
             FROM information_schema.statistics
             WHERE table_schema = DATABASE() AND table_name = '{table}'
             GROUP BY index_name ORDER BY LOWER(index_name)"
        ))
        .concat()
    }
}

impl Drop for Case {
    /// The test may have killed or frozen the server, or left a lock, so this may fail.
    fn drop(&mut self) {
        if self.server.kind == Kind::Postgres {
            let drop = format!("DROP DATABASE {} WITH (FORCE)", self.database);
            let _ = self.server.client(None).and_then(|mut client| client.try_query(&drop));
            return;
        }
        let options = OptsBuilder::from_opts(Opts::from_url(&self.server.url).unwrap())
            .prefer_socket(false)
            .read_timeout(Some(std::time::Duration::from_secs(30)));
        if let Ok(mut connection) = Conn::new(options) {
            let _ = connection.query_drop(format!("DROP DATABASE {}", self.database));
        }
    }
}
