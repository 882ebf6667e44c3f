//! The process that a shell string or an argument list comes to, and why one could not be started.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, io};

use rustix::io::Errno;
use tokio::process::{Child, Command};

use super::{open_files, terminal};
use crate::run::Failure;
use crate::workflow::schema::FailureKind;
use crate::workflow::shell::{Interpreter, for_bash, program_among};

/// It is looked for on omatui's own PATH, which a task's `env` may replace.
static BASH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let mut places = folders.into_iter().chain(["/bin".into()]).filter(|it| it.is_absolute()).map(|it| it.join("bash"));
    places.find(|path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0))
});

/// An argument list, to be run in `cwd`.
pub fn command_for(words: &[impl AsRef<str>], cwd: &Path) -> Result<Command, Failure> {
    let (first, arguments) =
        words.split_first().ok_or_else(|| Failure::new(FailureKind::Spawn, "the argument list is empty"))?;
    // Which folder a relative program is found from is otherwise up to the platform.
    let first = first.as_ref();
    let mut command = Command::new(if first.contains('/') { cwd.join(first) } else { first.into() });
    command.args(arguments.iter().map(AsRef::as_ref)).current_dir(cwd);
    open_files::restore_in(&mut command);
    terminal::set_apart(&mut command);
    Ok(command)
}

/// A shell string, to be run in `cwd`. It is written to `file` if its interpreter needs that.
pub fn command_for_string(
    interpreter: Interpreter<'_>,
    script: &str,
    cwd: &Path,
    file: &Path,
) -> Result<Command, Failure> {
    let bash = BASH.as_deref().and_then(Path::to_str);
    let or_own = |words: Vec<&'_ str>, own: &str| {
        if words.is_empty() { vec![own.to_owned()] } else { Vec::from_iter(words.into_iter().map(str::to_owned)) }
    };
    let (words, script, name) = match interpreter {
        Interpreter::Default if bash.is_some() => {
            return command_for_string(Interpreter::Bash(Vec::new()), script, cwd, file);
        }
        Interpreter::Default => (or_own(Vec::new(), "/bin/sh"), script.to_owned(), "sh"),
        Interpreter::Sh(words) => (or_own(words, "/bin/sh"), script.to_owned(), "sh"),
        Interpreter::Bash(words) => {
            let at = words.iter().position(|word| Some(*word) == program_among(&words)).unwrap_or_default();
            let mut words = or_own(words, bash.unwrap_or("bash"));
            // Some builds of bash read `.bashrc` whenever they take their caller for sshd.
            words.insert(at + 1, "--norc".to_owned());
            (words, for_bash(script), "bash")
        }
        Interpreter::Inline(words) => return command_for(&[&words[..], &[script]].concat(), cwd),
        Interpreter::OfFile(words) => {
            let created = File::options().write(true).create(true).truncate(true).mode(0o600).open(file);
            created.and_then(|mut it| it.write_all(script.as_bytes())).map_err(|error| {
                Failure::new(FailureKind::Io, format!("cannot write its script to {}: {error}", file.display()))
            })?;
            let mut command = command_for(&words, cwd)?;
            command.arg(file);
            return Ok(command);
        }
    };
    let mut command = command_for(&words, cwd)?;
    command.args(["-ec", "--", &script, name]);
    Ok(command)
}

/// What a model writes is for a plain bash, which goes on after a command that fails.
pub fn command_for_bash(script: &str, cwd: &Path) -> Result<Command, Failure> {
    command_for(&[BASH.as_deref().and_then(Path::to_str).unwrap_or("bash"), "--norc", "-c", "--", script, "bash"], cwd)
}

pub fn spawn(command: &mut Command) -> Result<Child, Failure> {
    command.spawn().map_err(|error| {
        let command = command.as_std();
        unstartable(command.get_program().as_ref(), command.get_current_dir().unwrap_or(Path::new(".")), &error)
    })
}

fn unstartable(program: &Path, cwd: &Path, error: &io::Error) -> Failure {
    if !cwd.is_dir() {
        let message = format!("cannot start in {}: there is no such folder; create it or correct `cwd`", cwd.display());
        return Failure::new(FailureKind::Spawn, message);
    }
    let hint = match Errno::from_io_error(error) {
        Some(Errno::NOENT) if program.is_absolute() && program.exists() => "check the interpreter on its `#!` line",
        Some(Errno::NOENT) => "check its name and PATH; a script in the workspace starts with `./`",
        Some(Errno::ACCESS) => "make it executable with `chmod +x`",
        Some(Errno::NOEXEC) => "give it a `#!` line",
        Some(Errno::TOOBIG) => "pass large values on `stdin` or in a file, not in `env` or arguments",
        Some(_) => "check the limits on processes, open files and memory",
        None => "arguments and `env` cannot hold a NUL character",
    };
    let shown = program.strip_prefix(cwd).unwrap_or(program).display();
    Failure::new(FailureKind::Spawn, format!("cannot start {shown}: {error}; {hint}"))
}
