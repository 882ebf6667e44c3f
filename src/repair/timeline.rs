//! What has happened to the workspace's files since a run began, and which of that its own tasks account for.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

use crate::run::rules::dependence::named_by;
use crate::run::{Call, ContentId, Header, Marks, Note, RunId, RunState, TaskRun, Time, Version};
use crate::workflow::paths::{PathSet, lies_in};
use crate::workflow::schema::choice;
use crate::workflow::{Task, TaskId, Work};

/// While a task's call was under way.
pub struct Span<'a> {
    pub run: &'a RunId,
    pub start: Time,
    pub end: Time,
    pub task: &'a Task,
    pub call: &'a Call,
}

pub struct Timeline {
    /// Oldest first. The last is of this moment.
    notes: Vec<Note>,
    files: BTreeMap<String, Vec<Transition>>,
    /// By the identity of each task that the run executed itself. One that it carried over was found good as it began.
    starts: HashMap<TaskId, Time>,
    /// The run may have begun in format 1, and have been noted only since it was resumed.
    may_lack_notes: bool,
}

/// How one file differs between one note and the next.
struct Transition {
    at: Time,
    before: Option<Version>,
    after: Option<Version>,
    /// The earlier note did not look there, so the file may have existed.
    is_discovered: bool,
    /// The identities of the tasks that were running at that moment, if it is known.
    during: Vec<TaskId>,
    author: Author,
}

/// Who made a change, as far as anyone can tell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    /// A task of the run.
    Task,
    /// A task of a later run of the lineage.
    LaterTask,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileChange {
    pub path: String,
    pub change: Happened,
    #[serde(skip)]
    pub before: Option<ContentId>,
    /// It was looked at only because a task names it, and no task made it. So it is no part of the workspace.
    #[serde(skip)]
    pub is_aside: bool,
    /// Which change it is, so that a plan that was shown does not cover the next one.
    #[serde(skip)]
    pub at: Time,
}

choice! {
    #[derive(PartialOrd, Ord)]
    pub enum Happened in "snake_case" {
        Edited,
        Deleted,
        New,
    }
}

impl Timeline {
    /// `notes` are those of `run` and of what followed it, and then one of now. `spans` are the calls of all of these.
    pub fn new(run: &RunState, notes: Vec<Note>, mut spans: Vec<Span<'_>>, is_ignored: &dyn Fn(&str) -> bool) -> Self {
        spans.sort_by_key(|span| span.start);
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (earlier, later) in notes.iter().zip(&notes[1..]) {
            let within = spans.iter().filter(|span| span.end >= earlier.at && span.start <= later.at);
            let stretch = Stretch::new(earlier, later, within, &run.header);
            for (path, sides) in earlier.files.differences(&later.files) {
                let transition = stretch.transition(path, sides, is_ignored);
                transition.into_iter().for_each(|it| files.entry(path.to_owned()).or_default().push(it));
            }
        }
        let start = |(task, definition, it): (_, &Task, &TaskRun)| {
            // Each attempt at a command reads its files afresh, whereas an agent goes on from what it has seen.
            let latest = run.effects_of(task).rfind(|(_, effect)| effect.request.part.is_work());
            let latest = latest
                .and_then(|(_, effect)| effect.started_at)
                .filter(|_| matches!(definition.work, Work::Command(_)));
            Some((definition.identity().clone(), latest.or(it.started_at)?))
        };
        Self {
            starts: run.tasks().filter_map(start).collect(),
            notes,
            files,
            may_lack_notes: run.plan.is_of_format_1(),
        }
    }

