//! The outside world, which alone knows what really happened, and what the operators meant to happen.
//!
//! It knows nothing of the guard, of job digests or of the ledger. It reads each command's words, and is told what an
//! onlooker would see: that a run was asked for, and that it has ended. An *errand* is what one `run` asks for, with
//! every repair and compensation that follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::Checked;
use super::project::pick;
use crate::run::{
    Answer, Call, Captured, Chore, EffectId, Ending, Exited, Failure, Files, Message, Order, Recalled, Reply, RunId,
    ToolCall,
};
use crate::workflow::schema::FailureKind;
use crate::workflow::{Digest, TaskId, TextOr};

pub const NOT_APPLIED_EXIT_CODE: i32 = 3;

/// Counts everything that the world is told, so that of any two things one came first.
type Moment = u32;

#[derive(Default)]
pub struct SimulatedWorld {
    now: Moment,
    /// From here on every call succeeds.
    pub is_kind: bool,
    runs: BTreeMap<RunId, Life>,
    said_again: Vec<Moment>,
    /// The calls that are under way, and since when.
    running: Vec<(Order, Moment)>,
    applied: BTreeSet<EffectId>,
    /// What has happened and has not been undone.
    marks: BTreeMap<Deed, Vec<Mark>>,
    keys: BTreeMap<(Moment, TaskId, Digest), String>,
    /// The run that got the workflow's lock last.
    pub turn: Option<RunId>,
    /// The call that got a task's lock last.
    locked_for: Option<EffectId>,
}

#[derive(Clone, Copy, Debug)]
struct Life {
    /// When its errand began.
    errand: Moment,
    /// It begins then too, unless it has to wait for a lock.
    asked: Moment,
    began: Moment,
    ended: Option<Moment>,
    /// It or a later run of its errand has succeeded.
    is_done: bool,
    is_deleted: bool,
    /// How many of its tasks say `renamedFrom`.
    renames: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Deed {
    work: String,
    job: String,
}

#[derive(Clone, Debug)]
struct Mark {
    effect: EffectId,
    task: TaskId,
    safety: String,
    /// When the ledger learned that it had happened.
    known: Option<Moment>,
}

impl SimulatedWorld {
    /// `follows` is a run of the same errand.
    pub fn run_began(&mut self, run: &RunId, follows: Option<&RunId>, again: bool, renames: usize) {
        let began = self.tick();
        let errand = follows.map_or(began, |source| self.runs[source].errand);
        self.runs.insert(
            run.clone(),
            Life { errand, asked: began, began, ended: None, is_done: false, is_deleted: false, renames },
        );
        self.said_again.extend(again.then_some(began));
    }

    /// A run that waits for the workflow's lock begins when it gets it.
    pub fn turn_came(&mut self, run: &RunId) -> Checked {
        let (now, life) = (self.tick(), self.runs[run]);
        let is_elsewhere = |holder: &RunId| !self.has_ended(holder) && self.runs[holder].errand != life.errand;
        if let Some(holder) = self.turn.clone().filter(is_elsewhere) {
            return Err(format!("run {run} got the lock that run {holder} holds"));
        }
        let errand = if life.errand == life.began { now } else { life.errand };
        self.said_again.extend(self.said_again.contains(&life.asked).then_some(now));
        self.runs.insert(run.clone(), Life { errand, began: now, ..life });
        self.turn = Some(run.clone());
        Ok(())
    }

    pub fn run_ended(&mut self, run: &RunId, did_the_job: bool) {
        let (now, Life { errand, began, .. }) = (self.tick(), self.runs[run]);
        self.runs.entry(run.clone()).and_modify(|life| _ = life.ended.get_or_insert(now));
        let done = self.runs.values_mut().filter(|life| did_the_job && life.errand == errand && life.began <= began);
        done.for_each(|life| life.is_done = true);
    }

    /// The operator accepts that what was done under this name may be done again.
    pub fn waived(&mut self, name: &str) {
        let marks =
            self.marks.values_mut().flatten().filter(|mark| mark.task.as_str().split("--").next() == Some(name));
        marks.for_each(|mark| mark.safety = "waived".to_owned());
    }

    pub fn run_deleted(&mut self, run: &RunId) {
        self.runs.entry(run.clone()).and_modify(|life| life.is_deleted = true);
    }

    /// The ledger now says that the effect happened.
    pub fn acknowledged(&mut self, effect: &EffectId) {
        let now = self.tick();
        self.marks.values_mut().flatten().filter(|mark| mark.effect == *effect).for_each(|mark| mark.known = Some(now));
    }

    pub fn has_applied(&self, effect: &EffectId) -> bool {
        self.applied.contains(effect)
    }

    /// Whether this work has happened for the errand of `run`, and stands.
    pub fn has_done(&self, run: &RunId, work: &str) -> bool {
        let marks = self.marks.iter().filter(|(deed, _)| deed.work == work).flat_map(|(_, marks)| marks);
        marks.map(|mark| self.life(&mark.effect).errand).any(|errand| errand == self.runs[run].errand)
    }

