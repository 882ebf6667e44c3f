//! Exactly what a call sends, for people.

use crate::{
    cli::page::Printout,
    run::{Call, FileCall, FileOperation},
    workflow::TextOr,
};

/// `before` is what a write would replace.
pub fn describe_call(page: &mut Printout, call: &Call, before: Option<&str>) {
    page.quote(call);
    match call {
        Call::Command(command) => {
            if let Some(cwd) = &command.cwd {
                page.quote(format_args!("in {cwd}"));
            }
            if let Some(stdin) = &command.stdin {
                page.quote(format_args!("reading {stdin}"));
            }
            for (name, value) in &command.env {
                match value {
                    TextOr::Text(text) => page.quote(format_args!("{name}={text}")),
                    TextOr::Other(secret) => page.quote(format_args!("{name} is a secret, from {secret}")),
                }
            }
        }
        Call::File(FileCall { operation: FileOperation::Write { content }, .. }) => {
            page.diff(before.unwrap_or_default(), content)
        }
        Call::File(FileCall { operation: FileOperation::Edit { old, new, .. }, .. }) => page.diff(old, new),
        _ => {}
    }
}
