use super::*;

#[test]
fn later_layers_win_and_paths_start_where_they_are_written() {
    let project =
        Project::new("extends = 'shared/eu.toml'\nload.writers = 3\nload.done_file = 'done'")
            .file(
                "shared/eu.toml",
                "extends = 'all.toml'\nname = 'eu'\nload = { writers = 2, swap = false }",
            )
            .file(
                "shared/all.toml",
                format!("{MINIMAL}load = {{ batch_rows = 9, temp_dir = 'tmp' }}"),
            )
            .set("load.batch_rows=1")
            .set("load.batch_rows=5")
            .set("source.exclude=b.csv");
    let job = project.job();
    assert_eq!((job.load.writers, job.load.swap, job.load.batch_rows), (Some(3), false, Some(5)));
    assert_eq!((job.name.as_str(), job.named), ("job", false));
    assert_eq!(job.source.paths[0].base, project.path("shared"));
    assert_eq!(job.source.exclude[0].base, std::env::current_dir().unwrap());
    assert_eq!(job.load.temp_dir, Some(project.path("shared/tmp")));
    assert_eq!(job.load.done_file, Some(project.path("done")));
    assert_eq!(job.errors.reject_dir, project.path("rejects"));
    assert_eq!(job.own_files.len(), 4);
}

#[test]
fn a_password_source_or_a_feed_replaces_the_bases() {
    let base =
        format!("{MINIMAL}target.password.file = 'no'\ncolumns.a = {{ from = 1, trim = true }}");
    let project = Project::new("extends = 'base.toml'\ncolumns.a.value = 'x'")
        .file("base.toml", base)
        .set("target.password.env=PW")
        .var("PW=p");
    assert_eq!(project.password(), "p");
    let column = &project.job().columns[0];
    assert!(column.trim && matches!(column.feed, Some(ColumnFeed::Constant(_))));
}

#[test]
fn a_fault_is_shown_in_the_layer_that_has_it() {
    let project = Project::minimal("extends = 'base.toml'").file("base.toml", "\nload.memory = 5");
    let fault = project.assert_fault("5", "base.toml:2: `load.memory`");
    assert_eq!(fault.file, Some(project.path("base.toml")));

    let fault = Project::minimal("").set("load.writers=many").assert_fault("many", "--set: `load");
    assert_eq!(fault.file, None);
    Project::minimal("").set("load.moed=upsert").assert_fault("load.moed", "`load.mode`?");
    Project::minimal("").set("source.null=['', 12]").assert_fault("12", "list of strings");
    Project::minimal("").set("extends=a.toml").assert_fault("extends=a.toml", "in a manifest");
    Project::minimal("").set("load.writers").assert_fault("", "key=value");
    Project::minimal("").var("A").assert_fault("", "NAME=value");
}

#[test]
fn a_broken_chain_is_one_fault() {
    Project::new("extends = 'none.toml'").assert_fault("'none.toml'", "cannot read");
    Project::new("extends = './job.toml'").assert_fault("'./job.toml'", "circle");
    Project::new("extends = 'a/b.toml'")
        .file("a/b.toml", "extends = '../job.toml'")
        .assert_fault("'../job.toml'", "circle");
}

#[test]
fn set_reads_a_word_as_its_key_takes_it() {
    let job = |word| Project::minimal("").set(word).job();
    for table in ["2024", "true", "2024-01-01", "1e3", "[a]"] {
        assert_eq!(
            Project::minimal("").set(&format!("target.table={table}")).job().target.table,
            table
        );
    }
    assert_eq!(job("target.table=\"a b\"").target.table, "a b");
    assert_eq!(job("source.paths=[ab].csv").source.paths[0].spelled, "[ab].csv");
    assert_eq!(job(r"source.paths=C:\new\a.csv").source.paths[0].spelled, r"C:\new\a.csv");
    assert_eq!(job("source.paths=['a', 'b']").source.paths.len(), 2);
    assert_eq!(job("source.quote=").source.quote, None);
    assert_eq!(job("source.quote='").source.quote, Some(b'\''));
    assert_eq!(job("source.delimiter= ").source.delimiter.unwrap(), b" ");
    assert_eq!(job("source.sheet=2").source.sheet, Some(Sheet::Position(2)));
    assert_eq!(job("source.sheet='2'").source.sheet, Some(Sheet::Name("2".into())));
    assert_eq!(job("load.ledger=false").load.ledger, None);
    assert_eq!(job("load.memory=2MiB").load.memory, 2 << 20);
    assert_eq!(job("errors.max_rejects=1%").errors.max_rejects, RejectLimit::Percent(1.0));
    assert_eq!(job("columns.unit price.round=true").columns[0].name, "unit price");
    assert_eq!(job("columns.'a.b'={ trim = true }").columns[0].name, "a.b");
}

#[test]
fn find_lists_jobs_but_not_mere_bases() {
    let project = Project::minimal("extends = 'base.toml'")
        .file("base.toml", "load.writers = 2")
        .file("also.toml", "extends = 'job.toml'\ntarget.table = 'other'")
        .file("unfinished.toml", "load.writers = 2")
        .file("x.toml", "extends = 'y.toml'")
        .file("y.toml", "extends = 'x.toml'")
        .file(".hidden.toml", MINIMAL)
        .file("old/job.toml", MINIMAL)
        .file("data/a.csv", "1");
    let expected =
        ["also", "job", "unfinished", "x", "y"].map(|name| project.path(&format!("{name}.toml")));
    assert_eq!(find(&[project.path(""), project.path("old/../job.toml")]).unwrap(), expected);
    assert_eq!(find(&[project.path("base.toml")]).unwrap(), [project.path("base.toml")]);
    assert!(find(&[project.path("data")]).unwrap_err().to_string().contains("no manifest"));
}
