//! A task's output contract, which holds alike for what a command printed and what an operator vouches for.

use serde_json::{Value, json};

use super::compute::action_output;
use crate::run::facts::{Answer, BlobReader, Call, Effect, Exited, Failure, JournalPart, Output};
use crate::run::state::RunState;
use crate::workflow::schema::{FailureKind, OutputFormat};
use crate::workflow::template::as_text;
use crate::workflow::{Command, Task, Work, contract};

/// The output of a command that exited 0.
pub fn command_output(command: &Command, exited: &Exited, blobs: &dyn BlobReader) -> Result<Output, Failure> {
    let Exited { exit_code, stdout, stderr, .. } = exited;
    if command.output == Some(OutputFormat::Json) {
        let parsed = match (stdout.cut_from, stdout.blob()) {
            (Some(size), _) => Err(format!("it printed {size} bytes, too many for `output: json`; write a file")),
            (None, Some(blob)) => blobs.json(blob).map(|_| Output::Json(blob)).map_err(not_json),
            (None, None) => serde_json::from_str::<Value>(stdout.text.trim_start_matches('\u{feff}'))
                .map(Output::from)
                .map_err(not_json),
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
    Ok(Output::with(fields, [("stdout", stdout.as_output()), ("stderr", stderr.as_output())]))
}

fn not_json(why: impl std::fmt::Display) -> String {
    format!("it has `output: json`, but what it printed is not JSON: {why}")
}

pub fn check_output(task: &Task, output: &Output, blobs: &dyn BlobReader) -> Result<(), Failure> {
    let Some(schema) = &task.output_schema else { return Ok(()) };
    contract::satisfies(schema, &*output.read(blobs)?)
        .map_err(|why| Failure::new(FailureKind::Validation, format!("the output breaks its schema: {why}")))
}

/// The output that an operator's result stands for, if it satisfies the task's contract.
pub fn supplied_output(state: &RunState, task: &Task, result: &Value) -> Result<Output, String> {
    let (plan, blobs) = (&state.plan, &*state.blobs);
    let output = match &task.work {
        Work::Command(command) => {
            command_output(command, &exited(command, result)?, blobs).map_err(|why| why.message)?
        }
        Work::Agent(ask) => {
            let agent = ask.agent.as_ref().and_then(|name| plan.agents.get(name));
            match (agent.and_then(|agent| agent.structured_output.as_ref()), result) {
                (Some(schema), _) => contract::satisfies(schema, result).map(|()| result.clone().into())?,
                (None, Value::String(text)) if task.output_schema.is_none() => json!({ "text": text }).into(),
                (None, _) => result.clone().into(),
            }
        }
        _ => result.clone().into(),
    };
    check_output(task, &output, blobs).map_err(|why| why.message)?;
    Ok(output)
}

/// What an effect is taken to have answered, by an `applied` verdict. With no result, a command's own output stands.
pub fn vouched_answer(
    state: &RunState,
    effect: &Effect,
    result: Option<&Value>,
    captured: Exited,
) -> Result<Answer, String> {
    let task = &state.plan.tasks[effect.request.task];
    let captured = Exited { exit_code: 0, ..captured };
    match (&effect.request.call, &task.work, effect.request.part) {
        (Call::Command(_), Work::Command(command), JournalPart::Attempt(_)) => {
            let exited = result.map_or(Ok(captured), |result| exited(command, result))?;
            let output = command_output(command, &exited, &*state.blobs).map_err(|why| why.message)?;
            check_output(task, &output, &*state.blobs).map_err(|why| why.message)?;
            Ok(Answer::Exited(exited))
        }
        (Call::Command(_), ..) => {
            let said = result.map(|result| Exited { stdout: as_text(result).into(), ..Exited::default() });
            Ok(Answer::Exited(said.unwrap_or(captured)))
        }
        (Call::Mcp(_), ..) => Ok(Answer::Tool(Ok(result.cloned().unwrap_or_else(|| "done".into())))),
        _ => Ok(Answer::Text(None)),
    }
}

/// The run of a command that would have given `result`.
pub fn exited(command: &Command, result: &Value) -> Result<Exited, String> {
    let text = |key: &str| result[key].as_str().unwrap_or_default().to_owned();
    let (stdout, stderr) = match result {
        _ if command.output == Some(OutputFormat::Json) => (result.to_string(), String::new()),
        Value::String(stdout) => (stdout.clone(), String::new()),
        Value::Null => Default::default(),
        _ => {
            let text_field = json!({ "type": "string" });
            let fields = json!({
                "exitCode": { "const": 0 }, "stdout": text_field, "stderr": text_field, "status": true, "changed": true,
            });
            contract::satisfies(
                &json!({ "type": "object", "properties": fields, "additionalProperties": false }),
                result,
            )
            .map_err(|why| format!("a command's result is {{exitCode, stdout, stderr}}: {why}"))?;
            (text("stdout"), text("stderr"))
        }
    };
    Ok(Exited { stdout: stdout.into(), stderr: stderr.into(), ..Exited::default() })
}
