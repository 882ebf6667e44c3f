//! tmux stands between the console and the terminal, and by default passes on neither a copy nor a notification.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

pub struct Tmux {
    pane: Option<String>,
}

impl Tmux {
    pub fn around() -> Option<Self> {
        env::var_os("TMUX").filter(|server| !server.is_empty()).map(|_| Self { pane: env::var("TMUX_PANE").ok() })
    }

    /// Hands the text to tmux, which passes it on. The error says how far it got, to follow "copied the text".
    pub fn copy(&self, text: &str) -> Result<(), &'static str> {
        let load = || {
            let mut tmux = Command::new("tmux");
            tmux.args(["load-buffer", "-w", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let mut child = tmux.spawn().ok()?;
            let written = child.stdin.take()?.write_all(text.as_bytes());
            (child.wait().ok()?.success() && written.is_ok()).then_some(())
        };
        load().ok_or("nowhere: tmux did not take it, as it does from version 3.2 on")?;
        match self.ask("#{client_termfeatures}") {
            Some(features) if features.split(',').any(|it| it == "clipboard") => Ok(()),
            _ => Err("to tmux's buffer only: tmux knows of no clipboard in your terminal"),
        }
    }

    /// What to write so that `sequence` reaches the terminal. `None` if tmux would drop it.
    pub fn passing(&self, sequence: &str) -> Option<String> {
        let state = self.ask("#{allow-passthrough}/#{window_active}/#{session_attached}")?;
        let passes = match Vec::from_iter(state.split('/'))[..] {
            [.., "0"] | ["0" | "off", ..] => false,
            ["all", ..] => true,
            [_, window_active, _] => window_active == "1",
            _ => false,
        };
        passes.then(|| format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b")))
    }

    fn ask(&self, format: &str) -> Option<String> {
        let target = self.pane.iter().flat_map(|pane| ["-t", pane]);
        let answer =
            Command::new("tmux").args(["display-message", "-p"]).args(target).arg(format).stdin(Stdio::null()).output();
        Some(String::from_utf8_lossy(&answer.ok().filter(|it| it.status.success())?.stdout).trim().to_owned())
    }
}
