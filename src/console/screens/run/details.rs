//! One task of a run: its summary, above its log, result, effects, reasons or changes.

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Overview,
    Log,
    Result,
    Effects,
    Why,
    /// Only an agent's task has it.
    Changes,
}

impl Tab {
    /// Those of a task, or with none of a fold.
    pub fn of(run: &RunState, task: Option<TaskIx>) -> &'static [Self] {
        match task.map(|task| run.assignee(task)) {
            None => &[Self::Overview],
            Some(None) => &[Self::Overview, Self::Log, Self::Result, Self::Effects, Self::Why],
            Some(Some(_)) => &[Self::Overview, Self::Log, Self::Changes, Self::Result, Self::Effects, Self::Why],
        }
    }

    pub fn turned(self, by: isize, tabs: &[Self]) -> Self {
        tabs[(self.place_in(tabs) as isize + by).rem_euclid(tabs.len() as isize) as usize]
    }

    fn place_in(self, tabs: &[Self]) -> usize {
        tabs.iter().position(|tab| *tab == self).unwrap_or(0)
    }

    /// Draws the row of tabs, and gives the room under it.
    pub fn draw_row(self, canvas: &mut Canvas<'_>, area: Rect, tabs: &[Self]) -> Rect {
        let [row, _, rest] = Layout::vertical([Length(1), Length((area.height > 12).into()), Fill(1)]).areas(area);
        let label = |each: &Self| {
            let name = match each {
                Self::Overview => "Overview",
                Self::Log if tabs.contains(&Self::Changes) => "Transcript",
                Self::Log => "Log",
                Self::Result => "Result",
                Self::Effects => "Effects",
                Self::Why => "Why",
                Self::Changes => "Changes",
            };
            (Words::tab(name, Focus::on(*each, self)), ClickTarget::Pick(Zone::Tabs, each.place_in(tabs)))
        };
        let mut labels = Vec::from_iter(tabs.iter().map(label));
        let width = |labels: &[(Words, _)]| labels.iter().map(|(words, _)| canvas.width(words)).sum::<u16>();
        // In a narrow pane the first tabs make way for the one that is open.
        let open = self.place_in(tabs);
        let hidden = (0..open).take_while(|first| width(&labels[*first..=open]) > row.width).count();
        let gap = u16::from(width(&labels) + tabs.len() as u16 <= row.width);
        canvas.put_targets(row, gap, labels.split_off(hidden));
        rest
    }
}

/// It is made anew for each task that is selected.
pub struct Details {
    pub task: TaskIx,
    pub log: LogView,
    /// What changed against the source run, once it has been asked for.
    pub changes: Option<Sheet>,
    /// What its agent has changed, as of this event of the run.
    pub edits: Option<(u64, Sheet)>,
    summary: Pager,
    page: Pager,
    tree: ValueTree,
    /// The output that `tree` shows, with its blobs read.
    result: Option<(Output, Arc<serde_json::Value>)>,
}

impl Details {
    pub fn new(task: TaskIx) -> Self {
        let (log, changes, edits, result, summary, page, tree) = Default::default();
        Self { task, log, changes, edits, result, summary, page, tree }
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
            Tab::Overview | Tab::Effects | Tab::Why | Tab::Changes => self.page.act(action),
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

    /// It gives what to say in the panel's border.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, rest: Rect, watched: &Watched, tab: Tab) -> Words {
        let (run, task) = (&watched.state, watched.view().task(self.task));
        let mut sheet = Sheet::from(task.summary());
        sheet.gap();
        match tab {
            Tab::Overview | Tab::Changes => {
                self.page.draw(canvas, rest, self.edits.as_ref().map_or(&Sheet::default(), |(_, sheet)| sheet));
                self.page.position()
            }
            Tab::Log | Tab::Result => {
                self.summary.draw(canvas, Rect { height: rest.height / 2, ..rest }, &sheet);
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
                self.page.draw(canvas, rest, &sheet);
                self.page.position()
            }
        }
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
