//! Calls to language models. A call is sent once, and its text goes to the effect's log as it arrives.

mod chat;
mod exchange;
mod fake;
mod gemini;
mod messages;
mod options;
mod responses;
mod wire;

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use self::chat::Chat;
use self::fake::Fake;
use self::gemini::Gemini;
use self::messages::Messages;
use self::responses::Responses;
use self::wire::Transcript;
use super::http;
use super::kill::Kill;
use super::process::Log;
use super::redact::{Masked, Redactor};
use super::site::Site;
use crate::effects::http::Clients;
use crate::run::{Answer, Ending, Failure, ModelCall, Reply};
use crate::workflow::schema::{FailureKind, ProviderKind};

#[derive(Default)]
pub(super) struct Models {
    clients: Clients,
    fake: Fake,
}

impl Models {
    /// Never `Unknown`: asking a model changes nothing, so a call that broke off has simply failed.
    pub async fn ask(&self, site: &Site, call: &ModelCall, log: &Path, mut kill: Kill) -> Ending {
        let result = tokio::select! {
            result = self.reply(site, call, log) => result,
            () = kill.requested() => Err(Failure::new(FailureKind::Cancelled, "the call was cancelled")),
        };
        match result {
            Ok(reply) => Ending::Answered(Answer::Reply(Box::new(reply.counted(call)))),
            Err(failure) => {
                let message = format!("{}/{}: {failure}", call.provider_name, call.model);
                Ending::Failed(Failure { message, ..failure })
            }
        }
    }

    async fn reply(&self, site: &Site, call: &ModelCall, log: &Path) -> Result<Reply, Failure> {
        let (headers, mut redactor) = http::reveal_headers(site, &call.provider.headers)?;
        let reveal = |secret| site.secret(&secret).inspect(|key| redactor.hide(key, &secret));
        let key = call.provider.credential().map(reveal).transpose()?;
        let key = key.as_deref().map(str::trim);

        let mut transcript = Transcript(redactor.stream(Log::at(log)));
        let conversation = async {
            let out = &mut transcript;
            match call.provider.kind {
                ProviderKind::Fake => self.fake.reply(call, out).await,
                ProviderKind::Openai | ProviderKind::AzureOpenai => {
                    self.clients.exchange::<Responses>(call, headers, key, out).await
                }
                ProviderKind::OpenaiCompatible => self.clients.exchange::<Chat>(call, headers, key, out).await,
                ProviderKind::Google => self.clients.exchange::<Gemini>(call, headers, key, out).await,
                ProviderKind::Anthropic => self.clients.exchange::<Messages>(call, headers, key, out).await,
            }
        };
        let limit = Duration::try_from_secs_f64(call.timeout_seconds).unwrap_or(Duration::MAX);
        let result = tokio::time::timeout(limit, conversation).await.unwrap_or_else(|_| {
            let message =
                format!("no whole reply in {} s; raise the `timeoutSeconds` that sets this", call.timeout_seconds);
            Err(Failure::new(FailureKind::Timeout, message))
        });
        let _ = transcript.0.flush();
        result.map(|reply| redact_reply(reply, &redactor)).map_err(|failure| redact_failure(failure, &redactor))
    }
}

fn redact_reply(mut reply: Reply, redactor: &Redactor) -> Reply {
    let of_calls = reply.tool_calls.iter_mut().flat_map(|call| [&mut call.id, &mut call.name, &mut call.arguments]);
    let mut masked = Masked::default();
    for text in of_calls.chain([&mut reply.text]).chain(&mut reply.commentary) {
        *text = redactor.text_noting(text, &mut masked);
    }
    reply.masked = masked.flaw();
    for item in reply.continuation.iter_mut().flat_map(|continuation| &mut continuation.items) {
        *item = redactor.value(item.take());
    }
    reply
}

/// Shortens only after redacting, since a key that was cut in two would not be found.
fn redact_failure(failure: Failure, redactor: &Redactor) -> Failure {
    const SHOWN_BYTES: usize = 600;
    let mut message = redactor.text(&failure.message).split_whitespace().collect::<Vec<_>>().join(" ");
    if message.len() > SHOWN_BYTES {
        message.replace_range(message.floor_char_boundary(SHOWN_BYTES).., "…");
    }
    Failure { message, ..failure }
}
