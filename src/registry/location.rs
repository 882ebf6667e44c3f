//! Where a registry is. A URL's password is never shown.

use std::{fmt, path::PathBuf, str::FromStr};

use url::{Url, form_urlencoded};

use super::error::RegistryError;

#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Folder(PathBuf),
    Postgres(Url),
}

impl FromStr for Location {
    type Err = RegistryError;

    fn from_str(text: &str) -> Result<Self, RegistryError> {
        let invalid = |why: String| RegistryError::Address(why);
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                text.parse().map(Self::Postgres).map_err(|error| invalid(error.to_string()))
            }
            Some((scheme, _)) => Err(invalid(format!("{scheme}:// is not supported"))),
            None if text.is_empty() => Err(invalid("it is empty".to_owned())),
            None => Ok(Self::Folder(text.into())),
        }
    }
}

impl Location {
    /// The text that it was parsed from, with any password: for handing on, never for showing.
    pub fn exposed(&self) -> std::ffi::OsString {
        match self {
            Self::Folder(path) => path.into(),
            Self::Postgres(url) => url.as_str().into(),
        }
    }

    /// For a command that is shown: without a password, but with the other parameters, since TLS depends on them.
    pub fn to_type(&self) -> String {
        let Self::Postgres(url) = self else { return self.to_string() };
        let written = url.query().unwrap_or_default().split('&');
        let is_public = |pair: &&str| {
            form_urlencoded::parse(pair.as_bytes()).any(|(key, _)| !key.to_lowercase().contains("password"))
        };
        match written.filter(is_public).collect::<Vec<_>>().join("&") {
            kept if kept.is_empty() => self.to_string(),
            kept => format!("{self}?{kept}"),
        }
    }
}

/// A URL is shown without its password and its parameters, one of which may be a password too.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use url::Position::{AfterPath, AfterUsername, BeforeHost};
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Postgres(url) => {
                let at = if url.username().is_empty() { "" } else { "@" };
                write!(f, "{}{at}{}", &url[..AfterUsername], &url[BeforeHost..AfterPath])
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        for (written, shown) in [
            ("postgres://ops:hunter2@db:5432/omatui", "postgres://ops@db:5432/omatui"),
            ("postgresql://db/omatui?password=hunter2", "postgresql://db/omatui"),
            ("postgres://:hunter2@db/omatui", "postgres://db/omatui"),
        ] {
            let location: Location = written.parse().unwrap();
            assert_eq!(format!("{location} {location:?} {}", location.to_type()), format!("{shown} {shown} {shown}"));
        }
        let secured: Location = "postgres://db/omatui?p%61ssword=hunter2&sslmode=require".parse().unwrap();
        assert_eq!(secured.to_type(), "postgres://db/omatui?sslmode=require");
        for written in ["postgres://ops:hunter2@db:port/omatui", "mysql://ops:hunter2@db/omatui"] {
            assert!(!written.parse::<Location>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
