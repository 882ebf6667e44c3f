//! The steps `ask`, `wait` and `http`. In each function, `site` is the step that has `uses` and `with`.

use jiff::Timestamp;
use serde_json::Value;

use super::visible::VisibleNames;
use super::{inputs, values};
use crate::workflow::document::TextOr;
use crate::workflow::schema::{AskWith, Data, HttpWith, OutputFormat, Safety, WaitWith};
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{self, OPEN, Piece};
use crate::workflow::work::{AskStep, Command, Http, WaitFor, Work};
/// Others are allowed too, unless they look like a slip for one of these.
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

pub fn ask(with: &Data, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Work> {
    let site = site.key("with");
    let AskWith { message, fields } = site.decode(&with.clone().into())?;
    visible.text(&message, site.key("message"));
    Some(Work::Ask(AskStep { message, fields: inputs::fields(&fields, site.key("fields")) }.into()))
}

pub fn wait(with: &Data, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Work> {
    let site = site.key("with");
    let (key, wait) = match site.decode(&with.clone().into())? {
        WaitWith { seconds: Some(it), until: None, signal: None } => ("seconds", WaitFor::Seconds(it)),
        WaitWith { seconds: None, until: Some(it), signal: None } => ("until", WaitFor::Until(it)),
        WaitWith { seconds: None, until: None, signal: Some(it) } => ("signal", WaitFor::Signal(it)),
        _ => {
            site.invalid(
                "a wait has exactly one of `seconds`, `until` and `signal`",
                "give it one under `with`; `timeoutSeconds` limits it",
            );
            return None;
        }
    };
    visible.text(wait.text(), site.key(key));
    if let (false, Err(problem)) = (wait.text().contains(OPEN), wait.end(Timestamp::UNIX_EPOCH, Some("UTC"))) {
        site.key(key).report(problem);
    }
    Some(Work::Wait(wait))
}

/// The request, with the effect that its method implies. `fallback` is the body of one that gives none.
pub fn http(with: &Data, fallback: Option<Value>, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Command> {
    let site = site.key("with");
    let HttpWith { method, url, query, headers, json, body } = site.decode(&with.clone().into())?;
    visible.data(with, site);
    let has_body = json.is_some() || body.is_some();
    let method = method
        .map_or(if has_body || fallback.is_some() { "POST" } else { "GET" }.to_owned(), |it| it.trim().to_uppercase());
    let only_reads = matches!(method.as_str(), "GET" | "HEAD");
    if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        site.key("method").invalid(
            "`method` is a word such as GET or POST, and no template",
            "write it out, since the step's effect follows from it",
        );
    } else if let Some(meant) = METHODS.iter().find(|it| strsim::damerau_levenshtein(it, &method) == 1) {
        site.key("method").invalid(format!("there is no method {method}"), format!("did you mean {meant}?"));
    } else if json.is_some() && body.is_some() {
        site.key("body").invalid("a request has `json` or `body`, not both", "remove one");
    } else if only_reads && has_body {
        site.key("method").invalid(format!("a {method} request has no body"), "use `query`, or another method");
    }
    check_url(&url, site.key("url"));
    for name in headers.keys().filter(|name| {
        name.is_empty() || !name.bytes().all(|it| it.is_ascii_graphic() && !b"\"(),/:;<=>?@[\\]{}".contains(&it))
    }) {
        site.key("headers")
            .key(name)
            .invalid(format!("`{name}` cannot be the name of a header"), "write each one as `Name: value`");
    }
    let json = json.or(fallback.filter(|_| !has_body && !only_reads));
    Some(Command {
        stdin: body,
        output: Some(OutputFormat::Json),
        http: Some(Http { headers, query, json }.into()),
        ..Command::new(TextOr::Other(vec![method, url]), if only_reads { Safety::None } else { Safety::Once })
    })
}

/// One that begins with an expression can be checked only when it is rendered.
fn check_url(url: &str, site: ProblemSite<'_>) {
    let Some(pieces) = template::pieces(url.trim()).filter(|it| !matches!(it.first(), Some(Piece::Expression(_))))
    else {
        return;
    };
    let mut sample = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => sample.push_str(text),
            Piece::Expression(_) => {
                sample.push(if sample.ends_with(':') || sample.ends_with(|it: char| it.is_ascii_digit()) {
                    '1'
                } else {
                    'x'
                })
            }
        }
    }
    values::url(&sample, site);
}
