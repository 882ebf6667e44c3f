//! OpenTelemetry, against a collector on loopback.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::server::{Server, closed_port};
use super::team::{answer, scripted};
use crate::support::{Reply, Sandbox};

fn collector() -> Server {
    Server::answering([ResponseTemplate::new(200)])
}

fn traced(sandbox: &Sandbox, line: &str, url: &str, settings: &[(&str, &str)]) -> Reply {
    let mut command = sandbox.command(line);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    command.envs(settings.iter().copied()).output().unwrap().into()
}

fn spans(collector: &Server) -> Vec<Value> {
    let of = |body: &Value| body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone();
    collector.bodies().iter().flat_map(of).collect()
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    let found = span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key);
    found.and_then(|attribute| attribute["value"].as_object()?.values().next()).unwrap_or(&Value::Null)
}

fn one_agent() -> Sandbox {
    scripted(
        "agents: { writer: { model: m } }
tasks: [{ id: a, prompt: A private prompt., role: drafting, metadata: { supplier: acme, urgent: true } }]",
    )
}

#[test]
fn a_run_is_one_trace_of_run_task_and_effect_with_no_prompt_in_it() {
    let (sandbox, collector) = (one_agent(), collector());
    traced(&sandbox, "run flow.yaml", &collector.url(), &[]).exits(0);
    let spans = spans(&collector);
    let [effect, task, run] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!([&effect["name"], &task["name"], &run["name"]], ["oma.effect", "oma.task", "oma.run"]);
    assert_eq!([&effect["parentSpanId"], &task["parentSpanId"]], [&task["spanId"], &run["spanId"]]);
    let trace = &sandbox.inspect("last")["run"]["traceId"];
    assert!(spans.iter().all(|span| span["traceId"] == *trace && !span.to_string().contains("private prompt")));

    let about = ["oma.task.role", "oma.task.meta.supplier", "oma.task.meta.urgent"].map(|key| attribute(task, key));
    assert_eq!(json!(about), json!(["drafting", "acme", true]));
    assert_eq!(attribute(effect, "gen_ai.request.model"), "m");
}

#[test]
fn every_decision_has_a_span_in_the_one_trace_across_a_pause() {
    let sandbox = Sandbox::with(
        r#"policy: { processAllowlist: [sh] }
tasks:
  - { id: gated, run: 'true', approval: always }
  - id: step
    run: 'test -e tried || { touch tried; exit 1; }; echo "{\"n\": 1}" > state.json'
    checkpoint: { path: state.json, iteration: /n }
  - { id: denied, run: [date] }
recovery:
  actions: { resume: { uses: resume-checkpoint } }
  diagnostics: [{ match: { task: step }, action: resume }]
  mode: repairable
  approval: auto
  replanner: { rules: [{ task: gated, outcome: success, patch: { reason: More., addTasks: [{ key: more, run: 'echo' }] } }] }"#,
    );
    let collector = collector();
    traced(&sandbox, "run flow.yaml", &collector.url(), &[]).exits(3);
    answer(&sandbox, "approve");
    traced(&sandbox, "resume last", &collector.url(), &[]).exits(4);

    let spans = spans(&collector);
    let all = |key: &str| spans.iter().filter_map(|span| attribute(span, key).as_str()).collect::<BTreeSet<_>>();
    assert_eq!(all("oma.policy.decision"), ["chosen", "denied", "escalated", "verified"].into());
    assert_eq!(all("oma.checkpoint.decision"), ["recorded", "restored"].into());
    assert_eq!((all("oma.approval.ruling"), all("oma.revision.proposer").len()), (["approved"].into(), 1));
    let distinct = |key: &str| spans.iter().map(|span| span[key].to_string()).collect::<BTreeSet<_>>().len();
    assert_eq!([distinct("traceId"), distinct("spanId")], [1, spans.len()]);
}

#[test]
fn the_standard_variables_set_the_protocol_the_headers_and_the_service() {
    let collector = collector();
    let settings = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=night"),
        ("OTEL_SERVICE_NAME", "nightly-jobs"),
    ];
    traced(&one_agent(), "run flow.yaml", &collector.url(), &[("OTEL_SDK_DISABLED", "true")]).exits(0);
    assert_eq!(collector.requests().len(), 0);
    traced(&one_agent(), "run flow.yaml", &collector.url(), &settings).exits(0);
    let request = &collector.requests()[0];
    assert_eq!(request.url.path(), "/v1/traces");
    assert_eq!([&request.headers["content-type"], &request.headers["x-team"]], ["application/x-protobuf", "night"]);
    assert!(memchr::memmem::find(&request.body, b"nightly-jobs").is_some());
}

#[test]
fn a_protocol_that_is_not_spoken_is_a_warning() {
    let collector = collector();
    let grpc = [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    traced(&one_agent(), "run flow.yaml", &collector.url(), &grpc).exits(0).says("http/protobuf");
}

#[test]
fn a_dead_or_silent_collector_does_not_hold_up_a_run() {
    let silent = Server::answering([ResponseTemplate::new(200).set_delay(Duration::from_secs(3600))]);
    let patient = [("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"), ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")];
    for url in [closed_port(), silent.url()] {
        traced(&one_agent(), "run flow.yaml", &url, &patient).exits(0);
    }
}

#[test]
fn the_default_protocol_is_protobuf_and_compression_is_as_its_variable_says() {
    let (sandbox, collector) = (one_agent(), collector());
    let settings = [("OTEL_EXPORTER_OTLP_PROTOCOL", ""), ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")];
    traced(&sandbox, "run flow.yaml", &collector.url(), &settings).exits(0);
    let request = &collector.requests()[0];
    assert_eq!(
        [&request.headers["content-type"], &request.headers["content-encoding"]],
        ["application/x-protobuf", "gzip"]
    );
    assert!(request.body.starts_with(&[0x1f, 0x8b]));
}

#[test]
fn the_sampler_decides_about_the_whole_trace_and_a_model_call_names_its_operation() {
    let (sandbox, collector) = (one_agent(), collector());
    let sampled = |sampler, ratio| {
        traced(
            &sandbox,
            "run flow.yaml",
            &collector.url(),
            &[("OTEL_TRACES_SAMPLER", sampler), ("OTEL_TRACES_SAMPLER_ARG", ratio)],
        )
        .exits(0);
        spans(&collector).len()
    };
    assert_eq!(
        [sampled("always_off", ""), sampled("parentbased_traceidratio", "0"), sampled("traceidratio", "1")],
        [0, 0, 3]
    );
    assert_eq!(attribute(&spans(&collector)[0], "gen_ai.operation.name"), "chat");
}

#[test]
fn spans_that_are_lost_and_a_certificate_that_cannot_be_read_are_mentioned() {
    let (sandbox, collector) = (one_agent(), Server::answering([ResponseTemplate::new(401)]));
    traced(&sandbox, "run flow.yaml", &collector.url(), &[]).exits(0).says("some spans were not exported");
    let certificate = [("OTEL_EXPORTER_OTLP_CERTIFICATE", "nowhere.pem")];
    traced(&sandbox, "run flow.yaml", &collector.url(), &certificate).exits(0).says("cannot read nowhere.pem");
}
