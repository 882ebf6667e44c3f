//! Answers the core's questions about single files of the workspace.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::git::WorkTree;
use super::own_output::own_output;
use super::walk::{SURELY_LISTED, Walk, version_of};
use crate::effects::files::matching;
use crate::run::rules::dependence::{CurrentFiles, words};
use crate::workflow::paths::{is_whole_workspace, plain_part};
use crate::workflow::schema::Env;
use crate::workflow::shell::Named;
use crate::workflow::{Digest, TextOr};

const LONGEST_TEXT_BYTES: u64 = 1 << 20;
/// Past this much for one name, its files count by their marks.
const MOST_READ_BYTES: u64 = 64 << 20;

/// A longer file is a program rather than a script.
const LONGEST_SCRIPT_BYTES: u64 = 128 << 10;

/// A script's path, the folder that it is run in, and the time of its last change.
type ScriptKey = (String, Option<String>, i64);

type Words = Arc<HashSet<String>>;

pub struct FilesIn {
    pub workspace: PathBuf,
    /// Files and folders that are omatui's own.
    pub left_out: Vec<PathBuf>,
    scripts: Mutex<HashMap<ScriptKey, Arc<Named>>>,
    /// By a file's path, and the time of its last change.
    words: Mutex<HashMap<(String, i64), Words>>,
}

impl FilesIn {
    pub fn new(workspace: PathBuf, left_out: Vec<PathBuf>) -> Self {
        Self { workspace, left_out, scripts: Mutex::default(), words: Mutex::default() }
    }

    /// `None` unless there is a file of a script's size there.
    pub fn text(&self, path: &str) -> Option<String> {
        let path = self.workspace.join(path);
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= LONGEST_TEXT_BYTES)?;
        Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
    }

    /// The whole workspace stands for what git does not ignore. No folder outside the work tree is searched.
    fn paths(&self, tree: &WorkTree, name: &str) -> Option<Vec<PathBuf>> {
        let whole = tree.whole_path(plain_part(name));
        if !whole.starts_with(&tree.root) && !self.workspace.join(name).is_file() {
            return None;
        }
        if !is_whole_workspace(name) {
            let is_own = |path: &PathBuf| self.left_out.iter().any(|own| self.workspace.join(path).starts_with(own));
            return Some(matching(&self.workspace, name).ok()?.into_iter().filter(|path| !is_own(path)).collect());
        }
        let expected_files = SURELY_LISTED + tree.most_tracked();
        let walk =
            Walk { tree, left_out: &self.left_out, enters_ignored: false, expected_files, began: Instant::now() };
        let paths = walk.under(&whole)?.files.into_iter().map(|(path, _)| path).filter(|path| !tree.ignores_file(path));
        Some(BTreeSet::from_iter(paths).into_iter().map(PathBuf::from).collect())
    }
}

impl CurrentFiles for FilesIn {
    fn words_in(&self, path: &str) -> Arc<HashSet<String>> {
        let Some(version) = version_of(&self.workspace.join(path)) else { return Arc::default() };
        let read = || Arc::new(words(&self.text(path).unwrap_or_default()).map(str::to_owned).collect());
        Arc::clone(self.words.lock().entry((path.to_owned(), version.marks.changed_nanos)).or_insert_with(read))
    }

    fn is_file(&self, path: &str) -> bool {
        self.workspace.join(path).is_file()
    }

    fn named_in_script(&self, path: &str, cwd: Option<&str>) -> Arc<Named> {
        let version = version_of(&self.workspace.join(path)).filter(|it| it.marks.size <= LONGEST_SCRIPT_BYTES);
        let Some(version) = version else { return Arc::default() };
        let read = || {
            let text = self.text(path).filter(|text| !text.contains('\0')).unwrap_or_default();
            Arc::new(Named::by(&TextOr::Text(text), &Env::new(), cwd, &self.workspace))
        };
        let key = (path.to_owned(), cwd.map(str::to_owned), version.marks.changed_nanos);
        Arc::clone(self.scripts.lock().entry(key).or_insert_with(read))
    }

    fn digests(&self, names: &BTreeSet<String>) -> BTreeMap<String, Digest> {
        if names.is_empty() {
            return BTreeMap::new();
        }
        let (tree, own) = (WorkTree::around(&self.workspace), own_output());
        let digest = |name: &String| {
            let mut bytes = 0;
            let each = |path: PathBuf| {
                let whole = self.workspace.join(&path);
                let marks = version_of(&whole).map(|it| it.marks).filter(|it| !own.contains(&it.inode))?;
                bytes += marks.size;
                let content = (bytes <= MOST_READ_BYTES).then(|| File::open(whole).and_then(Digest::of_reader).ok());
                Some((path.to_string_lossy().into_owned(), content.flatten().ok_or((marks.size, marks.changed_nanos))))
            };
            let files = Vec::from_iter(self.paths(&tree, name)?.into_iter().filter_map(each));
            (!files.is_empty()).then(|| (name.clone(), Digest::of(&files)))
        };
        names.iter().filter_map(digest).collect()
    }
}
