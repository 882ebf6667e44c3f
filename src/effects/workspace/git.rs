//! The git work tree around a workspace: what git ignores there, and the contents that it knows.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ignore::{IncrementalIgnore, WalkBuilder};
use parking_lot::Mutex;

use crate::run::ContentId;
use crate::workflow::paths::from_workspace;

/// No entry of git's index is shorter.
const INDEX_ENTRY_BYTES: u64 = 40;

/// Outside git it is the workspace itself, whose `.gitignore` files still count.
pub struct WorkTree {
    pub(super) root: PathBuf,
    pub(super) workspace: PathBuf,
    pub(super) is_git: bool,
    rules: Mutex<Vec<IncrementalIgnore>>,
}

impl WorkTree {
    /// A workspace that git ignores is no part of the work tree that it lies in.
    pub fn around(workspace: &Path) -> Self {
        let enclosing = workspace.ancestors().find(|folder| folder.join(".git").exists());
        let in_git = enclosing.map(|root| Self::at(root, workspace, true)).filter(|it| !it.ignores(workspace, true));
        in_git.unwrap_or_else(|| Self::at(workspace, workspace, false))
    }

    fn at(root: &Path, workspace: &Path, is_git: bool) -> Self {
        let mut rules = WalkBuilder::new(root);
        rules.standard_filters(false).git_ignore(true).git_exclude(is_git).git_global(is_git).require_git(false);
        let rules = rules.current_dir(root).build_matchers().into();
        Self { root: root.to_owned(), workspace: workspace.to_owned(), is_git, rules }
    }

    pub(super) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let Some(within) = path.strip_prefix(&self.root).ok().filter(|it| *it != "") else { return false };
        self.rules.lock().iter_mut().any(|rules| rules.matched(within, is_folder).is_ignore())
    }

    /// `path` is from the workspace.
    pub fn ignores_file(&self, path: &str) -> bool {
        self.ignores(&self.whole_path(path), false)
    }

    pub(super) fn whole_path(&self, path: &str) -> PathBuf {
        Path::new("/").join(from_workspace(Path::new("/"), self.workspace.join(path)))
    }

    /// git tracks no more files than this.
    pub(super) fn most_tracked(&self) -> usize {
        let link = std::fs::read_to_string(self.root.join(".git")).unwrap_or_default();
        let folder = self.root.join(link.strip_prefix("gitdir:").map_or(".git", str::trim));
        folder.join("index").metadata().map_or(0, |index| (index.len() / INDEX_ENTRY_BYTES) as usize)
    }

    /// The ids of the regular files that are as git's index has them, by their paths from the workspace.
    pub(super) fn content_ids(&self) -> Option<HashMap<String, ContentId>> {
        let (modified, tracked) = std::thread::scope(|scope| {
            let modified = scope.spawn(|| self.git(&["diff-files", "--name-only", "-z"]));
            let tracked = self.git(&["ls-files", "--stage", "-v", "-z"]);
            modified.join().ok()?.zip(tracked)
        })?;
        let modified: HashSet<_> = modified.split(|byte| *byte == 0).collect();
        let is_at_root = self.root == self.workspace;
        let entry = |entry: &[u8]| {
            // Any other tag is that of a file which git has been told not to look at.
            let (about, path) = str::from_utf8(entry).ok()?.strip_prefix("H 100")?.split_once('\t')?;
            let mut id = ContentId::default();
            hex::decode_to_slice(about.split(' ').nth(1)?, &mut id).ok()?;
            let name = if is_at_root { path.to_owned() } else { from_workspace(&self.workspace, self.root.join(path)) };
            (!modified.contains(path.as_bytes())).then_some((name, id))
        };
        Some(tracked.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// What a file held, if git has that and it is text.
    pub fn text_of(&self, id: ContentId) -> Option<String> {
        String::from_utf8(self.git(&["cat-file", "blob", &hex::encode(id)])?).ok()
    }

    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut git = Some(Command::new("git")).filter(|_| self.is_git)?;
        // In a hook these name another repository, and a partial clone would go to the network for what it lacks.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE")
            .env("GIT_NO_LAZY_FETCH", "1");
        let said = git.args(arguments).current_dir(&self.root).stdin(Stdio::null()).output().ok()?;
        said.status.success().then_some(said.stdout)
    }
}
