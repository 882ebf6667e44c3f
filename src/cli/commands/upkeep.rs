//! `gc`, `backup` and `doctor`.

use std::path::Path;

use serde_json::json;

use crate::cli::output::{CommandContext, Exit};
use crate::ops::{DoctorFinding, Result, Selection, now};
use crate::run::{Hint, NextStep, Time};
use crate::view::count;

pub fn gc(cx: &CommandContext, runs: &[String], older_than: Option<u64>, is_plan: bool) -> Result<Exit> {
    let runs = runs.iter().map(|name| cx.store.find_run(name)).collect::<Result<_>>()?;
    let selection = Selection { runs, ended_before: older_than.map(|age| Time(now().0.saturating_sub_unsigned(age))) };
    let (kind, verb, collected, next) = if is_plan {
        let age = older_than.map(|age| format!("{}s", age / 1000));
        let typed = cx.store.command("gc").each("--run", &selection.runs).each("--older-than", age);
        ("CollectionPlan", "Would delete", cx.store.plan_collection(&selection)?, Hint::from(typed))
    } else {
        ("Collection", "Deleted", cx.store.collect(&selection)?, NextStep::ListRuns.into())
    };
    cx.report(kind, &collected, |page| {
        let (runs, blobs) = (count(collected.deleted_runs.len(), "run"), count(collected.deleted_blobs.len(), "blob"));
        page.line(format_args!("{verb} {runs}, and {blobs} of {} bytes in all.", collected.blob_bytes));
        collected.deleted_runs.iter().for_each(|run| page.quote(run));
        for run in &collected.kept_runs {
            page.line(format_args!("Run {run} stays, because one of its effects is in doubt."));
        }
        page.next(next);
    })
}

pub fn backup(cx: &CommandContext, folder: &Path) -> Result<Exit> {
    let copy = cx.store.back_up(folder)?;
    let ledger = copy.layout().database().display().to_string();
    cx.report("Backup", json!({ "ledger": ledger }), |page| {
        page.line(format_args!("Copied the ledger and its files to {ledger}."));
        page.next(copy.command_for(&NextStep::ListRuns));
    })
}

pub fn doctor(cx: &CommandContext) -> Result<Exit> {
    let findings = cx.store.doctor(Path::new("."))?;
    let ledger = cx.store.layout().database().display().to_string();
    cx.report(
        "Diagnosis",
        json!({ "healthy": findings.is_empty(), "ledger": ledger, "findings": findings }),
        |page| {
            let found = count(findings.len(), "finding");
            page.line(format_args!("Checked {ledger}, its blobs, its runs and the workflows here: {found}."));
            for finding in &findings {
                page.heading(format_args!("{}: {}", finding.check, finding.message));
                page.quote(&finding.hint);
            }
            page.next(findings.first().map_or(NextStep::ListRuns.into(), |first| Hint::from(first.hint.as_str())));
        },
    )?;
    Ok(match findings.iter().any(DoctorFinding::is_damage) {
        true => Exit::Storage,
        false if findings.is_empty() => Exit::Done,
        false => Exit::Held,
    })
}
