//! A failure's signature, and the episodes that bear on it.

use super::badges;
use crate::console::look::{Role, Words, format};
use crate::console::widget::Sheet;
use crate::run::{Evidence, Signature};

const MOST_EPISODES: usize = 50;

pub fn write_signature(sheet: &mut Sheet, signature: &Signature) {
    sheet.fact("Signature", Words::from(signature.id.as_str()) + " " + Role::Muted.say(&signature.text));
}

/// The latest first.
pub fn write_evidence(sheet: &mut Sheet, evidence: &[Evidence], now: i64) {
    sheet.heading(format::count(evidence.len(), "episode"));
    for each in evidence.iter().rev().take(MOST_EPISODES) {
        let episode = &each.episode;
        let (badge, word) = match (each.is_intact(), episode.report.passed) {
            (false, _) => (badges::FAILED, "was altered"),
            (true, true) => (badges::DONE, "passed"),
            (true, false) => (badges::FAILED, "did not pass"),
        };
        let about =
            format!(" in run {}, chosen by {}, {}", episode.run_id, episode.source, format::moment(episode.at.0, now));
        sheet.item(
            badge.glyph() + " ",
            Role::Command.say(&episode.action) + " " + badge.role.say(word) + Role::Muted.say(about),
        );
    }
}
