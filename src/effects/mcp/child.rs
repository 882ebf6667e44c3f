//! The process behind a stdio server.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use crate::effects::process::{Family, command_for, unstartable};
use crate::effects::redact::Redactor;
use crate::effects::site::Site;
use crate::run::Failure;

/// A server is someone else's program, so it gets no more of the environment than it needs to start.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
const TAIL_BYTES: usize = 8192;

pub struct ServerChild {
    process: ServerProcess,
    stderr: JoinHandle<String>,
}

/// Ends its group when dropped. The leader is reaped only then, so the group's id cannot have been reused.
struct ServerProcess {
    group: Option<Pid>,
    _leader: tokio::process::Child,
}

impl ServerChild {
    pub fn start(
        site: &Site,
        words: Vec<String>,
        env: &BTreeMap<String, String>,
        redactor: Redactor,
    ) -> Result<(Self, (ChildStdout, ChildStdin)), Failure> {
        let mut command = command_for(&words, &site.workspace)?;
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?)))).envs(env);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut leader =
            spawned.map_err(|error| unstartable(command.as_std().get_program().as_ref(), &site.workspace, &error))?;
        let pipes = leader.stdout.take().zip(leader.stdin.take()).zip(leader.stderr.take());
        let (transport, stderr) = pipes.expect("all three were piped");
        let process =
            ServerProcess { group: leader.id().and_then(|id| Pid::from_raw(id.cast_signed())), _leader: leader };
        Ok((Self { process, stderr: tokio::spawn(tail(stderr, redactor)) }, transport))
    }

    pub fn group(&self) -> Option<Pid> {
        self.process.group
    }

    /// Returns the last of its standard error, once nothing of it is left.
    pub async fn end(self) -> String {
        let _ = tokio::task::spawn_blocking(|| drop(self.process)).await;
        // A process that left the group may hold the pipe open for ever.
        tokio::time::timeout(Duration::from_secs(1), self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = Family { group: self.group, bearing: None }.end();
    }
}

async fn tail(mut stderr: ChildStderr, redactor: Redactor) -> String {
    let mut clean = redactor.stream(Tail(Vec::new()));
    let mut chunk = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        let _ = clean.write_all(&chunk[..count]);
    }
    let _ = clean.flush();
    String::from_utf8_lossy(&clean.sink.0).into_owned()
}

/// Keeps the end of what is written to it.
struct Tail(Vec<u8>);

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
