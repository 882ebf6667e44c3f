//! What a task's templates can see.

use std::cell::RefCell;

use serde_json::{Value, json};

use crate::{
    run::state::RunState,
    workflow::{
        Namespace, TaskIx,
        schema::Data,
        template::{self, Root, Scope, TemplateError},
    },
};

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
            bindings.insert("loopPrevious".to_owned(), state.task(previous).output().cloned().unwrap_or_default());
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

    fn inputs(&self) -> Option<&'a Data> {
        match self.namespace() {
            Some(namespace) => {
                self.state.task(self.state.plan.tasks.find(namespace.inputs.as_str())?).output()?.as_object()
            }
            None => Some(&self.state.plan.inputs),
        }
    }

    fn memory(&self, name: Option<&str>) -> Option<Value> {
        let prefix = self.memory_key("");
        let visible = self.memory.iter().filter_map(|(key, value)| Some((key, key.strip_prefix(&prefix)?, value)));
        let mut found = Data::new();
        for (key, local, value) in visible.filter(|(_, local, _)| name.is_none_or(|name| name == *local)) {
            self.read.borrow_mut().insert(key.clone(), value.clone());
            found.insert(local.to_owned(), value.clone());
        }
        pick(&found, name)
    }

    fn tasks(&self, name: Option<&str>) -> Option<Value> {
        let tasks = &self.state.plan.tasks;
        let prefix = self.namespace().map_or("", |namespace| &namespace.task_prefix);
        let view = |task: TaskIx| {
            let run = self.state.task(task);
            json!({ "output": run.output(), "state": run.status(), "error": run.failure().map(|why| &why.message) })
        };
        let entry = |task: TaskIx| Some((tasks[task].id.as_str().strip_prefix(prefix)?.to_owned(), view(task)));
        match (name, self.task) {
            (Some(name), _) => tasks.find(&format!("{prefix}{name}")).map(view),
            (None, Some(task)) => Some(tasks[task].needs.iter().copied().filter_map(entry).collect()),
            (None, None) => Some(tasks.iter().filter_map(|(task, _)| entry(task)).collect()),
        }
    }
}

fn pick(data: &Data, name: Option<&str>) -> Option<Value> {
    name.map_or_else(|| Some(data.clone().into()), |name| data.get(name).cloned())
}

impl Scope for TaskScope<'_> {
    fn lookup(&self, root: Root, name: Option<&str>) -> Option<Value> {
        match root {
            Root::Inputs => pick(self.inputs()?, name),
            Root::Vars => pick(&self.vars, name),
            Root::Memory => self.memory(name),
            Root::Tasks => self.tasks(name),
            Root::Args => None,
        }
    }
}
