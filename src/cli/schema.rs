//! `loadrun schema`.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use crate::error::Blame;
use crate::manifest;

/// Print the JSON Schema of a manifest
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> ExitCode {
    match writeln!(io::stdout(), "{:#}", manifest::schema()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("cannot write the schema: {error}");
            ExitCode::from(Blame::System as u8)
        }
        _ => ExitCode::SUCCESS,
    }
}
