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
        let Ok(mut file) = File::options().append(true).create(true).mode(0o600).open(&self.0) else { return };
        // A file system may store zeros in no room at all. On a disk that is all but full, part of it is better than none.
        let mut noise = vec![0; RESERVE_BYTES.saturating_sub(file.metadata().map_or(0, |it| it.len() as usize))];
        fastrand::fill(&mut noise);
        let _ = file.write_all(&noise);
    }

    pub fn release(&self) {
        let _ = fs::remove_file(&self.0);
    }
}
