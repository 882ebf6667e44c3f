//! The pages of the repair wizard that show a plan.

use std::collections::BTreeSet;

use super::choices::{Choices, repeatable};
use super::planning::Planned;
use crate::console::describe::badges;
use crate::console::keys::Action;
use crate::console::look::{Badge, Role, Words};
use crate::console::screens::verbs;
use crate::console::widget::Sheet;
use crate::repair::{Fate, RepairPlan};
use crate::run::Remedy;
use crate::view::{PlanView, Tally, count, fold_alike, some_of};
use crate::workflow::TaskId;

/// Blocks listed on either side of the selected one.
const NEARBY_BLOCKS: usize = 20;

pub fn write_changes(sheet: &mut Sheet, planned: &Planned) {
    let view = PlanView(&planned.plan);
    if planned.plan.unproven.is_some() {
        sheet.line(
            "Something has changed that finished tasks may rest on. You are asked about it before anything runs.",
        );
        sheet.gap();
        sheet.describe(&view.unproven());
    } else if planned.changes.is_empty() && view.assumptions().next().is_none() {
        sheet.line("Nothing differs from the run that is being repaired. If the cause lay outside the workflow, go on: what failed runs again as it is.");
    }
    sheet.append(&planned.changes);
    sheet.gap();
    view.assumptions().for_each(|assumption| sheet.fact("Note", assumption));
    let probes = planned.plan.probes.iter();
    let probes =
        probes.map(|it| format!("Going on asks the probe of effect {it}, and records a clear answer as its verdict."));
    fold_alike(probes).into_iter().for_each(|note| sheet.note(note));
}

pub fn write_roots(sheet: &mut Sheet, plan: &RepairPlan, choices: &Choices, selected: Option<usize>) {
    let whose = if choices.options.from.is_empty() { "Suggested" } else { "Chosen" };
    let roots = if plan.repair_roots.is_empty() {
        "none".to_owned()
    } else {
        PlanView(plan).tally(&plan.repair_roots).to_string()
    };
    sheet.line(Words::from(format!("{whose} roots: ")) + Role::Fresh.say(roots));
    sheet.note("A root runs again, with all that follows it. The rest is reused.");
    sheet.gap();
    sheet.line(Words::join(totals(plan), "  "));
    let selected = selected.and_then(|index| plan.preview.plan.tasks.iter().nth(index)).map(|(_, task)| task);
    if let Some((task, planned)) =
        selected.and_then(|task| Some((task, plan.tasks.iter().find(|it| it.task_id == task.id)?)))
    {
        let (role, fate) = match planned.disposition {
            Fate::Reuse => (Role::Reused, "reused"),
            Fate::Execute => (Role::Fresh, "fresh"),
            Fate::Supply => (Role::Supplied, "supplied"),
            Fate::Skip | Fate::Removed => (Role::Muted, "skipped"),
            Fate::Blocked => (Role::Failed, "blocked"),
        };
        sheet.heading(task.name());
        sheet.line(role.say(fate) + ": " + PlanView(plan).in_names(&planned.reason));
        let block =
            plan.blocked_reuse.iter().find(|block| block.task_id == planned.task_id && block.message != planned.reason);
        if let Some(block) = block {
            sheet.error(PlanView(plan).in_names(&block.message));
        }
    }
}

fn totals(plan: &RepairPlan) -> impl Iterator<Item = Words> {
    let barred = plan.tasks.iter().filter(|task| task.disposition == Fate::Blocked).map(|task| &task.task_id);
    let blocked = BTreeSet::from_iter(barred.chain(plan.blocked_reuse.iter().map(|block| &block.task_id)));
    let free = |tasks: &[TaskId]| tasks.iter().filter(|task| !blocked.contains(task)).count();
    let totals = [
        (badges::TO_REUSE, free(&plan.reused_tasks)),
        (badges::TO_RUN, free(&plan.rerun_tasks)),
        (Badge { word: "supplied", ..badges::SUPPLIED }, plan.supplied_tasks.len()),
        (badges::BLOCKED, blocked.len()),
    ];
    totals
        .into_iter()
        .filter(|total| total.1 > 0)
        .map(|(badge, count)| badge.role.say(format!("{count} {}", badge.word)))
}

