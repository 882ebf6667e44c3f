//! From a file on disk to a checked workflow.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::compile::{Folders, compile, declarations};
use super::declared::Declared;
use super::diagnostic::{Diagnostics, Position};
use super::dialect::{Dialect, Terms};
use super::document::{Node, Place, Source, Spelled, decode};
use super::inputs::Given;
use super::plan::Plan;
use super::problem::{Code, Problem};
use super::schema::{Data, TaskSpec, WorkflowSpec};
use super::site::{ProblemSite, Problems};
use crate::workflow::schema::InputSpec;

/// The folder of a project that holds its ledger.
pub const OWN_FOLDER: &str = ".omatui";

#[derive(Clone, Debug)]
pub struct Workflow {
    pub plan: Plan,
    /// Absolute.
    pub file: PathBuf,
    /// Absolute: the file's folder, then `policy.workspaceRoot`.
    pub workspace: PathBuf,
    /// The inputs that were given or carried over, rather than left at their defaults.
    pub given: Data,
    /// The variables that were given or carried over.
    pub vars: Data,
    /// The inputs that must be given a value before it can run.
    pub missing: Vec<Problem>,
    /// Whether it is an open-multi-agent plan artifact, which is run exactly as it stands.
    pub exact: bool,
    pub warnings: Diagnostics,
}

impl Workflow {
    /// Refuses one that lacks an input.
    pub fn complete(self) -> Result<Self, Diagnostics> {
        if self.missing.is_empty() { Ok(self) } else { Err(Diagnostics::place(&self.file, "", self.missing)) }
    }
}

pub fn load(path: &Path, given: &Given) -> Result<Workflow, Diagnostics> {
    load_source(Source::read(path)?, given)
}

/// As [`load`], from text. The source's path gives the workspace and the default name.
pub fn load_source(source: Source, given: &Given) -> Result<Workflow, Diagnostics> {
    let mut document = Document::read(source, given.team.as_deref(), Terms::default())?;
    if matches!(document.dialect, Dialect::TaskFile | Dialect::PlanArtifact) && !document.has_agents() {
        document.problems.push(Problem::invalid("this file has no team of agents", "give one with `--team FILE`"));
        return Err(document.source.place(document.problems));
    }
    if document.root.get("tasks").is_none_or(|tasks| tasks.items().is_empty()) && document.problems.is_empty() {
        let hint = "add one under `tasks`, as in `- { id: hello, run: echo hello }`";
        document.problems.push(Problem::invalid("this workflow has no tasks", hint));
    }
    document.compile(given)
}

/// A team for `plan --goal`: open-multi-agent's, or a workflow that has agents and no tasks.
pub fn load_team(path: &Path) -> Result<Workflow, Diagnostics> {
    Document::team(path, Terms::default())?.compile(&Given::default())
}

/// The text of a workflow that has the team of `team` and these tasks.
pub fn with_tasks(team: &Path, tasks: &[TaskSpec]) -> Result<String, Diagnostics> {
    let yaml = serde_yaml::to_string(&team_tree(team, Terms::default())?)
        .and_then(|head| Ok(head + &serde_yaml::to_string(&BTreeMap::from([("tasks", tasks)]))?));
    Ok(yaml.expect("trees and tasks have text for keys, so YAML can hold them"))
}

/// The line on which a task is written. An expanded task is found at the task that it came from.
pub fn line_of(path: &Path, task_id: &str) -> Option<usize> {
    let document = Document::read(Source::read(path).ok()?, None, Terms::default()).ok()?;
    let ids = document.root.get("tasks")?.items().iter().filter_map(|task| task.get("id").or(task.get("key")));
    let covers = |id: &str| task_id.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with("--"));
    let written = ids.filter(|id| id.text().is_some_and(covers)).max_by_key(|id| id.text().map(str::len))?;
    Some(Position::find(&document.source.text, written.span.as_ref()?).line)
}

/// A guess from a file's name and its first bytes, for listing the workflows in a folder.
pub fn looks_like_workflow(path: &Path) -> bool {
    const HEAD_BYTES: u64 = 64 << 10;
    static TASKS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?ms)agentctl\.dev/|(^tasks|"tasks"\s*):.*?[\s{]"?(id|title)"?\s*:"#;
        Regex::new(pattern).expect("it is valid")
    });
    let mut head = Vec::new();
    path.extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
        && path.is_file()
        && File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_ok()
        && TASKS.is_match(&encoding_rs::UTF_8.decode(&head).0)
}

/// A checked team as a tree that can stand in any other file, in any other folder.
fn team_tree(path: &Path, terms: Terms) -> Result<Node, Diagnostics> {
    let document = Document::team(path, terms)?;
    let mut root = document.root.clone();
    let team = document.compile(&Given::default())?;
    for (name, agent) in &team.plan.agents {
        let written = root.get_mut("agents").and_then(|agents| agents.get_mut(name));
        if let Some((written, instructions)) = written.zip(agent.instructions.as_deref()) {
            written.take("instructionsFile");
            written.set("instructions", instructions);
        }
    }
    root.forget_positions();
    Ok(root)
}

/// A file in omatui's own schema, whichever dialect it was written in.
struct Document {
    source: Source,
    file: PathBuf,
    dialect: Dialect,
    root: Node,
    problems: Vec<Problem>,
}

