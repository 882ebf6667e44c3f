//! Splits text at `${{` and `}}`. Jinja's own delimiters are never looked for, so a shell's `${#x}` stays text.

pub const OPEN: &str = "${{";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Expression(&'a str),
}

/// The pieces of `text`, or `None` if an expression is never closed.
pub fn pieces(text: &str) -> Option<Vec<Piece<'_>>> {
    let mut found = Vec::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once(OPEN) {
        let end = closing(inside)?;
        found.extend((!before.is_empty()).then_some(Piece::Text(before)));
        found.push(Piece::Expression(inside[..end].trim()));
        rest = &inside[end + 2..];
    }
    found.extend((!rest.is_empty()).then_some(Piece::Text(rest)));
    Some(found)
}

/// A template that renders as exactly `text`.
pub fn escape(text: &str) -> String {
    text.replace(OPEN, "${{ '${{' }}")
}

/// The length of the quoted string that `text` starts with, quotes included.
pub fn quoted_len(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next().filter(|(_, byte)| matches!(byte, b'"' | b'\''))?;
    while let Some((position, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == quote {
            return Some(position + 1);
        }
    }
    None
}

/// The first `}}` that is neither in a string nor the end of a map.
fn closing(inside: &str) -> Option<usize> {
    let bytes = inside.as_bytes();
    let (mut position, mut depth) = (0, 0usize);
    loop {
        match bytes.get(position)? {
            b'"' | b'\'' => position += quoted_len(&inside[position..])? - 1,
            b'{' => depth += 1,
            b'}' if depth == 0 && bytes.get(position + 1) == Some(&b'}') => return Some(position),
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        position += 1;
    }
}
