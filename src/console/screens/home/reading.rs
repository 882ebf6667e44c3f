//! One reading of the ledger for the home screen.

use std::collections::HashSet;

use crate::ledger::{Criterion, Summary};
use crate::ops::{self, InboxItem, Store, Underway, Upcoming, by_cause, query_of};
use crate::run::RunId;

const INBOX_LIMIT: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// As it was typed.
    pub search: String,
    /// The most runs to read.
    pub limit: usize,
}

#[derive(Default)]
pub struct Reading {
    /// All that needs a person, whether or not it was searched for.
    pub inbox: Vec<InboxItem>,
    pub groups: Vec<Vec<InboxItem>>,
    pub underway: Vec<Underway>,
    pub upcoming: Vec<Upcoming>,
    pub runs: Vec<Summary>,
}

impl Reading {
    pub fn of(store: &Store, Request { search, limit }: &Request) -> ops::Result<Self> {
        let (inbox, mut query) = (store.inbox(INBOX_LIMIT)?, query_of(search, ops::now()));
        let (mut shown, mut underway, mut upcoming) = (inbox.clone(), store.underway()?, store.upcoming()?);
        let runs = store.search(&query, *limit)?;
        if !query.0.is_empty() {
            query.0.insert(
                0,
                vec![Criterion::Among(
                    inbox
                        .iter()
                        .map(|it| &it.run)
                        .chain(underway.iter().map(|it| &it.run))
                        .map(|it| it.id.clone())
                        .collect(),
                )],
            );
            let found = HashSet::<RunId>::from_iter(store.search(&query, usize::MAX)?.into_iter().map(|run| run.id));
            let holds = |text: &str| text.to_lowercase().contains(&search.trim().to_lowercase());
            shown.retain(|item| found.contains(&item.run.id) || holds(&item.attention.text));
            underway.retain(|it| found.contains(&it.run.id));
            upcoming.retain(|it| holds(&it.name));
        }
        Ok(Self { inbox, groups: by_cause(shown), underway, upcoming, runs })
    }

    /// How many rows the inbox has with no search, such as `3` or `200+`.
    pub fn inbox_size(&self) -> Option<String> {
        let more = if self.inbox.len() >= INBOX_LIMIT { "+" } else { "" };
        self.inbox.first().map(|_| format!("{}{more}", by_cause(self.inbox.clone()).len()))
    }
}
