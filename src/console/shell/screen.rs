//! A screen changes only itself. Whatever else it wants done, it asks for with commands.

use std::any::Any;

use ratatui::layout::Rect;

use super::commands::Commands;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Canvas, Zone};
use crate::console::widget::Field;

pub trait Screen: Any {
    /// Lists the commands that mean something here. The footer, help and the palette are made from the list.
    fn offer(&self, offers: &mut Offers);

    /// Carries out a command that the screen offered.
    fn act(&mut self, action: Action, commands: &mut Commands);

    /// Does no I/O. It is handed itself to change only so that it can keep its size and its scroll position.
    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect);

    /// Asks again for what it shows: when it comes to the top, when the ledger changes, and once a second.
    fn refresh(&mut self, commands: &mut Commands);

    /// Whether keys should wait for something that it asked for, so that typing ahead does what typing slowly would.
    fn is_loading(&self) -> bool;

    /// A click on something that the screen drew as a target.
    fn pick(&mut self, zone: Zone, index: usize, commands: &mut Commands);

    /// The mouse was used over a pane.
    fn point(&mut self, _zone: Zone) {}

    /// It has come to the top, for the first time or again. A `refresh` follows.
    fn came_to_top(&mut self, _commands: &mut Commands) {}

    /// Takes the place of `refresh`, once a second, while another screen covers this one.
    fn keep_watch(&mut self, _commands: &mut Commands) {}

    /// Follows each message and each frame, for what depends on the selection or on the size of a pane.
    fn settle(&mut self, _commands: &mut Commands) {}

    /// The text field that has the keyboard.
    fn field(&mut self) -> Option<&mut Field> {
        None
    }

    /// The text of that field has changed.
    fn typed(&mut self, _commands: &mut Commands) {}

    /// The search line has changed.
    fn filter(&mut self, _text: &str) {}

    /// The search line was accepted.
    fn search(&mut self, _text: &str, _commands: &mut Commands) {}
}
