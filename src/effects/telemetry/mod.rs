//! OpenTelemetry traces, derived from a run's events after they are committed.

mod spans;

use std::env;
use std::time::Duration;

use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanProcessor};

use super::http;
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
    #[error(transparent)]
    Exporter(#[from] ExporterBuildError),
    #[error(transparent)]
    Client(#[from] reqwest::Error),
}

/// Exports from a thread of its own, and drops spans rather than wait for a collector. Dropping it flushes.
pub struct Telemetry(BatchSpanProcessor);

impl Telemetry {
    /// `None` unless the standard variables name a collector.
    pub fn from_env() -> Result<Option<Self>, TelemetryError> {
        let value = |name| env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_lowercase());
        let endpoint = value("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(value("OTEL_EXPORTER_OTLP_ENDPOINT"));
        let wanted = endpoint.is_some()
            && value("OTEL_SDK_DISABLED").is_none_or(|disabled| disabled != "true")
            && value("OTEL_TRACES_EXPORTER").is_none_or(|exporters| exporters.contains("otlp"));
        if !wanted {
            return Ok(None);
        }
        if value("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
            .or(value("OTEL_EXPORTER_OTLP_PROTOCOL"))
            .is_some_and(|it| it == "grpc")
        {
            return Err(TelemetryError::Grpc);
        }
        http::tls_provider();
        let mut batches = BatchConfigBuilder::default();
        if value("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUED_SPANS);
        }
        let mut resource = Resource::builder();
        let named = value("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        if !named && value("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("omatui");
        }
        let mut exporter = SpanExporter::builder().with_http();
        if endpoint.and_then(|it| http::parse_url(&it).ok()).is_some_and(|url| http::is_loopback(&url)) {
            exporter = exporter.with_http_client(reqwest::blocking::Client::builder().no_proxy().build()?);
        }
        let mut processor = BatchSpanProcessor::builder(exporter.build()?).with_batch_config(batches.build()).build();
        processor.set_resource(&resource.build());
        Ok(Some(Self(processor)))
    }

    /// `state` has `recorded` applied, and perhaps the later events of the same commit.
    pub fn observe(&mut self, state: &RunState, recorded: &Recorded) {
        spans::ended_by(state, recorded).for_each(|span| self.0.on_end(span));
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(FLUSH);
    }
}
