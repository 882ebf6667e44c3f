//! `scheduler` and `schedules`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::{Value, json};

use crate::cli::output::{CommandContext, Exit};
use crate::ops::{News, Result, Scheduler, SlotRecord, coming_slots};
use crate::run::{Ground, Time};
use crate::view::local_time;
use crate::workflow::{self, Given};
const PAST_SLOTS: usize = 10;

pub fn scheduler(cx: &CommandContext, files: Vec<PathBuf>, once: bool) -> Result<Exit> {
    // Slots are by the system's clock, even where that is set back.
    let now = || Time::from(jiff::Timestamp::now());
    let mut scheduler = Scheduler::new(&cx.store, files);
    let mut news = scheduler.tick(now());
    let is_fatal = |news: &News| matches!(news, News::Trouble(error) if error.ground() == Some(Ground::Input));
    // One wrong file among several must not keep the others from running.
    let has_work = news.iter().any(|it| matches!(it, News::Read { .. }));
    if !once && (has_work || !news.iter().any(is_fatal)) {
        loop {
            news.iter().for_each(|it| cx.out.note(format_args!("{}  {}", local_time(now()), in_words(cx, it))));
            thread::sleep(scheduler.until_next_tick(now()));
            news = scheduler.tick(now());
        }
    }
    news.append(&mut scheduler.finish());
    if let Some(News::Trouble(error)) =
        news.iter().position(|it| matches!(it, News::Trouble(_))).map(|at| news.remove(at))
    {
        news.iter().for_each(|it| cx.out.note(in_words(cx, it)));
        return Err(error);
    }
    let all = |view: fn(&News) -> Option<Value>| news.iter().filter_map(view).collect::<Value>();
    let data = json!({
        "started": all(|it| match it {
            News::Started { name, run, slot } => Some(json!({ "workflow": name, "runId": run, "slot": slot.map(|it| it.to_string()) })),
            _ => None,
        }),
        "passedOver": all(|it| if let News::PassedOver { record, .. } = it { Some(slots_json(record)) } else { None }),
        "resumed": all(|it| if let News::Resumed { run } = it { Some(json!(run)) } else { None }),
    });
    // cron mails whatever is printed, so with nothing to do there is nothing to say but at a terminal.
    let is_told = |news: &&News| io::stdout().is_terminal() || !matches!(news, News::Read { .. });
    cx.report("SchedulerTick", data, |page| news.iter().filter(is_told).for_each(|it| page.line(in_words(cx, it))))
}

fn in_words(cx: &CommandContext, news: &News) -> String {
    match news {
        News::Read { name, next: Some(next) } => format!("{name}: its next slot is {}", local_time(*next)),
        News::Read { name, next: None } => {
            format!("{name}: it has no slot to come, so only its deadlines and hooks are seen to")
        }
        News::Started { name, run, slot } => {
            format!("{name}: started run {run} for the slot {}", slot.unwrap_or_default())
        }
        News::PassedOver { name, record } => format!("{name}: {record}"),
        News::Resumed { run } => format!("resumed run {run}, whose deadline has passed"),
        News::HookFailed(why) => format!("warning: {why}"),
        News::Trouble(error) => format!("error: {error} ({})", cx.store.spell(&error.hint())),
    }
}

pub fn schedules(cx: &CommandContext, file: &Path, from: Option<&str>, count: usize) -> Result<Exit> {
    let workflow = workflow::load(file, &Given::default())?;
    let (coming, past) = (coming_slots(&workflow, from, count)?, cx.store.past_slots(&workflow, PAST_SLOTS)?);
    let data = json!({
        "name": workflow.plan.name, "schedule": workflow.plan.schedule,
        "slots": Value::from_iter(coming.iter().map(|slot| slot.timestamp().to_string())),
        "past": Value::from_iter(past.iter().map(slots_json)),
    });
    cx.report("Schedule", data, |page| {
        let row = |slot: &jiff::ZonedDateTime| {
            [slot.strftime("%a %Y-%m-%d %H:%M:%S %Z").to_string(), slot.timestamp().to_string()]
        };
        page.table(["SLOT", "IN UTC"], coming.iter().map(row));
        if !past.is_empty() {
            page.heading("The latest");
        }
        for record in &past {
            let summary = record.run.as_ref().and_then(|run| cx.store.summary(run).ok()?);
            let status = summary.map(|it| match cx.store.latest_repair(&it) {
                Ok(Some(repair)) => format!("{}; its {} {}: {}", it.status, repair.kind, repair.id, repair.status),
                _ => it.status.to_string(),
            });
            let run = record.run.as_ref().map(|run| format!(" as run {run}")).unwrap_or_default();
            page.quote(format_args!("{record}{run}{}", status.map(|it| format!(": {it}")).unwrap_or_default()));
        }
        page.next(cx.store.command("scheduler").path(file));
    })
}

fn slots_json(SlotRecord { slots, run, reason }: &SlotRecord) -> Value {
    json!({
        "slot": slots.first.to_string(), "lastSlot": slots.last.to_string(), "count": slots.count, "state": slots.state,
        "runId": run, "reason": reason,
    })
}
