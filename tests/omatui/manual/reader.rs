//! Does what a page of the manual says, in a folder of its own.

use std::process::{Child, Command, Stdio};

use regex::Regex;

use super::page::{self, Block, Typed};
use super::services;
use crate::agents::server::Server;
use crate::console::opening::{bare, open};
use crate::operator::crash;
use crate::support::{Reply, Sandbox};

/// What the manual prints for the id of a run.
const RUN: &str = "7f3k2q9d";
const KILLED: i32 = 137;

pub struct Reader {
    pub sandbox: Sandbox,
    services: Server,
    variables: Vec<(String, String)>,
    /// The commands that stay in the foreground.
    left_running: Vec<Child>,
}

impl Reader {
    /// `variables` are set for every command.
    pub fn follow(name: &str, variables: &[(&str, &str)]) -> Self {
        let sandbox = bare();
        let files = page::root().join("tests/omatui/manual/files").join(name);
        for file in std::fs::read_dir(files).into_iter().flatten().map(Result::unwrap) {
            std::fs::copy(file.path(), sandbox.path(file.file_name().to_str().unwrap())).unwrap();
        }
        let home = sandbox.path("").display().to_string();
        let secrets =
            ["ANTHROPIC_API_KEY", "BANK_TOKEN", "REGISTRY_TOKEN", "TRACKER_AUTH"].map(|it| (it, "not-a-real-key"));
        let variables = [("HOME", &*home)].into_iter().chain(secrets).chain(variables.iter().copied());
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut reader = Self { sandbox, services: services::start(), variables, left_running: Vec::new() };

        let blocks = page::blocks(&page::root().join(format!("docs/{name}.md")));
        for (position, block) in blocks.iter().enumerate() {
            reader.take(block, position);
            if let Some(file) = block.name().filter(|_| block.is_workflow()) {
                let runs = |it: &Block| it.language == "console" && it.text.contains(&format!("omatui run {file}"));
                assert!(blocks.iter().any(runs), "{name} never runs {file}");
            }
        }
        reader
    }

    fn take(&mut self, block: &Block, position: usize) {
        let text = services::redirected(&block.text, &self.services);
        match (block.name(), &*block.language) {
            (Some(name), _) => self.sandbox.write(name, text),
            (None, "console") => block.typed().iter().for_each(|typed| self.type_in(typed)),
            (None, _) if block.is_workflow() => {
                let file = format!("example-{position}.yaml");
                self.sandbox.write(&file, text);
                assert_eq!(self.run(&format!("omatui check {file}")).exits(0).stderr, "");
                self.run(&format!("omatui run {file}")).exits(0);
            }
            (None, language) => {
                assert!(language != "sh" || !text.contains("omatui "), "put this in a `console` block:\n{text}")
            }
        }
    }

    fn type_in(&mut self, Typed { line, exit, shown }: &Typed<'_>) {
        if *line == "omatui" || line.starts_with("omatui open ") {
            return self.look(&line["omatui".len()..]);
        }
        if line.starts_with("omatui worker ") {
            return self.leave_running(line);
        }
        let line = if line.contains(RUN) { line.replace(RUN, &self.newest_run()) } else { (*line).to_owned() };
        let reply = self.run(&format!("exec 2>&1; {line}\nexit $?"));
        assert_eq!(reply.code, Some(*exit), "{line}\n{}", reply.stdout);
        let mut printed = reply.stdout.lines();
        for wanted in shown {
            let words =
                wanted.split_whitespace().map(|word| if word == "…" { ".*".to_owned() } else { regex::escape(word) });
            let pattern = Vec::from_iter(words).join(r"\s*").replace(RUN, "[0-9a-z]{8}");
            let pattern = Regex::new(&format!(r"^\s*{pattern}\s*$")).unwrap();
            assert!(printed.any(|it| pattern.is_match(it)), "{line} did not print `{wanted}`:\n{}", reply.stdout);
        }
        if *exit == KILLED {
            let effects = self.sandbox.effects("last");
            effects.iter().for_each(|effect| self.sandbox.wait_until_dead(effect["id"].as_str().unwrap()));
        }
    }

    fn look(&self, arguments: &str) {
        let mut console = open(&self.sandbox, arguments);
        assert_eq!(console.press("\x03").ends(), 0);
    }

    fn newest_run(&self) -> String {
        self.sandbox.inspect("last")["run"]["runId"].as_str().unwrap().to_owned()
    }

    /// The page's own programs are on the PATH too.
    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.script(&format!("set +e; PATH=$PATH:$HOME; {line}"));
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Reply {
        self.command(line).output().unwrap().into()
    }

    pub fn leave_running(&mut self, line: &str) {
        let mut command = self.command(&format!("exec {line}"));
        self.left_running.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.left_running.drain(..).for_each(crash);
    }
}
