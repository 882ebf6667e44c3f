//! The command that would do what is about to be done, or what should be done next, ready to be typed.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use derive_more::Display;

use super::repair::{RepairRequest, RepairTarget};
use super::store::{REGISTRY_VARIABLE, Store};
use crate::registry::Location;
use crate::repair::RepairOptions;
use crate::run::{Hint, NextStep, RunId};
use crate::workflow::schema::Data;
use crate::workflow::{TextOr, as_typed};

#[derive(Clone, Debug, Display)]
#[display("{}", TextOr::Other([&words[..], globals].concat()))]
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

    /// A hint in words, with its commands aimed at this ledger and this registry.
    pub fn spell(&self, hint: &Hint) -> String {
        hint.spell(|step| self.command_for(step).to_string())
    }

    pub fn command_for(&self, step: &NextStep) -> CommandLine {
        const REASON: [&str; 2] = ["--reason", "TEXT"];
        let file = |file: &Option<PathBuf>| file.as_deref().map_or("FILE".to_owned(), |file| self.typed_path(file));
        match step {
            NextStep::Run { file: path } => self.command("run").arg(file(path)),
            NextStep::Open { run } => self.command(if run.is_some() { "open" } else { "" }).args(run),
            NextStep::ListRuns => self.command("runs"),
            NextStep::Inspect { run } => self.command("inspect").arg(run),
            NextStep::Resume { run } => self.command("resume").arg(run.as_ref().map_or("RUN", RunId::as_str)),
            NextStep::Cancel { run } => self.command("cancel").arg(run),
            NextStep::Kill { run } => self.command("cancel").arg(run).arg("--kill"),
            NextStep::Retry { run } => self.command("retry").arg(run),
            NextStep::RetryFrom { run, task } => {
                self.command("retry").arg(run).each("--from", [task]).arg("--restart-successful")
            }
            NextStep::Repair { file: path, run } => self.command("repair").arg(file(path)).arg(run),
            NextStep::RepairAcross { file, run } => self.command("repair").path(file).arg(run).args(REASON),
            NextStep::Fork { run } => self.command("fork").arg(run).args(REASON),
            NextStep::Compensate { run, task } => self.command("compensate").arg(run).each("--task", task),
            NextStep::CompensateByHand { run, task } => {
                self.command("compensate").arg(run).each("--task", [task]).arg("--manual").args(REASON)
            }
            NextStep::ListEffects { run } => self.command("effects list").arg(run),
            NextStep::InspectEffect { effect } => self.command("effects inspect").arg(effect),
            NextStep::Settle { run } => self.command("effects settle").arg(run),
            NextStep::KillEffect { effect } => self.command("effects kill").arg(effect),
            NextStep::Probe { effect } => self.command("effects probe").arg(effect),
            NextStep::Reconcile { effect, probed } => {
                self.command("effects reconcile").arg(effect).args(match probed {
                    Some(verdict) => {
                        ["--status", &verdict.to_string(), "--reason", "the probe says so"].map(str::to_owned)
                    }
                    None => ["--status", "applied|not-applied", "--reason", "TEXT"].map(str::to_owned),
                })
            }
            NextStep::Approve { approval } => self.command("approvals approve").arg(approval),
            NextStep::Answer { approval, fields } => self
                .command("approvals approve")
                .arg(approval)
                .each("--input", fields.iter().map(|name| format!("{name}=VALUE"))),
            NextStep::Signal { run, name } => self.command("signal").arg(run).arg(name),
            NextStep::Continue { file: Some(file), run, task } => {
                self.command("repair").arg(self.typed_path(file)).arg(run).each("--continue", [task])
            }
            NextStep::Continue { file: None, run, task } => self.command("retry").arg(run).each("--continue", [task]),
            NextStep::RunSlot { file, slot } => self.command("run").arg(self.typed_path(file)).each("--slot", [slot]),

            NextStep::ListHooks => self.command("hooks list"),
            NextStep::ListApprovals { run } => self.command("approvals list").arg(run),
            NextStep::Reject { approval } => self.command("approvals reject").arg(approval),
            NextStep::Patch { run, task } => self.command("patch").arg(run).arg("FILE").each("--task", task),
            NextStep::ExportArtifacts { run } => self.command("artifacts export").arg(run).arg("DIR"),
            // These two have no use for this ledger.
            NextStep::Init => CommandLine { globals: Vec::new(), ..self.command("init") },
            NextStep::Demo => CommandLine { globals: Vec::new(), ..self.command("demo") },
            NextStep::Help => self.command("help"),
            NextStep::Promote { signature } => self.command("policy promote").arg(signature),
            NextStep::Delete => self.command("gc --run RUN"),
            NextStep::Doctor => self.command("doctor"),
            NextStep::ShowPolicy => self.command("policy show"),
            NextStep::ListEpisodes => self.command("policy episodes"),
            NextStep::ListPolicyVersions => self.command("policy history"),
            NextStep::RollBackPolicy => self.command("policy rollback VERSION").args(REASON),
        }
    }

    /// A registry from the environment gets no flag, which would override it and lose its password.
    fn globals(&self) -> Vec<String> {
        let inherited = env::var(REGISTRY_VARIABLE).ok().and_then(|text| text.parse().ok());
        let registry = (self.chosen_registry() != inherited.as_ref()).then(|| match self.chosen_registry() {
            Some(Location::Folder(path)) => shown_path(path),
            chosen => chosen.map(Location::to_type).unwrap_or_default(),
        });
        let database = self.named_database().map(|path| ["--db".to_owned(), self.typed_path(path)]);
        let registry = registry.map(|registry| ["--registry".to_owned(), registry]);
        database.into_iter().chain(registry).flatten().collect()
    }

    pub fn repair_command(&self, request: &RepairRequest, options: &RepairOptions) -> CommandLine {
        let line = match &request.target {
            RepairTarget::File(file) => self.command("repair").path(file),
            RepairTarget::Stored | RepairTarget::Unchanged(_) => self.command("retry"),
        };
        line.arg(&request.source)
            .each("--from", &options.from)
            .args(options.restart_successful.then_some("--restart-successful"))
            .each("--input", request.inputs.iter().map(|(name, value)| format!("{name}={value}")))
            .vars(&request.vars)
            .each("--waive", &options.waive)
            .each("--supply", options.supply.keys().map(|task| format!("{task}=FILE")))
            .each("--repeat", &options.repeat)
            .each("--keep", &options.keep)
            .each("--continue", &options.continues)
            .each("--unrelated", &options.unrelated)
            .each("--action", options.actions.iter().map(|(task, action)| format!("{task}={action}")))
            .args(request.again.then_some("--again"))
            .each("--reason", &request.reason)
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

    pub fn vars(self, vars: &Data) -> Self {
        self.each("--var", vars.iter().map(|(name, value)| format!("{name}={}", as_typed(value, None))))
    }

    pub fn path(self, path: &Path) -> Self {
        self.arg(shown_path(path))
    }

    /// `flag` once for each value.
    pub fn each(self, flag: &str, values: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        self.args(values.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]))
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

impl From<CommandLine> for Hint {
    fn from(command: CommandLine) -> Self {
        command.to_string().into()
    }
}
