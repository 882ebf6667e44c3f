//! `completions` and `man`: the command line's grammar, in the forms that shells and `man` read.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use serde_json::json;

use crate::cli::args::Cli;
use crate::cli::output::{CommandContext, Exit};
use crate::ops::Result;
use crate::run::Refusal;

const EPILOGUE: &str = "To begin, type `omatui demo`, or `omatui init` and then `omatui run workflow.yaml`.

The exit code is 0 when it is done, 2 for wrong usage or input, 3 when it is paused or refused for safety, 4 when the \
run failed, 5 when storage failed or an id is unknown, and 130 when the run was cancelled.

Runs are recorded in .omatui/ledger.db. The manual is the folder docs of omatui's source.";

/// The grammar without the hidden commands, which only omatui itself starts.
fn offered() -> clap::Command {
    let whole = Cli::command();
    clap::Command::new("omatui")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .long_about(whole.get_long_about().cloned().unwrap_or_default())
        .after_long_help(EPILOGUE)
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

pub fn completions(cx: &CommandContext, shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(), "omatui", &mut script);
    let script = String::from_utf8_lossy(&script);
    cx.report("Completions", json!({ "script": script }), |page| page.text.push_str(&script))
}

pub fn man(cx: &CommandContext, folder: Option<&Path>) -> Result<Exit> {
    let Some(folder) = folder else {
        let mut roff = Vec::new();
        clap_mangen::Man::new(offered().disable_help_subcommand(true)).render(&mut roff).expect("it writes to memory");
        let roff = String::from_utf8_lossy(&roff);
        return cx.report("ManPage", json!({ "roff": roff }), |page| page.text.push_str(&roff));
    };
    fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(offered(), folder)).map_err(|error| {
        let message = format!("cannot write the man pages into {}: {error}", folder.display());
        Refusal::input("cannot_write", message, "name a folder that you may write in, such as ~/.local/share/man/man1")
    })?;
    cx.report("ManPages", json!({ "folder": folder.to_string_lossy() }), |page| {
        page.line(format_args!("Wrote omatui.1, and a page for each command, into {}.", folder.display()));
    })
}
