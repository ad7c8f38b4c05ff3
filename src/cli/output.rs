//! Prints. A reader that has gone away must not stop a load, so failures to print are dropped.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use miette::Diagnostic;
use serde::Serialize;

use crate::error::Error;

pub fn out(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

pub fn err(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn json(value: &impl Serialize) {
    out(serde_json::to_string(value).unwrap_or_else(|error| error.to_string()));
}

pub fn diagnostic(diagnostic: impl Diagnostic + Send + Sync + 'static) {
    err(format!("{:?}", miette::Report::new(diagnostic)).trim_end());
}

/// Prints what a command exists to print, so here a full disk is a failure.
pub fn document(what: &str, text: impl AsRef<[u8]>) -> ExitCode {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(Error::system(format!("cannot write {what}: {error}")))
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Prints the error, and returns its exit code.
pub fn fail(error: Error) -> ExitCode {
    let code = ExitCode::from(error.blame as u8);
    diagnostic(error);
    code
}

/// A file name or value from outside, made safe for a terminal.
pub fn visible(text: &str) -> String {
    text.chars().map(|char| if char.is_control() { '?' } else { char }).collect()
}

/// In a log a message stays on one line, so that a search finds it.
pub fn install_report_handler() {
    let _ = miette::set_hook(Box::new(|_| {
        let options = miette::MietteHandlerOpts::new().break_words(false);
        Box::new(options.wrap_lines(io::stderr().is_terminal()).build())
    }));
}
