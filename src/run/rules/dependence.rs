//! What a task depends on without saying so: the files that its commands name, and the variables that they inherit.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::job::{RenderedWork, invocation, resolve};
use crate::run::facts::{Call, EffectOutcome, Invocation, Reach, Unrelated};
use crate::run::rules::job::agents_invocation;
use crate::run::state::RunState;
use crate::workflow::paths::{from_workspace, is_whole_workspace, plain_part};
use crate::workflow::schema::{Agent, Env, McpServer, OnRunFailure, Program};
use crate::workflow::shell::Named;
use crate::workflow::{Command, Digest, TaskIx, TextOr, ToolKind, Work};

/// The variables that choose where a command acts, whether or not it names them. A final `*` stands for any ending.
const TARGETS: [&str; 24] = [
    "ANSIBLE_INVENTORY",
    "AWS_ACCOUNT_ID",
    "AWS_DEFAULT_PROFILE",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL*",
    "AWS_PROFILE",
    "AWS_REGION",
    "AZURE_SUBSCRIPTION_ID",
    "CLOUDSDK_ACTIVE_CONFIG_NAME",
    "CLOUDSDK_CORE_PROJECT",
    "DATABASE_URL",
    "DOCKER_CONTEXT",
    "DOCKER_HOST",
    "GOOGLE_CLOUD_PROJECT",
    "HELM_KUBECONTEXT",
    "HELM_NAMESPACE",
    "KUBECONFIG",
    "MYSQL_HOST",
    "MYSQL_TCP_PORT",
    "PG*",
    "REDIS_URL",
    "TF_VAR_*",
    "TF_WORKSPACE",
    "VAULT_ADDR",
];
/// Those that differ between cron and a terminal, or from one command to the next.
const INCIDENTAL: [&str; 9] = ["PATH", "PWD", "OLDPWD", "TMPDIR", "TERM", "SHLVL", "_", "SSH_*", "OMATUI_*"];

/// The workspace's files as they are now.
pub trait CurrentFiles {
    /// The [`words`] of the file at `path`, if it is of a script's size.
    fn words_in(&self, path: &str) -> Arc<HashSet<String>>;

    fn is_file(&self, path: &str) -> bool;

    /// What the script at `path` names, if it is run in `cwd`.
    fn named_in_script(&self, path: &str, cwd: Option<&str>) -> Arc<Named>;

    /// For each name that leads to files, a digest of them.
    fn digests(&self, names: &BTreeSet<String>) -> BTreeMap<String, Digest>;
}

fn is_among(list: &[&str], name: &str) -> bool {
    list.iter().any(|it| it.strip_suffix('*').map_or(*it == name, |start| name.starts_with(start)))
}

pub fn is_incidental(variable: &str) -> bool {
    is_among(&INCIDENTAL, variable)
}

/// The paths that a call names. A command on a worker names none here.
pub fn named_by(call: &Call, workspace: &Path) -> Named {
    match call {
        Call::Command(it) if let Some(McpServer { command: Some(program), args, env, .. }) = it.server() => {
            Named::by(&TextOr::Other([program].into_iter().chain(args).cloned().collect()), env, None, workspace)
        }
        Call::Command(it) if it.runs_on.is_none() && !it.is_sent() => {
            Named::by(&it.program, &it.env, it.cwd.as_deref(), workspace)
        }
        Call::File(it) => {
            let path = BTreeSet::from([from_workspace(workspace, &it.path)]);
            if it.operation.writes() {
                Named { written: path, ..Named::default() }
            } else {
                Named { read: path, ..Named::default() }
            }
        }
        _ => Named::default(),
    }
}

/// What the scripts of a command name, and the scripts that those start. A script is read as though it were for a shell,
/// so only what looks like one file or folder is taken from it.
pub fn named_in_scripts(call: &Call, named: &Named, files: &dyn CurrentFiles) -> Named {
    const MOST_SCRIPTS: usize = 32;
    let (mut all, mut unread) = (Named::default(), Vec::from_iter(named.scripts.clone()));
    let Call::Command(command) = call else { return all };
    while let Some(script) = unread.pop().filter(|_| all.scripts.len() < MOST_SCRIPTS) {
        let inner = files.named_in_script(&script, command.cwd.as_deref());
        unread.extend(inner.scripts.iter().filter(|it| all.scripts.insert((*it).clone())).cloned());
        all.read.extend(inner.read.iter().filter(|it| !is_whole_workspace(it) && plain_part(it) == *it).cloned());
    }
    all
}

/// Every path that a run's own calls have named, themselves or through their scripts.
pub fn named_in(state: &RunState, files: &dyn CurrentFiles) -> BTreeSet<String> {
    let mut seen = HashSet::new();
    let calls = state.effects().map(|(_, effect)| &effect.request.call);
    let distinct = calls.filter(|call| matches!(call, Call::File(_) | Call::Command(_)) && seen.insert(call.digest()));
    let of_one = |call| {
        let named = named_by(call, &state.header.workspace);
        named_in_scripts(call, &named, files).read.into_iter().chain(named.read).chain(named.written)
    };
    distinct.flat_map(of_one).collect()
}

/// What an agent's own work has read so far.
pub fn reach(state: &RunState, task: TaskIx) -> Reach {
    let calls = state.effects_of(task).filter(|(_, it)| it.request.part.is_work() && it.was_made());
    let calls = Vec::from_iter(calls.map(|(_, effect)| &effect.request.call));
    Reach {
        paths: calls.iter().flat_map(|call| named_by(call, &state.header.workspace).read).collect(),
        ran_commands: calls.iter().any(|call| matches!(call, Call::Command(_))),
    }
}

