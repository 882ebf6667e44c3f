//! The Policies tab: each failure's signature, its evidence, and why it can or cannot be promoted.

use ratatui::layout::{Margin, Rect};

use crate::console::describe::badges;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Badge, Canvas, Focus, Role, Words};
use crate::console::widget::{Cursor, Pager, Sheet, list_and_preview};
use crate::ops::{self, Store};
use crate::registry::Version;
use crate::run::{Evidence, Promotion, PromotionObstacle, RUNS_TO_PROMOTE, Signature};

pub struct PoliciesReading {
    version: Version,
    has_history: bool,
    rows: Vec<PolicyRow>,
}

struct PolicyRow {
    signature: Signature,
    /// Empty for a rule that was promoted from another ledger.
    evidence: Vec<Evidence>,
    /// The action that the active policy gives it.
    active: Option<String>,
    /// With the next step, if it cannot be promoted.
    promotion: Option<Result<Promotion, (PromotionObstacle, String)>>,
}

impl PolicyRow {
    fn promotable(&self) -> Result<&Promotion, String> {
        match &self.promotion {
            Some(Ok(promotion)) if self.active.as_ref() != Some(&promotion.action) => Ok(promotion),
            Some(Err((obstacle, _))) => Err(obstacle.to_string()),
            _ => Err("it is promoted already".to_owned()),
        }
    }

    fn badge(&self) -> Badge {
        match (self.promotable(), &self.active) {
            (Ok(_), _) => Badge { word: "ready", ..badges::WAITING },
            (_, Some(_)) => Badge { word: "promoted", ..badges::DONE },
            (_, None) => Badge { word: "not ready", ..badges::PENDING },
        }
    }

    fn write(&self, sheet: &mut Sheet) {
        sheet.tell(|it| it.signature(&self.signature));
        if let Some(action) = &self.active {
            sheet.fact("Policy", Role::Command.say(action));
        }
        match (self.promotable(), &self.promotion) {
            (Ok(promotion), _) => {
                sheet.fact("Promotion", Words::hint(Action::Promote, &format!("makes {} the policy", promotion.action)))
            }
            (_, Some(Err((obstacle, hint)))) => {
                sheet.fact("Promotion", Role::Warning.say(format!("not yet: {obstacle}; ")) + hint.as_str())
            }
            _ => {}
        }
        sheet.tell(|it| it.evidence(&self.evidence));
    }
}

#[derive(Default)]
pub struct Policies {
    reading: Option<Result<PoliciesReading, String>>,
    /// The places of the rows that pass the filter.
    shown: Vec<usize>,
    pub cursor: Cursor,
    page: Pager,
}

impl Policies {
    pub fn read(store: &Store) -> ops::Result<PoliciesReading> {
        let mut policy = store.policy()?;
        let mut rows = Vec::new();
        for candidate in store.candidates()? {
            let active = policy.rules.remove(&candidate.signature.id).map(|rule| rule.action);
            let promotion = Some(candidate.promotion(RUNS_TO_PROMOTE).map_err(|obstacle| {
                let hint = store.spell(&obstacle.hint());
                (obstacle, hint)
            }));
            rows.push(PolicyRow { signature: candidate.signature, evidence: candidate.evidence, active, promotion });
        }
        let foreign = |rule: Promotion| PolicyRow {
            signature: rule.signature,
            evidence: Vec::new(),
            active: Some(rule.action),
            promotion: None,
        };
        rows.extend(policy.rules.into_values().map(foreign));
        Ok(PoliciesReading { version: policy.version, has_history: !store.policy_history()?.is_empty(), rows })
    }

    pub fn is_known(&self) -> bool {
        self.reading.is_some()
    }

    pub fn show(&mut self, reading: Result<PoliciesReading, String>, filter: &str) {
        self.reading = Some(reading);
        self.sift(filter);
    }

    pub fn sift(&mut self, filter: &str) {
        let passes =
            |row: &PolicyRow| format!("{} {}", row.signature.id, row.signature.text).to_lowercase().contains(filter);
        self.shown = (0..self.rows().len()).filter(|index| passes(&self.rows()[*index])).collect();
        self.cursor.keep_within(self.shown.len());
    }

    /// The selected signature's id.
    pub fn selected(&self) -> Option<String> {
        self.row().map(|row| row.signature.id.clone())
    }

    pub fn offer(&self, offers: &mut Offers) {
        let promotable =
            self.row().map_or(Err("no signature is selected".to_owned()), |row| row.promotable().map(drop));
        offers.show_if(Action::Promote, "promote", promotable.clone());
        offers.allow_if(Action::Accept, promotable);
        // A registry that cannot be read may be mended by rolling it back.
        let has_history = self.reading.iter().flatten().all(|reading| reading.has_history);
        offers.show_if(Action::Rollback, "roll back", require(has_history, "nothing has been promoted"));
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::PageUp | Action::PageDown => self.page.act(action),
            _ => {
                self.cursor.act(action, self.shown.len());
                self.page.rewind();
            }
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let version = self.reading.iter().flatten().map(|reading| format!(" {}", reading.version)).collect::<String>();
        let mut sheet = Sheet::default();
        let page = if let Some(row) = self.row() {
            row.write(&mut sheet);
            let [list, page] = list_and_preview(area, 45, self.shown.len() + 2);
            let inside = canvas.panel(list, format!("Recovery policy{version}"), Focus::Here);
            let rows = self.reading.iter().flatten().next().map_or(&[][..], |reading| &reading.rows);
            self.cursor.draw(canvas, inside, self.shown.len(), |index| {
                let (row, badge) = (&rows[self.shown[index]], rows[self.shown[index]].badge());
                (badge.full() + " ".repeat(10 - badge.word.len()), row.signature.text.as_str().into())
            });
            (page, canvas.panel(page, "Signature", Focus::Elsewhere))
        } else {
            match &self.reading {
                Some(Err(trouble)) => sheet.error(trouble),
                Some(Ok(_)) if self.rows().is_empty() => sheet.line(NOTHING_YET),
                Some(Ok(_)) => sheet.note("Nothing matches."),
                None => {}
            }
            (area, canvas.panel(area, format!("Recovery policy{version}"), Focus::Here))
        };
        self.page.draw(canvas, page.1.inner(Margin::new(1, 0)), &sheet);
        canvas.footnote(page.0, self.page.position());
    }

    fn rows(&self) -> &[PolicyRow] {
        self.reading.iter().flatten().next().map_or(&[], |reading| &reading.rows)
    }

    fn row(&self) -> Option<&PolicyRow> {
        self.shown.get(self.cursor.index).map(|index| &self.rows()[*index])
    }
}

const NOTHING_YET: &str = "No recovery has been tried yet. Each time that one of a workflow's recovery.actions is tried and \
    validated, the episode shows here. An action that has worked in two independent runs can be promoted, and is then \
    the policy for that failure wherever this registry is used.";
