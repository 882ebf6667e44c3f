//! Holds each reused task against the files and variables that have changed since it ran.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::pass::Pass;
use super::report::Fate;
use super::timeline::{FileChange, Happened, Timeline, extension};
use crate::run::rules::dependence::{CurrentFiles, commands_of, named_by, named_in_scripts, variables_of};
use crate::run::rules::job::reads_of;
use crate::run::rules::listing::item_files;
use crate::run::{Note, RunState, Special, Time};
use crate::workflow::paths::{PathSet, from_workspace};
use crate::workflow::shell::Named;
use crate::workflow::{Command, Task, TaskId, TaskIx, Work};

/// A reason to doubt a result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    File(FileChange),
    Variable(String),
    CleanUp(TaskId),
    /// The workspace could not be looked through.
    Unseen,
}

/// The files that one task depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Dependence {
    named: BTreeSet<String>,
    /// What its scripts name, if it has no `reads`.
    mentioned: BTreeSet<String>,
    is_on_workspace: bool,
}

/// What one changed file means for one task.
enum Bearing {
    Counts,
    Assumed,
    None,
}

/// The changes that came after one moment.
struct Since {
    changes: Vec<FileChange>,
    /// The extensions that were noted then, if there is a new file to ask about.
    extensions: BTreeSet<String>,
}

/// What the plan's commands do with files, taken together.
struct Usage {
    /// The scripts that only tasks which run again, or their probes, start, and the files that are those tasks' items.
    fresh_scripts: PathSet,
    /// The scripts that hooks start.
    of_hooks: BTreeSet<String>,
    /// The files that tasks only append to.
    logs: BTreeSet<String>,
}

pub struct Inquiry<'p, 'a> {
    pass: &'p Pass<'a>,
    timeline: &'p Timeline,
    turning_points: Vec<Time>,
    /// The files that never count.
    left_out: BTreeSet<String>,
    /// Those that count only against a task that names them.
    given: BTreeSet<String>,
    usage: OnceCell<Usage>,
    /// For each note, the variables that are no longer as it has them.
    differing: Vec<BTreeSet<String>>,
    /// By the number of turning points before the moment.
    since: HashMap<usize, Rc<Since>>,
    found: HashMap<(usize, Dependence), Rc<[Cause]>>,
    /// The scripts that have changed, and that no reused task is taken to have read.
    pub assumed: BTreeSet<String>,
}

impl Cause {
    /// What `--unrelated` knows it by.
    pub fn name(&self) -> &str {
        match self {
            Self::File(file) => &file.path,
            Self::Variable(name) => name,
            Self::CleanUp(task) => task.as_str(),
            Self::Unseen => ".",
        }
    }
}

impl<'p, 'a> Inquiry<'p, 'a> {
    pub fn new(pass: &'p Pass<'a>) -> Self {
        let (draft, timeline) = (&pass.draft, pass.draft.situation.timeline);
        let spelled = |path: &Path| from_workspace(&draft.preview.header.workspace, path);
        let defining =
            [draft.situation.source, &draft.preview].into_iter().flat_map(defining_files).map(|path| spelled(&path));
        let own_output = timeline.notes().iter().flat_map(|note| note.own_output.clone());
        let given = draft
            .options
            .files
            .iter()
            .map(|path| spelled(path))
            .chain([draft.situation.source, &draft.preview].into_iter().flat_map(|it| it.plan.vars_files.clone()))
            .chain(written_by_hooks(draft.situation.source, draft.situation.observations.current()));
        let inputs = draft
            .preview
            .plan
            .inputs
            .iter()
            .filter(|(name, value)| draft.situation.source.plan.inputs.get(*name) != Some(value));
        let differing = |then: &Note| {
            let now = &timeline.now().variables;
            // A secret that is not to be had can choose no other target, and reuse needs none.
            then.differing(now)
                .into_iter()
                .filter(|name| now.contains_key(name) || !pass.secrets.contains(name))
                .collect()
        };
        Self {
            turning_points: timeline.turning_points(),
            left_out: defining
                .chain(own_output)
                .chain(draft.artifacts.keys().cloned())
                .chain(pass.seen_to.clone())
                .collect(),
            given: given.chain(inputs.filter_map(|(_, value)| Some(spelled(value.as_str()?.as_ref())))).collect(),
            pass,
            timeline,
            usage: OnceCell::new(),
            differing: timeline.notes().iter().map(differing).collect(),
            since: HashMap::new(),
            found: HashMap::new(),
            assumed: BTreeSet::new(),
        }
    }

