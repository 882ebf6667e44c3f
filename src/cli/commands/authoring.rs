//! `init` and `graph`: help with writing a workflow. Neither touches the ledger.

use std::path::Path;

use serde_json::{Value, json};

use super::run::load;
use crate::cli::args::{Drawing, WorkflowArgs};
use crate::cli::output::{CommandContext, Exit};
use crate::cli::views::graph;
use crate::ops::{Detail, Outline, Result, STARTER, write_workflow};
use crate::run::NextStep;

pub fn init(cx: &CommandContext, file: &Path) -> Result<Exit> {
    write_workflow(file, STARTER)?;
    cx.report("Init", json!({ "file": file.to_string_lossy() }), |page| {
        page.line(format_args!("Wrote {}.", file.display()));
        page.next(NextStep::Run { file: Some(file.to_owned()) });
    })
}

pub fn graph(cx: &CommandContext, args: &WorkflowArgs, drawing: Drawing, detail: Detail) -> Result<Exit> {
    let plan = load(cx, args, false)?.plan;
    let outline = Outline::of(&plan, detail);
    let drawn = match drawing {
        Drawing::Text => graph::text(&outline),
        Drawing::Mermaid => graph::mermaid(&outline),
    };
    let tasks = outline.steps.iter().map(|step| {
        let mut task = json!(step);
        task["needs"] = outline.needs(step).map(|need| need.task_id.as_str()).collect();
        task
    });
    let data = json!({ "name": plan.name, "tasks": tasks.collect::<Value>(), "drawing": drawn });
    cx.report("Graph", data, |page| page.line(drawn.trim_end()))
}
