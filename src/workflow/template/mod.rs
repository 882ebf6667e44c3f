//! `${{ }}`: finding expressions in text, checking them and evaluating them.
//!
//! Only the text of a workflow is ever scanned. What an expression yields is data, and is never looked at again.

mod conditions;
mod date;
mod evaluate;
mod jinja;
mod operand;
mod paths;
mod render;
mod scan;

pub use evaluate::{Reading, Scope, TemplateError, whole};
pub use operand::{Lender, Operand, Printed};
pub use paths::{Reference, Root};
pub use render::{as_text, each_text, escape_value, references, truthy};
pub use scan::{OPEN, Piece, escape, pieces};
