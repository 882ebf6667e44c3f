//! A result that an operator vouches for, and what a task or a call is then taken to have given.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::result::{check_output, command_output};
use crate::run::ReplyHead;
use crate::run::facts::{Answer, Call, Captured, Effect, EffectNo, Exited, Flaw, JournalPart, MASK, Output, Request};
use crate::run::state::RunState;
use crate::workflow::schema::OutputFormat;
use crate::workflow::template::as_text;
use crate::workflow::{Command, Diagnostics, Plan, Problem, Source, Task, Work, contract, output_contract, spelling};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Vouched {
    pub value: Value,
    /// Set if a secret was masked in it.
    pub masked: Option<Flaw>,
}

impl From<Value> for Vouched {
    fn from(value: Value) -> Self {
        Self { value, masked: None }
    }
}

impl Vouched {
    /// What a result file holds for `task`. Where the task gives text, that is the file's text, unless the file has
    /// the form of the task's output. With no task, it is for a call that gives text.
    pub fn for_task(source: &Source, task: Option<(&Plan, &Task)>) -> Result<Self, Diagnostics> {
        let keys: &[&str] = match task.map(|(plan, task)| (plan, task, &task.work)) {
            Some((.., Work::Command(it))) if it.output != Some(OutputFormat::Json) => &["exitCode", "stdout", "stderr"],
            Some((plan, task, Work::Agent(ask))) if ask.is_plain || output_contract(plan, task, None).is_none() => {
                &["text"]
            }
            Some(_) => return data(source).map(Self::from),
            None => &[],
        };
        let record = data(source).ok().filter(|value| keys.iter().any(|key| value.get(key).is_some()));
        Ok(record.unwrap_or_else(|| source.text.as_str().into()).into())
    }

    pub fn for_effect(source: &Source, state: &RunState, number: EffectNo) -> Result<Self, Diagnostics> {
        match state.effect(number).map(|effect| &effect.request) {
            Some(Request { task, part: JournalPart::Attempt(_), .. }) => {
                Self::for_task(source, Some((&state.plan, &state.plan.tasks[*task])))
            }
            _ => Self::for_task(source, None),
        }
    }

    fn output(&self, value: Value) -> Output {
        self.masked.as_ref().map_or_else(|| value.clone().into(), |flaw| Output::masked(&value, flaw))
    }

    fn printed(&self, text: String) -> Captured {
        Captured { altered: self.masked.clone().filter(|_| text.contains(MASK)).map(Box::new), ..text.into() }
    }
}

fn data(source: &Source) -> Result<Value, Diagnostics> {
    if source.text.trim().is_empty() {
        let problem =
            Problem::invalid("this file is empty, and the task gives JSON", "write its result, or else `null`");
        return Err(source.place(vec![problem]));
    }
    spelling::parse(&source.text).or_else(|_| source.data())
}

/// The output that an operator's result stands for, if it satisfies the task's contract.
pub fn supplied_output(state: &RunState, task: &Task, vouched: &Vouched) -> Result<Output, String> {
    let (plan, blobs, result) = (&state.plan, &*state.blobs, &vouched.value);
    let output = match &task.work {
        Work::Command(command) => {
            command_output(command, &exited(command, vouched)?, blobs).map_err(|why| why.message)?
        }
        Work::Agent(ask) => {
            let agent = ask.agent.as_ref().and_then(|name| plan.agents.get(name));
            match (agent.and_then(|agent| agent.structured_output.as_ref()), result) {
                (Some(schema), _) => contract::satisfies(schema, result).map(|()| vouched.output(result.clone()))?,
                (None, Value::String(text)) if ask.is_plain || task.output_schema.is_none() => {
                    vouched.output(json!({ "text": text }))
                }
                (None, _) => vouched.output(result.clone()),
            }
        }
        _ => vouched.output(result.clone()),
    };
    check_output(task, &output, blobs).map_err(|why| why.message)?;
    Ok(output)
}

/// What an effect is taken to have answered, by an `applied` verdict. With no result, a command's own output stands.
pub fn vouched_answer(
    state: &RunState,
    effect: &Effect,
    result: Option<&Vouched>,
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
            let said =
                result.map(|result| Exited { stdout: result.printed(as_text(&result.value)), ..Exited::default() });
            Ok(Answer::Exited(
                said.unwrap_or(Exited { is_unseen: effect.request.call.by_agent().is_some(), ..captured }),
            ))
        }
        (Call::Mcp(_), ..) => Ok(Answer::Tool(Ok(result.map_or_else(|| "done".into(), |it| it.value.clone())))),
        _ => Ok(Answer::Text(None)),
    }
}

/// The run of a command that would have given `result`.
pub fn exited(command: &Command, vouched: &Vouched) -> Result<Exited, String> {
    let result = &vouched.value;
    let text = |key: &str| result[key].as_str().unwrap_or_default().to_owned();
    if command.http.is_some()
        && let Ok(head) = ReplyHead::deserialize(result)
    {
        let body = result.get("body").map(as_text).unwrap_or_default();
        return Ok(Exited { head: Some(head.into()), stdout: vouched.printed(body), ..Exited::default() });
    }
    let (stdout, stderr) = match result {
        _ if command.output == Some(OutputFormat::Json) => (spelling::json(result), String::new()),
        Value::String(_) => (as_text(result), String::new()),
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
    Ok(Exited { stdout: vouched.printed(stdout), stderr: vouched.printed(stderr), ..Exited::default() })
}