impl Document {
    /// `lent` is what the file that this is the team of asks of it.
    fn read(source: Source, team: Option<&Path>, lent: Terms) -> Result<Self, Diagnostics> {
        let mut problems = Vec::new();
        let mut root = source.tree(&mut problems)?;
        let dialect = Dialect::of(&root);
        if team.is_some() && matches!(dialect, Dialect::Native | Dialect::Agentctl) {
            let message = "`--team` is for open-multi-agent's task files and plan artifacts";
            problems.push(Problem::invalid(message, "leave it out, and declare agents under `agents`"));
        }
        let file = real_path(&source.path);
        let mut terms = dialect.take_terms(&mut root, &file, &mut problems).under(lent);
        let team = team.map(|team| team_tree(team, std::mem::take(&mut terms))).transpose()?;
        let root = dialect.lower(root, &file, terms, team, &mut problems);
        Ok(Self { source, file, dialect, root, problems })
    }

    fn team(path: &Path, terms: Terms) -> Result<Self, Diagnostics> {
        let mut document = Self::read(Source::read(path)?, None, terms)?;
        document.root.take("tasks");
        if !document.has_agents() {
            document.problems.push(Problem::invalid("this team has no agents", "declare them under `agents`"));
        }
        Ok(document)
    }

    fn has_agents(&self) -> bool {
        self.root.get("agents").is_some_and(|agents| !agents.entries().is_empty())
    }

    fn compile(self, given: &Given) -> Result<Workflow, Diagnostics> {
        let Self { source, file, dialect, root, mut problems } = self;
        let spelled = if dialect == Dialect::Agentctl { Spelled::None } else { Spelled::InData };
        let Some(mut spec) = decode::<WorkflowSpec>(&root, spelled, &mut problems) else {
            return Err(source.place(without_echoes(problems)));
        };

        if spec.name.is_empty() {
            spec.name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        let report = Problems::after(problems);
        let site = report.at(Place::of(&root));
        let declared = match dialect {
            Dialect::Native => declarations(&mut spec.inputs, site.key("inputs")),
            _ => Declared::new(),
        };
        let given_vars = &given.vars;
        let given = values_of(given, &spec, &declared, dialect, site);
        let missing = unset(&declared, &given).map(|(name, input)| input.missing("input", name)).collect();
        spec.inputs.extend(given.clone());
        let of_file = file.parent().unwrap_or(&file);
        let mut workspace = of_file.to_owned();
        if let Some(written) = &spec.policy.workspace_root {
            workspace =
                workspace.join(written).canonicalize().ok().filter(|folder| folder.is_dir()).unwrap_or_else(|| {
                    let hint = "create it, or correct the path, which starts from the workflow file's folder";
                    site.key("policy").key("workspaceRoot").invalid(format!("there is no folder `{written}`"), hint);
                    workspace
                });
        }
        let plan =
            Plan { declared, ..compile(spec, dialect, Folders { of_file, workspace: &workspace }, given_vars, site) };
        let warnings = source.place(without_echoes(report.into_problems()));
        if warnings.errors().next().is_some() {
            return Err(warnings);
        }
        Ok(Workflow {
            plan,
            file,
            workspace,
            given,
            vars: given_vars.clone(),
            missing,
            exact: dialect == Dialect::PlanArtifact,
            warnings,
        })
    }
}

/// What rests on a refused feature looks wrong too, so each such feature is reported once, and nothing else is.
fn without_echoes(mut problems: Vec<Problem>) -> Vec<Problem> {
    if problems.iter().any(|problem| problem.code == Code::UnsupportedFeature) {
        let mut advice = HashSet::new();
        problems.retain(|problem| problem.code == Code::UnsupportedFeature && advice.insert(problem.hint.clone()));
    }
    problems
}

/// The values that a run is given. Those of the schedule are checked whether or not this run is for a slot.
fn values_of(given: &Given, spec: &WorkflowSpec, declared: &Declared, dialect: Dialect, site: ProblemSite<'_>) -> Data {
    let resolve = |given: &Given, site: ProblemSite<'_>| {
        let mut problems = Vec::new();
        let values = given.resolve(&spec.inputs, declared, dialect, &mut problems);
        problems.into_iter().for_each(|problem| site.report(problem));
        values
    };
    let mut values = Data::new();
    if let Some(schedule) = &spec.schedule {
        let site = site.key("schedule");
        for (name, _) in unset(declared, &schedule.inputs) {
            site.invalid(
                format!("the schedule has no value for the input `{name}`"),
                "give it one under `schedule.inputs`",
            );
        }
        let scheduled = resolve(&Given { values: schedule.inputs.clone(), ..Given::default() }, site.key("inputs"));
        values.extend(scheduled.into_iter().filter(|_| given.is_scheduled));
    }
    values.extend(resolve(given, site.nowhere()));
    values
}

fn unset<'a>(declared: &'a Declared, given: &Data) -> impl Iterator<Item = (&'a String, &'a InputSpec)> {
    declared.iter().filter(|(name, input)| !given.contains_key(*name) && input.fallback().is_none())
}

/// The path with its folder resolved. The file itself may be a link, or may not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
    resolved.unwrap_or(path)
}
