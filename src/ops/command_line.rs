//! The command that would do what is about to be done, or what should be done next, ready to be typed.

use std::{env, fmt, path::Path};

use super::{
    repair::{RepairRequest, Target},
    store::{REGISTRY_VARIABLE, Store},
};
use crate::{registry::Location, repair::Wish, run::Remedy, workflow::TextOr};

#[derive(Clone, Debug)]
pub struct CommandLine {
    words: Vec<String>,
    /// The global flags that it needs, which go last.
    globals: Vec<String>,
}

impl Store {
    /// `omatui` and then `verb`, which may be several words.
    pub fn command(&self, verb: &str) -> CommandLine {
        let words = ["omatui"].into_iter().chain(verb.split_whitespace()).map(str::to_owned).collect();
        CommandLine { words, globals: self.globals() }
    }

    /// A hint, with its commands aimed at this ledger and this registry by flags that the rules know nothing of.
    /// A command is the whole hint, or stands between backticks.
    pub fn aim(&self, hint: &str) -> String {
        let globals = self.globals();
        let flags = TextOr::Other(globals.clone()).to_string();
        if globals.is_empty() || hint.contains(&flags) {
            return hint.to_owned();
        }
        let aim = |part: &str| if part.starts_with("omatui ") { format!("{part} {flags}") } else { part.to_owned() };
        hint.split('`').map(aim).collect::<Vec<_>>().join("`")
    }

    /// A registry from the environment gets no flag, which would override it and lose its password.
    fn globals(&self) -> Vec<String> {
        let inherited = env::var(REGISTRY_VARIABLE).ok().and_then(|text| text.parse().ok());
        let registry = (self.chosen_registry() != inherited.as_ref()).then(|| match self.chosen_registry() {
            Some(Location::Folder(path)) => shown_path(path),
            chosen => chosen.map(Location::to_type).unwrap_or_default(),
        });
        let database = self.named_database().map(|path| ["--db".to_owned(), shown_path(path)]);
        let registry = registry.map(|registry| ["--registry".to_owned(), registry]);
        database.into_iter().chain(registry).flatten().collect()
    }

    pub fn repair_command(&self, request: &RepairRequest, wish: &Wish) -> CommandLine {
        let line = match &request.target {
            Target::File(file) => self.command("repair").path(file),
            Target::Stored | Target::Unchanged(_) => self.command("retry"),
        };
        line.arg(&request.source)
            .each("--from", &wish.from)
            .args(wish.restart_successful.then_some("--restart-successful"))
            .each("--input", request.inputs.iter().map(|(name, value)| format!("{name}={value}")))
            .each("--waive", &wish.waive)
            .each("--supply", wish.supply.keys().map(|task| format!("{task}=FILE")))
            .each("--repeat", &wish.repeat)
            .each("--action", wish.actions.iter().map(|(task, action)| format!("{task}={action}")))
            .args(request.again.then_some("--again"))
            .each("--reason", &request.reason)
    }

    /// The command of a remedy that is not just another flag of the repair.
    pub fn remedy_command(&self, remedy: &Remedy) -> Option<CommandLine> {
        match remedy {
            Remedy::Reconcile { effect } => Some(self.command("effects reconcile").arg(effect).args([
                "--status",
                "applied|not-applied",
                "--reason",
                "TEXT",
            ])),
            Remedy::Compensate { run, task, manual } => {
                let by_hand = manual.then_some(["--manual", "--reason", "TEXT"]).into_iter().flatten();
                Some(self.command("compensate").arg(run).each("--task", [task]).args(by_hand))
            }
            Remedy::RepairInstead { run } => Some(self.command("inspect").arg(run)),
            Remedy::Resume { run } => Some(self.command("resume").arg(run)),
            Remedy::Watch { run } => Some(self.command("open").arg(run)),
            Remedy::Cancel { run } => Some(self.command("cancel").arg(run)),
            Remedy::Kill { effect } => Some(self.command("effects kill").arg(effect)),
            _ => None,
        }
    }
}

impl CommandLine {
    pub fn arg(self, word: impl fmt::Display) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub fn path(self, path: &Path) -> Self {
        self.arg(shown_path(path))
    }

    /// `flag` once for each value.
    pub fn each(self, flag: &str, values: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        self.args(values.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]))
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TextOr::Other([&self.words[..], &self.globals].concat()).fmt(f)
    }
}

/// A path from here, if it lies under this folder. It never looks like a flag.
pub fn shown_path(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    match path.strip_prefix(here).unwrap_or(path).display().to_string() {
        here if here.is_empty() => ".".to_owned(),
        flag if flag.starts_with('-') => format!("./{flag}"),
        shown => shown,
    }
}

/// A remedy in a few words.
pub fn describe_remedy(remedy: &Remedy) -> String {
    match remedy {
        Remedy::AddRoot { task } => format!("run {task} again, as a root"),
        Remedy::DropRoot { name } => format!("leave {name} out of the roots"),
        Remedy::RestartSuccessful => "run it again, though it succeeded".to_owned(),
        Remedy::Waive { task } => format!("reuse {task} all the same"),
        Remedy::Supply { task } => format!("give the result of {task} by hand"),
        Remedy::Repeat { task } => format!("say that {task} is safe to run twice"),
        Remedy::Reconcile { effect } => format!("settle effect {effect}"),
        Remedy::Compensate { task, manual: false, .. } => format!("undo {task} first"),
        Remedy::Compensate { task, manual: true, .. } => format!("undo {task} by hand, and record that"),
        Remedy::RepairInstead { run } => format!("repair run {run} instead"),
        Remedy::Resume { run } => format!("go on with run {run}"),
        Remedy::Watch { run } => format!("watch run {run} to its end"),
        Remedy::Cancel { run } => format!("cancel run {run}"),
        Remedy::Kill { effect } => format!("wait for the command of effect {effect}, or end it"),
        Remedy::Again => "say that this is new work, to be done again".to_owned(),
        Remedy::Rename { task, from } => format!("if it is the same task, give {task} the key `renamedFrom: {from}`"),
        Remedy::PutBack { name } => format!("put {name} back as it was"),
        Remedy::Forget { name } => format!("say that nothing here repeats what {name} has done"),
        Remedy::ProvideFile { path } => format!("put {path} in the workspace, and plan again"),
        Remedy::MoveFile { path } => format!("move {path} away, so that the stored copy is put back"),
    }
}
