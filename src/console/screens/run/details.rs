//! The right-hand pane of a run: one task's summary, above its log, result, effects or reasons.

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::watched::Watched;
use crate::console::describe::sheets;
use crate::console::keys::{Action, Offers, require};
use crate::console::log::LogView;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::shell::Commands;
use crate::console::widget::{Pager, Sheet, ValueTree};
use crate::run::{Output, RunState, TaskStatus};
use crate::workflow::TaskIx;
use crate::workflow::template::as_text;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tab {
    #[default]
    Log,
    Result,
    Effects,
    Why,
}

impl Tab {
    pub const ALL: [Self; 4] = [Self::Log, Self::Result, Self::Effects, Self::Why];

    pub fn turned(self, by: isize) -> Self {
        Self::ALL[(self as isize + by).rem_euclid(Self::ALL.len() as isize) as usize]
    }
}

/// It is made anew for each task that is selected.
pub struct Details {
    pub task: TaskIx,
    pub log: LogView,
    /// What changed against the source run, once it has been asked for.
    pub changes: Option<Sheet>,
    summary: Pager,
    page: Pager,
    tree: ValueTree,
    /// The output that `tree` shows, with its blobs read.
    result: Option<(Output, Arc<serde_json::Value>)>,
}

impl Details {
    pub fn new(task: TaskIx) -> Self {
        let (log, changes, result, summary, page, tree) = Default::default();
        Self { task, log, changes, result, summary, page, tree }
    }

    pub fn offer(&self, offers: &mut Offers, tab: Tab) {
        offers.allow(Offers::SCROLLING);
        let check = require(tab == Tab::Log, "only the log and the graph can be searched");
        offers.show_if(Action::Search, "search", check);
        if tab == Tab::Log && self.log.is_searching() {
            offers.show(Action::NextMatch, "next match");
            offers.allow([Action::PreviousMatch]);
        }
        if tab == Tab::Result {
            offers.show(Action::Toggle, "fold");
            offers.allow([Action::Accept]);
        }
    }

    pub fn act(&mut self, action: Action, tab: Tab) {
        match tab {
            Tab::Log => self.log.act(action),
            Tab::Result => self.tree.act(action),
            Tab::Effects | Tab::Why => self.page.act(action),
        }
    }

    pub fn click(&mut self, row: usize) {
        self.tree.click(row);
    }

    pub fn rewind(&mut self) {
        self.page.rewind();
    }

    pub fn copy(&self, run: &RunState, tab: Tab, commands: &mut Commands) {
        match (tab, run.task(self.task).output(), run.effects_of(self.task).next_back()) {
            (Tab::Log, ..) => commands.copy("the visible log", self.log.visible_text()),
            (Tab::Result, Some(output), _) => commands.copy("the result", as_text(&run.shown(output))),
            (Tab::Effects, _, Some((last, _))) => {
                commands.copy("the last effect's id", run.effect_id(last).to_string())
            }
            _ => commands.copy("the task's id", run.plan.tasks[self.task].id.to_string()),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, watched: &Watched, tab: Tab, focus: Focus) {
        let (run, task) = (&watched.state, watched.view().task(self.task));
        let inside = canvas.panel(area, run.plan.tasks[self.task].name(), focus).inner(Margin::new(1, 0));
        canvas.target(area, ClickTarget::Pane(Zone::Page));
        let [tabs, _, rest] = Layout::vertical([Length(1), Length(1), Fill(1)]).areas(inside);
        let label = |each: Tab| {
            let name = match each {
                Tab::Log if run.assignee(self.task).is_some() => "Transcript",
                Tab::Log => "Log",
                Tab::Result => "Result",
                Tab::Effects => "Effects",
                Tab::Why => "Why",
            };
            (Words::tab(name, Focus::on(each, tab)), ClickTarget::Pick(Zone::Tabs, each as usize))
        };
        canvas.put_targets(tabs, 1, Tab::ALL.map(label));

        let mut sheet = Sheet::from(task.summary());
        sheet.gap();
        let position = match tab {
            Tab::Log | Tab::Result => {
                self.summary.draw(canvas, Rect { height: rest.height / 2, ..rest }, sheet);
                let [_, body] = Layout::vertical([Length(self.summary.height()), Fill(1)]).areas(rest);
                self.draw_output(canvas, body, run, tab)
            }
            Tab::Effects | Tab::Why => {
                if tab == Tab::Why {
                    task.state.provenance.iter().for_each(|origin| sheet.tell(|it| it.provenance(origin)));
                    sheet.gap();
                    self.changes.iter().for_each(|changes| sheet.append(changes));
                    sheet.describe(&task.background());
                } else {
                    sheet = sheets::effects(task);
                }
                self.page.draw(canvas, rest, sheet);
                self.page.position()
            }
        };
        canvas.footnote(area, position);
    }

    fn draw_output(&mut self, canvas: &mut Canvas<'_>, area: Rect, run: &RunState, tab: Tab) -> Words {
        let state = run.task(self.task);
        match (tab, state.output()) {
            (Tab::Log, _) => {
                self.log.draw(canvas, area);
                if self.log.is_empty() && state.status() != TaskStatus::Pending && state.attempt > 0 {
                    canvas.put(area, &Role::Muted.say("no output"));
                }
                return self.log.position();
            }
            (_, Some(output)) => {
                self.result.take_if(|(shown, _)| shown != output);
                let (_, value) = self.result.get_or_insert_with(|| (output.clone(), run.shown(output)));
                self.tree.draw(canvas, area, value);
            }
            (_, None) => _ = canvas.put(area, &Role::Muted.say("no result")),
        }
        Words::default()
    }
}
