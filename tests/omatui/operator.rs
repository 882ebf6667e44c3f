//! What an operator does about effects, and what fate does to owners, for the tests of both.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;

use crate::support::{Reply, Sandbox, wait_until};

/// Shell that says that it has begun, and waits to be released. It also ends with its sandbox, so it cannot leak.
pub const HOLD: &str = "touch held; while [ -e held ]; do sleep 0.02; done";

impl Sandbox {
    /// Starts `flow.yaml`, and returns its owner once a task has reached [`HOLD`].
    pub fn run_until_held(&self) -> Child {
        let owner = self.spawn("run flow.yaml");
        self.wait_for_file("held");
        owner
    }

    pub fn release(&self) {
        fs::remove_file(self.path("held")).unwrap();
    }

    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} exists"), || self.path(name).exists());
    }

    #[track_caller]
    pub fn effects(&self, run: &str) -> Vec<Value> {
        self.json(&format!("effects list {run}")).exits(0).data()["effects"].as_array().unwrap().clone()
    }

    /// The id of a task's latest effect.
    #[track_caller]
    pub fn effect_of(&self, run: &str, task: &str) -> String {
        let effect = self.effects(run).into_iter().rfind(|effect| effect["taskId"] == task).unwrap();
        effect["id"].as_str().unwrap().to_owned()
    }

    pub fn is_alive(&self, effect: &str) -> bool {
        self.json(&format!("effects inspect {effect}")).exits(0).data()["alive"] == true
    }

    #[track_caller]
    pub fn wait_until_dead(&self, effect: &str) {
        wait_until(&format!("{effect} has no process left"), || !self.is_alive(effect));
    }

    pub fn reconcile(&self, effect: &str, status: &str) -> Reply {
        self.json(&format!("effects reconcile {effect} --reason 'I looked' --status {status}"))
    }

    /// Types the command that a refusal gives for this remedy, with its blanks filled in.
    #[track_caller]
    pub fn take(&self, refusal: &Reply, remedy: &str) -> Reply {
        let way = refusal.error()["remedies"].as_array().unwrap().iter().find(|way| way["kind"] == remedy);
        self.type_in(way.unwrap_or_else(|| panic!("no {remedy} in {refusal:?}"))["command"].as_str().unwrap())
    }

    /// Types the command that a refusal suggests first.
    #[track_caller]
    pub fn follow(&self, refusal: &Reply) -> Reply {
        let hint = refusal.error()["hint"].as_str().unwrap();
        self.type_in(hint.split('`').find(|part| part.starts_with("omatui ")).unwrap())
    }

    /// Types what human output gives as the next command.
    #[track_caller]
    pub fn next(&self, reply: &Reply) -> Reply {
        let mut lines = reply.stdout.lines();
        self.shell(lines.find_map(|line| line.strip_prefix("Next: ")).unwrap_or_else(|| panic!("no next in {reply:?}")))
    }

    fn type_in(&self, command: &str) -> Reply {
        self.shell(&format!("{} --output json", command.replace("TEXT", "'I have looked'")))
    }

    /// Waits until the process whose pid is in a file has gone, and has been reaped.
    #[track_caller]
    pub fn wait_until_gone(&self, pid_file: &str) {
        let pid = Pid::from_raw(self.read(pid_file).trim().parse().unwrap()).unwrap();
        wait_until(&format!("process {pid} is gone"), || test_kill_process(pid).is_err());
    }
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// `kill -9`, of this process alone.
pub fn crash(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

impl Reply {
    /// The kinds of a refusal's remedies, the best first.
    pub fn remedies(&self) -> Vec<&str> {
        self.error()["remedies"].as_array().unwrap().iter().map(|way| way["kind"].as_str().unwrap()).collect()
    }

    /// Checks that it was refused for safety, with this code.
    #[track_caller]
    pub fn refused(self, code: &str) -> Self {
        assert_eq!(self.error()["code"], code, "{self:?}");
        self.exits(3)
    }
}
