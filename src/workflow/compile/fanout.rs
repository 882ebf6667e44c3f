//! The children that `foreach`, `matrix` and `loop` ask for: their variables, their ids and their labels.

use serde_json::{Value, json};

use super::visible::{Names, VisibleNames, holds_template};
use crate::workflow::digest::Digest;
use crate::workflow::document::TextOr;
use crate::workflow::item::{Item, OneRoot, label};
use crate::workflow::listing::ItemList;
use crate::workflow::problem::{Code, Problem};
use crate::workflow::schema::{Condition, Data, Foreach, Matrix, TaskSpec};
use crate::workflow::site::ProblemSite;
use crate::workflow::task::{Task, TaskId};
use crate::workflow::template::{Reading, Root};
use crate::workflow::{limits, template};

/// What sets one child apart from its siblings.
pub struct Child {
    /// Variables that are data.
    data: Data,
    /// Variables that the file spells out, and that may so hold templates.
    written: Data,
    pub label: String,
    /// Of its item alone, wherever that stands in the list.
    pub item: Digest,
}

impl Child {
    pub fn id(&self, parent: &TaskId, index: usize) -> TaskId {
        let all: Data = self.data.clone().into_iter().chain(self.written.clone()).collect();
        TaskId::from(&format!("{parent}--{index:04}-{}", Digest::of(&all).short()))
    }

    pub fn bind(self, task: &mut Task) {
        let mut bindings = self.data;
        for (name, value) in self.written {
            if holds_template(&value) { &mut task.vars } else { &mut bindings }.insert(name, value);
        }
        task.bindings = bindings.into();
    }

    /// The item of a pattern, which has no value.
    pub fn pattern() -> Self {
        Self {
            data: one("foreachIndex", Value::Null),
            written: Data::new(),
            label: "each item".to_owned(),
            item: Digest::of_bytes(""),
        }
    }

    pub fn first_iteration(initial: &Value) -> Self {
        Self::numbered(0, initial.clone())
    }

    /// The run supplies the previous output. It is named here only because the id depends on it.
    pub fn iteration(index: usize, previous: &TaskId) -> Self {
        Self::numbered(index, format!("${{{{ tasks.{previous}.output }}}}").into())
    }

    fn numbered(index: usize, previous: Value) -> Self {
        let (data, written) = (one("loopIndex", json!(index)), one("loopPrevious", previous));
        Self { data, written, label: format!("#{index}"), item: Digest::of(&index) }
    }
}

fn one(name: &str, value: Value) -> Data {
    Data::from_iter([(name.to_owned(), value)])
}

/// Reports ways of expanding that exclude one another.
pub fn check(spec: &TaskSpec, site: ProblemSite<'_>) {
    let expands =
        [("foreach", spec.foreach.is_some()), ("matrix", spec.matrix.is_some()), ("loop", spec.repeat.is_some())];
    if spec.route.is_some() {
        site.misplaced("a router", &expands, "expand its destinations instead");
    } else if spec.repeat.is_some() {
        let keys = [expands[0], expands[1], ("when", spec.when.is_some()), ("trigger", spec.trigger.is_some())];
        site.misplaced("a loop", &keys, "put the loop in a sub-workflow, and set this on its call");
    } else if spec.foreach.is_some() {
        site.misplaced("a task with `foreach`", &expands[1..2], "make the items one more axis of the matrix");
    }
}

pub enum Items {
    Known(Vec<Child>),
    /// Only the run can know them. The caller fills in the listing's `size` and `sources`.
    Listed(ItemList),
}

