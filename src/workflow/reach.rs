//! What a task can do to the world, as far as its definition tells.

use super::{
    plan::Plan,
    schema::{Agent, Safety},
    task::Task,
    work::{Builtin, Tool, ToolKind, Work},
};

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
