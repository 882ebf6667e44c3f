//! Writes an overview, off the drawing thread.

use std::collections::HashMap;

use crate::console::describe::{badges, progress};
use crate::console::keys::Action;
use crate::console::log;
use crate::console::look::{Role, Words, format};
use crate::console::widget::Sheet;
use crate::ledger::Summary;
use crate::ops::{self, Folding, RunNote, SlotRecord, Store, TrackRecord, Upcoming, shown_path};
use crate::run::slots::SlotState;
use crate::run::{Need, RunId, RunKind, RunState, RunStatus};
use crate::view::{
    Description, Phrase, RunView, count, describe_failed_hook, duration, figure, local_time, names, short_time,
    spending, telling_inputs,
};

/// Of a larger group only this many runs are read, the newest first.
const MOST_RUNS: usize = 200;
const LOG_LINES: u16 = 40;
const LOG_LINES_ON_A_PAGE: usize = 6;
const LISTED_MEMBERS: usize = 12;
const LISTED_RUNS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// One run, or several that have the same cause.
    Runs(Vec<RunId>),
    /// Runs that a later run of their job has overtaken, with what the inbox says of the first.
    Overtaken(Vec<RunId>, String),
    /// Events that a hook has failed to take.
    Hooks(Vec<String>),
    Schedule(Box<Upcoming>),
}

#[derive(Clone, Default)]
pub struct Overview {
    pub title: Words,
    /// It is shown first, and then the key to press, however little room there is.
    pub head: Sheet,
    pub next: Words,
    pub body: Sheet,
    /// With the name of its task.
    pub log: Option<(String, Vec<Words>)>,
    /// Lineage and decisions.
    pub past: Sheet,
    pub needs: Vec<Need>,
    /// It changes by the second, whether or not anything is recorded.
    pub is_live: bool,
}

/// The runs that have been read, so that a live one is only caught up with.
pub type States = HashMap<RunId, RunState>;

impl Subject {
    pub fn runs(&self) -> &[RunId] {
        match self {
            Self::Runs(runs) | Self::Overtaken(runs, _) => &runs[..runs.len().min(MOST_RUNS)],
            Self::Hooks(_) | Self::Schedule(_) => &[],
        }
    }
}

impl Overview {
    pub fn read(store: &Store, subject: &Subject, states: &mut States) -> ops::Result<Self> {
        for run in subject.runs() {
            match states.get_mut(run) {
                Some(state) => store.catch_up(state)?,
                None => drop(states.insert(run.clone(), store.load(run)?)),
            }
        }
        let runs =
            subject.runs().iter().map(|run| RunView::of(store, &states[run])).collect::<ops::Result<Vec<_>>>()?;
        match subject {
            Subject::Runs(_) => Self::of_runs(store, &runs),
            Subject::Overtaken(_, text) => Self::of_runs(store, &runs).map(|it| it.overtaken(&runs, text)),
            Subject::Hooks(ids) => Self::of_hooks(store, ids),
            Subject::Schedule(upcoming) => Ok(Self::of_schedule(upcoming)),
        }
    }

    /// All of it as one page.
    pub fn whole(&self) -> Sheet {
        let mut sheet = self.head.clone();
        if !self.next.is_empty() {
            sheet.line(self.next.clone());
        }
        let mut log = Sheet::default();
        if let Some((task, lines)) = &self.log {
            log.line(log_title(task));
            log.quote(&lines[lines.len().saturating_sub(LOG_LINES_ON_A_PAGE)..]);
        }
        for part in [&log, &self.body, &self.past] {
            sheet.gap();
            sheet.append(part);
        }
        sheet
    }

