//! Which spans an event ends.
//!
//! Ids come from the ledger, so a run that several processes drive in turn is still one trace. Spans name things and
//! say how they ended; commands, prompts and outputs stay in the ledger.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceState};
use opentelemetry::{Array, InstrumentationScope, KeyValue, SpanId, StringValue, TraceFlags, TraceId, Value};
use opentelemetry_sdk::trace::SpanData;
use serde_json::Value as Json;

use crate::run::{Answer, ApprovalNo, Call, Chore, Effect, EffectNo, Event, Failure, Recorded, RunState, Time};
use crate::workflow::schema::FailureKind;
use crate::workflow::{Digest, TaskIx};

/// A span before it has its place in the trace.
struct PendingSpan {
    name: &'static str,
    /// The task that it is, or is part of. With none, it is the run or part of the run.
    task: Option<TaskIx>,
    /// With none, it takes no time.
    start: Option<Time>,
    attributes: Vec<KeyValue>,
    error: Option<String>,
}

const RUN: &str = "oma.run";
const TASK: &str = "oma.task";

pub fn ended_by(state: &RunState, recorded: &Recorded) -> impl Iterator<Item = SpanData> {
    let spans = [span(state, &recorded.event), denial(&recorded.event)];
    spans.into_iter().flatten().map(|span| span.place(state, recorded))
}

fn span(state: &RunState, event: &Event) -> Option<PendingSpan> {
    let policy =
        |task: &TaskIx, decision| PendingSpan::new("oma.policy", Some(*task)).with("oma.policy.decision", decision);
    Some(match event {
        Event::RunFinished { status, error, .. } => {
            PendingSpan { start: Some(state.header.created_at), error: error.clone(), ..PendingSpan::new(RUN, None) }
                .with("oma.workflow.name", &state.plan.name)
                .with("oma.run.kind", state.header.kind)
                .with("oma.run.status", status)
                .maybe("oma.run.source", state.header.source.as_ref())
        }
        Event::TaskSettled { task, .. } | Event::TaskCarried { task, .. } => task_span(state, *task),
        Event::EffectEnded { effect, .. } | Event::EffectCancelled { effect } => effect_span(state, *effect)?,
        Event::EffectReconciled { effect, reconciliation } => {
            PendingSpan::new("oma.reconciliation", Some(state.effect(*effect)?.request.task))
                .with("oma.effect.id", state.effect_id(*effect))
                .with("oma.effect.verdict", reconciliation.verdict)
                .with("oma.actor", &reconciliation.actor)
        }
        Event::ApprovalDecided { approval, .. } => approval_span(state, *approval)?,
        Event::PlanRevised { revision } => PendingSpan::new("oma.revision", revision.trigger)
            .count("oma.revision.number", revision.number)
            .with("oma.revision.proposer", revision.proposer)
            .count("oma.revision.added", revision.added.len())
            .count("oma.revision.superseded", revision.superseded.len())
            .with("oma.actor", &revision.approver),
        Event::PatchDropped { trigger, problems } => {
            PendingSpan { error: Some(problems.join("; ")), ..PendingSpan::new("oma.revision", Some(*trigger)) }
        }
        Event::RecoveryChosen { task, action, source } => {
            policy(task, "chosen").with("oma.policy.action", action).with("oma.policy.source", source)
        }
        Event::RecoveryValidated { task, episode } if episode.report.passed => policy(task, "verified"),
        Event::RecoveryValidated { task, episode } => {
            PendingSpan { error: Some(episode.report.detail.clone()), ..policy(task, "unverified") }
        }
        Event::RecoveryEscalated { task, reason } => {
            PendingSpan { error: Some(reason.clone()), ..policy(task, "escalated") }
        }
        _ => return None,
    })
}

/// The workflow's `policy` leaves no event of its own when it refuses a task.
fn denial(event: &Event) -> Option<PendingSpan> {
    let Event::TaskSettled { task, outcome } = event else { return None };
    let failure = outcome.failure().filter(|failure| failure.kind == FailureKind::Policy)?;
    Some(PendingSpan::new("oma.policy", Some(*task)).with("oma.policy.decision", "denied").failing(Some(failure)))
}

fn task_span(state: &RunState, ix: TaskIx) -> PendingSpan {
    let (task, run) = (&state.plan.tasks[ix], state.task(ix));
    let mut span = PendingSpan { start: run.started_at, ..PendingSpan::new(TASK, Some(ix)) }
        .with("oma.task.status", run.status())
        .with("oma.task.disposition", run.disposition())
        .count("oma.task.attempt", run.attempt)
        .maybe("oma.task.skip_cause", run.outcome().and_then(|outcome| outcome.skip_cause()))
        .maybe("oma.task.assignee", state.assignee(ix))
        .maybe("oma.task.role", task.role.as_ref())
        .failing(run.failure());
    let metadata = task.metadata.iter().map(|(key, json)| KeyValue::new(format!("oma.task.meta.{key}"), value(json)));
    span.attributes.extend(metadata);
    span
}

