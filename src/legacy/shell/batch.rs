//! A Windows batch file, respelled line for line as a shell script.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::legacy::pattern;

static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?im)^@echo off|^[^#\n]*\s\^$|^[^#\n]*(?:-jar|obloader).*(?:\s|=|\s-f)"?[a-z]:\\"#)
});
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*@?(?:rem\b|::|echo off)"));
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^\s*@?set\s+(?:"(\w+)=(.*)"|(\w+)=(.*?))\s*$"#));
static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"%~dp0|%~?([1-9])|%%([a-zA-Z])\b|%%|%([[:word:]]+)%|\^.?|["\\$`'#;]"#)
});

pub fn is_batch(file_name: &str, text: &str) -> bool {
    let name = file_name.to_ascii_lowercase();
    name.ends_with(".bat")
        || name.ends_with(".cmd")
        || !text.starts_with("#!") && SIGNS.is_match(text)
}

pub fn as_shell(text: &str) -> String {
    let line = |line: &str| match ASSIGNMENT.captures(line) {
        _ if COMMENT.is_match(line) => "\n".to_owned(),
        Some(found) => {
            let (_, [name, value]) = found.extract();
            format!("{}=\"{}\"\n", name.to_uppercase(), respell(value.trim_matches('"'), true))
        }
        None => respell(line, false) + "\n",
    };
    text.lines().map(line).collect()
}

fn respell(text: &str, mut is_quoted: bool) -> String {
    let respell = |found: &Captures| {
        if let Some(name) = found.iter().skip(1).flatten().next() {
            return format!("${{{}}}", name.as_str().to_uppercase());
        }
        match &found[0] {
            "%~dp0" => "./".to_owned(),
            "%%" => "%".to_owned(),
            "\"" | "^\"" if is_quoted => {
                is_quoted = false;
                found[0].to_owned()
            }
            "\"" => {
                is_quoted = true;
                "\"".to_owned()
            }
            kept if is_quoted => kept.replace('\\', r"\\").replace('$', r"\$").replace('`', r"\`"),
            special => format!("\\{}", special.strip_prefix('^').unwrap_or(special)),
        }
    };
    SPECIAL.replace_all(text, respell).into_owned()
}
