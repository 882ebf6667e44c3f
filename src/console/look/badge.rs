//! A state as the screen shows it: a glyph, a word and a role, so that nothing depends on colour.

use super::Role;
use super::words::Words;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Badge {
    pub glyph: &'static str,
    pub word: &'static str,
    pub role: Role,
}

impl Badge {
    pub const fn new(glyph: &'static str, word: &'static str, role: Role) -> Self {
        Self { glyph, word, role }
    }

    pub fn glyph(self) -> Words {
        self.role.say(self.glyph)
    }

    pub fn word(self) -> Words {
        self.role.say(self.word)
    }

    pub fn full(self) -> Words {
        self.glyph() + " " + self.word()
    }
}
