//! `artifacts list`, `verify` and `export`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cli::args::ArtifactsCommand;
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{Artifact, Result, find_task};
use crate::run::{Hint, NextStep};

pub fn execute(cx: &CommandContext, command: ArtifactsCommand) -> Result<Exit> {
    let (ArtifactsCommand::List { run } | ArtifactsCommand::Verify { run } | ArtifactsCommand::Export { run, .. }) =
        &command;
    let state = cx.run(run)?;
    let (run, mut artifacts) = (state.header.id.clone(), Artifact::all_of(&state));
    let (mut exit, mut next) = (Exit::Done, Hint::from(NextStep::Inspect { run: run.clone() }));
    const WITHHELD: &str = "not stored: it holds a secret";
    let statuses: Vec<String> = match command {
        ArtifactsCommand::List { .. } => {
            next = if artifacts.is_empty() { next } else { NextStep::ExportArtifacts { run: run.clone() }.into() };
            vec!["stored".to_owned(); artifacts.len()]
        }
        ArtifactsCommand::Verify { .. } => {
            let faults: Vec<_> = artifacts.iter().map(|it| cx.store.verify_artifact(it)).collect();
            if let Some(bad) = faults.iter().position(Option::is_some) {
                let retry = NextStep::RetryFrom { run: run.clone(), task: artifacts[bad].task.clone() };
                (exit, next) = (Exit::Storage, cx.store.command_for(&retry).arg("--plan").into());
            }
            faults.iter().map(|fault| fault.map_or("ok".to_owned(), |it| it.to_string())).collect()
        }
        ArtifactsCommand::Export { dir, task, .. } => {
            let task = task.map(|name| find_task(&state, &name)).transpose()?.map(|task| &state.plan.tasks[task].id);
            artifacts.retain(|it| task.is_none_or(|task| *task == it.task));
            let last_of_each: BTreeMap<_, _> = artifacts.drain(..).map(|it| (it.path.clone(), it)).collect();
            artifacts.extend(last_of_each.into_values());
            let export = |it: &Artifact| Ok(format!("written to {}", cx.store.export_artifact(it, &dir)?.display()));
            artifacts
                .iter()
                .map(|it| if it.file.withheld { Ok(String::new()) } else { export(it) })
                .collect::<Result<_>>()?
        }
    };
    let listed =
        || artifacts.iter().zip(&statuses).map(|(it, status)| (it, if it.file.withheld { WITHHELD } else { status }));
    let views = listed().map(|(Artifact { task, path, file }, status)| {
        json!({ "taskId": task, "path": path, "digest": file.digest, "size": file.size, "status": status })
    });
    let rows = listed().map(|(Artifact { task, path, file }, status)| {
        [task.to_string(), path.clone(), file.size.to_string(), file.digest.short(), status.to_owned()]
    });
    cx.report("ArtifactList", json!({ "runId": run, "artifacts": views.collect::<Value>() }), |page| {
        match artifacts.is_empty() {
            true => page.line("No artifacts: a task keeps the files that its `artifacts` names, once it succeeds."),
            false => page.table(["TASK", "PATH", "BYTES", "SHA-256", "STATUS"], rows),
        }
        page.next(next);
    })?;
    Ok(exit)
}
