//! Holds the workspace against the files that reused tasks left there, and lists those to put back.

use super::pass::Pass;
use super::report::{Block, BlockCode, Fate};
use crate::run::rules::dependence::Excuses;
use crate::run::{FileRecord, Files, Remedy, Special};
use crate::workflow::TaskIx;

/// What the name of a file gets when it is moved out of the way of its stored copy.
pub const MOVED_AWAY: &str = ".mine";

pub fn check_files(pass: &mut Pass<'_>) -> Files {
    let (draft, mut restored, mut spoilt) = (&pass.draft, Files::new(), Vec::new());
    let (observations, mut excuses) = (draft.situation.observations, Excuses::new(&draft.options.unrelated));
    let written = draft.written.iter().filter(|(path, _)| !draft.artifacts.contains_key(*path));
    // Later tasks may go on with a file that was written, as a formatter does with an agent's.
    let written = written.filter(|(path, _)| !draft.situation.timeline.is_as_the_run_left_it(path));
    for (is_artifact, (path, (writer, left))) in
        draft.artifacts.iter().map(|it| (true, it)).chain(written.map(|it| (false, it)))
    {
        let found = match observations.file(path, left.special.is_none()) {
            Ok(Some(found)) if found.is_same_as(left) => continue,
            _ if !is_artifact && (draft.options.waives(&draft.preview.plan.tasks[*writer]) || excuses.cover(path)) => {
                continue;
            }
            Ok(None) if !is_artifact && let Some(fault) = observations.blob_fault(left) => {
                format!("is gone, and {fault}")
            }
            Ok(None) => {
                restored.insert(path.clone(), *left);
                continue;
            }
            Ok(Some(found)) => format!("is {}", described(&found)),
            Err(why) => format!("cannot be read ({why})"),
        };
        let message = format!("{path} in the workspace {found}, but the task left {}", described(left));
        spoilt.push((path.clone(), *writer, is_artifact, message));
    }
    pass.seen_to.extend(restored.keys().map(|path| format!("{path}{MOVED_AWAY}")));
    pass.unrelated = excuses.matched;
    pass.seen_to.extend(restored.keys().cloned());
    spoilt.into_iter().for_each(|(path, writer, is_artifact, message)| block(pass, path, writer, is_artifact, message));
    restored
}

fn described(file: &FileRecord) -> String {
    match file.special {
        Some(Special::Folder) => "a folder".to_owned(),
        Some(Special::Link) => format!("a link ({})", file.digest.short()),
        None => format!("{} ({} bytes)", file.digest, file.size),
    }
}

fn block(pass: &mut Pass<'_>, path: String, writer: TaskIx, is_artifact: bool, message: String) {
    let writer = &mut pass.tasks[writer.position()];
    let (task, kind) = (writer.task_id.clone(), if is_artifact { "artifact" } else { "file" });
    (writer.disposition, writer.reason) = (Fate::Blocked, format!("its {kind} {path} was changed"));
    // A waiver keeps the edit and moving the file loses nothing, whereas running its writer again would write over it.
    let waiver = (!is_artifact).then(|| Remedy::Waive { task: task.clone() });
    let remedies =
        waiver.into_iter().chain([Remedy::MoveFile { path: path.clone() }, Remedy::AddRoot { task: task.clone() }]);
    pass.blocks.push(Block::new(&task, BlockCode::ArtifactIntegrity, message, remedies.collect()));
    pass.seen_to.insert(path);
}
