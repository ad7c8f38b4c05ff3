//! `loadrun convert`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::error::{Error, Result};
use crate::legacy::{self, Conversion};

/// Print the manifest for an old import script, which is never run
#[derive(clap::Args)]
pub struct Args {
    /// An adb-import.sh, a script that runs its jar or obloader, or a LOAD DATA template or its loop
    script: PathBuf,
    /// Which load to convert, from 1, if the script has several
    #[arg(long, value_name = "N")]
    load: Option<usize>,
}

pub fn run(args: Args) -> ExitCode {
    match print(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let code = ExitCode::from(error.blame as u8);
            let _ = writeln!(io::stderr(), "{:?}", miette::Report::new(error));
            code
        }
    }
}

fn print(args: &Args) -> Result<()> {
    let Conversion { manifest, cautions } = legacy::convert(&args.script, args.load)?;
    for caution in cautions {
        let _ = writeln!(io::stderr(), "Check {caution}");
    }
    let written = io::stdout().write_all(manifest.as_bytes());
    written.map_err(|error| Error::system(format!("cannot write the manifest: {error}")))
}
