//! Pipes, archives, delivery checks, limits and reject files, through the binary.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::formats::add_fixture;
use crate::support::{Case, Outcome, Running, each_server, encoded, gzip, numbered};

const BIRDS: &str = "(id INT, name TEXT)";

fn packed(extension: &str, content: &[u8]) -> Vec<u8> {
    match extension {
        "gz" => gzip(content),
        "zst" => zstd::encode_all(content, 1).unwrap(),
        "xz" => liblzma::encode_all(content, 1).unwrap(),
        "bz2" => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(content).unwrap();
            encoder.finish().unwrap()
        }
        _ => {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            zip.start_file("a.csv", zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(content).unwrap();
            zip.finish().unwrap().into_inner()
        }
    }
}

/// The only reject file of this name.
fn reject_file(t: &Case, name: &str) -> PathBuf {
    let found = glob::glob(&format!("{}/*/{name}", t.path("rejects").display())).unwrap();
    let [path] = found.flatten().collect::<Vec<_>>().try_into().unwrap();
    path
}

#[test]
fn each_codec_loads_whole_or_not_at_all() {
    let rows = numbered(3000, "{n},wren {n}\n");
    for extension in ["gz", "zst", "bz2", "xz", "zip"] {
        let (name, archive) = (format!("b.csv.{extension}"), packed(extension, rows.as_bytes()));
        each_server(|t| {
            t.table(BIRDS).manifest("errors.max_rejects = 'unlimited'\nload.split_size = '4KiB'");
            t.file("a.csv", "0,jay\n");
            for length in [archive.len() / 2, archive.len() - 1] {
                t.file(&name, &archive[..length]).run(&[]).exits(1).says(&name).says("cut short");
                t.holds_nothing();
            }
            t.file(&name, &archive).run(&[]).succeeds();
            t.selects(
                "SELECT COUNT(*), SUM(name = CONCAT('wren ', id)) FROM t",
                &[["3001", "3000"]],
            );
        });
    }
}

#[test]
fn a_faulty_delivery_loads_nothing() {
    let (a, b) = ("1,wren\n", "2,jay\n");
    let line = |name, content| format!("{}  {name}\n", hex::encode(Sha256::digest(content)));
    each_server(|t| {
        t.table(BIRDS).file("a.csv", a).manifest("source.expect_files = 2");
        t.run(&[]).exits(1).says("expect_files");

        t.manifest("source.checksums = 'data/SUMS'").run(&[]).exits(1).says("missing: data/SUMS");
        t.file("SUMS", line("a.csv", a) + &line("b.csv", b));
        t.run(&[]).exits(1).says("missing").says("b.csv");
        t.file("b.csv", "2,joy\n").run(&[]).exits(1).says("damaged").says("b.csv");
        t.file("b.csv", b).file("c.csv", "3,owl\n").run(&[]).exits(1).says("extra").says("c.csv");
        t.holds_nothing();

        fs::remove_file(t.path("data/c.csv")).unwrap();
        t.run(&["--set", "source.expect_files=2"]).succeeds();
        t.holds(&[["1", "wren"], ["2", "jay"]]);
    });
}

/// `run` loads what it is given through a pipe.
fn assert_pipe_loads_once(t: &Case, path: &str, run: impl Fn(Vec<u8>) -> Outcome) {
    let (rows, paths) = ("id,name\n1,wren\nx,owl\n2,jay\n", format!("source.paths = ['{path}']"));
    t.table(BIRDS).manifest(&paths);
    run(rows.into()).exits(1).says("line 3");
    t.holds_nothing();

    t.manifest(&format!("{paths}\nerrors.max_rejects = 1"));
    run(rows.into()).succeeds().reports("rows_loaded", 2).reports("rows_rejected", 1);
    let rejected = fs::read_to_string(reject_file(t, "input*")).unwrap();
    assert_eq!(rejected, "id,name\nx,owl\n");
    run(gzip(rows)).succeeds().reports("rows_loaded", 0);
    run(rejected.replace('x', "3").into()).succeeds().reports("rows_loaded", 1);
    run(rows.into()).succeeds().reports("rows_loaded", 0);
    t.holds(&[["1", "wren"], ["2", "jay"], ["3", "owl"]]);
}

#[test]
fn standard_input_has_rejects_and_loads_once() {
    each_server(|t| {
        assert_pipe_loads_once(t, "-", |input| {
            Running::fed(&mut t.command(&["--json"]), input).wait()
        });
    });
}

