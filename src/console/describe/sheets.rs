//! Descriptions on a sheet.

use super::badges;
use crate::console::keys::Action;
use crate::console::look::{Role, Words, format};
use crate::console::widget::{Sheet, diff};
use crate::ops;
use crate::run::{Request, RunState, RunStatus};
use crate::view::{Description, Phrase, Statement, TaskView};

impl Sheet {
    /// A change takes a while to lay out, so a description that may hold one belongs off the drawing thread.
    pub fn describe(&mut self, description: &Description) {
        let words = |phrase: &Phrase| match phrase {
            Phrase::Text(role, text) => role.say(text),
            Phrase::Moment(at) => format::moment(at.0, ops::now().0).into(),
            Phrase::Key(need, label) => Words::hint(badges::remedy(*need, RunStatus::Paused).0, label),
        };
        for statement in &description.0 {
            match statement {
                Statement::Heading(text) if text.is_empty() => self.gap(),
                Statement::Heading(text) => self.heading(text),
                Statement::Fact(label, phrases) => match (label, &phrases[..]) {
                    (Some(label), [Phrase::Text(role, text)]) => self.fact_text(label, *role, text),
                    (Some(label), _) => self.fact(label, Words::join(phrases.iter().map(words), "")),
                    (None, [Phrase::Text(role, first), rest @ ..]) => {
                        // What wraps stays as far in as its line began.
                        let (indent, text) = first.split_at(first.len() - first.trim_start_matches(' ').len());
                        self.item(indent, role.say(text) + Words::join(rest.iter().map(words), ""));
                    }
                    (None, _) => self.line(Words::join(phrases.iter().map(words), "")),
                },
                Statement::Warning(text) => self.warning(text),
                Statement::Error(text) => self.error(text),
                Statement::Change(before, after) => self.append(&diff(before, after)),
            }
        }
    }

    /// Adds what `write` says.
    pub fn tell(&mut self, write: impl FnOnce(&mut Description)) {
        let mut description = Description::default();
        write(&mut description);
        self.describe(&description);
    }
}

impl From<Description> for Sheet {
    fn from(description: Description) -> Self {
        let mut sheet = Self::default();
        sheet.describe(&description);
        sheet
    }
}

/// A task's effects, and the verdicts on them.
pub fn effects(task: TaskView<'_>) -> Sheet {
    let mut sheet = Sheet::default();
    for it in task.run.state.effects_of(task.index).map(|effect| task.run.effect(effect)) {
        let Request { tool, attempt, .. } = &it.effect.request;
        let tool = tool.as_ref().map(|tool| format!(", tool {tool}")).unwrap_or_default();
        sheet.gap();
        sheet.line(badges::of_effect(&it).full() + Role::Muted.say(format!("  {}, attempt {attempt}{tool}", it.id)));
        sheet.describe(&it.describe());
        if it.awaits_verdict() {
            sheet.fact("Verdict", Words::from("none yet; ") + Words::hint(Action::Reconcile, "reconciles it"));
        }
    }
    if sheet.is_empty() {
        let origin =
            task.state.provenance.as_ref().map(|it| format!(" in this run: its result comes from run {}", it.run));
        sheet.note(format!("None{}.", origin.unwrap_or_default()));
    }
    sheet
}

/// `release 7f3k2q9d`
pub fn run_name(run: &RunState) -> Words {
    Words::from(run.plan.name.as_str()) + " " + Role::Muted.say(run.header.id.as_str())
}
