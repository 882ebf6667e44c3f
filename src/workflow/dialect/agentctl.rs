//! agentctl's files: the same schema in an envelope, with other defaults.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::agentctl_templates::{respell, respell_condition, tasks_read};
use super::edit::{each, missing, only, shift};
use crate::workflow::document::{Kind, Node};
use crate::workflow::problem::{Code, Problem};

const API_VERSION: &str = "agentctl.dev/v1";

/// Each action, by the `uses` that names it.
type Actions = HashMap<String, Node>;

pub fn lower(mut root: Node, problems: &mut Vec<Problem>) -> Node {
    check_envelope(&root, problems);
    let mut spec = root.take("spec").unwrap_or_default();
    let mut metadata = root.take("metadata").unwrap_or_default();
    for key in ["name", "description", "labels"] {
        shift(&mut metadata, key, &mut spec, &[key]);
    }
    drop_what_does_nothing(&mut spec);
    spec.default_to(json!({
        "runtime": { "maxConcurrency": 1, "defaultTimeoutSeconds": 120 },
        "scheduling": { "strategy": "round-robin" },
        "policy": {
            "approval": "mutations",
            "writableRoots": [],
            "processAllowlist": [],
            "environmentAllowlist": [],
            "networkAllowlist": [],
            "secretFileRoots": [],
        },
    }));
    at_most(spec.get("runtime").and_then(|runtime| runtime.get("maxConcurrency")), 64, problems);

    let actions = spec.get("actions").map_or(&[][..], Node::entries).iter();
    let actions: Actions = actions.map(|it| (format!("action:{}", it.key), it.value.clone())).collect();
    each(&mut spec, "actions").into_iter().filter_map(|action| action.get_mut("with")).for_each(respell);
    each(&mut spec, "agents").into_iter().filter_map(|agent| agent.get_mut("vars")).for_each(respell);
    for sub in each(&mut spec, "subworkflows") {
        lower_body(sub, &actions, problems);
    }
    lower_body(&mut spec, &actions, problems);
    spec
}

fn check_envelope(root: &Node, problems: &mut Vec<Problem>) {
    only(root, &["apiVersion", "kind", "metadata", "spec"], problems);
    for (key, wanted) in [("apiVersion", API_VERSION), ("kind", "Workflow")] {
        match root.get(key) {
            None => problems.push(missing(key, root)),
            Some(node) if node.text() == Some(wanted) => {}
            Some(node) => {
                let feature = format!("`{key}: {}`", node.text().unwrap_or_default());
                problems
                    .push(Problem::unsupported(&feature, format!("it reads `{key}: {wanted}`")).at(node.span.clone()));
            }
        }
    }
    match root.get("metadata") {
        Some(metadata) => {
            only(metadata, &["name", "description", "labels"], problems);
            problems.extend(metadata.get("name").is_none().then(|| missing("name", metadata)));
        }
        None => problems.push(missing("metadata", root)),
    }
}

/// Settings for agentctl's own display, and keys that are the same when empty as when absent.
fn drop_what_does_nothing(spec: &mut Node) {
    spec.take("output");
    drop_empty(spec, &["outputs", "packs", "packTrust"]);
    for tool in each(spec, "tools") {
        drop_empty(tool, &["secrets", "network"]);
    }
    for action in each(spec, "actions") {
        drop_empty(action, &["capabilities"]);
    }
    for server in each(spec, "mcpServers") {
        server.take("protocolVersion");
    }
}

fn drop_empty(node: &mut Node, keys: &[&str]) {
    node.retain(|entry| {
        let empty = entry.value.items().is_empty() || matches!(&entry.value.kind, Kind::Map(map) if map.is_empty());
        !(empty && keys.contains(&entry.key.as_str()))
    });
}