/// The ways on stand above the diffs, so that they are in view on the smallest screen.
pub fn write_unproven(sheet: &mut Sheet, Planned { plan, diffs, .. }: &Planned, hints: &[String]) {
    sheet.line("These results may be out of date. Do the changes matter to them?");
    sheet.gap();
    sheet.describe(&PlanView(plan).unproven());
    sheet.gap();
    for remedy in plan.blocked_reuse.iter().take(1).flat_map(|block| &block.remedies) {
        let (repeat, waive) = match remedy {
            Remedy::RunAgain { repeat, waive, .. } => (&repeat[..], &waive[..]),
            Remedy::Unrelated { repeat, .. } => (&repeat[..], &[][..]),
            _ => continue,
        };
        let key = verbs::remedy_key(remedy).map_or(" ".into(), |(action, _)| Words::key(action));
        sheet.item(Words::from("  ") + key + "  ", remedy.to_string());
        let repeat = if repeat == ["*"] { some_of(["every undeclared command among them"]) } else { some_of(repeat) };
        for (names, text) in
            [(repeat, "repeats what {} did"), (some_of(waive), "keeps {}, which must not happen twice")]
        {
            if !names.is_empty() {
                sheet.item("     ", Role::Warning.say(text.replace("{}", &names)));
            }
        }
    }
    sheet.gap();
    sheet.append(diffs);
    sheet.gap();
    hints.iter().for_each(|hint| sheet.note(format!("So as not to be asked, {hint}.")));
}

pub fn write_checks(sheet: &mut Sheet, planned @ Planned { plan, .. }: &Planned, choices: &Choices, selected: usize) {
    if let Some(unproven) = &plan.unproven {
        return write_unproven(sheet, planned, &unproven.hints);
    }
    match plan.blocked_reuse.len() {
        0 => sheet.line(Role::Succeeded.say("✓ Nothing blocks this repair.")),
        blocks => sheet.line(format!("This repair is not safe as it stands: {}.", count(blocks, "block"))),
    }
    let (view, repeats) = (PlanView(plan), Tally::of_ids(&plan.preview.plan.tasks, repeatable(plan)).in_full());
    let nearby =
        plan.blocked_reuse.iter().enumerate().skip(selected.saturating_sub(NEARBY_BLOCKS)).take(2 * NEARBY_BLOCKS);
    for (index, block) in nearby {
        sheet.gap();
        let name = badges::BLOCKED.glyph() + " " + Role::Strong.say(format!("{}:", view.name(&block.task_id)));
        sheet.choice(index, Some(selected), name, view.in_names(&block.message));
        if index == selected {
            for remedy in &block.remedies {
                let key = verbs::remedy_key(remedy).map_or(" ".into(), |(action, _)| Words::key(action));
                let meaning = match remedy {
                    Remedy::Repeat { .. } if repeatable(plan).nth(1).is_some() => {
                        format!("say that all of these are safe to run twice: {repeats}")
                    }
                    _ => view.in_names(remedy),
                };
                sheet.continue_choice(Words::from("    ") + key + "  ", meaning);
            }
            sheet.continue_choice("       ".into(), Role::Muted.say(block.rule.to_string()));
        }
    }
    sheet.gap();
    write_remedies(sheet, plan, choices);
    if choices.has_remedies() {
        sheet.fact("", Words::hint(Action::TakeBack, "takes these back"));
    }
}

pub fn write_remedies(sheet: &mut Sheet, plan: &RepairPlan, Choices { options, request, .. }: &Choices) {
    let named =
        |typed: &BTreeSet<String>| PlanView(plan).tally(&Vec::from_iter(typed.iter().map(TaskId::from))).in_full();
    if request.again {
        sheet.fact("Again", "this is new work, whatever other runs of the job have done");
    }
    if options.restart_successful {
        sheet.fact("Confirmed", "roots that succeeded run again");
    }
    let taken = [
        ("Waived", named(&options.waive)),
        ("Supplied", named(&options.supply.keys().cloned().collect())),
        ("May repeat", named(&options.repeat)),
        ("Kept", named(&options.keep)),
        ("Continued", named(&options.continues)),
        ("Unrelated", Vec::from_iter(options.unrelated.iter().cloned()).join(", ")),
        ("Action", some_of(options.actions.iter().map(|(task, action)| format!("{action}, before {task}")))),
    ];
    taken.into_iter().filter(|taken| !taken.1.is_empty()).for_each(|(label, names)| sheet.fact(label, names));
}

pub fn write_confirmation(sheet: &mut Sheet, plan: &RepairPlan, choices: &Choices, reason: Option<&str>) {
    let (view, savings) = (PlanView(plan), PlanView(plan).savings());
    let saves = Some(savings).filter(|it| !it.is_empty()).map(|it| Role::Muted.say(format!("saving {it}")));
    sheet.line(Words::join(totals(plan).chain(saves), "  "));
    sheet.gap();
    sheet.describe(&view.work(view.warnings()));
    write_remedies(sheet, plan, choices);
    sheet.tell(|it| it.detail("Reason", Role::Text, reason));
    sheet.gap();
    PlanView(plan).assumptions().for_each(|assumption| sheet.fact("Note", assumption));

    plan.blocked_reuse
        .iter()
        .take(1)
        .for_each(|block| sheet.error(view.in_names(format!("{}: {}", block.task_id, block.message))));
}