fn effect_span(state: &RunState, number: EffectNo) -> Option<PendingSpan> {
    let effect = state.effect(number)?;
    let span = match &effect.request.call {
        Call::Chore(chore) => checkpoint_span(effect, chore)?,
        call => PendingSpan::new("oma.effect", Some(effect.request.task))
            .with("oma.effect.id", state.effect_id(number))
            .with("oma.effect.operation", call.operation())
            .with("oma.effect.safety", effect.request.safety)
            .with("oma.effect.status", effect.status())
            .maybe("oma.effect.queue", call.queue())
            .maybe("gen_ai.tool.name", effect.request.tool.as_ref()),
    };
    let span = match &effect.request.call {
        Call::Model(call) => span
            .with("gen_ai.operation.name", "chat")
            .with("gen_ai.agent.name", &call.agent)
            .with("gen_ai.provider.name", call.provider.kind)
            .with("gen_ai.request.model", &call.model),
        _ if effect.request.tool.is_some() => span.with("gen_ai.operation.name", "execute_tool"),
        _ => span,
    };
    let span = match effect.answer() {
        Some(Answer::Reply(reply)) => span
            .count("gen_ai.usage.input_tokens", reply.usage.input_tokens)
            .count("gen_ai.usage.output_tokens", reply.usage.output_tokens),
        Some(Answer::Exited(exited)) => span.count("process.exit.code", exited.exit_code),
        Some(Answer::Snapshot(snapshot)) => match &snapshot.iteration {
            Ok(iteration) => span.count("oma.checkpoint.iteration", *iteration),
            Err(why) => PendingSpan { error: Some(why.clone()), ..span },
        },
        _ => span,
    };
    Some(PendingSpan { start: effect.started_at, ..span }.failing(effect.failure().as_ref()))
}

fn checkpoint_span(effect: &Effect, chore: &Chore) -> Option<PendingSpan> {
    let (decision, path) = match chore {
        Chore::Snapshot(checkpoint) => ("recorded", &checkpoint.path),
        Chore::Restore { path, .. } => ("restored", path),
        _ => return None,
    };
    let span = PendingSpan::new("oma.checkpoint", Some(effect.request.task));
    Some(span.with("oma.checkpoint.decision", decision).with("oma.checkpoint.path", path))
}

fn approval_span(state: &RunState, number: ApprovalNo) -> Option<PendingSpan> {
    let approval = state.approval(number)?;
    let (ruling, signed) = approval.decision.as_ref()?;
    let span =
        PendingSpan { start: Some(approval.requested_at), ..PendingSpan::new("oma.approval", approval.subject.task()) }
            .with("oma.approval.id", state.approval_id(number))
            .with("oma.approval.kind", approval.subject.kind())
            .with("oma.approval.ruling", ruling)
            .with("oma.actor", &signed.actor);
    Some(span)
}

impl PendingSpan {
    fn new(name: &'static str, task: Option<TaskIx>) -> Self {
        Self { name, task, start: None, attributes: Vec::new(), error: None }
    }

    fn with(self, key: &'static str, text: impl ToString) -> Self {
        self.maybe(key, Some(text))
    }

    fn maybe(mut self, key: &'static str, text: Option<impl ToString>) -> Self {
        self.attributes.extend(text.map(|text| KeyValue::new(key, text.to_string())));
        self
    }

    fn count(mut self, key: &'static str, number: impl TryInto<i64>) -> Self {
        self.attributes.push(KeyValue::new(key, number.try_into().unwrap_or(i64::MAX)));
        self
    }

    fn failing(mut self, failure: Option<&Failure>) -> Self {
        self.error = failure.map(ToString::to_string).or(self.error);
        self.maybe("error.type", failure.map(|failure| failure.kind))
    }

    fn place(self, state: &RunState, recorded: &Recorded) -> SpanData {
        let id = |name: &str, number: u64| {
            SpanId::from_hex(&Digest::of(&(&state.header.id, name, number)).hex()[..16]).unwrap_or(SpanId::INVALID)
        };
        let (run, task) = (id(RUN, 0), self.task.map(|task| id(TASK, task.position() as u64)));
        let (own, parent) = match (self.name, task) {
            (RUN, _) => (run, SpanId::INVALID),
            (TASK, Some(task)) => (task, run),
            (name, task) => (id(name, recorded.seq), task.unwrap_or(run)),
        };
        let trace = TraceId::from_hex(&state.header.trace_id).unwrap_or(TraceId::INVALID);
        let task_id = self.task.map(|task| &state.plan.tasks[task].id);
        let span = self.with("oma.run.id", &state.header.id).maybe("oma.task.id", task_id);
        let moment = |time: Time| SystemTime::UNIX_EPOCH + Duration::from_millis(time.millis_since(Time(0)));
        SpanData {
            span_context: SpanContext::new(trace, own, TraceFlags::SAMPLED, false, TraceState::NONE),
            parent_span_id: parent,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: span.name.into(),
            start_time: moment(span.start.unwrap_or(recorded.at)),
            end_time: moment(recorded.at),
            attributes: span.attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: span.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: InstrumentationScope::builder("omatui")
                .with_version(env!("CARGO_PKG_VERSION"))
                .build(),
        }
    }
}

/// Metadata is a scalar, or a list of scalars of one type.
fn value(json: &Json) -> Value {
    fn all<T>(items: &[Json], read: impl Fn(&Json) -> Option<T>) -> Option<Vec<T>> {
        items.iter().map(read).collect()
    }
    let typed = match json {
        Json::Bool(flag) => Some((*flag).into()),
        Json::Number(number) => number.as_i64().map(Value::I64).or(number.as_f64().map(Value::F64)),
        Json::String(text) => Some(text.clone().into()),
        Json::Array(items) => (all(items, |item| Some(StringValue::from(item.as_str()?.to_owned())))
            .map(Array::String))
        .or_else(|| all(items, Json::as_bool).map(Array::Bool))
        .or_else(|| all(items, Json::as_i64).map(Array::I64))
        .or_else(|| all(items, Json::as_f64).map(Array::F64))
        .map(Value::Array),
        Json::Null | Json::Object(_) => None,
    };
    typed.unwrap_or_else(|| json.to_string().into())
}
