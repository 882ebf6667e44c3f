//! Lists of written tasks become the plan's tasks: fan-outs, loops and sub-workflows are unrolled, needs first.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::fanout::{self, Child, Items};
use super::growth::{Full, Growth};
use super::lower::lower;
use super::order::{self, NEEDS, TaskOrder};
use super::visible::{Names, VisibleNames};
use super::work::used;
use super::{inputs, values, vars};
use crate::workflow::declared::Declared;
use crate::workflow::dialect::Dialect;
use crate::workflow::digest::Digest;
use crate::workflow::listing::ItemList;
use crate::workflow::plan::Plan;
use crate::workflow::problem::{Code, Problem};
use crate::workflow::schema::{Condition, Data, Loop, OnFailure, Safety, SubWorkflow, TaskSpec, Trigger};
use crate::workflow::site::ProblemSite;
use crate::workflow::task::{Namespace, Origin, Pace, RoutedBy, Task, TaskId, TaskIx};
use crate::workflow::template::{Root, escape_value};
use crate::workflow::work::{Builtin, Work};
use crate::workflow::{item, limits, template};

/// The sub-workflow call that a list of tasks is expanded for.
struct SubWorkflowCall {
    id: TaskId,
    /// Set if it differs from the id.
    identity: Option<TaskId>,
    namespace: Arc<Namespace>,
    inputs: TaskIx,
    failure: Option<OnFailure>,
}

pub struct Expander<'a> {
    plan: &'a Plan,
    dialect: Dialect,
    /// Where the file's `subworkflows` are.
    library: ProblemSite<'a>,
    growth: Growth<'a>,
    /// The sub-workflows that are being expanded, outermost first.
    open: Vec<&'a str>,
    called: BTreeSet<&'a str>,
}

impl<'a> Expander<'a> {
    pub fn new(plan: &'a Plan, dialect: Dialect, library: ProblemSite<'a>) -> Self {
        Self { plan, dialect, library, growth: Growth::after(plan), open: Vec::new(), called: BTreeSet::new() }
    }

    /// For tasks that are only checked.
    pub fn on_trial(plan: &'a Plan, dialect: Dialect, library: ProblemSite<'a>) -> Self {
        Self { growth: Growth::on_trial(plan), ..Self::new(plan, dialect, library) }
    }

    /// Expands tasks that may need the plan's own, one another, and `promised` ones that do not exist yet.
    pub fn add(mut self, specs: &[TaskSpec], promised: &[&str], site: ProblemSite<'_>) -> Vec<Task> {
        let inputs = Names::of(self.plan.inputs.keys()).into_inputs(self.dialect);
        let outer = self.plan.tasks.ids().chain(promised.iter().copied());
        let tasks = Names::Only(specs.iter().map(|spec| spec.id.as_str()).chain(outer).collect());
        let visible = VisibleNames { tasks: &tasks, ..VisibleNames::of_any_task(&inputs) };
        if self.list(specs, None, visible, site).is_ok() && self.plan.tasks.is_empty() {
            self.check_uncalled();
        }
        self.growth.into_tasks()
    }

    /// A sub-workflow that no task calls may still be called by a patch, so it is expanded once and thrown away.
    fn check_uncalled(&mut self) {
        let mut trial = Self::on_trial(self.plan, self.dialect, self.library);
        for (name, sub) in &self.plan.subworkflows {
            if !self.called.contains(name.as_str()) && !trial.called.contains(name.as_str()) {
                let call = Task::new(name.into(), Work::Bind(Data::new()));
                if trial.call(call, name, sub, self.library.key(name)).is_err() {
                    return;
                }
            }
        }
    }

