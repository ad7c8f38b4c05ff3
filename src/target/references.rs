//! The tables that a `CREATE TABLE` statement refers to.

use std::sync::LazyLock;

use regex::Regex;

const PART: &str = r#"(?: `(?:[^`]|``)*` | "(?:[^"]|"")*" | [\w$]+ )"#;

/// Each as `table` or `schema.table`, without quotes.
pub fn referenced_tables(statement: &str) -> Vec<String> {
    // Comments, strings and names are matched whole, so that nothing is found inside them.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(
            r"(?xis) (?:--|\#)[^\n]* | /\*.*?(?:\*/|\z) | '(?:[^'\\]|\\.)*'
            | REFERENCES \b \s* (?<first>{PART}) (?: \s*\.\s* (?<second>{PART}) )? | {PART}"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });
    let table = |found: regex::Captures<'_>| {
        let first = unquoted(found.name("first")?.as_str());
        Some(match found.name("second") {
            Some(second) => format!("{first}.{}", unquoted(second.as_str())),
            None => first,
        })
    };
    TOKEN.captures_iter(statement).filter_map(table).collect()
}

fn unquoted(part: &str) -> String {
    match ["`", "\""].into_iter().find(|quote| part.starts_with(quote)) {
        Some(quote) => part[1..part.len() - 1].replace(&quote.repeat(2), quote),
        None => part.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_real_references_count() {
        let statement = r#"CREATE TABLE t ( -- references a
            `references b` INT COMMENT 'it''s \' references c', preferences TEXT, /* references d */
            x INT references Shops(id), y INT REFERENCES "old" . "the ""best""",
            FOREIGN KEY (x) REFERENCES`a``b` (id))"#;
        assert_eq!(super::referenced_tables(statement), ["Shops", "old.the \"best\"", "a`b"]);
    }
}
