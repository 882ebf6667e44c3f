//! A file's text, and the way from it to a typed value or to placed diagnostics.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::decode::{Spelled, decode};
use super::node::Node;
use super::parse::parse;
use crate::workflow::diagnostic::Diagnostics;
use crate::workflow::limits;
use crate::workflow::problem::{Code, Problem};

/// Reads a text file that is within the size limit. A byte order mark picks the encoding.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(|error| {
        Problem::new(Code::Unreadable, format!("cannot read {}: {error}", path.display()), "check the file's path")
    })?;
    if bytes.len() as u64 > limits::FILE_BYTES {
        let message = format!("{} is larger than the limit of {} MiB", path.display(), limits::FILE_BYTES >> 20);
        return Err(Problem::new(Code::LimitExceeded, message, "split it, or use `foreach` for tasks that repeat"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        let message = format!("{} is not UTF-8 text, nor UTF-16 with a byte order mark", path.display());
        return Err(Problem::new(Code::Unreadable, message, "save it as UTF-8"));
    }
    Ok(text.into_owned())
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        let text = read_text(path).map_err(|problem| Diagnostics::place(path, "", vec![problem]))?;
        Ok(Self { path: path.to_owned(), text })
    }

    /// Text that came from somewhere other than a file; `name` says where, in diagnostics.
    pub fn named(name: &str, text: impl Into<String>) -> Self {
        Self { path: name.into(), text: text.into() }
    }

    /// The document as a typed value, or everything that is wrong with it.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T, Diagnostics> {
        self.decoded(Spelled::InData)
    }

    /// The same for a document that is all users' data.
    pub fn data(&self) -> Result<Value, Diagnostics> {
        self.decoded(Spelled::All)
    }

    /// The same for one that is a map of names and values.
    pub fn values(&self) -> Result<serde_json::Map<String, Value>, Diagnostics> {
        self.decoded(Spelled::All)
    }

    fn decoded<T: DeserializeOwned>(&self, spelled: Spelled) -> Result<T, Diagnostics> {
        let mut problems = Vec::new();
        let root = self.tree(&mut problems)?;
        match decode(&root, spelled, &mut problems) {
            Some(value) if !problems.iter().any(Problem::is_error) => Ok(value),
            _ => Err(self.place(problems)),
        }
    }

    pub fn place(&self, problems: Vec<Problem>) -> Diagnostics {
        Diagnostics::place(&self.path, &self.text, problems)
    }

    pub(in crate::workflow) fn tree(&self, problems: &mut Vec<Problem>) -> Result<Node, Diagnostics> {
        parse(&self.text, problems).map_err(|problem| self.place(vec![problem]))
    }
}
