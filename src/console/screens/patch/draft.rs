//! The ways in which a person changes a patch: on the graph, with a form, and as a file.

use std::io::{self, Write};

use tempfile::NamedTempFile;

use crate::console::widget::Form;
use crate::run::RunState;
use crate::workflow::schema::{Patch, Retarget, Safety, TaskSpec};
use crate::workflow::{TaskIx, TextOr, Work};

const ID: &str = "Id";
const COMMAND: &str = "Command";
const NEEDS: &str = "Needs";
const EFFECT: &str = "Effect";

const GUIDE: &str = "\
# A patch to the part of the plan that has not run. It is checked when you leave the editor.
#
# supersedePending: [analyse]
# retargetPending: [{ taskId: review, assignee: senior }]
# addTasks:
#   - { id: mirror, needs: [fetch], run: ./search.sh --mirror, effect: none }

";

/// Supersedes a task or takes that back. A task that the patch itself adds is dropped from it.
pub fn toggle_superseded(patch: &mut Patch, id: &str) {
    let before = patch.supersede_pending.len() + patch.add_tasks.len();
    patch.supersede_pending.retain(|name| name != id);
    patch.add_tasks.retain(|task| task.id != id);
    if patch.supersede_pending.len() + patch.add_tasks.len() == before {
        patch.supersede_pending.push(id.to_owned());
    }
}

/// The agents that could take a task over.
pub fn candidates(run: &RunState, task: TaskIx) -> Vec<&str> {
    let Work::Agent(ask) = &run.plan.tasks[task].work else { return Vec::new() };
    let eligible = run.plan.eligible(ask.requires.as_ref()).map(|(name, _)| name.as_str());
    eligible.filter(|name| Some(*name) != run.assignee(task)).collect()
}

/// Gives the task to the next candidate, and after the last one back to its own agent.
pub fn retarget(patch: &mut Patch, run: &RunState, task: TaskIx) {
    let (id, candidates) = (run.plan.tasks[task].id.as_str(), candidates(run, task));
    let current = patch.retarget_pending.extract_if(.., |options| options.task_id == id).last();
    let next =
        current.and_then(|current| candidates.iter().position(|name| *name == current.assignee)).map_or(0, |at| at + 1);
    patch
        .retarget_pending
        .extend(candidates.get(next).map(|name| Retarget { task_id: id.to_owned(), assignee: (*name).to_owned() }));
}

pub fn task_form(needs: &str) -> Form {
    Form::new([(ID, ""), (COMMAND, ""), (NEEDS, needs), (EFFECT, "")])
}

pub fn task_from(form: &Form) -> Result<TaskSpec, &'static str> {
    if form.value(ID).is_empty() || form.value(COMMAND).is_empty() {
        return Err("a task needs an id and a command");
    }
    let effect =
        Some(form.value(EFFECT)).filter(|effect| !effect.is_empty()).map(serde_yaml::from_str::<Safety>).transpose();
    Ok(TaskSpec {
        id: form.value(ID).to_owned(),
        run: Some(TextOr::Text(form.value(COMMAND).to_owned())),
        needs: form.value(NEEDS).split([',', ' ']).filter(|need| !need.is_empty()).map(str::to_owned).collect(),
        effect: effect.map_err(|_| "the effect is none, idempotent or once, or is left empty")?,
        ..TaskSpec::default()
    })
}

pub fn write_file(patch: &Patch) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("omatui-patch-").suffix(".yaml").tempfile()?;
    file.write_all((GUIDE.to_owned() + &serde_yaml::to_string(patch).map_err(io::Error::other)?).as_bytes())?;
    Ok(file)
}

/// The line of that file on which the patch starts.
pub fn first_line() -> usize {
    GUIDE.lines().count() + 1
}
