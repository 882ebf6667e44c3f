//! Finds the value of a secret at the moment that a call needs it.

use std::collections::BTreeMap;
use std::env::VarError;

use serde_json::Value;

use super::redact::{Redactor, TELLING_BYTES};
use super::site::Site;
use crate::run::Failure;
use crate::workflow::schema::{Env, EnvFile, FailureKind, Secret};
use crate::workflow::template::as_text;
use crate::workflow::{Source, TextOr, read_env_file, read_text};

/// An `env` or a set of headers, with its secrets filled in. It has no `Debug`, so that it cannot be logged.
pub struct Revealed {
    pub values: BTreeMap<String, String>,
    /// Hides those of the values that are secret, and the workflow's other secrets.
    pub redactor: Redactor,
}

impl Site {
    pub fn secret(&self, secret: &Secret) -> Result<String, Failure> {
        let missing = |why: &str| Failure::new(FailureKind::Io, format!("cannot take a secret from {secret}: {why}"));
        let value = match secret {
            Secret::Env(name) => match std::env::var(name) {
                Ok(value) => Ok(value),
                Err(VarError::NotUnicode(_)) => Err(missing("it is not UTF-8 text")),
                Err(VarError::NotPresent) => self
                    .file_variables()?
                    .remove(name)
                    .ok_or_else(|| missing("it is not set; export it where the task runs")),
            },
            Secret::File(path) => Ok(self.secret_file(path)?.trim_end_matches(['\r', '\n']).to_owned()),
            Secret::Field { file, pointer } => {
                // The parser's own report would quote the file.
                let document: Value = Source::named(file, self.secret_file(file)?)
                    .data()
                    .map_err(|_| missing("the file is not valid YAML or JSON"))?;
                match document.pointer(pointer) {
                    Some(field @ (Value::String(_) | Value::Number(_))) => Ok(as_text(field)),
                    Some(_) => Err(missing("that field is not text")),
                    None => Err(missing("there is no such field")),
                }
            }
        };
        value.and_then(
            |value| if value.trim().is_empty() { Err(missing("it is empty; give it a value")) } else { Ok(value) },
        )
    }

    /// What `envFile` adds to the variables that are inherited. One that is set already keeps its value.
    pub fn file_variables(&self) -> Result<BTreeMap<String, String>, Failure> {
        let Some(file) = &self.env_file else { return Ok(BTreeMap::new()) };
        let mut variables = read_env_file(&self.workspace.join(&file.path))
            .map_err(|it| Failure::new(FailureKind::Io, format!("`envFile`: {}; {}", it.message, it.hint)))?;
        variables.retain(|name, _| std::env::var_os(name).is_none());
        Ok(variables)
    }

    /// Hides the workflow's secrets from an effect that was not given them. A short one would garble innocent text.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let named = self.secrets.iter().filter_map(|secret| Some((self.secret(secret).ok()?, secret.to_string())));
        let files = self.env_file.iter().chain(&self.former_env_files).filter(|file| file.secret != Some(false));
        let in_files = files.flat_map(|EnvFile { path, .. }| {
            let variables = read_env_file(&self.workspace.join(path)).unwrap_or_default();
            variables.into_iter().map(move |(name, value)| (value, format!("{name} in {path}")))
        });
        for (value, source) in named.chain(in_files).filter(|(value, _)| value.trim().len() >= TELLING_BYTES) {
            redactor.hide(&value, source);
        }
        redactor
    }

    pub fn reveal(&self, env: &Env) -> Result<Revealed, Failure> {
        let mut revealed = Revealed { values: BTreeMap::new(), redactor: self.redactor() };
        for (name, value) in env {
            let value = match value {
                TextOr::Text(text) => text.clone(),
                TextOr::Other(secret) => self.secret(secret).inspect(|value| revealed.redactor.hide(value, secret))?,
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
    fn a_file_loses_the_line_ends_after_its_secret() {
        let (_dir, site) = site(&[("keys/unix", "a\nb \n\n"), ("keys/dos", "b\r\n\r\n")]);
        assert_eq!(site.secret(&Secret::File("keys/unix".into())).unwrap(), "a\nb ");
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
