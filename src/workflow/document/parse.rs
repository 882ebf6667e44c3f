//! Text becomes a tree.
//!
//! The YAML library gives no positions, but it lends out slices of the source, and a slice's address is its position.
//! It lends numbers and booleans only when asked for text, so a second pass asks for those.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::node::{Entry, Kind, Node};
use crate::workflow::limits;
use crate::workflow::problem::{Code, Problem, Span};

/// What text that was copied from a page often has for spaces. To YAML it is a letter.
const NO_BREAK_SPACE: char = '\u{a0}';

/// Parses one document and applies its merge keys. Duplicate keys go to `problems`, so that checking can go on.
pub fn parse(text: &str, problems: &mut Vec<Problem>) -> Result<Node, Problem> {
    refuse_deep_brackets(text)?;
    // YAML covers JSON but for its surrogate pairs, which is how many programs write emoji.
    let mut root = yaml(text).or_else(|problem| json(text).ok_or(problem))?;
    settle(&mut root, problems);
    Ok(root)
}

fn yaml(text: &str) -> Result<Node, Problem> {
    let mut found = None;
    for (position, document) in serde_yaml::Deserializer::from_str(text).enumerate() {
        let node = Build::over(text, &Cell::default()).deserialize(document).map_err(|error| syntax(text, &error))?;
        if matches!(node.kind, Kind::Null) {
            continue;
        }
        if found.is_some() {
            let problem = Problem::new(Code::Syntax, "this is a second document", "keep one document to a file");
            return Err(problem.at(node.span));
        }
        found = Some((position, node));
    }
    let (position, mut root) = found.unwrap_or_default();
    if let Some(document) =
        has_literals(&root).then(|| serde_yaml::Deserializer::from_str(text).nth(position)).flatten()
    {
        Spell(text, &mut root).deserialize(document).map_err(|error| syntax(text, &error))?;
    }
    Ok(root)
}

fn json(text: &str) -> Option<Node> {
    let mut reader = serde_json::Deserializer::from_str(text);
    Build::over(text, &Cell::default()).deserialize(&mut reader).ok().filter(|_| reader.end().is_ok())
}

fn has_literals(node: &Node) -> bool {
    match &node.kind {
        Kind::Literal(..) => true,
        Kind::List(items) => items.iter().any(|item| matches!(item.kind, Kind::Null) || has_literals(item)),
        _ => node.entries().iter().any(|entry| has_literals(&entry.value)),
    }
}

/// The library scans a whole file before it checks the depth, in time that grows with the square of that depth. So
/// where open brackets pile up, it is first shown the text so far. They may only be text, as in terminal colours.
fn refuse_deep_brackets(text: &str) -> Result<(), Problem> {
    let (mut open, mut suspicious) = (0usize, 512);
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => continue,
        }
        if open == suspicious {
            suspicious *= 4;
            if let Some(problem) = yaml(&text[..position]).err().filter(|problem| problem.code == Code::LimitExceeded) {
                return Err(problem);
            }
        }
    }
    Ok(())
}

/// Whether a no-break space stands where YAML needs a space: in the indentation, or after a key.
fn has_false_space(line: &str) -> bool {
    let after_key = line.split_once(':').map(|(_, value)| value);
    [Some(line.trim_start_matches([' ', '-'])), after_key]
        .into_iter()
        .flatten()
        .any(|it| it.starts_with(NO_BREAK_SPACE))
}

fn false_space() -> Problem {
    Problem::new(Code::Syntax, "a no-break space (U+00A0) stands for a space", "replace it with an ordinary one")
}

fn syntax(text: &str, error: &serde_yaml::Error) -> Problem {
    const LINES_BACK: usize = 5;
    let start = error.location().map(|location| text.floor_char_boundary(location.index()));
    let above = error.location().map_or(0, |location| location.line().saturating_sub(1));
    let line = text.lines().nth(above).unwrap_or_default();
    // The library may stumble only some lines after a space that is none.
    let mut nearby = text.lines().take(above + 1).skip(above.saturating_sub(LINES_BACK));
    if let Some(line) = nearby.find(|line| has_false_space(line)) {
        return false_space().at(span_in(text, line));
    }
    if let Some(line) =
        text.lines().take(above + 1).skip(above.saturating_sub(1)).find(|it| it.trim_start().starts_with("//"))
    {
        return Problem::new(Code::Syntax, "`//` starts no comment here", "remove it, or start the comment with `#`")
            .at(span_in(text, line));
    }
    let message = error.to_string();
    let (code, message, hint) = if line[..line.len() - line.trim_start().len()].contains('\t') {
        (Code::Syntax, "a tab is used for indentation".to_owned(), "YAML indents with spaces: replace the tab")
    } else if line.starts_with("```") {
        (Code::Syntax, "this is a Markdown fence".to_owned(), "remove the lines of backticks around the file's content")
    } else if message.contains("limit exceeded") {
        (Code::LimitExceeded, message, "nest less deeply, or repeat fewer aliases")
    } else if line.contains("${{") {
        (Code::Syntax, message, "put quotes around a value that holds `${{ }}`")
    } else {
        (
            Code::Syntax,
            message,
            "check the indentation and brackets, and quote text that holds `: ` or starts with a sign",
        )
    };
    Problem::new(code, message, hint).at(start.map(|start| start..start + 1))
}

