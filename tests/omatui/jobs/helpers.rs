//! Reading what jobs leave behind.

use serde_json::Value;

use crate::support::{Sandbox, wait_until};

/// Hooks that write each event to the file `events`.
pub const HOOKS: &str = "hooks:
  failed: { run: cat >> events }
  paused: { run: cat >> events }
  interrupted: { run: cat >> events }
  succeeded: { run: cat >> events }";

impl Sandbox {
    /// A file's lines, in order of their text.
    pub fn sorted(&self, name: &str) -> Vec<String> {
        let mut lines = Vec::from_iter(self.read(name).lines().map(str::to_owned));
        lines.sort();
        lines
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The kind of each event that [`HOOKS`] have been told.
    pub fn told(&self) -> Vec<String> {
        self.json_lines("events").iter().map(|event| event["event"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits until a task is held up by `what`, and gives the task.
    #[track_caller]
    pub fn wait_until_waiting(&self, run: &str, task: &str, what: &str) -> Value {
        let mut found = Value::Null;
        wait_until(&format!("{task} waits for {what}"), || {
            let reply = self.json(&format!("inspect {run}"));
            let mut tasks = reply.data()["tasks"].as_array().into_iter().flatten();
            found = tasks.find(|it| it["taskId"] == task).cloned().unwrap_or_default();
            found["waitingFor"] == what
        });
        found
    }

    /// Newest first.
    pub fn run_ids(&self) -> Vec<String> {
        let reply = self.json("runs");
        let runs = reply.data()["runs"].as_array().into_iter().flatten();
        runs.map(|run| run["runId"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits until the ledger has this many runs, and gives the newest.
    #[track_caller]
    pub fn nth_run(&self, count: usize) -> String {
        wait_until(&format!("there are {count} runs"), || self.run_ids().len() == count);
        self.run_ids().remove(0)
    }

    /// Checks that a run replays as it went.
    #[track_caller]
    pub fn assert_replays(&self, run: &str) {
        let (replay, before) = (self.json(&format!("replay {run}")), self.inspect(run));
        let after = self.inspect(&replay.run_id());
        let outcomes = |inspection: &Value| {
            let tasks = inspection["tasks"].as_array().unwrap().iter();
            Vec::from_iter(tasks.map(|it| [&it["taskId"], &it["state"], &it["output"]].map(Value::clone)))
        };
        assert_eq!((&after["run"]["state"], outcomes(&after)), (&before["run"]["state"], outcomes(&before)));
    }
}

/// Waits until the clock has passed a time that omatui gave.
pub fn wait_until_past(time: &Value) {
    let time: jiff::Timestamp = time.as_str().unwrap().parse().unwrap();
    wait_until(&format!("it is {time}"), || jiff::Timestamp::now() > time);
}
