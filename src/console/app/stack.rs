//! The screens that are open, with home at the bottom.

use crate::console::screens;
use crate::console::shell::{Destination, Screen, Start};
use crate::ops::Store;

/// Tells a screen from one that takes its place, so that a late reply finds nobody.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct ScreenId(u64);

pub struct Open {
    pub id: ScreenId,
    route: Destination,
    pub screen: Box<dyn Screen>,
}

pub struct Stack {
    open: Vec<Open>,
    opened: u64,
    /// Never opened on this thread. Screens use it only to name things: log files, and command lines.
    store: Store,
}

impl Stack {
    pub fn new(start: Start, store: Store) -> Self {
        let (selected, route) = match start {
            Start::Home => (None, Destination::Home),
            Start::Inbox(run) => (Some(run), Destination::Home),
            Start::Run(run) => (Some(run.clone()), Destination::Run(run)),
            Start::Workflow(file) => (None, Destination::Launch(file)),
        };
        let home = Open { id: ScreenId(0), route: Destination::Home, screen: screens::home(store.clone(), selected) };
        let mut stack = Self { open: vec![home], opened: 0, store };
        stack.open(route);
        stack
    }

    pub fn top(&self) -> &Open {
        self.open.last().expect("home is never closed")
    }

    pub fn ids(&self) -> Vec<ScreenId> {
        self.open.iter().map(|open| open.id).collect()
    }

    pub fn get(&mut self, id: ScreenId) -> Option<&mut dyn Screen> {
        self.open.iter_mut().find(|open| open.id == id).map(|open| open.screen.as_mut())
    }

    /// Goes back to the route's screen if it is open already, so that the stack never holds one twice.
    pub fn open(&mut self, route: Destination) {
        if let Some(at) = self.open.iter().position(|open| open.route == route) {
            return self.open.truncate(at + 1);
        }
        self.opened += 1;
        self.open.push(Open {
            id: ScreenId(self.opened),
            screen: screens::at(route.clone(), self.store.clone()),
            route,
        });
    }

    pub fn close(&mut self, id: ScreenId) {
        self.open.retain(|open| open.id != id || open.route == Destination::Home);
    }
}
