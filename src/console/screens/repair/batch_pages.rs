//! The pages of the repair of several runs. Whatever holds for many of them is said once.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::batch::Member;
use super::choices::Choices;
use super::pages;
use super::planning::Planned;
use crate::console::log;
use crate::console::look::{Role, Words};
use crate::console::widget::Sheet;
use crate::ops::{self, Pacing, Store, shown_path};
use crate::repair::RepairPlan;
use crate::run::RunStatus;
use crate::view::{Description, PlanView, RunView, count, fold_alike};

const LOG_LINES: u16 = 8;

pub fn write_failures(sheet: &mut Sheet, store: &Store, runs: &[RunView<'_>]) -> ops::Result<()> {
    let mut workflows = IndexMap::<&str, Vec<RunView<'_>>>::new();
    runs.iter().for_each(|run| workflows.entry(&run.state.plan.name).or_default().push(*run));
    for (name, runs) in workflows {
        sheet.heading(format!("{name}, {}", count(runs.len(), "run")));
        sheet.tell(|it| it.matter(&runs, runs[0].attention().as_ref()));
        sheet.describe(&Description::of_the_stakes(store, &runs)?);
        sheet.gap();
        let RunView { state, .. } = runs[0];
        state.failed.first().into_iter().for_each(|task| sheet.quote(&log::tail(&store.log(state, *task), LOG_LINES)));
    }
    Ok(())
}

pub fn write_fix<'a>(sheet: &mut Sheet, files: impl Iterator<Item = &'a PathBuf>, members: &[Member]) {
    files.for_each(|file| sheet.fact("File", shown_path(file)));
    let changes = |member: &Member| {
        let mut page = Sheet::default();
        match &member.planned {
            Ok(planned) => pages::write_changes(&mut page, planned),
            Err(trouble) => page.error(trouble),
        }
        page
    };
    // The checks tell what is unproven in each, so the first stands for all here.
    let is_unproven = |member: &&Member| member.plan().is_some_and(|plan| plan.unproven.is_some());
    let shown = members.iter().filter(|it| !is_unproven(it)).chain(members.iter().find(is_unproven));
    write_each_once(sheet, shown.map(changes));
}

fn write_each_once(sheet: &mut Sheet, pages: impl Iterator<Item = Sheet>) {
    let mut told = Vec::new();
    for page in pages {
        if !told.contains(&page) {
            sheet.gap();
            sheet.append(&page);
            told.push(page);
        }
    }
}

pub fn write_checks(sheet: &mut Sheet, members: &[Member]) {
    let blocked = Vec::from_iter(members.iter().filter(|it| !it.can_run()));
    match (blocked.len(), members.len()) {
        (0, _) => {
            sheet.line(Role::Succeeded.say("✓ Nothing blocks any of them."));
            let remedies = |member: &Member| {
                let mut page = Sheet::default();
                member.plan().into_iter().for_each(|plan| pages::write_remedies(&mut page, plan, &member.choices));
                page
            };
            return write_each_once(sheet, members.iter().map(remedies));
        }
        (some, all) if some < all => sheet.line(format!("{some} of {all} are blocked. Going on leaves those out.")),
        (_, all) => sheet.line(format!("All {all} are blocked.")),
    }
    sheet.line("A key below applies to every run that it is a way on for.");
    sheet.gap();
    let planned = blocked.iter().filter_map(|it| it.planned.as_ref().ok());
    let (unproven, others): (Vec<_>, Vec<_>) = planned.partition(|it| it.plan.unproven.is_some());
    let blocks = others
        .iter()
        .flat_map(|it| it.plan.blocked_reuse.iter().map(|block| PlanView(&it.plan).in_names(&block.message)));
    fold_alike(blocks.chain(blocked.iter().filter_map(|it| it.trouble()))).into_iter().for_each(|why| sheet.error(why));
    let mut keys = Vec::new();
    for member in blocked.iter().filter(|it| it.plan().is_some_and(|plan| plan.unproven.is_none())) {
        for (plan, (remedy, (action, _))) in member.plan().into_iter().cycle().zip(member.remedies()) {
            if !keys.contains(&action) {
                keys.push(action);
                sheet.item(Words::from("  ") + Words::key(action) + "  ", PlanView(plan).in_names(remedy));
            }
        }
    }
    sheet.gap();
    let question = |planned: &Planned| {
        let mut page = Sheet::default();
        pages::write_unproven(&mut page, planned, &[]);
        page
    };
    write_each_once(sheet, unproven.into_iter().map(question));
}

pub fn write_confirmation(sheet: &mut Sheet, members: &[Member], pacing: Pacing, reason: Option<&str>) {
    let mut alike: Vec<(Sheet, Vec<(&RepairPlan, &Choices)>)> = Vec::new();
    for (plan, choices) in members.iter().filter(|it| it.can_run()).filter_map(|it| Some((it.plan()?, &it.choices))) {
        let mut work = Sheet::from(PlanView(plan).work(Vec::new()));
        work.fact("Of", plan.preview.plan.name.as_str());
        pages::write_remedies(&mut work, plan, choices);
        match alike.iter_mut().find(|(known, _)| *known == work) {
            Some((_, plans)) => plans.push((plan, choices)),
            None => alike.push((work, vec![(plan, choices)])),
        }
    }
    let total = alike.iter().map(|(_, plans)| plans.len()).sum();
    let how = if pacing == Pacing::InTurn {
        "one after another, since they share a folder. One that pauses holds up the rest"
    } else {
        "side by side"
    };
    sheet.line(Role::Strong.say(format!("{} will start, {how}.", count(total, "run"))));
    if let unfinished @ 1.. = members.iter().filter(|it| it.can_run() && it.is_unfinished).count() {
        sheet.warning(format!(
            "That ends {} as cancelled, with all that was done kept.",
            count(unfinished, "unfinished run")
        ));
    }
    for (_, plans) in &alike {
        let ((first, choices), views) = (plans[0], || plans.iter().map(|(plan, _)| PlanView(plan)));
        sheet.heading(match plans.len() {
            1 => format!("{}, 1 run", first.preview.plan.name),
            many => format!("{}, in each of {many} runs", first.preview.plan.name),
        });
        let runs =
            Vec::from_iter(plans.iter().map(|(plan, _)| RunView { state: &plan.preview, status: RunStatus::Running }));
        sheet.describe(&PlanView(first).work(fold_alike(views().flat_map(PlanView::warnings))));
        sheet.tell(|it| it.inputs_in_brief(&runs));
        pages::write_remedies(sheet, first, choices);
        fold_alike(views().flat_map(PlanView::assumptions)).into_iter().for_each(|note| sheet.fact("Note", note));
    }
    sheet.tell(|it| it.detail("Reason", Role::Text, reason));
    sheet.gap();
    let why = |member: &Member| {
        let block = member.plan().and_then(|plan| Some(PlanView(plan).in_names(&plan.blocked_reuse.first()?.message)));
        Some(format!(
            "run {} is left out: {}",
            member.choices.request.source,
            block.or(member.clash.clone()).or(member.trouble())?
        ))
    };
    fold_alike(members.iter().filter_map(why)).into_iter().for_each(|why| sheet.error(why));
}
