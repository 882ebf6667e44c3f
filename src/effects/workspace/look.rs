//! Makes the note of a workspace. A file is read only if neither the note before nor git knows its content.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sha1::{Digest as _, Sha1};

use super::git::WorkTree;
use super::own_output::own_output;
use super::walk::{PATIENCE, SURELY_LISTED, Walk, Walked, version_of};
use crate::effects::site::Site;
use crate::run::{ContentId, Listing, Marks, Note, Time, Version};
use crate::workflow::OWN_FOLDER;
use crate::workflow::paths::{from_workspace, is_whole_workspace, lies_in, plain_part};

/// A larger file counts by its marks alone.
const LARGEST_BYTES: u64 = 8 << 20;
/// So many files are always listed in a work tree, beside those that git tracks.
const SURELY_LISTED_IN_GIT: usize = 50_000;
/// So many are always read, the smallest first. The rest are read while patience lasts, or count by their marks.
const SURELY_READ: usize = 1_000;
const SURELY_READ_BYTES: u64 = 16 << 20;
/// It is quicker to read fewer files than this than to ask git about them.
const WORTH_ASKING_GIT: usize = 200;
/// A file that changed this soon before a note may have changed again since, with the same marks.
const RACY_MILLIS: u64 = 2_000;

pub struct Look<'a> {
    pub site: &'a Site,
    pub now: Time,
    /// The ledger's, for the digests of what may be secret.
    pub key: &'a [u8],
    pub left_out: Vec<PathBuf>,
    /// Paths and globs that are looked at even where git ignores them.
    pub named: BTreeSet<String>,
    pub earlier: &'a Note,
    /// Tasks were running from `earlier` until then.
    pub busy_until: Option<Time>,
    /// An earlier look has given up on this workspace.
    pub is_blind: bool,
    /// Whether a file with these marks is as a run of another lineage made it.
    pub is_made_elsewhere: &'a dyn Fn(&str, Marks) -> bool,
}

impl Look<'_> {
    /// Blocks.
    pub fn note(&self) -> Note {
        let tree = WorkTree::around(&self.site.workspace);
        let expected_files = if tree.is_git { SURELY_LISTED_IN_GIT + tree.most_tracked() } else { SURELY_LISTED };
        let walk = Walk {
            tree: &tree,
            left_out: &self.left_out,
            enters_ignored: false,
            expected_files,
            began: Instant::now(),
        };
        let walked = (!self.is_blind).then(|| walk.under(&tree.root)).flatten();
        let mut note = Note { at: self.now, is_blind: walked.is_none(), ..Note::default() };
        let named = Walk { enters_ignored: true, expected_files: SURELY_LISTED, began: Instant::now(), ..walk };
        let mut files = self.with_named(&named, walked.unwrap_or_default(), &mut note);
        self.fill_in(&tree, &mut files);
        let own = own_output();
        note.own_output = files.iter().filter(|(_, it)| own.contains(&it.marks.inode)).map(|it| it.0.clone()).collect();
        Note { files: Listing::new(&files, &self.earlier.files), ..note }
    }

    fn with_named(
        &self,
        walk: &Walk<'_>,
        Walked { mut files, entered, ignored }: Walked,
        note: &mut Note,
    ) -> Vec<(String, Version)> {
        let names = self.named.iter().flat_map(|name| [name, plain_part(name)]).filter(|it| !is_whole_workspace(it));
        let names: BTreeSet<&str> = names.collect();
        let is_in_named = |folder: &&String| folder.match_indices('/').any(|(at, _)| names.contains(&folder[..at]));
        let entered: HashSet<&str> = entered.iter().map(String::as_str).collect();
        let is_listed = |name: &str| entered.contains(name);
        for name in names.iter().copied().chain(ignored.iter().filter(is_in_named).map(String::as_str)) {
            let path = walk.tree.whole_path(name);
            let is_own = self.left_out.iter().any(|own| path.starts_with(own)) || name.contains(OWN_FOLDER);
            let is_within = |folder: &String| lies_in(name, folder);
            if !path.starts_with(&walk.tree.root)
                || is_own
                || is_listed(name)
                || note.named.last().is_some_and(is_within)
            {
                continue;
            }
            let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
            let found = match path.is_dir() {
                true => walk.under(&path).map(|walked| walked.files),
                false if let Some(version) = version_of(&path).filter(|_| !is_listed(folder)) => {
                    Some(vec![(name.to_owned(), version)])
                }
                false => continue,
            };
            let list = if found.is_some() { &mut note.named } else { &mut note.unseen };
            list.insert(name.to_owned());
            files.extend(found.into_iter().flatten());
        }
        files
    }

    /// Gives each file its content, and says whether tasks made it.
    fn fill_in(&self, tree: &WorkTree, files: &mut [(String, Version)]) {
        let earlier: HashMap<&str, Version> = self.earlier.files.files().collect();
        let mut unknown = Vec::new();
        for file in files {
            let known = earlier.get(file.0.as_str());
            let is_settled = file.1.marks.changed_at().after(RACY_MILLIS) < self.earlier.at;
            match known.filter(|known| known.marks == file.1.marks && is_settled) {
                Some(known) => file.1 = *known,
                None => unknown.push((file, known)),
            }
        }
        unknown.sort_unstable_by_key(|((_, version), _)| version.marks.size);
        let of_git = (unknown.len() >= WORTH_ASKING_GIT).then(|| tree.content_ids()).flatten().unwrap_or_default();
        let (secret, redactor) = (self.secret_files(), self.site.redactor());
        let (began, mut count, mut bytes) = (Instant::now(), 0, 0);
        for ((name, version), known) in unknown {
            let key = if secret.contains(name) { self.key } else { &[] };
            let size = version.marks.size;
            let mut read = || {
                (count, bytes) = (count + 1, bytes + size);
                let has_time = (count <= SURELY_READ && bytes <= SURELY_READ_BYTES) || began.elapsed() < PATIENCE;
                has_time.then(|| content_id(&tree.workspace.join(&*name), key))?
            };
            let from_git = || of_git.get(name).copied().filter(|_| key.is_empty());
            version.content = (size <= LARGEST_BYTES).then(|| from_git().or_else(&mut read)).flatten();
            let at = version.marks.changed_at();
            let is_by_task = self.earlier.at <= at.after(Marks::LAG_MILLIS) && Some(at) <= self.busy_until;
            version.is_made = known.map_or(is_by_task, |it| it.is_made && (is_by_task || it.is_same_as(version)));
            let has_changed = known.is_none_or(|it| it.marks != version.marks);
            version.is_made = version.is_made || (has_changed && (self.is_made_elsewhere)(name, version.marks));
            if !redactor.is_empty() {
                *name = redactor.text(name);
            }
        }
    }

    fn secret_files(&self) -> HashSet<String> {
        let Site { secrets, env_file, former_env_files, workspace, .. } = self.site;
        let of_env = env_file.iter().chain(former_env_files).map(|file| file.path.as_str());
        secrets
            .iter()
            .filter_map(|secret| secret.file())
            .chain(of_env)
            .map(|path| from_workspace(workspace, path))
            .collect()
    }
}

/// With no key, it is git's id of the file.
fn content_id(path: &Path, key: &[u8]) -> Option<ContentId> {
    let bytes = if path.is_file() {
        fs::read(path)
    } else {
        fs::read_link(path).map(|to| to.into_os_string().into_encoded_bytes())
    };
    let bytes = bytes.ok()?;
    Some(
        Sha1::new()
            .chain_update(key)
            .chain_update(format!("blob {}\0", bytes.len()))
            .chain_update(bytes)
            .finalize()
            .into(),
    )
}
