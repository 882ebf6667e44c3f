//! Finds the files that a glob names, and walks no more of the tree than it must.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use walkdir::{DirEntry, WalkDir};

use crate::run::Failure;
use crate::workflow::OWN_FOLDER;
use crate::workflow::schema::FailureKind;

/// Never walked into, though a glob may start inside them.
const SKIPPED: [&str; 2] = [OWN_FOLDER, ".git"];

/// The files that `glob` names, in order, by their paths from `base`. A folder stands for everything in it.
pub fn matching(base: &Path, glob: &str) -> Result<Vec<PathBuf>, Failure> {
    let (start, rest) = split(base, glob);
    entries(base, &start, &rest, Some(&|_| true), |entry| entry.file_type().is_file())
}

/// The part of a glob that is a plain path, and the rest. A name like `[id].js` is plain if there is such a file.
pub fn split(base: &Path, glob: &str) -> (PathBuf, String) {
    let is_plain = base.join(glob).exists();
    let parts: Vec<Component> = Path::new(glob).components().filter(|part| *part != Component::CurDir).collect();
    let is_wild =
        |part: &Component| !is_plain && part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '\\']);
    let (start, rest) = parts.split_at(parts.iter().position(is_wild).unwrap_or(parts.len()));
    (start.iter().collect(), rest.iter().collect::<PathBuf>().to_string_lossy().into_owned())
}

/// As [`matching`], for a glob that is split, and without what git ignores. Links are followed only if `may_follow` says so.
pub fn unignored(
    base: &Path,
    start: &Path,
    rest: &str,
    may_follow: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> Result<Vec<PathBuf>, Failure> {
    let (glob, root) = (matcher(rest)?, PathBuf::from_iter(base.join(start).components()));
    let is_worthwhile = move |entry: &ignore::DirEntry| {
        !SKIPPED.map(OsStr::new).contains(&entry.file_name()) && (!entry.path_is_symlink() || may_follow(entry.path()))
    };
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(is_worthwhile);
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let inner = files.filter_map(|entry| entry.path().strip_prefix(&root).ok().map(Path::to_owned));
    let named = inner.filter(|path| rest.is_empty() || path.ancestors().any(|it| is_match(&glob, it)));
    Ok(named.map(|path| start.components().chain(path.components()).collect()).collect())
}

fn matcher(glob: &str) -> Result<globset::GlobMatcher, Failure> {
    let glob = GlobBuilder::new(glob).literal_separator(true).build();
    Ok(glob.map_err(|error| Failure::new(FailureKind::Validation, error.to_string()))?.compile_matcher())
}

/// Whatever a split glob names and `is_wanted`. With no `may_follow`, a link is an entry like any other.
pub(super) fn entries(
    base: &Path,
    start: &Path,
    rest: &str,
    may_follow: Option<&dyn Fn(&Path) -> bool>,
    is_wanted: impl Fn(&DirEntry) -> bool,
) -> Result<Vec<PathBuf>, Failure> {
    let glob = matcher(rest)?;
    let is_named =
        |entry: &DirEntry| rest.is_empty() || entry.relative_path().ancestors().any(|it| is_match(&glob, it));
    let deepest = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
    let is_worthwhile = |entry: &DirEntry| {
        entry.depth() == 0
            || !SKIPPED.map(OsStr::new).contains(&entry.file_name())
                && (!entry.path_is_symlink() || may_follow.is_none_or(|may_follow| may_follow(entry.path())))
                && (entry.depth() < deepest || is_named(entry))
    };
    // Collecting the components drops the final slash that joining an empty path leaves.
    let root: PathBuf = base.join(start).components().collect();
    let mut found = Vec::new();
    for entry in WalkDir::new(root)
        .follow_links(may_follow.is_some())
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_worthwhile)
    {
        match entry {
            Ok(entry) if is_named(&entry) && is_wanted(&entry) => {
                found.push(start.components().chain(entry.relative_path().components()).collect());
            }
            Err(error) if !error.io_error().is_none_or(leads_nowhere) => {
                return Err(Failure::new(FailureKind::Io, format!("cannot list files: {error}")));
            }
            // Folders, devices, broken links and circles of links.
            Ok(_) | Err(_) => {}
        }
    }
    Ok(found)
}

/// The last ancestor of a relative path is empty, and `*` would match that.
fn is_match(glob: &globset::GlobMatcher, path: &Path) -> bool {
    !path.as_os_str().is_empty() && glob.is_match(path)
}

/// Whether an error means only that there is no file at that path.
pub fn leads_nowhere(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree() -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for path in ["a.txt", "[id].js", "src/b.txt", "src/deep/c.rs", ".git/HEAD", "src/.omatui/ledger.db"] {
            let path = dir.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        symlink("nowhere", dir.path().join("src/broken")).unwrap();
        symlink("..", dir.path().join("src/deep/up")).unwrap();
        dir
    }

    #[test]
    fn a_glob_names_files_and_a_folder_stands_for_all_in_it() {
        let dir = tree();
        let cases: [(&str, &[&str]); 11] = [
            ("a.txt", &["a.txt"]),
            ("./*.txt", &["a.txt"]),
            ("**/*.txt", &["a.txt", "src/b.txt"]),
            ("src/", &["src/b.txt", "src/deep/c.rs"]),
            ("src/**", &["src/b.txt", "src/deep/c.rs"]),
            ("s*/d*", &["src/deep/c.rs"]),
            ("{a.txt,src/deep/*.rs}", &["a.txt", "src/deep/c.rs"]),
            (".", &["[id].js", "a.txt", "src/b.txt", "src/deep/c.rs"]),
            ("[id].js", &["[id].js"]),
            (".git/HEAD", &[".git/HEAD"]),
            ("absent/**", &[]),
        ];
        for (glob, files) in cases {
            assert_eq!(matching(dir.path(), glob).unwrap(), files.iter().map(Path::new).collect::<Vec<_>>(), "{glob}");
        }
    }

    #[test]
    fn folders_that_cannot_match_are_not_walked() {
        let dir = tree();
        let links_met = |glob: &str| {
            let ((start, rest), met) = (split(dir.path(), glob), Cell::new(0));
            entries(
                dir.path(),
                &start,
                &rest,
                Some(&|_| {
                    met.set(met.get() + 1);
                    true
                }),
                |_| true,
            )
            .unwrap();
            met.get()
        };
        assert_eq!([links_met("*.txt"), links_met(".git/**"), links_met("**/*.txt")], [0, 0, 1]);
    }
}
