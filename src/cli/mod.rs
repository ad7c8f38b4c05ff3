//! The command line: a file per command.

pub mod check;
pub mod convert;
pub mod init;
pub mod overrides;
pub mod schema;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    Check(check::Args),
    Convert(convert::Args),
    Init(init::Args),
    Schema(schema::Args),
}

pub fn main() -> ExitCode {
    match Command::parse() {
        Command::Check(args) => check::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Init(args) => init::run(args),
        Command::Schema(args) => schema::run(args),
    }
}