    pub fn now(&self) -> &Note {
        &self.notes[self.notes.len() - 1]
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// `None` stands for the run's beginning.
    pub fn start_of(&self, task: &Task) -> Option<Time> {
        self.starts.get(task.identity()).copied()
    }

    /// Whether a note is as old as the task's result. In a run from before there were notes, none is.
    pub fn reaches_back_to(&self, task: &Task) -> bool {
        self.notes.len() > 1
            && self.start_of(task).is_none_or(|start| self.notes[0].at <= start || !self.may_lack_notes)
    }

    /// Whether the notes would show any change to the workspace since the task ran.
    pub fn covers(&self, task: &Task) -> bool {
        self.reaches_back_to(task) && self.notes.iter().all(|note| note.unseen.is_empty() && !note.is_blind)
    }

    /// The moments that tell one task's changes from another's.
    pub fn turning_points(&self) -> Vec<Time> {
        let suspect = self.files.values().filter(|all| all.iter().any(|it| it.author != Author::Task));
        Vec::from_iter(BTreeSet::from_iter(suspect.flatten().map(|it| it.at)))
    }

    /// What differs from the files that a task found at `start`, beyond the run's own doing.
    pub fn changes_since(&self, start: Option<Time>, runs_again: &dyn Fn(&TaskId) -> bool) -> Vec<FileChange> {
        let change = |(path, all): (&String, &Vec<Transition>)| {
            let since = &all[all.partition_point(|it| Some(it.at) <= start)..];
            let is_remade = |it: &Transition| it.during.iter().all(runs_again);
            // A later run may have done a reused task's work anew, with other inputs.
            let is_own =
                |it: &&Transition| it.author == Author::Task || (it.author == Author::LaterTask && is_remade(it));
            let own = since.iter().take_while(is_own).count();
            let (first, last) = (since.get(own)?, since.last()?);
            // What only tasks that run again have created is, for every other, a file that was not there.
            let was_absent = since[0].before.is_none()
                && !since[0].is_discovered
                && since[..own].iter().all(|it| !it.during.is_empty() && is_remade(it));
            let expected = first.before.filter(|_| !was_absent);
            let change = match (expected, last.after) {
                (Some(expected), Some(now)) if expected.is_same_as(&now) => return None,
                (None, None) if !first.is_discovered => return None,
                (_, None) => Happened::Deleted,
                (None, Some(_)) if !first.is_discovered => Happened::New,
                (_, Some(_)) => Happened::Edited,
            };
            let is_named = self.notes.iter().flat_map(|note| &note.named).any(|name| lies_in(path, name));
            let is_aside = is_named && !expected.is_some_and(|it| it.is_made);
            let before = expected.filter(|it| it.marks.size <= 1 << 20).and_then(|it| it.content);
            Some(FileChange {
                path: path.clone(),
                change,
                before,
                is_aside,
                at: last.after.map_or(Time(0), |it| it.marks.changed_at()),
            })
        };
        self.files.iter().filter_map(change).collect()
    }

    /// The extensions of the files that were there at `start`, but for those that are `left_out`.
    pub fn extensions_at(&self, start: Option<Time>, left_out: &BTreeSet<String>) -> BTreeSet<&str> {
        let created = self.files.iter().filter(|(_, all)| Some(all[0].at) <= start).map(|(path, _)| path.as_str());
        let noted = self.notes[0].files.files().map(|(path, _)| path).chain(created);
        noted.filter(|path| !left_out.contains(*path)).filter_map(extension).collect()
    }

    /// Whether a file is there, and nobody has touched it but while tasks were running.
    pub fn is_as_the_run_left_it(&self, path: &str) -> bool {
        let is_seen = || self.now().files.files().any(|(noted, _)| noted == path);
        let transitions = self.files.get(path).map_or(&[][..], Vec::as_slice);
        self.notes.len() > 1 && transitions.iter().all(|it| it.author == Author::Task) && is_seen()
    }
}

pub fn extension(path: &str) -> Option<&str> {
    Path::new(path).extension()?.to_str()
}

/// The time between two notes.
struct Stretch<'a> {
    earlier: &'a Note,
    later: &'a Note,
    run: &'a Header,
    /// By their start, each with the latest end so far and with the files that it may change.
    spans: Vec<(&'a Span<'a>, Time, OnceCell<PathSet>)>,
    of_any: OnceCell<PathSet>,
}

