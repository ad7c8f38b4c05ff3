//! `[target]`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use secrecy::SecretString;

use super::{Key, Problem, Resolver, unset};
use crate::manifest::document::read_text;
use crate::manifest::job::{Address, Target, Tls};
use crate::manifest::url::{self, Url};
use crate::manifest::variables::{self, Variables};
use crate::manifest::{Purpose, raw};

impl Resolver<'_> {
    pub(super) fn target(&mut self, raw: raw::Target) -> Target {
        let url = raw.url.and_then(|template| self.url(&template)).unwrap_or_else(|| Url {
            protocol: Default::default(),
            address: Address::Socket(Default::default()),
            user: String::new(),
            password: None,
            database: String::new(),
        });
        let has_ca = raw.tls_ca.is_some();
        let ca_key = &["target", "tls_ca"];
        match raw.tls.filter(|_| has_ca) {
            Some(Tls::Off) => self.refuse(ca_key, "has no use while `target.tls` is `off`"),
            Some(Tls::Required | Tls::Preferred) => {
                self.warn(ca_key, "is checked only when `target.tls` is `verify`");
            }
            Some(Tls::Verify) | None => {}
        }
        let default_tls = match &url.address {
            Address::Tcp { .. } if has_ca || !url.address.is_local() => Tls::Verify,
            _ => Tls::Off,
        };
        let table = raw.table.and_then(|name| self.table_name(&["target", "table"], &name));
        Target {
            protocol: url.protocol,
            address: url.address,
            user: url.user,
            password: raw.password.and_then(|source| self.password(source)).or(url.password),
            database: url.database,
            table: table.unwrap_or_default(),
            tls: raw.tls.unwrap_or(default_tls),
            tls_ca: self.own_file(ca_key, raw.tls_ca),
            create: raw.create.and_then(|statement| self.create(statement)),
        }
    }

    fn url(&mut self, template: &str) -> Option<Url> {
        let key = &["target", "url"];
        if Variables::default().expand(template).is_ok_and(|bare| url::spells_password(&bare)) {
            self.warn_of_secret(key);
        }
        let expanded = self.expand(key, template)?;
        let parsed = if expanded.unset.is_empty() {
            url::parse(&expanded)
        } else {
            Err(url::certain_fault(&expanded)?)
        };
        let help = match expanded.empty.first() {
            Some(name) => format!("the variable `{name}` is empty"),
            None => "a URL looks like mysql://user:password@host:3306/database".to_owned(),
        };
        self.accept(key, parsed.map_err(|problem| Problem::new(problem, help)))
    }

    fn password(&mut self, source: raw::Password) -> Option<SecretString> {
        let password = if let Some(name) = source.env {
            self.password_from_variable(&name)?
        } else if let Some(encoded) = source.base64 {
            let key = &["target", "password", "base64"];
            self.warn_of_secret(key);
            let bytes = STANDARD_PAD_INDIFFERENT.decode(encoded.trim()).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            without_line_ending(self.accept(key, text.ok_or("is not the Base64 of UTF-8 text"))?)
        } else {
            let key = &["target", "password", "file"];
            let path = self.own_file(key, source.file).filter(|_| self.purpose == Purpose::Run)?;
            without_line_ending(self.file_text(key, &path)?)
        };
        Some(password.into())
    }

    fn password_from_variable(&mut self, name: &str) -> Option<String> {
        let key = &["target", "password", "env"];
        if !variables::is_name(name) {
            self.refuse(key, "takes the bare name of a variable, such as \"DB_PASSWORD\"");
            return None;
        }
        let value = self.accept(key, self.variables.get(name))?;
        if value.is_none() && self.purpose == Purpose::Run {
            self.refuse(key, unset(name));
        }
        value
    }

    fn warn_of_secret(&mut self, key: Key) {
        if self.purpose == Purpose::Check && self.root.nearest(key).place.document.file.is_some() {
            let help = "keep it out of the file with `target.password = { env = \"DB_PASSWORD\" }`";
            self.warn(
                key,
                Problem::new("holds a password that any reader of the manifest can see", help),
            );
        }
    }

    fn create(&mut self, statement: raw::Statement) -> Option<String> {
        let key = &["target", "create"];
        let sql = match statement {
            raw::Statement::Text(sql) => sql,
            raw::Statement::File { file } => {
                let key = &["target", "create", "file"];
                let path = self.own_file(key, Some(file))?;
                self.file_text(key, &path)?
            }
        };
        let has = |keyword: &str| {
            sql.split(|letter: char| letter.is_whitespace() || ";`\"".contains(letter))
                .any(|word| word.eq_ignore_ascii_case(keyword))
        };
        if !(has("create") && has("table")) {
            let help = "write the statement itself, or `{ file = \"table.sql\" }`";
            self.refuse(key, Problem::new("holds no `CREATE TABLE` statement", help));
        }
        Some(sql)
    }

    fn file_text(&mut self, key: Key, path: &std::path::Path) -> Option<String> {
        let problem = |error| format!("names {}, which cannot be read: {error}", path.display());
        self.accept(key, read_text(path).map_err(problem))
    }
}

/// Editors and `echo` end a password with a line ending that is no part of it.
fn without_line_ending(mut text: String) -> String {
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    text
}
