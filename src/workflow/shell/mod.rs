//! What runs a shell string, and what its text is made into before that.

mod names;
mod pipelines;

use brush_parser::{ParserOptions, Token};
use serde::{Deserialize, Serialize};

pub use self::names::{Named, first_script};
pub use self::pipelines::{STAGE_NOTE, for_bash};
use super::document::TextOr;
use super::schema::Program;

/// The parser backtracks, so its time and its stack grow fast with the depth of brackets.
const DEEPEST: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shell {
    /// bash where it is installed, and otherwise `sh`.
    #[default]
    Default,
    Sh,
    Bash,
    /// A program and its first arguments. The string is its last.
    Other(Vec<String>),
}

/// How one shell string is run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interpreter<'a> {
    Default,
    /// With no words, it is the system's own.
    Sh(Vec<&'a str>),
    Bash(Vec<&'a str>),
    /// It takes the string as an argument.
    Inline(Vec<&'a str>),
    /// It takes the path of a file that holds the string.
    OfFile(Vec<&'a str>),
}

impl Shell {
    /// `None` if `shell:` cannot be that.
    pub fn written(shell: &Program) -> Option<Self> {
        match shell {
            TextOr::Text(name) if name == "sh" => Some(Self::Sh),
            TextOr::Text(name) if name == "bash" => Some(Self::Bash),
            TextOr::Other(words) if words.first().is_some_and(|it| !it.is_empty()) => Some(Self::Other(words.clone())),
            _ => None,
        }
    }

    pub fn is_built_in(&self) -> bool {
        !matches!(self, Self::Other(_))
    }
}

impl<'a> Interpreter<'a> {
    /// A `#!` line comes before the shell. A run of format 1 has no shell on record, and gives every string to `sh`.
    pub fn of(shell: Option<&'a Shell>, script: &'a str) -> Self {
        let Some(shell) = shell else { return Self::Sh(Vec::new()) };
        let line = script.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
        let words: Vec<&str> = line.split_whitespace().collect();
        match (program_among(&words).map(base_name), shell) {
            // Under a line that names a shell, a failing command still fails the task.
            (Some("sh"), _) => Self::Sh(words),
            (Some("bash"), _) => Self::Bash(words),
            (Some(_), _) => Self::OfFile(words),
            (None, Shell::Default) => Self::Default,
            (None, Shell::Sh) => Self::Sh(Vec::new()),
            (None, Shell::Bash) => Self::Bash(Vec::new()),
            (None, Shell::Other(words)) => Self::Inline(words.iter().map(String::as_str).collect()),
        }
    }

    /// The names by which `policy.processAllowlist` admits it.
    pub fn names(&self) -> Vec<&'a str> {
        match self {
            Self::Default | Self::Bash(_) => vec!["sh", "bash"],
            Self::Sh(_) => vec!["sh"],
            Self::Inline(words) | Self::OfFile(words) => program_among(words).map(base_name).into_iter().collect(),
        }
    }
}

/// The word that names the program, which may stand behind `env`.
pub fn program_among<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|word| base_name(word) != "env" && !word.starts_with('-') && !word.contains('='))
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn tokens(script: &str) -> Option<Vec<Token>> {
    let depths = script.bytes().scan(0_usize, |depth, byte| {
        *depth = depth.saturating_add_signed(isize::from(byte == b'(') - isize::from(byte == b')'));
        Some(*depth)
    });
    (depths.max() <= Some(DEEPEST)).then_some(())?;
    brush_parser::uncached_tokenize_str(script, &ParserOptions::default().tokenizer_options()).ok()
}
