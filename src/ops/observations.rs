//! What the repair planner is told of the workspace: its files one by one, and what has changed in it as a whole.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use super::error::Result;
use super::masking::Masking;
use super::store::Store;
use crate::effects::{self, FilesIn, Redactor, WorkTree};
use crate::engine::{files_of, look, made_by_runs, spans};
use crate::ledger::{Blobs, Ledger, NoteParts};
use crate::repair::{Observations, Timeline};
use crate::run::rules::dependence::CurrentFiles;
use crate::run::{ContentId, FileRecord, Files, Marks, RunKind, RunState, Survey};
use crate::workflow::paths::from_workspace;
use crate::workflow::{Digest, Task};

type Lazy<T> = LazyCell<T, Box<dyn FnOnce() -> T + Send>>;
type Seen<T> = std::result::Result<T, String>;

pub struct Workspace {
    pub files: FilesIn,
    pub blobs: Blobs,
    /// Each secret is as the source had it, so an earlier text of a file can be masked.
    masks_the_past: bool,
    secrets: Redactor,
    tree: WorkTree,
    /// The files that runs have made, as the latest of those runs left them.
    made: Lazy<HashMap<String, Marks>>,
    surveys: Memo<Survey, Seen<Files>>,
    artifacts: Memo<String, Seen<Files>>,
    occupants: Memo<(String, bool), Seen<Option<FileRecord>>>,
    versions: Memo<ContentId, Option<String>>,
    faults: Memo<Digest, Option<String>>,
}

struct Memo<K, V>(RefCell<BTreeMap<K, V>>);

impl<K: Ord, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn get(&self, key: K, look: impl FnOnce() -> V) -> V {
        self.0.borrow_mut().entry(key).or_insert_with(look).clone()
    }
}

impl Store {
    pub(super) fn workspace(&self, source: &RunState, preview: &RunState, secrets: Redactor) -> Workspace {
        let root = &preview.header.workspace;
        let (layout, workspace) = (self.layout().clone(), root.clone());
        let made = move || Ledger::open(&layout).map(|ledger| made_by_runs(&ledger, &workspace)).unwrap_or_default();
        Workspace {
            files: files_of(self.layout(), preview),
            blobs: self.layout().blobs(),
            secrets,
            tree: WorkTree::around(root),
            masks_the_past: Masking::is_complete(self, source).unwrap_or(false),
            made: LazyCell::new(Box::new(made)),
            surveys: Memo::new(),
            artifacts: Memo::new(),
            occupants: Memo::new(),
            versions: Memo::new(),
            faults: Memo::new(),
        }
    }

    /// What has changed since `source` began, and the runs of its lineage that have executed anything since.
    pub(super) fn timeline(
        &self,
        source: &RunState,
        preview: &RunState,
        workspace: &Workspace,
    ) -> Result<(Timeline, Vec<RunState>)> {
        let ledger = self.ledger()?;
        let replayed = self.replayed(source)?;
        let origin = replayed.as_ref().unwrap_or(source);
        let mut later: Vec<_> =
            ledger.runs_after(&origin.header.id)?.iter().map(|run| self.load(run)).collect::<Result<_>>()?;
        later.retain(|run| run.header.kind != RunKind::Replay);
        let past = Vec::from_iter([origin].into_iter().chain(&later));
        let mut notes = ledger.notes(&[&origin.header.id], NoteParts::All)?;
        if !notes.is_empty() && !later.is_empty() {
            notes = ledger.notes(&Vec::from_iter(past.iter().map(|run| &run.header.id)), NoteParts::All)?;
        }
        // `reads` that were written since may name what git ignores.
        let tasks = preview.plan.tasks.iter().map(|(_, task)| task);
        let is_new = |task: &&Task| {
            origin.plan.tasks.counterpart(task.identity()).is_some_and(|old| origin.plan.tasks[old].reads.is_none())
        };
        let declared = tasks.filter(is_new).flat_map(|task| task.reads.iter().flatten());
        let declared = declared.map(|read| {
            from_workspace(&preview.header.workspace, read.pattern().split('$').next().unwrap_or_default())
        });
        let now = look(ledger, preview, &past, notes.last(), declared.collect())?;
        notes.push(now);
        let spans = past.iter().flat_map(|run| spans(self.layout(), run)).collect();
        Ok((Timeline::new(origin, notes, spans, &|path| workspace.tree.ignores_file(path)), later))
    }

    /// The run whose results a replay repeats, while that is on record.
    fn replayed(&self, run: &RunState) -> Result<Option<RunState>> {
        let source = run.header.source.as_ref().filter(|_| run.header.kind == RunKind::Replay);
        let Some(source) = source.map(|source| self.summary(source)).transpose()?.flatten() else { return Ok(None) };
        let source = self.load(&source.id)?;
        Ok(Some(self.replayed(&source)?.unwrap_or(source)))
    }
}

impl Observations for Workspace {
    fn survey(&self, survey: &Survey) -> Seen<Files> {
        self.surveys
            .get(survey.clone(), || effects::survey(&self.files.workspace, survey).map_err(|failure| failure.message))
    }

    fn artifacts(&self, glob: &str) -> Seen<Files> {
        self.artifacts.get(glob.to_owned(), || {
            let paths = effects::artifacts(&self.files.workspace, glob).map_err(|failure| failure.message)?;
            let names = paths.iter().map(|path| path.to_string_lossy().into_owned());
            names.filter_map(|name| self.file(&name, false).map(|file| Some((name, file?))).transpose()).collect()
        })
    }

    fn file(&self, name: &str, follows_links: bool) -> Seen<Option<FileRecord>> {
        let path = self.files.workspace.join(name);
        let look = if follows_links && path.is_file() { effects::file_record } else { effects::occupant };
        self.occupants.get((name.to_owned(), follows_links), || look(&path).map_err(|error| error.to_string()))
    }

    fn versions(&self, path: &str, before: ContentId) -> Option<[String; 2]> {
        let before = self.versions.get(before, || self.masks_the_past.then(|| self.tree.text_of(before))?)?;
        let after = if self.files.workspace.join(path).exists() { self.files.text(path)? } else { String::new() };
        Some([before, after])
            .filter(|texts| texts.iter().all(|it| !it.contains('\0')))
            .map(|it| it.map(|text| self.secrets.text(&text)))
    }

    fn is_made_by_runs(&self, path: &str) -> bool {
        self.made.get(path).is_some_and(|marks| {
            effects::version_of(&self.files.workspace.join(path)).is_some_and(|now| now.marks == *marks)
        })
    }

    fn current(&self) -> &dyn CurrentFiles {
        &self.files
    }

    fn holds_secret(&self, path: &str) -> bool {
        File::open(self.files.workspace.join(path)).and_then(|file| self.secrets.finds_any_in(file)).unwrap_or_default()
    }

    fn blob_fault(&self, file: &FileRecord) -> Option<String> {
        self.faults.get(file.digest, || self.blobs.verify(file).err().map(|fault| fault.to_string()))
    }
}