#[test]
fn rejected_text_loads_again_as_it_was_written() {
    let json = "{\"id\":1,\"name\":\"jay\"}\n{\"id\":2,\"name\":\"grébe\"}\n";
    let text = "Birds\r\nname;id\r\njay;1\r\n\"grébe\";2\r\n";
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content, keys, saved) in [
        ("a.csv.gz", gzip(encoded("latin1", text)), "source.encoding = 'latin1'", "a.csv"),
        ("a.txt", wide, "", "a.txt"),
        ("reasons.jsonl", json.into(), "", "2-reasons.jsonl"),
    ] {
        each_server(|t| {
            t.table("(id INT, name VARCHAR(3))").file(name, &content);
            t.manifest(&format!("{keys}\nerrors.max_rejects = 1")).run(&[]).succeeds();
            let reasons = fs::read_to_string(reject_file(t, "reasons.jsonl")).unwrap();
            assert!(reasons.contains(&format!(r#""saved_in":"{saved}""#)), "{reasons}");
            t.sql("ALTER TABLE t MODIFY name TEXT");
            t.file(&format!("again-{saved}"), fs::read(reject_file(t, saved)).unwrap());
            t.run(&["--json"]).succeeds().reports("rows_loaded", 1);
            t.holds(&[["1", "jay"], ["2", "grébe"]]);
        });
    }
}

#[test]
fn rejected_parquet_rows_load_again() {
    each_server(|t| {
        add_fixture(t, "groups.parquet");
        t.table("(id TINYINT UNSIGNED, tags JSON)");
        t.manifest("source.format = 'parquet'\nerrors.max_rejects = 745");
        t.run(&["--json"]).succeeds().reports("rows_loaded", 255);
        t.sql("ALTER TABLE t MODIFY id INT");
        t.file("again.jsonl", fs::read(reject_file(t, "groups.jsonl")).unwrap());
        t.run(&["--json"]).succeeds().reports("rows_loaded", 745);
        t.selects("SELECT SUM(id), SUM(JSON_LENGTH(tags)) FROM t", &[["500500", "1000"]]);
    });
}

#[cfg(unix)]
mod unix {
    use std::process::Command;

    use super::*;

    fn make_pipe(t: &Case) -> PathBuf {
        assert!(Command::new("mkfifo").arg(t.path("pipe")).status().unwrap().success());
        t.path("pipe")
    }

    #[test]
    fn a_named_pipe_has_rejects_and_loads_once() {
        each_server(|t| {
            let pipe = make_pipe(t);
            assert_pipe_loads_once(t, "pipe", |input| {
                let running = t.spawn(&["--json"]);
                fs::write(&pipe, input).unwrap();
                running.wait()
            });
        });
    }

    #[test]
    fn an_interrupt_ends_the_wait_on_a_silent_pipe() {
        // More than a pipe holds, so a write of it returns only once loadrun is reading.
        let rows = numbered(30_000, "{n},wren\n");
        each_server(|t| {
            t.table(BIRDS).manifest("source.paths = ['-']");
            let mut running = Running::start(t.command(&[]).stdin(std::process::Stdio::piped()));
            running.child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
            running.signal("INT");
            running.wait().exits(130);

            let pipe = make_pipe(t);
            let mut running = t.manifest("source.paths = ['pipe']").spawn(&[]);
            let mut writer = fs::File::options().write(true).open(pipe).unwrap();
            writer.write_all(rows.as_bytes()).unwrap();
            running.signal("INT");
            running.wait().exits(130);
            t.holds_nothing();
        });
    }

    /// Only Linux enforces the cap.
    #[cfg(target_os = "linux")]
    #[test]
    fn an_endless_record_is_refused_under_a_cap_on_memory() {
        let t = Case::new(&crate::support::Server::shared(crate::support::Kind::tested()[0]));
        let capped = || {
            let mut shell = Command::new("sh");
            shell.args(["-c", r#"ulimit -v 1000000 && exec "$0" job.toml"#]);
            shell.arg(env!("CARGO_BIN_EXE_loadrun")).current_dir(t.path(""));
            // Otherwise glibc reserves 64 MiB of addresses for each core.
            Outcome::of(shell.env("DATABASE_URL", t.url()).env("MALLOC_ARENA_MAX", "2"))
        };
        t.table(BIRDS).file("a.csv", "1,wren\n2,\"jay\n3,owl\n");
        let file = fs::File::options().write(true).open(t.path("data/a.csv")).unwrap();
        file.set_len(5 << 30).unwrap();
        t.manifest("source.delimiter = ','");
        capped().exits(1).says("line 2").says("quote").says("64 MiB");

        let endless = packed("zst", &[b'z'; 1 << 20]).repeat(100 << 10);
        for name in ["b.csv.zst", "b.jsonl.zst"] {
            t.file(name, &endless).manifest(&format!("source.paths = ['data/{name}']"));
            capped().exits(1).says("line 1").says("64 MiB");
        }
        t.holds_nothing();
    }
}