/// The files that an agent's file tools have written.
pub fn written_by(state: &RunState, task: TaskIx) -> BTreeSet<String> {
    let applied = state.effects_of(task).filter(|(_, it)| it.outcome() == EffectOutcome::Applied);
    let of_files = applied.map(|(_, effect)| &effect.request.call).filter(|call| matches!(call, Call::File(_)));
    of_files.flat_map(|call| named_by(call, &state.header.workspace).written).collect()
}

/// The commands that a task may run on this machine unasked, rendered if they can be yet.
pub fn commands_of(state: &RunState, task: TaskIx) -> Vec<Call> {
    let (plan, definition, run) = (&*state.plan, &state.plan.tasks[task], state.task(task));
    let as_written = |it: &Command| Invocation { env: plan.env_under(&it.env), ..invocation(plan, it, None) };
    let of_agent = |agent: &Agent, own: &Env| {
        agents_invocation(plan, agent, as_written(&Command { env: own.clone(), ..Command::default() }), own)
    };
    let mut commands = Vec::new();
    if let Work::Command(command) = &definition.work {
        commands.push(match resolve(state, task, if run.turn.is_some() { &run.memory } else { &state.memory }) {
            Ok((RenderedWork::Command(rendered, _), _)) => as_written(&rendered),
            _ => as_written(command),
        });
    }
    if plan.compensation.on_failure == OnRunFailure::Automatic {
        commands.extend(definition.undo.iter().filter_map(|undo| undo.work.command()).map(as_written));
    }
    for agent in plan.agents_of(definition) {
        commands.extend(agent.backend.iter().map(|backend| of_agent(agent, &backend.env)));
        commands.extend(plan.tools_of(agent).filter_map(|tool| match &tool.kind {
            ToolKind::Command(command) => Some(as_written(command)),
            ToolKind::Bash => Some(of_agent(agent, &Env::new())),
            _ => None,
        }));
    }
    commands.into_iter().filter(|it| it.runs_on.is_none()).map(Call::Command).collect()
}

/// Those of `differing` that a call depends on.
pub fn variables_of<'a>(
    call: &Call,
    differing: &'a BTreeSet<String>,
    workspace: &Path,
    files: &dyn CurrentFiles,
) -> BTreeSet<&'a String> {
    let (Call::Command(command), false) = (call, differing.is_empty()) else { return BTreeSet::new() };
    let named = named_by(call, workspace);
    let scripts = &named.scripts | &named_in_scripts(call, &named, files).scripts;
    let own = Arc::new(words(&text_of(&command.program)).map(str::to_owned).collect());
    let texts = Vec::from_iter(scripts.iter().map(|script| files.words_in(script)).chain([own]));
    let is_named = |name: &str| texts.iter().any(|text| words(name).all(|word| text.contains(word)));
    let is_secret = |name: &str| {
        let of_peer = command.peer.iter().flat_map(|peer| peer.envs());
        let mut values = of_peer.chain([command.headers.as_ref().unwrap_or(&command.env)]).flat_map(Env::values);
        values.any(|it| matches!(it, TextOr::Other(secret) if secret.name() == name))
    };
    let is_inherited = |name: &String| {
        !command.is_sent()
            && !is_incidental(name)
            && !command.env.contains_key(name)
            && command.inherit.as_ref().is_none_or(|only| only.contains(name))
    };
    differing
        .iter()
        .filter(|name| is_secret(name) || (is_inherited(name) && (is_among(&TARGETS, name) || is_named(name))))
        .collect()
}

/// All that could be the name of a variable in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|sign: char| !sign.is_alphanumeric() && sign != '_').filter(|word| !word.is_empty())
}

fn text_of(program: &Program) -> String {
    match program {
        TextOr::Text(text) => text.clone(),
        TextOr::Other(words) => words.join(" "),
    }
}

/// What an operator gave with `--unrelated`, and what that has matched so far.
#[derive(Debug, Default)]
pub struct Excuses {
    globs: Vec<(String, Option<globset::GlobMatcher>)>,
    pub matched: Unrelated,
}

impl Excuses {
    pub fn new(globs: &BTreeSet<String>) -> Self {
        let compiled = |glob: &String| {
            let plain = glob.strip_prefix("./").unwrap_or(glob).trim_end_matches('/');
            (glob.clone(), globset::Glob::new(plain).ok().map(|glob| glob.compile_matcher()))
        };
        Self { globs: globs.iter().map(compiled).collect(), matched: Unrelated::new() }
    }

    /// A file outside the workflow's folder also goes by its path without `../`, and a folder covers what it holds.
    pub fn cover(&mut self, name: &str) -> bool {
        let spellings = [name, name.trim_start_matches("../")];
        let found = self.globs.iter().find(|(typed, glob)| {
            let places = spellings.iter().flat_map(|name| Path::new(name).ancestors());
            let is_match =
                |glob: &globset::GlobMatcher| places.filter(|it| *it != "").any(|place| glob.is_match(place));
            typed == name || glob.as_ref().is_some_and(is_match)
        });
        found.map(|(typed, _)| self.matched.entry(typed.clone()).or_default().insert(name.to_owned())).is_some()
    }
}
