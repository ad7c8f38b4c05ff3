//! Works out an account's privileges on a table from `SHOW GRANTS`.

use std::sync::LazyLock;

use regex::Regex;

use crate::target::Privilege;

static GRANT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(\*|`(?:[^`]|``)*`)";
    Regex::new(&format!(r"^(GRANT|REVOKE) (.+?) ON {name}\.{name} (?:TO|FROM) "))
        .expect("a valid pattern")
});

/// `table` is `None` to ask about every table of the database, those not yet made too.
pub fn denied(grants: &[String], database: &str, table: Option<&str>) -> Vec<Privilege> {
    let unquote = |name: &str| name[1..name.len() - 1].replace("``", "`");
    let grants: Vec<_> = grants.iter().filter_map(|grant| GRANT.captures(grant)).collect();
    let holds = |privilege: Privilege| {
        let keyword = privilege.keyword();
        let (mut everywhere, mut here, mut revoked) = (false, false, false);
        for grant in &grants {
            let names_it = grant[2].split(", ").any(|item| {
                // A grant on some columns counts: the server has the last word.
                item == "ALL PRIVILEGES" || item.split(" (").next() == Some(keyword.as_str())
            });
            let covers = match (&grant[3], &grant[4]) {
                ("*", _) => {
                    everywhere |= names_it;
                    continue;
                }
                (pattern, "*") => matches(&unquote(pattern), database),
                (own, name) => unquote(own) == database && Some(unquote(name).as_str()) == table,
            };
            *if &grant[1] == "GRANT" { &mut here } else { &mut revoked } |= names_it && covers;
        }
        here || everywhere && !revoked
    };
    Privilege::ALL.into_iter().filter(|&privilege| !holds(privilege)).collect()
}

/// A grant names its databases with a LIKE pattern.
fn matches(pattern: &str, database: &str) -> bool {
    let mut glob = String::new();
    let mut chars = pattern.chars();
    while let Some(char) = chars.next() {
        match char {
            '%' if glob.ends_with('*') => {}
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            '\\' => glob += &glob::Pattern::escape(&chars.next().unwrap_or('\\').to_string()),
            _ => glob += &glob::Pattern::escape(&char.to_string()),
        }
    }
    glob::Pattern::new(&glob).is_ok_and(|glob| glob.matches(database))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Privilege::*;

    #[test]
    fn grants_add_up_over_their_levels() {
        let grants = [
            "GRANT SELECT, CREATE VIEW, DROP ON *.* TO `app`@`%`",
            "REVOKE DROP ON `shop_eu`.* FROM `app`@`%`",
            r"GRANT INSERT, TRIGGER ON `shop\_%`.* TO `app`@`%`",
            "GRANT UPDATE (`price`), DELETE ON `shop_eu`.`items` TO `app`@`%`",
            "GRANT ALL PRIVILEGES ON `other`.* TO `app`@`%`",
        ]
        .map(String::from);
        assert_eq!(denied(&grants, "shop_eu", Some("items")), [Create, Drop, Alter]);
        assert_eq!(denied(&grants, "shop_eu", None), [Update, Delete, Create, Drop, Alter]);
        assert_eq!(
            denied(&grants, "shopx", None),
            [Insert, Update, Delete, Create, Alter, Trigger]
        );
        assert_eq!(denied(&grants, "other", None), []);
    }
}