    /// What is against each reused task, where anything is.
    pub fn causes(&mut self) -> BTreeMap<TaskIx, Vec<Rc<[Cause]>>> {
        let (pass, timeline) = (self.pass, self.timeline);
        let reused = pass
            .draft
            .preview
            .plan
            .tasks
            .iter()
            .filter(|(task, it)| pass.reuses(*task) && timeline.reaches_back_to(it));
        let against = |(task, definition): (TaskIx, &Task)| {
            let start = timeline.start_of(definition);
            let mut causes = vec![self.of_files(task, start), self.of_variables(task, start)];
            causes.retain(|it| !it.is_empty());
            (!causes.is_empty()).then_some((task, causes))
        };
        reused.filter_map(against).collect()
    }

    /// Whether a file or a variable that a task names has changed since another task started.
    pub fn has_changed_for(&mut self, task: TaskIx, since: &Task) -> bool {
        let (start, named) = (self.timeline.start_of(since), PathSet::from_iter(self.dependence(task).named));
        let changes = self.changes_since(start).1;
        changes
            .changes
            .iter()
            .any(|it| named.takes_in(&it.path) || (it.change != Happened::New && named.names(&it.path)))
            || !self.of_variables(task, start).is_empty()
    }

    fn of_files(&mut self, task: TaskIx, start: Option<Time>) -> Rc<[Cause]> {
        let (epoch, since) = self.changes_since(start);
        let is_blind = self.timeline.notes().iter().any(|note| note.is_blind);
        if since.changes.is_empty() && !is_blind {
            return Rc::default();
        }
        let key = (epoch, self.dependence(task));
        if let Some(found) = self.found.get(&key) {
            return Rc::clone(found);
        }
        let ([named, mentioned], is_on_workspace) =
            ([&key.1.named, &key.1.mentioned].map(PathSet::from_iter), key.1.is_on_workspace);
        let mut causes = Vec::from_iter((is_blind && is_on_workspace).then_some(Cause::Unseen));
        for file in &since.changes {
            match self.bearing(file, &since, [&named, &mentioned], is_on_workspace) {
                Bearing::Counts => causes.push(Cause::File(file.clone())),
                Bearing::Assumed => drop(self.assumed.insert(file.path.clone())),
                Bearing::None => {}
            }
        }
        Rc::clone(self.found.entry(key).or_insert(causes.into()))
    }

    fn bearing(
        &self,
        file: &FileChange,
        since: &Since,
        [named, mentioned]: [&PathSet; 2],
        is_on_workspace: bool,
    ) -> Bearing {
        let (path, is_new) = (file.path.as_str(), file.change == Happened::New);
        // Only a pattern could take in a new file, and only one for a kind of file that was there before.
        let could_be_read = !is_new || extension(path).is_some_and(|it| since.extensions.contains(it));
        if named.takes_in(path) || (could_be_read && named.covers(path) && !(is_new && named.names(path))) {
            return Bearing::Counts;
        }
        if (mentioned.names(path) && (!is_new || is_dotenv(path)))
            || (mentioned.encloses(path) && (is_new || file.is_aside))
        {
            return Bearing::Counts;
        }
        if !is_on_workspace || !could_be_read || file.is_aside || self.given.contains(path) {
            return Bearing::None;
        }
        match self.usage() {
            usage if usage.fresh_scripts.names(path) => Bearing::Assumed,
            usage if is_new && usage.of_hooks.contains(path) => Bearing::None,
            // Other runs add to a log, and a run from scratch would find their lines there too.
            usage if usage.logs.contains(path) && self.pass.draft.situation.observations.is_made_by_runs(path) => {
                Bearing::None
            }
            _ => Bearing::Counts,
        }
    }

