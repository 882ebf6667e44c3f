//! Checks `recovery` now, so that a slip in it does not wait for the failure that it is meant to handle.

use super::expand::Expander;
use super::values;
use super::visible::VisibleNames;
use crate::workflow::dialect::Dialect;
use crate::workflow::document::TextOr;
use crate::workflow::plan::Plan;
use crate::workflow::problem::suggest;
use crate::workflow::schema::{Gate, Patch, RecoveryAction, Replanner};
use crate::workflow::site::ProblemSite;

/// `root` is the whole file.
pub fn check(plan: &Plan, visible: VisibleNames<'_>, root: ProblemSite<'_>) {
    let (recovery, site) = (&plan.recovery, root.key("recovery"));
    if recovery.is_repairable() && plan.gate == Some(Gate::Round) {
        let hint = "use `gate: dispatch`, or `recovery.mode: fixed`";
        root.key("gate").invalid("`gate: round` excludes `recovery.mode: repairable`", hint);
    }
    match &recovery.approval {
        Some(TextOr::Text(word)) if word != "operator" && word != "auto" => {
            site.key("approval")
                .invalid(format!("`{word}` cannot approve patches"), suggest(word, ["operator", "auto"]));
        }
        Some(TextOr::Other(gate)) => values::program(&gate.run, visible, site.key("approval").key("run")),
        _ => {}
    }
    let rules = recovery.replanner.iter().flat_map(|replanner| replanner.rules.iter().flatten());
    let added: Vec<&str> = rules.flat_map(|rule| &rule.patch.add_tasks).map(|task| task.id.as_str()).collect();
    let checker = Checker { plan, added, visible, root };
    if let Some(replanner) = &recovery.replanner {
        checker.replanner(replanner, site.key("replanner"));
    }
    for (name, action) in &recovery.actions {
        checker.action(action, site.key("actions").key(name));
    }
    for (position, diagnosis) in recovery.diagnostics.iter().enumerate() {
        let site = site.key("diagnostics").item(position);
        if !recovery.actions.contains_key(&diagnosis.action) {
            site.key("action").unknown("recovery action", &diagnosis.action, recovery.actions.keys());
        }
        if let Some(task) = &diagnosis.pattern.task {
            checker.task(task, site.key("match").key("task"));
        }
        if let Some(Err(error)) = diagnosis.pattern.stderr.as_deref().map(regex::Regex::new) {
            site.key("match").key("stderr").report(values::bad_regex(&error));
        }
    }
}

struct Checker<'a> {
    plan: &'a Plan,
    /// The tasks that some rule may add.
    added: Vec<&'a str>,
    visible: VisibleNames<'a>,
    root: ProblemSite<'a>,
}

impl Checker<'_> {
    /// A replanner that is not a list of rules may add tasks of any name.
    fn task(&self, name: &str, site: ProblemSite<'_>) {
        let open = self.plan.recovery.replanner.as_ref().is_some_and(|replanner| replanner.rules.is_none());
        if !open && self.plan.tasks.find(name).is_none() && !self.added.contains(&name) {
            site.unknown("task", name, self.plan.tasks.ids().chain(self.added.iter().copied()));
        }
    }

    fn agent(&self, name: &str, site: ProblemSite<'_>) {
        if !self.plan.agents.contains_key(name) {
            site.unknown("agent", name, self.plan.agents.keys());
        }
    }

    fn replanner(&self, replanner: &Replanner, site: ProblemSite<'_>) {
        let Replanner { rules, run, agent, operator, outcomes, timeout_seconds } = replanner;
        let is_idle = !outcomes.is_empty() && run.is_none() && agent.is_none();
        site.misplaced("this replanner", &[("outcomes", is_idle)], "remove it: it is for `run` and `agent`");
        let given = [rules.is_some(), run.is_some(), agent.is_some(), *operator == Some(true)];
        if given.into_iter().filter(|given| *given).count() != 1 {
            site.invalid("a replanner has exactly one of `rules`, `run`, `agent` and `operator: true`", "give it one");
        }
        values::timeout(*timeout_seconds, site.key("timeoutSeconds"));
        if let Some(program) = run {
            values::program(program, self.visible, site.key("run"));
        }
        if let Some(name) = agent {
            self.agent(name, site.key("agent"));
        }
        for (position, rule) in rules.iter().flatten().enumerate() {
            let site = site.key("rules").item(position);
            self.task(&rule.task, site.key("task"));
            self.patch(&rule.patch, site.key("patch"));
        }
    }

    fn patch(&self, patch: &Patch, site: ProblemSite<'_>) {
        for (position, name) in patch.supersede_pending.iter().enumerate() {
            self.task(name, site.key("supersedePending").item(position));
        }
        for (position, retarget) in patch.retarget_pending.iter().enumerate() {
            let site = site.key("retargetPending").item(position);
            self.task(&retarget.task_id, site.key("taskId"));
            self.agent(&retarget.assignee, site.key("assignee"));
        }
        let expander = Expander::on_trial(self.plan, Dialect::Native, self.root.key("subworkflows"));
        expander.add(&patch.add_tasks, &self.added, site.key("addTasks"));
    }

    fn action(&self, action: &RecoveryAction, site: ProblemSite<'_>) {
        if action.run.is_some() == action.uses.is_some() {
            site.invalid("a recovery action has exactly one of `run` and `uses: resume-checkpoint`", "give it one");
        }
        for (key, program) in [("run", &action.run), ("validate", &action.validate)] {
            if let Some(program) = &program {
                values::program(program, self.visible, site.key(key));
            }
        }
        values::env(&action.env, self.visible, site.key("env"));
        values::timeout(action.timeout_seconds, site.key("timeoutSeconds"));
    }
}
