//! SHA-256 digests, the currency of reuse: two things are the same when their digests are.

use std::str::FromStr;
use std::{fmt, io};

use derive_more::From;
use serde::Serialize;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest as _, Sha256};

use super::spelling;

/// A SHA-256 digest, written `sha256:` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, From)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Digests a value's compact JSON. Users' objects keep their keys sorted, so key order never counts.
    /// Nor does the spelling of a number.
    pub fn of(value: &impl Serialize) -> Self {
        Self::try_of(value).expect("omatui's types have text for keys, so JSON can hold them")
    }

    /// The same, for a value that may fail to serialise.
    pub fn try_of(value: &impl Serialize) -> serde_json::Result<Self> {
        let mut hasher = Hasher::default();
        spelling::write_respelled(&mut hasher, value).map(|()| hasher.finish())
    }

    /// Digests a stream, and counts its bytes.
    pub fn of_reader(mut reader: impl io::Read) -> io::Result<(Self, u64)> {
        let mut hasher = Hasher::default();
        let size = io::copy(&mut reader, &mut hasher)?;
        Ok((hasher.finish(), size))
    }

    pub fn bytes(self) -> [u8; 32] {
        self.0
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// A number from 0 up to 1 that is as evenly spread as a random one.
    pub fn fraction(&self) -> f64 {
        f64::from(u16::from_be_bytes([self.0[0], self.0[1]])) / 65536.0
    }

    /// The first twelve hex digits: enough to tell two digests apart by eye.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

/// A large plan writes several for each task, so this allocates nothing.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
        write!(f, "sha256:{}", str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut bytes)?;
        Ok(Self(bytes))
    }
}

#[derive(Default)]
struct Hasher(Sha256);

impl Hasher {
    fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn digest(json: &str) -> Digest {
        Digest::of(&serde_json::from_str::<Value>(json).unwrap())
    }

    /// Fails if a dependency turns on serde_json's `preserve_order`, which would change every stored digest.
    #[test]
    fn key_order_does_not_count() {
        assert_eq!(digest(r#"{"b":1,"a":2}"#), Digest::of_bytes(r#"{"a":2,"b":1}"#));
    }

    #[test]
    fn large_integers_do_not_collide() {
        assert_ne!(digest("9007199254740993"), digest("9007199254740992"));
    }
}
