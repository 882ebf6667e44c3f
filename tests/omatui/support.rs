//! A scratch folder with its own ledger, and the binary run in it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_omatui");

/// Waits for a condition. The deadline only keeps a broken build from hanging the tests.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path(".omatui")).unwrap();
        sandbox
    }

    /// A sandbox whose `flow.yaml` is `workflow`.
    pub fn with(workflow: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("flow.yaml", workflow);
        sandbox
    }

    /// The same, for a workflow whose text would be hard to quote.
    pub fn of(workflow: &Value) -> Self {
        Self::with(&workflow.to_string())
    }

    /// A sandbox with the files of one of the examples in `workflows/`.
    pub fn example(name: &str) -> Self {
        let sandbox = Self::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("workflows").join(name)).unwrap() {
            let entry = entry.unwrap();
            if entry.file_type().unwrap().is_file() {
                fs::copy(entry.path(), sandbox.0.path().join(entry.file_name())).unwrap();
            }
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// How many lines a counter file has.
    pub fn count(&self, name: &str) -> usize {
        self.read(name).lines().count()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} does not hold `{from}`");
        self.write(name, text.replace(from, to));
    }

    /// The binary with the words of `line`, split as a shell would, and none of the caller's own settings.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(line).unwrap()).env("OMATUI_DB", self.path(".omatui/ledger.db"));
        self.isolate(command)
    }

    /// Runs a script that has `omatui` on its PATH, and that leaves it to find its own ledger.
    pub fn shell(&self, script: &str) -> Reply {
        Reply::from(self.script(script).output().unwrap())
    }

    /// `OMATUI_INSTALLED` names the folder of another `omatui` for it.
    pub fn script(&self, script: &str) -> Command {
        let built = Path::new(BINARY).parent().unwrap().display().to_string();
        let path = format!("{}:{}", std::env::var("OMATUI_INSTALLED").unwrap_or(built), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env("PATH", path).env_remove("OMATUI_DB");
        self.isolate(command)
    }

    fn isolate(&self, mut command: Command) -> Command {
        command.current_dir(self.0.path()).stdin(Stdio::null()).env("USER", "tester").env("NO_COLOR", "1");
        command.env("XDG_STATE_HOME", self.path(".state")).env("TZ", "UTC");
        command.env_remove("OMATUI_REGISTRY").env_remove("OTEL_EXPORTER_OTLP_ENDPOINT");
        command
    }

    /// Runs a command for its JSON.
    pub fn json(&self, line: &str) -> Reply {
        Reply::from(self.command(line).args(["--output", "json"]).output().unwrap())
    }

    /// Runs a command for its human output.
    pub fn human(&self, line: &str) -> Reply {
        Reply::from(self.command(line).output().unwrap())
    }

    /// Runs a command for its JSON, with these variables set.
    pub fn json_with(&self, variables: &[(&str, &str)], line: &str) -> Reply {
        Reply::from(self.command(line).envs(variables.iter().copied()).args(["--output", "json"]).output().unwrap())
    }

    /// Starts a command, for [`Reply::of`] to collect.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).args(["--output", "json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }

    #[track_caller]
    pub fn inspect(&self, run: &str) -> Value {
        self.json(&format!("inspect {run}")).exits(0).data().clone()
    }

    /// A task as `inspect` gives it.
    #[track_caller]
    pub fn task(&self, run: &str, id: &str) -> Value {
        let inspection = self.inspect(run);
        let found = inspection["tasks"].as_array().unwrap().iter().find(|task| task["taskId"] == id);
        found.unwrap_or_else(|| panic!("there is no task {id} in {inspection}")).clone()
    }

    /// Waits until a run is in `state`, even if there is no ledger yet.
    #[track_caller]
    pub fn wait_for(&self, run: &str, state: &str) {
        wait_until(&format!("{run} is {state}"), || {
            self.json(&format!("inspect {run}")).data()["run"]["state"] == state
        });
    }
}

#[derive(Debug)]
pub struct Reply {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Null unless standard output was one JSON value.
    pub json: Value,
}

impl From<Output> for Reply {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), json: serde_json::from_str(&stdout).unwrap_or_default(), stdout, stderr }
    }
}

impl Reply {
    pub fn of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Checks that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn data(&self) -> &Value {
        &self.json["data"]
    }

    pub fn error(&self) -> &Value {
        &self.json["error"]
    }

    /// What a task printed, in the outcome of a run that has no `outputs`.
    #[track_caller]
    pub fn printed(&self, task: &str) -> &str {
        self.data()["output"][task]["stdout"].as_str().unwrap_or_else(|| panic!("{task} has no output in {self:?}"))
    }

    #[track_caller]
    pub fn run_id(&self) -> String {
        self.data()["runId"].as_str().unwrap_or_else(|| panic!("no run id in {self:?}")).to_owned()
    }
}

/// A process that is ended when this is dropped, even if its test fails.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}
