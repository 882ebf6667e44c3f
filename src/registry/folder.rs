//! The registry as a folder: `versions/`, `policy_history.jsonl` and `active_policy.json`.
//!
//! Each file is replaced by a rename, in that order, under a lock on the folder. The history's rename is the commit:
//! a crash before it leaves an unused version, and a crash after it leaves `active_policy.json` one change behind.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::archive::{Amendment, Archive, ArchiveStore, Decide};
use super::error::RegistryError;
use super::policy::{Activation, ChangeKind, RecoveryPolicy, Version};
use crate::workflow::Digest;

const ACTIVE: &str = "active_policy.json";
const HISTORY: &str = "policy_history.jsonl";
const VERSIONS: &str = "versions";

pub(super) struct Folder {
    path: PathBuf,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    fn unreachable(&self, error: io::Error) -> RegistryError {
        RegistryError::Unreachable { location: self.path.display().to_string(), cause: error.to_string() }
    }

    /// The caller holds the lock.
    fn load(&self) -> Result<Archive, RegistryError> {
        let read = |name| if_present(fs::read(self.path.join(name))).map_err(|error| self.unreachable(error));
        let history = read(HISTORY)?.unwrap_or_default();
        let entries = history.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let versions = self.versions().map_err(|error| self.unreachable(error))?;
        let mut archive = Archive::new(self.path.display().to_string(), entries, versions)?;
        archive.fault = fault_in_active(read(ACTIVE)?, &archive.history);
        Ok(archive)
    }

    fn versions(&self) -> io::Result<BTreeMap<Version, Vec<u8>>> {
        let mut versions = BTreeMap::new();
        for entry in if_present(fs::read_dir(self.path.join(VERSIONS)))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            if let Some(version) = name.to_str().and_then(|name| name.strip_suffix(".json")?.parse().ok()) {
                versions.insert(version, fs::read(entry.path())?);
            }
        }
        Ok(versions)
    }

    fn store(&self, archive: &Archive, Amendment { change, policy }: &Amendment) -> io::Result<()> {
        // Catching up first keeps the active file within one change of the history, however many crashes there are.
        if let Ok(current) = archive.active() {
            replace(&self.path, ACTIVE, &pretty(&current)?)?;
        }
        if change.kind == ChangeKind::Promotion {
            let versions = self.path.join(VERSIONS);
            fs::create_dir_all(&versions)?;
            replace(&versions, &format!("{}.json", policy.version), &pretty(policy)?)?;
        }
        let lines = archive.history.iter().chain([change]).map(|entry| Ok(serde_json::to_string(entry)? + "\n"));
        replace(&self.path, HISTORY, &lines.collect::<io::Result<String>>()?)?;
        replace(&self.path, ACTIVE, &pretty(policy)?)
    }
}

impl ArchiveStore for Folder {
    fn read(&self) -> Result<Archive, RegistryError> {
        let Some(lock) = if_present(File::open(&self.path)).map_err(|error| self.unreachable(error))? else {
            return Ok(Archive::default());
        };
        lock.lock_shared().map_err(|error| self.unreachable(error))?;
        self.load()
    }

    fn amend(&self, decide: Decide<'_>) -> Result<Activation, RegistryError> {
        let lock = fs::create_dir_all(&self.path).and_then(|()| File::open(&self.path));
        let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| self.unreachable(error))?;
        let archive = self.load()?;
        let amendment = decide(&archive)?;
        self.store(&archive, &amendment).map_err(|error| self.unreachable(error))?;
        Ok(amendment.change)
    }
}

/// What is wrong with `active_policy.json`, which must be the history's last policy or the one before it.
fn fault_in_active(json: Option<Vec<u8>>, history: &[Activation]) -> Option<String> {
    let policy = match json.map(|json| serde_json::from_slice::<RecoveryPolicy>(&json)) {
        Some(Ok(policy)) => policy,
        Some(Err(error)) => return Some(format!("{ACTIVE} does not load: {error}")),
        None => return (!history.is_empty()).then(|| format!("{ACTIVE} is missing")),
    };
    let digests = history.iter().rev().map(|change| change.digest).chain([Digest::of(&RecoveryPolicy::default())]);
    let known = digests.take(2).any(|digest| digest == Digest::of(&policy));
    (!known).then(|| format!("{ACTIVE} is not the policy that {HISTORY} says is active"))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn pretty(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// The files get the permissions of any new file, so that a team can share the folder.
fn replace(folder: &Path, name: &str, content: &str) -> io::Result<()> {
    let draft = folder.join(".draft");
    let mut file = File::create(&draft)?;
    file.write_all(content.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, folder.join(name))?;
    File::open(folder)?.sync_all()
}
