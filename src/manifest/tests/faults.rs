use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::error::{Blame, Error};

#[test]
fn a_bad_value_is_underlined_and_explained() {
    for (key, value, words) in [
        ("name", "''", "empty string"),
        ("load", "3", "takes a table"),
        ("load.mode", "'Replace'", "did you mean `replace`?"),
        ("load.method", "'bulk'", r#"`"auto"`, `"load_data"`, "#),
        ("load.writers", "0", "from 1 to 1024"),
        ("load.writers", "'4'", "leave out the quotes"),
        ("load.writers", "1.5", "whole number"),
        ("load.batch_rows", "1e30", "cannot be more than"),
        ("load.memory", "'1000KiB'", "at least 1.0 MiB"),
        ("load.memory", "'lots'", "takes a size"),
        ("load.memory", "'99EiB'", "too large"),
        ("load.split_size", "0", "at least 1 B"),
        ("load.timeout", "'soon'", "takes a time"),
        ("load.timeout", "0", "more than zero"),
        ("load.max_rate", "'10k/s'", "takes a rate"),
        ("load.max_rate", "0", "more than zero"),
        ("load.ledger", "''", "1 to 64 characters"),
        ("load.done_file", "''", "empty path"),
        ("errors.max_rejects", "'101%'", "a share from"),
        ("errors.max_rejects", "-1", "whole number"),
        ("source.delimiter", "'\"'", "cannot be told from `source.quote`"),
        ("source.delimiter", "\"\\n\"", "cannot be told from `source.line_ending`"),
        ("source.line_ending", "'\"'", "cannot be told from `source.quote`"),
        ("source.delimiter", "'hex070'", "two hexadecimal digits"),
        ("source.quote", "'«'", "one ASCII character"),
        ("source.encoding", "'utf8mb4'", "did you mean `utf-8`?"),
        ("source.encoding", "'ebcdic'", "WHATWG"),
        ("source.time_zone", "'Europe/Berln'", "did you mean `Europe/Berlin`?"),
        ("source.time_zone", "'UTC+8'", "+08:00"),
        ("source.fields", "[]", "empty list"),
        ("source.exclude", "'ftp://p/t'", "does not read"),
        ("source.exclude", r#""data\new.csv""#, "single quotes"),
        ("source.exclude", "'${A'", "${NAME:-default}"),
        ("source.exclude", "'${A:-${B}}'", "${NAME:-default}"),
        ("source.exclude", "'${NOT_SET}'", "--var NOT_SET="),
        ("target.create", "'t.sql'", "{ file = "),
        ("target.create.file", "'t.sql'", "cannot be read"),
        ("columns.a.from", "0", "from 1"),
        ("columns.1.trim", "'yes'", "`true` or `false`"),
        ("columns.a.value", "nan", "a number"),
        ("columns.a.from_path", "'a'", "has 0"),
        ("columns.a.from_path", "'(a)(b)'", "has 2"),
        ("columns.a.from_path", "'(a'", "unclosed group"),
        ("columns.a.format", "'yyyy-MM-dd'", "no `%`"),
        ("columns.a.format", "'%H:%i'", "not a strftime pattern"),
    ] {
        let fault = Project::minimal(&format!("{key} = {value}")).assert_fault(value, words);
        assert_eq!(fault.position(), Some(Position { line: 4, column: key.len() + 4 }));
        assert!(fault.to_string().starts_with(&format!("`{key}` ")), "{fault}");
    }
}

#[test]
fn keys_are_judged_together_and_in_lists() {
    for (lines, underline, words) in [
        ("columns.a = { from = 1, value = 2 }", "2", "cannot go with `from`"),
        ("columns.A.trim = true\ncolumns.a = {}", "{}", "same column"),
        ("target.tls = 'off'\ntarget.tls_ca = 'ca.pem'", "'ca.pem'", "`off`"),
        ("source.format = 'jsonl'\nsource.sheet = 1", "1", "workbooks"),
        ("source.delimiter = ';'\nsource.line_ending = ';'", "';'", "cannot be told"),
        ("source.fields = ['id', 'ID']", "'ID'", "`source.fields` names `ID` twice"),
        ("source.null = ['', 0]", "0", "text goes in quotes"),
        ("load.max_replica_lag = 1\nload.replicas = ['a', 'b:x']", "'b:x'", "port"),
        ("load.ledger = 'T'", "'t'", "ledger's table"),
    ] {
        Project::minimal(lines).assert_fault(underline, words);
    }
    Project::minimal("").set("source.paths=[]").assert_fault("[]", "empty list");
    Project::minimal("")
        .set("source.paths=['-', '-']")
        .assert_fault("['-', '-']", "more than once");
    Project::minimal("source.exclude = '${D}/*'").var("D=").assert_fault("'${D}/*'", "is empty");
}

#[test]
fn an_unknown_key_gets_the_key_that_was_meant() {
    for (line, key, words) in [
        ("load.moed = 'replace'", "moed", "did you mean `load.mode`?"),
        ("[colums]", "colums", "did you mean `columns`?"),
        ("load.delimiter = ','", "delimiter", "did you mean `source.delimiter`?"),
        ("target.host = 'h'", "host", "part of `target.url`"),
        ("target.create = { fil = 'x' }", "fil", "did you mean `target.create.file`?"),
        ("columns.a = { from = 1, valeu = 2 }", "valeu", "did you mean `columns.a.value`?"),
        ("errors.colour = 1", "colour", "max_rejects, reject_dir"),
    ] {
        Project::minimal(line).assert_fault(key, words);
    }
    Project::new(MINIMAL.replace("paths", "path")).assert_fault("path", "`source.paths`?");
}

#[test]
fn every_fault_is_reported_at_once_in_order() {
    let project =
        Project::new("load.moed = 1\nload.memory = 1\nsource.header = 1\nsource.paths = 'a'");
    let lines: Vec<_> =
        project.faults().iter().map(|fault| fault.position().map(|at| at.line)).collect();
    assert_eq!(lines, [None, None, Some(1), Some(2), Some(3)]);

    let faults = project.load().unwrap_err();
    let drawing = drawn(&faults);
    let error = Error::from(&faults);
    assert_eq!((error.blame, error.message.lines().count()), (Blame::Manifest, 5));
    for words in ["`target.url`", "`target.table`", "job.toml:1", "job.toml:2", "job.toml:3"] {
        assert!(drawing.contains(words) && error.message.contains(words), "{words}: {drawing}");
    }
}

#[test]
fn settings_without_effect_are_warnings() {
    for lines in [
        "load.replicas = 'r'",
        "load.after = 'DO ${X}'",
        "target.tls = 'required'\ntarget.tls_ca = 'ca.pem'",
    ] {
        let warnings = Project::minimal(lines).load().unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.is_warning()), "{warnings:?}");
    }
}

