//! One list of tasks as a graph: its ids, its routers' destinations and its topological order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use indexmap::IndexSet;

use crate::workflow::limits;
use crate::workflow::problem::{Code, Problem};
use crate::workflow::schema::TaskSpec;
use crate::workflow::site::ProblemSite;
use crate::workflow::task::TaskId;

pub const ID: [&str; 2] = ["id", "key"];
pub const NEEDS: [&str; 2] = ["needs", "dependsOn"];

/// Tasks are named here by their position in the list as it is written.
pub struct TaskOrder<'a> {
    /// Needs first, ties by declaration. Tasks that a cycle holds up come last.
    pub sorted: Vec<usize>,
    pub positions: HashMap<&'a str, usize>,
    /// For each destination, the routers that must choose it.
    pub routers: HashMap<usize, Vec<usize>>,
}

impl<'a> TaskOrder<'a> {
    pub fn of(specs: &'a [TaskSpec], site: ProblemSite<'_>) -> Self {
        let positions = positions(specs, site);
        Self { sorted: sort(specs, &positions, site), routers: routers(specs, &positions, site), positions }
    }
}

fn positions<'a>(specs: &'a [TaskSpec], site: ProblemSite<'_>) -> HashMap<&'a str, usize> {
    let mut positions = HashMap::with_capacity(specs.len());
    for (position, TaskSpec { id, .. }) in specs.iter().enumerate() {
        let site = site.item(position).either(ID);
        if !TaskId::is_valid(id) {
            let hint = format!("write a letter, then letters, digits, `_` and `-`, up to {} in all", limits::ID_CHARS);
            site.invalid(format!("`{}` cannot be a task's id", &id[..id.floor_char_boundary(160)]), hint);
        }
        if *positions.entry(id.as_str()).or_insert(position) != position {
            site.report(taken(id));
        }
    }
    positions
}

pub fn taken(id: &str) -> Problem {
    Problem::new(Code::DuplicateKey, format!("there is already a task `{id}`"), "give each task an id of its own")
}

fn sort(specs: &[TaskSpec], positions: &HashMap<&str, usize>, site: ProblemSite<'_>) -> Vec<usize> {
    let needs = |task: usize| specs[task].needs.iter().filter_map(|need| positions.get(need.as_str()).copied());
    let mut dependents = vec![Vec::new(); specs.len()];
    let mut unmet = vec![0usize; specs.len()];
    for (task, unmet) in unmet.iter_mut().enumerate() {
        *unmet = needs(task).map(|need| dependents[need].push(task)).count();
    }
    let mut ready: BinaryHeap<_> = (0..specs.len()).filter(|task| unmet[*task] == 0).map(Reverse).collect();
    let mut sorted = Vec::with_capacity(specs.len());
    while let Some(Reverse(task)) = ready.pop() {
        sorted.push(task);
        for &dependent in &dependents[task] {
            unmet[dependent] -= 1;
            ready.extend((unmet[dependent] == 0).then_some(Reverse(dependent)));
        }
    }
    let held_up: Vec<usize> = (0..specs.len()).filter(|task| unmet[*task] > 0).collect();
    // Every task that is held up needs another that is, so following those needs comes round to a cycle.
    let mut walked = IndexSet::new();
    for &start in &held_up {
        let fresh = walked.len();
        let mut task = start;
        while walked.insert(task) {
            task = needs(task).find(|need| unmet[*need] > 0).unwrap_or(task);
        }
        if let Some(entry) = walked.get_index_of(&task).filter(|entry| *entry >= fresh) {
            let ids: Vec<&str> = walked[entry..].iter().map(|task| specs[*task].id.as_str()).collect();
            site.item(task).either(NEEDS).report(cycle("tasks need one another", &ids, "remove one of these needs"));
        }
    }
    sorted.extend(held_up);
    sorted
}

pub fn cycle(what: &str, names: &[&str], hint: &str) -> Problem {
    const SHOWN: usize = 20;
    let rest = (names.len() > SHOWN).then_some("…");
    let path: Vec<&str> = names.iter().copied().take(SHOWN).chain(rest).chain(names.first().copied()).collect();
    Problem::new(Code::Cycle, format!("{what} in a cycle: {}", path.join(" -> ")), hint)
}

fn routers(specs: &[TaskSpec], positions: &HashMap<&str, usize>, site: ProblemSite<'_>) -> HashMap<usize, Vec<usize>> {
    let mut routers: HashMap<usize, Vec<usize>> = HashMap::new();
    for (router, spec) in specs.iter().enumerate() {
        let Some(route) = &spec.route else { continue };
        let site = site.item(router).key("route");
        let cases =
            route.cases.iter().enumerate().map(|(at, case)| (&case.tasks, site.key("cases").item(at).key("tasks")));
        let mut seen = HashSet::new();
        for (names, site) in cases.chain([(&route.default, site.key("default"))]) {
            for (name, site) in names.iter().enumerate().map(|(at, name)| (name, site.item(at))) {
                match positions.get(name.as_str()) {
                    None => site.unknown("task", name, specs.iter().map(|spec| &spec.id)),
                    Some(task) if !seen.insert(task) => {
                        site.invalid(format!("`{name}` is a destination twice"), "keep it under one case");
                    }
                    Some(&task) if !specs[task].needs.contains(&spec.id) => {
                        let hint = format!("add `{}` to the `needs` of `{name}`", spec.id);
                        site.invalid(format!("the destination `{name}` does not need its router"), hint);
                    }
                    Some(&task) => routers.entry(task).or_default().push(router),
                }
            }
        }
    }
    routers
}
