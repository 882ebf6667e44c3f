//! Paths as a run spells them: from its workspace, with no `.` in them, and `..` only at their start.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

/// The workspace itself is the empty path. Links are not looked at.
pub fn from_workspace(workspace: &Path, path: impl AsRef<Path>) -> String {
    let mut whole = PathBuf::new();
    for part in workspace.join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    let mut above = workspace.ancestors().enumerate();
    let (ups, below) = above.find_map(|(ups, it)| Some((ups, whole.strip_prefix(it).ok()?))).unwrap_or((0, &whole));
    let parts = std::iter::repeat_n(Component::ParentDir, ups).chain(below.components());
    parts.collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Whether it is the workspace, or a folder that the workspace lies in.
pub fn is_whole_workspace(path: &str) -> bool {
    path.is_empty() || path.split('/').all(|part| part == "..")
}

/// Whether `path` is `folder` or lies in it.
pub fn lies_in(path: &str, folder: &str) -> bool {
    match folder {
        "" => !path.starts_with("../"),
        _ if is_whole_workspace(folder) => !path.starts_with(&format!("{folder}/../")),
        _ => path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
    }
}

/// The part of a glob before its first folder or name that has a wildcard.
pub fn plain_part(glob: &str) -> &str {
    glob.find(WILD).map_or(glob, |at| glob[..at].rsplit_once('/').map_or("", |(folder, _)| folder))
}

const WILD: [char; 4] = ['*', '?', '[', '{'];

/// Files, folders and globs.
#[derive(Clone, Debug, Default)]
pub struct PathSet {
    plain: BTreeSet<String>,
    globs: Vec<GlobMatcher>,
}

impl PathSet {
    /// Whether it has the file itself, by its name or by a glob.
    pub fn names(&self, path: &str) -> bool {
        self.plain.contains(path) || self.globs.iter().any(|glob| glob.is_match(path))
    }

    /// Whether it has a folder that the file lies in, other than the whole workspace.
    pub fn encloses(&self, path: &str) -> bool {
        path.match_indices('/').map(|(at, _)| &path[..at]).any(|it| !is_whole_workspace(it) && self.names(it))
    }

    /// Whether a file that is not there yet would be taken in, by a glob or by a folder.
    pub fn takes_in(&self, path: &str) -> bool {
        self.encloses(path) || self.globs.iter().any(|glob| glob.is_match(path))
    }

    pub fn covers(&self, path: &str) -> bool {
        let is_in_whole = ["", "..", "../.."].iter().any(|whole| self.plain.contains(*whole) && lies_in(path, whole));
        self.names(path) || self.encloses(path) || is_in_whole
    }
}

impl<S: AsRef<str>> FromIterator<S> for PathSet {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let plain: BTreeSet<String> = names.into_iter().map(|it| it.as_ref().to_owned()).collect();
        let compile = |glob: &String| GlobBuilder::new(glob).literal_separator(true).build().ok();
        let globs = plain.iter().filter(|name| name.contains(WILD)).filter_map(compile);
        Self { globs: globs.map(|glob| glob.compile_matcher()).collect(), plain }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_spelling() {
        let spelled = ["./a/../b/", "/repo/ci/b", "../ci/b", ".", "../src/c", "/repo", "/etc"];
        let paths = spelled.map(|path| from_workspace("/repo/ci".as_ref(), path));
        assert_eq!(paths, ["b", "b", "b", "", "../src/c", "..", "../../etc"]);
    }

    #[test]
    fn a_folder_covers_what_it_holds_and_a_glob_one_level() {
        let set = PathSet::from_iter(["src", "data/*.csv", "[id].js"]);
        assert!(["src/a/b.c", "data/x.csv", "[id].js"].iter().all(|path| set.covers(path)));
        assert!(!["srcs/a", "data/old/x.csv", "../src/a"].iter().any(|path| set.covers(path)));
        assert!(PathSet::from_iter([""]).covers("a") && !PathSet::from_iter([""]).covers("../a"));
    }
}
