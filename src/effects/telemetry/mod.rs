//! OpenTelemetry traces, derived from a run's events after they are committed.

mod exporter;
mod spans;

use std::env;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::{SpanKind, TraceId};
use opentelemetry_otlp::ExporterBuildError;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, Config, SamplingDecision, SpanProcessor};
use parking_lot::Mutex;

use crate::run::{Recorded, RunState};

/// The longest that a process waits for its last spans to leave. Its run's outcome is committed by then.
const FLUSH: Duration = Duration::from_secs(2);
/// The default of `OTEL_BSP_MAX_QUEUE_SIZE`. The standard one is too small for the burst of a wide fan-out.
const QUEUED_SPANS: usize = 16_384;

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    #[error(
        "omatui does not speak gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and use the collector's HTTP port"
    )]
    Grpc,
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error(transparent)]
    Exporter(#[from] ExporterBuildError),
    #[error(transparent)]
    Client(#[from] reqwest::Error),
}

/// Exports from a thread of its own, and drops spans rather than wait for a collector.
pub struct Telemetry {
    processor: BatchSpanProcessor,
    trouble: Arc<Mutex<Option<String>>>,
}

impl Telemetry {
    /// `None` unless the standard variables name a collector, and their sampler takes this trace.
    pub fn from_env(trace_id: &str) -> Result<Option<Self>, TelemetryError> {
        let value = |name| env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_lowercase());
        let wanted = value("OTEL_SDK_DISABLED").is_none_or(|disabled| disabled != "true")
            && value("OTEL_TRACES_EXPORTER").is_none_or(|exporters| exporters.contains("otlp"));
        let Some(endpoint) = exporter::setting("ENDPOINT").filter(|_| wanted && is_sampled(trace_id)) else {
            return Ok(None);
        };
        let mut batches = BatchConfigBuilder::default();
        if value("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUED_SPANS);
        }
        let mut resource = Resource::builder();
        let named = value("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        if !named && value("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("omatui");
        }
        let exporter = exporter::Exporter::to(&endpoint)?;
        let trouble = Arc::clone(&exporter.trouble);
        let mut processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
        processor.set_resource(&resource.build());
        Ok(Some(Self { processor, trouble }))
    }

    /// `state` has `recorded` applied, and perhaps the later events of the same commit.
    pub fn observe(&mut self, state: &RunState, recorded: &Recorded) {
        spans::ended_by(state, recorded).for_each(|span| self.processor.on_end(span));
    }

    /// Sends the last spans, and says why if any were lost.
    pub fn finish(self) -> Option<String> {
        let flushed = self.processor.shutdown_with_timeout(FLUSH);
        self.trouble.lock().take().or(flushed.err().map(|error| error.to_string()))
    }
}

/// A run is one trace with no parent, so the sampler is asked once.
fn is_sampled(trace_id: &str) -> bool {
    let trace = TraceId::from_hex(trace_id).unwrap_or(TraceId::INVALID);
    let sampled = Config::default().sampler.should_sample(None, trace, "oma.run", &SpanKind::Internal, &[], &[]);
    sampled.decision == SamplingDecision::RecordAndSample
}
