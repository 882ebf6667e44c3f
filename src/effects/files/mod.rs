//! Files in the workspace: the file actions and tools, and the digests of what tasks read and leave.

mod artifacts;
mod calls;
mod credentials;
mod edit;
mod find;
mod protected;
mod survey;

pub use artifacts::{artifacts, occupant};
pub(super) use calls::perform;
pub(super) use credentials::hide_credentials;
pub(super) use find::matching;
pub use survey::{file_record, survey};
