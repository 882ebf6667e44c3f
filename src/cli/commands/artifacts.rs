//! `artifacts list`, `verify` and `export`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    cli::{args::ArtifactsCommand, context::CommandContext, output::Exit},
    ops::{Artifact, CommandLine, Result, find_task},
    run::RunState,
};

pub fn execute(cx: &CommandContext, command: ArtifactsCommand) -> Result<Exit> {
    match command {
        ArtifactsCommand::List { run } => {
            let state = cx.run(&run)?;
            let listed: Vec<_> = Artifact::all_of(&state).into_iter().map(|it| (it, "stored".to_owned())).collect();
            report(cx, &state, &listed, cx.store.command("artifacts export").arg(&state.header.id).arg("DIR"));
            Ok(Exit::Done)
        }
        ArtifactsCommand::Verify { run } => {
            let state = cx.run(&run)?;
            let checked: Vec<_> =
                Artifact::all_of(&state).into_iter().map(|it| (cx.store.verify_artifact(&it), it)).collect();
            let (exit, next) = match checked.iter().find(|(fault, _)| fault.is_some()) {
                Some((_, bad)) => (
                    Exit::Storage,
                    cx.store
                        .command("retry")
                        .arg(&state.header.id)
                        .each("--from", [&bad.task])
                        .args(["--restart-successful", "--plan"]),
                ),
                None => (Exit::Done, cx.store.command("inspect").arg(&state.header.id)),
            };
            let listed: Vec<_> = checked
                .into_iter()
                .map(|(fault, it)| (it, fault.map_or("ok".to_owned(), |it| it.to_string())))
                .collect();
            report(cx, &state, &listed, next);
            Ok(exit)
        }
        ArtifactsCommand::Export { run, dir, task } => {
            let state = cx.run(&run)?;
            let task = task.map(|name| find_task(&state, &name)).transpose()?.map(|task| &state.plan.tasks[task].id);
            let chosen = Artifact::all_of(&state).into_iter().filter(|it| task.is_none_or(|task| *task == it.task));
            let last_of_each: BTreeMap<_, _> = chosen.map(|it| (it.path.clone(), it)).collect();
            let export = |it: Artifact| {
                cx.store.export_artifact(&it, &dir).map(|path| (it, format!("written to {}", path.display())))
            };
            let listed = last_of_each.into_values().map(export).collect::<Result<Vec<_>>>()?;
            report(cx, &state, &listed, cx.store.command("inspect").arg(&state.header.id));
            Ok(Exit::Done)
        }
    }
}

fn report(cx: &CommandContext, state: &RunState, artifacts: &[(Artifact, String)], next: CommandLine) {
    let view = |(it, status): &(Artifact, String)| json!({ "taskId": it.task, "path": it.path, "digest": it.file.digest, "size": it.file.size, "status": status });
    let row = |(it, status): &(Artifact, String)| {
        [it.task.to_string(), it.path.clone(), it.file.size.to_string(), it.file.digest.short(), status.clone()]
    };
    let data = || json!({ "runId": state.header.id, "artifacts": artifacts.iter().map(view).collect::<Value>() });
    cx.out.report("ArtifactList", data, |page| {
        if artifacts.is_empty() {
            page.line("No artifacts: a task keeps the files that its `artifacts` names, once it succeeds.");
            return page.next(cx.store.command("inspect").arg(&state.header.id));
        }
        page.table(["TASK", "PATH", "BYTES", "SHA-256", "STATUS"], artifacts.iter().map(row));
        page.next(next);
    });
}
