//! Parts that several screens are made of. None of them knows of runs or of the ledger.

mod field;
mod form;
mod list;
mod pager;
mod sheet;
mod value_tree;

pub use field::Field;
pub use form::Form;
pub use list::{Cursor, Scroll, distance, is_wide, list_and_preview};
pub use pager::Pager;
pub use sheet::{Sheet, diff};
pub use value_tree::ValueTree;
