//! Task ids for tasks that have only a title.

use std::collections::{HashMap, HashSet};

use super::limits;

#[derive(Default)]
pub struct Slugs {
    taken: HashSet<String>,
    /// The last number that each slug was given, so that many alike do not cost by the square.
    numbered: HashMap<String, usize>,
}

impl Slugs {
    /// Keeps an id from being given out, and says whether it was free.
    pub fn reserve(&mut self, id: &str) -> bool {
        self.taken.insert(id.to_owned())
    }

    /// An id that no other title has been given.
    pub fn for_title(&mut self, title: &str) -> String {
        let slug = slug(title);
        let (mut id, number) = (slug.clone(), self.numbered.entry(slug.clone()).or_insert(1));
        while !self.taken.insert(id.clone()) {
            *number += 1;
            id = format!("{slug}-{number}");
        }
        id
    }
}

fn slug(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut words: Vec<String> = words.map(str::to_lowercase).collect();
    if words.first().is_none_or(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
        words.insert(0, "task".to_owned());
    }
    let slug = words.join("-");
    slug[..slug.len().min(limits::ID_CHARS / 2)].trim_end_matches('-').to_owned()
}
