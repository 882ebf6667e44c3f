//! The forms in which a secret may show, and how each is found.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TELLING_BYTES;

/// Tools wrap base64 at 60, 64 or 76 columns. A line end that follows fewer such characters is a real one.
const WRAPPED_BYTES: usize = 60;
/// How much of what comes before a needle bears on finding it.
pub const CONTEXT_BYTES: usize = WRAPPED_BYTES;
/// Shorter base64 would turn up by chance.
const SHORTEST_BASE64: usize = 6;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Needle {
    /// Never empty.
    text: String,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Form {
    Exact,
    /// Encoders differ in which signs they escape, so each may stand as itself or as `%XX`.
    Percent,
    /// As a shell or a language quotes it: each sign may have a backslash before it.
    Backslashed,
    /// In either alphabet, perhaps wrapped, and perhaps percent-encoded in turn.
    Base64,
}

enum Match {
    To(usize),
    /// The bytes end before the needle does.
    Unfinished,
    No,
}

impl Needle {
    /// The secret whole, and line by line since tools indent what they print.
    pub fn all_of(secret: &str) -> Vec<Self> {
        let (whole, mut needles) = (secret.trim(), Vec::new());
        let mut add = |form, text: &str| needles.extend((!text.is_empty()).then(|| Self { text: text.into(), form }));
        for text in secret.lines().map(str::trim).filter(|line| line.len() >= TELLING_BYTES).chain([whole]) {
            let quoted = Value::from(text).to_string();
            let json = &quoted[1..quoted.len() - 1];
            // Python writes JSON in ASCII, and PHP escapes slashes too.
            let escape = |unit| {
                u8::try_from(unit)
                    .ok()
                    .filter(u8::is_ascii)
                    .map_or(format!("\\u{unit:04x}"), |it| char::from(it).into())
            };
            let ascii: String = json.encode_utf16().map(escape).collect();
            [text, json, &ascii, &ascii.replace('/', "\\/")].into_iter().for_each(|text| add(Form::Exact, text));
        }
        if !whole.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            add(Form::Percent, whole);
            add(Form::Backslashed, whole);
            // A quote among quotes, as shells and SQL write it.
            [r"'\''", r#"'"'"'"#, "''"].into_iter().for_each(|quote| add(Form::Exact, &whole.replace('\'', quote)));
        }
        for before in 0..3 {
            // The characters at each end depend on the bytes around the secret too, so they are left out.
            let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], whole.as_bytes()].concat());
            let own = encoded.get((before * 8).div_ceil(6)..(before + whole.len()) * 8 / 6);
            own.filter(|own| own.len() >= SHORTEST_BASE64).into_iter().for_each(|own| add(Form::Base64, own));
        }
        needles
    }

    /// Every occurrence, overlapping ones too.
    pub fn find<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.starts(bytes, 0).filter_map(|start| match self.at(bytes, start) {
            Match::To(end) => Some(start..end),
            _ => None,
        })
    }

    /// Where the first occurrence starts that the bytes may end in the middle of.
    pub fn unfinished_in(&self, bytes: &[u8]) -> Option<usize> {
        // Each byte may take three, and a line end after it.
        let from = bytes.len().saturating_sub(5 * self.text.len());
        self.starts(bytes, from).find(|start| matches!(self.at(bytes, *start), Match::Unfinished))
    }

    fn starts<'a>(&self, bytes: &'a [u8], from: usize) -> impl Iterator<Item = usize> + use<'a> {
        let first = self.text.as_bytes()[0];
        let escape = if self.may_escape(first) { b'%' } else { first };
        memchr::memchr3_iter(first, self.twin(first), escape, &bytes[from..]).map(move |start| from + start)
    }

    fn may_escape(&self, byte: u8) -> bool {
        matches!(self.form, Form::Percent | Form::Base64) && !byte.is_ascii_alphanumeric()
    }

    /// The other byte that may stand for this one.
    fn twin(&self, byte: u8) -> u8 {
        match (self.form, byte) {
            (Form::Percent, b' ') => b'+',
            (Form::Base64, b'+') => b'-',
            (Form::Base64, b'/') => b'_',
            _ => byte,
        }
    }

    fn at(&self, bytes: &[u8], start: usize) -> Match {
        let mut at = start;
        for wanted in self.text.bytes() {
            if self.form == Form::Base64 && at > start {
                at += wrapping(bytes, at);
            }
            at += match &bytes[at..] {
                [] => return Match::Unfinished,
                rest @ [b'%', ..] if self.may_escape(wanted) => {
                    let (code, rest) = (format!("%{wanted:02x}"), &rest[..rest.len().min(3)]);
                    match (rest.eq_ignore_ascii_case(&code.as_bytes()[..rest.len()]), rest.len()) {
                        (true, 3) => 3,
                        (true, _) => return Match::Unfinished,
                        (false, _) if wanted == b'%' => 1,
                        (false, _) => return Match::No,
                    }
                }
                [b'\\', rest @ ..] if self.form == Form::Backslashed && !wanted.is_ascii_alphanumeric() => match rest {
                    [] => return Match::Unfinished,
                    [next, ..] if *next == wanted => 2,
                    _ if wanted == b'\\' => 1,
                    _ => return Match::No,
                },
                [found, ..] if *found == wanted || *found == self.twin(wanted) => 1,
                _ => return Match::No,
            };
        }
        Match::To(at)
    }
}

/// The length of the line end at `at`, if it only wraps base64.
fn wrapping(bytes: &[u8], at: usize) -> usize {
    let length = match bytes[at..] {
        [b'\r', b'\n', ..] => 2,
        [b'\r'] | [b'\n', ..] => 1,
        _ => return 0,
    };
    let line = at.checked_sub(WRAPPED_BYTES).map(|from| &bytes[from..at]);
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    if line.is_some_and(|line| line.iter().all(is_base64)) { length } else { 0 }
}
