//! Turns a goal into a workflow file. The coordinator's work is a run like any other, with its transcript and budget.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::error::Result;
use super::launch::Launch;
use super::owned::Owned;
use super::store::Store;
use crate::run::{Refusal, RunState};
use crate::workflow;
use crate::workflow::schema::{Agent, MemoryScope, Payload, Requires, TaskSpec};
use crate::workflow::{Ask, Given, Plan, Slugs, Source, Task, Work, template};

/// The agent that plans, if the team has one of this name. Otherwise the first agent's model does.
const COORDINATOR: &str = "coordinator";

const INSTRUCTIONS: &str = "You coordinate a team of agents. Break the goal into a few tasks. Give each task a short \
    title, a description that is enough to do it by, the name of the agent best suited to it, and under dependsOn the \
    titles of the tasks whose results it needs. Tasks that do not depend on one another run at the same time.";

pub struct Coordination {
    team: PathBuf,
    roster: Vec<String>,
    strict: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProposedTask {
    title: String,
    description: String,
    assignee: Option<String>,
    #[serde(default)]
    depends_on: Vec<String>,
    requires: Option<Box<Requires>>,
}

impl Store {
    /// The coordinator's run, and what turns its answer into a workflow.
    pub fn coordinate(&self, goal: &str, team: &Path) -> Result<(Owned, Coordination)> {
        let loaded = workflow::load_team(team)?;
        let agents = &loaded.plan.agents;
        let lead = agents.get(COORDINATOR).or_else(|| agents.values().find(|agent| agent.backend.is_none()));
        let lead = lead.ok_or_else(|| {
            Refusal::input("no_coordinator", "no agent of this team has a model", "add an agent named `coordinator`")
        })?;
        let own = agents.get(COORDINATOR).and_then(|agent| agent.instructions.as_deref()).unwrap_or_default();
        let instructions = Some(format!("{INSTRUCTIONS}\n\n{own}"));
        let coordinator = Agent { instructions, tools: None, structured_output: Some(schema()), ..lead.clone() };
        let roster: Value = agents
            .iter()
            .map(|(name, agent)| json!({ "name": name, "description": agent.description, "capabilities": agent.capabilities, "tools": agent.tools }))
            .collect();
        let prompt = template::escape(&format!("## Goal\n{goal}\n\n## Team\n{roster}")).into();
        let (agent, memory_scope) = (Some(COORDINATOR.to_owned()), MemoryScope::default());
        let ask =
            Ask { agent, prompt, requires: None, payload: Payload::None, memory_scope, verify: None, is_plain: false };
        let strict = loaded.plan.scheduling.strict_assignees != Some(false);
        let coordination = Coordination { team: team.to_owned(), roster: agents.keys().cloned().collect(), strict };

        let mut plan = Plan { name: format!("plan for {}", loaded.plan.name), ..loaded.plan.without_tasks() };
        plan.agents.insert(COORDINATOR.to_owned(), coordinator);
        plan.tasks.push(Task::new("coordinate".into(), Work::Agent(Box::new(ask))));
        let header = self.new_header(loaded.file, loaded.workspace);
        Ok((self.launch(Launch::afresh(self.command("plan"), header, Arc::new(plan)))?, coordination))
    }
}

fn schema() -> Value {
    let (text, texts) = (json!({ "type": "string" }), json!({ "type": "array", "items": { "type": "string" } }));
    let requires = json!({ "type": "object", "properties": { "requiredTools": texts, "requiredCapabilities": texts } });
    let task = json!({
        "type": "object",
        "required": ["title", "description"],
        "properties": { "title": text, "description": text, "assignee": text, "dependsOn": texts, "requires": requires },
    });
    json!({ "type": "object", "required": ["tasks"], "properties": { "tasks": { "type": "array", "minItems": 1, "items": task } } })
}

impl Coordination {
    /// The checked text of the workflow that the coordinator's run proposed, as it would be at `path`, and any warnings.
    pub fn workflow(&self, run: &RunState, path: &Path) -> Result<(String, Vec<String>)> {
        let unusable = |why: String| {
            Refusal::input("invalid_plan", format!("the coordinator's plan is unusable: {why}"), "plan again")
        };
        let proposed = Vec::<ProposedTask>::deserialize(&run.shown(&run.output)["coordinate"]["tasks"])
            .map_err(|error| unusable(error.to_string()))?;
        let (mut slugs, mut ids) = (Slugs::default(), HashMap::new());
        for ProposedTask { title, .. } in &proposed {
            if ids.insert(title.clone(), slugs.for_title(title)).is_some() {
                return Err(unusable(format!("two tasks have the title `{title}`")).into());
            }
        }
        let id_of = |title: &String| {
            ids.get(title).cloned().ok_or_else(|| unusable(format!("a task depends on `{title}`, which is no task")))
        };
        let mut warnings = Vec::new();
        let mut tasks = Vec::new();
        for task in proposed {
            let stranger = task.assignee.as_ref().filter(|name| !self.roster.contains(name));
            let objection = stranger
                .map(|name| format!("INVALID_ASSIGNEE: `{}` is given to `{name}`, who is not in the team", task.title));
            if let Some(message) = objection.clone().filter(|_| self.strict) {
                return Err(
                    Refusal::input("INVALID_ASSIGNEE", message, "plan again, or set `strictAssignees: false`").into()
                );
            }
            tasks.push(TaskSpec {
                id: id_of(&task.title)?,
                needs: task.depends_on.iter().map(id_of).collect::<std::result::Result<_, _>>()?,
                // A model's words are data, in a file as anywhere else.
                prompt: Some(template::escape(&task.description)),
                agent: task.assignee.filter(|_| objection.is_none()),
                requires: task.requires,
                title: Some(task.title),
                ..TaskSpec::default()
            });
            warnings.extend(objection);
        }
        let text = workflow::with_tasks(&self.team, &tasks)?;
        workflow::load_source(Source { path: path.to_owned(), text: text.clone() }, &Given::default())?;
        Ok((text, warnings))
    }
}
