//! Copies a ledger and its files to a folder of their own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::error::Result;
use super::store::Store;
use crate::ledger::{Layout, create_private_folder};
use crate::run::Refusal;

impl Store {
    /// Gives the copy. `folder` is made if it is not there, and must be empty if it is.
    pub fn back_up(&self, folder: &Path) -> Result<Self> {
        let (ledger, copy) = (self.ledger()?, Layout::new(&folder.join("ledger.db")));
        let hint = "name a new or empty folder, such as one with the date in its name";
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Refusal::safety("would_overwrite", format!("{} is not empty", folder.display()), hint).into());
        }
        if copy.database().starts_with(self.layout().files()) {
            let message = format!("{} is among the files to be copied", folder.display());
            return Err(Refusal::input("usage", message, "name a folder somewhere else").into());
        }
        create_private_folder(folder)?;
        // Someone else's folder cannot be closed, but each file in it is private too.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        ledger.back_up(&copy)?;
        Ok(self.on(copy.database().to_owned()))
    }
}