#[test]
fn syntax_errors_have_their_lines() {
    let faults = Project::minimal("a = \nname = 'x'\nb = [1 2]").faults();
    let lines: Vec<_> = faults.iter().map(|fault| fault.position().unwrap().line).collect();
    assert_eq!(lines, [4, 6]);
    for path in [r"C:\data\in.csv", r"C:\Users\me", r"C:\temp\"] {
        let faults = Project::minimal(&format!("load.temp_dir = \"{path}\"")).faults();
        assert!(faults[0].one_line().contains("forward slashes"), "{faults:?}");
    }
}

#[test]
fn what_is_no_manifest_is_refused() {
    Project::new(b"name = 'gr\xf6\xdfe'").assert_fault("", "save it as UTF-8");
    Project::new("#".repeat(2 << 20)).assert_fault("", "larger than 1 MiB");
    let missing = load("no/such.toml", &Overrides::default()).unwrap_err();
    assert!(missing.to_string().starts_with("cannot read no/such.toml"));
    for deep in [format!("a = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000))] {
        assert!(drawn(&Project::new(deep).load().unwrap_err()).len() < 20_000);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_under_any_key_is_read_or_explained(
        key in prop::sample::select(schema::all_keys()),
        value in r#"(["'\[\]{}=,\\\n\r é$%@:/?-]|\$\{A\}|mysql://|file|1|1e99|true|hex){0,8}"#,
    ) {
        let key = key.1;
        for project in [
            Project::new(format!("{key} = {value}")),
            Project::minimal("").set(&format!("{key}={value}")).var("A=é"),
        ] {
            for faults in [project.load().err(), project.check().err()].into_iter().flatten() {
                let drawing = drawn(&faults);
                prop_assert!(!faults.to_string().is_empty());
                prop_assert!(!drawing.contains("fit its schema") && !drawing.contains("Failed to read"), "{}", drawing);
            }
        }
    }
}
