//! The scheduling strategies: which ready task goes first, and which agent gets a task that names none.

use std::collections::BTreeSet;

use crate::run::state::RunState;
use crate::workflow::schema::{Agent, Strategy};
use crate::workflow::{Plan, TaskIx, Work};

/// Up to this many tasks, descendants are counted exactly, which takes a bit for each pair of tasks.
const EXACT_TASKS: usize = 4096;

/// How much each task holds up, for the strategies that care: the number of tasks that it transitively blocks, or in
/// a plan too large for that, the length of the longest chain behind it.
pub fn criticality(plan: &Plan) -> Vec<u32> {
    let tasks = &plan.tasks;
    let mut scores = vec![0; tasks.len()];
    if !matches!(plan.scheduling.strategy, Strategy::DependencyFirst | Strategy::Composite) {
        return scores;
    }
    let words = if tasks.len() <= EXACT_TASKS { tasks.len().div_ceil(64) } else { 0 };
    let mut blocked = vec![vec![0u64; words]; tasks.len()];
    for task in tasks.in_order().into_iter().rev() {
        let mut own = std::mem::take(&mut blocked[task.position()]);
        for dependent in tasks.dependents(task).iter().map(|dependent| dependent.position()) {
            scores[task.position()] = scores[task.position()].max(scores[dependent] + 1);
            own.iter_mut().zip(&blocked[dependent]).for_each(|(own, theirs)| *own |= theirs);
            if let Some(word) = own.get_mut(dependent / 64) {
                *word |= 1 << (dependent % 64);
            }
        }
        scores[task.position()] = scores[task.position()].max(own.iter().map(|word| word.count_ones()).sum());
        blocked[task.position()] = own;
    }
    scores
}

/// The agent for a task that has none yet. Only eligible agents are ranked.
pub fn choose_agent(state: &RunState, task: TaskIx) -> Option<String> {
    let (plan, definition) = (&state.plan, &state.plan.tasks[task]);
    let Work::Agent(ask) = &definition.work else { return None };
    if state.assignee(task).is_some() {
        return None;
    }
    let eligible: Vec<(&String, &Agent)> = plan.eligible(ask.requires.as_ref()).collect();
    let wanted = keywords(&format!(
        "{} {}",
        definition.title.as_deref().unwrap_or_default(),
        ask.prompt.as_str().unwrap_or_default()
    ));
    let load = |name: &str| f64::from(state.load.get(name).copied().unwrap_or(0));
    let best = |score: &dyn Fn(&str, &Agent) -> f64| {
        let ranked = eligible.iter().map(|(name, agent)| (score(name, agent), *name));
        ranked.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))
    };
    let in_turn = eligible.get(state.assignments.checked_rem(eligible.len())?).map(|(name, _)| *name);
    let best_fit = best(&|name, agent| fit(&wanted, name, agent)).filter(|(fit, _)| *fit > 0.0);
    let chosen = match plan.scheduling.strategy {
        Strategy::RoundRobin | Strategy::DependencyFirst => in_turn,
        Strategy::LeastBusy => eligible.iter().map(|(name, _)| *name).min_by(|a, b| load(a).total_cmp(&load(b))),
        Strategy::CapabilityMatch => best_fit.map(|(_, name)| name).or(in_turn),
        Strategy::Composite => {
            let busiest = plan.agents.keys().map(|name| load(name)).fold(1.0, f64::max);
            let weights = &plan.scheduling.weights;
            let score = |name: &str, agent: &Agent| {
                weights.fit * fit(&wanted, name, agent) + weights.load * (1.0 - load(name) / busiest)
            };
            best(&score).map(|(_, name)| name)
        }
    };
    chosen.cloned()
}

/// The words shared with an agent's capabilities, plus a fraction below 1 for those shared with the rest of it.
fn fit(wanted: &BTreeSet<String>, name: &str, agent: &Agent) -> f64 {
    let shared = |text: &str| keywords(text).intersection(wanted).count() as f64;
    let about = [Some(name), agent.description.as_deref(), agent.instructions.as_deref()];
    let loosely = shared(&about.into_iter().flatten().collect::<Vec<_>>().join(" "));
    shared(&agent.capabilities.join(" ")) + loosely / (loosely + 1.0)
}

fn keywords(text: &str) -> BTreeSet<String> {
    const COMMON: &[&str] = &[
        "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "it", "of", "on", "or", "that", "the",
        "this", "to", "with", "you", "your",
    ];
    let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| word.len() > 1 && !COMMON.contains(&word.as_str())).collect()
}