    fn of_variables(&self, task: TaskIx, start: Option<Time>) -> Rc<[Cause]> {
        let (draft, notes) = (&self.pass.draft, self.timeline.notes());
        let differing = Note::in_force(notes, start).and_then(|note| self.differing.get(notes.element_offset(note)?));
        let Some(differing) = differing.filter(|it| !it.is_empty() && self.runs_commands(task)) else {
            return Rc::default();
        };
        let (commands, files) = (commands_of(&draft.preview, task), draft.situation.observations.current());
        let of_one = |command| variables_of(command, differing, &draft.preview.header.workspace, files);
        commands.iter().flat_map(of_one).cloned().map(Cause::Variable).collect()
    }

    fn changes_since(&mut self, start: Option<Time>) -> (usize, Rc<Since>) {
        let (pass, epoch) = (self.pass, self.turning_points.partition_point(|at| Some(*at) <= start));
        let since = self.since.entry(epoch).or_insert_with(|| {
            let tasks = &pass.draft.preview.plan.tasks;
            let runs_again =
                |identity: &TaskId| tasks.counterpart(identity).is_none_or(|task| pass.fate(task) == Fate::Execute);
            let mut changes = self.timeline.changes_since(start, &runs_again);
            let is_link =
                |folder: &str| pass.draft.artifacts.get(folder).is_some_and(|it| it.1.special == Some(Special::Link));
            let is_behind_artifact = |path: &str| path.match_indices('/').any(|(end, _)| is_link(&path[..end]));
            changes.retain(|file| !self.left_out.contains(&file.path) && !is_behind_artifact(&file.path));
            let is_asked = changes.iter().any(|file| file.change == Happened::New && extension(&file.path).is_some());
            let extensions =
                if is_asked { self.timeline.extensions_at(start, &self.left_out) } else { BTreeSet::new() };
            Rc::new(Since { changes, extensions: extensions.into_iter().map(str::to_owned).collect() })
        });
        (epoch, Rc::clone(since))
    }

    fn runs_commands(&self, task: TaskIx) -> bool {
        let preview = &self.pass.draft.preview;
        match (&preview.plan.tasks[task].work, preview.task(task).success()) {
            (Work::Command(command), _) => command.runs_on.is_none(),
            (_, Some(success)) => success.proof.reach.as_ref().is_some_and(|it| it.ran_commands),
            (work, None) => matches!(work, Work::Agent(_)),
        }
    }

    fn dependence(&self, task: TaskIx) -> Dependence {
        let (preview, source) = (&self.pass.draft.preview, self.pass.draft.situation.source);
        let (definition, workspace) = (&preview.plan.tasks[task], &preview.header.workspace);
        let own = definition.work.command().and_then(|_| commands_of(preview, task).into_iter().next());
        let (files, own) =
            (self.pass.draft.situation.observations.current(), own.map(|call| (named_by(&call, workspace), call)));
        let of_scripts =
            own.iter().filter(|_| definition.reads.is_none()).map(|(own, call)| named_in_scripts(call, own, files));
        let mentioned = of_scripts.flat_map(|it| it.read).collect();
        let mut named = own.map(|(own, _)| own.read).unwrap_or_default();
        let reach = preview.task(task).success().and_then(|success| success.proof.reach.as_deref());
        named.extend(reach.into_iter().flat_map(|reach| reach.paths.clone()));
        // What `reads` matched when the task ran is on record, unless `reads` has been written since.
        if source
            .plan
            .tasks
            .counterpart(definition.identity())
            .is_some_and(|old| source.plan.tasks[old].reads.is_none())
        {
            let surveyed = reads_of(preview, task, &preview.task(task).memory);
            named.extend(surveyed.unwrap_or_default().iter().map(|glob| from_workspace(workspace, glob)));
        }
        let is_request =
            definition.work.command().is_some_and(|it| it.is_sent() && it.server().is_none_or(|it| it.url.is_some()));
        Dependence {
            named,
            mentioned,
            is_on_workspace: definition.reads.is_none() && self.runs_commands(task) && !is_request,
        }
    }