    /// Returns the task that stands for each written one.
    fn list(
        &mut self,
        specs: &[TaskSpec],
        call: Option<&SubWorkflowCall>,
        visible: VisibleNames<'_>,
        site: ProblemSite<'_>,
    ) -> Result<Vec<TaskIx>, Full> {
        if specs.len() > limits::TASKS {
            site.report(fanout::too_many_tasks());
            return Err(Full);
        }
        let order = TaskOrder::of(specs, site);
        check_renames(specs, site);
        let mut placed: Vec<Option<TaskIx>> = vec![None; specs.len()];
        for &position in &order.sorted {
            let (spec, site) = (&specs[position], site.item(position));
            let needs = Names::of(&spec.needs);
            let visible = VisibleNames { needs: &needs, ..visible };
            if !self.open.is_empty() {
                vars::check_in_subworkflow(self.plan, spec, site);
            }
            let mut task = lower(self.plan, spec, visible, site);
            if let (Dialect::Agentctl, Work::Agent(ask), Some(_)) = (self.dialect, &mut task.work, &task.output_schema)
            {
                let agent = ask.agent.as_ref().and_then(|name| self.plan.agents.get(name));
                ask.is_plain = agent.is_some_and(|agent| agent.structured_output.is_none());
            }
            let mut resolved = IndexSet::new();
            for (at, name) in spec.needs.iter().enumerate() {
                if let Some(known) = visible.tasks.lacking(name) {
                    site.either(NEEDS).item(at).unknown("task", name, known);
                }
                let sibling = order.positions.get(name.as_str());
                resolved.extend(sibling.map_or_else(|| self.plan.tasks.find(name), |sibling| placed[*sibling]));
            }
            task.needs = resolved.into_iter().chain(call.map(|call| call.inputs)).collect();
            let routers = order.routers.get(&position).into_iter().flatten().filter_map(|router| placed[*router]);
            task.routed_by = routers.map(|router| RoutedBy { router, name: spec.id.clone() }).collect();
            if let Some(call) = call {
                task.id = TaskId::from(&format!("{}{}", call.namespace.task_prefix, spec.id));
                task.namespace = Some(Arc::clone(&call.namespace));
                let outer = call.identity.as_ref().or(spec.renamed_from.as_ref().map(|_| &call.id));
                task.origin = origin(&call.id, &spec.id, within(outer, spec.renamed_from.as_ref().unwrap_or(&spec.id)));
                task.failure = task.failure.or(call.failure);
            }
            placed[position] = Some(self.expand(task, spec, visible, site)?);
        }
        for (position, spec) in specs.iter().enumerate() {
            for (at, name) in spec.undoes.iter().flatten().enumerate() {
                let (site, sibling) = (site.item(position).key("undoes").item(at), order.positions.get(name.as_str()));
                match sibling.map_or_else(|| self.plan.tasks.find(name), |sibling| placed[*sibling]) {
                    _ if let Some(known) = visible.tasks.lacking(name) => site.unknown("task", name, known),
                    _ if *name == spec.id => site.invalid("a task cannot undo itself", "name the task that sets up"),
                    Some(undone) if self.happens_once(undone) => site.invalid(
                        format!("`{name}` may happen only once, so `undoes` cannot have it done again"),
                        "give that task a `compensate` step, or declare it `idempotent`",
                    ),
                    _ => {}
                }
            }
        }
        Ok(placed.into_iter().flatten().collect())
    }

    /// Whether the task, or any that it stands for, is `once`.
    fn happens_once(&self, task: TaskIx) -> bool {
        let task = self.growth.task(task);
        let is_part = |need: &&TaskIx| self.growth.task(**need).origin.as_ref().is_some_and(|it| it.parent == task.id);
        self.plan.safety_of(task) == Safety::Once || task.needs.iter().filter(is_part).any(|it| self.happens_once(*it))
    }

    fn expand(
        &mut self,
        task: Task,
        spec: &TaskSpec,
        visible: VisibleNames<'_>,
        site: ProblemSite<'_>,
    ) -> Result<TaskIx, Full> {
        fanout::check(spec, site);
        let no_vars = Names::Only(IndexSet::new());
        let visible = VisibleNames { vars: &no_vars, ..visible };
        let inputs = task.namespace.is_none().then_some(&self.plan.inputs);
        if let Some(repeat) = &spec.repeat {
            visible.value(&repeat.initial, site.key("loop").key("initial"));
            self.repeat(task, repeat, spec, site)
        } else if let Some(foreach) = &spec.foreach
            && let Some(items) =
                fanout::foreach(&vars::with_items(self.plan, spec, foreach), inputs, visible, site.key("foreach"))
        {
            match items {
                Items::Known(children) => self.fan_out(task, children.into_iter(), spec, site),
                Items::Listed(listing) => self.list_later(task, listing, spec, site),
            }
        } else if let Some(matrix) = &spec.matrix
            && let Some(children) = fanout::matrix(matrix, visible, site.key("matrix"))
        {
            self.fan_out(task, children, spec, site)
        } else {
            self.place(task, spec, site)
        }
    }

