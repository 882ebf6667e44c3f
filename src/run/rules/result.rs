//! A task's output contract, which holds alike for what a command printed and what an operator vouches for.

use std::sync::LazyLock;

use serde_json::json;

use super::compute::action_output;
use crate::run::facts::{BlobReader, Exited, Failure, Flaw, Output};
use crate::workflow::schema::{FailureKind, OutputFormat};
use crate::workflow::{Command, Peer, Task, contract, spelling};

/// The output of a command that exited 0.
pub fn command_output(command: &Command, exited: &Exited, blobs: &dyn BlobReader) -> Result<Output, Failure> {
    let Exited { exit_code, stdout, stderr, .. } = exited;
    if command.http.is_some() {
        return Ok(reply_output(exited, blobs));
    }
    if command.output == Some(OutputFormat::Json) {
        let peer = command.peer();
        if peer.is_some() && stdout.size() == 0 {
            let message = "it gives JSON, and none is on record; give what the call returned, or else `null`";
            return Err(Failure::new(FailureKind::Validation, message));
        }
        let parse = || {
            let printed = spelling::parse(stdout.read(blobs).text.trim_start_matches('\u{feff}')).map_err(not_json)?;
            match peer {
                Some(peer) => peer.output_in(printed).map_err(|why| format!("its result {why}")),
                None => Ok(printed),
            }
        };
        let parsed = match (stdout.flaw(), stdout.blob()) {
            (Some(Flaw::Cut(size)), _) => {
                Err(format!("it printed {size} bytes, too many for `output: json`; write a file"))
            }
            (Some(Flaw::NotUtf8), _) => Err(not_json(Flaw::NotUtf8)),
            (Some(flaw @ Flaw::Unfinished), _) => Err(format!("{} ({})", not_json(&flaw), flaw.hint())),
            (Some(flaw), _) => parse().map(|it| Output::masked(&it, &flaw)).map_err(|why| format!("{why}; {flaw}")),
            (None, Some(blob)) if !matches!(peer, Some(Peer::Extension(_) | Peer::A2a(_))) => {
                blobs.json(blob).map(|_| Output::Json(blob)).map_err(not_json)
            }
            (None, _) => parse().map(Output::from),
        };
        return parsed
            .map_err(|message| Failure::new(FailureKind::Validation, message).with_stderr(&stderr.read(blobs).text));
    }
    let mut fields = json!({ "exitCode": exit_code });
    for (key, size) in [("stdoutCutFromBytes", stdout.cut_from), ("stderrCutFromBytes", stderr.cut_from)] {
        if let Some(size) = size {
            fields[key] = size.into();
        }
    }
    if let Some(most) = command.action {
        if stdout.size() > most.stdout || stderr.size() > most.stderr || stdout.size() + stderr.size() > most.combined {
            return Err(Failure::new(FailureKind::Limit, "it printed more than its action's output limit"));
        }
        fields = action_output(true, fields);
    }
    // Most items of a wide fan-out print nothing, and an object for each would be an eighth of the run's memory.
    static SILENT: LazyLock<Output> = LazyLock::new(|| json!({ "exitCode": 0, "stdout": "", "stderr": "" }).into());
    let output = Output::with(fields, [("stdout", stdout.as_output()), ("stderr", stderr.as_output())]);
    Ok(if output == *SILENT { SILENT.clone() } else { output })
}

/// A request that only a probe or a person has confirmed has no status, and its body is what they gave.
fn reply_output(Exited { head, stdout: body, .. }: &Exited, blobs: &dyn BlobReader) -> Output {
    let headers = json!(head.as_ref().map(|head| head.headers.clone()).unwrap_or_default());
    let is_json = headers["content-type"].as_str().is_none_or(|kind| kind.to_lowercase().contains("json"));
    let parsed = || spelling::parse(body.read(blobs).text.trim_start_matches('\u{feff}')).ok();
    let parsed = match (body.flaw(), body.blob()) {
        _ if !is_json => None,
        (Some(flaw @ Flaw::Masked(_)), _) => parsed().map(|it| Output::masked(&it, &flaw)),
        (Some(_), _) => None,
        (None, Some(blob)) => blobs.json(blob).ok().map(|_| Output::Json(blob)),
        (None, None) => parsed().map(Output::from),
    };
    let parts = [
        ("headers", Output::masked(&headers, &Flaw::masked_by_any())),
        ("body", parsed.unwrap_or_else(|| body.as_output())),
    ];
    Output::with(json!({ "status": head.as_ref().map(|head| head.status) }), parts)
}

fn not_json(why: impl std::fmt::Display) -> String {
    format!("it has `output: json`, but what it printed is not JSON: {why}")
}

pub fn check_output(task: &Task, output: &Output, blobs: &dyn BlobReader) -> Result<(), Failure> {
    let Some(schema) = &task.output_schema else { return Ok(()) };
    contract::satisfies(schema, &*output.read(blobs)?)
        .map_err(|why| Failure::new(FailureKind::Validation, format!("the output breaks its schema: {why}")))
}
