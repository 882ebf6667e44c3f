//! Consensus: judges are asked in turn whether an answer stands.

use super::conversation::{AgentAnswer, Conversation, json_in};
use super::journal::Halt;
use crate::run::facts::Failure;
use crate::workflow::Ask;
use crate::workflow::schema::{Dissent, FailureKind, Verify, VerifyMode};

const LENSES: [&str; 4] = [
    "whether it is correct",
    "whether it is complete",
    "edge cases and ways that it fails",
    "whether its claims are supported",
];

/// The assignee's answer to a task, once any judges have had their say.
pub fn verified_answer<'a>(
    conversation: &mut Conversation<'a>,
    ask: &'a Ask,
    prompt: &str,
) -> Result<AgentAnswer, Halt> {
    let (state, task) = (conversation.journal().state, conversation.journal().task);
    let assignee = state.assignee(task).unwrap_or_default();
    let mut thread = conversation.thread(assignee)?;
    (thread.requires, thread.remarks) = (ask.requires.as_ref(), &state.task(task).remarks);
    let structured = state.plan.agents.get(assignee).and_then(|agent| agent.structured_output.as_ref());
    thread.schema = structured.or(state.plan.tasks[task].output_schema.as_deref().filter(|_| !ask.is_plain));
    let mut answer = conversation.ask(&mut thread, prompt.to_owned())?;
    let Some(verify) = &ask.verify else { return Ok(answer) };

    for round in 1.. {
        let Some(critiques) = dissent(conversation, verify, prompt, &answer.text)? else { break };
        match verify.on_dissent {
            Dissent::Keep => break,
            Dissent::Revise if round < verify.rounds() => {
                let request = format!("Your answer was challenged:\n{critiques}\n\nGive your revised answer in full.");
                conversation.revise();
                answer = conversation.ask(&mut thread, request)?;
            }
            Dissent::Revise | Dissent::Reject => {
                let message = format!("the judges rejected the answer: {}", critiques.replace('\n', " "));
                return Err(Failure::new(FailureKind::VerificationRejected, message).into());
            }
        }
    }
    Ok(answer)
}

/// The critiques, unless a quorum accepts. A verdict that cannot be read is dissent.
fn dissent(
    conversation: &mut Conversation<'_>,
    verify: &Verify,
    task: &str,
    answer: &str,
) -> Result<Option<String>, Halt> {
    let (mut accepted, mut critiques) = (0, Vec::new());
    for (judge, lens) in verify.judges.iter().zip(LENSES.iter().cycle()) {
        let stance = match verify.mode {
            _ if let Some(prompt) = &verify.judge_prompt => prompt.clone(),
            VerifyMode::Refute => {
                "Be sceptical: try to refute this answer, and accept it only if you cannot.".to_owned()
            }
            VerifyMode::Lens => format!("Judge this answer from one angle only: {lens}."),
        };
        let form = r#"Reply with only JSON: {"accept": true or false, "critique": "why"}"#;
        let mut thread = conversation.thread(judge)?;
        let said =
            conversation.ask(&mut thread, format!("{stance}\n\n## Task\n{task}\n\n## Answer\n{answer}\n\n{form}"))?;
        let verdict = json_in(&said.text).unwrap_or_default();
        match verdict["accept"].as_bool() {
            Some(true) => accepted += 1,
            Some(false) => {
                critiques.push(format!("- {judge}: {}", verdict["critique"].as_str().unwrap_or("no reason given")))
            }
            None => critiques.push(format!("- {judge}: gave no readable verdict")),
        }
        if accepted >= verify.quorum() {
            return Ok(None);
        }
    }
    Ok(Some(critiques.join("\n")))
}
