//! Everything about a run, as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    ops::{Summary, now},
    run::{Answer, Call, Disposition, Outcome, RunState, RunStatus, Usage, rules::budget},
    workflow::{Digest, TaskIx, output_contract, parts},
};

/// `children` are the runs that follow from this one, each with the tasks that it carried over.
pub fn inspection(state: &RunState, status: RunStatus, children: &[(Summary, RunState)]) -> Value {
    let header = &state.header;
    let id = |task: &TaskIx| &state.plan.tasks[*task].id;
    let revisions = state.revisions.iter().map(|(at, it)| {
        json!({
            "revision": it.number, "at": at.to_string(), "reason": it.patch.reason, "triggerTaskId": it.trigger.as_ref().map(id),
            "outcome": it.outcome, "proposer": it.proposer, "approver": it.approver,
            "addedTasks": it.added.iter().map(|task| &task.id).collect::<Vec<_>>(),
            "supersededTasks": it.superseded.iter().map(id).collect::<Vec<_>>(),
            "retargetedTasks": it.retargeted.iter().map(|(task, agent)| json!({ "taskId": id(task), "assignee": agent })).collect::<Value>(),
        })
    });
    let budgets =
        budget::meters(state, now()).map(|meter| (meter.name, json!({ "used": meter.used, "limit": meter.limit })));
    json!({
        "run": {
            "runId": header.id, "name": state.plan.name, "kind": header.kind, "state": status, "output": state.shown(&state.output),
            "error": state.error, "sourceRunId": header.source, "traceId": header.trace_id, "lineage": header.lineage,
            "childRuns": children.iter().map(|(child, _)| json!({ "runId": child.id, "kind": child.kind, "state": child.status })).collect::<Value>(),
            "file": header.file.display().to_string(), "workflowDigest": Digest::of(&state.plan), "inputs": state.plan.inputs,
            "workingMemory": state.memory, "repairRoots": header.roots, "repeatedTasks": header.repeats,
            "again": header.again, "waivedTasks": header.waived,
            "actor": header.signed.actor, "reason": header.signed.reason, "budgets": budgets.collect::<Value>(),
            "createdAt": header.created_at.to_string(), "endedAt": state.ended_at.map(|at| at.to_string()),
        },
        "planRevisions": revisions.collect::<Value>(),
        "receipt": receipt(state),
        "tasks": state.plan.tasks.iter().map(|(task, _)| task_view(state, task, children)).collect::<Value>(),
    })
}

fn task_view(state: &RunState, task: TaskIx, children: &[(Summary, RunState)]) -> Value {
    let (plan, definition, run) = (&state.plan, &state.plan.tasks[task], state.task(task));
    let (proof, provenance) = (run.success().map(|success| &success.proof), run.provenance.as_deref());
    let carries = |child: &RunState| {
        child
            .plan
            .tasks
            .find(definition.id.as_str())
            .is_some_and(|it| child.task(it).disposition() == Disposition::Reused)
    };
    json!({
        "taskId": definition.id, "title": definition.title, "state": run.status(), "waitingFor": run.wait(),
        "skipCause": run.outcome().and_then(Outcome::skip_cause), "attempt": run.attempt, "disposition": run.disposition(),
        "needs": definition.needs.iter().map(|need| &plan.tasks[*need].id).collect::<Vec<_>>(),
        "parentTaskId": definition.origin.as_ref().map(|origin| &origin.parent), "label": definition.origin.as_ref().map(|origin| &origin.label),
        "assignee": state.assignee(task), "role": definition.role, "metadata": definition.metadata, "usage": run.usage,
        "output": run.output().map(|output| state.shown(output)), "error": run.failure().map(|failure| &failure.message), "failure": run.failure(),
        "addedByRevision": run.added_by, "recoveredByRevision": run.recovered_by, "supersededByRevision": run.superseded_by,
        "patchProblems": run.patch_problems, "recovery": run.ladder, "reason": state.header.reasons.get(&definition.id),
        "definitionFingerprint": Digest::of(&parts(plan, definition, run.assignee.as_deref())),
        "outputContractFingerprint": output_contract(plan, definition, state.assignee(task)).map(|contract| Digest::of(&contract)),
        "inputDigest": proof.map(|it| it.input), "outputDigest": proof.map(|it| it.output), "stateDelta": proof.map(|it| &it.delta),
        "files": proof.map(|it| &it.files), "artifacts": proof.map(|it| &it.artifacts),
        "sourceRunId": provenance.map(|it| &it.run), "sourceAttempt": provenance.map(|it| it.attempt), "provenance": provenance,
        "reusedBy": children.iter().filter(|(_, child)| carries(child)).map(|(child, _)| &child.id).collect::<Vec<_>>(),
        "startedAt": run.started_at.map(|at| at.to_string()), "endedAt": run.ended_at.map(|at| at.to_string()),
    })
}

/// Who did what in this run. Its two indexes refer to the same executions, so usage is counted once.
fn receipt(state: &RunState) -> Value {
    let executed = || state.tasks().filter(|(.., run)| run.attempt > 0 && run.disposition() == Disposition::Executed);
    let mut by_agent = BTreeMap::<&str, (Vec<_>, Usage)>::new();
    for (task, definition, _) in executed() {
        if let Some(agent) = state.assignee(task) {
            by_agent.entry(agent).or_default().0.push(&definition.id);
        }
    }
    // By the call, since a task's delegates and judges are other agents than its assignee.
    for (_, effect) in state.effects() {
        if let (Call::Model(call), Some(Answer::Reply(reply))) = (&effect.request.call, effect.answer()) {
            by_agent.entry(&call.agent).or_default().1 += reply.usage;
        }
    }
    let workers: Vec<_> = by_agent.keys().collect();
    let by_task = executed().filter_map(|(task, definition, run)| {
        Some((
            definition.id.as_str(),
            json!({ "assignee": state.assignee(task)?, "state": run.status(), "usage": run.usage }),
        ))
    });
    json!({
        "rolesExecuted": workers, "workerInstancesExecuted": workers,
        "taskRolesExecuted": executed().filter_map(|(_, task, _)| task.role.as_ref()).collect::<BTreeSet<_>>(),
        "taskResults": by_task.collect::<Value>(),
        "agentResults": by_agent.iter().map(|(agent, (tasks, usage))| (*agent, json!({ "taskIds": tasks, "usage": usage }))).collect::<Value>(),
        "usage": state.spent, "totalTokens": state.spent.usage.total_tokens(),
    })
}
