//! `${{ }}`: finding expressions in text, checking them and evaluating them.
//!
//! Only the text of a workflow is ever scanned. What an expression yields is data, and is never looked at again.

mod evaluate;
mod paths;
mod render;
mod scan;

pub use evaluate::{Scope, TemplateError, evaluate};
pub use paths::{Reference, Root};
pub use render::{each_text, escape_value, references, render, render_map, render_text, truthy};
pub use scan::{OPEN, Piece, escape, pieces};
