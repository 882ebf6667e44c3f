//! The user's config file: theme, glyphs, mouse, notifications and keys. Every part of it is optional.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::Deserialize;

use super::keys::{Action, Key};
use super::look::{Glyphs, Ink, Role, ThemeName};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: ThemeName,
    pub roles: HashMap<Role, Ink>,
    pub glyphs: Glyphs,
    pub mouse: Mouse,
    pub notify: Notify,
    pub keys: HashMap<Action, Vec<Key>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Mouse {
    #[default]
    On,
    Off,
}

/// How to say that something needs a person.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Notify {
    #[default]
    Both,
    Bell,
    Desktop,
    Off,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the config file {}: {cause}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    cause: String,
}

impl Config {
    /// Reads the file that `OMATUI_CONFIG` names, or else the one in the user's config folder, if there is one.
    pub fn load() -> Result<Self, ConfigError> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let usual = || {
            let folder = variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?;
            Some(folder.join("omatui/config.yaml")).filter(|path| path.exists())
        };
        match variable("OMATUI_CONFIG").or_else(usual) {
            Some(path) => Self::read(&path).map_err(|cause| ConfigError { path, cause: cause.to_string() }),
            None => Ok(Self::default()),
        }
    }

    fn read(path: &Path) -> io::Result<Self> {
        serde_yaml::from_str(&encoding_rs::UTF_8.decode(&fs::read(path)?).0).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Config::read(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_may_set_nothing_or_one_thing() {
        assert_eq!(read("# later\n").unwrap().mouse, Mouse::On);
        assert_eq!(read("mouse: off").unwrap().mouse, Mouse::Off);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, named) in [
            ("theme: dark\nkeys: { repiar: [r] }", "repiar"),
            ("theme: dark\nkeys: { repair: [hyper-r] }", "`hyper-r` is not a key"),
            ("theme: dark\nroles: { fresh: amber }", "`amber` is not a colour"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(named) && error.contains("line 2"), "{error}");
        }
    }
}
