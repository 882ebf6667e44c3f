//! The probes that the repair wizard asks once the fix is made, and what they have said.

use std::collections::BTreeMap;
use std::time::Duration;

use super::state::RepairWizard;
use crate::console::shell::{Commands, JobQueue};
use crate::console::widget::Sheet;
use crate::ops::{ProbeOutcome, ProbeRequest, Store, now};
use crate::run::EffectId;

#[derive(Default)]
pub struct Probes {
    pub is_asking: bool,
    found: BTreeMap<EffectId, ProbeOutcome>,
}

impl Probes {
    pub fn write(&self, sheet: &mut Sheet) {
        for (effect, found) in &self.found {
            sheet.fact("Probe", format!("effect {effect}: {found}"));
        }
        sheet.gap();
    }
}

impl RepairWizard {
    pub(super) fn ask_probes(&mut self, commands: &mut Commands) {
        let inquests = self.planned.iter().flatten().flat_map(|planned| planned.inquests.clone()).collect::<Vec<_>>();
        if inquests.is_empty() || std::mem::replace(&mut self.probes.is_asking, true) {
            return;
        }
        let ask = move |store: &Store| {
            let hold = |inquest: ProbeRequest| {
                let found =
                    store.settle_by_probe(&inquest).unwrap_or_else(|error| ProbeOutcome::Unclear(error.to_string()));
                (inquest.effect, found)
            };
            inquests.into_iter().map(hold).collect::<Vec<_>>()
        };
        commands.job(JobQueue::Write, ask, |wizard: &mut Self, found, commands| {
            let due = found
                .iter()
                .filter_map(|(_, found)| if let ProbeOutcome::TooEarly(due) = found { Some(*due) } else { None });
            if let Some(due) = due.max() {
                commands.after(Duration::from_millis(due.millis_since(now())), Self::ask_probes);
            }
            wizard.probes.is_asking = false;
            wizard.probes.found.extend(found);
            wizard.start_afresh(commands);
        });
    }
}