impl<'a> Stretch<'a> {
    fn new(earlier: &'a Note, later: &'a Note, spans: impl Iterator<Item = &'a Span<'a>>, run: &'a Header) -> Self {
        let spans = spans.scan(Time(0), |latest, span| {
            *latest = span.end.max(*latest);
            Some((span, *latest, OnceCell::new()))
        });
        Self { earlier, later, run, spans: spans.collect(), of_any: OnceCell::new() }
    }

    fn transition(
        &self,
        path: &str,
        [before, after]: [Option<Version>; 2],
        is_ignored: &dyn Fn(&str) -> bool,
    ) -> Option<Transition> {
        let Self { earlier, later, .. } = self;
        let is_named_in = |note: &Note| note.named.iter().any(|name| lies_in(path, name));
        let is_out_of_sight = later.unseen.iter().any(|name| lies_in(path, name))
            || (later.is_blind && !is_named_in(later) && !is_named_in(earlier));
        let is_discovered = before.is_none() && (earlier.is_blind || is_named_in(later)) && !is_named_in(earlier);
        // A deletion has no time, and a file that came with its folder has one from long before.
        let stamped = after.map(|it| it.marks.changed_at()).filter(|at| at.after(Marks::LAG_MILLIS) >= earlier.at);
        if is_out_of_sight || (is_discovered && stamped.is_none_or(|at| at < earlier.at)) {
            return None;
        }
        let at = stamped.map_or(later.at, |at| at.max(earlier.at.after(1)).min(later.at));
        let begun = self.spans.partition_point(|(span, ..)| span.start <= at.after(Marks::LAG_MILLIS));
        let running = self.spans[..begun].iter().rev().take_while(|(_, latest, _)| *latest >= at);
        let running = Vec::from_iter(running.filter(|(span, ..)| span.end >= at && stamped.is_some()));
        let is_in_run = !running.is_empty() || (stamped.is_none() && later.is_stop && !self.spans.is_empty());
        let is_named = || match stamped {
            Some(_) => running.iter().any(|(span, _, files)| files.get_or_init(|| self.files_of([*span])).names(path)),
            None => self.of_any.get_or_init(|| self.files_of(self.spans.iter().map(|it| it.0))).names(path),
        };
        let author = match is_in_run && (before.is_none_or(|it| it.is_made) || is_ignored(path) || is_named()) {
            true if self.spans.last().is_some_and(|(span, ..)| *span.run == self.run.id) => Author::Task,
            true => Author::LaterTask,
            false => Author::Unknown,
        };
        // The clock's lag makes a suspect of a task that began just after, which counts only if there is no other.
        let has_any_begun = running.iter().any(|(span, ..)| span.start <= at);
        let during =
            running.iter().filter(|it| it.0.start <= at || !has_any_begun).map(|it| it.0.task.identity().clone());
        Some(Transition { at, before, after, is_discovered, during: during.collect(), author })
    }

    /// A script is not among them: whoever edits one while it runs has not been seen by its task.
    fn files_of(&self, spans: impl IntoIterator<Item = &'a Span<'a>>) -> PathSet {
        let of_one = |span: &Span<'_>| {
            let named = named_by(span.call, &self.run.workspace);
            let read = named.read.into_iter().filter(move |name| !named.scripts.contains(name));
            let artifacts = span.task.artifacts.iter().map(|glob| glob.trim_start_matches("./").trim_end_matches('/'));
            let left = artifacts.flat_map(|glob| [glob.to_owned(), format!("{glob}/**")]).collect::<Vec<_>>();
            read.chain(named.written).chain(left).chain(span.task.checkpoint.as_ref().map(|it| it.path.clone()))
        };
        spans.into_iter().flat_map(of_one).collect()
    }
}
