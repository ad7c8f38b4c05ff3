//! The command line: a file per command.

mod adb_import;
pub mod check;
pub mod convert;
pub mod init;
pub mod load;
mod meter;
mod output;
pub mod overrides;
pub mod schema;
mod signals;
mod status;
mod summary;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    load: load::Args,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Status(status::Args),
    Verify(verify::Args),
    Init(init::Args),
    Convert(convert::Args),
    AdbImport(adb_import::Args),
    Schema(schema::Args),
}

pub fn main() -> ExitCode {
    output::install_report_handler();
    let Cli { command, load } = Cli::parse();
    match command {
        None => load::run(load),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Status(args)) => status::run(args),
        Some(Command::Verify(args)) => verify::run(args),
        Some(Command::Init(args)) => init::run(args),
        Some(Command::Convert(args)) => convert::run(args),
        Some(Command::AdbImport(args)) => adb_import::run(args),
        Some(Command::Schema(args)) => schema::run(args),
    }
}
