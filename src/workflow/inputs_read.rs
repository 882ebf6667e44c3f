//! Which inputs each task reads, by itself or through anything upstream of it. Two runs that agree on those are the
//! same job for that task.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::digest::Digest;
use super::document::TextOr;
use super::plan::Plan;
use super::schema::{Data, Env};
use super::spelling;
use super::task::{Task, TaskIx};
use super::template::{self, OPEN, Root};
use super::work::{Command, ToolKind, Work};

pub type InputNames = BTreeSet<String>;
pub type InputDigests = BTreeMap<String, Digest>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputsRead {
    /// The digest of each input's value.
    pub values: InputDigests,
    /// By task. Tasks that read the same inputs as a need of theirs share its set.
    names: Vec<Arc<InputNames>>,
}

impl InputsRead {
    pub fn of(plan: &Plan) -> Self {
        // `--input id=7` and a default of "7" reach a command alike.
        let digest = |value: &Value| spelling::text_of(value).map_or_else(|| Digest::of(value), Digest::of_bytes);
        let values = plan.inputs.iter().map(|(name, value)| (name.clone(), digest(value))).collect();
        let mut read = Self { values, names: Vec::new() };
        read.catch_up(plan);
        read
    }

    /// Takes in the tasks that were appended to the plan since.
    pub fn catch_up(&mut self, plan: &Plan) {
        let (nothing, mut by_text) = (Arc::<InputNames>::default(), HashMap::new());
        let by_every_command = Arc::new(of_env(&plan.env).flat_map(|text| named_in(text, &plan.inputs)).collect());
        for (_, task) in plan.tasks.iter().skip(self.names.len()) {
            let mut names = Arc::clone(&nothing);
            for need in &task.needs {
                unite(&mut names, &self.names[need.position()]);
            }
            if matches!(task.work, Work::Command(_) | Work::Agent(_)) {
                unite(&mut names, &by_every_command);
            }
            // A sub-workflow has inputs of its own, which reach its tasks through their needs.
            if task.namespace.is_none() && !plan.inputs.is_empty() {
                for text in templates(plan, task).into_iter().filter(|text| text.contains(OPEN)) {
                    unite(&mut names, by_text.entry(text).or_insert_with(|| Arc::new(named_in(text, &plan.inputs))));
                }
                if let Some(listed) = plan.listed_from.get(&task.id) {
                    Arc::make_mut(&mut names).extend(listed.iter().cloned());
                }
            }
            self.names.push(names);
        }
    }

    /// One item of a fan-out does not count as reading the whole list, so it is the same job in any list that has it.
    pub fn by(&self, task: TaskIx) -> &InputNames {
        &self.names[task.position()]
    }
}

fn unite(names: &mut Arc<InputNames>, more: &Arc<InputNames>) {
    if names.is_subset(more) {
        *names = Arc::clone(more);
    } else if !more.is_subset(names) {
        Arc::make_mut(names).extend(more.iter().cloned());
    }
}

/// The inputs that a template reads. One that takes `inputs` whole reads them all.
pub(super) fn named_in(text: &str, inputs: &Data) -> InputNames {
    let mut read = template::references(text).unwrap_or_default();
    read.retain(|reference| reference.root == Root::Inputs);
    inputs.keys().filter(|name| read.iter().any(|it| it.name().is_none_or(|it| it == *name))).cloned().collect()
}

/// Every template that bears on what a task does. Those of its probe and its undo step do not.
fn templates<'a>(plan: &'a Plan, task: &'a Task) -> Vec<&'a str> {
    let mut texts: Vec<&str> =
        task.when.iter().map(|when| &when.template).chain(&task.once_per).map(String::as_str).collect();
    let mut values: Vec<&Value> = task.vars.values().collect();
    match &task.work {
        Work::Command(command) => {
            texts.extend(of_command(command));
            values.extend(command.http.iter().flat_map(|http| http.query.values().chain(&http.json)));
            values.extend(command.exchange.iter().flat_map(|exchange| &exchange.input));
        }
        Work::Ask(ask) => texts.push(&ask.message),
        Work::Wait(wait) => texts.push(wait.text()),
        Work::Agent(ask) => values.push(&ask.prompt),
        Work::Builtin(_, with) | Work::Bind(with) => values.extend(with.values()),
        Work::Route(router) => texts.push(&router.select),
        Work::Loop(condition) => texts.push(&condition.template),
        Work::List(_) | Work::Gather | Work::Manual(_) => {}
    }
    for agent in plan.agents_of(task) {
        values.extend(agent.vars.values());
        texts.extend(agent.instructions.as_deref());
        if let Some(backend) = &agent.backend {
            texts.extend([&backend.command].into_iter().chain(&backend.args).map(String::as_str));
            texts.extend(of_env(&backend.env));
        }
        for tool in plan.tools_of(agent) {
            if let ToolKind::Command(command) = &tool.kind {
                texts.extend(of_command(command));
            }
        }
    }
    values.into_iter().for_each(|value| template::each_text(value, &mut |text| texts.push(text)));
    texts
}

fn of_command(command: &Command) -> impl Iterator<Item = &str> {
    let words = match &command.program {
        TextOr::Text(_) => &[][..],
        TextOr::Other(words) => words,
    };
    words.iter().map(String::as_str).chain(command.envs().flat_map(of_env)).chain(command.stdin.as_deref())
}

fn of_env(env: &Env) -> impl Iterator<Item = &str> {
    env.values().filter_map(|value| match value {
        TextOr::Text(text) => Some(text.as_str()),
        TextOr::Other(_) => None,
    })
}
