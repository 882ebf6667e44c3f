//! What is kept outside any project: each workflow file's ledger, and enough about each ledger to miss its records.
//!
//! omatui works without this folder, so nothing here fails. What cannot be read or written is simply not known.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::folder::create_private_folder;
use crate::workflow::Digest;
use crate::workflow::schema::record;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateFolder(PathBuf);

record! {
    /// A ledger at one moment.
    pub struct LedgerMark {
        pub id: String,
        /// The number of its latest `once` effect.
        pub once: i64,
        /// Whether it has business keys, or open jobs with such effects.
        pub holds: bool,
    }
}

impl StateFolder {
    /// As the XDG Base Directory Specification has it, where a path that is not absolute does not count.
    pub fn of_user() -> Option<Self> {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")))?;
        Some(Self(base.join("omatui")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn ledger_of(&self, file: &Path) -> Option<PathBuf> {
        serde_json::from_slice(&fs::read(self.entry("workflows", file)).ok()?).ok()
    }

    pub fn remember_ledger(&self, file: &Path, database: &Path) {
        self.update("workflows", file, |_| Some(database.to_owned()));
    }

    pub fn mark(&self, database: &Path) -> Option<LedgerMark> {
        let file = File::open(self.entry("ledgers", database)).ok()?;
        file.lock_shared().ok()?;
        serde_json::from_reader(io::BufReader::new(file)).ok()
    }

    /// `change` is given the mark as it is, and nobody else can change that until it returns.
    pub fn update_mark(&self, database: &Path, change: impl FnOnce(Option<&LedgerMark>) -> Option<LedgerMark>) {
        self.update("ledgers", database, change);
    }

    fn update<T>(&self, kind: &str, of: &Path, change: impl FnOnce(Option<&T>) -> Option<T>)
    where
        T: PartialEq + serde::Serialize + serde::de::DeserializeOwned,
    {
        let update = || -> io::Result<()> {
            create_private_folder(&self.0.join(kind)).map_err(io::Error::other)?;
            let path = self.entry(kind, of);
            let mut file =
                File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
            file.lock()?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let before = serde_json::from_slice(&bytes).ok();
            let Some(after) = change(before.as_ref()).filter(|after| before.as_ref() != Some(after)) else {
                return Ok(());
            };
            // One write, padded over what was there, so that a kill leaves one value or the other.
            let text = format!("{:1$}", serde_json::to_string(&after)?, bytes.len());
            file.rewind().and_then(|()| file.write_all(text.as_bytes()))
        };
        let _ = update();
    }

    fn entry(&self, kind: &str, of: &Path) -> PathBuf {
        self.0.join(kind).join(&Digest::of_bytes(of.as_os_str().as_encoded_bytes()).hex()[..32])
    }
}
