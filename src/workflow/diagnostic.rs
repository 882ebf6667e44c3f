//! Problems placed in their file: a line, a snippet and a hint each.

use std::path::Path;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use derive_more::Display;
use regex::{Captures, Regex};
use serde::Serialize;

use super::problem::{Code, Problem, Span};

/// Characters shown on each side of a problem, for files that are one long line.
const CONTEXT_CHARS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub hint: String,
    pub file: String,
    #[serde(flatten)]
    pub position: Option<Position>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// The line that holds the problem.
    pub snippet: String,
    #[serde(skip)]
    marked: Span,
}

impl Position {
    pub fn find(text: &str, span: &Span) -> Self {
        let start = text.floor_char_boundary(span.start);
        let (before, after) = text.split_at(start);
        let head = before.rsplit('\n').next().unwrap_or_default();
        let tail = after.lines().next().unwrap_or_default();
        let shown_head = &head[head.floor_char_boundary(head.len().saturating_sub(CONTEXT_CHARS))..];
        let shown_tail = &tail[..tail.floor_char_boundary(CONTEXT_CHARS)];
        Self {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: head.chars().count() + 1,
            snippet: format!("{shown_head}{shown_tail}"),
            marked: shown_head.len()..shown_head.len() + shown_tail.floor_char_boundary(span.len().max(1)),
        }
    }
}

impl Diagnostic {
    fn group(&self) -> Group<'_> {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let code = serde_json::to_value(self.code).ok().and_then(|code| code.as_str().map(str::to_owned));
        let group = Group::with_title(level.primary_title(&self.message).id(code.unwrap_or_default()));
        let group = match &self.position {
            Some(at) => group.element(
                Snippet::source(&at.snippet)
                    .line_start(at.line)
                    .path(&self.file)
                    .annotation(AnnotationKind::Primary.span(at.marked.clone())),
            ),
            None => group.element(annotate_snippets::Origin::path(&self.file)),
        };
        group.element(Level::HELP.message(&self.hint))
    }
}

/// `text` with stars over any key that was written into it, byte for byte, so that no snippet shows one.
fn masked(text: &str) -> String {
    static WRITTEN_KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"((?i-u:api_?key|credential)["']?\s*:\s*["']?)([^\s"'{,}]+)([\s"',}]|$)"#).expect("it is valid")
    });
    static BAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(credentials["']?\s*:\s*\{)((?:"(?:[^"\\]|\\.)*"|[^}])*)"#).expect("it is valid")
    });
    let starred = |text: &str| {
        String::from_iter(text.bytes().map(|it| if it.is_ascii_whitespace() { char::from(it) } else { '*' }))
    };
    let text = BAG.replace_all(text, |found: &Captures<'_>| format!("{}{}", &found[1], starred(&found[2])));
    let text = WRITTEN_KEY.replace_all(&text, |found: &Captures<'_>| {
        let is_next_key = found[2].ends_with(':');
        let value = if is_next_key { found[2].to_owned() } else { "*".repeat(found[2].len()) };
        format!("{}{value}{}", &found[1], &found[3])
    });
    text.into_owned()
}

/// Everything that is wrong with a file, in the order of its lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Display)]
#[display("{}", self.render(&Renderer::plain()))]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Past this many, a reader wants to fix the first ones and look again.
    pub(super) const MOST: usize = 200;

    pub fn place(file: &Path, text: &str, mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| (!problem.is_error(), problem.span.as_ref().map(|span| span.start)));
        problems.dedup();
        let text = &masked(text);
        let placed = problems.into_iter().take(Self::MOST).map(|problem| Diagnostic {
            code: problem.code,
            severity: if problem.is_error() { Severity::Error } else { Severity::Warning },
            position: problem.span.map(|span| Position::find(text, &span)),
            message: problem.message,
            hint: problem.hint,
            file: file.display().to_string(),
        });
        Self(placed.collect())
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// The report with colours, for a terminal.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let reports: Vec<String> = self.0.iter().map(|diagnostic| renderer.render(&[diagnostic.group()])).collect();
        reports.join("\n\n")
    }
}

impl std::error::Error for Diagnostics {}
