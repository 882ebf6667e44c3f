//! Generates the command reference from the grammar, and fails when the manual has drifted from it.

use std::fmt::Write;
use std::{env, fs};

use clap::{Arg, Command, CommandFactory};

use super::args::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const MARK: &str = "<!-- The rest of this page is generated from src/cli/args/. -->\n";

fn table<'a>(page: &mut String, arguments: impl Iterator<Item = &'a Arg>) {
    let row = |argument: &Arg| {
        let choices = argument.get_possible_values().into_iter().filter(|_| argument.get_action().takes_values());
        let choices = choices.map(|it| format!("`{}`", it.get_name())).reduce(|all, one| format!("{all}, {one}"));
        let env = argument.get_env().map(|name| format!("Or set `{}`", name.display()));
        let notes = [argument.get_help().map(ToString::to_string), choices, env].into_iter().flatten();
        let name = argument.to_string().replace('|', "\\|");
        Some(format!("| `{name}` | {} |\n", notes.reduce(|all, one| format!("{all}. {one}"))?))
    };
    let rows: String = arguments.filter_map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
}

fn section(page: &mut String, path: &str, command: &Command) {
    let visible = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    for command in visible {
        let path = format!("{path} {}", command.get_name());
        if command.has_subcommands() {
            section(page, &path, command);
            continue;
        }
        let positionals: String = command.get_positionals().map(|argument| format!(" {argument}")).collect();
        write!(page, "\n### `{path}{positionals}`\n\n{}.\n", command.get_about().unwrap()).unwrap();
        table(page, command.get_arguments().filter(|it| !it.is_global_set() && it.get_id() != "help"));
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut cli = Cli::command();
    cli.build();
    let written = fs::read_to_string(PAGE).unwrap();
    let mut page = format!("{}{MARK}\nThese go with any command.\n", written.split_once(MARK).unwrap().0);
    table(&mut page, cli.get_arguments().filter(|argument| argument.is_global_set()));
    section(&mut page, "omatui", &cli);
    if env::var_os("OMATUI_BLESS").is_some() {
        return fs::write(PAGE, page).unwrap();
    }
    assert!(page == written, "docs/commands.md has drifted: run the tests with OMATUI_BLESS=1");
}
