//! Where a registry is. A URL's password is never shown.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use url::{Position, Url};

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
                let url: Url = with_user_as_parameter(text)
                    .parse()
                    .map_err(|error: url::ParseError| invalid(error.to_string()))?;
                // What looks like a host and a path is then a user and a password, and would be shown.
                if url[Position::BeforePath..].contains('@') {
                    return Err(invalid("write `/`, `?` and `#` in a password, and `@` after the host, as %XX".into()));
                }
                Ok(Self::Postgres(url))
            }
            Some((scheme, _)) => Err(invalid(format!("{scheme}:// is not supported"))),
            None if text.is_empty() => Err(invalid("it is empty".to_owned())),
            None if text.starts_with("postgres") && text.contains(':') || text.contains("password=") => {
                Err(invalid("it looks like a connection, but is not a URL".to_owned()))
            }
            None => Ok(Self::Folder(text.into())),
        }
    }
}

/// libpq takes a user with no host, for a socket, which no URL may have.
fn with_user_as_parameter(text: &str) -> String {
    let parts = text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once("@/")?)));
    let Some((scheme, (who, rest))) = parts.filter(|(_, (who, _))| !who.contains(['/', '?'])) else {
        return text.to_owned();
    };
    let (who, sign) =
        (who.replace('&', "%26").replacen(':', "&password=", 1), if rest.contains('?') { '&' } else { '?' });
    format!("{scheme}:///{rest}{sign}user={who}")
}

impl Location {
    /// The text that it was parsed from, with any password: for handing on, never for showing.
    pub fn exposed(&self) -> std::ffi::OsString {
        match self {
            Self::Folder(path) => path.into(),
            Self::Postgres(url) => url.as_str().into(),
        }
    }

    /// For a command that is shown: without a password, but with what says where to connect and how securely.
    pub fn to_type(&self) -> String {
        const PUBLIC: [&str; 9] =
            ["host", "hostaddr", "port", "user", "dbname", "options", "sslmode", "sslrootcert", "channel_binding"];
        let Self::Postgres(url) = self else { return self.to_string() };
        let written = url.query().unwrap_or_default().split('&');
        let is_public = |pair: &&str| {
            pair.split_once('=').is_some_and(|(key, value)| PUBLIC.contains(&key) && !value.contains('='))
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
        use Position::{AfterPath, AfterUsername, BeforeHost};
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
            ("postgres://db/omatui?password=hun&ter2", "postgres://db/omatui"),
            ("postgres://db/omatui?sslmode=require?password=hunter2", "postgres://db/omatui"),
        ] {
            let location: Location = written.parse().unwrap();
            assert_eq!(format!("{location} {location:?} {}", location.to_type()), format!("{shown} {shown} {shown}"));
        }
        let secured: Location = "postgres://db/omatui?p%61ssword=hunter2&sslmode=require".parse().unwrap();
        assert_eq!(secured.to_type(), "postgres://db/omatui?sslmode=require");
        for written in [
            "postgres://ops:hunter2@db:port/omatui",
            "mysql://ops:hunter2@db/omatui",
            "postgres://ops:123/hunter2@db/omatui",
            "postgres://ops:?hunter2@db/omatui",
            "postgres:/ops:hunter2@db/omatui",
            "host=db password=hunter2",
        ] {
            assert!(!written.parse::<Location>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
