//! The agents and tools of a plan: who may take a task, and what that task can then do to the world.

use super::plan::Plan;
use super::problem::{Code, Problem};
use super::schema::{Agent, Asking, BackendKind, ModelRoute, Requires, Safety};
use super::task::Task;
use super::work::{Builtin, Tool, ToolKind, Work};

impl Plan {
    /// The routes that an agent may use for a task, in order. One that crosses a required provider is dropped.
    pub fn routes(&self, agent: &Agent, requires: Option<&Requires>) -> Vec<ModelRoute> {
        agent.routes().filter(|route| self.route_meets(route, requires)).collect()
    }

    /// The agents that meet `requires`, in the order written.
    pub fn eligible<'a>(&'a self, requires: Option<&'a Requires>) -> impl Iterator<Item = (&'a String, &'a Agent)> {
        self.agents
            .iter()
            .filter(move |(_, agent)| agent.only_by_name != Some(true) && self.shortfall(agent, requires).is_none())
    }

    /// Checks that `assignee`, or with none some agent, can take a task.
    pub fn check_assignee(
        &self,
        task: &str,
        assignee: Option<&str>,
        requires: Option<&Requires>,
    ) -> Result<(), Problem> {
        let Some(name) = assignee else {
            if self.eligible(requires).next().is_some() {
                return Ok(());
            }
            let shortfalls = self.agents.iter().filter_map(|(name, agent)| {
                self.shortfall(agent, requires).map(|shortfall| format!("`{name}` lacks {shortfall}"))
            });
            let hint = match shortfalls.collect::<Vec<_>>().join("; ") {
                none if none.is_empty() => "declare an agent under `agents`".to_owned(),
                some => format!("{some}; add that to an agent, or ask for less"),
            };
            let message = format!("INVALID_TASK_REQUIREMENTS: no agent can take task `{task}`");
            return Err(Problem::new(Code::NoEligibleAgent, message, hint));
        };
        let unknown = || Problem::unknown("agent", name, self.agents.keys().map(String::as_str));
        let agent = self.agents.get(name).ok_or_else(|| Problem { code: Code::InvalidAssignee, ..unknown() })?;
        self.shortfall(agent, requires).map_or(Ok(()), |shortfall| {
            let message =
                format!("INVALID_TASK_REQUIREMENTS: agent `{name}` lacks {shortfall}, which `{task}` requires");
            Err(Problem::new(Code::AssigneeRequirementsMismatch, message, "name another agent, or ask for less"))
        })
    }

    /// The first requirement that `agent` misses.
    fn shortfall(&self, agent: &Agent, requires: Option<&Requires>) -> Option<String> {
        let wanted = requires?;
        let backend = agent.backend.as_ref().map_or(BackendKind::Llm, |backend| backend.kind);
        let on_provider = agent.routes().next().is_some_and(|route| self.route_meets(&route, requires));
        let tool = wanted.required_tools.iter().find(|tool| !agent.grants().contains(tool));
        let capability = wanted.required_capabilities.iter().find(|skill| !agent.capabilities.contains(skill));
        None.or(tool.map(|tool| format!("the tool `{tool}`")))
            .or(capability.map(|capability| format!("the capability `{capability}`")))
            .or(wanted.required_backend.filter(|kind| *kind != backend).map(|kind| format!("the backend `{kind}`")))
            .or(wanted.required_provider.as_ref().filter(|_| !on_provider).map(|name| format!("the provider `{name}`")))
    }

    fn route_meets(&self, route: &ModelRoute, requires: Option<&Requires>) -> bool {
        requires.and_then(|requires| requires.required_provider.as_ref()).is_none_or(|wanted| {
            let kind = self.providers.get(&route.provider).map(|provider| provider.kind.to_string());
            // Agents of a team that reach one service in different ways have a provider each, such as `openai-writer`.
            let is_alike = kind.as_ref() == Some(wanted) || route.provider.starts_with(&format!("{wanted}-"));
            *wanted == route.provider || (!self.providers.contains_key(wanted) && is_alike)
        })
    }
}

impl Plan {
    /// The agents that may speak in a task: its assignee, its judges, and any that these may delegate to.
    pub fn agents_of<'a>(&'a self, task: &'a Task) -> Vec<&'a Agent> {
        let Work::Agent(ask) = &task.work else { return Vec::new() };
        let judges = ask.verify.iter().flat_map(|verify| &verify.judges);
        let named: Vec<_> = ask.agent.iter().chain(judges).filter_map(|name| self.agents.get(name)).collect();
        let delegates = named.iter().any(|agent| self.tools_of(agent).any(|tool| tool.kind == ToolKind::Delegate));
        if ask.agent.is_none() || delegates { self.agents.values().collect() } else { named }
    }

    pub fn tools_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Tool> {
        agent.grants().iter().filter_map(|name| self.tools.get(name))
    }

    /// What doing a task twice would do: for an agent's task, the worst of all that it may call.
    pub fn safety_of(&self, task: &Task) -> Safety {
        let calls = self.calls_of(task);
        let worst_first = [Safety::Once, Safety::Undeclared, Safety::Idempotent];
        worst_first.into_iter().find(|safety| calls.iter().any(|(it, _)| it == safety)).unwrap_or(Safety::None)
    }

    /// Whether its only point is that a person says yes to what comes after it.
    pub fn is_go_ahead(&self, task: &Task) -> bool {
        let only_asks = matches!(&task.work, Work::Ask(ask) if ask.fields.is_empty());
        only_asks || (task.approval == Some(Asking::Always) && self.safety_of(task) == Safety::None)
    }

    /// Whether each of its calls that must not be repeated has a business key.
    pub fn is_keyed(&self, task: &Task) -> bool {
        let calls = self.calls_of(task);
        let mut guarded = calls.iter().filter(|(safety, _)| safety.is_guarded()).peekable();
        guarded.peek().is_some() && guarded.all(|(_, is_keyed)| *is_keyed)
    }

    /// The safety of each kind of call that a task may make, and whether that has a business key.
    fn calls_of(&self, task: &Task) -> Vec<(Safety, bool)> {
        let of_agent = |agent| {
            let tools = self.tools_of(agent).map(|tool| (tool.kind.safety(), tool.once_per.is_some()));
            tools.chain(agent.backend.as_ref().map(|backend| (backend.effect.unwrap_or_default(), false)))
        };
        match &task.work {
            Work::Command(command) => vec![(command.safety, task.once_per.is_some())],
            Work::Builtin(Builtin::Write, _) => vec![(Safety::Idempotent, false)],
            _ => self.agents_of(task).into_iter().flat_map(of_agent).collect(),
        }
    }
}
