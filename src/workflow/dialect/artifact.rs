//! open-multi-agent's tasks, in a task file or a plan artifact, as omatui's.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::edit::{missing, put, rename, take_as};
use crate::workflow::diagnostic::Diagnostics;
use crate::workflow::document::{Kind, Node};
use crate::workflow::problem::Problem;
use crate::workflow::slugs::Slugs;
use crate::workflow::task::TaskId;
use crate::workflow::template::escape;

/// Takes out what a plan artifact has beside its tasks, and returns its goal.
pub fn header(root: &mut Node, problems: &mut Vec<Problem>) -> Option<Node> {
    if let Some(version) = root.take("version").filter(|version| version.text() != Some("1")) {
        let feature = format!("version {} of plan artifacts", version.text().unwrap_or_default());
        problems.push(Problem::unsupported(&feature, "it reads version 1").at(version.span));
    }
    root.take("goal")
}

pub fn lower_tasks(tasks: &mut [Node], problems: &mut Vec<Problem>) {
    let ids = ids(tasks);
    let mut by_name: HashMap<String, Vec<&str>> = HashMap::new();
    for (task, id) in tasks.iter().zip(&ids) {
        let names: HashSet<String> = ["id", "title"].iter().filter_map(|key| text(task, key)).map(fold).collect();
        for name in names {
            by_name.entry(name).or_default().push(id);
        }
    }
    let titles: Vec<String> = tasks.iter().filter_map(|task| text(task, "title").map(str::to_owned)).collect();
    for (task, id) in tasks.iter_mut().zip(&ids) {
        for need in task.get_mut("dependsOn").map(Node::items_mut).unwrap_or_default() {
            let Some(name) = need.text() else { continue };
            match by_name.get(&fold(name)).map_or(&[][..], Vec::as_slice) {
                [id] => need.kind = Kind::Text((*id).to_owned()),
                [] if problems.len() > Diagnostics::MOST => {}
                [] => problems
                    .push(Problem::unknown("task", name, titles.iter().map(String::as_str)).at(need.span.clone())),
                _ => {
                    let problem = Problem::invalid(format!("several tasks have the title `{name}`"), "retitle one");
                    problems.push(problem.at(need.span.clone()));
                }
            }
        }
        let span = task.get("id").or(task.get("title")).and_then(|name| name.span.clone());
        task.set("id", Node { span, ..id.as_str().into() });
        prompt(task, problems);
        retry(task, problems);
    }
}

fn text<'a>(task: &'a Node, key: &str) -> Option<&'a str> {
    task.get(key)?.text()
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A task keeps its id or its title where that can be an id. The others are made from their titles.
fn ids(tasks: &[Node]) -> Vec<String> {
    let mut slugs = Slugs::default();
    let kept = tasks.iter().map(|task| {
        let mut names = ["id", "title"].into_iter().filter_map(|key| text(task, key));
        names.find(|name| TaskId::is_valid(name) && slugs.reserve(name))
    });
    let kept: Vec<Option<&str>> = kept.collect();
    let ids = tasks.iter().zip(kept).map(|(task, kept)| {
        kept.map_or_else(|| slugs.for_title(text(task, "title").unwrap_or_default()), str::to_owned)
    });
    ids.collect()
}

/// Those files have no templates, so whatever looks like one is text.
fn prompt(task: &mut Node, problems: &mut Vec<Problem>) {
    problems.extend(
        ["title", "description"].into_iter().filter(|key| task.get(key).is_none()).map(|key| missing(key, task)),
    );
    let title = text(task, "title").unwrap_or_default().to_owned();
    if let Some(description) = task.get_mut("description")
        && let Some(text) = description.text()
    {
        description.kind = Kind::Text(escape(&format!("{title}\n\n{text}")));
    }
}

fn retry(task: &mut Node, problems: &mut Vec<Problem>) {
    let retries = take_as::<u16>(task, "maxRetries", problems).unwrap_or(0);
    rename(task, "retryDelayMs", &["retry", "backoffMs"]);
    rename(task, "retryBackoff", &["retry", "backoffFactor"]);
    if retries > 0 {
        put(task, &["retry", "maxAttempts"], json!(u32::from(retries) + 1).into());
        task.default_to(json!({ "retry": { "backoffMs": 1000 } }));
    }
}
