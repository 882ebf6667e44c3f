//! Asks the probes of many effects side by side, shows the answers in three piles, and records the clear ones.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Display;
use indexmap::IndexMap;

use crate::console::describe::{progress, sheets};
use crate::console::look::{Role, Words};
use crate::console::shell::{
    Afterwards, BatchVerb, Commands, Destination, Done, Frame, JobQueue, Notice, SelectedTask, StepGate, Wizard,
    trouble,
};
use crate::console::widget::Sheet;
use crate::ops::{self, CommandLine, Doubts, Inquiry, Pile, ProbeProgress, Store, now};
use crate::run::{Counts, NextStep, Time};
use crate::view::{PILES, count, local_time, names};

const REDRAW: Duration = Duration::from_millis(100);
const BAR: u16 = 30;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum SettleStep {
    #[display("What the probes say")]
    Answers,
}

enum Stage {
    Unopened,
    Reading,
    /// So many probes are being asked.
    Asking(usize),
    Answered(Box<Answers>),
    Failed(String),
}

struct Answers {
    inquiries: Vec<Inquiry>,
    page: Sheet,
}

pub struct SettleWizard {
    store: Store,
    subjects: Vec<SelectedTask>,
    afterwards: Afterwards,
    frame: Frame<SettleStep>,
    stage: Stage,
    progress: Arc<ProbeProgress>,
}

impl Drop for SettleWizard {
    fn drop(&mut self) {
        self.progress.abandon();
    }
}

impl SettleWizard {
    pub fn new(store: Store, subjects: Vec<SelectedTask>, afterwards: Afterwards) -> Self {
        Self {
            store,
            subjects,
            afterwards,
            frame: Frame::at(SettleStep::Answers),
            stage: Stage::Unopened,
            progress: Arc::default(),
        }
    }

    fn inquiries(&self) -> &[Inquiry] {
        if let Stage::Answered(answers) = &self.stage { &answers.inquiries } else { &[] }
    }

    fn has_clear_answer(&self) -> bool {
        self.inquiries().iter().flat_map(|it| &it.soundings).any(|it| it.pile != Pile::Unknown)
    }

    fn settles_at(&self) -> Option<Time> {
        self.inquiries().iter().filter_map(Inquiry::settles_at).max()
    }

    fn opened(&mut self, doubts: Result<Vec<Doubts>, String>, commands: &mut Commands) {
        let doubts = match doubts {
            Ok(doubts) => doubts,
            Err(trouble) => return self.stage = Stage::Failed(trouble),
        };
        let total = doubts.iter().map(|it| it.effects.len()).sum();
        if total <= 1 || !doubts.iter().any(Doubts::has_probe) {
            let has_doubt =
                |subject: &&SelectedTask| total == 0 || doubts.iter().any(|it| it.state.header.id == subject.run);
            commands.close();
            return commands.open(Destination::Verdicts(
                self.subjects.iter().filter(has_doubt).cloned().collect(),
                self.afterwards,
            ));
        }
        self.ask(total, commands, |store, progress| {
            doubts.into_iter().map(|doubts| store.inquire(doubts, &BTreeSet::new(), progress)).collect()
        });
    }

    fn ask_again(&mut self, commands: &mut Commands) {
        let mut inquiries = self.inquiries().to_vec();
        let early = inquiries.iter().flat_map(|it| &it.soundings).filter(|it| it.settles_at.is_some()).count();
        if early > 0 && !self.frame.is_committing() {
            self.ask(early, commands, |store, progress| {
                inquiries
                    .iter_mut()
                    .try_for_each(|it| store.inquire_again(it, &BTreeSet::new(), progress))
                    .map(|()| inquiries)
            });
        }
    }

    fn ask(
        &mut self,
        total: usize,
        commands: &mut Commands,
        ask: impl FnOnce(&Store, &ProbeProgress) -> ops::Result<Vec<Inquiry>> + Send + 'static,
    ) {
        (self.stage, self.progress) = (Stage::Asking(total), Arc::default());
        let (progress, afterwards) = (Arc::clone(&self.progress), self.afterwards);
        let work = move |store: &Store| {
            ask(store, &progress).map(|inquiries| Answers { page: page(store, &inquiries, afterwards), inquiries })
        };
        commands.attempt(JobQueue::Outside, work, |wizard: &mut Self, answers, commands| {
            wizard.stage = answers.map(Box::new).map_or_else(Stage::Failed, Stage::Answered);
            if let Some(due) = wizard.settles_at() {
                commands.after(Duration::from_millis(due.millis_since(now())), Self::ask_again);
            }
        });
        self.redraw(commands);
    }

