use super::*;
use crate::error::Error;

#[track_caller]
fn assert_hidden(project: &Project) {
    let faults = project.check().unwrap_err();
    let shown = format!("{}{faults:?}{}", drawn(&faults), Error::from(&faults));
    assert!(!shown.contains("hunter2"), "{}", drawn(&faults));
}

#[test]
fn a_password_comes_from_a_variable_a_file_or_base64() {
    let source = |source: &str| {
        Project::with_url("mysql://u:old@h/db").set(&format!("target.password.{source}"))
    };
    assert_eq!(source("env=CARGO_PKG_NAME").password(), "loadrun");
    assert_eq!(source("base64=cEBzcwo=").password(), "p@ss");
    let project = Project::minimal("target.password.file = 'pw'").file("pw", " p@ss \r\n");
    assert_eq!(project.password(), " p@ss ");
    assert!(project.job().own_files.contains(&project.path("pw")));
    assert!(!format!("{:?}", project.job()).contains("p@ss"));
}

#[test]
fn only_a_run_needs_the_password() {
    for (source, words) in [("env = 'NOT_SET'", "not set"), ("file = 'NOT_SET'", "cannot be read")]
    {
        let project = Project::minimal(&format!("target.password = {{ {source} }}"));
        assert!(project.check().unwrap().is_empty());
        project.assert_fault("'NOT_SET'", words);
    }
}

#[test]
fn check_warns_of_a_secret_in_a_manifest() {
    for project in [
        Project::with_url("mysql://u:hunter2@h/db"),
        Project::with_url("mysql://u:${PW:-hunter2}@h/db"),
        Project::with_url("${URL:-mysql://u:hunter2@h/db}"),
        Project::minimal("target.password.base64 = 'aHVudGVyMg=='"),
    ] {
        let [warning] = &project.check().unwrap()[..] else { panic!("one warning") };
        let drawing = drawn(warning);
        assert!(warning.is_warning() && drawing.contains("****"), "{drawing}");
        assert!(!drawing.contains("hunter2") && !drawing.contains("aHVud"), "{drawing}");
        assert!(project.load().unwrap().warnings.is_empty());
    }
    assert!(Project::with_url("mysql://u:${PW}@h/db").var("PW=x").check().unwrap().is_empty());
}

#[test]
fn quoted_lines_hide_their_secrets() {
    for text in [
        "target.password = 'hunter2'",
        "target.password = hunter2",
        "target.password = \"hunter2",
        "target.password = \"a\"hunter2\"",
        "target.password = \"a\\qhunter2\"",
        "target.password = \"\"\"\n\\q hunter2\n\"\"\"",
        "target.password = ['hunter2']",
        "target.password = { base64 = 'hunter2!' }",
        "target.password = { value = 'hunter2' }",
        "target.password = { text = 'hunter2' }",
        "target.password = { 'hunter2' }",
        "target.password = { env = 'A', base64 = 'hunter2' }",
        "[target.password]\nvalue = 'hunter2'",
        "[target]\n\"password\" = 'hunter2'",
        "[target]\npasword = 'hunter2'",
        "[target]\npw = 'hunter2'",
        "[target]\npassword: hunter2",
        "[target]\npassword hunter2",
        "[target]\nuri = 'u:hunter2@h'",
        "[target]\nurl = 'a'\nurl = 'mysql://u:hunter2@h/db'",
        "[target]\nurl = \"mysql://u:a\",b=hunter2@h/db\"",
        "[target]\ntable = 1 # the password is hunter2",
        "[target]\n# hunter2\ntabel = 't'\nurl = 'mysql://u:hunter2@h/db'",
        "target = { url = 'mysql://u:hunter2@h/db', tabel = 't' }",
        "target = { password: 'hunter2' }",
        "target = { tabel = 't', password = 'hunter2' }",
        "mysql://u:hunter2@h/db",
        "source.paths = 'ftp://u:hunter2@h/a.csv'",
        "source.paths = 'https://h/a.csv?signature=hunter2'",
        "load.befor = \"CREATE USER u IDENTIFIED BY 'hunter2'\"",
    ] {
        assert_hidden(&Project::new(text));
    }
    assert_hidden(&Project::minimal("extends = 'pw'").file("pw", "hunter2"));
}

#[test]
fn command_line_words_hide_their_secrets() {
    for word in [
        "target.password=hunter2",
        "target.password={hunter2",
        "target.password=a, b=hunter2",
        "target.password.base64=hunter2!",
        "target.password.value=hunter2",
        "target.passwd=hunter2",
        "password=hunter2",
        "url=mysql://u:hunter2@h/db",
        "mysql://u:hunter2@h/db?socket=/s",
        "hunter2",
    ] {
        assert_hidden(&Project::minimal("").set(word));
    }
    assert_hidden(&Project::minimal("").var("mysql://u:hunter2@h/db?socket=/s"));
}

#[test]
fn masking_keeps_lines_and_underlines_in_place() {
    let project = Project::new(
        "source.paths = 'a'\ntarget = { url = '''\nmysql://u:hunter2@h/db''', table = 't' }\nload.moed = 'upsert'",
    );
    let fault = project.assert_fault("moed", "job.toml:4");
    assert_eq!(fault.error.quote.unwrap().text, "load.moed = 'upsert'");
    let inline = "source.paths = 'a'\ntarget = { url = 'mysql://u:hunter2@h/db', tabel = 't' }";
    Project::new(inline).assert_fault("tabel", "job.toml:2");
    Project::with_url("${NOT_SET}").assert_fault("'${NOT_SET}'", "not set");
}