    /// Whether a careful person could have any reason to hold up a new run, but for an effect in doubt.
    pub fn has_a_stake(&self, is_once_now: impl Fn(&str) -> bool) -> bool {
        let is_open = |deed: &Deed, mark: &Mark| {
            (mark.safety == "once" || is_once_now(&deed.work)) && !self.life(&mark.effect).is_done
        };
        self.runs.values().any(|life| life.ended.is_none())
            || self.marks.iter().any(|(deed, marks)| marks.iter().any(|mark| is_open(deed, mark)))
    }

    pub fn has_ended(&self, run: &RunId) -> bool {
        self.runs[run].ended.is_some()
    }

    pub fn is_busy_for(&self, run: &RunId) -> bool {
        self.running.iter().any(|(order, _)| order.effect.run == *run)
    }

    pub fn start(&mut self, order: Order, has_lock: bool) -> Checked {
        let holder = has_lock.then(|| self.locked_for.replace(order.effect.clone())).flatten();
        if let Some((other, _)) = self.running.iter().find(|(it, _)| Some(&it.effect) == holder.as_ref()) {
            return Err(format!("{} started while {} held its lock", order.task, other.task));
        }
        if let Some((.., "idempotent")) = read(&order) {
            let place = (self.life(&order.effect).errand, order.task.clone(), order.call.digest());
            if *self.keys.entry(place).or_insert_with(|| order.idempotency_key.clone()) != order.idempotency_key {
                return Err(format!("the idempotency key of {} changed", order.task));
            }
        }
        let now = self.tick();
        self.running.push((order, now));
        Ok(())
    }

    /// Ends one of a run's calls, in any way that a real one might.
    pub fn finish_one(&mut self, run: &RunId, rng: &mut Rng) -> Checked<(EffectId, Ending)> {
        let own: Vec<_> = (0..self.running.len()).filter(|at| self.running[*at].0.effect.run == *run).collect();
        let (order, started) = self.running.remove(own[rng.usize(..own.len())]);
        let exit = |exit_code, text: &str| {
            let stdout = Captured { text: text.to_owned(), ..Captured::default() };
            Ending::Answered(Answer::Exited(Exited { exit_code, stdout, ..Exited::default() }))
        };
        let (verb, safety) = read(&order).map_or(("", ""), |(verb, _, safety)| (verb, safety));
        let luck = if self.is_kind { u8::MAX } else { rng.u8(..24) };
        let (applies, ending) = match (&order.call, luck) {
            (Call::Chore(chore), _) => match **chore {
                Chore::Recall { .. } => (false, Ending::Answered(Answer::Recalled(Recalled::default()))),
                _ => (false, Ending::Answered(Answer::Files(Files::new()))),
            },
            (Call::Model(_), 0..2) => (false, Ending::Failed(Failure::new(FailureKind::Server, "500"))),
            (Call::Model(call), _) => (false, reply(&call.messages, luck)),
            (_, 0) => (rng.bool(), Ending::Unknown(Failure::new(FailureKind::Timeout, "timed out"))),
            (Call::Command(it), 1..4) if it.request().is_some() => {
                (rng.bool(), Ending::Unknown(Failure::new(FailureKind::Server, "502")))
            }
            (Call::Command(it), 4) if it.request().is_some() => {
                (false, Ending::Failed(Failure::new(FailureKind::Http, "402")))
            }
            (_, 1) => (rng.bool(), exit(137, "")),
            // Only an undeclared command is trusted to have done nothing much when it fails.
            (_, 2 | 3) => (safety != "undeclared" && rng.bool(), exit(1, "")),
            (_, 4) => (false, exit(NOT_APPLIED_EXIT_CODE, "")),
            (_, 5) => (false, Ending::Failed(Failure::new(FailureKind::Spawn, "could not start"))),
            _ if order.task.as_str().starts_with("list-") => {
                (false, exit(0, pick(rng, &["[1,2]", "[1,2]", "[2,3,1]", "[3]"])))
            }
            (_, 6..12) if verb == "answer" => (true, exit(0, "no object")),
            _ => (true, exit(0, "{}")),
        };
        if applies {
            self.apply(&order, started)?;
        }
        Ok((order.effect, ending))
    }

    /// A run's owner is dead, and each of its commands has either got through or not.
    pub fn abandon(&mut self, run: &RunId, rng: &mut Rng) -> Checked {
        let orphans: Vec<_> = self.running.extract_if(.., |(order, _)| order.effect.run == *run).collect();
        orphans.iter().filter(|_| rng.bool()).try_for_each(|(order, started)| self.apply(order, *started))
    }

    fn apply(&mut self, order: &Order, started: Moment) -> Checked {
        self.applied.insert(order.effect.clone());
        let Some((verb, deed, safety)) = read(order) else { return Ok(()) };
        let (life, mut marks) = (self.life(&order.effect), self.marks.remove(&deed).unwrap_or_default());
        let mark =
            Mark { effect: order.effect.clone(), task: order.task.clone(), safety: safety.to_owned(), known: None };
        if verb == "undo" {
            let own = marks.iter().rposition(|it| self.life(&it.effect).errand == life.errand);
            marks.remove(own.ok_or_else(|| format!("the undoing of {deed:?} happened twice, as {}", mark.effect))?);
        } else {
            let is_meant = |earlier: &&Mark| match verb {
                "mend" => self.life(&earlier.effect).errand != life.errand,
                _ => self.is_meant(&mark, started, earlier, &marks),
            };
            if let Some(earlier) = marks.iter().find(|earlier| !is_meant(earlier)) {
                return Err(format!("{deed:?} happened twice: {earlier:?}, then {mark:?}"));
            }
            marks.push(mark);
        }
        self.marks.insert(deed, marks);
        Ok(())
    }

