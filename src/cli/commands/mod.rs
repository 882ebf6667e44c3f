//! One function for each command.

mod approvals;
mod artifacts;
mod authoring;
mod drive;
mod each;
mod effects;
mod follow;
mod help;
mod hooks;
mod inspect;
mod look_back;
mod open;
mod policy;
mod repair;
mod run;
mod schedule;
mod settle;
mod upkeep;

use super::args::{AgainArgs, Verb};
use super::output::{CommandContext, Exit};
use crate::cli::views::run::Rows;
use crate::ops::{self, Detail, Exactness, RepairTarget, Result, Starting, Stopping};
use crate::workflow::json_schema;

pub fn execute(cx: &CommandContext, command: Option<Verb>) -> Result<Exit> {
    let Some(command) = command else { return open::home(cx) };
    match command {
        Verb::Open { target } => open::open(cx, &target),
        Verb::Demo { dir } => open::demo(cx, dir.as_deref()),
        Verb::Init { file } => authoring::init(cx, &file),
        Verb::Check(workflow) => run::check(cx, &workflow),
        Verb::Graph { workflow, format, expand } => {
            authoring::graph(cx, &workflow, format, if expand { Detail::Expanded } else { Detail::AsWritten })
        }
        Verb::Schema => cx.report("Schema", json_schema(), |page| page.line(format_args!("{:#}", json_schema()))),
        Verb::Run { workflow, exact, waive, slot, meaning: AgainArgs { again, reason }, driving } => {
            let exactness = if exact { Exactness::Exact } else { Exactness::AsWritten };
            let starting = Starting { team: workflow.team.clone(), exactness, again, reason, waive, slot: None };
            run::run(cx, &workflow, starting, slot.as_deref(), driving)
        }
        Verb::Scheduler { files, once } => schedule::scheduler(cx, files, once),
        Verb::Schedules { file, from, count } => schedule::schedules(cx, &file, from.as_deref(), count.into()),
        Verb::Signal { run, name, inputs, reason, driving } => {
            approvals::signal(cx, &run, &name, inputs, reason.as_deref(), driving)
        }
        Verb::Hooks(command) => hooks::execute(cx, command),
        Verb::Plan { goal, team, write } => run::plan(cx, &goal, &team, write.as_deref()),
        Verb::Resume { run, changes, driving } => run::resume(cx, &run, &changes, driving),
        Verb::Cancel { run, kill, reason } => {
            run::cancel(cx, &run, if kill { Stopping::Kill } else { Stopping::Drain }, reason.as_deref())
        }
        Verb::Own { run } => drive::own(cx, &run),
        Verb::Runs(args) => look_back::runs(cx, args),
        Verb::Diff { before, after } => look_back::diff(cx, &before, after.as_deref()),
        Verb::Note { run, text, task } => look_back::note(cx, &run, task.as_deref(), &text),
        Verb::Report { run } => look_back::report(cx, &run),
        Verb::Inspect { run, all } => inspect::inspect(cx, &run, Rows::all_if(all)),
        Verb::Logs { run, task, follow } => follow::logs(cx, &run, &task, follow),
        Verb::Events { run, follow } => follow::events(cx, &run, follow),
        Verb::Repair { file, run, repair } => repair::repair(cx, &run, RepairTarget::File(file), repair),
        Verb::Retry { file, run, repair, failed: _ } => {
            repair::repair(cx, &run, file.map_or(RepairTarget::Stored, RepairTarget::Unchanged), repair)
        }
        Verb::Fork { run, plan: true, .. } => repair::plan_fork(cx, &run),
        Verb::Fork { run, reason, driving, .. } => {
            drive::report(cx, cx.store.fork(&cx.store.find_run(&run)?, reason.as_deref())?, driving)
        }
        Verb::Replay { run } => drive::outcome(cx, &cx.store.replay(&cx.store.find_run(&run)?)?, None, Rows::Folded),
        Verb::Compensate(args) => repair::compensate(cx, args),
        Verb::Effects(command) => effects::execute(cx, command),
        Verb::Approvals(command) => approvals::execute(cx, command),
        Verb::Patch { run, file, task } => approvals::patch(cx, &run, &file, task.as_deref()),
        Verb::Policy(command) => policy::execute(cx, command),
        Verb::Artifacts(command) => artifacts::execute(cx, command),
        Verb::Gc { runs, older_than, plan } => cx.store.with_reserve(|| upkeep::gc(cx, &runs, older_than, plan)),
        Verb::Backup { dir } => upkeep::backup(cx, &dir),
        Verb::Worker { queue, slots } => {
            let out = cx.out;
            ops::work(&queue, slots, move |line| out.note(line)).map(|()| Exit::Done)
        }
        Verb::Doctor => upkeep::doctor(cx),
        Verb::Completions { shell } => help::completions(cx, shell),
        Verb::Man { dir } => help::man(cx, dir.as_deref()),
        Verb::KeepLogs => Ok(crate::effects::keep_logs().map_or(Exit::Storage, |()| Exit::Done)),
    }
}
