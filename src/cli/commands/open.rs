//! The commands that open the console. With no terminal they print the inbox, and the commands to go on with.

use std::io::{self, IsTerminal};
use std::path::Path;

use anstream::ColorChoice;
use serde_json::{Value, json};

use super::inspect;
use crate::cli::output::{CommandContext, Exit};
use crate::cli::views::run::Rows;
use crate::console::{self, Colour, Start};
use crate::ledger::LedgerError;
use crate::ops::{InboxItem, Result};
use crate::run::{NextStep, Refusal};
use crate::view::{RunView, in_a_line};

const INBOX_ITEMS: usize = 200;

fn has_terminal(cx: &CommandContext) -> bool {
    let is_there = !cx.wants_json() && io::stdin().is_terminal() && io::stdout().is_terminal();
    let is_dumb = is_there && std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if is_dumb {
        cx.out.note("This terminal cannot show the console, since TERM is `dumb`. Every job also has a command.");
    }
    is_there && !is_dumb
}

pub fn home(cx: &CommandContext) -> Result<Exit> {
    if has_terminal(cx) { console(cx, Start::Home) } else { inbox(cx, None) }
}

pub fn open(cx: &CommandContext, target: &str) -> Result<Exit> {
    let file = Path::new(target);
    if has_terminal(cx) {
        let start =
            if file.is_file() { Start::Workflow(file.to_owned()) } else { Start::Run(cx.store.find_run(target)?) };
        return console(cx, start);
    }
    if file.is_file() {
        let run = NextStep::Run { file: Some(file.to_owned()) };
        return Err(Refusal::input("no_terminal", "the console needs a terminal", run).into());
    }
    inspect::inspect(cx, target, Rows::Folded)
}

pub fn demo(cx: &CommandContext, folder: Option<&Path>) -> Result<Exit> {
    cx.out.note("Running the examples…");
    let demo = cx.store.demo(folder)?;
    let cx = &CommandContext { store: demo.store.clone(), out: cx.out };
    if has_terminal(cx) {
        let _bank = demo.open_bank();
        std::env::set_current_dir(&demo.folder).map_err(LedgerError::at(&demo.folder))?;
        let exit = console(cx, Start::Inbox(demo.release))?;
        cx.out.note(format_args!("The demo is in {}. Type `omatui` there to open it again.", demo.folder.display()));
        return Ok(exit);
    }
    inbox(cx, Some(&demo.folder))
}

fn console(cx: &CommandContext, start: Start) -> Result<Exit> {
    // Only a run starts a ledger. One that is unusable, or was named and is missing, is refused before the screen opens.
    if matches!(start, Start::Workflow(_)) && cx.store.named_database().is_some() {
        cx.store.create()?;
    }
    cx.store.runs(0)?;
    let is_off = cx.out.color == ColorChoice::Never
        || cx.out.color == ColorChoice::Auto && std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    console::open(cx.store.clone(), start, if is_off { Colour::Off } else { Colour::On })?;
    Ok(Exit::Done)
}

fn inbox(cx: &CommandContext, demo: Option<&Path>) -> Result<Exit> {
    let with_command = |item: InboxItem| {
        let step = match item.alert {
            Some(_) => NextStep::ListHooks,
            None => RunView { state: &cx.store.load(&item.run.id)?, status: item.run.status }.next_step(&cx.store),
        };
        Ok((cx.store.command_for(&step), item))
    };
    let items = cx.store.inbox(INBOX_ITEMS)?.into_iter().map(with_command).collect::<Result<Vec<_>>>()?;
    let views = items.iter().map(|(next, InboxItem { run, attention, .. })| {
        json!({
            "runId": run.id, "name": run.name, "state": run.status, "need": attention.need, "taskId": attention.task,
            "message": attention.text, "next": next.to_string(),
        })
    });
    let ledger = cx.store.layout().database().to_string_lossy();
    let data =
        json!({ "ledger": ledger, "folder": demo.map(Path::to_string_lossy), "inbox": views.collect::<Value>() });
    cx.report("Inbox", data, |page| {
        if let Some(folder) = &demo {
            page.line(format_args!("The demo is in {}.", folder.display()));
        }
        for (next, InboxItem { run, attention, .. }) in &items {
            page.heading(format_args!("{} {} is {}: {}", run.name, run.id, run.status, in_a_line(attention, 0)));
            page.quote(next);
        }
        if items.is_empty() {
            page.line("Nothing needs you.");
        }
        page.next(if items.is_empty() { NextStep::ListRuns } else { NextStep::Open { run: None } });
    })
}
