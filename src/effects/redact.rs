//! Takes secrets out of text, JSON and byte streams.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MASK: &str = "[REDACTED]";
/// From this length on, text gives a secret away wherever it shows. Shorter text, like `}`, is everywhere.
pub const TELLING_BYTES: usize = 8;

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Redactor {
    /// Every form in which a secret may show. None is empty.
    needles: BTreeSet<String>,
}

impl Redactor {
    /// From now on hides `secret`: as it is, escaped for JSON, and line by line, since tools indent what they print.
    pub fn hide(&mut self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= TELLING_BYTES);
        for form in lines.chain([secret.trim()]).filter(|form| !form.is_empty()) {
            let quoted = Value::from(form).to_string();
            self.needles.extend([form.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut clean = Vec::with_capacity(text.len());
        self.mask(text.as_bytes(), 0..text.len(), &mut clean);
        String::from_utf8_lossy(&clean).into_owned()
    }

    /// Redacts strings and keys, at any depth.
    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, item)| (self.text(&key), self.value(item))).collect()
            }
            other => other,
        }
    }

    /// A writer that redacts on the way to `sink`, wherever the writes happen to be cut.
    pub fn stream<W: io::Write>(&self, sink: W) -> Redacting<W> {
        Redacting { redactor: self.clone(), sink, held: Vec::new(), written: 0 }
    }

    /// Appends `bytes[part]` with each secret that starts before its end masked, overlapping ones as one.
    /// Returns how far that reached, which is past the end if a secret straddles it.
    fn mask(&self, bytes: &[u8], part: Range<usize>, clean: &mut Vec<u8>) -> usize {
        let mut found: Vec<Range<usize>> = self.needles.iter().flat_map(|needle| occurrences(bytes, needle)).collect();
        found.sort_unstable_by_key(|secret| secret.start);
        let mut done = part.start;
        for secret in found.into_iter().take_while(|secret| secret.start < part.end) {
            if secret.start >= done {
                clean.extend_from_slice(&bytes[done..secret.start]);
                clean.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(secret.end);
        }
        clean.extend_from_slice(bytes.get(done..part.end).unwrap_or_default());
        done.max(part.end)
    }

    /// Where the longest ending of `bytes` starts that more bytes could turn into a secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let start_of = |needle: &String| {
            ((bytes.len() + 1).saturating_sub(needle.len())..bytes.len())
                .find(|&start| needle.as_bytes().starts_with(&bytes[start..]))
        };
        self.needles.iter().filter_map(start_of).min().unwrap_or(bytes.len())
    }
}

/// Every occurrence, overlapping ones too.
fn occurrences<'a>(bytes: &'a [u8], needle: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let finder = memchr::memmem::Finder::new(needle);
    let next_from = move |from: usize| finder.find(&bytes[from..]).map(|offset| from + offset);
    std::iter::successors(next_from(0), move |start| next_from(start + 1)).map(|start| start..start + needle.len())
}

/// Passes bytes on as soon as they cannot be the start of a secret, so a live log does not lag.
pub struct Redacting<W> {
    redactor: Redactor,
    pub sink: W,
    held: Vec<u8>,
    /// How many of the held bytes the sink has had already, as they are or as a mask.
    written: usize,
}

impl<W: io::Write> Redacting<W> {
    fn release(&mut self, until: usize) -> io::Result<()> {
        let mut clean = Vec::with_capacity(until);
        self.written = self.redactor.mask(&self.held, self.written..until, &mut clean);
        self.sink.write_all(&clean)
    }
}

impl<W: io::Write> io::Write for Redacting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let decided = self.redactor.undecided_from(&self.held);
        self.release(decided)?;
        self.held.drain(..decided);
        self.written -= decided;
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

    use serde_json::json;

    use super::*;

    fn hiding(secrets: &[&str]) -> Redactor {
        let mut redactor = Redactor::default();
        for secret in secrets {
            redactor.hide(secret);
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
