//! `init`, `graph` and `schema`: help with writing a workflow. None of them touches the ledger.

use std::path::Path;

use serde_json::{Value, json};

use super::run::load;
use crate::{
    cli::{
        args::{Drawing, WorkflowArgs},
        context::CommandContext,
        output::Exit,
        views::graph,
    },
    ops::{Detail, Outline, Result, STARTER, write_workflow},
    workflow::json_schema,
};

pub fn init(cx: &CommandContext, file: &Path) -> Result<Exit> {
    write_workflow(file, STARTER)?;
    cx.out.report(
        "Init",
        || json!({ "file": file.to_string_lossy() }),
        |page| {
            page.line(format_args!("Wrote {}.", file.display()));
            page.next(cx.store.command("run").path(file));
        },
    );
    Ok(Exit::Done)
}

pub fn graph(cx: &CommandContext, args: &WorkflowArgs, drawing: Drawing, detail: Detail) -> Result<Exit> {
    let plan = load(cx, args)?.plan;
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
    let data = || json!({ "name": plan.name, "tasks": tasks.collect::<Value>(), "drawing": drawn });
    cx.out.report("Graph", data, |page| page.line(drawn.trim_end()));
    Ok(Exit::Done)
}

pub fn schema(cx: &CommandContext) -> Exit {
    cx.out.report("Schema", json_schema, |page| page.line(format_args!("{:#}", json_schema())));
    Exit::Done
}
