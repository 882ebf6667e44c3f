//! What `with` holds for the steps `ask`, `wait` and `http`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::command::Env;
use super::form::{Data, section};
use super::input::InputSpec;

section! {
    /// Puts a question to a person. The answer's fields are the task's output.
    pub struct AskWith {
        /// A template.
        pub message: String,
        /// Declared as inputs are.
        #[schemars(with = "BTreeMap<String, InputSpec>")]
        pub fields: Data,
    }

    /// Has one of these three, each of which may be a template.
    pub struct WaitWith {
        #[schemars(extend("type" = ["number", "string"]))]
        pub seconds: Option<String>,
        /// A time such as 2026-03-29T06:00:00Z. With no offset, it is in the run's zone.
        pub until: Option<String>,
        /// The name that `omatui signal` is to be given.
        pub signal: Option<String>,
    }

    pub struct HttpWith {
        /// The default is GET, or POST if there is a body.
        pub method: Option<String>,
        /// A template. What an expression puts in its path or query is percent-encoded.
        pub url: String,
        /// A list gives its name several times, and null leaves it out.
        pub query: Data,
        /// Each is a template or a secret.
        pub headers: Env,
        /// A body to send as JSON.
        pub json: Option<Value>,
        /// A body to send as it is.
        pub body: Option<String>,
    }
}
