//! The workflow files under this folder, each with how it has fared, and a look into the selected one.

use std::any::Any;
use std::env;
use std::path::{Path, PathBuf};

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Margin, Rect};

use super::rows;
use crate::console::describe::progress;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone, format};
use crate::console::screens::overview::write_record;
use crate::console::shell::{Commands, JobQueue};
use crate::console::widget::{Cursor, Pager, Sheet, list_and_preview};
use crate::ops::{Store, TrackRecord, shown_path};
use crate::run::NextStep;
use crate::view::{Tally, some_of};
use crate::workflow::{Given, Workflow};
use crate::{ops, workflow};

pub struct WorkflowFile {
    path: PathBuf,
    record: TrackRecord,
}

#[derive(Default)]
pub struct Workflows {
    /// Nothing until the folder has been searched.
    all: Option<Vec<WorkflowFile>>,
    /// The places of those that pass the filter.
    shown: Vec<usize>,
    pub cursor: Cursor,
    /// The file that was last asked about, and what it holds.
    summary: Option<(PathBuf, Sheet)>,
}

/// A ledger that cannot be read is for the other tabs to report.
pub fn find(store: &Store) -> Vec<WorkflowFile> {
    let files = ops::find_workflows(&env::current_dir().unwrap_or_default()).into_iter();
    files.map(|path| WorkflowFile { record: store.track_record(&path).unwrap_or_default(), path }).collect()
}

impl Workflows {
    pub fn is_known(&self) -> bool {
        self.all.is_some()
    }

    pub fn selected(&self) -> Option<&PathBuf> {
        self.file(self.cursor.index).map(|file| &file.path)
    }

    pub fn show(&mut self, files: Vec<WorkflowFile>, filter: &str) {
        (self.all, self.summary) = (Some(files), None);
        self.sift(filter);
    }

    pub fn sift(&mut self, filter: &str) {
        let files = self.all.iter().flatten().enumerate();
        self.shown = files
            .filter(|(_, file)| shown_path(&file.path).to_lowercase().contains(filter))
            .map(|(at, _)| at)
            .collect();
        self.cursor.keep_within(self.shown.len());
    }

    pub fn act(&mut self, action: Action) {
        self.cursor.act(action, self.shown.len());
    }

    /// Has the selected file read, if it is another. `own` finds this tab in its screen.
    pub fn follow<S: Any>(&mut self, commands: &mut Commands, own: fn(&mut S) -> &mut Self) {
        let is_new = |file: &&PathBuf| self.summary.as_ref().is_none_or(|(asked, _)| asked != *file);
        let Some(file) = self.selected().filter(is_new).cloned() else { return };
        self.summary = Some((file.clone(), Sheet::default()));
        let work = move |store: &Store| (summary(store, &file), file);
        commands.job(JobQueue::Think, work, move |screen: &mut S, (sheet, file), _| {
            if let Some(summary) = own(screen).summary.as_mut().filter(|summary| summary.0 == file) {
                summary.1 = sheet;
            }
        });
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, store: &Store) {
        let [list, preview] = list_and_preview(area, 45, self.shown.len() + 2);
        let inside = canvas.panel(list, "Workflows", Focus::Here);
        canvas.target(list, ClickTarget::Pane(Zone::List));
        for (index, row) in self.cursor.rows(inside, self.shown.len()) {
            let Some(WorkflowFile { path, record }) = self.file(index) else { continue };
            let usual = record.usual_millis().map(progress::roughly).unwrap_or_default();
            let age = record.runs.first().map(|run| format::age(canvas.now - run.created_at.0)).unwrap_or_default();
            let columns = [
                (Fill(1), shown_path(path).into()),
                (Length(7), progress::outcomes(record)),
                (Length(10), Role::Muted.say(format!("{usual:>5}  {age:>3}"))),
            ];
            let text = rows::draw_gutter(canvas, row, index == self.cursor.index, false);
            let [name, ..] = canvas.put_columns(text, columns);
            canvas.target(row, ClickTarget::Pick(Zone::List, index));
            if index == self.cursor.index {
                canvas.select(row, name);
            }
        }
        if self.shown.len() > inside.height.into() {
            canvas.footnote(list, Role::Muted.say(format!("{} of {}", self.cursor.index + 1, self.shown.len())));
        }
        let mut sheet = self.summary.as_ref().map(|(_, sheet)| sheet.clone()).unwrap_or_default();
        if self.shown.is_empty() && self.is_known() {
            sheet = Sheet::default();
            sheet.line("No workflow file was found under this folder.");
            sheet
                .line(Role::Command.say(store.command_for(&NextStep::Init).to_string()) + " writes one to start from.");
        }
        let inside = canvas.panel(preview, "About", Focus::Elsewhere).inner(Margin::new(1, 0));
        Pager::default().draw(canvas, inside, &sheet);
    }

    fn file(&self, row: usize) -> Option<&WorkflowFile> {
        self.all.as_ref()?.get(*self.shown.get(row)?)
    }
}

fn summary(store: &Store, file: &Path) -> Sheet {
    let mut sheet = Sheet::default();
    match workflow::load(file, &Given::default()) {
        Ok(Workflow { plan, file, .. }) => {
            sheet.heading(&plan.name);
            plan.description.iter().for_each(|text| sheet.text(Role::Text, text));
            sheet.gap();
            let tasks =
                Tally::of(&plan.tasks, plan.tasks.iter().map(|(_, task)| task).filter(|task| !task.is_scaffold()));
            sheet.fact("Tasks", tasks.to_string());
            sheet.tell(|it| {
                it.mutations(&plan, plan.tasks.iter().map(|(_, task)| task));
                it.arrangements(&plan);
                it.detail("Agents", Role::Text, Some(some_of(plan.agents.keys())));
                it.inputs(&plan.inputs);
            });
            if plan.schedule.is_some() && store.upcoming().is_ok_and(|all| all.iter().all(|it| it.file != file)) {
                sheet.warning(format!(
                    "No slot runs until a scheduler does: {}",
                    store.command("scheduler").path(&file)
                ));
            }
        }
        Err(diagnostics) => {
            sheet.line(Words::hint(Action::Accept, "opens it, to be edited."));
            sheet.gap();
            sheet.error(diagnostics.to_string());
        }
    }
    write_record(&mut sheet, &store.track_record(file).unwrap_or_default());
    sheet
}
