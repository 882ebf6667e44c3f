//! What a screen offers just now: which commands work, which of them the footer shows, and why the others do not.

use super::table::Action;

#[derive(Clone, Debug)]
pub struct Offer {
    pub action: Action,
    /// The footer shows the commands that have one.
    pub hint: Option<&'static str>,
    /// Why the command is unavailable, if it is.
    pub refusal: Option<String>,
}

/// Offers in order of precedence: a command's first offer stands, and of two on one key the earlier gets it.
#[derive(Clone, Debug, Default)]
pub struct Offers(Vec<Offer>);

impl Offers {
    pub const SCROLLING: [Action; 6] =
        [Action::Up, Action::Down, Action::PageUp, Action::PageDown, Action::Top, Action::Bottom];

    pub fn show(&mut self, action: Action, hint: &'static str) {
        self.add(Offer { action, hint: Some(hint), refusal: None });
    }

    pub fn allow(&mut self, actions: impl IntoIterator<Item = Action>) {
        for action in actions {
            self.add(Offer { action, hint: None, refusal: None });
        }
    }

    /// Up and down, for a list of choices.
    pub fn choosing(&mut self) {
        self.show(Action::Down, "choose");
        self.allow([Action::Up]);
    }

    pub fn refuse(&mut self, action: Action, reason: impl Into<String>) {
        self.add(Offer { action, hint: None, refusal: Some(reason.into()) });
    }

    /// Shows the command if the check passed, and otherwise refuses it with the check's reason.
    pub fn show_if(&mut self, action: Action, hint: &'static str, check: Result<(), impl Into<String>>) {
        match check {
            Ok(()) => self.show(action, hint),
            Err(reason) => self.refuse(action, reason),
        }
    }

    /// Shows the command either way, because it is the way on; pressing it says what is still missing.
    pub fn insist(&mut self, action: Action, hint: &'static str, check: Result<(), impl Into<String>>) {
        self.add(Offer { action, hint: Some(hint), refusal: check.err().map(Into::into) });
    }

    pub fn allow_if(&mut self, action: Action, check: Result<(), impl Into<String>>) {
        self.add(Offer { action, hint: None, refusal: check.err().map(Into::into) });
    }

    /// Takes over the offers of `others`, but for one command.
    pub fn take(&mut self, others: Self, except: Action) {
        others.0.into_iter().filter(|offer| offer.action != except).for_each(|offer| self.add(offer));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Offer> {
        self.0.iter()
    }

    /// Whether the command can run, and if not, why.
    pub fn check(&self, action: Action) -> Result<(), &str> {
        match self.iter().find(|offer| offer.action == action) {
            Some(offer) => offer.refusal.as_deref().map_or(Ok(()), Err),
            None => Err(action.entry().group.absence()),
        }
    }

    fn add(&mut self, offer: Offer) {
        if self.iter().all(|earlier| earlier.action != offer.action) {
            self.0.push(offer);
        }
    }
}

/// `Ok` if the condition holds, and otherwise the reason.
pub fn require(condition: bool, reason: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(reason) }
}
