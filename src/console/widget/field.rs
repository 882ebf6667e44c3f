//! A line of text to type in.

use crossterm::event::Event;
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;

use crate::console::look::{Focus, Role, Words};

#[derive(Clone, Debug, Default)]
pub struct Field(Input);

impl Field {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    /// Whether the event was one for a text field.
    pub fn take(&mut self, event: &Event) -> bool {
        if let Event::Paste(pasted) = event {
            let (before, after) = self.around_cursor();
            let before = before.to_owned() + &pasted.trim_end_matches(['\r', '\n']).replace(['\r', '\n'], " ");
            self.0 = Input::new(before.clone() + after).with_cursor(before.chars().count());
            return true;
        }
        to_input_request(event).map(|request| self.0.handle(request)).is_some()
    }

    pub fn words(&self, focus: Focus) -> Words {
        if focus == Focus::Elsewhere {
            return self.text().into();
        }
        let (before, after) = self.around_cursor();
        let mut after = after.chars();
        let under = after.next().unwrap_or(' ');
        Words::from(before) + Role::Cursor.say(under.to_string()) + after.as_str()
    }

    fn around_cursor(&self) -> (&str, &str) {
        let text = self.text();
        text.split_at(text.char_indices().nth(self.0.cursor()).map_or(text.len(), |(at, _)| at))
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;

    #[test]
    fn a_paste_lands_at_the_cursor_as_one_line() {
        let mut field = Field::new("é]");
        field.take(&Event::Key(KeyCode::Left.into()));
        field.take(&Event::Paste("a\nb\n".to_owned()));
        field.take(&Event::Key(KeyCode::Char('c').into()));
        assert_eq!(field.text(), "éa bc]");
    }
}
