//! `hooks list`, `retry` and `dismiss`.

use serde_json::{Value, json};

use crate::cli::args::HooksCommand;
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{Result, Undelivered};
use crate::run::NextStep;
use crate::view::{count, describe_failed_hook};

pub fn execute(cx: &CommandContext, command: HooksCommand) -> Result<Exit> {
    match command {
        HooksCommand::List => list(cx),
        HooksCommand::Retry { id } => {
            let all = || Ok(cx.store.failed_hooks(usize::MAX)?.into_iter().rev().map(|it| it.alert.id).collect());
            let ids: Vec<String> = id.map_or_else(all, |id| Result::Ok(vec![id]))?;
            let failures =
                ids.iter().filter_map(|id| cx.store.retry_hook(id).transpose()).collect::<Result<Vec<_>>>()?;
            let delivered = ids.len() - failures.len();
            cx.report("HookRetry", json!({ "delivered": delivered, "failures": failures }), |page| {
                page.line(format_args!("{} delivered.", count(delivered, "event")));
                failures.iter().for_each(|failure| page.line(failure));
                page.next(NextStep::ListHooks);
            })?;
            Ok(if failures.is_empty() { Exit::Done } else { Exit::Failed })
        }
        HooksCommand::Dismiss { id } => {
            cx.store.dismiss_hook(&id)?;
            cx.report("HookDismissal", json!({ "eventId": id }), |page| {
                page.line(format_args!("{id} will not be delivered."));
                page.next(NextStep::ListHooks);
            })
        }
    }
}

fn list(cx: &CommandContext) -> Result<Exit> {
    let failed = cx.store.failed_hooks(usize::MAX)?;
    let view = |Undelivered { alert, tries, due, error }: &Undelivered| {
        json!({
            "eventId": alert.id, "event": alert.occasion, "runId": alert.run, "workflow": alert.plan.name,
            "message": alert.message, "tries": tries, "error": error, "nextTryAt": due.map(|due| due.to_string()),
        })
    };
    cx.report("HookList", json!({ "hooks": failed.iter().map(view).collect::<Value>() }), |page| {
        failed.iter().for_each(|it| page.describe(&describe_failed_hook(it)));
        if failed.is_empty() {
            page.line("Every hook has taken its events.");
            return page.next(NextStep::ListRuns);
        }
        page.next(cx.store.command("hooks retry"));
    })
}
