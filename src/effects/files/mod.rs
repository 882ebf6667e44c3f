//! Files in the workspace: the file actions and tools, and the digests of what tasks read and leave.

mod calls;
mod find;
mod survey;

pub(super) use calls::perform;
pub use find::matching;
pub use survey::{file_record, survey};