    fn fan_out(
        &mut self,
        pattern: Task,
        children: impl ExactSizeIterator<Item = Child>,
        spec: &TaskSpec,
        site: ProblemSite<'_>,
    ) -> Result<TaskIx, Full> {
        self.growth.fan_out(children.len(), site)?;
        self.growth.copy(&pattern, children.len(), site)?;
        let mut parent = self.parent(&pattern, Work::Gather, spec);
        let mut seen = HashMap::<Digest, usize>::new();
        for (index, child) in children.enumerate() {
            let occurrence = *seen.entry(child.item).and_modify(|count| *count += 1).or_default();
            let task = copy(&pattern, index, child, occurrence);
            self.growth.copy(&task.bindings, 1, site)?;
            parent.needs.push(self.place(task, spec, site)?);
        }
        if parent.needs.is_empty() {
            // With no children to stand between, the parent itself keeps its dependents behind its needs.
            let work = Work::Bind(Data::from_iter([("items".to_owned(), json!([]))]));
            parent =
                Task { work, needs: pattern.needs, routed_by: pattern.routed_by, trigger: pattern.trigger, ..parent };
        }
        self.growth.push(parent, site)
    }

    /// See [`ItemList`].
    fn list_later(
        &mut self,
        pattern: Task,
        listing: ItemList,
        spec: &TaskSpec,
        site: ProblemSite<'_>,
    ) -> Result<TaskIx, Full> {
        if matches!(pattern.work, Work::Builtin(Builtin::MemoryWrite, _)) && self.plan.runtime.concurrency() > 1 {
            let message = format!("the items of `{}` write memory in no fixed order", spec.id);
            site.report(Problem::new(Code::MemoryConflict, message, "set `runtime.maxConcurrency: 1`"));
        }
        let mut read = Vec::new();
        template::each_text(&listing.items, &mut |text| read.extend(template::references(text).unwrap_or_default()));
        let prefix = pattern.namespace.as_ref().map_or("", |namespace| &namespace.task_prefix);
        let is_source = |need: &TaskIx| {
            let (task, mut named) = (self.growth.task(*need), read.iter().filter(|it| it.root == Root::Tasks));
            let is_read = named.any(|it| it.name().is_none_or(|name| task.id.as_str() == format!("{prefix}{name}")));
            is_read || task.work.only_waits() || self.plan.is_go_ahead(task)
        };
        let sources = pattern.needs.iter().copied().filter(is_source).collect();
        let lister = Task {
            id: TaskId::from(&format!("{}--items", pattern.id)),
            origin: origin(&pattern.id, "items", within(Some(pattern.identity()), "items")),
            needs: pattern.needs.clone(),
            routed_by: pattern.routed_by.clone(),
            trigger: pattern.trigger,
            renamed_from: None,
            ..stand_in(&pattern, Work::List(ItemList { sources, ..listing }.into()))
        };
        let (lister, mut parent) = (self.growth.push(lister, site)?, self.parent(&pattern, Work::Gather, spec));
        let mut item =
            Task { id: TaskId::from(&format!("{}--each", pattern.id)), ..copy(&pattern, 0, Child::pattern(), 0) };
        item.needs.insert(0, lister);
        parent.needs = vec![lister, self.place(item, spec, site)?];
        self.growth.close_pattern(lister);
        self.growth.push(parent, site)
    }

    fn repeat(
        &mut self,
        mut pattern: Task,
        repeat: &Loop,
        spec: &TaskSpec,
        site: ProblemSite<'_>,
    ) -> Result<TaskIx, Full> {
        let (iterations, condition) = (repeat.max_iterations.get() as usize, Condition::from(&repeat.condition));
        pattern.when = Some(Box::new(condition.clone()));
        self.growth.repeat(iterations, site)?;
        self.growth.copy(&pattern, iterations, site)?;
        let mut parent = self.parent(&pattern, Work::Loop(condition), spec);
        // The assignee's variables lie beneath the task's, and the parent has no assignee.
        let agent = spec.agent.as_deref().or(used(spec, "agent")).and_then(|name| self.plan.agents.get(name));
        parent.vars = agent.iter().flat_map(|agent| agent.vars.clone()).chain(pattern.vars.clone()).collect();
        for index in 0..iterations {
            let task = match parent.needs.last() {
                None => copy(&pattern, index, Child::first_iteration(&repeat.initial), 0),
                Some(&previous) => {
                    let mut task = copy(&pattern, index, Child::iteration(index, &self.growth.task(previous).id), 0);
                    task.vars.remove("loopPrevious");
                    task.needs.push(previous);
                    Task { previous: Some(previous), ..task }
                }
            };
            parent.needs.push(self.place(task, spec, site)?);
        }
        parent.previous = parent.needs.last().copied();
        parent.bindings.insert("loopIndex".to_owned(), iterations.into());
        self.growth.push(parent, site)
    }

