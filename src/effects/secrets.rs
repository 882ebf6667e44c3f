//! Finds the value of a secret at the moment that a call needs it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::redact::{Redactor, TELLING_BYTES};
use super::site::Site;
use crate::run::Failure;
use crate::workflow::schema::{Env, FailureKind, Secret};
use crate::workflow::{Source, TextOr, read_text};

/// An `env` or a set of headers, with its secrets filled in. It has no `Debug`, so that it cannot be logged.
pub struct Revealed {
    pub values: BTreeMap<String, String>,
    /// Hides those of the values that are secret, and the workflow's other secrets.
    pub redactor: Redactor,
}

impl Site {
    pub fn secret(&self, secret: &Secret) -> Result<String, Failure> {
        let missing = |why: &str| Failure::new(FailureKind::Io, format!("cannot take a secret from {secret}: {why}"));
        match secret {
            Secret::Env(name) => std::env::var(name).map_err(|error| match error {
                std::env::VarError::NotPresent => missing("it is not set; export it where the task runs"),
                std::env::VarError::NotUnicode(_) => missing("it is not UTF-8 text"),
            }),
            Secret::File(path) => {
                let text = self.secret_file(path)?;
                let line = text.strip_suffix('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
                Ok(line.unwrap_or(&text).to_owned())
            }
            Secret::Field { file, pointer } => {
                // The parser's own report would quote the file.
                let document: Value = Source::named(file, self.secret_file(file)?)
                    .value()
                    .map_err(|_| missing("the file is not valid YAML or JSON"))?;
                match document.pointer(pointer) {
                    Some(Value::String(text)) => Ok(text.clone()),
                    Some(Value::Number(number)) => Ok(number.to_string()),
                    Some(_) => Err(missing("that field is not text")),
                    None => Err(missing("there is no such field")),
                }
            }
        }
    }

    /// Hides the workflow's secrets from an effect that was not given them. A short one would garble innocent text.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for value in self.secrets.iter().filter_map(|secret| self.secret(secret).ok()) {
            if value.trim().len() >= TELLING_BYTES {
                redactor.hide(&value);
            }
        }
        redactor
    }

    pub fn reveal(&self, env: &Env) -> Result<Revealed, Failure> {
        let mut revealed = Revealed { values: BTreeMap::new(), redactor: self.redactor() };
        for (name, value) in env {
            let value = match value {
                TextOr::Text(text) => text.clone(),
                TextOr::Other(secret) => self.secret(secret).inspect(|value| revealed.redactor.hide(value))?,
            };
            revealed.values.insert(name.clone(), value);
        }
        Ok(revealed)
    }

    fn secret_file(&self, path: &str) -> Result<String, Failure> {
        let unreadable =
            |why: String| Failure::new(FailureKind::Io, format!("cannot take a secret from {path}: {why}"));
        let resolved = self.resolve(path).map_err(|error| unreadable(error.to_string()))?;
        if self.secret_roots.as_ref().is_some_and(|roots| !self.encloses(roots, &resolved)) {
            let message = format!("the secret file {path} is outside `policy.secretFileRoots`; add its folder there");
            return Err(Failure::new(FailureKind::Policy, message));
        }
        read_text(&resolved).map_err(|problem| unreadable(problem.message))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn site(files: &[(&str, &str)]) -> (tempfile::TempDir, Site) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("keys")).unwrap();
        for (path, text) in files {
            fs::write(dir.path().join(path), text).unwrap();
        }
        let site =
            Site { workspace: dir.path().to_owned(), secret_roots: Some(vec!["keys".into()]), ..Site::default() };
        (dir, site)
    }

    #[test]
    fn a_file_loses_only_its_last_line_break() {
        let (_dir, site) = site(&[("keys/unix", "a\n\n"), ("keys/dos", "b\r\n")]);
        assert_eq!(site.secret(&Secret::File("keys/unix".into())).unwrap(), "a\n");
        assert_eq!(site.secret(&Secret::File("keys/dos".into())).unwrap(), "b");
    }

    #[test]
    fn a_link_does_not_lead_out_of_the_secret_roots() {
        let (dir, site) = site(&[("outside", "hunter2")]);
        symlink("../outside", dir.path().join("keys/link")).unwrap();
        assert_eq!(site.secret(&Secret::File("keys/link".into())).unwrap_err().kind, FailureKind::Policy);
    }

    #[test]
    fn a_missing_secret_is_named_and_a_broken_file_is_not_quoted() {
        let (_dir, site) = site(&[("keys/good", "api: {key: hunter2}"), ("keys/broken", "api: [hunter2")]);
        let field =
            |file: &str, pointer: &str| site.secret(&Secret::Field { file: file.into(), pointer: pointer.into() });
        assert_eq!(field("keys/good", "/api/key").unwrap(), "hunter2");
        assert!(field("keys/good", "/api/token").unwrap_err().message.contains("/api/token in keys/good"));
        assert!(!field("keys/broken", "/api").unwrap_err().message.contains("hunter2"));
        assert!(site.secret(&Secret::Env("OMATUI_UNSET".into())).unwrap_err().message.contains("OMATUI_UNSET"));
    }
}
