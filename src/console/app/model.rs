//! Sends each message to the screen or overlay that it is for, and draws the result.

use std::any::Any;
use std::collections::VecDeque;

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect, Size};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::help;
use super::palette::Palette;
use super::stack::{ScreenId, Stack};
use crate::console::config::Config;
use crate::console::keys::{Action, Key, Keymap, Offers};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Theme, Words, Zone};
use crate::console::shell::{Commands, Errand, JobReply, Notice, Screen, ScreenCommand, Start};
use crate::console::widget::{Field, Pager};
use crate::ops::Store;

const SMALLEST: Size = Size::new(50, 12);
/// How many seconds a notice stays if no key is pressed. One about a failure stays until a key is.
const NOTICE_SECONDS: u8 = 4;

pub enum ModelMessage {
    Input(Event),
    Reply(ScreenId, JobReply),
    LedgerChanged,
    /// A second has passed.
    Tick,
    Notice(Notice),
    /// A frame was drawn, so the panes know their sizes.
    Drawn,
}

enum Overlay {
    Help(Box<Pager>),
    Palette(Palette),
    Search(Field),
}

pub struct Model {
    stack: Stack,
    overlay: Option<Overlay>,
    notice: Option<(Notice, u8)>,
    /// Keys that came while the top screen was loading.
    typed_ahead: VecDeque<Event>,
    theme: Theme,
    keys: Keymap,
    targets: Vec<(Rect, ClickTarget)>,
    errands: Vec<(ScreenId, Errand)>,
    is_dirty: bool,
    /// The last frame showed nothing but that it was too small, so keys would act blindly.
    is_too_small: bool,
}

impl Model {
    /// It asks for nothing until its first tick.
    pub fn new(config: &Config, start: Start, store: Store) -> Self {
        Self {
            stack: Stack::new(start, store),
            overlay: None,
            notice: None,
            typed_ahead: VecDeque::new(),
            theme: Theme::new(config.theme, &config.roles),
            keys: Keymap::new(&config.keys),
            targets: Vec::new(),
            errands: Vec::new(),
            is_dirty: true,
            is_too_small: false,
        }
    }

    pub fn update(&mut self, message: ModelMessage) -> Vec<(ScreenId, Errand)> {
        match message {
            ModelMessage::Input(event) => self.hear(event),
            ModelMessage::Reply(id, reply) => self.with(id, |screen, commands| reply(screen as &mut dyn Any, commands)),
            ModelMessage::LedgerChanged => self.with_top(|screen, commands| screen.refresh(commands)),
            ModelMessage::Tick => self.tick(),
            ModelMessage::Notice(notice) => self.say(notice),
            ModelMessage::Drawn => {}
        }
        self.settle();
        while !self.typed_ahead.is_empty()
            && !self.stack.top().screen.is_loading()
            && let Some(event) = self.typed_ahead.pop_front()
        {
            self.handle(&event);
            self.settle();
        }
        std::mem::take(&mut self.errands)
    }

    /// Whether anything may have changed since the last frame.
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn view(&mut self, area: Rect, now: i64) -> Buffer {
        let mut frame = Buffer::empty(area);
        frame.set_style(area, self.theme.style(Role::Text));
        self.is_dirty = false;
        self.targets.clear();
        self.is_too_small = area.width < SMALLEST.width || area.height < SMALLEST.height;
        if self.is_too_small {
            self.typed_ahead.clear();
            let text = format!("Too small: omatui needs {SMALLEST}, and this is {}.", area.as_size());
            Paragraph::new(text).wrap(Wrap { trim: true }).render(area, &mut frame);
            return frame;
        }
        let [body, mut foot] = Layout::vertical([Fill(1), Length(1)]).areas(area);
        let is_covered =
            self.overlay.is_some() || self.notice.as_ref().is_some_and(|(notice, _)| help::is_boxed(notice, body));
        let (theme, keys, targets) = (&self.theme, &self.keys, &mut self.targets);
        if let Some(screen) = self.stack.get(self.stack.top().id) {
            screen.draw(&mut Canvas { frame: &mut frame, theme, keys, targets, now, is_covered }, body);
        }
        // What is on offer depends on what has been drawn.
        let (offers, usable, is_typing) = (self.screen_offers(), self.offers(), self.field().is_some());
        let (theme, keys, targets) = (&self.theme, &self.keys, &mut self.targets);
        let mut canvas = Canvas { frame: &mut frame, theme, keys, targets, now, is_covered: false };
        if self.overlay.is_some() {
            canvas.targets.clear();
        }
        match &mut self.overlay {
            Some(Overlay::Help(pager)) => help::draw(&mut canvas, body, pager, &offers),
            Some(Overlay::Palette(palette)) => palette.draw(&mut canvas, body, &offers),
            Some(Overlay::Search(field)) => {
                let [line, rest] = Layout::horizontal([Fill(1), Length(26)]).areas(foot);
                canvas.put(line.inner(Margin::new(1, 0)), &(Words::key(Action::Search) + field.words(Focus::Here)));
                foot = rest;
            }
            None => {}
        }
        let is_usable = |action| !is_typing || self.keys.keys(action).first().is_some_and(|key| !key.is_character());
        help::draw_hints(&mut canvas, foot, &usable, is_usable);
        if let Some((notice, _)) = &self.notice {
            help::draw_notice(&mut canvas, body, notice);
        }
        frame
    }

