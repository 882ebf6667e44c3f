//! Answers the core's questions about single files of the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use super::git::WorkTree;
use super::own_output::own_output;
use super::walk::version_of;
use crate::effects::files::matching;
use crate::run::rules::dependence::CurrentFiles;
use crate::workflow::Digest;
use crate::workflow::paths::plain_part;

const LONGEST_TEXT_BYTES: u64 = 1 << 20;
/// Past this much for one name, its files count by their marks.
const MOST_READ_BYTES: u64 = 64 << 20;

/// The folder of a workspace.
#[derive(Debug)]
pub struct FilesIn(pub PathBuf);

impl CurrentFiles for FilesIn {
    fn text(&self, path: &str) -> Option<String> {
        let path = self.0.join(path);
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= LONGEST_TEXT_BYTES)?;
        Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
    }

    fn digests(&self, names: &BTreeSet<String>) -> BTreeMap<String, Digest> {
        let (tree, own) = (WorkTree::around(&self.0), own_output());
        let digest = |name: &String| {
            // A file counts wherever it is, but no folder outside the work tree is searched.
            (self.0.join(name).is_file() || tree.whole_path(plain_part(name)).starts_with(&tree.root)).then_some(())?;
            let mut bytes = 0;
            let each = |path: PathBuf| {
                let whole = self.0.join(&path);
                let marks = version_of(&whole).map(|it| it.marks).filter(|it| !own.contains(&it.inode))?;
                bytes += marks.size;
                let content = (bytes <= MOST_READ_BYTES)
                    .then(|| fs::File::open(whole).and_then(Digest::of_reader).ok())
                    .flatten();
                Some((path.to_string_lossy().into_owned(), content.ok_or((marks.size, marks.changed_nanos))))
            };
            let files = Vec::from_iter(matching(&self.0, name).ok()?.into_iter().filter_map(each));
            (!files.is_empty()).then(|| (name.clone(), Digest::of(&files)))
        };
        names.iter().filter_map(digest).collect()
    }
}
