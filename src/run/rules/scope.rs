//! What a task's templates can see, and the business key that they render to.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::run::facts::{BlobSource, BusinessKey, Failure, Flaw, Output, Time};
use crate::run::state::RunState;
use crate::workflow::schema::{Data, FailureKind};
use crate::workflow::template::{self, Lender, Operand, Piece, Reading, Root, Scope, TemplateError};
use crate::workflow::{Digest, Namespace, Plan, TaskIx};

pub struct TaskScope<'a> {
    pub state: &'a RunState,
    /// `None` is the run itself, whose `outputs` see every task.
    task: Option<TaskIx>,
    memory: &'a Data,
    /// The templates of its variables, and what they render to.
    written_vars: Data,
    vars: Data,
    /// Whether a value may be read with its secrets masked, since the result is only shown.
    is_for_showing: bool,
    read: RefCell<Data>,
}

impl<'a> TaskScope<'a> {
    pub fn of_run(state: &'a RunState) -> Self {
        let (written_vars, vars, read) = Default::default();
        Self { state, task: None, memory: &state.memory, written_vars, vars, is_for_showing: false, read }
    }

    /// For the run's own `outputs`, which no task reads.
    pub fn for_showing(state: &'a RunState) -> Self {
        let written_vars = state.plan.vars.clone().into_iter().chain(state.plan.given_vars.clone()).collect();
        Self { is_for_showing: true, written_vars, ..Self::of_run(state) }
    }

    pub fn new(state: &'a RunState, task: TaskIx, memory: &'a Data) -> Result<Self, TemplateError> {
        let scope = Self { task: Some(task), memory, ..Self::of_run(state) };
        let agent = state.assignee(task).and_then(|name| state.plan.agents.get(name));
        let mut written_vars = agent.map(|agent| agent.vars.clone()).unwrap_or_default();
        written_vars.extend(state.plan.tasks[task].vars.clone());
        Ok(Self { vars: Reading::Exact.map(&written_vars, &scope)?, written_vars, ..scope })
    }

    /// The key under which the run keeps this task's `name`.
    pub fn memory_key(&self, name: &str) -> String {
        format!("{}{name}", self.namespace().map_or("", |namespace| &namespace.memory_prefix))
    }

    /// The entries of working memory that have been looked at.
    pub fn into_memory_read(self) -> Data {
        self.read.into_inner()
    }

    fn namespace(&self) -> Option<&'a Namespace> {
        self.state.plan.tasks[self.task?].namespace.as_deref()
    }

    fn inputs(&self, name: Option<&str>) -> Option<Operand> {
        let Some(call) = self.task.and_then(|task| self.state.plan.tasks.call_of(task)) else {
            let input =
                |name: &str| Operand::borrowed(Arc::new(PlanInput(Arc::clone(&self.state.plan), name.to_owned())));
            let inputs = &self.state.plan.inputs;
            return match name {
                Some(name) => inputs.contains_key(name).then(|| input(name)),
                None => Some(inputs.keys().map(|name| (name.clone(), input(name))).collect()),
            };
        };
        let bound = self.state.task(call).output()?.as_plain()?.as_object()?;
        pick(bound, name).map(|it| self.handed_on(Operand::of(it)))
    }

    /// What expansion gave the task comes before what it declares.
    fn var(&self, name: &str, reading: Reading) -> Option<Operand> {
        let definition = self.task.map(|task| &self.state.plan.tasks[task]);
        if let Some(previous) = definition.and_then(|it| it.previous).filter(|_| name == "loopPrevious") {
            return Some(self.output_of(previous));
        }
        let rendered = definition
            .and_then(|it| it.bindings.get(name))
            .or_else(|| self.vars.get(name).filter(|_| reading == Reading::Exact).cloned());
        rendered.map(Operand::of).or_else(|| {
            let without_vars = Self { task: self.task, memory: self.memory, ..Self::of_run(self.state) };
            let value = reading.value(self.written_vars.get(name)?, &without_vars);
            Some(value.map_or_else(|error| Operand::Failing(error.message, error.hint), Operand::of))
        })
    }

    fn all_vars(&self, reading: Reading) -> Operand {
        let bound = self.task.into_iter().flat_map(|task| self.state.plan.tasks[task].bindings.names());
        let names = self.written_vars.keys().map(String::as_str).chain(bound).chain(["loopPrevious"]);
        names.filter_map(|name| Some((name.to_owned(), self.var(name, reading)?))).collect()
    }

    fn output_of(&self, task: TaskIx) -> Operand {
        let output = self.state.task(task).output().cloned().unwrap_or_default();
        self.handed_on(operand(&output, &self.state.blobs, self.is_for_showing))
    }

    fn handed_on(&self, value: Operand) -> Operand {
        Operand::Printed(Box::new(value), Arc::clone(&self.state.printed))
    }

    pub fn memory(&self, name: Option<&str>) -> Option<Value> {
        let prefix = self.memory_key("");
        let visible = self.memory.iter().filter_map(|(key, value)| Some((key, key.strip_prefix(&prefix)?, value)));
        let mut found = Data::new();
        for (key, local, value) in visible.filter(|(_, local, _)| name.is_none_or(|name| name == *local)) {
            self.read.borrow_mut().insert(key.clone(), value.clone());
            found.insert(local.to_owned(), value.clone());
        }
        pick(&found, name)
    }

    fn tasks(&self, name: Option<&str>) -> Option<Operand> {
        let tasks = &self.state.plan.tasks;
        let prefix = self.namespace().map_or("", |namespace| &namespace.task_prefix);
        let view = |task: TaskIx| {
            let run = self.state.task(task);
            let (output, state) = (self.output_of(task), Operand::of(json!(run.status())));
            let error = Operand::of(run.failure().map(Failure::as_value));
            Operand::from_iter(
                [("output", output), ("state", state), ("error", error)].map(|(key, it)| (key.to_owned(), it)),
            )
        };
        let entry = |task: TaskIx| {
            (!tasks[task].is_scaffold())
                .then_some((tasks[task].id.as_str().strip_prefix(prefix)?.to_owned(), view(task)))
        };
        match (name, self.task) {
            (Some(name), _) => tasks.find(&format!("{prefix}{name}")).map(view),
            (None, Some(task)) => Some(tasks[task].needs.iter().copied().filter_map(entry).collect()),
            (None, None) => Some(tasks.iter().filter_map(|(task, _)| entry(task)).collect()),
        }
    }
}

