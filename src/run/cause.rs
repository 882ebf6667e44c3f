//! Tells what goes wrong alike, so that it is shown once, with a count, and dealt with at once.

use super::facts::{EffectNo, Failure, Signature, Subject};
use super::state::RunState;
use crate::run::facts::Outcome;
use crate::workflow::TaskIx;
use crate::workflow::schema::record;
use crate::workflow::template::as_text;

/// A summary is written at every commit, so it looks at no more than this many effects or approvals.
const MOST_COMPARED: usize = 256;

record! {
    /// What a run needs, without what is particular to one run or one item.
    pub struct Cause {
        /// The task as its file knows it. `None` if several are concerned.
        pub step: Option<String>,
        /// How many tasks of the run it holds up.
        pub count: usize,
        /// What is the matter with them, in a few words.
        pub gist: String,
        /// Runs of one workflow have the same cause if they have the same step and this.
        pub likeness: String,
    }
}

impl RunState {
    /// What a failure has in common with those of other items, and of runs with other inputs.
    pub fn likeness(&self, task: TaskIx, failure: &Failure) -> String {
        let task = &self.plan.tasks[task];
        let inputs = self.plan.inputs.values().filter(|value| value.is_string()).map(as_text);
        let particulars = inputs.chain(task.as_item().map(|origin| origin.label.clone()));
        let message = particulars.fold(failure.message.clone(), |text, word| without_word(&text, &word));
        let text = Signature::of("", task, &Failure { message, ..failure.clone() }).text;
        text.split_once(' ').map_or(text.clone(), |(_, said)| said.to_owned())
    }

    /// For each task by its position, the one whose failure kept it from running. A task that failed is its own.
    pub fn culprits(&self) -> Vec<Option<TaskIx>> {
        let mut culprits = vec![None; self.plan.tasks.len()];
        for task in self.plan.tasks.in_order() {
            let blamed = || self.plan.tasks[task].needs.iter().find_map(|need| culprits[need.position()]);
            culprits[task.position()] = match self.task(task).outcome() {
                Some(Outcome::Failed(_) | Outcome::Cancelled) => Some(task),
                Some(outcome) if outcome.is_broken() => blamed(),
                _ => None,
            };
        }
        culprits
    }

    pub(super) fn cause_of_failure(&self, first: TaskIx, failure: &Failure) -> Cause {
        let step = |task: TaskIx| self.plan.tasks.step(&self.plan.tasks[task]);
        let ends_alike = |it: &Failure| (it.kind, it.exit_code) == (failure.kind, failure.exit_code);
        let is_alike =
            |task: &&TaskIx| self.task(**task).failure().is_some_and(ends_alike) && step(**task) == step(first);
        let count = self.failed.iter().filter(is_alike).count();
        let others = Some(self.failed.len() - count).filter(|more| *more > 0);
        let others = others.map(|more| format!(" (and {more} more failed)")).unwrap_or_default();
        let gist = format!("{failure}{others}");
        Cause { step: Some(step(first).into()), count, gist, likeness: self.likeness(first, failure) }
    }

    pub(super) fn cause_of_doubt(&self, effects: impl Iterator<Item = EffectNo>, count: usize) -> Cause {
        self.cause(effects.map(|number| Some(self.effect(number)?.request.task)), count, "in doubt")
    }

    /// `None` if one of them is a question, a patch or an agent's call, each of which is a case of its own.
    pub(super) fn cause_of_review(&self) -> Option<Cause> {
        let asked = || self.open_approvals.iter().filter_map(|number| Some(&self.approval(*number)?.subject));
        let is_plain =
            |it: &Subject| matches!(it, Subject::Task { .. } | Subject::Effect { .. }) && !self.is_asked_by_agent(it);
        let cause = || self.cause(asked().map(Subject::task), self.open_approvals.len(), "to approve");
        asked().take(MOST_COMPARED).all(is_plain).then(cause)
    }

    fn cause(&self, tasks: impl Iterator<Item = Option<TaskIx>>, count: usize, gist: &str) -> Cause {
        let mut steps = tasks.take(MOST_COMPARED).flatten().map(|task| self.plan.tasks.step(&self.plan.tasks[task]));
        let step = steps.next().filter(|first| steps.all(|step| step == *first)).map(String::from);
        Cause { step, count, gist: gist.to_owned(), likeness: String::new() }
    }
}

/// `eu` is taken out of `db-eu`, and not out of `queue`.
fn without_word(text: &str, word: &str) -> String {
    let (mut kept, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(word).filter(|_| !word.is_empty()) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            kept += &text[std::mem::replace(&mut done, end)..start];
            kept.push('*');
        }
    }
    kept + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::without_word;

    #[test]
    fn only_whole_words_are_taken_out() {
        assert_eq!(without_word("the queue of db-eu is full (eu)", "eu"), "the queue of db-* is full (*)");
        assert_eq!(without_word("nothing", ""), "nothing");
    }
}
