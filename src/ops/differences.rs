//! How texts differ line by line, and how a workspace differed between two moments that runs have noted.

use std::ops::RangeInclusive;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::error::{Error, Result};
use super::masking::Masking;
use super::store::Store;
use crate::effects::{WorkTree, version_of};
use crate::engine::files_of;
use crate::ledger::NoteParts;
use crate::repair::Happened;
use crate::run::{Marks, Note, RunState, Time, Version};

const CONTEXT: usize = 2;
/// Past this the difference is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);
/// Only this many files have their texts looked up.
const MOST_TEXTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineChange<'a> {
    Same(&'a str),
    Removed(&'a str),
    Added(&'a str),
    /// Lines that are the same are left out here.
    Gap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileDifference {
    pub path: String,
    pub happened: Happened,
    /// What it held before and after, with secrets masked, if git or the workspace still has both.
    /// There is none where a secret has changed or is not set here, since that could not be masked.
    pub texts: Option<[String; 2]>,
}

impl<'a> LineChange<'a> {
    /// Its mark and its text.
    pub fn parts(self) -> (&'static str, &'a str) {
        match self {
            Self::Same(text) => ("  ", text),
            Self::Removed(text) => ("- ", text),
            Self::Added(text) => ("+ ", text),
            Self::Gap => ("  ", "…"),
        }
    }
}

/// Only a newline ends a line, so that a carriage return shows.
pub fn line_changes<'a>(before: &'a str, after: &'a str) -> Vec<LineChange<'a>> {
    let [before, after] = [before, after].map(|text| Vec::from_iter(text.split_terminator('\n')));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&before, &after);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT) {
        lines.extend(lines.first().map(|_| LineChange::Gap));
        for change in group.iter().flat_map(|operation| operation.iter_changes(&before, &after)) {
            lines.push(match change.tag() {
                ChangeTag::Equal => LineChange::Same(change.value()),
                ChangeTag::Delete => LineChange::Removed(change.value()),
                ChangeTag::Insert => LineChange::Added(change.value()),
            });
        }
    }
    lines
}

impl Store {
    /// The files that were not the same when the two runs began, but for those that tasks made.
    pub fn files_between(&self, before: &RunState, after: &RunState) -> Result<Vec<FileDifference>> {
        let first = |run: &RunState| self.ledger()?.notes(&[&run.header.id], NoteParts::All).map_err(Error::from);
        let (earlier, later) = (first(before)?, first(after)?);
        let notes = earlier.first().zip(later.first()).filter(|(one, other)| !one.is_blind && !other.is_blind);
        let is_a_source = |sides: &[Option<Version>; 2]| !sides.iter().flatten().any(|it| it.is_made);
        Ok(notes
            .map(|(earlier, later)| self.differences(&[before, after], earlier, later, is_a_source))
            .unwrap_or_default())
    }

    /// The files that a run deleted, or that last changed within these times. It notes them whenever it stops.
    pub fn files_changed(&self, run: &RunState, times: RangeInclusive<Time>) -> Result<Vec<FileDifference>> {
        let notes = self.ledger()?.notes(&[&run.header.id], NoteParts::All)?;
        let earlier = notes.iter().rfind(|note| note.at <= *times.start()).or(notes.first());
        let later = notes.iter().find(|note| note.at >= *times.end()).or(notes.last());
        let is_within = |it: &Version| {
            it.marks.changed_at().after(Marks::LAG_MILLIS) >= *times.start() && it.marks.changed_at() <= *times.end()
        };
        let is_wanted = |sides: &[Option<Version>; 2]| sides[1].as_ref().is_none_or(is_within);
        Ok(earlier
            .zip(later)
            .map(|(earlier, later)| self.differences(&[run], earlier, later, is_wanted))
            .unwrap_or_default())
    }

    fn differences(
        &self,
        runs: &[&RunState],
        earlier: &Note,
        later: &Note,
        is_wanted: impl Fn(&[Option<Version>; 2]) -> bool,
    ) -> Vec<FileDifference> {
        let Some(run) = runs.last() else { return Vec::new() };
        let (files, tree) = (files_of(self.layout(), run), WorkTree::around(&run.header.workspace));
        let maskings = Vec::from_iter(runs.iter().map(|run| Masking::of(run)));
        let can_mask = runs.iter().all(|run| Masking::is_complete(self, run).unwrap_or(false));
        let text = |path: &str, version: Option<Version>| {
            let Some(version) = version else { return Some(String::new()) };
            // A hidden file that git does not have is likely to hold secrets that no workflow has named.
            let is_hidden = path.split('/').any(|part| part.starts_with('.'));
            let is_on_disk =
                || !is_hidden && version_of(&files.workspace.join(path)).is_some_and(|it| it.marks == version.marks);
            let text =
                version.content.and_then(|id| tree.text_of(id)).or_else(|| is_on_disk().then(|| files.text(path))?);
            text.filter(|text| !text.contains('\0')).map(|text| maskings.iter().fold(text, |text, it| it.text(&text)))
        };
        let differing = earlier.files.differences(&later.files).into_iter();
        let differing = differing.filter(|(path, sides)| is_wanted(sides) && !later.own_output.contains(*path));
        let describe = |(place, (path, [before, after])): (usize, (&str, [Option<Version>; 2]))| FileDifference {
            path: path.to_owned(),
            happened: match (before, after) {
                (None, _) => Happened::New,
                (_, None) => Happened::Deleted,
                _ => Happened::Edited,
            },
            texts: (can_mask && place < MOST_TEXTS).then(|| Some([text(path, before)?, text(path, after)?])).flatten(),
        };
        differing.enumerate().map(describe).collect()
    }
}
