//! Finds the parts of an expression whose truth is asked, so that text is judged there as it is in `when`.

use super::scan::quoted_len;

/// The filter that gives `false` for text that counts as false, and any other value as it is.
pub const TESTED: &str = "tested";

/// One level of brackets.
#[derive(Clone, Copy)]
struct Level {
    /// Where the current operand starts in the output.
    start: usize,
    /// It follows `not` or `if`.
    is_tested: bool,
    /// `and` and `or` ask for truth here. Elsewhere `a or b` picks a value, and the text `false` is one.
    is_condition: bool,
    is_in_if: bool,
}

pub fn with_tests(jinja: &str, is_condition: bool) -> String {
    let mut out = String::with_capacity(jinja.len());
    let mut level = Level { start: 0, is_tested: false, is_condition, is_in_if: false };
    let (mut outer, mut rest) = (Vec::new(), jinja);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !(c.is_alphanumeric() || c == '_')).unwrap_or(rest.len());
        let sign =
            if rest[first.len_utf8()..].starts_with('=') && "=!<>".contains(first) { 2 } else { first.len_utf8() };
        let token;
        (token, rest) = rest.split_at(quoted_len(rest).unwrap_or(word.max(sign)));
        let asks = level.is_condition || level.is_in_if;
        match token {
            "(" | "[" | "{" => {
                let is_group = token == "(" && out[level.start..].trim().is_empty() && ends_operand(rest);
                let is_condition = is_group && (asks || level.is_tested);
                out.push_str(token);
                outer.push(level);
                level = Level { start: out.len(), is_tested: false, is_condition, is_in_if: false };
            }
            // After an operand, `not` belongs to `not in` or `is not`.
            "not" if out[level.start..].trim().is_empty() => {
                out.push_str(token);
                (level.start, level.is_tested) = (out.len(), true);
            }
            ")" | "]" | "}" | "," | ":" | "=" | "and" | "or" | "if" | "else" => {
                let joins = matches!(token, "and" | "or");
                end_operand(&mut out, level.start, level.is_tested || level.is_in_if || (asks && joins));
                out.push_str(token);
                let is_in_if = token == "if" || (level.is_in_if && joins);
                let next = Level { start: out.len(), is_tested: false, is_in_if, ..level };
                level = if matches!(token, ")" | "]" | "}") { outer.pop().unwrap_or(next) } else { next };
            }
            _ => out.push_str(token),
        }
    }
    end_operand(&mut out, level.start, level.is_tested || level.is_in_if);
    out
}

/// Whether the bracket that was opened before this text is all of its operand, with no comparison or filter after it.
fn ends_operand(mut rest: &str) -> bool {
    let mut depth = 1;
    while let Some(first) = rest.chars().next().filter(|_| depth > 0) {
        depth += i32::from(first == '(') - i32::from(first == ')');
        rest = &rest[quoted_len(rest).unwrap_or(first.len_utf8())..];
    }
    rest.trim().is_empty() || [")", "and", "or", "if", "else"].iter().any(|next| rest.trim_start().starts_with(next))
}

fn end_operand(out: &mut String, start: usize, is_tested: bool) {
    if is_tested && !out[start..].trim().is_empty() {
        out.insert_str(start, " (");
        out.extend([")|", TESTED, " "]);
    }
}
