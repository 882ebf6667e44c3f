//! Lists the files under a folder with their marks, and gives up if there are too many.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::git::WorkTree;
use crate::run::{Marks, Version};
use crate::workflow::OWN_FOLDER;
use crate::workflow::paths::from_workspace;

/// A walk is given up when it has taken this long and has also met more files than it was told to expect.
pub const PATIENCE: Duration = Duration::from_millis(250);
/// So many files are always listed, however slow the machine.
pub const SURELY_LISTED: usize = 5_000;
const NEVER_ENTERED: [&str; 3] = [".git", OWN_FOLDER, "__pycache__"];

pub struct Walk<'a> {
    pub tree: &'a WorkTree,
    /// Files and folders that are omatui's own.
    pub left_out: &'a [PathBuf],
    pub enters_ignored: bool,
    pub expected_files: usize,
    pub began: Instant,
}

/// Paths are from the workspace.
#[derive(Default)]
pub struct Walked {
    /// With no content yet.
    pub files: Vec<(String, Version)>,
    pub entered: Vec<String>,
    pub ignored: Vec<String>,
}

impl Walk<'_> {
    pub fn under(&self, folder: &Path) -> Option<Walked> {
        let (walked, has_given_up) = (Mutex::new(Walked::default()), AtomicBool::new(false));
        let visit = |entry: DirEntry| {
            let (path, is_folder) = (entry.path(), entry.file_type()?.is_dir() || entry.depth() == 0);
            if self.left_out.iter().any(|own| own.as_os_str() == path.as_os_str()) {
                return None;
            }
            if is_folder {
                return self.enter(&entry, &walked);
            }
            let is_clutter = is_clutter(&entry.file_name().to_string_lossy());
            let file = (self.name_of(path), version_of(path).filter(|_| !is_clutter)?);
            let mut walked = walked.lock();
            walked.files.push(file);
            let is_too_much = walked.files.len() > self.expected_files && self.began.elapsed() > PATIENCE;
            has_given_up.fetch_or(is_too_much, Ordering::Relaxed);
            Some(if is_too_much { WalkState::Quit } else { WalkState::Continue })
        };
        let walker = WalkBuilder::new(folder).standard_filters(false).build_parallel();
        walker.run(|| Box::new(|entry| entry.ok().and_then(visit).unwrap_or(WalkState::Skip)));
        (!has_given_up.into_inner()).then(|| walked.into_inner())
    }

    fn enter(&self, entry: &DirEntry, walked: &Mutex<Walked>) -> Option<WalkState> {
        let path = entry.path();
        if entry.depth() > 0 && NEVER_ENTERED.iter().any(|name| entry.file_name() == *name) {
            return None;
        }
        let is_cache = || entry.depth() > 0 && path.join("CACHEDIR.TAG").exists();
        if !self.enters_ignored && (self.tree.ignores(path, true) || is_cache()) {
            walked.lock().ignored.push(self.name_of(path));
            return None;
        }
        walked.lock().entered.push(self.name_of(path));
        Some(WalkState::Continue)
    }

    fn name_of(&self, path: &Path) -> String {
        let (whole, workspace) = (path.to_str().unwrap_or_default(), self.tree.workspace.to_str().unwrap_or("\0"));
        let within = whole.strip_prefix(workspace).and_then(|rest| rest.strip_prefix('/'));
        within.map_or_else(|| from_workspace(&self.tree.workspace, path), str::to_owned)
    }
}

/// A link counts as the file that it leads to, or else by its own marks.
pub fn version_of(path: &Path) -> Option<Version> {
    let metadata = path.metadata().ok().filter(Metadata::is_file);
    let metadata = metadata.or_else(|| path.symlink_metadata().ok().filter(Metadata::is_symlink))?;
    let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
    let marks = Marks {
        size: metadata.len(),
        inode: metadata.ino(),
        modified_nanos: nanos(metadata.mtime(), metadata.mtime_nsec()),
        changed_nanos: nanos(metadata.ctime(), metadata.ctime_nsec()),
    };
    Some(Version { marks, ..Version::default() })
}

/// What editors and file managers leave beside a file.
fn is_clutter(name: &str) -> bool {
    let is_swap = name.starts_with('.') && [".swp", ".swo", ".swx"].iter().any(|ending| name.ends_with(ending));
    is_swap
        || name.ends_with('~')
        || name.starts_with(".#")
        || (name.starts_with('#') && name.ends_with('#'))
        || name == ".DS_Store"
}
