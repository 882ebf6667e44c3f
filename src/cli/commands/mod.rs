//! One function for each command.

mod approvals;
mod artifacts;
mod authoring;
mod drive;
mod effects;
mod follow;
mod inspect;
mod open;
mod policy;
mod repair;
mod run;
mod upkeep;
mod worker;

use super::{
    args::{Command, Meaning},
    context::Context,
    output::Exit,
};
use crate::ops::{Detail, Exactness, Result, Starting, Stopping, Target};

pub fn execute(cx: &Context, command: Option<Command>) -> Result<Exit> {
    let Some(command) = command else { return open::home(cx) };
    match command {
        Command::Open { target } => open::open(cx, &target),
        Command::Demo { dir } => open::demo(cx, dir.as_deref()),
        Command::Init { file } => authoring::init(cx, &file),
        Command::Check(workflow) => run::check(cx, &workflow),
        Command::Graph { workflow, format, expand } => {
            authoring::graph(cx, &workflow, format, if expand { Detail::Expanded } else { Detail::AsWritten })
        }
        Command::Schema => Ok(authoring::schema(cx)),
        Command::Run { workflow, exact, waive, meaning: Meaning { again, reason }, driving } => {
            let exactness = if exact { Exactness::Exact } else { Exactness::AsWritten };
            run::run(cx, &workflow, Starting { team: workflow.team.clone(), exactness, again, reason, waive }, driving)
        }
        Command::Plan { goal, team, write } => run::plan(cx, &goal, &team, write.as_deref()),
        Command::Resume { run, driving } => run::resume(cx, &run, driving),
        Command::Cancel { run, kill, reason } => {
            run::cancel(cx, &run, if kill { Stopping::Kill } else { Stopping::Drain }, reason.as_deref())
        }
        Command::Own { run } => drive::own(cx, &run),
        Command::Runs { limit } => inspect::runs(cx, limit),
        Command::Inspect { run } => inspect::inspect(cx, &run),
        Command::Logs { run, task, follow } => follow::logs(cx, &run, &task, follow.into()),
        Command::Events { run, follow } => follow::events(cx, &run, follow.into()),
        Command::Repair { file, run, repair } => repair::repair(cx, &run, Target::File(file), repair),
        Command::Retry { file, run, repair, failed: _ } => {
            repair::repair(cx, &run, file.map_or(Target::Stored, Target::Unchanged), repair)
        }
        Command::Fork { run, plan: true, .. } => repair::plan_fork(cx, &run),
        Command::Fork { run, reason, driving, .. } => {
            drive::report(cx, cx.store.fork(&cx.store.find_run(&run)?, reason.as_deref())?, driving)
        }
        Command::Replay { run } => drive::outcome(cx, &cx.store.replay(&cx.store.find_run(&run)?)?, None),
        Command::Compensate(args) => repair::compensate(cx, args),
        Command::Effects(command) => effects::execute(cx, command),
        Command::Approvals(command) => approvals::execute(cx, command),
        Command::Patch { run, file, task } => approvals::patch(cx, &run, &file, task.as_deref()),
        Command::Policy(command) => policy::execute(cx, command),
        Command::Artifacts(command) => artifacts::execute(cx, command),
        Command::Gc { runs, older_than, plan: true } => upkeep::plan_gc(cx, &runs, older_than),
        Command::Gc { runs, older_than, .. } => upkeep::gc(cx, &runs, older_than),
        Command::Worker { queue, slots } => worker::worker(cx, &queue, slots),
        Command::Doctor => upkeep::doctor(cx),
        Command::Completions { shell } => Ok(upkeep::completions(cx, shell)),
        Command::Filter => Ok(crate::effects::filter().map_or(Exit::Storage, |()| Exit::Done)),
    }
}
