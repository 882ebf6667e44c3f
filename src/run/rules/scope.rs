//! What a task's templates can see, and the business key that they render to.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::Value;

use crate::run::facts::{BlobSource, BusinessKey, Failure, Output};
use crate::run::state::RunState;
use crate::workflow::schema::{Data, FailureKind};
use crate::workflow::template::{self, Lender, Operand, Piece, Root, Scope, TemplateError};
use crate::workflow::{Digest, Namespace, Plan, TaskIx};

pub struct TaskScope<'a> {
    state: &'a RunState,
    /// `None` is the run itself, whose `outputs` see every task.
    task: Option<TaskIx>,
    memory: &'a Data,
    vars: Data,
    read: RefCell<Data>,
}

impl<'a> TaskScope<'a> {
    pub fn of_run(state: &'a RunState) -> Self {
        Self { state, task: None, memory: &state.memory, vars: Data::new(), read: RefCell::default() }
    }

    pub fn new(state: &'a RunState, task: TaskIx, memory: &'a Data) -> Result<Self, TemplateError> {
        let definition = &state.plan.tasks[task];
        let mut bindings = definition.bindings.clone();
        if let Some(previous) = definition.previous {
            let output = state.task(previous).output().cloned().unwrap_or_default().read(&*state.blobs);
            let hint = || "repair the run".to_owned();
            let output = output.map_err(|why| TemplateError { message: why.0, hint: hint(), bare_name: None })?;
            bindings.insert("loopPrevious".to_owned(), Arc::unwrap_or_clone(output));
        }
        let mut scope = Self { state, task: Some(task), memory, vars: bindings, read: RefCell::default() };
        let agent = state.assignee(task).and_then(|name| state.plan.agents.get(name));
        let mut templates = agent.map(|agent| agent.vars.clone()).unwrap_or_default();
        templates.extend(definition.vars.clone());
        let mut vars = template::render_map(&templates, &scope)?;
        vars.append(&mut scope.vars);
        scope.vars = vars;
        Ok(scope)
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
        let Some(namespace) = self.namespace() else {
            let input =
                |name: &str| Operand::borrowed(Arc::new(PlanInput(Arc::clone(&self.state.plan), name.to_owned())));
            let inputs = &self.state.plan.inputs;
            return match name {
                Some(name) => inputs.contains_key(name).then(|| input(name)),
                None => Some(Operand::copy_of(inputs)),
            };
        };
        let bound = self.state.task(self.state.plan.tasks.find(namespace.inputs.as_str())?).output()?;
        pick(bound.as_plain()?.as_object()?, name).map(|it| Operand::copy_of(&it))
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
            let output = operand(&run.output().cloned().unwrap_or_default(), &self.state.blobs);
            let (state, error) =
                (Operand::copy_of(&run.status()), Operand::copy_of(&run.failure().map(|why| &why.message)));
            Operand::from_iter(
                [("output", output), ("state", state), ("error", error)].map(|(key, it)| (key.to_owned(), it)),
            )
        };
        let entry = |task: TaskIx| Some((tasks[task].id.as_str().strip_prefix(prefix)?.to_owned(), view(task)));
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
fn operand(output: &Output, blobs: &BlobSource) -> Operand {
    let reader = blobs.clone();
    match output.clone() {
        Output::List(items) => Operand::list(items.len(), move |index| operand(&items[index], &reader)),
        Output::Map(fields) => {
            let listed = Arc::clone(&fields);
            Operand::map(
                move || listed.keys().cloned().collect(),
                move |name| Some(operand(fields.get(name)?, &reader)),
            )
        }
        leaf => leaf.read(&*reader).map_or_else(Operand::failing, |value| Operand::borrowed(value)),
    }
}

fn pick(data: &Data, name: Option<&str>) -> Option<Value> {
    name.map_or_else(|| Some(data.clone().into()), |name| data.get(name).cloned())
}

impl Scope for TaskScope<'_> {
    fn lookup(&self, root: Root, name: Option<&str>) -> Option<Operand> {
        match root {
            Root::Inputs => self.inputs(name),
            Root::Vars => pick(&self.vars, name).map(|it| Operand::borrowed(Arc::new(it))),
            Root::Memory => self.memory(name).map(|it| Operand::borrowed(Arc::new(it))),
            Root::Tasks => self.tasks(name),
            Root::Args => None,
        }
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
        match template::evaluate(expression, scope)? {
            Value::Null => return Err(empty(&format!("`{}` is null", expression.trim()))),
            Value::String(text) if text.trim().is_empty() => {
                return Err(empty(&format!("`{}` is blank", expression.trim())));
            }
            _ => {}
        }
    }
    match template::render_text(template, scope)?.trim() {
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
    fn lookup(&self, root: Root, name: Option<&str>) -> Option<Operand> {
        match root {
            Root::Args => name.map_or(Some(self.arguments), |name| self.arguments.get(name)).map(Operand::copy_of),
            _ => self.scope.lookup(root, name),
        }
    }
}
