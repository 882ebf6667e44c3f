//! The files of a workspace at one moment. They are kept in pages, so that two listings share what has not changed.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::ids::Time;
use crate::workflow::Digest;

const FILES_PER_PAGE: usize = 400;

/// The digest by which git knows a file's content.
pub type ContentId = [u8; 20];

/// What the file system says of a file. While these stay as they are, so does its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub size: u64,
    pub inode: u64,
    pub modified_nanos: i64,
    pub changed_nanos: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub marks: Marks,
    /// `None` if the file counts by its marks alone.
    pub content: Option<ContentId>,
    /// It appeared while tasks were running, and has only changed at such times since.
    pub is_made: bool,
}

/// Each file is its path, a zero byte, its marks, its content's id or zeros, and a byte for `is_made`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub digest: Digest,
    pub bytes: Arc<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing(pub Vec<Page>);

impl Marks {
    /// The system stamps files from a coarse clock, which may be this much behind.
    pub const LAG_MILLIS: u64 = 15;

    pub fn changed_at(&self) -> Time {
        Time(self.changed_nanos.div_euclid(1_000_000))
    }
}

impl Version {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.content.zip(other.content).map_or(self.marks == other.marks, |(one, other)| one == other)
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        let Marks { size, inode, modified_nanos, changed_nanos } = self.marks;
        let marks = [size, inode, modified_nanos.cast_unsigned(), changed_nanos.cast_unsigned()].map(u64::to_le_bytes);
        bytes.extend_from_slice(marks.as_flattened());
        bytes.extend_from_slice(&self.content.unwrap_or_default());
        bytes.push(self.is_made.into());
    }

    fn read(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (marks, rest) = bytes.split_first_chunk::<32>()?;
        let [size, inode, modified, changed] = std::array::from_fn(|at| u64::from_le_bytes(marks.as_chunks().0[at]));
        let marks = Marks { size, inode, modified_nanos: modified.cast_signed(), changed_nanos: changed.cast_signed() };
        let (content, rest) = rest.split_first_chunk()?;
        let (is_made, rest) = rest.split_first()?;
        Some((Self { marks, content: Some(*content).filter(|id| *id != [0; 20]), is_made: *is_made != 0 }, rest))
    }
}

impl Page {
    fn files(&self) -> impl Iterator<Item = (&str, Version)> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (path, after) = rest.split_at(memchr::memchr(0, rest)?);
            let version;
            (version, rest) = Version::read(&after[1..])?;
            Some((str::from_utf8(path).ok()?, version))
        })
    }
}

impl Listing {
    /// A folder's files share a page. `earlier` only saves work.
    pub fn new(files: &[(String, Version)], earlier: &Self) -> Self {
        let mut pages = vec![Vec::new(); files.len().div_ceil(FILES_PER_PAGE).next_power_of_two()];
        let count = pages.len();
        for file in files {
            let folder = file.0.rsplit_once('/').map_or("", |(folder, _)| folder);
            pages[BuildHasherDefault::<DefaultHasher>::new().hash_one(folder) as usize % count].push(file);
        }
        let page = |(number, mut files): (usize, Vec<&(String, Version)>)| {
            files.sort_unstable_by_key(|(path, _)| path);
            files.dedup_by_key(|(path, _)| path);
            let mut bytes = Vec::new();
            for (path, version) in files {
                bytes.extend_from_slice(path.as_bytes());
                bytes.push(0);
                version.write(&mut bytes);
            }
            let same = earlier.0.get(number).filter(|page| *page.bytes == bytes).cloned();
            same.unwrap_or_else(|| Page { digest: Digest::of_bytes(&bytes), bytes: bytes.into() })
        };
        Self(pages.into_iter().enumerate().map(page).collect())
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, Version)> {
        self.0.iter().flat_map(Page::files)
    }

    /// Each file that is not the same in `later`, as it is here and there.
    pub fn differences<'a>(&'a self, later: &'a Self) -> BTreeMap<&'a str, [Option<Version>; 2]> {
        let mut differing = BTreeMap::<_, [Option<Version>; 2]>::new();
        for (side, (own, other)) in [(self, later), (later, self)].into_iter().enumerate() {
            let shared: HashSet<_> = other.0.iter().map(|page| page.digest).collect();
            for (path, version) in own.0.iter().filter(|page| !shared.contains(&page.digest)).flat_map(Page::files) {
                differing.entry(path).or_default()[side] = Some(version);
            }
        }
        differing.retain(|_, sides| !matches!(sides, [Some(before), Some(after)] if before.is_same_as(after)));
        differing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_rewrites_one_page_and_is_found_however_the_pages_are_cut() {
        let version = |id| Version { content: Some([id; 20]), is_made: true, ..Version::default() };
        let mut files = Vec::from_iter((0..1600).map(|n| (format!("{}/é {n}", n % 50), version(1))));
        let before = Listing::new(&files, &Listing::default());
        files[7].1 = version(2);
        let edited = Listing::new(&files, &before);
        assert_eq!(edited.0.iter().filter(|page| !before.0.contains(page)).count(), 1);
        files.push(("new".to_owned(), Version::default()));
        let grown = Listing::new(&files, &edited);
        assert_ne!(grown.0.len(), before.0.len());
        let expected = [("7/é 7", [Some(version(1)), Some(version(2))]), ("new", [None, Some(Version::default())])];
        assert_eq!(before.differences(&grown), BTreeMap::from(expected));
    }
}
