//! Replaces text in a file's content, or says why it does not match.

/// Characters of a line that a complaint quotes.
const QUOTED_CHARS: usize = 200;
const PLACES_NAMED: usize = 10;

/// An error follows the file's name.
pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, String> {
    // A model writes bare line feeds, whatever the file has.
    let is_crlf = !text.contains(old) && text.contains("\r\n") && !old.contains('\r');
    let [old, new] =
        [old, new].map(|it| if is_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.to_owned() });
    let line_of = |(at, _): (usize, &str)| (text[..at].matches('\n').count() + 1).to_string();
    match text.matches(&old).count() {
        _ if old.is_empty() => {
            Err("cannot have empty text replaced; quote some of it, or write the whole file".to_owned())
        }
        0 => Err(format!("does not have the text to replace; {}", nearest(text, &old))),
        count @ 2.. if !all => {
            let lines = Vec::from_iter(text.match_indices(&old).take(PLACES_NAMED).map(line_of)).join(", ");
            Err(format!(
                "has that text more than once ({count} times, at lines {lines}); quote more of it, or replace all"
            ))
        }
        _ => Ok(text.replace(&old, &new)),
    }
}

/// Where the most lines of `old` are, but for their white space, and the first that differs there.
fn nearest(text: &str, old: &str) -> String {
    let (lines, wanted) = (Vec::from_iter(text.lines()), Vec::from_iter(old.trim_matches(['\r', '\n']).lines()));
    let is_alike = |(line, quoted): &(&&str, &&str)| {
        !quoted.trim().is_empty() && line.split_whitespace().eq(quoted.split_whitespace())
    };
    let score = |start: &usize| lines[*start..].iter().zip(&wanted).filter(is_alike).count();
    let best = (0..lines.len()).rev().max_by_key(score).filter(|start| score(start) > 0);
    let differing =
        best.and_then(|start| (start..).zip(lines[start..].iter().zip(&wanted)).find(|(_, (it, quoted))| it != quoted));
    let Some((index, pair @ (line, quoted))) = differing else {
        return "nothing in it is like that, so read it again".to_owned();
    };
    let [line, quoted] = [line, quoted].map(|it| String::from_iter(it.chars().take(QUOTED_CHARS)));
    let how = if is_alike(&pair) { "differs in white space" } else { "differs" };
    format!("line {} {how}: it is {line:?}, and you gave {quoted:?}", index + 1)
}