    fn usage(&self) -> &Usage {
        self.usage.get_or_init(|| Usage::of(self.pass))
    }
}

impl Usage {
    fn of(pass: &Pass<'_>) -> Self {
        let (preview, source) = (&pass.draft.preview, pass.draft.situation.source);
        let (mut fresh, mut reused) = (BTreeSet::new(), BTreeSet::new());
        let (mut written, mut otherwise_used) = (BTreeSet::new(), BTreeSet::new());
        for (task, definition) in preview.plan.tasks.iter() {
            // The fix may be that a task no longer starts the script which it had.
            let old = source
                .plan
                .tasks
                .counterpart(definition.identity())
                .filter(|_| !pass.tasks[task.position()].changes.is_empty());
            for command in
                commands_of(preview, task).into_iter().chain(old.into_iter().flat_map(|old| commands_of(source, old)))
            {
                let named = named_by(&command, &preview.header.workspace);
                match pass.fate(task) {
                    Fate::Execute | Fate::Supply => fresh.extend(named.scripts),
                    Fate::Reuse => reused.extend(named.scripts),
                    _ => {}
                }
                written.extend(named.written);
                otherwise_used.extend(named.read.into_iter().chain(named.replaced));
            }
            if let Some(it @ Command { probe: Some(probe), .. }) = definition.work.command()
                && matches!(pass.fate(task), Fate::Execute | Fate::Supply)
            {
                fresh.extend(Named::by(probe, &it.env, it.cwd.as_deref(), &preview.header.workspace).scripts);
            }
            if pass.fate(task) == Fate::Execute && definition.origin.is_some() {
                fresh.extend(item_files(preview, task, pass.draft.situation.observations.current()).into_keys());
            }
        }
        let of_hooks = named_by_hooks(preview).flat_map(|(_, named)| named.scripts).collect();
        Self { fresh_scripts: fresh.difference(&reused).collect(), of_hooks, logs: &written - &otherwise_used }
    }
}

/// The files that the commands of a run's hooks, and their scripts, send output to.
fn written_by_hooks(state: &RunState, files: &dyn CurrentFiles) -> BTreeSet<String> {
    let of_one = |(it, named): (&Command, Named)| {
        let of_scripts =
            named.scripts.iter().flat_map(|script| files.named_in_script(script, it.cwd.as_deref()).written.clone());
        Vec::from_iter(of_scripts.chain(named.written.clone()))
    };
    named_by_hooks(state).flat_map(of_one).collect()
}

fn named_by_hooks(state: &RunState) -> impl Iterator<Item = (&Command, Named)> {
    let commands = state.plan.hooks.values().map(|hook| &hook.command).filter(|it| it.http.is_none());
    commands.map(|it| (it, Named::by(&it.program, &it.env, it.cwd.as_deref(), &state.header.workspace)))
}

/// Scripts read such a file if it is there, and do without it otherwise.
fn is_dotenv(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with(".env"))
}

/// The files that are compared as a definition or as a secret, and not as files.
fn defining_files(state: &RunState) -> Vec<PathBuf> {
    let instructions = state.plan.agents.values().filter_map(|agent| agent.instructions_file.clone());
    let secrets = state.secrets().into_iter().filter_map(|secret| secret.file().map(str::to_owned));
    instructions
        .chain(secrets)
        .map(Into::into)
        .chain([state.header.file.clone()])
        .chain(state.header.team.clone())
        .collect()
}
