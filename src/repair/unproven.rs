//! The one block for all the results that a plan cannot prove, and the two ways past it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use indexmap::IndexSet;

use super::clean_ups;
use super::orders::Orders;
use super::pass::Pass;
use super::report::{Block, BlockCode, Change, Fate, Unproven};
use super::suspicion::{Cause, Inquiry};
use super::timeline::extension;
use crate::run::rules::dependence::Excuses;
use crate::run::{Remedy, Time, Unrelated};
use crate::workflow::schema::Safety;
use crate::workflow::{Plan, Task, TaskId, TaskIx};

/// The most names that one sentence or one suggested flag has.
const FEW: usize = 6;
const MOST_DIFFS: usize = 20;

/// What is against the reused tasks, less what the operator has called unrelated.
#[derive(Default)]
pub struct Doubts {
    /// Each with its first few causes.
    tasks: BTreeMap<TaskIx, Vec<Cause>>,
    causes: BTreeSet<Cause>,
    /// The tasks against which there is nothing else.
    excused: BTreeSet<TaskIx>,
    pub unrelated: Unrelated,
    /// When each of those files last changed, so that a plan that was shown does not cover the next change.
    pub excused_at: BTreeSet<Time>,
    pub assumed: BTreeSet<String>,
}

impl Doubts {
    pub fn of(pass: &Pass<'_>, mut inquiry: Inquiry<'_, '_>) -> Self {
        let (mut against, source) = (inquiry.causes(), &pass.draft.situation.source.header);
        let mut excuses = Excuses::new(&pass.draft.options.unrelated);
        excuses.matched.clone_from(&pass.unrelated);
        for (clean_up, tasks) in clean_ups::in_doubt(pass) {
            // A clean-up that was called unrelated, and has not run since, is not asked about again.
            let has_run = source.reasons.keys().any(|task| task.as_str().split("--").next() == Some(clean_up.as_str()));
            let earlier = source.unrelated.iter().find(|(_, names)| names.contains(clean_up.as_str()) && !has_run);
            if let Some((glob, _)) = earlier {
                excuses.matched.entry(glob.clone()).or_default().insert(clean_up.to_string());
                continue;
            }
            let cause: Rc<[Cause]> = Rc::new([Cause::CleanUp(clean_up)]);
            tasks.into_iter().for_each(|task| against.entry(task).or_default().push(Rc::clone(&cause)));
        }
        // Many tasks share one list of causes, which is gone through once.
        let (mut doubts, mut left) = (Self { assumed: inquiry.assumed, ..Self::default() }, HashMap::new());
        for (task, lists) in &against {
            let mut few = Vec::new();
            for list in lists {
                few.extend_from_slice(left.entry(Rc::as_ptr(list)).or_insert_with(|| {
                    let (excused, open): (Vec<_>, Vec<_>) =
                        list.iter().cloned().partition(|it| excuses.cover(it.name()));
                    doubts.excused_at.extend(
                        excused.iter().filter_map(|it| if let Cause::File(file) = it { Some(file.at) } else { None }),
                    );
                    doubts.causes.extend(open.iter().cloned());
                    Vec::from_iter(open.into_iter().take(FEW + 1))
                }));
            }
            _ = if few.is_empty() { doubts.excused.insert(*task) } else { doubts.tasks.insert(*task, few).is_none() };
        }
        Self { unrelated: excuses.matched, ..doubts }
    }

    /// Has the next pass take the ways on that the operator has chosen.
    pub fn settle(&self, pass: &Pass<'_>, orders: &mut Orders) {
        let (options, plan) = (pass.draft.options, &pass.draft.preview.plan);
        for (task, causes) in self.tasks.iter().map(|(task, causes)| (&plan.tasks[*task], causes)) {
            if options.waives(task) {
                orders.waived.insert(task.id.clone(), in_words(causes));
            } else if options.restart_successful && !happens_once(plan, task) {
                orders.redo.insert(task.id.clone(), in_words(causes));
            }
        }
    }

