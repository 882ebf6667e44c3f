//! Keeps copies of artifacts, checkpoints and large outputs, each under the SHA-256 of its content.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{DirBuilder, File, Permissions};
use std::io::Seek;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::run::{Blob, BlobReader, FileRecord, Special, Unreadable};
use crate::workflow::{Digest, spelling};

/// How the name of a copy starts until it is whole.
const UNFINISHED: &str = "unfinished-";

/// Every method blocks.
#[derive(Clone, Debug)]
pub struct Blobs {
    dir: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlobFault {
    #[error("its stored copy is missing")]
    Missing,
    /// It cannot be read, or is not what its name says.
    #[error("its stored copy is corrupt")]
    Corrupt,
    #[error("it held a secret, so no copy was stored")]
    Withheld,
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Blob(#[from] BlobFault),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Blobs {
    /// The folder is made when the first blob is stored.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Stores a file durably. The copy is what is digested, so the record is true even of a file that is changing.
    pub fn put(&self, path: &Path) -> io::Result<FileRecord> {
        let mut source = File::open(path)?;
        let Blob { digest, size } = self.put_all(&mut source)?;
        Ok(FileRecord::regular(digest, size, source.metadata()?.permissions().mode()))
    }

    pub fn put_all(&self, mut source: impl io::Read) -> io::Result<Blob> {
        if !self.dir.is_dir() {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
            File::open(folder_of(&self.dir))?.sync_all()?;
        }
        let mut copy = NamedTempFile::with_prefix_in(UNFINISHED, &self.dir)?;
        io::copy(&mut source, copy.as_file_mut())?;
        copy.rewind()?;
        let (digest, size) = Digest::of_reader(&mut copy)?;
        settle(copy, &self.path(digest)).map(|()| Blob { digest, size })
    }

    pub fn text(&self, digest: Digest) -> Result<String, BlobFault> {
        match fs::read_to_string(self.path(digest)) {
            Ok(text) if Digest::of_bytes(&text) == digest => Ok(text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(BlobFault::Missing),
            Ok(_) | Err(_) => Err(BlobFault::Corrupt),
        }
    }

    pub fn verify(&self, record: &FileRecord) -> Result<(), BlobFault> {
        match File::open(self.path(record.digest)).and_then(Digest::of_reader) {
            _ if record.withheld => Err(BlobFault::Withheld),
            Ok(found) if found == (record.digest, record.size) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(BlobFault::Missing),
            Ok(_) | Err(_) => Err(BlobFault::Corrupt),
        }
    }

    /// Puts a verified copy at `to` at once, in place of any file there, creating its folders.
    pub fn restore(&self, record: &FileRecord, to: &Path) -> Result<(), RestoreError> {
        self.verify(record)?;
        fs::create_dir_all(folder_of(to))?;
        let set_mode =
            |path: &Path| record.mode.map_or(Ok(()), |mode| fs::set_permissions(path, Permissions::from_mode(mode)));
        Ok(match record.special {
            Some(Special::Folder) => fs::create_dir_all(to).and_then(|()| set_mode(to)),
            Some(Special::Link) if to.is_symlink() => Ok(()),
            Some(Special::Link) => symlink(OsString::from_vec(fs::read(self.path(record.digest))?), to),
            None => {
                let mode = Permissions::from_mode(record.mode.unwrap_or(if record.executable { 0o777 } else { 0o666 }));
                let mut copy = tempfile::Builder::new().permissions(mode).tempfile_in(folder_of(to))?;
                io::copy(&mut File::open(self.path(record.digest))?, copy.as_file_mut())?;
                set_mode(copy.path()).and_then(|()| settle(copy, to))
            }
        }?)
    }

    /// Every stored blob, with its size.
    pub fn list(&self) -> io::Result<Vec<(Digest, u64)>> {
        if !self.dir.exists() {
            return Ok(Vec::new());
        }
        let mut blobs = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let entry = entry?;
            if let Ok(digest) = entry.file_name().to_string_lossy().parse() {
                blobs.push((digest, entry.metadata()?.len()));
            }
        }
        Ok(blobs)
    }

    pub fn remove(&self, digest: Digest) -> io::Result<()> {
        fs::remove_file(self.path(digest))
    }

    /// Removes the copies that a crash left half made. Nothing may be storing a blob meanwhile.
    pub fn remove_unfinished(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(UNFINISHED))
            .try_for_each(|it| fs::remove_file(it.path()))
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.dir.join(digest.hex())
    }
}

/// Gives a finished copy its name, so that both outlast a power cut.
fn settle(copy: NamedTempFile, path: &Path) -> io::Result<()> {
    copy.as_file().sync_all()?;
    copy.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Bytes of blobs to keep in memory, beyond the two latest.
const KEPT_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct OutputBlobs {
    blobs: Blobs,
    /// The newest first.
    latest: Mutex<VecDeque<(Blob, BlobForm, Arc<Value>)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BlobForm {
    Text,
    Json,
}

impl OutputBlobs {
    pub fn new(blobs: Blobs) -> Self {
        Self { blobs, latest: Mutex::default() }
    }

    fn read(&self, blob: Blob, reading: BlobForm) -> Result<Arc<Value>, Unreadable> {
        let mut latest = self.latest.lock();
        if let Some((.., value)) = latest.iter().find(|it| (it.0, it.1) == (blob, reading)) {
            return Ok(Arc::clone(value));
        }
        let text =
            self.blobs.text(blob.digest).map_err(|fault| Unreadable(format!("the output {}: {fault}", blob.digest)))?;
        let value = Arc::new(match reading {
            BlobForm::Text => Value::String(text),
            BlobForm::Json => spelling::parse(text.trim_start_matches('\u{feff}'))?,
        });
        latest.push_front((blob, reading, Arc::clone(&value)));
        while latest.iter().skip(2).map(|(blob, ..)| blob.size).sum::<u64>() > KEPT_BYTES {
            latest.pop_back();
        }
        Ok(value)
    }
}

impl BlobReader for OutputBlobs {
    fn text(&self, blob: Blob) -> Result<Arc<Value>, Unreadable> {
        self.read(blob, BlobForm::Text)
    }

    fn json(&self, blob: Blob) -> Result<Arc<Value>, Unreadable> {
        self.read(blob, BlobForm::Json)
    }

    fn let_go(&self) {
        self.latest.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored() -> (tempfile::TempDir, Blobs, FileRecord) {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("app"), "binary").unwrap();
        fs::set_permissions(dir.path().join("app"), Permissions::from_mode(0o755)).unwrap();
        let blobs = Blobs::new(dir.path().join("blobs"));
        let record = blobs.put(&dir.path().join("app")).unwrap();
        (dir, blobs, record)
    }

    #[test]
    fn a_blob_is_private_and_comes_back_executable() {
        let (dir, blobs, record) = stored();
        let (copy, mode) = (dir.path().join("new/app"), |path: &Path| fs::metadata(path).unwrap().permissions().mode());
        blobs.restore(&record, &copy).unwrap();
        assert_eq!(fs::read_to_string(&copy).unwrap(), "binary");
        assert_eq!((mode(&copy) & 0o100, mode(&blobs.path(record.digest)) & 0o777), (0o100, 0o600));
        assert_eq!(blobs.list().unwrap(), [(Digest::of_bytes("binary"), 6)]);
    }

    #[test]
    fn a_damaged_blob_is_never_restored_and_storing_it_again_heals_it() {
        let (dir, blobs, record) = stored();
        let app = dir.path().join("app");
        fs::write(blobs.path(record.digest), "binarx").unwrap();
        assert!(matches!(blobs.restore(&record, &app), Err(RestoreError::Blob(BlobFault::Corrupt))));
        assert_eq!(blobs.put(&app).unwrap(), record);
        assert_eq!(blobs.verify(&record), Ok(()));
        blobs.remove(record.digest).unwrap();
        assert_eq!(blobs.verify(&record), Err(BlobFault::Missing));
    }
}