    fn of_runs(store: &Store, runs: &[RunView<'_>]) -> ops::Result<Self> {
        let Some(first @ RunView { state, status }) = runs.first().copied() else { return Ok(Self::default()) };
        let (attention, id) = (first.attention(), &state.header.id);
        let (lineage, notes) = (store.lineage_of(id)?, store.notes(id)?);
        let mut it =
            Self { needs: first.needs(attention.as_ref()), is_live: status == RunStatus::Running, ..Self::default() };
        let successor = lineage.iter().rfind(|later| later.kind.mends() && later.created_at > state.header.created_at);
        let successor = successor.filter(|_| runs.len() == 1 && status.is_finished() && status != RunStatus::Succeeded);
        it.title = Words::from(&state.plan.name)
            + Role::Muted.say(" › ")
            + if runs.len() == 1 { first.title().0 } else { count(runs.len(), "run") };
        it.head.tell(|text| text.matter(runs, attention.as_ref()));
        let survivors: usize = runs
            .iter()
            .filter(|run| run.status == RunStatus::Interrupted)
            .map(|run| store.survivors(run.state).len())
            .sum();
        if survivors > 0 {
            it.is_live = true;
            it.head.warning(format!("{} of it still running.", count(survivors, "command")));
        }
        it.head.describe(&Description::of_the_stakes(store, runs)?);
        it.next = match successor.filter(|_| it.needs.iter().all(|need| *need >= Need::Escalation)) {
            Some(later) => {
                Role::Muted.say(format!("Followed by {} {}: ", later.kind, later.id))
                    + badges::of_run(later.status).full()
            }
            None => next(runs, it.needs.first().copied()),
        };
        if let Some(asked) = first.approvals().next() {
            it.body.describe(&asked.describe());
            it.body.gap();
        }
        match runs {
            [run] => write_facts(&mut it.body, *run, &notes),
            several => write_members(&mut it.body, several),
        }
        write_doubts(&mut it.body, first);
        let named =
            attention.filter(|it| it.need != Need::Review).and_then(|it| state.plan.tasks.find(it.task?.as_str()));
        let running = || state.in_flight.first().and_then(|number| Some(state.effect(*number)?.request.task));
        it.log = named
            .or_else(running)
            .map(|task| (names(state, [task]), log::tail(&store.transcript(state, task, Folding::Folded), LOG_LINES)));
        it.log.take_if(|(_, lines)| lines.is_empty());
        if let [run] = runs {
            write_lineage(&mut it.past, &lineage, id);
            it.past.heading("Decisions");
            it.past.tell(|text| text.decisions(*run, &run.decisions(&notes)));
        }
        Ok(it)
    }

    fn overtaken(mut self, runs: &[RunView<'_>], text: &str) -> Self {
        let mut head = Sheet::default();
        head.warning(format!("This was {}.", text.split(';').next().unwrap_or(text)));
        head.append(&self.head);
        (self.head, self.needs, self.next) = (head, vec![Need::Overtaken], next(runs, Some(Need::Overtaken)));
        self
    }

    fn of_hooks(store: &Store, ids: &[String]) -> ops::Result<Self> {
        let mut it = Self { needs: vec![Need::Hook], ..Self::default() };
        let Some(failed) = ids.first().map(|id| store.failed_hook(id)).transpose()? else { return Ok(it) };
        it.title = Words::from(&failed.alert.plan.name) + Role::Muted.say(" › ") + "hook";
        it.head.error(format!(
            "The `{}` hook failed, so nobody was told of {}.",
            failed.alert.hook(),
            count(ids.len(), "event")
        ));
        it.head.describe(&Description(describe_failed_hook(&failed).0.split_off(1)));
        it.next = press(Action::Review, "to try the hook again, or to give up on it");
        Ok(it)
    }

    fn of_schedule(upcoming: &Upcoming) -> Self {
        let (mut it, now) = (Self::default(), ops::now());
        it.title = Words::from(&upcoming.name) + Role::Muted.say(" › ") + "schedule";
        if upcoming.is_overdue(now) {
            it.head.warning(format!(
                "The slot of {} has passed, and no scheduler has seen it.",
                short_time(upcoming.slot)
            ));
        } else if upcoming.slot <= now {
            it.head.line(Role::Strong.say(format!("The slot of {} is due.", short_time(upcoming.slot))));
        } else {
            let wait = progress::roughly(upcoming.slot.millis_since(now));
            it.head.line(Role::Strong.say(format!("Its next slot is {}, in {wait}.", local_time(upcoming.slot))));
        }
        if let Some(SlotRecord { slots, reason, .. }) = &upcoming.latest {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let role = if slots.state == SlotState::Started { Role::Text } else { Role::Warning };
            it.head.fact("Last slot", role.say(format!("{} was {}{reason}", short_time(slots.last), slots.state)));
        }
        it.head.fact("File", shown_path(&upcoming.file));
        it.next = match upcoming.unrun_slot(now) {
            Some(slot) => press(Action::RunSlot, &format!("to run the slot of {} now", short_time(slot))),
            None => press(Action::Accept, "to start it now, apart from its schedule"),
        };
        write_record(&mut it.body, &upcoming.record);
        it
    }
}

pub fn log_title(task: &str) -> Words {
    Role::Strong.say("Log") + Role::Muted.say(format!(" of {task}"))
}

fn press(action: Action, purpose: &str) -> Words {
    Role::Strong.say("Press ") + Words::key(action) + Role::Strong.say(format!(" {purpose}."))
}

fn next(runs: &[RunView<'_>], need: Option<Need>) -> Words {
    let (RunView { state, status }, them) =
        (runs[0], if runs.len() == 1 { "it".to_owned() } else { format!("all {}", runs.len()) });
    let doubts = Vec::from_iter(runs.iter().flat_map(|run| run.state.in_doubt(run.status)));
    let need = need.or((status == RunStatus::Cancelled).then_some(Need::Repair));
    let Some(need) = need else {
        return match status {
            RunStatus::Succeeded if state.header.kind != RunKind::Replay => {
                press(Action::Compare, "to compare it with the last success")
            }
            _ => Words::default(),
        };
    };
    let purpose = match need {
        Need::Reconcile => match (doubts.len(), doubts.iter().any(|(_, effect)| effect.request.probe.is_some())) {
            (many @ 2.., true) => format!("to ask about all {}; asking changes nothing", figure(many)),
            (_, true) => "to ask whether it happened; asking changes nothing".to_owned(),
            (_, false) => "to say what happened, once you have looked".to_owned(),
        },
        Need::Review if runs[0].approvals().next().is_some_and(|asked| asked.fields().is_some()) => {
            "to answer".to_owned()
        }
        Need::Review | Need::Hook => "to review, and then approve or reject".to_owned(),
        Need::Signal => "to send the signal".to_owned(),
        Need::Resume => format!("to resume {them}; nothing that is done runs again"),
        Need::Escalation => "to try a recovery action".to_owned(),
        Need::Repair => format!("to repair {them}; you see the plan first"),
        Need::Overtaken => format!("to {} {them}", badges::remedy(need, status).1),
    };
    press(badges::remedy(need, status).0, &purpose)
}

fn write_facts(sheet: &mut Sheet, run @ RunView { state, status }: RunView<'_>, notes: &[RunNote]) {
    const BAR: u16 = 24;
    let mut counts = state.counts;
    if status == RunStatus::Interrupted {
        counts.waiting += std::mem::take(&mut counts.running);
    }
    sheet.fact("Tasks", progress::counts(&counts));
    if status != RunStatus::Succeeded {
        sheet.fact("", progress::bar(&counts, BAR));
    }
    sheet.tell(|it| {
        it.run_notes(notes);
        it.started(run);
        it.fact(if status.is_finished() { "Took" } else { "Has run" }, Role::Text, duration(run.millis()));
        state.ended_at.iter().for_each(|at| _ = it.then(Role::Muted, ", and ended ").and(Phrase::Moment(*at)));
        it.detail("Lock", Role::Text, state.header.lock.as_ref().filter(|_| !status.is_finished()));
        it.detail("Cost", Role::Text, (state.spent.provider_requests > 0).then(|| spending(&state.spent.usage)));
    });
}

fn write_members(sheet: &mut Sheet, runs: &[RunView<'_>]) {
    let summaries = Vec::from_iter(runs.iter().map(|run| Summary::of(run.state)));
    summaries.iter().take(LISTED_MEMBERS).for_each(|run| write_run(sheet, run, false, &summaries));
    if let more @ 1.. = runs.len().saturating_sub(LISTED_MEMBERS) {
        sheet.note(format!("… and {more} more"));
    }
}

fn write_doubts(sheet: &mut Sheet, run: RunView<'_>) {
    const LISTED: usize = 5;
    let doubts = Vec::from_iter(run.state.in_doubt(run.status));
    sheet.gap();
    for (_, effect) in doubts.iter().take(LISTED) {
        let sent =
            effect.started_at.map(|at| format!("sent {}  ", format::slot(at.0, ops::now().0))).unwrap_or_default();
        let call = effect.request.call.to_string().lines().next().unwrap_or_default().to_owned();
        sheet.item(
            Role::Waiting.say("? ") + names(run.state, [effect.request.task]) + "  ",
            Role::Muted.say(sent) + Role::Command.say(call),
        );
    }
    if let more @ 1.. = doubts.len().saturating_sub(LISTED) {
        sheet.note(format!("  … and {} more", figure(more)));
    }
}

fn write_lineage(sheet: &mut Sheet, lineage: &[Summary], own: &RunId) {
    if lineage.len() > 1 {
        sheet.heading("Lineage");
    }
    for run in lineage.iter().filter(|_| lineage.len() > 1) {
        let name = if run.id == *own { Role::Strong } else { Role::Text }.say(format!("{} {}", run.kind, run.id));
        sheet.fact(&format!("{} ", short_time(run.created_at)), name + "  " + badges::of_run(run.status).full());
    }
}

/// A workflow's recent outcomes, its usual duration and its latest runs.
pub fn write_record(sheet: &mut Sheet, record: &TrackRecord) {
    let usual = record.usual_millis().map(|millis| Role::Muted.say(format!("  usually {}", duration(millis))));
    match &record.runs[..] {
        [] => sheet.fact("Recent", Role::Muted.say("it has not run yet")),
        _ => sheet.fact("Recent", progress::outcomes(record) + usual.unwrap_or_default()),
    }
    sheet.gap();
    record.runs.iter().take(LISTED_RUNS).for_each(|run| {
        let is_repaired = record.repaired.contains(&run.id);
        write_run(sheet, run, is_repaired, &record.runs)
    });
}

fn write_run(sheet: &mut Sheet, run: &Summary, is_repaired: bool, others: &[Summary]) {
    let when =
        Role::Muted.say(format!(" {}  {:>7}  ", short_time(run.created_at), duration(run.millis_at(ops::now()))));
    let repaired = Role::Muted.say(if is_repaired { "repaired  " } else { "" });
    sheet
        .item(badges::in_record(run.status, is_repaired).glyph() + when, repaired + telling_inputs(run, others.iter()));
}
