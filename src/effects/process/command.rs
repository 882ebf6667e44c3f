//! Runs one command from its start to its ending.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io};

use rustix::process::Pid;
use tokio::process::{Child, Command};

use super::group::Family;
use super::keeper::KeptLogs;
use super::logs::LogPaths;
use super::program::{command_for, command_for_bash, command_for_string, spawn};
use super::survivor::GroupJournal;
use super::table::{EFFECT_VARIABLE, PROBE_VARIABLE};
use crate::effects::Redactor;
use crate::effects::files::hide_credentials;
use crate::effects::kill::Kill;
use crate::effects::site::Site;
use crate::run::{Answer, EffectId, Ending, Exited, Failure, Invocation};
use crate::workflow::schema::FailureKind;
use crate::workflow::shell::Interpreter;
use crate::workflow::{TaskId, TextOr};

/// A command, and the names that it is told.
#[derive(Clone, Copy)]
pub struct CommandToRun<'a> {
    pub effect: &'a EffectId,
    pub task: &'a TaskId,
    pub idempotency_key: &'a str,
    pub invocation: &'a Invocation,
}

/// How far the responsibility for a command's processes goes.
#[derive(Clone, Copy)]
pub enum Custody<'a> {
    /// It is the effect itself, so every process that bears the effect's id is its own.
    Effect(&'a GroupJournal),
    /// The same, on a worker, which keeps no journal because nobody takes over from it.
    #[cfg(feature = "temporal")]
    Worker,
    /// A probe only borrows the id, and must not touch a survivor that bears it too.
    Probe,
}