    /// Whether any task is still unproven.
    pub fn are_open(&self, pass: &Pass<'_>) -> bool {
        self.open(pass).next().is_some()
    }

    fn open<'a>(&'a self, pass: &'a Pass<'_>) -> impl Iterator<Item = (TaskIx, &'a Task)> {
        let tasks = self.tasks.keys().map(|task| (*task, &pass.draft.preview.plan.tasks[*task]));
        tasks.filter(|(_, task)| !pass.draft.options.waives(task))
    }

    /// All the flags that running them again takes, given the pass in which that was tried, and what it left.
    pub fn run_again(&self, pass: &Pass<'_>, trial: &Pass<'_>, left: &Self) -> Remedy {
        let tasks = &trial.draft.preview.plan.tasks;
        let guarded = trial.blocks.iter().filter(|block| block.rule == BlockCode::UnreconciledEffect);
        let wanted = |is_wanted: fn(&Remedy) -> bool| {
            let blocks = guarded.clone().filter(move |block| block.remedies.iter().any(is_wanted));
            blocks.filter_map(|block| Some(&tasks[tasks.find(block.task_id.as_str())?]))
        };
        let once = wanted(|it| matches!(it, Remedy::Waive { .. })).chain(left.open(trial).map(|(_, task)| task));
        Remedy::RunAgain {
            restart: self.open(pass).any(|(_, task)| !happens_once(&pass.draft.preview.plan, task)),
            repeat: match as_written(wanted(|it| matches!(it, Remedy::Repeat { .. }))) {
                many if many.len() > FEW => vec!["*".to_owned()],
                few => few,
            },
            waive: as_written(once),
        }
    }

    pub fn note_excused(&self, pass: &mut Pass<'_>) {
        for task in &self.excused {
            "what has changed was said to be unrelated".clone_into(&mut pass.tasks[task.position()].reason);
        }
    }

    /// Blocks the plan, with this as its first block.
    pub fn block(&self, pass: &mut Pass<'_>, run_again: Remedy) -> Option<Unproven> {
        let plan = pass.draft.preview.plan.clone();
        let open = Vec::from_iter(self.open(pass).map(|(task, _)| task));
        let mut unproven =
            Unproven { tasks: open.iter().map(|task| plan.tasks[*task].id.clone()).collect(), ..Unproven::default() };
        for cause in self.causes.iter().cloned() {
            match cause {
                Cause::File(file) => unproven.files.push(file),
                Cause::Variable(name) => unproven.variables.push(name),
                Cause::CleanUp(task) => unproven.clean_ups.push(task),
                Cause::Unseen => unproven.is_unseen = true,
            }
        }
        unproven.files.dedup_by(|one, other| one.path == other.path);
        unproven.diffs = Vec::from_iter(unproven.files.iter().take(MOST_DIFFS).filter_map(|file| {
            let [before, after] = pass.draft.situation.observations.versions(&file.path, file.before?)?;
            Some(Change { part: file.path.clone(), before, after })
        }));
        let undeclared = open.iter().map(|task| &plan.tasks[*task]).filter(|task| task.reads.is_none());
        unproven.hints = hints(&unproven, &as_written(undeclared));

        let is_repeated = |id: &&TaskId| {
            let blocks =
                pass.blocks.iter().filter(|it| it.remedies.iter().any(|it| matches!(it, Remedy::Repeat { .. })));
            blocks
                .filter_map(|block| plan.tasks.find(block.task_id.as_str()))
                .any(|it| plan.tasks[it].answers_to(id.as_str()))
        };
        let repeat = unproven.clean_ups.iter().filter(is_repeated).map(ToString::to_string).collect();
        let remedies = vec![run_again, Remedy::Unrelated { globs: globs(&self.causes), repeat }];
        let names = as_written(open.iter().map(|task| &plan.tasks[*task]));
        let quoted = few(names.iter().map(|name| format!("`{name}`")));
        let causes = Vec::from_iter(self.causes.iter().cloned());
        let message = format!("{}, so what {quoted} did may be out of date", in_words(&causes));
        pass.blocks.insert(
            0,
            Block::new(unproven.tasks.first()?, BlockCode::DefinitionFingerprintMismatch, message, remedies),
        );
        for task in open {
            let planned = &mut pass.tasks[task.position()];
            (planned.disposition, planned.reason) = (Fate::Blocked, in_words(&self.tasks[&task]));
        }
        Some(unproven)
    }
}

