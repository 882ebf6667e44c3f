//! What the templates at one place in a file may read, and the check that they read nothing else.

use indexmap::IndexSet;
use serde_json::Value;

use crate::workflow::dialect::Dialect;
use crate::workflow::problem::{Code, Problem, nearest};
use crate::workflow::schema::Data;
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{self, OPEN, Piece, Reference, Root};

const OF_A_TASK: [&str; 3] = ["output", "state", "error"];

#[derive(Clone, Debug)]
pub enum Names<'a> {
    /// They are not known until the run.
    Any,
    Only(IndexSet<&'a str>),
}

impl<'a> Names<'a> {
    pub fn of(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self::Only(names.into_iter().map(String::as_str).collect())
    }

    /// An agentctl file need not declare its inputs.
    pub fn into_inputs(self, dialect: Dialect) -> Self {
        if dialect == Dialect::Agentctl { Self::Any } else { self }
    }

    /// The names that there are, if `name` is not one of them.
    pub fn lacking(&self, name: &str) -> Option<impl Iterator<Item = &'a str>> {
        match self {
            Self::Only(names) if !names.contains(name) => Some(names.iter().copied()),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VisibleNames<'a> {
    pub inputs: &'a Names<'a>,
    pub vars: &'a Names<'a>,
    /// The tasks that have surely ended.
    pub needs: &'a Names<'a>,
    /// The tasks that exist.
    pub tasks: &'a Names<'a>,
    /// Whether there is a tool call, whose arguments are `args`.
    pub has_args: bool,
}

impl<'a> VisibleNames<'a> {
    /// For templates that are rendered for whichever task comes to use them.
    pub fn of_any_task(inputs: &'a Names<'a>) -> Self {
        Self { inputs, vars: &Names::Any, needs: &Names::Any, tasks: &Names::Any, has_args: false }
    }

    pub fn text(self, text: &str, site: ProblemSite<'_>) {
        match template::references(text) {
            Ok(references) => {
                for reference in &references {
                    self.reference(reference, site);
                }
            }
            Err(error) => {
                let hint =
                    error.bare_name.and_then(|name| self.path_to(&name)).map(|it| format!("did you mean `{it}`?"));
                site.report(Problem::new(Code::InvalidTemplate, error.message, hint.unwrap_or(error.hint)));
            }
        }
    }

    /// How to write a variable, an input or a task of this name, if there is one.
    fn path_to(self, name: &str) -> Option<String> {
        let roots = [(Root::Vars, self.vars), (Root::Inputs, self.inputs), (Root::Tasks, self.tasks)];
        let (root, _) =
            roots.into_iter().find(|(_, names)| matches!(names, Names::Only(known) if known.contains(name)))?;
        Some(format!("{}.{name}", root.name()))
    }

    /// Text that must be exactly one expression, so that its value keeps its type.
    pub fn expression(self, text: &str, what: &str, site: ProblemSite<'_>) {
        if template::pieces(text).is_none_or(|pieces| matches!(pieces[..], [Piece::Expression(_)])) {
            return self.text(text, site);
        }
        let hint = "put all of it inside one `${{ }}`, as in `${{ inputs.count > 1 and inputs.deploy }}`";
        site.report(Problem::new(Code::InvalidTemplate, format!("{what} must be one whole expression"), hint));
    }

    pub fn value(self, value: &Value, site: ProblemSite<'_>) {
        match value {
            Value::String(text) => self.text(text, site),
            Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| self.value(item, site.item(at))),
            Value::Object(map) => self.data(map, site),
            _ => {}
        }
    }

    pub fn data(self, data: &Data, site: ProblemSite<'_>) {
        for (key, value) in data.iter().filter(|(_, value)| holds_template(value)) {
            self.value(value, site.key(key));
        }
    }

    fn reference(self, reference: &Reference, site: ProblemSite<'_>) {
        if reference.root == Root::Args && !self.has_args {
            let hint = "a tool's command gets its arguments as JSON on standard input; a workflow has `inputs`";
            site.report(Problem::new(Code::UnknownReference, "only a tool's `oncePer` can read `args`", hint));
        }
        let Some(name) = reference.name() else { return };
        let (what, names) = match reference.root {
            Root::Inputs => ("input", self.inputs),
            Root::Vars => ("variable", self.vars),
            Root::Tasks => ("task", self.tasks),
            Root::Run => ("fact of a run named", &Names::Only(["startedAt", "scheduledAt"].into())),
            Root::Memory | Root::Args => return,
        };
        if let Some(known) = names.lacking(name) {
            site.unknown(what, name, known);
        } else if reference.root == Root::Tasks && self.needs.lacking(name).is_some() {
            let message = format!("this reads the task `{name}`, which may not have ended yet");
            site.report(Problem::new(Code::UnknownReference, message, format!("add `{name}` to `needs`")));
        } else if let (Root::Tasks, Some(key)) = (reference.root, reference.keys.get(1))
            && !OF_A_TASK.contains(&key.as_str())
        {
            let near = nearest(key, OF_A_TASK).map_or_else(|| format!("output.{key}"), str::to_owned);
            let message = format!("a task has `output`, `state` and `error`, but no `{key}`");
            site.report(Problem::new(Code::UnknownReference, message, format!("did you mean `tasks.{name}.{near}`?")));
        }
    }
}

pub fn holds_template(value: &Value) -> bool {
    let mut found = false;
    template::each_text(value, &mut |text| found |= text.contains(OPEN));
    found
}
