//! `gc`, `doctor` and `completions`.

use std::path::Path;

use clap::CommandFactory;
use serde_json::json;

use crate::{
    cli::{args::Cli, context::CommandContext, output::Exit, page::counted},
    ops::{Collected, CommandLine, DoctorFinding, Result, Selection, now},
    run::Time,
};

fn selection(cx: &CommandContext, runs: &[String], older_than: Option<u64>) -> Result<Selection> {
    let runs = runs.iter().map(|name| cx.store.find_run(name)).collect::<Result<_>>()?;
    Ok(Selection { runs, ended_before: older_than.map(|age| Time(now().0.saturating_sub_unsigned(age))) })
}

pub fn plan_gc(cx: &CommandContext, runs: &[String], older_than: Option<u64>) -> Result<Exit> {
    let selection = selection(cx, runs, older_than)?;
    let next = cx
        .store
        .command("gc")
        .each("--run", &selection.runs)
        .each("--older-than", older_than.map(|age| format!("{}s", age / 1000)));
    Ok(collected(cx, ("CollectionPlan", "Would delete"), &cx.store.plan_collection(&selection)?, next))
}

pub fn gc(cx: &CommandContext, runs: &[String], older_than: Option<u64>) -> Result<Exit> {
    Ok(collected(
        cx,
        ("Collection", "Deleted"),
        &cx.store.collect(&selection(cx, runs, older_than)?)?,
        cx.store.command("runs"),
    ))
}

fn collected(cx: &CommandContext, (kind, verb): (&str, &str), collected: &Collected, next: CommandLine) -> Exit {
    cx.out.report(
        kind,
        || collected,
        |page| {
            let (runs, blobs) =
                (counted(collected.deleted_runs.len(), "run"), counted(collected.deleted_blobs.len(), "blob"));
            page.line(format_args!("{verb} {runs}, and {blobs} of {} bytes in all.", collected.blob_bytes));
            for run in &collected.deleted_runs {
                page.quote(run);
            }
            for run in &collected.kept_runs {
                page.line(format_args!("Run {run} stays, because one of its effects is in doubt."));
            }
            page.next(next);
        },
    );
    Exit::Done
}

pub fn doctor(cx: &CommandContext) -> Result<Exit> {
    let findings = cx.store.doctor(Path::new("."))?;
    let ledger = cx.store.layout().database().display().to_string();
    cx.out.report(
        "Diagnosis",
        || json!({ "healthy": findings.is_empty(), "ledger": ledger, "findings": findings }),
        |page| {
            page.line(format_args!(
                "Checked {ledger}, its blobs, its runs and the workflows here: {}.",
                counted(findings.len(), "finding")
            ));
            for finding in &findings {
                page.heading(format_args!("{}: {}", finding.check, finding.message));
                page.quote(&finding.hint);
            }
            page.next(
                findings.first().map_or_else(|| cx.store.command("runs").to_string(), |first| first.hint.clone()),
            );
        },
    );
    Ok(match findings.iter().any(DoctorFinding::is_damage) {
        true => Exit::Storage,
        false if findings.is_empty() => Exit::Done,
        false => Exit::Held,
    })
}

pub fn completions(cx: &CommandContext, shell: clap_complete::Shell) -> Exit {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    // It would also offer the hidden commands, which only omatui itself starts.
    let whole = Cli::command();
    let visible = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut offered = clap::Command::new("omatui")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments().cloned())
        .subcommands(visible);
    clap_complete::generate(shell, &mut offered, "omatui", &mut script);
    let script = String::from_utf8_lossy(&script);
    cx.out.report("Completions", || json!({ "script": script }), |page| page.verbatim(&script));
    Exit::Done
}
