//! The OTLP exporter, as the standard variables describe it.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, SpanData};
use parking_lot::Mutex;
use reqwest::{Certificate, Identity};

use super::TelemetryError;
use crate::effects::http;

const TIMEOUT_MS: u64 = 10_000;

/// Remembers why an export failed, which the SDK would only log.
#[derive(Debug)]
pub struct Exporter {
    inner: SpanExporter,
    pub trouble: Arc<Mutex<Option<String>>>,
}

/// The variable `OTEL_EXPORTER_OTLP_TRACES_name`, or else the one for all signals.
pub fn setting(name: &str) -> Option<String> {
    ["TRACES_", ""]
        .iter()
        .find_map(|signal| env::var(format!("OTEL_EXPORTER_OTLP_{signal}{name}")).ok().filter(|it| !it.is_empty()))
}

impl Exporter {
    pub fn to(endpoint: &str) -> Result<Self, TelemetryError> {
        let protocol = match setting("PROTOCOL").map(|it| it.to_lowercase()).as_deref() {
            Some("grpc") => return Err(TelemetryError::Grpc),
            Some("http/json") => Protocol::HttpJson,
            _ => Protocol::HttpBinary,
        };
        http::tls_provider();
        let millis = setting("TIMEOUT").and_then(|it| it.parse().ok()).unwrap_or(TIMEOUT_MS);
        let mut client = reqwest::blocking::Client::builder().timeout(Duration::from_millis(millis));
        if http::parse_url(endpoint).is_ok_and(|url| http::is_loopback(&url)) {
            client = client.no_proxy();
        }
        if let Some(authorities) = pem("CERTIFICATE")? {
            client = client.tls_certs_only(Certificate::from_pem_bundle(&authorities)?);
        }
        if let Some((certificate, key)) = pem("CLIENT_CERTIFICATE")?.zip(pem("CLIENT_KEY")?) {
            client = client.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
        }
        let inner =
            SpanExporter::builder().with_http().with_protocol(protocol).with_http_client(client.build()?).build()?;
        Ok(Self { inner, trouble: Arc::default() })
    }
}

fn pem(name: &str) -> Result<Option<Vec<u8>>, TelemetryError> {
    setting(name).map(|path| fs::read(&path).map_err(|error| TelemetryError::Unreadable(path, error))).transpose()
}

impl trace::SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.inner.export(batch).await.inspect_err(|error| *self.trouble.lock() = Some(error.to_string()))
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.inner.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}
