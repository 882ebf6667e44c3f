//! Room that is kept on the disk for `gc`, which has to write before it can free anything.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

const RESERVE_BYTES: usize = 512 << 10;

/// A file that only takes up room. omatui works without it, so nothing here fails.
pub struct Reserve(pub(super) PathBuf);

impl Reserve {
    pub fn fill(&self) {
        let _ = self.0.parent().map(super::create_private_folder);
        if let Ok(mut file) = File::options().write(true).create_new(true).mode(0o600).open(&self.0) {
            // A file system may store zeros in no room at all.
            let mut noise = vec![0; RESERVE_BYTES];
            fastrand::fill(&mut noise);
            let _ = file.write_all(&noise).inspect_err(|_| self.release());
        }
    }

    pub fn release(&self) {
        let _ = fs::remove_file(&self.0);
    }
}