/// A task with business keys is safe to run again, since it takes the results that it has.
pub fn happens_once(plan: &Plan, task: &Task) -> bool {
    plan.safety_of(task) == Safety::Once && !plan.is_keyed(task)
}

/// The names of these tasks, with a fan-out's for its items.
fn as_written<'a>(tasks: impl Iterator<Item = &'a Task>) -> Vec<String> {
    let names = tasks.map(|task| task.as_item().map_or(&task.id, |origin| &origin.parent).to_string());
    Vec::from_iter(IndexSet::<String>::from_iter(names))
}

fn few(names: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(IndexSet::<String>::from_iter(names)) {
        many if many.len() > FEW => format!("{} and more", many[..FEW].join(", ")),
        few => few.join(", "),
    }
}

fn in_words(causes: &[Cause]) -> String {
    let of_kind =
        |is_kind: fn(&Cause) -> bool| few(causes.iter().filter(|it| is_kind(it)).map(|it| it.name().to_owned()));
    let clauses = [
        (of_kind(|it| matches!(it, Cause::File(_) | Cause::Variable(_))), "{} changed"),
        (of_kind(|it| matches!(it, Cause::CleanUp(_))), "the clean-up {} may have undone something"),
        (of_kind(|it| *it == Cause::Unseen), "omatui could not look through the workspace, which is too large"),
    ];
    let said = clauses.iter().filter(|(names, _)| !names.is_empty()).map(|(names, clause)| clause.replace("{}", names));
    Vec::from_iter(said).join(", and ")
}

/// Few globs that cover all the causes, and as little else as may be.
fn globs(causes: &BTreeSet<Cause>) -> Vec<String> {
    let at_depth = |depth: usize| {
        let glob = |cause: &Cause| match cause.name().match_indices('/').nth(depth) {
            Some((end, _)) if matches!(cause, Cause::File(_)) => {
                format!("{}/**", globset::escape(&cause.name()[..end]))
            }
            _ if cause.name().starts_with('-') => format!("./{}", cause.name()),
            _ => cause.name().to_owned(),
        };
        Vec::from_iter(BTreeSet::from_iter(causes.iter().map(glob)))
    };
    [usize::MAX, 2, 1, 0]
        .into_iter()
        .map(at_depth)
        .find(|globs| globs.len() <= FEW)
        .unwrap_or_else(|| vec!["*".to_owned()])
}

/// The lines of the workflow that would spare the question.
fn hints(unproven: &Unproven, undeclared: &[String]) -> Vec<String> {
    let pattern = |path: &str| match (path.split_once('/'), extension(path)) {
        (Some((folder, _)), _) => format!("{folder}/**"),
        (None, Some(extension)) => format!("*.{extension}"),
        (None, None) => path.to_owned(),
    };
    let inside = unproven.files.iter().filter(|file| !file.path.starts_with("../")).map(|file| pattern(&file.path));
    let example = Vec::from_iter(BTreeSet::from_iter(inside).into_iter().take(3));
    let example = serde_json::Value::from(if example.is_empty() { vec!["src/**".to_owned()] } else { example });
    let is_of_files = unproven.is_unseen || !unproven.files.is_empty();
    let of_reads = undeclared.first().filter(|_| is_of_files).map(|task| {
        format!("say what `{task}` reads beside the files that it names, as in `reads: {example}`, or `reads: []`")
    });
    let of_undoes = unproven.clean_ups.first().map(|task| {
        format!(
            "say what `{task}` takes down, as in `undoes: [{}]`, or `undoes: []`",
            undeclared.first().map_or("TASK", String::as_str)
        )
    });
    of_reads.into_iter().chain(of_undoes).collect()
}