    /// The task that stands for the children of `pattern`.
    fn parent(&self, pattern: &Task, work: Work, spec: &TaskSpec) -> Task {
        let tolerant = spec.failure == Some(OnFailure::Continue) || self.dialect == Dialect::Agentctl;
        let pace =
            spec.foreach.as_ref().map(|it| Pace { max_parallel: it.max_parallel, max_failures: it.max_failures });
        let pace = pace.filter(|it| it.max_parallel.or(it.max_failures).is_some());
        Task {
            trigger: Some(if tolerant { Trigger::Always } else { Trigger::NoneFailed }),
            pace,
            ..stand_in(pattern, work)
        }
    }

    /// Adds one task, or all the tasks of the sub-workflow that it calls.
    fn place(&mut self, task: Task, spec: &TaskSpec, site: ProblemSite<'_>) -> Result<TaskIx, Full> {
        let Some(name) = used(spec, "workflow").filter(|_| matches!(task.work, Work::Bind(_))) else {
            return self.growth.push(task, site);
        };
        let uses = site.key("uses");
        match (self.plan.subworkflows.get_key_value(name), self.open.iter().position(|open| *open == name)) {
            (None, _) => uses.unknown("sub-workflow", name, self.plan.subworkflows.keys()),
            (_, Some(entry)) => {
                uses.report(order::cycle(
                    "sub-workflows call one another",
                    &self.open[entry..],
                    "use `loop` to repeat",
                ));
            }
            _ if self.open.len() >= limits::NESTING => {
                uses.past_limit(format!("sub-workflows may nest {} deep", limits::NESTING), "flatten some of them");
            }
            (Some((name, sub)), None) => {
                check_arguments(&spec.with, name, sub, site.key("with"));
                return self.call(task, name, sub, site);
            }
        }
        self.growth.push(task, site)
    }

    fn call(&mut self, task: Task, name: &'a str, sub: &'a SubWorkflow, site: ProblemSite<'_>) -> Result<TaskIx, Full> {
        self.growth.copy(sub, 1, site)?;
        let home = self.library.key(name);
        let mut defaults = sub.inputs.clone();
        let declared = match self.dialect {
            Dialect::Native => inputs::declarations(&mut defaults, home.key("inputs")),
            _ => Declared::new(),
        };
        let (id, identity) = (task.id.clone(), Some(task.identity().clone()).filter(|identity| *identity != task.id));
        let version = Digest::of_bytes(format!("{name}@{}", sub.version.as_deref().unwrap_or_default())).hex();
        let namespace = Arc::new(Namespace {
            task_prefix: format!("{id}--"),
            memory_prefix: format!("{}__", id.as_memory_key()),
            inputs: TaskId::from(&format!("{id}--inputs-{}", &version[..8])),
        });
        let mut exit = Task {
            trigger: Some(if self.dialect == Dialect::Agentctl { Trigger::Always } else { Trigger::NoneFailed }),
            namespace: Some(Arc::clone(&namespace)),
            output_schema: sub.output_schema.clone().map(Arc::new),
            ..stand_in(&task, Work::Bind(sub.outputs.clone()))
        };
        let mut entry = Task {
            id: namespace.inputs.clone(),
            title: None,
            origin: origin(&id, "inputs", within(identity.as_ref(), &format!("inputs-{}", &version[..8]))),
            output_schema: sub.input_schema.clone().or_else(|| inputs::schema(&declared)).map(Arc::new),
            ..task
        };
        if let Work::Bind(arguments) = &mut entry.work {
            for (key, input) in
                declared.iter().filter(|(key, input)| !arguments.contains_key(*key) && input.fallback().is_none())
            {
                if !self.growth.is_on_trial() {
                    site.invalid(
                        format!("`{name}` needs the input `{key}`, which takes {}", input.takes()),
                        format!("add `{key}` under `with`"),
                    );
                }
            }
            for (key, default) in &defaults {
                // agentctl renders a default as though the call had passed it.
                let default = if self.dialect == Dialect::Agentctl { default.clone() } else { escape_value(default) };
                arguments.entry(key).or_insert(default);
            }
        }
        let call =
            SubWorkflowCall { failure: entry.failure, inputs: self.growth.push(entry, site)?, id, identity, namespace };

        let (inputs, tasks) =
            (declared_inputs(sub).into_inputs(self.dialect), Names::of(sub.tasks.iter().map(|task| &task.id)));
        let visible = VisibleNames { tasks: &tasks, ..VisibleNames::of_any_task(&inputs) };
        if self.called.insert(name) {
            values::schema(sub.input_schema.as_ref(), home.key("inputSchema"));
            values::schema(sub.output_schema.as_ref(), home.key("outputSchema"));
            VisibleNames { vars: &Names::Only(IndexSet::new()), ..visible }.data(&sub.outputs, home.key("outputs"));
        }
        self.open.push(name);
        let children = self.list(&sub.tasks, Some(&call), visible, home.key("tasks"))?;
        self.open.pop();
        exit.needs = [call.inputs].into_iter().chain(children).collect();
        self.growth.push(exit, site)
    }
}

