//! Reads the blobs that hold large outputs, and keeps the latest few, since many tasks tend to read the same one.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use serde_json::Value;

use super::blobs::Blobs;
use crate::run::{Blob, BlobReader, Unreadable};

/// Bytes of blobs to keep in memory, beyond the two latest.
const KEPT_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct OutputBlobs {
    blobs: Blobs,
    /// The newest first.
    latest: Mutex<VecDeque<(Blob, BlobForm, Arc<Value>)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BlobForm {
    Text,
    Json,
}

impl OutputBlobs {
    pub fn new(blobs: Blobs) -> Self {
        Self { blobs, latest: Mutex::default() }
    }

    fn read(&self, blob: Blob, reading: BlobForm) -> Result<Arc<Value>, Unreadable> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., value)) = latest.iter().find(|it| (it.0, it.1) == (blob, reading)) {
            return Ok(Arc::clone(value));
        }
        let text =
            self.blobs.text(blob.digest).map_err(|fault| Unreadable(format!("the output {}: {fault}", blob.digest)))?;
        let value = Arc::new(match reading {
            BlobForm::Text => Value::String(text),
            BlobForm::Json => serde_json::from_str(text.trim_start_matches('\u{feff}'))?,
        });
        latest.push_front((blob, reading, Arc::clone(&value)));
        while latest.iter().skip(2).map(|(blob, ..)| blob.size).sum::<u64>() > KEPT_BYTES {
            latest.pop_back();
        }
        Ok(value)
    }
}

impl BlobReader for OutputBlobs {
    fn text(&self, blob: Blob) -> Result<Arc<Value>, Unreadable> {
        self.read(blob, BlobForm::Text)
    }

    fn json(&self, blob: Blob) -> Result<Arc<Value>, Unreadable> {
        self.read(blob, BlobForm::Json)
    }
}