    fn redraw(&mut self, commands: &mut Commands) {
        if let Stage::Asking(_) = self.stage {
            commands.after(REDRAW, Self::redraw);
        }
    }
}

/// What becomes of a run once the clear answers are recorded.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    Walk,
    /// Its file has changed, so going on would send the old command again.
    Repair,
    GoOn,
    Stay,
}

fn sequel(store: &Store, inquiry: &Inquiry, afterwards: Afterwards) -> Sequel {
    match (inquiry.pile(Pile::Unknown).next(), inquiry.pile(Pile::NotApplied).next()) {
        (Some(_), _) => Sequel::Walk,
        _ if afterwards == Afterwards::Return || inquiry.state.status.is_finished() => Sequel::Stay,
        (_, Some(_)) if store.is_outdated(&inquiry.state) => Sequel::Repair,
        _ => Sequel::GoOn,
    }
}

fn page(store: &Store, inquiries: &[Inquiry], afterwards: Afterwards) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.tell(|it| it.piles(inquiries));
    sheet.gap();
    let with = |wanted| Vec::from_iter(inquiries.iter().filter(|it| sequel(store, it, afterwards) == wanted));
    let whose = |runs: &[&Inquiry]| if inquiries.len() == 1 { "the run".to_owned() } else { count(runs.len(), "run") };
    match (inquiries.iter().filter_map(Inquiry::settles_at).max(), with(Sequel::Walk).is_empty()) {
        (Some(due), _) => {
            sheet.warning(format!("Those that could still land are asked about again at {}.", local_time(due)))
        }
        (None, false) => sheet.fact("Then", "you go through the unknown ones, one by one"),
        (None, true) => {}
    }
    if let outdated @ [_, ..] = &with(Sequel::Repair)[..] {
        sheet.fact("Then", format!("the repair of {} opens, since the workflow file has changed", whose(outdated)));
    }
    let mut going_on = IndexMap::<&str, Vec<&Inquiry>>::new();
    with(Sequel::GoOn).into_iter().for_each(|it| going_on.entry(&it.state.plan.name).or_default().push(it));
    for runs in going_on.values() {
        let left = runs.iter().flat_map(|it| {
            // An agent goes on after a call of its own has been found applied.
            let own_work = it.pile(Pile::Applied).filter_map(|sounding| it.state.effect(sounding.effect));
            let done = BTreeSet::from_iter(
                own_work.filter(|effect| effect.is_own_command()).map(|effect| effect.request.task),
            );
            it.state
                .left_to_do()
                .filter(move |(index, _)| !done.contains(index))
                .map(|(_, task)| (&*it.state.plan, task))
        });
        sheet.fact("Then", format!("{} will go on, with all that is left", whose(runs)));
        sheet.tell(|it| it.mutations_across(left));
    }
    sheet.end_reading();
    for (pile, name, role, _) in PILES {
        let named = inquiries
            .iter()
            .flat_map(|it| it.pile(pile).filter_map(|sounding| Some(names(&it.state, [it.task_of(sounding)?]))));
        sheet.tell(|it| it.detail(&format!("{name:<12}"), role, Some(Vec::from_iter(named).join(" "))));
    }
    sheet
}

