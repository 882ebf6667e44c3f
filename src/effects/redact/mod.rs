//! Takes secrets out of text, JSON and byte streams.

mod needle;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::needle::{CONTEXT_BYTES, Needle};
use crate::run::{Captured, Flaw, MASK};

/// From this length on, text gives a secret away wherever it shows. Shorter text, like `}`, is everywhere.
pub const TELLING_BYTES: usize = 8;

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Redactor {
    /// Every form in which a secret may show, and where that secret is from.
    needles: BTreeSet<(Needle, String)>,
}

/// Where the secrets that were masked are from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Masked(BTreeSet<String>);

impl Masked {
    pub fn sources(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| Vec::from_iter(self.0.iter().map(String::as_str)).join(" and "))
    }

    pub fn flaw(&self) -> Option<Flaw> {
        self.sources().map(Flaw::Masked)
    }
}

impl Redactor {
    /// From now on hides `secret`, in every form that is known.
    pub fn hide(&mut self, secret: &str, source: impl ToString) {
        self.needles.extend(Needle::all_of(secret).into_iter().map(|needle| (needle, source.to_string())));
    }

    pub fn is_empty(&self) -> bool {
        self.needles.is_empty()
    }

    pub fn text(&self, text: &str) -> String {
        self.text_noting(text, &mut Masked::default())
    }

    pub fn text_noting(&self, text: &str, masked: &mut Masked) -> String {
        let mut clean = Vec::with_capacity(text.len());
        self.mask(text.as_bytes(), 0..text.len(), &mut clean, masked);
        String::from_utf8_lossy(&clean).into_owned()
    }

    /// The text as it is recorded, with its flaw if it held a secret.
    pub fn captured(&self, text: &str) -> Captured {
        let mut masked = Masked::default();
        let text = self.text_noting(text, &mut masked);
        Captured { altered: masked.flaw().map(Box::new), ..text.into() }
    }

    /// Redacts strings and keys, at any depth.
    pub fn value(&self, value: Value) -> Value {
        self.value_noting(value, &mut Masked::default())
    }

    pub fn value_noting(&self, value: Value, masked: &mut Masked) -> Value {
        match value {
            Value::String(text) => self.text_noting(&text, masked).into(),
            Value::Number(number) if self.text_noting(&number.to_string(), masked).contains(MASK) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.value_noting(item, masked)).collect(),
            Value::Object(fields) => {
                let field =
                    |(key, item): (String, _)| (self.text_noting(&key, masked), self.value_noting(item, masked));
                fields.into_iter().map(field).collect()
            }
            other => other,
        }
    }

    /// Whether there is a secret in what `source` gives.
    pub fn finds_any_in(&self, mut source: impl io::Read) -> io::Result<bool> {
        let mut stream = self.stream(io::sink());
        if !self.is_empty() {
            io::copy(&mut source, &mut stream).and_then(|_| io::Write::flush(&mut stream))?;
        }
        Ok(stream.masked.sources().is_some())
    }

    /// A writer that redacts on the way to `sink`, wherever the writes happen to be cut.
    pub fn stream<W: io::Write>(&self, sink: W) -> Redacting<W> {
        Redacting { redactor: self.clone(), sink, masked: Masked::default(), held: Vec::new(), written: 0 }
    }

    /// Appends `bytes[part]` with each secret that starts before its end masked, overlapping ones as one.
    /// Returns how far that reached, which is past the end if a secret straddles it.
    fn mask(&self, bytes: &[u8], part: Range<usize>, clean: &mut Vec<u8>, masked: &mut Masked) -> usize {
        let each = self.needles.iter().flat_map(|(needle, source)| needle.find(bytes).map(move |at| (at, source)));
        let mut found: Vec<_> = each.collect();
        found.sort_unstable_by_key(|(secret, _)| secret.start);
        let mut done = part.start;
        for (secret, source) in found.into_iter().take_while(|(secret, _)| secret.start < part.end) {
            if secret.start >= done {
                clean.extend_from_slice(&bytes[done..secret.start]);
                clean.extend_from_slice(MASK.as_bytes());
            }
            masked.0.insert(source.clone());
            done = done.max(secret.end);
        }
        clean.extend_from_slice(bytes.get(done..part.end).unwrap_or_default());
        done.max(part.end)
    }

    /// Where the longest ending of `bytes` starts that more bytes could turn into a secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        self.needles.iter().filter_map(|(needle, _)| needle.unfinished_in(bytes)).min().unwrap_or(bytes.len())
    }
}

/// Passes bytes on as soon as they cannot be the start of a secret, so a live log does not lag.
pub struct Redacting<W> {
    redactor: Redactor,
    pub sink: W,
    pub masked: Masked,
    held: Vec<u8>,
    /// How many of the held bytes the sink has had already, as they are or as a mask.
    written: usize,
}

impl<W: io::Write> Redacting<W> {
    fn release(&mut self, until: usize) -> io::Result<()> {
        let mut clean = Vec::with_capacity(until);
        self.written = self.redactor.mask(&self.held, self.written..until, &mut clean, &mut self.masked);
        self.sink.write_all(&clean)
    }
}

