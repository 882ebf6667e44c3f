//! The files that an agent's tools are kept from, though they lie in the workspace.

use std::path::Path;

use crate::effects::site::Site;
use crate::workflow::schema::Secret;

/// The endings of `.env` files that are there to be shared.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

/// What the file that a path resolves to is, if that is a reason not to touch it.
pub fn reason(site: &Site, given: &Path, resolved: &Path, writes: bool) -> Option<&'static str> {
    let is = |path: &Path| site.resolve(path).is_ok_and(|it| it == resolved);
    let what = if is_of_ledger(site, resolved) {
        "part of the ledger"
    } else if is_env_file(resolved)
        || (is_env_file(given) && !resolved.is_dir())
        || is(Path::new(".env")) && resolved.is_file()
        || secret_files(site).any(|path| is(path.as_ref()))
    {
        "a file of secrets"
    } else if writes && is(&site.workflow) {
        "the workflow's own file"
    } else if writes && resolved.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        "git's own"
    } else {
        return None;
    };
    // A folder that is listed for other reasons, such as `.`, says nothing of what it happens to hold.
    let names_it = |path: &String| {
        let is_in_git = |folder: &Path| folder.iter().any(|part| part == ".git") && resolved.starts_with(folder);
        site.resolve(path).is_ok_and(|it| it == resolved || is_in_git(&it))
    };
    let mut writable = site.policy.writable_roots.iter().flatten().filter(|_| writes);
    (!site.policy.agent_paths.iter().any(names_it) && !writable.any(names_it)).then_some(what)
}

/// The database, and whatever is named after it: its journal, its files and its locks.
fn is_of_ledger(site: &Site, resolved: &Path) -> bool {
    let Some(ledger) = site.resolve(&site.ledger).ok().filter(|_| site.ledger != Path::new("")) else { return false };
    let rest = resolved.as_os_str().as_encoded_bytes().strip_prefix(ledger.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'.' | b'-')))
}

pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_sample = SAMPLES.iter().any(|ending| name.ends_with(ending));
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc") && !is_sample && !path.is_dir()
}

fn secret_files(site: &Site) -> impl Iterator<Item = &str> {
    let named = site.secrets.iter().filter_map(|secret| match secret {
        Secret::File(file) | Secret::Field { file, .. } => Some(file.as_str()),
        Secret::Env(_) => None,
    });
    let of_variables = site.env_file.iter().chain(&site.former_env_files).filter(|file| file.secret != Some(false));
    named.chain(of_variables.map(|file| file.path.as_str()))
}