fn record(store: &Store, inquiries: Vec<Inquiry>, afterwards: Afterwards) -> Done {
    let (mut troubles, mut verdicts, mut sequels) = (Vec::new(), 0, Vec::new());
    for mut inquiry in inquiries {
        let run = inquiry.state.header.id.clone();
        if let Err(error) = store.settle(&mut inquiry) {
            troubles.push(format!("run {run}: {}", trouble(store, &error)));
            continue;
        }
        verdicts += inquiry.soundings.iter().filter(|it| it.pile != Pile::Unknown).count();
        let sequel = sequel(store, &inquiry, afterwards);
        if let Some(Notice::Failed(why)) =
            (sequel == Sequel::GoOn).then(|| Done::going_on(store, &run, "it is settled").notice)
        {
            troubles.push(format!("run {run}: {why}"));
        }
        sequels.push((run, sequel));
    }
    let with =
        |wanted| Vec::from_iter(sequels.iter().filter(|(_, sequel)| *sequel == wanted).map(|(run, _)| run.clone()));
    let next = match (&with(Sequel::Walk)[..], &with(Sequel::Repair)[..], &sequels[..]) {
        (runs @ [_, ..], ..) => Some(Destination::Verdicts(
            runs.iter().map(|run| SelectedTask { run: run.clone(), task: None }).collect(),
            afterwards,
        )),
        (_, [run], _) => Some(Destination::Repair(run.clone())),
        (_, runs @ [_, ..], _) => Some(Destination::Batch(BatchVerb::Repair, runs.to_vec())),
        (.., [(run, _)]) if afterwards == Afterwards::Watch => Some(Destination::Run(run.clone())),
        _ => None,
    };
    let told = format!("{} recorded", count(verdicts, "verdict"));
    let notice = if troubles.is_empty() {
        Notice::Done(told)
    } else {
        Notice::Failed(format!("{told}\n{}", troubles.join("\n")))
    };
    Done { notice, next }
}

impl Wizard for SettleWizard {
    type Step = SettleStep;

    fn frame(&self) -> &Frame<SettleStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<SettleStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        let effects = count(self.inquiries().iter().map(|it| it.soundings.len()).sum(), "effect");
        Role::Strong.say("Reconcile")
            + match self.inquiries() {
                [] => Words::default(),
                [only] => Words::from(format!(" {effects} of ")) + sheets::run_name(&only.state),
                several => format!(" {effects} of {} runs", several.len()).into(),
            }
    }

    fn steps(&self) -> Vec<SettleStep> {
        vec![SettleStep::Answers]
    }

    fn write(&self, sheet: &mut Sheet) {
        match &self.stage {
            Stage::Unopened | Stage::Reading => {}
            Stage::Asking(total) => {
                let counts =
                    Counts { total: *total as u32, succeeded: self.progress.asked() as u32, ..Counts::default() };
                sheet.line("The probes are asking the outside world what happened. They change nothing.");
                sheet.gap();
                sheet.line(progress::bar(&counts, BAR) + format!("  {} of {total}", counts.succeeded));
            }
            Stage::Answered(answers) => sheet.append(&answers.page),
            Stage::Failed(trouble) => sheet.error(trouble),
        }
    }

    fn gate(&self) -> StepGate {
        match &self.stage {
            Stage::Unopened | Stage::Reading | Stage::Asking(_) => StepGate::Loading,
            Stage::Failed(_) => StepGate::Closed("it cannot be done; the page says why".to_owned()),
            Stage::Answered(_) => StepGate::open_if(
                self.has_clear_answer() || self.settles_at().is_none(),
                "the probes are yet to be asked again",
            ),
        }
    }

    fn verb(&self) -> &'static str {
        if self.has_clear_answer() { "record the clear answers" } else { "go through them" }
    }

    fn command_line(&self) -> Option<CommandLine> {
        let [only] = self.inquiries() else { return None };
        Some(self.store.command_for(&NextStep::Settle { run: only.state.header.id.clone() }))
    }

    fn commit(&mut self, commands: &mut Commands) {
        let (inquiries, afterwards, is_early) =
            (self.inquiries().to_vec(), self.afterwards, self.settles_at().is_some());
        commands.job(
            JobQueue::Write,
            move |store| record(store, inquiries, afterwards),
            move |wizard: &mut Self, done, commands| {
                if !is_early {
                    return wizard.conclude(Ok(done), commands);
                }
                // The rest need only time, and not a walk through them.
                *wizard = Self::new(wizard.store.clone(), wizard.subjects.clone(), afterwards);
                wizard.reload(commands);
                commands.say(done.notice);
            },
        );
    }

    fn reload(&mut self, commands: &mut Commands) {
        if let Stage::Unopened = self.stage {
            self.stage = Stage::Reading;
            let runs = Vec::from_iter(self.subjects.iter().map(|subject| subject.run.clone()));
            let read = move |store: &Store| {
                let doubts =
                    runs.iter().map(|run| store.doubts(store.load(run)?, None)).collect::<ops::Result<Vec<_>>>()?;
                Ok(doubts.into_iter().filter(|it| !it.effects.is_empty()).collect())
            };
            commands.attempt(JobQueue::Think, read, Self::opened);
        }
    }
}
