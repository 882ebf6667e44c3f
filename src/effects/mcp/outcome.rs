//! What an MCP server's answer, or the lack of one, says about a call.

use std::error::Error;
use std::iter;

use rmcp::ServiceError;
use rmcp::model::{CallToolResponse, CallToolResult};
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};

use super::Caller;
use crate::effects::http;
use crate::effects::redact::Redactor;
use crate::run::{Answer, Captured, Ending, Exited, Failure, Flaw, MASK};
use crate::workflow::schema::FailureKind;

type HttpError = StreamableHttpError<reqwest::Error>;

pub fn of_call(answer: Result<CallToolResponse, ServiceError>, caller: Caller<'_>, redactor: &Redactor) -> Ending {
    let reported = |message: &str| match caller {
        Caller::Agent => Ending::Answered(Answer::Tool(Err(redactor.text(message)))),
        Caller::Step { .. } => Ending::Answered(Answer::Exited(Exited {
            exit_code: 1,
            stderr: redactor.captured(message),
            ..Exited::default()
        })),
    };
    match answer {
        Ok(CallToolResponse::Complete(mut result)) => {
            let (structured, text) = (result.structured_content.take().filter(|it| !it.is_null()), words(&result));
            match (result.is_error == Some(true), structured) {
                (true, None) if text.is_empty() => reported("the tool reported an error, and did not say which"),
                (true, Some(value)) if text.is_empty() => reported(&value.to_string()),
                (true, _) => reported(&text),
                (false, value) if caller != Caller::Agent => {
                    // A secret is masked before the value is escaped once more, which would hide it.
                    let text = redactor.value(value.unwrap_or_else(|| json!(result.content))).to_string();
                    let altered = text.contains(MASK).then(|| Flaw::masked_by_any().into());
                    let stdout = Captured { altered, ..text.into() };
                    Ending::Answered(Answer::Exited(Exited { stdout, ..Exited::default() }))
                }
                (false, value) => {
                    Ending::Answered(Answer::Tool(Ok(redactor.value(value.unwrap_or(Value::String(text))))))
                }
            }
        }
        // It may have done part of its work before it asked, as a tool that reports an error may.
        Ok(CallToolResponse::InputRequired(_)) => {
            reported("the tool stopped to ask for more input, which omatui cannot give it")
        }
        Ok(_) => Ending::Unknown(Failure::new(
            FailureKind::Provider,
            "the MCP server took the call as a task for later, which omatui cannot follow",
        )),
        // No error code proves that nothing ran: some servers say "invalid params" of their own tool's result.
        Err(ServiceError::McpError(error)) => reported(&error.message),
        Err(error) if http_error(&error).is_some_and(never_ran) => {
            Ending::Failed(failure("the call did not reach the MCP tool", &error, redactor))
        }
        Err(error) => Ending::Unknown(failure("the MCP server was sent the call and gave no result", &error, redactor)),
    }
}

/// The client has a status of this kind only in its words.
fn is_redirect(error: &HttpError) -> bool {
    matches!(error, HttpError::UnexpectedServerResponse(said) if said.starts_with("HTTP 30"))
}

/// Whether the connection was never made, or the server turned the request away at its door.
fn never_ran(error: &HttpError) -> bool {
    match error {
        HttpError::Client(error) => error.is_connect() || error.is_builder(),
        HttpError::HttpStatus(error) => error.status == 429,
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) | HttpError::SessionExpired => true,
        _ => false,
    }
}

pub fn failure(what: &str, error: &(dyn Error + 'static), redactor: &Redactor) -> Failure {
    let (kind, why) = match http_error(error) {
        Some(HttpError::Client(error)) => (FailureKind::Network, http::cause(error)),
        Some(error) if is_redirect(error) => (
            FailureKind::Provider,
            "it answered with a redirect, which is not followed; try its `url` with or without a final slash"
                .to_owned(),
        ),
        Some(HttpError::HttpStatus(error)) => (http::status_kind(error.status), error.to_string()),
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
            (FailureKind::Provider, "it refused the credentials; check the server's `headers`".to_owned())
        }
        Some(other) => (FailureKind::Network, other.to_string()),
        None => (FailureKind::Network, http::cause(error)),
    };
    Failure::new(kind, redactor.text(&format!("{what}: {why}")))
}

fn http_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a HttpError> {
    // A failed handshake does not give its transport's error as a source.
    let start: &(dyn Error + 'static) = match error.downcast_ref() {
        Some(ClientInitializeError::TransportError { error, .. }) => error,
        _ => error,
    };
    iter::successors(Some(start), |&error| error.source()).find_map(|error| error.downcast_ref())
}

/// A result's text. A model is given text alone, so an image or a sound is only named.
fn words(result: &CallToolResult) -> String {
    let blocks = result.content.iter().map(|block| json!(block)).map(|block| {
        let text = block["text"].as_str().or(block["resource"]["text"].as_str()).or(block["uri"].as_str());
        text.map_or_else(|| format!("[{}]", block["type"].as_str().unwrap_or_default()), str::to_owned)
    });
    blocks.collect::<Vec<_>>().join("\n")
}
