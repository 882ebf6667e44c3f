//! What to confirm for a compensation: the undo steps that the workflow declares, or an undo that was done by hand.

use std::collections::BTreeSet;

use super::choice::{Choice, Opening, Reason, Said};
use super::lifecycle::changed_variables;
use crate::console::describe::sheets;
use crate::console::shell::{Afterwards, Done, SelectedTask};
use crate::ops::{self, Store};
use crate::repair::{CompensationPlan, Undoing};
use crate::run::RunId;
use crate::run::rules::dependence::Excuses;
use crate::view::{PlanView, some_of};
use crate::workflow::TaskId;

/// A longer list of tasks to undo by hand is cut; the next visit shows the rest.
const MOST_MANUAL: usize = 50;

pub fn compensate(
    store: &Store,
    SelectedTask { run, task: only }: &SelectedTask,
    afterwards: Afterwards,
) -> ops::Result<Opening> {
    let (source, planned) =
        (store.load(run)?, store.plan_compensation(run, only.as_ref().map(TaskId::as_str), &Undoing::Declared)?);
    let changed = store.changed_for_undo(&source, &planned, &mut Excuses::default())?;
    let CompensationPlan { plan, undeclared, .. } = planned;
    let meaning = "The workflow's undo steps run, the latest first, as a linked run.";
    let mut declared = choice(store, run, only.clone(), meaning, afterwards, |_| Undoing::Declared, changed.clone());
    changed_variables(&changed).into_iter().for_each(|warning| declared.detail.warning(warning));
    for (_, step) in plan.tasks.iter() {
        declared
            .detail
            .heading(PlanView::in_names_of(&source.plan.tasks, step.id.as_str().replace("compensate--", "undo ")));
        declared.detail.tell(|it| it.work(step));
    }
    if !undeclared.is_empty() {
        declared.detail.gap();
        declared.detail.warning(format!("No undo step is declared for {}.", some_of(&undeclared)));
    }
    let by_hand = only.clone().map_or(undeclared, |task| vec![task]);
    let mut choices = Vec::new();
    if !plan.tasks.is_empty() || by_hand.is_empty() {
        declared.obstacle = plan.tasks.is_empty().then(|| "This run has no applied mutation left to undo.".to_owned());
        choices.push(Choice { name: "run the undo steps".to_owned(), ..declared });
    }
    for task in by_hand.into_iter().take(MOST_MANUAL) {
        let (name, meaning) = (
            format!("{task}, by hand"),
            format!("You have undone what {task} did, and this records it. Nothing runs."),
        );
        let manual = choice(
            store,
            run,
            Some(task),
            &meaning,
            afterwards,
            |reason| Undoing::Manual(reason.to_owned()),
            BTreeSet::new(),
        );
        choices.push(Choice {
            name,
            reason: Reason::Required,
            line: manual.line.clone().map(|line| line.arg("--manual")),
            ..manual
        });
    }
    Opening::choose(sheets::run_name(&source), choices)
}

fn choice(
    store: &Store,
    run: &RunId,
    only: Option<TaskId>,
    meaning: &str,
    afterwards: Afterwards,
    undoing: fn(&str) -> Undoing,
    unrelated: BTreeSet<String>,
) -> Choice {
    let (line, run) =
        (store.command("compensate").arg(run).each("--task", &only).each("--unrelated", &unrelated), run.clone());
    Choice::new("compensate", meaning, line, move |store, Said { reason, .. }| {
        let (only, undoing) = (only.as_ref().map(TaskId::as_str), undoing(reason.as_deref().unwrap_or_default()));
        let done =
            Done::watching(store, store.compensate(&run, only, &undoing, reason.as_deref(), false, &unrelated)?)?;
        Ok(Done { next: done.next.filter(|_| afterwards == Afterwards::Watch), ..done })
    })
}
