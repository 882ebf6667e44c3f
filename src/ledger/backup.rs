//! A consistent and private copy of a ledger and its files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use walkdir::WalkDir;

use super::database::Ledger;
use super::error::{LedgerError, Result};
use super::folder::create_private_folder;
use super::layout::Layout;

impl Ledger {
    /// Runs may go on meanwhile. The database gets its name last, so a copy that was cut off is never taken for whole.
    pub fn back_up(&self, to: &Layout) -> Result<()> {
        let _files = self.layout().hold_files();
        let draft = to.database().with_added_extension("unfinished");
        let file = create(&draft).map_err(LedgerError::at(&draft))?;
        // A blob is stored before the event that names it, so the files are copied after the database.
        let copied = self.connection.execute("VACUUM INTO ?", [draft.to_string_lossy()]).map_err(LedgerError::from);
        let copied = copied.and_then(|_| copy_folder(self.layout().files(), to.files()));
        let name = || {
            file.sync_all().and_then(|()| fs::rename(&draft, to.database())).and_then(|()| sync_above(to.database()))
        };
        copied.and_then(|()| name().map_err(LedgerError::at(to.database()))).inspect_err(|_| {
            let _ = (fs::remove_file(&draft), fs::remove_dir_all(to.files()));
        })
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let copied = entry.map_err(io::Error::from).and_then(|entry| {
            let path = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
            if entry.file_type().is_dir() {
                create_private_folder(&path).map_err(io::Error::other)?;
            } else {
                let (mut source, mut copy) = (File::open(entry.path())?, create(&path)?);
                io::copy(&mut source, &mut copy).and_then(|_| copy.sync_all())?;
            }
            sync_above(&path)
        });
        // A live run removes each short log once the ledger holds it.
        copied
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
            .map_err(LedgerError::at(to))?;
    }
    Ok(())
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn sync_above(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
