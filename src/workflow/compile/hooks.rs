//! Checks a workflow's hooks now, so that a slip in one does not wait for the night on which it is needed.

use std::collections::BTreeMap;

use super::visible::{Names, VisibleNames};
use super::{steps, values};
use crate::workflow::schema::{Data, HookName, HookSpec, HooksSpec, Safety};
use crate::workflow::site::ProblemSite;
use crate::workflow::work::{Command, Hook};

const TIMEOUT_SECONDS: f64 = 60.0;

/// `vars` are the workflow's that hooks may read.
pub fn lower(
    hooks: &HooksSpec,
    vars: &Data,
    of_run: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> BTreeMap<HookName, Hook> {
    let event = Names::Only(vars.keys().map(String::as_str).chain(["event"]).collect());
    let visible = VisibleNames { vars: &event, ..of_run };
    hooks.iter().filter_map(|(name, spec)| Some((name, hook(spec, visible, site.key(&name.to_string()))?))).collect()
}

fn hook(spec: &HookSpec, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Hook> {
    values::timeout(spec.timeout_seconds, site.key("timeoutSeconds"));
    let command = match (&spec.run, spec.uses.as_deref()) {
        (Some(program), None) => {
            values::program(program, visible, site.key("run"));
            values::env(&spec.env, visible, site.key("env"));
            values::plain(spec.cwd.as_deref().unwrap_or_default(), "`cwd`", site.key("cwd"));
            site.misplaced("a command", &[("with", !spec.with.is_empty())], "use `env` to pass values");
            let stdin = Some("${{ vars.event }}\n".to_owned());
            Command {
                env: spec.env.clone(),
                cwd: spec.cwd.clone(),
                stdin,
                ..Command::new(program.clone(), Safety::Idempotent)
            }
        }
        (None, Some("http")) => {
            site.misplaced(
                "an `http` step",
                &[("env", !spec.env.is_empty()), ("cwd", spec.cwd.is_some())],
                "remove it",
            );
            steps::http(&spec.with, Some("${{ vars.event }}".into()), visible, site)?
        }
        _ => {
            site.invalid("a hook is one command or one request", "give it either `run` or `uses: http`");
            return None;
        }
    };
    Some(Hook { command, timeout_seconds: spec.timeout_seconds.unwrap_or(TIMEOUT_SECONDS) })
}
