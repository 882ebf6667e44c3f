//! A Temporal dev server on loopback, and workers on it, for the tests of remote steps.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::support::{Reply, Running, Sandbox, wait_until};

/// The workers share the owner's folder, so that a test can see what they did.
pub struct Cluster {
    pub workers: Vec<Running>,
    pub server: Option<Running>,
    port: u16,
    pub sandbox: Sandbox,
}

impl Cluster {
    /// With no server yet.
    pub fn idle(workflow: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { workers: Vec::new(), server: None, port, sandbox: Sandbox::with(workflow) }
    }

    pub fn with_two_workers(workflow: &str) -> Self {
        let mut cluster = Self::idle(workflow);
        cluster.start_server();
        cluster.start_worker(8);
        cluster.start_worker(8);
        cluster
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Its state is in a file, so a second start is a restart.
    pub fn start_server(&mut self) {
        let mut server = self.temporal("server start-dev --headless --ip 127.0.0.1 --db-filename temporal.db");
        server.args(["--port", &self.port.to_string()]);
        server.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        self.server = Some(Running(server.spawn().expect("`temporal` is on PATH, as .ci/temporal sees to")));
        wait_until("Temporal answers", || self.temporal("activity count").status().unwrap().success());
    }

    pub fn start_worker(&mut self, slots: usize) {
        let log = format!("worker-{}.log", self.workers.len());
        let mut worker = self.command(&format!("worker --queue q --slots {slots}"));
        worker.env("WORKER_TOKEN", "only-on-the-worker").stderr(File::create(self.sandbox.path(&log)).unwrap());
        self.workers.push(Running(worker.spawn().unwrap()));
        wait_until("the worker is up", || self.sandbox.read(&log).contains("takes commands"));
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.aimed(self.sandbox.command(line));
        command.args(["--output", "json"]).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    pub fn json(&self, line: &str) -> Reply {
        Reply::of(self.spawn(line))
    }

    fn temporal(&self, line: &str) -> Command {
        let mut command = self.aimed(Command::new("temporal"));
        command.args(line.split(' ')).current_dir(self.sandbox.path(".")).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// At this server, whatever the caller's own settings are.
    fn aimed(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TEMPORAL_")) {
            command.env_remove(name);
        }
        command.env("TEMPORAL_CONFIG_FILE", self.sandbox.path("absent.toml"));
        command.env("TEMPORAL_ADDRESS", self.address());
        command
    }
}
