//! How things look: named roles, themes, safe text, and the canvas that every view draws on.

mod badge;
mod canvas;
pub mod format;
mod safe;
mod terminal_limits;
mod theme;
mod words;

pub use badge::Badge;
pub use canvas::{Canvas, ClickTarget, Zone};
pub use safe::{coloured, visible};
pub use terminal_limits::{Colour, Glyphs, fit_to_terminal};
pub use theme::{Ink, Theme, ThemeName};

pub use crate::view::Role;
pub use words::{Focus, Words, wrap};
