//! Draws a graph of tasks as a diagram, as rails or as a timeline. It knows tasks only by their indices.
//!
//! A [`GraphLayout`] is made once for each revision of a plan, off the drawing thread. A change of state only recolours it.

mod boxes;
mod diagram;
mod fold;
mod layout;
mod marks;
mod pane;
mod rails;
mod rows;
mod scene;
mod shape;
mod strokes;

pub use layout::GraphLayout;
pub use marks::{NodeMark, Period};
pub use pane::GraphPane;
pub use shape::{GraphNode, Shape};