fn origin(parent: &TaskId, label: &str, identity: Option<TaskId>) -> Option<Box<Origin>> {
    Some(Box::new(Origin { parent: parent.clone(), label: label.to_owned(), identity }))
}

/// The identity of a sub-workflow's task, from that of its call.
fn within(call: Option<&TaskId>, name: &str) -> Option<TaskId> {
    call.map(|call| TaskId::from(&format!("{call}--{name}")))
}

/// `occurrence` tells equal items apart.
fn copy(pattern: &Task, index: usize, child: Child, occurrence: usize) -> Task {
    let identity = item::identity(pattern.identity(), &child.label, child.item, occurrence);
    let origin = origin(&pattern.id, &child.label, Some(identity));
    let mut task = Task { id: child.id(&pattern.id, index), origin, ..pattern.clone() };
    child.bind(&mut task);
    task
}

/// A task that has the name and the place of `task`, and none of its settings.
fn stand_in(task: &Task, work: Work) -> Task {
    Task {
        title: task.title.clone(),
        renamed_from: task.renamed_from.clone(),
        namespace: task.namespace.clone(),
        origin: task.origin.clone(),
        failure: task.failure,
        priority: task.priority,
        ..Task::new(task.id.clone(), work)
    }
}

/// What was done under an id can belong to only one task.
fn check_renames(specs: &[TaskSpec], site: ProblemSite<'_>) {
    let mut taken: HashSet<&String> = specs.iter().map(|spec| &spec.id).collect();
    for (position, old) in specs.iter().enumerate().filter_map(|(at, spec)| Some((at, spec.renamed_from.as_ref()?))) {
        let site = site.item(position).key("renamedFrom");
        if !TaskId::is_valid(old) {
            site.invalid(format!("`{old}` cannot have been a task's id"), "write the id that this task had before");
        } else if !taken.insert(old) {
            site.invalid(format!("`{old}` still names a task of this list"), "remove `renamedFrom`, or that other use");
        }
    }
}

/// A schema that does not list its properties allows any.
fn declared_inputs(sub: &SubWorkflow) -> Names<'_> {
    match sub.input_schema.as_ref().map(|schema| schema.get("properties").and_then(Value::as_object)) {
        None => Names::of(sub.inputs.keys()),
        Some(Some(properties)) => Names::of(sub.inputs.keys().chain(properties.keys())),
        Some(None) => Names::Any,
    }
}

fn check_arguments(with: &Data, name: &str, sub: &SubWorkflow, site: ProblemSite<'_>) {
    let schema = sub.input_schema.as_ref();
    if schema.is_none_or(|schema| schema.get("additionalProperties") == Some(&Value::Bool(false))) {
        let declared = declared_inputs(sub);
        for (key, known) in with.keys().filter_map(|key| Some((key, declared.lacking(key)?))) {
            site.key(key).unknown(&format!("input of `{name}` named"), key, known);
        }
    }
    let required = schema.and_then(|schema| schema.get("required")?.as_array()).into_iter().flatten();
    for key in
        required.filter_map(Value::as_str).filter(|key| !with.contains_key(*key) && !sub.inputs.contains_key(*key))
    {
        site.invalid(format!("`{name}` needs the input `{key}`"), format!("add `{key}` under `with`"));
    }
}
