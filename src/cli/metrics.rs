//! `--metrics-file`, for the textfile collector of Prometheus's node exporter.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::run::{Report, Status};

const LAST_SUCCESS: &str = "loadrun_last_success_timestamp_seconds";

type Gauge = (&'static str, &'static str, fn(&Report) -> f64);

const GAUGES: [Gauge; 9] = [
    ("success", "1 if the last run succeeded", |report| u8::from(report.error.is_none()).into()),
    ("held_back", "1 if another job's failure held this one back", |report| {
        u8::from(report.status == Status::HeldBack).into()
    }),
    ("exit_code", "Exit code of the last run", |report| {
        report.error.as_ref().map_or(0, |error| error.blame as u8).into()
    }),
    ("duration_seconds", "Length of the last run", |report| report.seconds),
    ("rows_read", "Rows read by the last run", |report| report.rows_read as f64),
    ("rows_loaded", "Rows loaded by the last run", |report| report.rows_loaded as f64),
    ("rows_rejected", "Rows rejected by the last run", |report| report.rows_rejected as f64),
    ("rows_skipped", "Rows skipped by the last run", |report| report.rows_skipped as f64),
    ("read_bytes", "Stored size of the files read by the last run", |report| report.bytes as f64),
];

/// The rule also keeps a forgotten value from making a manifest the file to overwrite.
pub fn parse_path(word: &str) -> Result<PathBuf, &'static str> {
    let is_collected = word.ends_with(".prom");
    is_collected.then(|| word.into()).ok_or("end the name with .prom, or the collector ignores it")
}

/// Replaces the file at one stroke. Each report comes with a name that no other has.
pub fn write(path: &Path, reports: &[(String, &Report)]) -> Result<()> {
    let replace = || {
        let old = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            old => old?,
        };
        let text =
            text(reports, &String::from_utf8_lossy(&old), jiff::Timestamp::now().as_second());
        let folder = path.parent().unwrap_or(Path::new(""));
        // An ordinary temporary file is owner-only, and the collector runs as another user.
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| {
        Error::system(format!("cannot write the metrics file {}: {error}", path.display()))
            .help("give --metrics-file a path in a folder that exists and that you can write to")
    })
}

fn text(reports: &[(String, &Report)], old: &str, now: i64) -> String {
    let labels: Vec<_> = reports.iter().map(|(name, _)| label(name)).collect();
    let jobs = || labels.iter().map(String::as_str).zip(reports.iter().map(|(_, report)| *report));
    let mut successes: BTreeMap<_, _> = old.lines().filter_map(last_success).collect();
    // A run that failed may not have found all of its jobs. After one that did, the rest are gone.
    if jobs().all(|(_, report)| report.error.is_none()) {
        successes.clear();
    }
    for (label, report) in jobs() {
        let time = successes.entry(label).or_insert(0.0);
        if report.error.is_none() {
            *time = now as f64;
        }
    }
    let mut text = gauge(LAST_SUCCESS, "End of the last run that succeeded, or 0", successes);
    let ends = jobs().map(|(label, _)| (label, now as f64));
    text += &gauge("loadrun_last_run_timestamp_seconds", "End of the last run", ends);
    for (name, help, value) in GAUGES {
        let samples = jobs().map(|(label, report)| (label, value(report)));
        text += &gauge(&format!("loadrun_{name}"), help, samples);
    }
    text
}

fn gauge<'a>(name: &str, help: &str, samples: impl IntoIterator<Item = (&'a str, f64)>) -> String {
    let lines = samples.into_iter().map(|(label, value)| format!("{name}{label} {value}\n"));
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n{}", lines.collect::<String>())
}

/// Prometheus keeps the label `job` for itself.
fn label(name: &str) -> String {
    let name = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{name=\"{name}\"}}")
}

fn last_success(line: &str) -> Option<(&str, f64)> {
    let (label, time) = line.strip_prefix(LAST_SUCCESS)?.rsplit_once(' ')?;
    Some((label, time.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_success_outlives_failures_and_ends_with_its_job() {
        let (good, bad) = (Report::default(), Report::failed("", Error::input("")));
        let odd = || "a \"b\"\\\n".to_owned();
        let first = text(&[(odd(), &good)], "", 100);
        let second = text(&[("folder".into(), &bad)], &first, 200);
        let third = text(&[(odd(), &bad)], &second, 300);
        let times = |text: &str| text.lines().filter_map(last_success).map(|(_, time)| time).sum();
        assert!(third.contains(&format!(r#"{LAST_SUCCESS}{{name="a \"b\"\\\n"}} 100"#)), "{third}");
        assert_eq!(
            (times(&third), times(&text(&[("new".into(), &good)], &third, 400))),
            (100., 400.)
        );
    }
}
