//! How things look: named roles, themes, safe text, and the canvas that every view draws on.

mod canvas;
pub mod format;
mod names;
mod safe;
mod theme;
mod words;

pub use canvas::{Canvas, ClickTarget, Zone};
pub use names::{shorten, telling_places};
pub use safe::{coloured, visible};
pub use theme::{Colour, Glyphs, Ink, Theme, ThemeName, fit_to_terminal};
pub use words::{Badge, Focus, Words, wrap};

pub use crate::view::Role;
