//! Promoted recovery policies, kept in files or in PostgreSQL.
//!
//! A registry is a set of immutable versions and a history whose last entry names the active one. The rules are in
//! `archive`, once; a store only reads that archive and amends it atomically. Nothing is cached, so a running engine
//! sees a change at its next failure.

mod access;
mod archive;
#[cfg(test)]
mod contract;
mod error;
mod folder;
mod location;
mod policy;
mod postgres;

pub use self::archive::Registry;
pub use self::error::RegistryError;
pub use self::location::Location;
pub use self::policy::{Activation, ChangeKind, RecoveryPolicy, Version};

/// Creates nothing and connects to nothing: that waits for the first call that needs it.
pub fn open(location: &Location) -> Result<Box<dyn Registry>, RegistryError> {
    Ok(match location {
        Location::Folder(path) => Box::new(folder::Folder::new(path)),
        Location::Postgres(url) => Box::new(postgres::Postgres::new(url)?),
    })
}
