//! Every page of the manual is followed as its reader would follow it.

mod page;
pub mod reader;
mod services;

use regex::Regex;

use self::reader::Reader;
use crate::support::wait_until;

/// Each workflow that the manual prints in YAML, with the page that it is on.
pub fn workflows() -> impl Iterator<Item = (String, String)> {
    page::pages().into_iter().flat_map(|path| {
        let blocks = page::blocks(&path).into_iter().filter(|block| block.language == "yaml" && block.is_workflow());
        blocks.map(move |block| (path.display().to_string(), block.text))
    })
}

macro_rules! followed {
    ($($test:ident: $page:literal,)*) => {
        const FOLLOWED: &[&str] = &[$($page),*];
        $(#[test]
        fn $test() {
            Reader::follow($page, &[]);
        })*
    };
}

followed! {
    the_tutorial: "tutorial",
    a_nightly_load: "how-to/nightly-load",
    a_deployment: "how-to/deployment",
    a_coding_agent: "how-to/coding-agent",
    a_crash: "how-to/crash",
    agents: "agents",
    commands: "commands",
    effects: "effects",
    guarantees: "guarantees",
    guard: "guard",
    jobs: "jobs",
    other_tools: "other-tools",
    patches: "patches",
    recovery: "recovery",
    repair: "repair",
    reuse: "reuse",
    secrets: "secrets",
    shell: "shell",
    workflow_files: "workflows",
}

#[test]
fn the_console_takes_the_settings_that_its_page_shows() {
    let reader = Reader::follow("console", &[]);
    let mut command = crate::console::opening::command(&reader.sandbox, "");
    command.env("OMATUI_CONFIG", reader.sandbox.path("config.yaml"));
    crate::console::terminal::Terminal::run(&command, crate::console::opening::SMALL).sees("? help");
}

#[test]
fn the_crontab_line_and_the_systemd_unit_each_run_the_schedule() {
    let blocks = page::blocks(&page::root().join("docs/how-to/from-cron.md"));
    let after =
        |start: &str| blocks.iter().flat_map(|it| it.text.lines()).find_map(|it| it.strip_prefix(start)).unwrap();
    for (line, is_once) in [(after("* * * * * ").to_owned(), true), (after("ExecStart=").replace("%h", "$HOME"), false)]
    {
        let mut reader = Reader::follow("how-to/from-cron", &[]);
        reader.sandbox.edit("backup.yaml", "30 2 * * *", "* * * * * *");
        reader.run("mkdir -p .cargo/bin; ln -s \"$(command -v omatui)\" .cargo/bin; ln -s . backup").exits(0);
        if !is_once {
            reader.leave_running(&line);
        }
        wait_until("a slot has run", || {
            (!is_once || reader.run(&line).code == Some(0)) && reader.sandbox.count("uploads") > 1
        });
    }
}

#[test]
fn no_page_with_something_to_run_is_left_out() {
    let elsewhere = ["README", "docs/console", "docs/how-to/from-cron", "docs/remote"].map(str::to_owned);
    let followed = Vec::from_iter(FOLLOWED.iter().map(|name| format!("docs/{name}")).chain(elsewhere));
    for path in page::pages() {
        let has_steps = page::blocks(&path).iter().any(|it| it.is_workflow() || it.text.contains("omatui "));
        assert!(!has_steps || followed.iter().any(|name| path == page::root().join(format!("{name}.md"))), "{path:?}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (link, signs) = (Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap(), Regex::new(r"[^\w -]").unwrap());
    for path in page::pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            assert!(target.exists(), "{path:?}: {}", &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let text = std::fs::read_to_string(target).unwrap().to_lowercase();
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(|it| signs.replace_all(it, ""));
            assert!(headings.any(|it| it.trim().replace(' ', "-") == anchor.as_str()), "{path:?}: {}", &found[0]);
        }
    }
}