/// `inputs` is absent inside a sub-workflow, whose inputs only the run knows.
pub fn foreach(
    foreach: &Foreach,
    inputs: Option<&Data>,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<Items> {
    let name = foreach.variable();
    if !TaskId::is_valid(name) || name == "foreachIndex" {
        site.key("as").invalid(format!("`{name}` cannot name the item"), "write a word such as `file`");
    }
    let (key, site_of_items) =
        (foreach.key.as_deref().map(|key| key_template(key, name, site.key("key"))), site.key("items"));
    let listed = |items: Value| {
        let (name, key, max_items) = (name.to_owned(), key.clone(), foreach.max_items);
        Some(Items::Listed(ItemList { items, name, key, max_items, size: 0, sources: Vec::new() }))
    };
    let (items, written) = match &foreach.items {
        Value::String(text) if holds_template(&foreach.items) => {
            let reads_only_inputs = template::references(text).iter().flatten().all(|read| read.root == Root::Inputs);
            let Some(inputs) = inputs.filter(|_| reads_only_inputs) else {
                visible.expression(text.trim(), "`items`", site_of_items);
                return listed(text.trim().into());
            };
            (computed(text, inputs, visible, site_of_items)?, false)
        }
        Value::String(text) if text.starts_with("tasks.") && text.contains(".output") => {
            site_of_items.invalid("this is one item of text, not a list", format!("write `${{{{ {text} }}}}`"));
            return None;
        }
        Value::Array(items) => (items.clone(), true),
        Value::Null | Value::Object(_) => {
            site_of_items.invalid("`items` must be a list", "write a list, or one `${{ }}` that gives a list");
            return None;
        }
        single => (vec![single.clone()], true),
    };
    if written {
        visible.value(&foreach.items, site_of_items);
    }
    if written && key.is_some() && holds_template(&foreach.items) {
        return listed(items.into());
    }
    within(items.len(), foreach.max_items, site)?;
    let items = match &key {
        Some(key) => Item::all(items, name, Some(key)).map_err(|problem| site.key("key").report(problem)).ok()?,
        None => items.into_iter().map(|value| Item { value, key: None }).collect(),
    };
    let children = items.into_iter().enumerate().map(|(index, item)| {
        let data = one("foreachIndex", json!(index));
        let mut child = Child { data, written: Data::new(), label: item.label(), item: item.digest() };
        if written { &mut child.written } else { &mut child.data }.insert(name.to_owned(), item.value);
        child
    });
    Some(Items::Known(children.collect()))
}

/// A key may be a bare expression. It reads nothing but its item, so that the item is known by it in any run.
fn key_template(key: &str, name: &str, site: ProblemSite<'_>) -> String {
    let template = Condition::from(&TextOr::Text(key.to_owned())).template;
    let is_of_item = |read: &template::Reference| read.root == Root::Vars && read.name() == Some(name);
    match template::references(&template) {
        Ok(read) if !read.is_empty() && read.iter().all(is_of_item) => {}
        Err(error) if error.bare_name.is_none() => {
            site.report(Problem::new(Code::InvalidTemplate, error.message, error.hint))
        }
        _ => site.invalid("`key` reads its item, and nothing else", format!("write one such as `vars.{name}.id`")),
    }
    template
}

fn computed(text: &str, inputs: &Data, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Vec<Value>> {
    VisibleNames { inputs: &Names::Any, ..visible }.expression(text.trim(), "`items`", site);
    match Reading::Exact.value(&text.trim().into(), &OneRoot(Root::Inputs, inputs)) {
        Ok(Value::Array(items)) => return Some(items),
        Ok(other) => site.invalid(
            format!("`items` must be a list, not `{}`", label(&other)),
            r#"give one as JSON, as in `["a", "b"]`"#,
        ),
        Err(error) => site.report(Problem::new(Code::InvalidTemplate, error.message, error.hint)),
    }
    None
}

/// Axes are sorted by name, and the last varies fastest.
pub fn matrix<'a>(
    matrix: &'a Matrix,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<impl ExactSizeIterator<Item = Child> + use<'a>> {
    if matrix.axes.is_empty() {
        site.invalid("this matrix has no `axes`", "add one, as in `axes: { os: [linux, macos] }`");
        return None;
    }
    for (name, values) in &matrix.axes {
        values.iter().enumerate().for_each(|(at, value)| visible.value(value, site.key("axes").key(name).item(at)));
    }
    let count = matrix.axes.values().fold(1usize, |count, values| count.saturating_mul(values.len()));
    within(count, matrix.max_items, site)?;
    Some((0..count).map(|index| {
        let mut rest = index;
        let point = matrix.axes.iter().rev().map(|(name, values)| {
            let value = values[rest % values.len()].clone();
            rest /= values.len();
            (name.clone(), value)
        });
        let point: Data = point.collect();
        let label = point.values().map(label).collect::<Vec<_>>().join(", ");
        let item = Digest::of(&point);
        Child { data: one("matrixIndex", json!(index)), written: one("matrix", point.into()), label, item }
    }))
}

fn within(count: usize, max_items: Option<u32>, site: ProblemSite<'_>) -> Option<()> {
    match max_items {
        Some(most) if count > most as usize => {
            site.past_limit(format!("this has {count} items, and `maxItems` is {most}"), "raise `maxItems`");
        }
        _ if count > limits::TASKS => site.report(too_many_tasks()),
        _ => return Some(()),
    }
    None
}

pub fn too_many_tasks() -> Problem {
    let message = format!("a workflow may have {} tasks once it is expanded", limits::TASKS);
    Problem::new(Code::LimitExceeded, message, "give each task more of the work, or split the workflow")
}
