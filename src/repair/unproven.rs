//! The one block for all the results that a plan cannot prove, and the two ways past it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use indexmap::IndexSet;

use super::clean_ups::{self, Doubtful};
use super::orders::Orders;
use super::pass::Pass;
use super::report::{Block, BlockCode, Change, Fate, Unproven};
use super::suspicion::{Cause, Inquiry};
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
        for Doubtful { name, is_carried, reused } in clean_ups::in_doubt(pass) {
            // A clean-up that was called unrelated, and has not run since, is not asked about again.
            if let Some((glob, _)) = source.unrelated.iter().find(|(_, names)| is_carried && names.contains(&name)) {
                excuses.matched.entry(glob.clone()).or_default().insert(name);
                continue;
            }
            let cause: Rc<[Cause]> = Rc::new([Cause::CleanUp(name.as_str().into())]);
            reused.into_iter().for_each(|task| against.entry(task).or_default().push(Rc::clone(&cause)));
        }
        // Many tasks share one list of causes, which is weighed once.
        let (mut doubts, mut weighed) = (Self { assumed: inquiry.assumed, ..Self::default() }, HashMap::new());
        for (task, lists) in &against {
            let mut few = Vec::new();
            for list in lists {
                few.extend_from_slice(
                    weighed.entry(Rc::as_ptr(list)).or_insert_with(|| doubts.weigh(list, &mut excuses)),
                );
            }
            if few.is_empty() {
                doubts.excused.insert(*task);
            } else {
                doubts.tasks.insert(*task, few);
            }
        }
        Self { unrelated: excuses.matched, ..doubts }
    }

    /// Notes each cause as open or as excused, and gives the first few open ones.
    fn weigh(&mut self, causes: &[Cause], excuses: &mut Excuses) -> Vec<Cause> {
        let (excused, mut open): (Vec<_>, Vec<_>) = causes.iter().cloned().partition(|it| excuses.cover(it.name()));
        self.excused_at
            .extend(excused.iter().filter_map(|it| if let Cause::File(file) = it { Some(file.at) } else { None }));
        self.causes.extend(open.iter().cloned());
        open.truncate(FEW + 1);
        open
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
        // A secret that has changed since cannot be masked in what a file held then.
        let timeline = pass.draft.situation.timeline;
        let mut starts = timeline.notes().iter().filter(|note| !note.is_stop);
        let can_mask = starts.all(|note| note.differing(&timeline.now().variables).is_disjoint(&pass.secrets));
        unproven.diffs =
            Vec::from_iter(unproven.files.iter().take(if can_mask { MOST_DIFFS } else { 0 }).filter_map(|file| {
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
                .any(|it| plan.tasks.and_parents(&plan.tasks[it]).any(|it| it.id == **id))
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
    let is_of_files = unproven.is_unseen || !unproven.files.is_empty();
    let of_reads = undeclared.first().filter(|_| is_of_files).map(|task| {
        format!(r#"list all that `{task}` reads beside the files that it names, as in `reads: ["src/**"]`, or say `reads: []`"#)
    });
    let of_undoes = unproven.clean_ups.first().map(|task| {
        format!(
            "say what `{task}` takes down, as in `undoes: [{}]`, or `undoes: []`",
            undeclared.first().map_or("TASK", String::as_str)
        )
    });
    of_reads.into_iter().chain(of_undoes).collect()
}
