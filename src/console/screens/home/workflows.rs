//! The workflow files under this folder, with a look into the selected one.

use crate::ops::Store;
use crate::run::NextStep;
use std::path::{Path, PathBuf};

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use crate::console::keys::Action;
use crate::console::look::{Canvas, Focus, Role, Words};
use crate::console::widget::{Cursor, Pager, Sheet};
use crate::ops::shown_path;
use crate::view::{count, some_of};
use crate::workflow;
use crate::workflow::Given;

#[derive(Default)]
pub struct Workflows {
    /// Nothing until the folder has been searched.
    all: Option<Vec<PathBuf>>,
    shown: Vec<PathBuf>,
    pub cursor: Cursor,
    /// The file that was last asked about, and what it holds.
    pub summary: Option<(PathBuf, Sheet)>,
}

impl Workflows {
    pub fn is_known(&self) -> bool {
        self.all.is_some()
    }

    pub fn selected(&self) -> Option<&PathBuf> {
        self.shown.get(self.cursor.index)
    }

    pub fn show(&mut self, files: Vec<PathBuf>, filter: &str) {
        (self.all, self.summary) = (Some(files), None);
        self.sift(filter);
    }

    pub fn sift(&mut self, filter: &str) {
        self.shown = self
            .all
            .iter()
            .flatten()
            .filter(|file| shown_path(file).to_lowercase().contains(filter))
            .cloned()
            .collect();
        self.cursor.keep_within(self.shown.len());
    }

    pub fn act(&mut self, action: Action) {
        self.cursor.act(action, self.shown.len());
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, store: &Store) {
        let [left, right] = Layout::horizontal([Length((area.width * 2 / 5).min(56)), Fill(1)]).areas(area);
        let inside = canvas.panel(left, "Workflows", Focus::Here);
        self.cursor
            .draw(canvas, inside, self.shown.len(), |index| (Words::default(), shown_path(&self.shown[index]).into()));
        let mut sheet = self.summary.as_ref().map(|(_, sheet)| sheet.clone()).unwrap_or_default();
        if self.shown.is_empty() && self.is_known() {
            sheet = Sheet::default();
            sheet.line("No workflow file was found under this folder.");
            sheet
                .line(Role::Command.say(store.command_for(&NextStep::Init).to_string()) + " writes one to start from.");
        }
        let inside = canvas.panel(right, "About", Focus::Elsewhere).inner(Margin::new(1, 0));
        Pager::default().draw(canvas, inside, sheet);
    }
}

/// It reads the file.
pub fn summary(file: &Path) -> Sheet {
    let mut sheet = Sheet::default();
    match workflow::load(file, &Given::default()) {
        Ok(loaded) => {
            let plan = loaded.plan;
            sheet.heading(&plan.name);
            if let Some(text) = &plan.description {
                sheet.text(Role::Text, text);
            }
            sheet.gap();
            let tasks = Vec::from_iter(plan.tasks.iter().map(|(_, task)| task).filter(|task| !task.is_scaffold()));
            sheet.fact(&count(tasks.len(), "task"), some_of(tasks.iter().map(|task| task.name())));
            sheet.tell(|it| it.arrangements(&plan));
            if !plan.agents.is_empty() {
                sheet.fact("Agents", some_of(plan.agents.keys()));
            }
            sheet.tell(|it| it.inputs(&plan.inputs));
        }
        Err(diagnostics) => {
            sheet.line(Words::hint(Action::Accept, "opens it, to be edited."));
            sheet.gap();
            sheet.error(diagnostics.to_string());
        }
    }
    sheet
}
