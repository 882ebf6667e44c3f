//! Long-term memory: entries that the ledger keeps from one run to the next.

use std::num::NonZeroU16;

use super::form::{choice, section};

section! {
    #[derive(Default)]
    pub struct LongTerm {
        pub provider: Option<LongTermProvider>,
        /// For the steps that name none. The default is `default`.
        pub namespace: Option<String>,
        /// How long an entry lasts, unless its step says otherwise. The default is for good.
        pub retention_days: Option<NonZeroU16>,
        #[serde(default)]
        pub embedding: Embedding,
    }

    #[derive(Default)]
    pub struct Embedding {
        pub provider: Option<EmbeddingProvider>,
        /// The default is 64.
        pub dimensions: Option<NonZeroU16>,
    }
}

choice! {
    pub enum LongTermProvider in "snake_case" {
        /// The ledger.
        Sqlite,
    }

    pub enum EmbeddingProvider in "snake_case" {
        /// Counts words by their hashes, and asks no model.
        LocalHash,
    }

    pub enum MemoryVerb in "snake_case" {
        Read,
        Search,
        Write,
    }
}

impl LongTerm {
    pub fn dimensions(&self) -> u16 {
        self.embedding.dimensions.map_or(64, NonZeroU16::get)
    }
}
