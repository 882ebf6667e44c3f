//! One turn of an agent that speaks the Agent Client Protocol: one process, one session and one prompt.

mod connection;
mod updates;

use std::io::Write;
use std::process::Stdio;

use rustix::process::Pid;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use self::connection::{Connection, Halt};
use super::kill::Kill;
use super::process::{CommandToRun, Family, GroupJournal, Log, LogPaths, spawn};
use super::site::Site;
use super::tail;
use crate::run::{AcpTurn, AgentWord, Answer, Ending, Exited, Failure};
use crate::workflow::schema::FailureKind;

const PROTOCOL_VERSION: u32 = 1;

/// How a call that is under way talks with the run's owner.
pub struct Liaison {
    pub tell: Box<dyn Fn(AgentWord) + Send + Sync>,
    /// Whether each request for permission is granted.
    pub answers: UnboundedReceiver<bool>,
}

pub struct Surroundings<'a> {
    pub site: &'a Site,
    pub journal: &'a GroupJournal,
    pub logs: &'a LogPaths,
    pub liaison: Liaison,
}

/// The transcript goes to the log of standard error, and the agent's last message is the output.
pub async fn run(job: CommandToRun<'_>, turn: &AcpTurn, around: Surroundings<'_>, kill: Kill) -> Ending {
    let Surroundings { site, journal, logs, liaison } = around;
    let started = job.prepare(site, logs).and_then(|(mut command, redactor)| {
        let folder = site.resolve(command.as_std().get_current_dir().unwrap_or(&site.workspace)).unwrap_or_default();
        Ok((spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?, redactor, folder))
    });
    let (mut child, redactor, folder) = match started {
        Ok(started) => started,
        Err(failure) => return Ending::Failed(failure),
    };
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a child has a pid until reaped");
    journal.record(job.effect.number, group);
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), stderr) = pipes.expect("all three were piped");
    let stderr = tail::follow(stderr, redactor.clone());
    let transcript = updates::Transcript::new(redactor.clone(), Log::at(&logs.stderr));
    let seconds = job.invocation.timeout_seconds;
    let mut agent = Connection::new((stdin, stdout), transcript, turn.permission, liaison, seconds, kill);

    let prompt = job.invocation.stdin.as_deref().unwrap_or_default().trim_end();
    let talk = async {
        let (session, news) = open_session(&mut agent, turn, &folder.to_string_lossy()).await?;
        let was_cut_off = turn.resumes.as_ref().is_some_and(|(_, news)| news.starts_with(AcpTurn::CUT_OFF));
        let whole = format!("{}{prompt}", if was_cut_off { AcpTurn::CUT_OFF } else { "" });
        Ok(agent.prompt(&session, news.unwrap_or(&whole)).await)
    };
    // What it has left running may keep its output open for ever.
    let death = async {
        let _ = child.wait().await;
        tokio::time::sleep(connection::GRACE).await;
    };
    let ended = tokio::select! { ended = talk => Some(ended), () = death => None };
    let ended = ended.unwrap_or(if agent.is_prompted { Ok(Err(Halt::Gone)) } else { Err(Halt::Gone) });
    let mut transcript = agent.hang_up();
    let _ = tokio::time::timeout(connection::GRACE, child.wait()).await;
    let family = Family { group: child.id().map(|_| group), bearing: Some(job.effect.clone()) };
    let _ = tokio::task::spawn_blocking(move || while family.end().is_err() {}).await;
    let _ = child.wait().await;

    let stderr = stderr.end().await;
    let failure = |halt: Halt| halt.failure(&redactor, &stderr);
    let exit_code = match ended {
        Ok(Ok(())) => 0,
        Ok(Err(Halt::Refused(why))) => {
            transcript.line(&why);
            1
        }
        Ok(Err(halt)) => {
            transcript.finish();
            return Ending::Unknown(failure(halt));
        }
        Err(halt) => return Ending::Failed(failure(halt)),
    };
    let (answer, log) = (transcript.finish(), Log::at(&logs.stdout));
    let mut log = redactor.stream(log);
    let kept = log.write_all(answer.as_bytes()).and_then(|()| log.flush());
    match kept.and_then(|()| logs.captured(job.invocation.capture_limit())) {
        Ok((_, stderr)) => {
            let stdout = redactor.captured(&answer);
            Ending::Answered(Answer::Exited(Exited { exit_code, stdout, stderr, ..Exited::default() }))
        }
        Err(error) => {
            Ending::Unknown(Failure::new(FailureKind::Io, format!("what it said could not be kept: {error}")))
        }
    }
}

/// Gives the session, and what to tell it if it is one that has had the rest of the conversation.
async fn open_session<'a>(
    agent: &mut Connection,
    turn: &'a AcpTurn,
    folder: &str,
) -> Result<(String, Option<&'a str>), Halt> {
    let omatui = json!({ "name": "omatui", "version": env!("CARGO_PKG_VERSION") });
    let greeting = json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": omatui });
    let about = agent.call("initialize", greeting).await?;
    if about["protocolVersion"] != PROTOCOL_VERSION {
        let theirs = &about["protocolVersion"];
        return Err(Halt::Refused(format!(
            "it speaks version {theirs} of the protocol, and omatui speaks {PROTOCOL_VERSION}"
        )));
    }
    if let Some((session, news)) = turn.resumes.as_ref().filter(|_| about["agentCapabilities"]["loadSession"] == true) {
        match agent.call("session/load", json!({ "sessionId": session, "cwd": folder, "mcpServers": [] })).await {
            Ok(_) => return Ok((session.clone(), Some(news))),
            Err(Halt::Refused(why)) => {
                agent.transcript.line(&format!("its session could not be loaded, so it starts anew: {why}"))
            }
            Err(halt) => return Err(halt),
        }
    }
    let opened = agent.call("session/new", json!({ "cwd": folder, "mcpServers": [] })).await?;
    let session = opened["sessionId"].as_str().ok_or_else(|| Halt::Refused("it opened no session".to_owned()))?;
    Ok((session.to_owned(), None))
}
