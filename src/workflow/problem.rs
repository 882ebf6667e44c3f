//! What is wrong with a file, before it is given a line and a snippet.

use std::ops::Range;

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// Bytes of a source text.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Unreadable,
    Syntax,
    DuplicateKey,
    UnknownKey,
    InvalidValue,
    UnknownReference,
    Cycle,
    InvalidTemplate,
    UnsupportedFeature,
    UnsupportedCapability,
    LimitExceeded,
    MemoryConflict,
    #[serde(rename = "NO_ELIGIBLE_AGENT")]
    NoEligibleAgent,
    #[serde(rename = "ASSIGNEE_REQUIREMENTS_MISMATCH")]
    AssigneeRequirementsMismatch,
    #[serde(rename = "INVALID_ASSIGNEE")]
    InvalidAssignee,
    /// A warning: a number whose spelling is lost when it is read as a number.
    RespelledNumber,
    /// A warning: a key among users' data that nothing reads.
    UnusedKey,
}

impl Code {
    pub fn is_about_requirements(self) -> bool {
        matches!(self, Self::NoEligibleAgent | Self::AssigneeRequirementsMismatch)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{message} ({hint})")]
pub struct Problem {
    pub code: Code,
    pub message: String,
    /// The next step.
    pub hint: String,
    #[serde(skip)]
    pub span: Option<Span>,
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), span: None }
    }

    /// A name that refers to nothing, with the nearest of the `known` names as its hint.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(Code::UnknownReference, format!("there is no {what} `{name}`"), suggest(name, known))
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidValue, message, hint)
    }

    /// A feature of another tool that omatui lacks.
    pub fn unsupported(feature: &str, hint: impl Into<String>) -> Self {
        Self::new(Code::UnsupportedFeature, format!("omatui does not support {feature}"), hint)
    }

    pub fn at(self, span: Option<Span>) -> Self {
        Self { span, ..self }
    }

    pub fn is_error(&self) -> bool {
        !matches!(self.code, Code::RespelledNumber | Code::UnusedKey)
    }
}

/// Past this many candidates, looking for a near miss would cost more than it helps.
const CANDIDATES: usize = 2000;

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let name = fold(name);
    let allowed = (name.len() / 3).clamp(1, 4);
    let distances = known.into_iter().take(CANDIDATES).map(|each| (strsim::osa_distance(&name, &fold(each)), each));
    let (_, best) = distances.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance)?;
    Some(best)
}

/// "did you mean", or else the first few names that would do.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 40;
    let known: Vec<&str> = known.into_iter().take(CANDIDATES).collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if name.contains(',') => format!("write several as a list: `[{name}]`"),
        None if known.is_empty() => "declare it first".to_owned(),
        None if known.len() > SHOWN => format!("use one of: {}, …", known[..SHOWN].join(", ")),
        None => format!("use one of: {}", known.join(", ")),
    }
}
