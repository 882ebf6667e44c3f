//! Finds the paths that an expression reads, and respells hyphenated keys so that Jinja does not subtract them.

use super::scan::quoted_len;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Inputs,
    Vars,
    Memory,
    Tasks,
    /// The arguments of a tool call.
    Args,
    /// When the run's lineage began, and its slot.
    Run,
}

impl Root {
    pub const ALL: [Self; 6] = [Self::Inputs, Self::Vars, Self::Memory, Self::Tasks, Self::Args, Self::Run];

    pub fn name(self) -> &'static str {
        match self {
            Self::Inputs => "inputs",
            Self::Vars => "vars",
            Self::Memory => "memory",
            Self::Tasks => "tasks",
            Self::Args => "args",
            Self::Run => "run",
        }
    }
}

/// A path as far as it is spelled out: `tasks.build.output[i]` has the keys `build` and `output`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub root: Root,
    pub keys: Vec<String>,
}

impl Reference {
    /// The input, variable, memory key or task that is read; `None` if any of them may be.
    pub fn name(&self) -> Option<&str> {
        self.keys.first().map(String::as_str)
    }
}

pub struct Analysis<'a> {
    /// The expression as Jinja should see it.
    pub jinja: String,
    pub references: Vec<Reference>,
    pub filters: Vec<&'a str>,
    /// Whether it may do more with a number than hand it on or write it out.
    pub computes: bool,
    /// Whether it holds a comparison with quoted text that ends a line.
    pub expects_line_end: bool,
}

/// The filters that do not look at the size of a number.
const HANDING_ON: [&str; 9] = ["default", "first", "fromjson", "join", "last", "length", "list", "map", "tojson"];
/// The filters that take a number as text.
const OF_TEXT: [&str; 7] = ["lines", "lower", "replace", "split", "string", "trim", "upper"];

pub fn analyse(expression: &str) -> Analysis<'_> {
    let mut jinja = String::with_capacity(expression.len());
    let (mut references, mut filters) = (Vec::new(), Vec::new());
    let (mut rest, mut computes, mut expects_line_end) = (expression, false, false);
    while let Some(first) = rest.chars().next() {
        // A key that comes after an index or a call. What follows the point of a number starts with a digit.
        if let Some((key, after)) = next_key(rest).filter(|(key, _)| first == '.' && !key.starts_with(char::is_numeric))
        {
            jinja.push_str(&format!("[\"{key}\"]"));
            rest = after;
            continue;
        }
        let (start, word) = (expression.len() - rest.len(), word_len(rest, |_| false));
        let (token, after) = rest.split_at(quoted_len(rest).unwrap_or(word.max(first.len_utf8())));
        let starts_path = !jinja.ends_with('.');
        let alias = after.strip_prefix(".output").filter(|after| token == "loop" && word_len(after, |_| false) == 0);
        let (root, mut keys, after) = match (Root::ALL.into_iter().find(|root| root.name() == token), alias) {
            (Some(root), _) if starts_path => (root, Vec::new(), after),
            (_, Some(after)) if starts_path => (Root::Vars, vec!["loopPrevious".to_owned()], after),
            _ => {
                let next = after.trim_start_matches('=').trim_start();
                let before_number = next.starts_with(|c: char| c.is_ascii_digit() || c == '-');
                let before_boolean = ["true", "false"].contains(&&next[..word_len(next, |_| false)]);
                let before_text = quoted_len(next).is_some();
                let is_comparison = matches!(token, "=" | "!") && after.starts_with('=');
                computes |= matches!(token, "+" | "-" | "*" | "/" | "%" | "<" | ">" | "in" | "is");
                computes |= is_comparison && !before_text;
                expects_line_end |= quoted_len(token).is_some()
                    && token[..token.len() - 1].ends_with("\\n")
                    && (jinja.trim_end().ends_with("==") || jinja.trim_end().ends_with("!="));
                let before_numbers = next.strip_prefix(['[', '(']).is_some_and(|it| it.starts_with(char::is_numeric));
                match token {
                    "in" if before_numbers => {
                        let operand = jinja.trim_end().strip_suffix(" not").map_or(jinja.len(), str::len);
                        jinja.insert_str(operand, "|unambiguous ");
                    }
                    "|" => filters.push(&next[..word_len(next, |_| false)]),
                    // Jinja orders all text after all numbers, so a command's `"7"` would be more than 100.
                    "<" | ">" if before_number => jinja.push_str("|numeric"),
                    // And its `"0"` would quietly differ from 0, and its `"true"` from true.
                    _ if is_comparison && (before_number || before_boolean) => jinja.push_str("|unambiguous"),
                    _ => {}
                }
                jinja.push_str(token);
                rest = after;
                continue;
            }
        };
        rest = after;
        while let Some((key, after)) = next_key(rest) {
            keys.push(key.to_owned());
            rest = after;
        }
        jinja.push_str(root.name());
        jinja.extend(keys.iter().map(|key| format!("[\"{key}\"]")));
        jinja.push_str(filter_for(&expression[..start], rest));
        references.push(Reference { root, keys });
    }
    computes |= filters.iter().any(|filter| !HANDING_ON.contains(filter) && !OF_TEXT.contains(filter));
    Analysis { jinja, references, filters, computes, expects_line_end }
}

/// The filter that a path needs between this text and that, so that a number is not taken for text or the reverse.
fn filter_for(before: &str, after: &str) -> &'static str {
    let (before, after) = (before.trim_end(), after.trim_start());
    if let Some(filter) = after.strip_prefix('|').map(str::trim_start) {
        return if OF_TEXT.contains(&&filter[..word_len(filter, |_| false)]) { "|spelled" } else { "" };
    }
    let operators = ['+', '-', '*', '/', '%'];
    if before.ends_with(operators) || after.starts_with(operators) || after.starts_with(['[', '.', '(']) {
        return "";
    }
    let other = after.trim_start_matches(['=', '!', '<', '>', ' ']);
    let is_with_text = quoted_len(other).is_some() && other.len() < after.len();
    let is_ordered = after.starts_with(['<', '>']) || before.trim_end_matches('=').ends_with(['<', '>']);
    match is_ordered {
        _ if before.ends_with('~') || after.starts_with('~') => "|spelled",
        // A version such as `3.10` is a number to YAML, and text to whoever compares it.
        false if is_with_text && quoted_len(other).is_some_and(|end| other[..end].contains('.')) => "|spelled",
        true if !is_with_text && !before.trim_end_matches(['=', '<', '>', ' ']).ends_with(['"', '\'']) => "|ordered",
        _ => "",
    }
}

fn word_len(text: &str, also: impl Fn(char) -> bool) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || c == '_' || also(c))).unwrap_or(text.len())
}

/// Reads `.key` or `["key"]`. A number is left to Jinja, for which it is an index.
fn next_key(text: &str) -> Option<(&str, &str)> {
    if let Some(dotted) = text.strip_prefix('.') {
        let key = dotted[..word_len(dotted, |c| c == '-')].trim_end_matches('-');
        return (!key.bytes().all(|byte| byte.is_ascii_digit())).then(|| dotted.split_at(key.len()));
    }
    let bracketed = text.strip_prefix('[')?;
    let (quoted, after) = bracketed.split_at(quoted_len(bracketed)?);
    let key = &quoted[1..quoted.len() - 1];
    (!key.contains(['\\', '"'])).then_some((key, after.strip_prefix(']')?))
}
