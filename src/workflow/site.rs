//! A place in a document together with the list that its problems go to, so that a check is one line.

use std::cell::RefCell;
use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::diagnostic::Diagnostics;
use super::document::{Place, Spelled, decode};
use super::problem::{Code, Problem};

/// The problems found so far, each once.
#[derive(Debug, Default)]
pub struct Problems {
    errors: RefCell<Vec<Problem>>,
    warnings: RefCell<Vec<Problem>>,
    /// Where decoding left a blank. Whatever else is wrong there follows from that.
    blanks: HashSet<usize>,
}

impl Problems {
    pub fn after(decoding: Vec<Problem>) -> Self {
        let (errors, warnings): (Vec<_>, Vec<_>) = decoding.into_iter().partition(Problem::is_error);
        let blanks = errors.iter().filter_map(|problem| Some(problem.span.as_ref()?.start)).collect();
        Self { errors: errors.into(), warnings: warnings.into(), blanks }
    }

    pub fn at<'a>(&'a self, place: Place<'a>) -> ProblemSite<'a> {
        ProblemSite { place, report: self }
    }

    pub fn into_problems(self) -> Vec<Problem> {
        [self.errors.into_inner(), self.warnings.into_inner()].concat()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ProblemSite<'a> {
    place: Place<'a>,
    report: &'a Problems,
}

impl ProblemSite<'_> {
    pub fn key(self, key: &str) -> Self {
        Self { place: self.place.key(key), ..self }
    }

    pub fn either(self, keys: [&str; 2]) -> Self {
        Self { place: self.place.either(keys), ..self }
    }

    /// For a problem that is not in the file.
    pub fn nowhere(self) -> Self {
        Self { place: Place::default(), ..self }
    }

    pub fn item(self, position: usize) -> Self {
        Self { place: self.place.item(position), ..self }
    }

    /// Reads users' data, which stands here, as a section with keys of its own.
    pub fn decode<T: DeserializeOwned>(self, written: &Value) -> Option<T> {
        let (mut problems, node) = (Vec::new(), self.place.node().cloned().unwrap_or_else(|| written.clone().into()));
        let decoded = decode(&node, Spelled::All, &mut problems).filter(|_| !problems.iter().any(Problem::is_error));
        for problem in problems {
            let place = problem.span.clone().or_else(|| self.place.span());
            self.add(problem.at(place));
        }
        decoded
    }

    /// Whether more errors were found than anyone will be shown, so that checking may stop.
    pub fn is_full(self) -> bool {
        self.report.errors.borrow().len() >= Diagnostics::MOST
    }

    pub fn report(self, problem: Problem) {
        self.add(self.place.mark(problem));
    }

    fn add(self, problem: Problem) {
        let knock_on = problem.span.as_ref().is_some_and(|span| self.report.blanks.contains(&span.start));
        let mut found = if problem.is_error() { &self.report.errors } else { &self.report.warnings }.borrow_mut();
        if !knock_on && found.len() < Diagnostics::MOST && !found.contains(&problem) {
            found.push(problem);
        }
    }

    pub fn invalid(self, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Problem::invalid(message, hint));
    }

    pub fn past_limit(self, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Problem::new(Code::LimitExceeded, message, hint));
    }

    pub fn unknown<'k, K: AsRef<str> + ?Sized + 'k>(
        self,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k K>,
    ) {
        if !self.is_full() {
            self.report(Problem::unknown(what, name, known.into_iter().map(AsRef::as_ref)));
        }
    }

    /// Reports each of `keys` that is present, as one that does not belong on `what`.
    pub fn misplaced(self, what: &str, keys: &[(&str, bool)], hint: &str) {
        for (key, _) in keys.iter().filter(|(_, present)| *present) {
            self.key(key).invalid(format!("`{key}` has no meaning on {what}"), hint);
        }
    }
}
