//! The command line. It holds no rule: it parses, calls `ops`, and prints.

mod args;
mod commands;
mod output;
mod page;
#[cfg(test)]
mod reference;
mod views;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::args::{Cli, Format, Verb};
use self::output::{CommandContext, Exit, Reporter};
use crate::ops::{Error, Store};
use crate::run::{Hint, NextStep, Refusal};

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    if let Some(targets) = std::env::var("OMATUI_LOG").ok().and_then(|wanted| wanted.parse::<Targets>().ok()) {
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
            .with(targets)
            .init();
    }
    let exit = match Cli::try_parse() {
        Ok(cli) => {
            let color = match cli.global.color {
                // `Auto` would colour even a dumb terminal wherever `CI` is set.
                clap::ColorChoice::Auto if std::env::var_os("TERM").is_some_and(|term| term == "dumb") => {
                    anstream::ColorChoice::Never
                }
                clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
                clap::ColorChoice::Always => anstream::ColorChoice::Always,
                clap::ColorChoice::Never => anstream::ColorChoice::Never,
            };
            let out = Reporter { format: cli.global.output, color };
            out.finish(execute(cli, out))
        }
        Err(error) => usage(&error),
    };
    ExitCode::from(exit as u8)
}

fn execute(Cli { global, command }: Cli, out: Reporter) -> Exit {
    let store = match global.registry.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose() {
        Ok(registry) => Store::locate(global.db, registry, global.actor),
        Err(error) => return out.error(&Error::Registry(error), &Store::locate(global.db, None, global.actor)),
    };
    // A run that is named by its id is meant wherever it is.
    let is_here = |run: &str| run != "last" && store.find_run(run).is_ok();
    let workflow = command.as_ref().and_then(Verb::workflow).filter(|(_, run)| !run.is_some_and(is_here));
    let cx = CommandContext { store: workflow.and_then(|(file, _)| store.of_workflow(file)).unwrap_or(store), out };
    commands::execute(&cx, command).unwrap_or_else(|error| out.error(&error, &cx.store))
}

/// Whoever asked for JSON gets it even for a command that does not parse.
fn usage(error: &clap::Error) -> Exit {
    let words: Vec<_> = std::env::args_os().collect();
    let wants_json =
        words.windows(2).any(|pair| pair == ["--output", "json"]) || words.iter().any(|word| word == "--output=json");
    if !wants_json || !error.use_stderr() {
        let _ = error.print();
        return if error.use_stderr() { Exit::Invalid } else { Exit::Done };
    }
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let (store, tip) =
        (Store::locate(None, None, None), text.lines().find_map(|line| line.trim_start().strip_prefix("tip: ")));
    let hint = tip.map_or_else(|| NextStep::Help.into(), Hint::from);
    Reporter { format: Format::Json, color: anstream::ColorChoice::Never }
        .error(&Refusal::input("usage", message, hint).into(), &store)
}
