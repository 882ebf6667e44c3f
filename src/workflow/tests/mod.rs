//! The loader, tested from text to [`Plan`].

mod agentctl;
mod expansion;
mod fingerprints;
mod helpers;
mod open_multi_agent;
mod properties;
mod refusals;
mod spellings;
mod templates;
