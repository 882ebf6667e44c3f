//! Themes, which give a style to each named role, and what is left of them on a terminal without colour or Unicode.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::view::Role;

const ROLES: usize = Role::Superseded as usize + 1;

/// A style as it is written in a theme: `bold yellow on #202020`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Ink(Style);

impl TryFrom<String> for Ink {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let colour = |word: &str| {
            word.parse::<Color>().map_err(|_| {
                format!("`{word}` is not a colour; write a name such as `red`, a number up to 255, or `#rrggbb`")
            })
        };
        let mut style = Style::new();
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            style = match word {
                "bold" => style.add_modifier(Modifier::BOLD),
                "dim" => style.add_modifier(Modifier::DIM),
                "italic" => style.add_modifier(Modifier::ITALIC),
                "underlined" => style.add_modifier(Modifier::UNDERLINED),
                "reversed" => style.add_modifier(Modifier::REVERSED),
                "struck" => style.add_modifier(Modifier::CROSSED_OUT),
                "on" => style.bg(colour(words.next().ok_or("`on` needs a colour after it")?)?),
                _ => style.fg(colour(word)?),
            };
        }
        Ok(Self(style))
    }
}

/// The themes that are built in.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThemeName {
    #[default]
    Default,
    Dark,
    Light,
    Colorblind,
}

impl ThemeName {
    fn roles(self) -> HashMap<Role, Ink> {
        let source = match self {
            Self::Default => include_str!("../../../themes/default.yaml"),
            Self::Dark => include_str!("../../../themes/dark.yaml"),
            Self::Light => include_str!("../../../themes/light.yaml"),
            Self::Colorblind => include_str!("../../../themes/colorblind.yaml"),
        };
        serde_yaml::from_str(source).expect("a test parses every built-in theme")
    }
}

pub struct Theme([Style; ROLES]);

impl Theme {
    pub fn new(name: ThemeName, overrides: &HashMap<Role, Ink>) -> Self {
        let mut styles = [Style::new(); ROLES];
        for (role, ink) in name.roles().iter().chain(overrides) {
            styles[*role as usize] = ink.0;
        }
        Self(styles)
    }

    pub fn style(&self, role: Role) -> Style {
        self.0[role as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Glyphs {
    Unicode,
    Ascii,
}

/// ASCII under a locale that is not UTF-8. With no locale at all, the terminal most likely takes UTF-8.
impl Default for Glyphs {
    fn default() -> Self {
        let named = |name| std::env::var(name).ok().filter(|locale| !locale.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(named);
        if locale.is_none_or(|it| it.to_lowercase().replace('-', "").contains("utf8")) {
            Self::Unicode
        } else {
            Self::Ascii
        }
    }
}

pub fn fit_to_terminal(frame: &mut Buffer, colour: Colour, glyphs: Glyphs) {
    for cell in &mut frame.content {
        if colour == Colour::Off {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
        if glyphs == Glyphs::Ascii
            && let Some(plain) = cell.symbol().chars().next().and_then(ascii)
        {
            cell.set_char(plain);
        }
    }
}

fn ascii(glyph: char) -> Option<char> {
    Some(match glyph {
        '─' | '╴' | '╶' | '−' | '⊘' => '-',
        '━' | '╸' | '╺' => '=',
        '│' | '╵' | '╷' => '|',
        '┃' | '╹' | '╻' | '█' => '#',
        '─'..='╿' | '✓' => '+',
        '✗' | '×' => 'x',
        '●' => '*',
        '○' => 'o',
        '◆' | '▲' => '!',
        '■' => '/',
        '◌' | '░' | '·' => '.',
        '▌' => '*',
        '▸' | '›' | '→' => '>',
        '←' => '<',
        '▾' | '↓' => 'v',
        '↑' => '^',
        '…' => '~',
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [ThemeName; 4] = [ThemeName::Default, ThemeName::Dark, ThemeName::Light, ThemeName::Colorblind];

    #[test]
    fn every_theme_names_every_role() {
        for name in NAMES {
            assert_eq!(name.roles().len(), ROLES, "{name:?}");
        }
    }

    #[test]
    fn every_theme_tells_the_states_apart() {
        let states = [Role::Reused, Role::Fresh, Role::Superseded, Role::Failed, Role::Waiting, Role::Running];
        for name in NAMES {
            let theme = Theme::new(name, &HashMap::new());
            let colours: std::collections::HashSet<_> = states.iter().map(|role| theme.style(*role).fg).collect();
            assert_eq!(colours.len(), states.len(), "{name:?}");
        }
    }

    #[test]
    fn an_override_replaces_only_its_own_role() {
        let theme = Theme::new(ThemeName::Default, &serde_yaml::from_str("fresh: 'bold 208 on #010203'").unwrap());
        assert_eq!(theme.style(Role::Fresh), Style::new().bold().fg(Color::Indexed(208)).bg(Color::Rgb(1, 2, 3)));
        assert_eq!(theme.style(Role::Reused), Style::new().green());
    }
}
