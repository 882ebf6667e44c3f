//! Terminals that can do less, and tmux.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::opening::{SMALL, command, has_written, run_named};
use super::terminal::Terminal;
use crate::support::{BINARY, Sandbox};

fn failed() -> Sandbox {
    let sandbox = Sandbox::with("name: flow\ntasks: [{ id: a, run: exit 1, effect: none }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox
}

#[test]
fn a_dumb_terminal_gets_a_message_and_no_control() {
    let sandbox = failed();
    let mut console = Terminal::run(command(&sandbox, "").env("TERM", "dumb").env("CI", "true"), (200, 60));
    console.sees("TERM is `dumb`").ends();
    assert!(!console.shown().written.contains(&0x1b));
}

#[test]
fn a_locale_that_is_not_utf_8_gets_ascii() {
    let sandbox = failed();
    let mut console = Terminal::run(command(&sandbox, "").env("LC_ALL", "en_US.ISO-8859-1"), SMALL);
    console.sees("Press r").press("\r").sees("[Overview]").sees("Started");
    assert!(console.shown().written.is_ascii());
}

/// The console inside a tmux server of its own, which ends when its terminal does.
fn in_tmux(sandbox: &Sandbox, settings: &str) -> Terminal {
    sandbox.write(".tmux.conf", format!("set -g status off\nset -g exit-unattached on\n{settings}\n"));
    let (console, mut tmux) = (command(sandbox, ""), Command::new("tmux"));
    tmux.args(["-S", ".tmux", "-f", ".tmux.conf", "new", BINARY]).current_dir(sandbox.path(""));
    for (name, value) in console.get_envs() {
        match value {
            Some(value) => tmux.env(name, value),
            None => tmux.env_remove(name),
        };
    }
    let mut terminal = Terminal::run(&tmux, (100, 24));
    terminal.sees("Press r");
    terminal
}

fn fail_otherwise(sandbox: &Sandbox) {
    sandbox.edit("flow.yaml", "exit 1", "exit 2");
    sandbox.json("run flow.yaml").exits(4);
}

#[test]
#[ignore = "needs tmux: run .ci/tmux"]
fn in_tmux_a_copy_and_a_notification_reach_the_terminal() {
    let sandbox = failed();
    let mut console = in_tmux(&sandbox, "set -g allow-passthrough on");
    let copied = STANDARD.encode(run_named(&sandbox, "flow"));
    console.press("c").until("the copy", |it| has_written(it, "\x1b]52;") && has_written(it, &copied));
    fail_otherwise(&sandbox);
    console.until("the notification", |it| has_written(it, "\x1b]9;omatui: flow: a exited 2"));
}

#[test]
#[ignore = "needs tmux: run .ci/tmux"]
fn in_tmux_what_cannot_arrive_says_so() {
    let sandbox = failed();
    let mut console = in_tmux(&sandbox, "set -g terminal-features ''\nset -g terminal-overrides '*:Ms@'");
    console.press("c").sees("to tmux's buffer only");
    fail_otherwise(&sandbox);
    console.sees("tmux dropped a notification");
}