fn span_in(source: &str, slice: &str) -> Option<Span> {
    let start = slice.as_ptr().addr().checked_sub(source.as_ptr().addr())?;
    (start + slice.len() <= source.len()).then(|| start..start + slice.len())
}

/// The first pass: the shape and the values.
#[derive(Clone, Copy)]
struct Build<'a> {
    source: &'a str,
    /// The bytes built so far. Aliases can make them far more than the source has.
    built: &'a Cell<usize>,
}

impl<'a> Build<'a> {
    fn over(source: &'a str, built: &'a Cell<usize>) -> Self {
        Self { source, built }
    }

    fn spend<E: de::Error>(self, text: &str) -> Result<(), E> {
        const NODE_BYTES: usize = 16;
        self.built.set(self.built.get() + NODE_BYTES + text.len());
        if self.built.get() > limits::DOCUMENT_BYTES { Err(E::custom("size limit exceeded")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Build<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.spend("")?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_literals {
    ($($method:ident($type:ty) => $convert:expr;)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::new(Kind::Literal($convert(value), value.to_string())))
        }
    )*};
}

impl<'de> Visitor<'de> for Build<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a tag (quote text that starts with `!`)")
    }

    // What JSON has no number for becomes null here, and text in the second pass.
    visit_literals! {
        visit_bool(bool) => Value::from;
        visit_i64(i64) => Value::from;
        visit_u64(u64) => Value::from;
        visit_f64(f64) => Value::from;
        visit_i128(i128) => |_| Value::Null;
        visit_u128(u128) => |_| Value::Null;
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.spend(text)?;
        Ok(Node { span: span_in(self.source, text), ..text.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Node { span: items.first().and_then(|item| item.span.clone()), kind: Kind::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key_seed(Spelling(self.source))? {
            self.spend(&key.0)?;
            let mut value = map.next_value_seed(self)?;
            if value.text().is_none() || value.span.is_none() {
                value.span.clone_from(&key.1);
            }
            entries.push(Entry { key: key.0, key_span: key.1, value });
        }
        entries.shrink_to_fit();
        Ok(Node { span: entries.first().and_then(|entry| entry.key_span.clone()), kind: Kind::Map(entries) })
    }
}

/// A scalar as it is written, whatever it looks like.
struct Spelling<'de>(&'de str);

impl<'de> DeserializeSeed<'de> for Spelling<'_> {
    type Value = (String, Option<Span>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Spelling<'_> {
    type Value = (String, Option<Span>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain key")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok((text.to_owned(), span_in(self.0, text)))
    }
}

/// The second pass: it follows the tree of the first, and fills in how each literal is spelled.
struct Spell<'de, 'tree>(&'de str, &'tree mut Node);

impl<'de> DeserializeSeed<'de> for Spell<'de, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match &mut self.1.kind {
            Kind::List(_) | Kind::Map(_) => return deserializer.deserialize_any(self),
            Kind::Null | Kind::Text(_) => return deserializer.deserialize_ignored_any(IgnoredAny).map(drop),
            Kind::Literal(value, _) => {
                let (text, span) = Spelling(self.0).deserialize(deserializer)?;
                let kind = if value.is_null() { Kind::Text(text) } else { Kind::Literal(value.take(), text) };
                *self.1 = Node { kind, span };
            }
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for Spell<'de, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the same document as in the first pass")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        for item in self.1.children_mut() {
            if !matches!(item.kind, Kind::Null) {
                list.next_element_seed(Spell(self.0, item))?;
            } else if let Some((text, span)) = list.next_element_seed(Spelling(self.0))? {
                // Among a program's arguments, `~` and `null` are words.
                *item = Node { kind: Kind::Literal(Value::Null, text), span };
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.1.children_mut().into_iter().try_for_each(|value| {
            map.next_key::<IgnoredAny>()?.ok_or_else(|| de::Error::custom("the document changed between passes"))?;
            map.next_value_seed(Spell(self.0, value))
        })
    }
}

/// Reports duplicate and misspaced keys, and replaces each `<<` with the entries that it stands for.
fn settle(node: &mut Node, problems: &mut Vec<Problem>) {
    for child in node.children_mut() {
        settle(child, problems);
    }
    let Kind::Map(entries) = &mut node.kind else { return };
    let misspaced = entries.iter().filter(|entry| has_false_space(&entry.key));
    problems.extend(misspaced.map(|entry| false_space().at(entry.key_span.clone())));
    let plain = |(position, entry): (usize, &Entry)| {
        entry.key != "<<" && entries[..position].iter().all(|other| other.key != entry.key)
    };
    if entries.len() <= 16 && entries.iter().enumerate().all(plain) {
        return;
    }
    let (merges, mut own): (Vec<_>, Vec<_>) = entries.drain(..).partition(|entry| entry.key == "<<");
    let mut seen = HashSet::new();
    own.retain(|entry| {
        let first = seen.insert(entry.key.clone());
        if !first {
            let message = format!("duplicate key `{}`", entry.key);
            problems.push(Problem::new(Code::DuplicateKey, message, "keep one of the two").at(entry.key_span.clone()));
        }
        first
    });
    for merged in merges.iter().flat_map(|merge| merge.value.items()) {
        if !matches!(merged.kind, Kind::Map(_)) {
            problems.push(Problem::invalid("`<<` can only merge a map", "write `<<: *anchor`").at(merged.span.clone()));
        }
        own.extend(merged.entries().iter().filter(|entry| seen.insert(entry.key.clone())).cloned());
    }
    entries.append(&mut own);
}
