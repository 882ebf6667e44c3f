//! A YAML or JSON file as people save it, read into a tree that remembers where everything stood.

mod decode;
mod mistakes;
mod node;
mod parse;
mod source;
mod text_or;

pub use decode::{Spelled, decode};
pub use node::{Kind, Node, Place};
pub use source::{Source, read_text};
pub use text_or::TextOr;
