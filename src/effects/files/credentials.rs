//! The credentials in `.env` files that no workflow names, which an agent's shell could print for its model to read.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::protected;
use crate::effects::redact::Redactor;
use crate::effects::site::Site;
use crate::workflow::read_text;

/// A shorter one, such as `postgres`, is often a word of the code too, which the mask would garble.
const LEAST_BYTES: usize = 12;

/// These files are written for other programs, so a line that `envFile` would refuse must not hide the others.
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))"#));
static PASSWORD_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^:/@]*:(.+)@"));
static TELLING_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(KEY|TOKEN|SECRET|PASS|PASSWORD|PASSPHRASE|CREDENTIALS?)(_|$)"));
static NAME_OF_A_PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)_(FILE|PATH|DIR|URL|URI|NAME)$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// Hides those in one folder's files that the agent's file tools may not read. `envFile` says for itself what is secret.
pub fn hide_credentials(site: &Site, folder: &Path, redactor: &mut Redactor) {
    let paths = fs::read_dir(folder).into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()));
    let declared = site.env_file.as_ref().and_then(|file| site.resolve(&file.path).ok());
    let is_kept_from_it = |path: &Path| {
        let real = site.resolve(path).ok().filter(|real| Some(real) != declared.as_ref());
        real.is_some_and(|real| protected::reason(site, path, &real, false).is_some())
    };
    for path in paths.filter(|path| protected::is_env_file(path) && path.is_file() && is_kept_from_it(path)) {
        let (file, text) = (path.file_name().unwrap_or_default().display(), read_text(&path).unwrap_or_default());
        for (_, [name, value]) in SETTING.captures_iter(&text).map(|setting| setting.extract()) {
            let credentials = credentials(name, value).into_iter();
            for credential in credentials.filter(|it| it.len() >= LEAST_BYTES && !folder.join(it).exists()) {
                redactor.hide(&credential, format!("{name} in {file}"));
            }
        }
    }
}

fn credentials(name: &str, value: &str) -> Vec<String> {
    match PASSWORD_IN_URL.captures(value).map(|url| url.extract()) {
        Some((_, [password])) => vec![password.into(), percent_decode_str(password).decode_utf8_lossy().into()],
        None if TELLING_NAME.is_match(name) && !NAME_OF_A_PLACE.is_match(name) => vec![value.to_owned()],
        None => Vec::new(),
    }
}
