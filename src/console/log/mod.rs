//! A task's log, of any size. Like a pager, it goes by byte offsets and keeps only what is on the screen.

mod page;
mod source;
mod view;

pub use page::tail;
pub use view::LogView;
