//! The credentials in `.env` files that no workflow names, which an agent's shell could print for its model to read.

use std::fs;
use std::path::Path;

use url::Url;

use super::protected;
use crate::effects::redact::Redactor;
use crate::effects::site::Site;
use crate::workflow::read_env_file;

const TELLING_NAMES: [&str; 6] = ["CREDENTIAL", "KEY", "PASS", "PRIVATE", "SECRET", "TOKEN"];
/// A shorter one, such as `postgres`, is often a word of the code too, which the mask would garble.
const LEAST_BYTES: usize = 12;

/// Hides those in one folder's files that the agent's file tools may not read.
pub fn hide_credentials(site: &Site, folder: &Path, redactor: &mut Redactor) {
    let paths = fs::read_dir(folder).into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()));
    let is_kept_from_it =
        |path: &Path| site.resolve(path).is_ok_and(|real| protected::reason(site, path, &real, false).is_some());
    for path in paths.filter(|path| protected::is_env_file(path) && path.is_file() && is_kept_from_it(path)) {
        let file = path.file_name().unwrap_or_default().display();
        for (name, value) in read_env_file(&path).unwrap_or_default() {
            if let Some(credential) = credential(&name, value) {
                redactor.hide(&credential, format!("{name} in {file}"));
            }
        }
    }
}

fn credential(name: &str, value: String) -> Option<String> {
    let in_url = Url::parse(&value).ok().and_then(|url| url.password().map(str::to_owned));
    let is_telling = TELLING_NAMES.iter().any(|word| name.to_uppercase().contains(word));
    in_url.or(is_telling.then_some(value)).filter(|it| it.len() >= LEAST_BYTES)
}
