//! The items that a task lists for its fan-out, and whether an item's earlier result still stands.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::dependence::{CurrentFiles, commands_of, named_by};
use super::scope::TaskScope;
use crate::run::facts::Failure;
use crate::run::state::RunState;
use crate::workflow::paths::from_workspace;
use crate::workflow::schema::FailureKind;
use crate::workflow::template::Reading;
use crate::workflow::{Digest, Item, ItemList, Task, TaskIx, label, limits, spelling, template};

/// The list as the run gives it now, within the limits and budgets on a plan's size.
pub fn items(
    state: &RunState,
    lister: TaskIx,
    listing: &ItemList,
    scope: &TaskScope<'_>,
) -> Result<Vec<Item>, Failure> {
    let values = match Reading::Word.value(&listing.items, scope)? {
        Value::Array(values) => values,
        other => return Err(not_a_list(&other)),
    };
    check_size(state, lister, listing, values.len())?;
    listing.identify(values).map_err(|problem| Failure::new(FailureKind::Validation, problem.to_string()))
}

/// What the task that lists is taken to give. Any change to the list changes it.
pub fn output(items: &[Item]) -> Value {
    let exact = items.iter().map(|item| Digest::of_bytes(spelling::json(&item.value)));
    json!({ "count": items.len(), "digest": Digest::of(&Vec::from_iter(exact)) })
}

fn not_a_list(found: &Value) -> Failure {
    let (kind, hint) = match found {
        _ if found.get("stdout").is_some() => {
            ("all that a command gave", "give that task `output: json`, or write `.output.stdout | lines`")
        }
        Value::Object(_) => ("an object", "name the field that holds the list"),
        Value::String(_) if !spelling::is_number(found) => ("text", "add `| lines` or `| fromjson`"),
        _ => ("one value", "correct `items`, or the task that it reads"),
    };
    let message = format!("`items` must be a list, but is {kind}: `{}` ({hint})", label(found));
    Failure::new(FailureKind::Validation, message)
}

fn check_size(state: &RunState, lister: TaskIx, listing: &ItemList, count: usize) -> Result<(), Failure> {
    let (tasks, budgets) = (&state.plan.tasks, &state.plan.runtime.budgets);
    let new = count.saturating_sub(tasks.listed_by(lister).count());
    let pattern = Vec::from_iter(tasks.iter().skip(lister.position() + 1).take(listing.size).map(|(_, task)| task));
    let copied = serde_json::to_vec(&pattern).map_or(0, |json| json.len()).saturating_mul(new);
    let is_item = |task: &Task| {
        task.patterns.is_none() && task.bindings.names().any(|it| matches!(it, "foreachIndex" | "matrixIndex"))
    };
    let items = budgets.max_expansion_items.map_or(0, |_| tasks.iter().filter(|(_, task)| is_item(task)).count());
    let limits = [
        ("`maxItems`", count, listing.max_items.map(u64::from)),
        ("the budget `maxExpansionItems`", items + new, budgets.max_expansion_items),
        ("the budget `maxTasks`", state.counts.total as usize + new * listing.size, budgets.max_tasks),
        ("the limit on a run's tasks", tasks.len() + new * listing.size, Some(limits::TASKS as u64)),
        ("the limit on the bytes that expansion copies", copied, Some(limits::EXPANDED_BYTES as u64)),
    ];
    let passed = limits
        .into_iter()
        .find_map(|(name, needed, most)| Some((name, needed, most.filter(|it| needed as u64 > *it)?)));
    passed.map_or(Ok(()), |(name, needed, most)| {
        let message = format!("its list has {count} items; {name} is {most}, and they need {needed} (list fewer, or give each more of the work)");
        Err(Failure::new(FailureKind::Limit, message))
    })
}

/// The digests of the files that an item's value names, by itself or as part of a path in the task's command.
pub fn item_files(state: &RunState, task: TaskIx, files: &dyn CurrentFiles) -> BTreeMap<String, Digest> {
    let item = Vec::from_iter(state.plan.tasks.and_calls(task).flat_map(|it| it.item().into_values()));
    let mut texts = BTreeSet::new();
    item.iter()
        .for_each(|value| template::each_text(value, &mut |text| texts.extend((!text.is_empty()).then_some(text))));
    let commands = if texts.is_empty() { Vec::new() } else { commands_of(state, task) };
    let named = commands.iter().flat_map(|call| named_by(call, &state.header.workspace).read);
    let in_paths = named.filter(|path| texts.iter().any(|text| path.contains(text)));
    let paths = texts.iter().map(|text| from_workspace(&state.header.workspace, text)).chain(in_paths);
    files.digests(&paths.filter(|path| files.is_file(path)).collect())
}