    /// Whether the operators could have wanted `new` to happen although `old` had, by what the manual tells them.
    fn is_meant(&self, new: &Mark, started: Moment, old: &Mark, all: &[Mark]) -> bool {
        let (ours, theirs) = (self.life(&new.effect), self.life(&old.effect));
        let (is_same_errand, was_known) = (ours.errand == theirs.errand, old.known.is_some_and(|at| at < started));
        let said_again_after = |moment: Moment| self.said_again.iter().any(|at| *at > moment);
        let name = |mark: &Mark| mark.task.as_str().split("--").next().map(str::to_owned);
        let is_beside = |(first, second): (Life, Life)| {
            self.said_again.contains(&second.errand)
                && first.began < second.errand
                && first.ended.is_none_or(|at| at > second.errand)
        };
        let mut lives = all.iter().map(|mark| self.life(&mark.effect));
        let was_done_before = lives.any(|it| it.is_done && theirs.began <= it.began && it.began < ours.errand);
        // To declare a task `once` says nothing about what another task has done, or one whose run has been deleted.
        let is_new_task =
            (name(old) != name(new) || theirs.is_deleted) && !matches!(old.safety.as_str(), "once" | "keyed");
        match (old.safety.as_str(), if is_new_task && new.safety == "once" { "undeclared" } else { &new.safety }) {
            ("waived", _) => true,
            // Beside a run that had not finished, someone said that the task with the other name is new work.
            _ if (name(old) != name(new) || ours.renames != theirs.renames)
                && [(ours, theirs), (theirs, ours)].into_iter().any(is_beside) =>
            {
                true
            }
            ("keyed", _) => false,
            ("none", "once") if !was_known => true,
            ("once", "none" | "idempotent") => !is_same_errand,
            (_, "none" | "idempotent") | ("none" | "idempotent", "undeclared") => true,
            _ if is_same_errand => false,

            ("undeclared", "undeclared") => {
                let is_restart = theirs.began < ours.errand && theirs.ended.is_some_and(|at| at < ours.began);
                is_restart || said_again_after(theirs.asked.min(ours.asked))
            }
            _ => was_done_before || (was_known && said_again_after(theirs.asked)),
        }
    }

    fn life(&self, effect: &EffectId) -> Life {
        self.runs[&effect.run]
    }

    fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }
}

/// A command's verb, what it does, and how safe its author says that it is.
fn read(order: &Order) -> Option<(&str, Deed, &str)> {
    let Call::Command(command) = &order.call else { return None };
    let TextOr::Other(words) = &command.program else { return None };
    let words = match command.request() {
        Some((_, url)) => Vec::from_iter(url.split('/').skip(3)),
        None => Vec::from_iter(words.iter().map(String::as_str)),
    };
    match words[..] {
        [verb, work, safety, job, ..] => {
            let job = job.split_whitespace().find(|word| word.starts_with("job"))?.to_owned();
            Some((verb, Deed { work: work.to_owned(), job }, safety))
        }
        [verb, safety] => {
            let arguments: Value = serde_json::from_str(command.stdin.as_ref()?).ok()?;
            let [work, job] = ["work", "job"].map(|name| arguments[name].as_str().unwrap().to_owned());
            Some((verb, Deed { work, job }, safety))
        }
        [verb] if verb == "mend" => {
            Some((verb, Deed { work: format!("mend {}", order.task), job: String::new() }, "action"))
        }
        _ => None,
    }
}

/// The model uses its tool when it is asked or corrected. After that it may use it again, or give a wrong answer.
fn reply(messages: &[Arc<Message>], luck: u8) -> Ending {
    let asked: Vec<_> =
        messages.iter().filter_map(|it| if let Message::User(text) = &**it { Some(text) } else { None }).collect();
    let words: Vec<_> = asked.iter().flat_map(|text| text.split_whitespace()).collect();
    let job = words.iter().position(|word| word.starts_with("job")).unwrap();
    let arguments = json!({ "work": words[job - 1], "job": words[job], "note": asked.len() }).to_string();
    let call = ToolCall { id: format!("call{}", messages.len()), name: words[job - 2].to_owned(), arguments };
    let uses_tool = matches!(*messages[messages.len() - 1], Message::User(_)) || luck < 7;
    let (text, tool_calls) = (if luck < 13 { "no object" } else { "{}" }, Vec::from_iter(uses_tool.then_some(call)));
    let reply = Reply { text: text.to_owned(), tool_calls, ..Reply::default() };
    Ending::Answered(Answer::Reply(Box::new(reply)))
}
