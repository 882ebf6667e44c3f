//! Digests the variables and secrets that a command would get now.

use crate::effects::site::Site;
use crate::run::Variables;
use crate::run::rules::dependence::is_incidental;
use crate::workflow::Digest;

/// Enough to tell two values apart, and too few to confirm a guess at one among very many.
const DIGITS: usize = 8;

impl Site {
    /// A secret that cannot be had is left out.
    pub fn variables(&self, key: &[u8]) -> Variables {
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_encoded_bytes())));
        let of_file =
            self.file_variables().unwrap_or_default().into_iter().map(|(name, value)| (name, value.into_bytes()));
        let secrets = self.secrets.iter().filter_map(|it| Some((it.name(), self.secret(it).ok()?.into_bytes())));
        let digested = |(name, value): (String, Vec<u8>)| {
            let digest = Digest::of_bytes([key, name.as_bytes(), b"=", &value].concat());
            (name, digest.hex()[..DIGITS].to_owned())
        };
        inherited.chain(of_file).filter(|(name, _)| !is_incidental(name)).chain(secrets).map(digested).collect()
    }
}
