//! Finds the workflows under a folder, and writes new ones.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::error::Result;
use crate::run::Refusal;
use crate::workflow::looks_like_workflow;

/// What `init` writes.
pub const STARTER: &str = include_str!("starter.yaml");

/// The search stays quick even in a home folder.
const DEPTH: usize = 4;
const ENTRIES: usize = 20_000;
const SKIPPED: [&str; 3] = ["node_modules", "target", "vendor"];

pub fn find_workflows(folder: &Path) -> Vec<PathBuf> {
    let is_skipped = |entry: &DirEntry| {
        entry.file_name().to_str().is_some_and(|name| name.starts_with('.') || SKIPPED.contains(&name))
    };
    let walk = WalkDir::new(folder)
        .max_depth(DEPTH)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry));
    let mut found: Vec<PathBuf> =
        walk.take(ENTRIES).flatten().map(DirEntry::into_path).filter(|path| looks_like_workflow(path)).collect();
    found.sort();
    found
}

/// Never replaces a file.
pub fn write_workflow(file: &Path, text: &str) -> Result<()> {
    File::create_new(file).and_then(|mut new| new.write_all(text.as_bytes())).map_err(|error| {
        let message = format!("cannot write {}: {error}", file.display());
        Refusal::input("cannot_write", message, "name a new file, in a folder that exists").into()
    })
}
