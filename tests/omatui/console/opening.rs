//! Opens the console on a sandbox, with none of the caller's own settings.

use std::fs;
use std::process::Command;

use super::terminal::{Shown, Terminal};
use crate::reuse::helpers::COMMIT;
use crate::support::Sandbox;

pub const SMALL: (u16, u16) = (80, 24);
pub const LARGE: (u16, u16) = (160, 45);
pub const ENTER: &str = "\r";
/// As the keyboard protocol spells it, so that it cannot run together with the next key into Alt.
pub const ESC: &str = "\x1b[27u";

pub fn command(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(line);
    command.env_remove("NO_COLOR").env_remove("OMATUI_CONFIG").env_remove("OMATUI_DB").env_remove("VISUAL");
    command.env_remove("TMUX").env("LC_ALL", "C.UTF-8");
    command.env("XDG_CONFIG_HOME", sandbox.path(".config")).env("EDITOR", "true").env("TERM", "xterm-256color");
    // A zone in which it is about noon, so that midnight never falls within a test.
    command.env("TZ", format!("NOON{}", jiff::Timestamp::now().as_second() / 3600 % 24 - 12));
    command
}

pub fn open(sandbox: &Sandbox, line: &str) -> Terminal {
    let mut terminal = Terminal::run(&command(sandbox, line), SMALL);
    terminal.sees("? help");
    terminal
}

/// A sandbox that is empty, as the demo wants its folder.
pub fn bare() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::remove_dir(sandbox.path(".omatui")).unwrap();
    sandbox
}

/// A sandbox in which the demo has been staged.
pub fn demo() -> Sandbox {
    let sandbox = bare();
    sandbox.json("demo .").exits(0);
    sandbox
}

/// A failed run whose tasks declare no `reads`, and whose source has been corrected since.
pub fn with_an_edited_source() -> Sandbox {
    let sandbox = Sandbox::with(
        "name: app
tasks:
  - { id: build, run: echo >> builds }
  - { id: migrate, needs: build, run: 'true', effect: once }
  - { id: test, needs: migrate, run: grep -q mended src/main.c }",
    );
    sandbox.write("src/main.c", "first\nfaulty\nlast\n");
    sandbox.shell(&format!("{COMMIT}; omatui run flow.yaml")).exits(4);
    sandbox.edit("src/main.c", "faulty", "mended");
    sandbox
}

/// The id of the newest run with this name.
pub fn run_named(sandbox: &Sandbox, name: &str) -> String {
    let runs = sandbox.json("runs").data()["runs"].clone();
    runs.as_array().unwrap().iter().find(|run| run["name"] == name).unwrap()["runId"].as_str().unwrap().to_owned()
}

/// The column and row where `text` starts.
#[track_caller]
pub fn place_of(shown: &Shown, text: &str) -> (u16, u16) {
    let all = shown.text();
    let found =
        all.lines().zip(0..).find_map(|(line, row)| Some((line[..line.find(text)?].chars().count() as u16, row)));
    found.unwrap_or_else(|| panic!("no `{text}` in:\n{all}"))
}

/// Where the graph has this word for a task: beside its name, or under it.
pub fn place_of_state(shown: &Shown, task: &str, word: &str) -> Option<(u16, u16)> {
    let (text, name) = (shown.text(), format!(" {task} "));
    let rows = Vec::from_iter(text.lines());
    let column = |row: &str, byte: usize| row[..byte].chars().count();
    (0..rows.len() - 1).find_map(|row| {
        let start = column(rows[row], rows[row].find(&name)?);
        let beside = rows[row].split(&name).nth(1)?.trim_start();
        let beside = beside.starts_with(word).then(|| (row, rows[row].chars().count() - beside.chars().count()));
        let mut under = rows[row + 1].match_indices(word).map(|(byte, _)| column(rows[row + 1], byte));
        let (row, column) = beside.or(under.find(|column| column.abs_diff(start) <= 1).map(|it| (row + 1, it)))?;
        Some((column as u16, row as u16))
    })
}

impl Terminal {
    #[track_caller]
    pub fn sees_task(&mut self, task: &str, word: &str) -> &mut Self {
        self.until(&format!("{task} as {word}"), |shown| place_of_state(shown, task, word).is_some())
    }
}

pub fn has_written(shown: &Shown, text: &str) -> bool {
    String::from_utf8_lossy(&shown.written).contains(text)
}
