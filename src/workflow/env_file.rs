//! The variables of a dotenv file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::document::read_text;
use super::problem::Problem;

/// A character that no dotenv file holds, and that means nothing to the parser.
const STAND_IN: &str = "\u{fdd1}";

/// Of two lines with one name, the later counts. No message quotes a value, which may be a secret.
pub fn read_env_file(path: &Path) -> Result<BTreeMap<String, String>, Problem> {
    static DOLLAR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.|\$\{\w+\}|\$").expect("it is valid"));
    let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let values = parse(&text).map_err(|line| {
        let message = format!("{}{line} is not of the form `NAME=value`", path.display());
        Problem::invalid(message, "put single quotes around a value that holds spaces, quotes, backslashes or `$`")
    })?;
    let is_comment = |name: &&String| values[*name].is_empty() && text.contains(&format!("{name}=#"));
    if let Some(name) = values.keys().find(is_comment) {
        let message =
            format!("in {}, the value of {name} starts with a `#` that could be text or a comment", path.display());
        return Err(Problem::invalid(message, "put single quotes around text, and a space before a comment"));
    }
    // The parser would make `pa` of the password `pa$word`. So a `$` that it has acted on must be that of a `${NAME}`.
    let defused =
        DOLLAR.replace_all(&text, |it: &Captures<'_>| if &it[0] == "$" { STAND_IN } else { &it[0] }.to_owned());
    let literal = parse(&defused).unwrap_or_default();
    match values.iter().find(|(name, value)| literal.get(*name).is_none_or(|it| it.replace(STAND_IN, "$") != **value)) {
        Some((name, _)) => Err(Problem::invalid(
            format!("in {}, the value of {name} has a `$` that could be text or a variable", path.display()),
            "put single quotes around text, and write a variable as `${NAME}`",
        )),
        None => Ok(values),
    }
}

/// The error is `:LINE`, if the line can be told.
fn parse(text: &str) -> Result<BTreeMap<String, String>, String> {
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        let dotenvy::Error::LineParse(quoted, _) = error else { return String::new() };
        let line = text.find(quoted.trim()).map(|start| text[..start].matches('\n').count() + 1);
        line.map(|line| format!(":{line}")).unwrap_or_default()
    })
}
