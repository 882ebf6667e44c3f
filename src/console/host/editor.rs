//! Opens the person's own editor on a file, at a line.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// Runs the editor and waits for it. The error is a sentence for the status line.
pub fn edit(path: &Path, line: usize) -> Result<(), String> {
    let setting = ["VISUAL", "EDITOR"].iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let setting = setting.unwrap_or_else(|| "vi".to_owned());
    let words = shlex::split(&setting).unwrap_or_default();
    let (program, options) = words.split_first().ok_or_else(|| format!("$EDITOR is not a command: {setting}"))?;
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    match Command::new(program).args(options).args(place(program, &path, line)).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{program} ended with {status}")),
        Err(error) => Err(format!("cannot start {program}: {error}; set $EDITOR to your editor")),
    }
}

/// The arguments that name a line of a file, in the editor's own way.
fn place(program: &str, path: &Path, line: usize) -> Vec<OsString> {
    let mut with_line = path.as_os_str().to_owned();
    with_line.push(format!(":{line}"));
    match program.rsplit('/').next() {
        Some("code" | "codium" | "cursor") => vec!["--goto".into(), with_line],
        Some("hx" | "subl" | "zed") => vec![with_line],
        _ => vec![format!("+{line}").into(), path.into()],
    }
}