/// A workflow or a sub-workflow.
fn lower_body(body: &mut Node, actions: &Actions, problems: &mut Vec<Problem>) {
    for key in ["outputs", "vars"] {
        body.get_mut(key).into_iter().for_each(respell);
    }
    let Some(tasks) = body.get_mut("tasks") else { return };
    for task in tasks.items_mut() {
        task.default_to(json!({ "failure": "stop" }));
        lower_step(task, actions);
        if let Some(undo) = task.get_mut("compensate") {
            lower_step(undo, actions);
        }
        if let Some(it) = task.get_mut("vars") {
            respell(it);
        }
        if let Some(it) = task.get_mut("when") {
            respell_condition(it);
        }
        if let Some(it) = task.get_mut("route").and_then(|route| route.get_mut("select")) {
            respell(it);
        }
        if let Some(repeat) = task.get_mut("loop") {
            at_most(repeat.get("maxIterations"), 64, problems);
            if let Some(it) = repeat.get_mut("while") {
                respell_condition(it);
            }
        }
        for key in ["foreach", "matrix"] {
            if let Some(fan_out) = task.get_mut(key).filter(|fan_out| !fan_out.entries().is_empty()) {
                fan_out.default_to(json!({ "maxItems": 32 }));
                at_most(fan_out.get("maxItems"), 256, problems);
            }
        }
    }
    need_what_is_read(tasks.items_mut());
}

fn lower_step(step: &mut Node, actions: &Actions) {
    // agentctl retries neither an exit nor a timeout, and gives a program nothing of `with`.
    let action = step.get("uses").and_then(|uses| actions.get(uses.text()?));
    let [kind, idempotency] = ["kind", "idempotency"].map(|key| action?.get(key)?.text());
    if matches!(kind, Some("builtin.shell.exec" | "extension.process" | "mcp.call")) {
        step.take("retry");
    }
    // It does connect and call once more, where the action says that this is safe.
    if kind == Some("mcp.call") && matches!(idempotency, Some("pure" | "idempotent" | "keyed")) {
        step.set("retry", json!({ "maxAttempts": 2 }));
    }
    if kind == Some("builtin.shell.exec") {
        step.take("with");
    }
    if let Some(it) = step.get_mut("with") {
        respell(it);
    }
}

fn at_most(node: Option<&Node>, most: u64, problems: &mut Vec<Problem>) {
    if let Some(node) = node.filter(|node| node.text().and_then(|text| text.parse::<u64>().ok()) > Some(most)) {
        let hint = "lower it, or write the workflow in omatui's own form, which allows more";
        problems.push(
            Problem::new(Code::LimitExceeded, format!("agentctl allows at most {most} here"), hint)
                .at(node.span.clone()),
        );
    }
}

/// A condition, a router or an undo step may there read any task that has run before it: an ancestor, or one that is
/// written above it. Needing that task changes no order.
fn need_what_is_read(tasks: &mut [Node]) {
    fn needs(task: &Node) -> impl Iterator<Item = &str> {
        task.get("needs").map_or(&[][..], Node::items).iter().filter_map(Node::text)
    }
    let positions = tasks.iter().enumerate().filter_map(|(position, task)| Some((task.get("id")?.text()?, position)));
    let positions: HashMap<&str, usize> = positions.collect();
    let is_ancestor = |name: &str, task: &Node| {
        let (mut seen, mut open) = (HashSet::new(), needs(task).collect::<Vec<_>>());
        while let Some(next) = open.pop().filter(|_| !seen.contains(name)) {
            if seen.insert(next) {
                open.extend(positions.get(next).into_iter().flat_map(|position| needs(&tasks[*position])));
            }
        }
        seen.contains(name)
    };
    let added = tasks.iter().enumerate().map(|(position, task)| {
        let is_above = |name: &str| positions.get(name).is_some_and(|other| *other < position);
        let readers = ["when", "route", "loop", "compensate"].into_iter().filter_map(|key| task.get(key));
        let unlisted = readers.flat_map(tasks_read).filter(|name| needs(task).all(|need| need != name));
        unlisted.filter(|name| is_above(name) || is_ancestor(name, task)).collect::<Vec<_>>()
    });
    let added: Vec<Vec<String>> = added.collect();
    for (task, added) in tasks.iter_mut().zip(added).filter(|(_, added)| !added.is_empty()) {
        let written = task.take("needs").unwrap_or_default();
        let all = written.items().iter().cloned().chain(added.iter().map(|name| Node::from(name.as_str())));
        task.set("needs", Node { kind: Kind::List(all.collect()), span: written.span });
    }
}
