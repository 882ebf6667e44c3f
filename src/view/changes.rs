//! All that an agent has changed, or has asked to.

use super::description::{Description, Role, Statement};
use super::task::TaskView;
use crate::ops::{self, FileEdit, Store, edits, transcript_line};
use crate::run::{Call, FileDiff, Ruling, Subject};

impl TaskView<'_> {
    /// Each edit as a diff, then the other files that changed while it worked, and the commands that it ran.
    pub fn changes(self, store: &Store) -> ops::Result<Description> {
        let (mut it, state, mut told) = (Description::default(), self.run.state, Vec::new());
        for FileEdit { effect: (_, effect), path, before, after } in edits(state, self.index) {
            let is_made = effect.answer().is_some();
            it.edit(
                path,
                is_made,
                &if is_made { "changed".to_owned() } else { transcript_line(effect) },
                before,
                after,
            );
            told.extend(is_made.then_some(path));
        }
        for (_, asked) in state.approvals().filter(|(_, asked)| asked.subject.task() == Some(self.index)) {
            let Subject::Permission { request, .. } = &asked.subject else { continue };
            let ruling = asked.ruling().map_or("waits for approval".to_owned(), |ruling| ruling.to_string());
            for FileDiff { path, before, after } in &request.diffs {
                it.edit(path, asked.ruling() == Some(Ruling::Approved), &ruling, before, after);
            }
        }
        let is_a_command = |call: &Call| matches!(call, Call::Command(_) | Call::Mcp(_));
        let commands = state.effects_of(self.index).map(|(_, effect)| effect);
        let commands =
            Vec::from_iter(commands.filter(|it| it.is_mutation() && it.was_made() && is_a_command(&it.request.call)));
        if let Some(start) = self.state.started_at.filter(|_| !commands.is_empty()) {
            let mut files =
                store.files_changed(state, start..=self.state.ended_at.unwrap_or_else(|| self.run.clock()))?;
            files.retain(|file| !told.contains(&file.path.as_str()));
            it.files("Files that changed while it worked, as of the run's latest stop", &files);
            it.heading("Commands that may have changed things");
        }
        for effect in commands {
            it.line(Role::Command, effect.request.call.to_string().replace('\n', " "));
            it.then(Role::Muted, format!(" · {}", transcript_line(effect)));
        }
        match &self.state.provenance {
            Some(origin) => _ = it.line(Role::Muted, format!("Its work was done in run {}.", origin.run)),
            None if it.0.is_empty() => _ = it.line(Role::Muted, "It has changed nothing."),
            None => {}
        }
        Ok(it)
    }
}

impl Description {
    fn edit(&mut self, path: &str, is_made: bool, fate: &str, before: &str, after: &str) {
        self.heading("");
        self.line(Role::Strong, path).then(if is_made { Role::Succeeded } else { Role::Warning }, format!("  {fate}"));
        self.say(Statement::Change(before.to_owned(), after.to_owned()));
    }
}
