//! A loopback HTTP server that follows a script, and remembers what it was sent.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate};

pub struct Server {
    mock: MockServer,
    runtime: Runtime,
}

impl Server {
    pub fn new(respond: impl Respond + 'static) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mock = runtime.block_on(MockServer::builder().start());
        runtime.block_on(Mock::given(any()).respond_with(respond).mount(&mock));
        Self { mock, runtime }
    }

    /// Gives `replies` in turn, and the last one from then on.
    pub fn answering(replies: impl Into<Vec<ResponseTemplate>>) -> Self {
        let (replies, asked) = (replies.into(), AtomicUsize::new(0));
        Self::new(move |_: &Request| replies[asked.fetch_add(1, Ordering::Relaxed).min(replies.len() - 1)].clone())
    }

    pub fn url(&self) -> String {
        self.mock.uri()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.runtime.block_on(self.mock.received_requests()).unwrap()
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests().iter().map(|request| request.body_json().unwrap()).collect()
    }

    /// The latest message of each chat completions request.
    pub fn heard(&self) -> Vec<String> {
        let latest = |body: &Value| Some(body["messages"].as_array()?.last()?["content"].as_str()?.to_owned());
        self.bodies().iter().map(|body| latest(body).unwrap()).collect()
    }
}

/// A loopback port that was bound a moment ago, and is now closed.
pub fn closed_port() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}
