//! Renders the request of an `http` step. A value that is put in its URL stays one value there.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::job::map_text;
use super::scope::TaskScope;
use crate::workflow::schema::{Env, EnvValue};
use crate::workflow::template::{Piece, Reading, TemplateError, as_text};
use crate::workflow::{Command, Digest, Http, TextOr, spelling, template};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_HOST: &AsciiSet = &RESERVED.remove(b':').remove(b'[').remove(b']');

/// `probe` is the step with all but its request rendered.
pub fn render(written: &Command, http: &Http, probe: Command, scope: &TaskScope<'_>) -> Result<Command, TemplateError> {
    let TextOr::Other(words) = &written.program else { return Err(wrong("it has no URL")) };
    let [method, url] = &words[..] else { return Err(wrong("it has no URL")) };
    let mut url = address(url.trim(), scope)?;
    for (name, value) in Reading::Word.map(&http.query, scope)? {
        for value in
            value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().filter(|it| !it.is_null())
        {
            url.query_pairs_mut().append_pair(&name, &as_text(value));
        }
    }
    let header =
        |(name, value): (&String, &EnvValue)| Ok((name.clone(), map_text(value, |it| Reading::Word.text(it, scope))?));
    let mut headers = http.headers.iter().map(header).collect::<Result<Env, TemplateError>>()?;
    let json = http.json.as_ref().map(|json| Reading::Exact.value(json, scope)).transpose()?;
    if json.is_some() && !headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
        headers.insert("Content-Type".to_owned(), TextOr::Text("application/json".to_owned()));
    }
    let (program, stdin) =
        (TextOr::Other(vec![method.clone(), url.into()]), json.as_ref().map(spelling::json).or(probe.stdin));
    let digest = Some(Digest::of(&("http", &program, &headers, &stdin)));
    Ok(Command { program, stdin, digest, http: Some(Http { headers, ..Http::default() }.into()), ..probe })
}

/// The expressions that it begins with give its start as it is, and any other is one part of it.
fn address(template: &str, scope: &TaskScope<'_>) -> Result<Url, TemplateError> {
    let (mut url, mut is_start) = (String::new(), true);
    for piece in template::pieces(template).unwrap_or_default() {
        let expression = match piece {
            Piece::Text(text) => {
                (url, is_start) = (url + text, false);
                continue;
            }
            Piece::Expression(expression) => expression,
        };
        let value = Reading::Word.evaluate(expression, scope)?;
        let (text, is_in_query) = (as_text(&value), url.contains('?'));
        let is_in_host = !is_in_query && url.split_once("://").is_none_or(|(_, rest)| !rest.contains('/'));
        if value.is_null() || (!is_in_query && !is_start && text.trim_matches('.').is_empty()) {
            return Err(wrong(&format!(
                "`{expression}` is `{text}`, which would make it the address of something else"
            )));
        } else if is_start {
            url.push_str(&text);
        } else {
            url.extend(utf8_percent_encode(&text, if is_in_host { RESERVED_IN_HOST } else { RESERVED }));
        }
    }
    match Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if url.password().is_some() || !url.username().is_empty() => {
            Err(wrong("it holds a user name or a password"))
        }
        Some(url) => Ok(url),
        None => Err(wrong(&format!("`{url}` is not an http:// or https:// URL"))),
    }
}

fn wrong(why: &str) -> TemplateError {
    TemplateError {
        message: format!("its `url` is wrong: {why}"),
        hint: "correct it, or the value that it reads".to_owned(),
        bare_name: None,
    }
}
