//! Cuts a name to fit, so that the part which tells it from the others stays.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// For each name, the number of the first character by which it differs from the one that is most like it.
pub fn telling_places(names: &[&str]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..names.len());
    order.sort_unstable_by_key(|index| names[*index]);
    let mut places = vec![0; names.len()];
    for &[one, other] in order.array_windows() {
        let shared = names[one].chars().zip(names[other].chars()).take_while(|(a, b)| a == b).count();
        (places[one], places[other]) = (places[one].max(shared), places[other].max(shared));
    }
    places
}

/// `charge[…inv-20417]`. What still does not fit is left for the canvas to cut from the end.
pub fn shorten(name: &str, telling: usize, width: u16) -> String {
    let (letters, width) = (Vec::from_iter(name.chars()), usize::from(width));
    let cells = |letters: &[char]| letters.iter().filter_map(|letter| letter.width()).sum::<usize>();
    let word = letters.iter().skip(telling + 1).take(width / 4).take_while(|letter| letter.is_alphanumeric()).count();
    // One more, for the mark of a cut or for the bracket that ends the name.
    let end = letters.len().min(telling + word + 2);
    if name.width() <= width || cells(&letters[..end]) <= width {
        return name.to_owned();
    }
    let head =
        letters.iter().position(|letter| *letter == '[').map_or(usize::MAX, |at| at + 1).min(width * 2 / 5).min(end);
    let room = width.saturating_sub(cells(&letters[..head]) + 1);
    let start = (head..end).find(|start| cells(&letters[*start..end]) <= room).unwrap_or(end);
    letters[..head].iter().chain(&['…']).chain(&letters[start..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened<const N: usize>(names: [&str; N], width: u16) -> [String; N] {
        let places = telling_places(&names);
        std::array::from_fn(|at| shorten(names[at], places[at], width).chars().take(width.into()).collect())
    }

    #[test]
    fn what_differs_stays() {
        let items = ["charge[customer-acme-inv-20417]", "charge[customer-acme-inv-20418]", "report"];
        assert_eq!(shortened(items, 18), ["charge[…inv-20417]", "charge[…inv-20418]", "report"]);
        let [one, other] = shortened(["load[s3://bucket/2026/eu/part.csv]", "load[s3://bucket/2026/us/part.csv]"], 16);
        assert!(one.contains("/eu") && other.contains("/us"), "{one} {other}");
    }
}
