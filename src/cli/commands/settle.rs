//! `effects settle`.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::cli::output::{CommandContext, Exit};
use crate::ops::{Inquiry, Pile, ProbeProgress, Result, Sounding, find_task, now};
use crate::run::NextStep;
use crate::view::{Description, RunView, count, duration};

pub fn settle(
    cx: &CommandContext,
    run: &str,
    task: Option<&str>,
    only_plan: bool,
    unrelated: &BTreeSet<String>,
) -> Result<Exit> {
    let (store, state, progress) = (&cx.store, cx.run(run)?, ProbeProgress::default());
    let only = task.map(|name| find_task(&state, name)).transpose()?;
    let doubts = store.doubts(state, only)?;
    if doubts.has_probe() {
        cx.out.note(format_args!("asking the probes of {}", count(doubts.effects.len(), "effect")));
    }
    let mut inquiry = store.inquire(doubts, unrelated, &progress)?;
    while let Some(wait) = inquiry.settles_at().map(|due| due.millis_since(now())) {
        cx.out.note(format_args!(
            "some probes find nothing, but their requests could still land; asking again in {}",
            duration(wait)
        ));
        thread::sleep(Duration::from_millis(wait));
        store.inquire_again(&mut inquiry, unrelated, &progress)?;
    }
    if !only_plan {
        store.settle(&mut inquiry)?;
    }
    let Inquiry { state, .. } = &inquiry;
    let id = |it: &Sounding| state.effect_id(it.effect);
    let ids = |pile| Vec::from_iter(inquiry.pile(pile).map(id));
    let detail = |it: &Sounding| {
        let task = inquiry.task_of(it).map(|task| &state.plan.tasks[task].id);
        json!({ "effectId": id(it), "taskId": task, "status": it.pile, "detail": it.detail })
    };
    let data = json!({
        "runId": state.header.id, "recorded": !only_plan, "applied": ids(Pile::Applied), "notApplied": ids(Pile::NotApplied),
        "unknown": ids(Pile::Unknown), "probes": Value::from_iter(inquiry.soundings.iter().map(detail)),
    });
    let (view, unknown) = (RunView::of(store, state)?, inquiry.pile(Pile::Unknown).next());
    let is_clear = |it: &Sounding| it.pile != Pile::Unknown;
    cx.report("Settlement", data, |page| {
        page.line(match (inquiry.soundings.iter().any(is_clear), only_plan) {
            _ if inquiry.soundings.is_empty() => "None of this run's own effects is in doubt.",
            (true, false) => "Each clear answer is recorded as a verdict.",
            _ => "Nothing is recorded.",
        });
        let mut piles = Description::default();
        piles.piles(std::slice::from_ref(&inquiry));
        page.describe(&piles);
        let is_outdated = inquiry.pile(Pile::NotApplied).next().is_some() && store.is_outdated(state);
        match unknown {
            _ if only_plan && inquiry.soundings.iter().any(is_clear) => {
                let settle = store.command_for(&NextStep::Settle { run: state.header.id.clone() });
                page.next(settle.each("--task", task).each("--unrelated", unrelated));
            }
            Some(first) => page.next(NextStep::Reconcile { effect: id(first), probed: None }),
            None if is_outdated => {
                page.line("The workflow file has changed since, and resuming would run the old command again.");
                page.next(NextStep::Repair { file: Some(state.header.file.clone()), run: state.header.id.clone() });
            }
            None => page.next_for(view),
        }
    })?;
    Ok(if unknown.is_some() { Exit::Held } else { Exit::Done })
}