impl<W: io::Write> io::Write for Redacting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.redactor.is_empty() {
            return self.sink.write(bytes);
        }
        self.held.extend_from_slice(bytes);
        let decided = self.redactor.undecided_from(&self.held);
        self.release(decided)?;
        self.written -= self.held.drain(..decided.saturating_sub(CONTEXT_BYTES)).len();
        Ok(bytes.len())
    }

    /// Writes what is held back, so it is for the end of the output. Should that be the start of a secret after all,
    /// the rest is still left out.
    fn flush(&mut self) -> io::Result<()> {
        self.release(self.held.len())?;
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};
    use serde_json::json;

    use super::*;

    fn hiding(secrets: &[&str]) -> Redactor {
        let mut redactor = Redactor::default();
        for secret in secrets {
            redactor.hide(secret, "a test");
        }
        redactor
    }

    #[test]
    fn overlapping_secrets_leave_no_part_behind() {
        assert_eq!(hiding(&["abcd", "cdef", ""]).text("-abcdef-abcd-ab"), "-[REDACTED]-[REDACTED]-ab");
    }

    #[test]
    fn a_secret_is_hidden_when_escaped_or_indented() {
        let redactor = hiding(&["first \"line\"\nsecond line\n}"]);
        assert_eq!(redactor.text(r#"{"key":"first \"line\"\nsecond line\n}"}"#), r#"{"key":"[REDACTED]"}"#);
        assert_eq!(redactor.text("  first \"line\"\r\n  second line\r\n  }"), "  [REDACTED]\r\n  [REDACTED]\r\n  }");
    }

    #[test]
    fn a_secret_is_hidden_in_base64_at_any_alignment_and_however_its_lines_are_wrapped() {
        let secret = "correct horse?>~battery staple, and more than fits on a line of base64";
        for (before, width, engine) in
            (0..60).flat_map(|n| [(n, 76, &STANDARD), (n, 64, &URL_SAFE), (n, 999, &STANDARD)])
        {
            let encoded = engine.encode(format!("{}{secret}\n", " ".repeat(before)));
            let wrapped = encoded.as_bytes().chunks(width).collect::<Vec<_>>().join(&b"\r\n"[..]);
            let mut stream = hiding(&[secret]).stream(Vec::new());
            wrapped.chunks(7).for_each(|chunk| stream.write_all(chunk).unwrap());
            stream.flush().unwrap();
            let left = String::from_utf8(stream.sink).unwrap().replace("\r\n", "");
            assert!(left.contains(MASK) && left.len() <= (before + 1) * 4 / 3 + MASK.len() + 6, "{left}");
        }
    }

    #[test]
    fn a_secret_is_hidden_however_much_of_it_is_percent_encoded() {
        for encoded in ["p%40ss%20w%2F%C3%B6rd%2525", "p%40ss+w/%c3%b6rd%2525", "p@ss w/örd%25", r"p@ss w\/\u00f6rd%25"]
        {
            assert_eq!(hiding(&["p@ss w/örd%25"]).text(&format!("?key={encoded}&")), "?key=[REDACTED]&");
        }
    }

    #[test]
    fn a_secret_is_hidden_as_a_shell_or_a_language_quotes_it() {
        for quoted in [r"it'\''s $a\b!", r#"it'"'"'s $a\b!"#, r"it's \$a\\b!", r"it\'s\ \$a\\b\!", r"it''s $a\b!"] {
            assert_eq!(hiding(&[r"it's $a\b!"]).text(&format!("+ true '{quoted}'")), "+ true '[REDACTED]'");
        }
    }

    #[test]
    fn json_is_redacted_in_keys_and_at_depth() {
        let clean = hiding(&["hunter2"]).value(json!({"hunter2": [{"a": "is hunter2"}, 7]}));
        assert_eq!(clean, json!({"[REDACTED]": [{"a": "is [REDACTED]"}, 7]}));
    }

    #[test]
    fn where_a_stream_is_cut_makes_no_difference() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut word = |lengths| (0..random.usize(lengths)).map(|_| random.char('a'..='c')).collect::<String>();
            let (first, second, text) = (word(1..5), word(1..7), word(0..40));
            let redactor = hiding(&[&first, &second]);
            let mut stream = redactor.stream(Vec::new());
            text.as_bytes().chunks(random.usize(1..6)).for_each(|chunk| stream.write_all(chunk).unwrap());
            stream.flush().unwrap();
            let clean = String::from_utf8(stream.sink).unwrap();
            assert_eq!(clean, redactor.text(&text));
            assert!(!clean.contains(&first) && !clean.contains(&second), "{clean}");
        }
    }

    #[test]
    fn a_stream_holds_back_only_what_may_become_a_secret() {
        let redactor = hiding(&["hunter2"]);
        let mut stream = redactor.stream(Vec::new());
        stream.write_all(b"50% \xff hun").unwrap();
        assert_eq!(stream.sink, b"50% \xff ");
        stream.flush().unwrap();
        stream.write_all(b"ter2!").unwrap();
        assert_eq!(stream.sink, b"50% \xff hun!");
    }
}