impl CommandToRun<'_> {
    pub async fn run(self, site: &Site, custody: Custody<'_>, paths: &LogPaths, kill: Kill) -> Ending {
        if kill.is_requested() {
            return Ending::Failed(Failure::new(FailureKind::Cancelled, "cancelled before it started"));
        }
        let (child, logs) = match self.start(site, custody, paths) {
            Ok(started) => started,
            Err(failure) => return Ending::Failed(failure),
        };
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a child has a pid until reaped");
        let family = match custody {
            Custody::Effect(journal) => {
                journal.record(self.effect.number, group);
                Family { group: Some(group), bearing: Some(self.effect.clone()) }
            }
            #[cfg(feature = "temporal")]
            Custody::Worker => Family { group: Some(group), bearing: Some(self.effect.clone()) },
            Custody::Probe => Family { group: Some(group), bearing: None },
        };
        let exit = self.watch(child, family, kill).await;
        if matches!(&self.invocation.program, TextOr::Text(script) if script.starts_with("#!")) {
            let _ = fs::remove_file(paths.script());
        }
        let (limit, is_agents) = (self.invocation.capture_limit(), self.invocation.by_agent.is_some());
        let streams = logs
            .catch_up()
            .await
            .and_then(|files| if is_agents { paths.capture_ends(files, limit) } else { paths.capture(files, limit) });
        match (exit, streams) {
            (Ok(exit_code), Ok((stdout, stderr))) => {
                Ending::Answered(Answer::Exited(Exited { exit_code, stdout, stderr, ..Exited::default() }))
            }
            (Ok(code), Err(error)) => {
                let message = format!("exited {code}, but what it printed could not be kept: {error}");
                Ending::Unknown(Failure::new(FailureKind::Io, message))
            }
            (Err(failure), Ok((stdout, stderr))) if is_agents => {
                Ending::Unknown(failure.with_stderr(&(stdout.text + &stderr.text)))
            }
            (Err(failure), Ok((_, stderr))) => Ending::Unknown(failure.with_stderr(&stderr.text)),
            (Err(failure), Err(_)) => Ending::Unknown(failure),
        }
    }

    /// As `run`, when what it prints is wanted only in the result.
    pub async fn run_unlogged(self, site: &Site, custody: Custody<'_>, kill: Kill) -> Ending {
        match tempfile::tempdir() {
            Ok(scratch) => self.run(site, custody, &LogPaths::scratch(scratch.path()), kill).await,
            Err(error) => Ending::Failed(Failure::new(FailureKind::Io, format!("{error}; check TMPDIR"))),
        }
    }

    /// The process, all but for its input and output, and what hides the secrets that it may print.
    pub fn prepare(self, site: &Site, paths: &LogPaths) -> Result<(Command, Redactor), Failure> {
        let Invocation { program, shell, env, cwd, inherit, by_agent, .. } = self.invocation;
        let mut env = site.reveal(env)?;
        let cwd = cwd.as_ref().map_or_else(|| site.workspace.clone(), |cwd| site.workspace.join(cwd));
        if by_agent.is_some() {
            for folder in BTreeSet::from([&site.workspace, &cwd]) {
                hide_credentials(site, folder, &mut env.redactor);
            }
        }
        let mut command = match program {
            TextOr::Text(text) if by_agent.is_some() => command_for_bash(text, &cwd)?,
            TextOr::Text(text) => {
                command_for_string(Interpreter::of(shell.as_ref(), text), text, &cwd, &paths.script())?
            }
            TextOr::Other(words) => command_for(words, &cwd)?,
        };
        let mut from_file = site.file_variables()?;
        if let Some(names) = inherit {
            command.env_clear().envs(names.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
            from_file.retain(|name, _| names.contains(name));
        }
        command
            .envs(from_file)
            .env(
                "PWD",
                if self.invocation.cwd.is_some() { site.resolve(&cwd).unwrap_or(cwd.clone()) } else { cwd.clone() },
            )
            .envs(&env.values)
            .env("OMATUI_RUN_ID", self.effect.run.as_str())
            .env("OMATUI_TASK_ID", self.task.as_str())
            .env(EFFECT_VARIABLE, self.effect.to_string())
            .env("OMATUI_IDEMPOTENCY_KEY", self.idempotency_key);
        Ok((command, env.redactor))
    }

    fn start(self, site: &Site, custody: Custody<'_>, paths: &LogPaths) -> Result<(Child, KeptLogs), Failure> {
        let (mut command, redactor) = self.prepare(site, paths)?;
        if matches!(custody, Custody::Probe) {
            command.env(PROBE_VARIABLE, self.effect.to_string());
        }

        let unprepared = |error| Failure::new(FailureKind::Io, format!("cannot set up its input and output: {error}"));
        let stdin = self.invocation.stdin.as_deref().map_or(Ok(Stdio::null()), input).map_err(unprepared)?;
        let (logs, [stdout, stderr]) = KeptLogs::start(paths, redactor).map_err(unprepared)?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        Ok((spawn(&mut command)?, logs))
    }

    /// Waits for an exit code. After a timeout, a kill or a signal no process is left, so that a retry cannot
    /// overlap with one.
    async fn watch(self, mut child: Child, family: Family, mut kill: Kill) -> Result<i32, Failure> {
        let seconds = self.invocation.timeout_seconds.unwrap_or(f64::INFINITY);
        let timeout = async {
            match Duration::try_from_secs_f64(seconds) {
                Ok(limit) => tokio::time::sleep(limit).await,
                Err(_) => std::future::pending().await,
            }
        };
        let exit = tokio::select! {
            biased;
            status = child.wait() => exit_code(status),
            // If this process was stopped for a while, its timer may be heard of before an exit that came first.
            () = timeout => match child.try_wait().transpose() {
                Some(status) => exit_code(status),
                None => Err(Failure::new(FailureKind::Timeout, format!("timed out after {seconds} s"))),
            },
            () = kill.requested() => Err(Failure::new(FailureKind::Cancelled, "killed while it was running")),
        };
        if exit.as_ref().map_or(true, |code| Exited::BY_SIGNAL.contains(code) || *code == Exited::TIMED_OUT) {
            // A leader that is not yet reaped keeps the group's id from being reused meanwhile.
            let _ = tokio::task::spawn_blocking(move || while family.end().is_err() {}).await;
            let _ = child.wait().await;
        }
        exit
    }
}

/// A file with no name rather than a pipe, so that the command can read it all even if its owner dies.
fn input(text: &str) -> io::Result<Stdio> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

fn exit_code(status: io::Result<ExitStatus>) -> Result<i32, Failure> {
    let status = status.map_err(|error| Failure::new(FailureKind::Lost, format!("cannot wait for it: {error}")))?;
    status.code().ok_or_else(|| {
        let number = status.signal().unwrap_or_default();
        let name = signal_hook::low_level::signal_name(number).map_or_else(|| format!("signal {number}"), Into::into);
        Failure::new(FailureKind::Signal, format!("killed by {name}"))
    })
}