/// One of a plan's inputs.
struct PlanInput(Arc<Plan>, String);

impl Lender for PlanInput {
    fn lend(&self) -> Option<&Value> {
        self.0.inputs.get(&self.1)
    }
}

/// A blob within a list or an object is read only if the expression gets to it.
fn operand(output: &Output, blobs: &BlobSource, is_for_showing: bool) -> Operand {
    let reader = blobs.clone();
    match output.clone() {
        Output::List(items) => {
            Operand::List(items.len(), Arc::new(move |index| operand(&items[index], &reader, is_for_showing)))
        }
        Output::Map(fields) => {
            let listed = Arc::clone(&fields);
            Operand::map(
                move || listed.keys().cloned().collect(),
                move |name| Some(operand(fields.get(name)?, &reader, is_for_showing)),
            )
        }
        Output::Item(item) => operand(&item.fields(), blobs, is_for_showing),
        Output::Flawed(it) if is_for_showing && matches!(it.1, Flaw::Masked(_)) => operand(&it.0, blobs, true),
        Output::Flawed(it) => Operand::Failing(it.1.to_string(), it.1.hint().to_owned()),
        leaf => match leaf.read(&*reader) {
            Ok(value) => Operand::borrowed(value),
            Err(why) => Operand::Failing(why.0, "repair the run".to_owned()),
        },
    }
}

fn pick(data: &Data, name: Option<&str>) -> Option<Value> {
    name.map_or_else(|| Some(data.clone().into()), |name| data.get(name).cloned())
}

impl Scope for TaskScope<'_> {
    fn lookup(&self, root: Root, name: Option<&str>, reading: Reading) -> Option<Operand> {
        match root {
            Root::Inputs => self.inputs(name),
            Root::Vars => name.map_or_else(|| Some(self.all_vars(reading)), |name| self.var(name, reading)),
            Root::Memory => self.memory(name).map(|it| self.handed_on(Operand::of(it))),
            Root::Tasks => self.tasks(name),
            Root::Args => None,
            Root::Run => {
                let header = &self.state.header;
                let began_at = Time(header.began_at().0.div_euclid(1000) * 1000);
                let times = [("startedAt", began_at), ("scheduledAt", header.slot.unwrap_or(began_at))];
                pick(&times.into_iter().map(|(key, time)| (key.to_owned(), time.to_string().into())).collect(), name)
                    .map(Operand::of)
            }
        }
    }

    fn zone(&self) -> Option<&str> {
        self.state.header.zone.as_deref()
    }
}

/// The key that `template` gives `holder`, a task or a tool. `7`, `"7"` and `"7\n"` are one key.
pub fn business_key(holder: &str, template: &str, scope: &dyn Scope) -> Result<BusinessKey, Failure> {
    let empty = |part: &str| {
        let message = format!("its `oncePer` key is empty ({part}), so nothing would tell this work from any other");
        Failure::new(FailureKind::Validation, message)
    };
    // `order-` is as empty as a key can be: it would make one piece of work of every order that lacks an id.
    for piece in template::pieces(template).unwrap_or_default() {
        let Piece::Expression(expression) = piece else { continue };
        match Reading::Word.evaluate(expression, scope)? {
            Value::Null => return Err(empty(&format!("`{}` is null", expression.trim()))),
            Value::String(text) if text.trim().is_empty() => {
                return Err(empty(&format!("`{}` is blank", expression.trim())));
            }
            _ => {}
        }
    }
    match Reading::Word.text(template, scope)?.trim() {
        "" => Err(empty("it has no text")),
        text => Ok(BusinessKey { digest: Digest::of(&(holder, text)), text: text.to_owned() }),
    }
}

/// A task's scope, with the arguments of a tool's call.
pub struct WithArguments<'a> {
    pub scope: &'a dyn Scope,
    pub arguments: &'a Value,
}

impl Scope for WithArguments<'_> {
    fn lookup(&self, root: Root, name: Option<&str>, reading: Reading) -> Option<Operand> {
        match root {
            Root::Args => name.map_or(Some(self.arguments), |name| self.arguments.get(name)).cloned().map(Operand::of),
            _ => self.scope.lookup(root, name, reading),
        }
    }

    fn zone(&self) -> Option<&str> {
        self.scope.zone()
    }
}
