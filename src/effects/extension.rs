//! Runs an `extension.process`: a handshake, which changes nothing, and then the call in a process of its own.

use super::kill::Kill;
use super::process::{CommandToRun, Custody, LogPaths};
use super::site::Site;
use crate::run::{Answer, Ending, Failure, Invocation};
use crate::workflow::schema::FailureKind;
use crate::workflow::{Extension, TextOr};

pub async fn run(
    command: CommandToRun<'_>,
    extension: &Extension,
    site: &Site,
    custody: Custody<'_>,
    logs: &LogPaths,
    kill: Kill,
) -> Ending {
    let started_with = |flag: &str, stdin: Option<String>| {
        let mut invocation = Invocation { stdin, ..command.invocation.clone() };
        if let TextOr::Other(words) = &mut invocation.program {
            words.push(flag.to_owned());
        }
        invocation
    };
    let broken = |what: &str, why: String| Failure::new(FailureKind::Validation, format!("its {what} {why}"));

    let handshake = CommandToRun { invocation: &started_with(Extension::HANDSHAKE, None), ..command };
    let greeting = handshake.run_unlogged(site, Custody::Probe, kill.clone()).await;
    if let Some(failure) = greeting.failure() {
        return Ending::Failed(Failure { message: format!("its handshake failed: {failure}"), ..failure });
    }
    if let Err(why) = printed(&greeting).and_then(|text| extension.check_handshake(text)) {
        return Ending::Failed(broken("handshake", why));
    }

    // The idempotency key is the call's id, since that lasts through a repair.
    let id = command.idempotency_key;
    let request = Extension::request(id, command.invocation.stdin.as_deref().unwrap_or("{}"));
    let call = CommandToRun { invocation: &started_with(Extension::INVOKE, Some(request)), ..command };
    let ending = call.run(site, custody, logs, kill).await;
    match printed(&ending).and_then(|text| extension.check_reply(id, text)) {
        // It may have acted before it gave a reply that is no good.
        Err(why) if ending.failure().is_none() => Ending::Unknown(broken("reply", why)),
        _ => ending,
    }
}

fn printed(ending: &Ending) -> Result<&str, String> {
    match ending {
        Ending::Answered(Answer::Exited(exited)) if exited.stdout.cut_from.is_none() => Ok(&exited.stdout.text),
        _ => Err("is longer than its action's output limit".to_owned()),
    }
}
