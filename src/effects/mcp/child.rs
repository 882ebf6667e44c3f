//! The process behind a stdio server.

use std::collections::BTreeMap;
use std::env;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use tokio::process::{ChildStdin, ChildStdout};

use crate::effects::process::{Family, command_for, spawn, within};
use crate::effects::redact::Redactor;
use crate::effects::site::Site;
use crate::effects::tail::{self, Tail};
use crate::run::{Failure, SMALL_ENVIRONMENT};

pub struct ServerChild {
    process: ServerProcess,
    stderr: Tail,
}

/// Ends its group when dropped. The leader is reaped only then, so the group's id cannot have been reused.
struct ServerProcess {
    family: Family,
    _leader: tokio::process::Child,
}

impl ServerChild {
    pub fn start(
        site: &Site,
        words: &[String],
        env: &BTreeMap<String, String>,
        redactor: Redactor,
    ) -> Result<(Self, (ChildStdout, ChildStdin)), Failure> {
        let mut command = command_for(words, &site.workspace)?;
        command
            .env_clear()
            .envs(SMALL_ENVIRONMENT.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .envs(env);
        let mut leader = spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let pipes = leader.stdout.take().zip(leader.stdin.take()).zip(leader.stderr.take());
        let (transport, stderr) = pipes.expect("all three were piped");
        let family = Family { group: leader.id().and_then(|id| Pid::from_raw(id.cast_signed())), bearing: None };
        Ok((
            Self { process: ServerProcess { family, _leader: leader }, stderr: tail::follow(stderr, redactor) },
            transport,
        ))
    }

    pub fn group(&self) -> Option<Pid> {
        self.process.family.group
    }

    /// Gives it `patience` to exit by itself. Returns the last of its standard error, once nothing of it is left.
    pub async fn end(self, patience: Duration) -> String {
        let Self { process, stderr } = self;
        let end = move || {
            within(patience, || process.family.groups().is_ok_and(|left| left.is_empty()));
            drop(process);
        };
        let _ = tokio::task::spawn_blocking(end).await;
        stderr.end().await
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.family.end();
    }
}
