//! The keys in force: the table's defaults, with the user's own in their place.

use std::collections::HashMap;

use super::key::Key;
use super::table::Action;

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
    fn a_rebound_key_leaves_its_old_command_to_the_palette() {
        let keymap = Keymap::new(&serde_yaml::from_str("repair: [x, f2]").unwrap());
        assert_eq!(keymap.label(Action::Repair), "x");
        assert_eq!(keymap.label(Action::Cancel), ":cancel");
        assert_eq!(keymap.label(Action::Review), "a");
    }
}
