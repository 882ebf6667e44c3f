//! Keys as people write them (`r`, `R`, `enter`, `ctrl-z`), and the ones in force: the defaults, or the user's own.

use std::collections::HashMap;
use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

use super::table::Action;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

const MODIFIERS: [(&str, KeyModifiers); 2] = [("ctrl-", KeyModifiers::CONTROL), ("alt-", KeyModifiers::ALT)];

const NAMES: [(&str, KeyCode); 15] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
];

impl Key {
    /// Whether a text field would take this key as a character.
    pub fn is_character(self) -> bool {
        matches!(self.code, KeyCode::Char(_)) && self.modifiers.is_empty()
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        // Shift is already in the character, and terminals differ on whether they report it too.
        Self { code: event.code, modifiers: event.modifiers - KeyModifiers::SHIFT }
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut name, mut modifiers) = (text.as_str(), KeyModifiers::NONE);
        for (prefix, modifier) in MODIFIERS {
            if let Some(rest) = name.strip_prefix(prefix) {
                (name, modifiers) = (rest, modifiers | modifier);
            }
        }
        let code = (NAMES.iter().find(|named| named.0 == name).map(|named| named.1))
            .or_else(|| name.parse().ok().map(KeyCode::Char))
            .or_else(|| name.strip_prefix('f')?.parse().ok().map(KeyCode::F))
            .ok_or_else(|| format!("`{text}` is not a key; write one such as `r`, `R`, `enter`, `f5` or `ctrl-r`"))?;
        Ok(Self { code, modifiers })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (prefix, _) in MODIFIERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            out.write_str(prefix)?;
        }
        match (NAMES.iter().find(|named| named.1 == self.code), self.code) {
            (Some((name, _)), _) => out.write_str(name),
            (None, KeyCode::F(number)) => write!(out, "f{number}"),
            (None, code) => write!(out, "{code}"),
        }
    }
}

pub struct Keymap {
    keys: HashMap<Action, Vec<Key>>,
}

impl Keymap {
    /// A key that the user gives to one command is taken from the commands that have it by default.
    pub fn new(rebound: &HashMap<Action, Vec<Key>>) -> Self {
        let is_free = |key: &Key| !rebound.values().any(|keys| keys.contains(key));
        let defaults = |action: Action| {
            let parse = |name: &str| Key::try_from(name.to_owned()).expect("the table's keys are tested");
            action.entry().keys.split(' ').map(parse).collect::<Vec<_>>()
        };
        let keys_of = |action: Action| match rebound.get(&action) {
            Some(keys) => keys.clone(),
            None => defaults(action).into_iter().filter(is_free).collect(),
        };
        Self { keys: Action::ALL.iter().map(|action| (*action, keys_of(*action))).collect() }
    }

    pub fn keys(&self, action: Action) -> &[Key] {
        self.keys.get(&action).map_or(&[], Vec::as_slice)
    }

    /// What a hint shows for the command: its first key, or the way to it through the palette.
    pub fn label(&self, action: Action) -> String {
        match self.keys(action).first().map(Key::to_string).as_deref() {
            None => format!(":{}", action.entry().name),
            Some("up") => "↑".to_owned(),
            Some("down") => "↓".to_owned(),
            Some("left") => "←".to_owned(),
            Some("right") => "→".to_owned(),
            Some(name) => name.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_shown_as_it_is_written() {
        for text in ["r", "R", "f", "f5", "-", "space", "shift-tab", "ctrl-alt-x"] {
            assert_eq!(Key::try_from(text.to_owned()).unwrap().to_string(), text);
        }
        assert!(Key::try_from("hyper-x".to_owned()).is_err());
    }

    #[test]
    fn a_rebound_key_leaves_its_old_command_to_the_palette() {
        let keymap = Keymap::new(&serde_yaml::from_str("repair: [x, f2]").unwrap());
        assert_eq!(keymap.label(Action::Repair), "x");
        assert_eq!(keymap.label(Action::Cancel), ":cancel");
        assert_eq!(keymap.label(Action::Review), "a");
    }
}