    fn settle(&mut self) {
        let was_dirty = self.is_dirty;
        self.with_top(|screen, commands| screen.settle(commands));
        self.is_dirty = was_dirty;
    }

    fn screen_offers(&self) -> Offers {
        let mut offers = Offers::default();
        self.stack.top().screen.offer(&mut offers);
        offers.show(Action::Palette, "commands");
        offers.show(Action::Help, "help");
        offers.show(Action::Quit, "quit");
        offers.allow([Action::Redraw, Action::Suspend]);
        offers
    }

    /// What the keys mean just now.
    fn offers(&self) -> Offers {
        let mut offers = Offers::default();
        match &self.overlay {
            None => return self.screen_offers(),
            Some(Overlay::Help(_)) => offers.show(Action::Down, "scroll"),
            Some(Overlay::Palette(_)) => offers.show(Action::Accept, "run"),
            Some(Overlay::Search(_)) => offers.show(Action::Accept, "find"),
        }
        offers.show(Action::Back, "close");
        offers.allow(Offers::SCROLLING.into_iter().chain([
            Action::Help,
            Action::Redraw,
            Action::Suspend,
            Action::Quit,
        ]));
        offers
    }

    fn hear(&mut self, event: Event) {
        self.is_dirty = true;
        let is_way_out = match &event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                let key = Key::from(*key);
                [Action::Back, Action::Quit].iter().any(|action| self.keys.keys(*action).contains(&key))
                    && (!key.is_character() || self.typed_ahead.is_empty())
            }
            Event::Paste(_) => false,
            Event::Mouse(mouse) => return self.click(*mouse),
            _ => return,
        };
        if is_way_out {
            self.typed_ahead.clear();
            self.handle(&event);
        } else if !self.is_too_small {
            self.typed_ahead.push_back(event);
        }
    }

    fn handle(&mut self, event: &Event) {
        (self.notice, self.is_dirty) = (None, true);
        if self.field().is_some_and(|field| field.take(event)) {
            match &mut self.overlay {
                Some(Overlay::Palette(palette)) => palette.typed(),
                Some(Overlay::Search(field)) => {
                    let text = field.text().to_owned();
                    self.with_top(|screen, commands| screen.filter(&text, commands));
                }
                _ => self.with_top(|screen, commands| screen.typed(commands)),
            }
        } else if let Event::Key(key) = event {
            let (key, offers) = (Key::from(*key), self.offers());
            let bound = offers.iter().map(|offer| offer.action).filter(|action| self.keys.keys(*action).contains(&key));
            // Of the commands on one key, the first that is available gets it.
            if let Some(action) = bound.min_by_key(|action| offers.check(*action).is_err()) {
                self.act(action);
            }
        }
    }

    fn field(&mut self) -> Option<&mut Field> {
        match &mut self.overlay {
            Some(Overlay::Palette(Palette { field, .. }) | Overlay::Search(field)) => Some(field),
            Some(Overlay::Help(_)) => None,
            None => self.stack.get(self.stack.top().id)?.field(),
        }
    }

    fn act(&mut self, action: Action) {
        let (top, offers) = (self.stack.top().id, self.screen_offers());
        match (action, &mut self.overlay) {
            (Action::Quit, Some(Overlay::Help(_)))
            | (Action::Back | Action::Help, Some(Overlay::Help(_) | Overlay::Palette(_))) => {
                self.overlay = None;
            }
            (Action::Quit, _) => self.errands.push((top, Errand::Quit)),
            (Action::Suspend, _) => self.errands.push((top, Errand::Suspend)),
            (Action::Redraw, _) => self.errands.push((top, Errand::Redraw)),
            (Action::Accept, Some(Overlay::Palette(palette))) => {
                if let Some(chosen) = palette.selected(&offers) {
                    self.run(chosen);
                }
            }
            (Action::Accept | Action::Back, Some(Overlay::Search(field))) => {
                let text = if action == Action::Accept { field.text().to_owned() } else { String::new() };
                self.overlay = None;
                self.with_top(|screen, commands| screen.search(&text, commands));
            }
            (_, Some(Overlay::Help(pager))) => pager.act(action),
            (_, Some(Overlay::Palette(palette))) => palette.act(action, &offers),
            (_, Some(Overlay::Search(_))) => {}
            (_, None) => match (offers.check(action), action) {
                (Err(reason), _) => self.say(Notice::Refused(refusal(action, reason))),
                (Ok(()), Action::Help) => self.overlay = Some(Overlay::Help(Box::default())),
                (Ok(()), Action::Palette) => self.overlay = Some(Overlay::Palette(Palette::default())),
                (Ok(()), Action::Search) => self.overlay = Some(Overlay::Search(Field::default())),
                (Ok(()), _) => self.with_top(|screen, commands| screen.act(action, commands)),
            },
        }
    }

    /// Carries out a command that was chosen in the palette.
    fn run(&mut self, action: Action) {
        self.overlay = None;
        self.act(action);
    }

    fn click(&mut self, mouse: MouseEvent) {
        let place = Position::new(mouse.column, mouse.row);
        let under = self.targets.iter().rev().find(|(area, _)| area.contains(place)).map(|(_, target)| *target);
        let zone = under.and_then(|target| match target {
            ClickTarget::Pick(zone, _) | ClickTarget::Pane(zone) => Some(zone),
            ClickTarget::Do(_) => None,
        });
        let wheel = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => None,
            MouseEventKind::ScrollUp => Some(Action::Up),
            MouseEventKind::ScrollDown => Some(Action::Down),
            _ => return,
        };
        self.notice = None;
        if let Some(zone) = zone.filter(|_| self.overlay.is_none()) {
            self.with_top(|screen, _| screen.point(zone));
        }
        match (wheel, under) {
            (Some(action), _) if self.offers().check(action).is_ok() => {
                (0..if zone == Some(Zone::Page) && self.field().is_none() { 3 } else { 1 })
                    .for_each(|_| self.act(action));
            }
            (None, Some(ClickTarget::Do(action)))
                if matches!(self.overlay, Some(Overlay::Palette(_))) && self.offers().check(action).is_err() =>
            {
                self.run(action);
            }
            (None, Some(ClickTarget::Do(action))) => self.act(action),
            (None, Some(ClickTarget::Pick(zone, index))) => {
                self.with_top(|screen, commands| screen.pick(zone, index, commands))
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        if let Some((notice, seconds)) = &mut self.notice {
            *seconds -= u8::from(!matches!(notice, Notice::Failed(_)));
        }
        self.notice.take_if(|(_, seconds)| *seconds == 0);
        let top = self.stack.top().id;
        for id in self.stack.ids() {
            self.with(
                id,
                |screen, commands| if id == top { screen.refresh(commands) } else { screen.keep_watch(commands) },
            );
        }
    }

    fn say(&mut self, notice: Notice) {
        (self.notice, self.is_dirty) = (Some((notice, NOTICE_SECONDS)), true);
    }

    fn with_top(&mut self, change: impl FnOnce(&mut dyn Screen, &mut Commands)) {
        self.with(self.stack.top().id, change);
    }

    /// Changes a screen, if it is still open, and carries out what it asks for.
    fn with(&mut self, id: ScreenId, change: impl FnOnce(&mut dyn Screen, &mut Commands)) {
        let mut commands = Commands::default();
        if let Some(screen) = self.stack.get(id) {
            change(screen, &mut commands);
        }
        self.obey(id, commands);
    }

    fn obey(&mut self, id: ScreenId, commands: Commands) {
        let top = self.stack.top().id;
        self.is_dirty |= id == top && !commands.0.iter().any(|command| matches!(command, ScreenCommand::SkipFrame));
        for command in commands.0 {
            match command {
                ScreenCommand::Errand(errand) => self.errands.push((id, errand)),
                ScreenCommand::Open(route) => self.stack.open(route),
                ScreenCommand::Close => self.stack.close(id),
                ScreenCommand::Say(notice) => self.say(notice),
                ScreenCommand::Decided => {
                    self.stack.ids().into_iter().for_each(|id| self.with(id, |screen, _| screen.decided()))
                }
                ScreenCommand::SkipFrame => {}
            }
        }
        if self.stack.top().id != top {
            self.overlay = None;
            self.with_top(|screen, commands| {
                screen.came_to_top(commands);
                screen.refresh(commands);
            });
        }
    }
}

fn refusal(action: Action, reason: &str) -> String {
    match action {
        Action::Accept | Action::Commit | Action::Back => reason.to_owned(),
        _ => format!("{}: {reason}", action.entry().name),
    }
}
