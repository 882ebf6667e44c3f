//! What a step of long-term memory asks, and what it is answered. The forms and the scores are agentctl's.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU16};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compute::action_output;
use crate::run::facts::Time;
use crate::workflow::schema::{Data, EmbeddingProvider, LongTerm};
use crate::workflow::{Digest, template};

const MILLION: u32 = 1_000_000;
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// A step's `with`. Each verb reads its own keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MemoryRequest {
    namespace: Option<String>,
    pub key: String,
    entry: Option<MemoryEntry>,
    content: Option<Content>,
    value: Value,
    text: Option<String>,
    metadata: Data,
    retention_days: Option<NonZeroU16>,
    query: String,
    mode: Mode,
    limit: Option<NonZeroU8>,
    filters: Data,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MemoryEntry {
    #[serde(default)]
    format_version: u32,
    content: Content,
    #[serde(default)]
    metadata: Data,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "type")]
enum Content {
    Text {
        text: String,
    },
    /// `text` is what a search goes by.
    Json {
        value: Value,
        text: Option<String>,
    },
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    /// The share of the query's words that an entry has.
    #[default]
    Text,
    /// The cosine of their embeddings.
    Vector,
    /// The mean of the two.
    Hybrid,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryRecord {
    pub namespace: String,
    pub key: String,
    entry: MemoryEntry,
    embedding_provider: EmbeddingProvider,
    embedding_dimensions: u16,
    created_at: String,
    updated_at: String,
    expires_at: Option<String>,
}

impl MemoryRequest {
    pub fn namespace<'a>(&'a self, settings: &'a LongTerm) -> &'a str {
        self.namespace.as_ref().or(settings.namespace.as_ref()).map_or("default", String::as_str)
    }

    pub fn expiry(&self, settings: &LongTerm, now: Time) -> Option<Time> {
        self.retention_days.or(settings.retention_days).map(|days| now.after(u64::from(days.get()) * DAY_MILLIS))
    }

    /// The record that a write leaves in the place of `earlier`.
    pub fn record(&self, settings: &LongTerm, earlier: Option<MemoryRecord>, now: Time) -> MemoryRecord {
        let written = self.entry.as_ref().map(|entry| entry.content.clone()).or(self.content.clone());
        let content = match written.unwrap_or(Content::Json { value: self.value.clone(), text: self.text.clone() }) {
            Content::Json { value, text: None } => Content::Json { text: Some(template::as_text(&value)), value },
            whole => whole,
        };
        let metadata = self.entry.as_ref().map(|entry| &entry.metadata).filter(|own| !own.is_empty());
        MemoryRecord {
            namespace: self.namespace(settings).to_owned(),
            key: self.key.clone(),
            entry: MemoryEntry { format_version: 1, content, metadata: metadata.unwrap_or(&self.metadata).clone() },
            embedding_provider: EmbeddingProvider::LocalHash,
            embedding_dimensions: settings.dimensions(),
            created_at: earlier.map_or_else(|| now.to_string(), |earlier| earlier.created_at),
            updated_at: now.to_string(),
            expires_at: self.expiry(settings, now).map(|time| time.to_string()),
        }
    }

    /// The output of a search among the `records` of its namespace.
    pub fn search(&self, settings: &LongTerm, records: &[MemoryRecord]) -> Value {
        let (wanted, limit) = (words(&self.query), self.limit.map_or(10, NonZeroU8::get));
        let fits =
            |it: &&MemoryRecord| self.filters.iter().all(|(key, value)| it.entry.metadata.get(key) == Some(value));
        let scored = records.iter().filter(fits).map(|record| {
            let found = words(record.text());
            let (text, vector) = (share(&wanted, &found), cosine(&wanted, &found, settings.dimensions()));
            match self.mode {
                Mode::Text => (record, text, text, 0),
                Mode::Vector => (record, vector, text, vector),
                Mode::Hybrid => (record, text.midpoint(vector), text, vector),
            }
        });
        let mut scored = Vec::from_iter(scored.filter(|(_, score, ..)| *score > 0));
        scored.sort_unstable_by_key(|(record, score, ..)| (MILLION - score, &record.key));
        let results = Vec::from_iter(scored.into_iter().take(limit.into()).map(|(record, score, text, vector)| {
            json!({ "record": record, "scoreMillionths": score, "textScoreMillionths": text, "vectorScoreMillionths": vector })
        }));
        let query = json!({
            "namespace": self.namespace(settings), "text": self.query, "mode": self.mode, "limit": limit,
            "filters": self.filters,
        });
        action_output(false, json!({ "count": results.len(), "query": query, "results": results }))
    }
}

impl MemoryRecord {
    fn text(&self) -> &str {
        match &self.entry.content {
            Content::Text { text } => text,
            Content::Json { text, .. } => text.as_deref().unwrap_or_default(),
        }
    }

    pub fn as_written(&self) -> Value {
        let mut fields = json!(self);
        fields.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| key != "createdAt" && key != "updatedAt"));
        action_output(true, fields)
    }
}

pub fn as_read(record: Option<&MemoryRecord>) -> Value {
    let value = record.map(|record| match &record.entry.content {
        Content::Text { text } => json!(text),
        Content::Json { value, .. } => value.clone(),
    });
    action_output(false, json!({ "value": value, "record": record }))
}

fn words(text: &str) -> Vec<String> {
    text.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn share(wanted: &[String], found: &[String]) -> u32 {
    let wanted = BTreeSet::from_iter(wanted);
    let shared = wanted.iter().filter(|word| found.contains(word)).count();
    (shared * MILLION as usize).checked_div(wanted.len()).unwrap_or(0) as u32
}

/// Each word adds or takes away 1 in the dimension that its SHA-256 picks.
fn cosine(one: &[String], other: &[String], dimensions: u16) -> u32 {
    let [one, other] = [one, other].map(|words| {
        let mut vector = BTreeMap::<u32, f64>::new();
        for word in words {
            let start = u32::from_str_radix(&Digest::of_bytes(word).hex()[..6], 16).unwrap_or_default();
            *vector.entry((start >> 8) % u32::from(dimensions)).or_default() += if start & 1 == 0 { 1.0 } else { -1.0 };
        }
        vector
    });
    let dot = |one: &BTreeMap<u32, f64>, other: &BTreeMap<u32, f64>| {
        one.iter().filter_map(|(at, value)| Some(value * other.get(at)?)).sum::<f64>()
    };
    // What is negative, or is no number because a vector is empty, becomes 0.
    ((dot(&one, &other) / (dot(&one, &one) * dot(&other, &other)).sqrt() * f64::from(MILLION)).round() as u32)
        .min(MILLION)
}
