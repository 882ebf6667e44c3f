//! Holds every wizard to one rule at the smallest size: `y` does nothing until all that it allows has been shown.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::app::{Model, ModelMessage};
use super::config::Config;
use super::monkey::deliver;
use super::shell::{BatchVerb, Destination, SelectedTask, Start};
use crate::ledger::Layout;
use crate::ops::{Signals, Starting, Store, now};
use crate::run::{RUNS_TO_PROMOTE, RunId, Time};
use crate::workflow::{self, Given};

const SMALLEST: Rect = Rect::new(0, 0, 50, 12);
const ROOMY: Rect = Rect::new(0, 0, 160, 120);

/// Twelve mutations, each of which is named on a last page, so that none of those fits.
fn mutations(needs: &str, more: &str) -> String {
    let task = |n| format!("  - {{ id: a-long-mutation-{n}, needs: [{needs}], run: 'true', effect: once, {more} }}\n");
    (10..22).map(task).collect()
}

struct Stage<'a> {
    folder: &'a Path,
    store: Store,
}

impl Stage<'_> {
    fn file(&self, name: &str, text: &str) -> PathBuf {
        let file = self.folder.join(format!("{name}.yaml"));
        fs::write(&file, text).unwrap();
        file
    }

    fn run(&self, name: &str, text: &str) -> RunId {
        let workflow = workflow::load(&self.file(name, text), &Given::default()).unwrap();
        let again = Starting { again: true, reason: Some("one of each".to_owned()), ..Starting::default() };
        let run = self.store.start(workflow, again).unwrap();
        run.drive(&self.store, Signals::Ignore, &mut |_, _| {}).unwrap().state.header.id
    }

    /// Each wizard, with the keys that lead to its last page.
    fn wizards(&self) -> Vec<(Destination, &'static str)> {
        use super::shell::Afterwards::Watch;
        let whole = |run: &RunId| SelectedTask { run: run.clone(), task: None };
        let gated = |gate: &str| format!("tasks:\n  - {{ id: gate, {gate} }}\n{}", mutations("gate", ""));
        let failed = ["failed", "failed-too"].map(|name| self.run(name, &gated("run: exit 1, effect: none")));
        let done = self.run("done", &format!("tasks:\n{}", mutations("", "compensate: { run: 'true' }")));
        let asking = self.run("asking", &format!("tasks:\n{}", mutations("", "approval: always")));
        let script = String::from_iter((10..30).map(|n| format!("echo line-{n}\\n")));
        let long = self.run("long", &format!("tasks: [{{ id: a, approval: always, run: \"{script}\" }}]"));
        let waiting = self.run("waiting", &gated("uses: wait, with: { signal: go }"));
        let doubt = "foreach: { items: [1, 2] }, run: exit 1, effect: once, probe: 'true'";
        let doubts = self.run("doubts", &gated(doubt));
        let action = "actions: { mend: { run: 'true', validate: 'true', effect: once } }";
        let escalated =
            self.run("escalated", &format!("recovery: {{ {action} }}\n{}", gated("run: exit 1, effect: none")));
        let added =
            String::from_iter((10..22).map(|n| format!("{{ key: added-{n}, run: echo added-{n}, effect: once }},")));
        let rule = format!("{{ task: a, outcome: failure, patch: {{ reason: why, addTasks: [{added}] }} }}");
        let recovery = format!("recovery: {{ mode: repairable, replanner: {{ rules: [{rule}] }} }}");
        let patched = self.run("patched", &format!("{recovery}\ntasks: [{{ id: a, run: exit 1, effect: none }}]"));
        let learned = "tasks: [{ id: work, run: rm token, effect: idempotent }]
recovery:
  actions: { refill: { run: touch token, validate: 'true', effect: idempotent } }
  diagnostics: [{ match: { task: work }, action: refill }]";
        (0..2).for_each(|_| drop(self.run("learned", learned)));
        let signature = self.store.candidates().unwrap().remove(0).signature.id.to_string();
        self.store.promote(&signature, RUNS_TO_PROMOTE, None).unwrap();
        (0..2).for_each(|_| drop(self.run("learned-too", &learned.replace("work", "other"))));
        let unpromoted = self
            .store
            .candidates()
            .unwrap()
            .into_iter()
            .map(|it| it.signature.id.to_string())
            .find(|it| *it != signature);
        let effect = self.store.load(&doubts).map(|run| run.effect_id(*run.uncertain.first().unwrap())).unwrap();
        self.run(
            "hooked",
            &format!("hooks: {{ succeeded: {{ run: \"{script}exit 1\" }} }}\ntasks: [{{ id: a, run: 'true' }}]"),
        );
        self.store.deliver_due(&mut BTreeSet::new()).unwrap();
        let hooks = Vec::from_iter(self.store.failed_hooks(1).unwrap().into_iter().map(|it| it.alert.id));
        let by_hand = "recovery: { mode: repairable, replanner: { operator: true } }";
        let open = self.run("open", &format!("{by_hand}\n{}", gated("run: exit 1, effect: none")));
        let fresh = self.file("fresh", &format!("schedule: {{ cron: 0 3 * * * }}\ntasks:\n{}", mutations("", "")));
        let slot = Time("2026-01-05T03:00:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond());
        vec![
            (Destination::Launch(fresh.clone()), ""),
            (Destination::RunSlot(fresh, slot), ""),
            (Destination::Repair(failed[0].clone()), "\r\r\r"),
            (Destination::Retry(failed[0].clone()), "\r\r\r"),
            (Destination::Recover(whole(&escalated)), "\r\r\r"),
            (Destination::Batch(BatchVerb::Repair, failed.to_vec()), "\r\r\r"),
            (Destination::Batch(BatchVerb::Dismiss, failed.to_vec()), "\r"),
            (Destination::Batch(BatchVerb::Review, vec![asking.clone()]), "\r\r\r"),
            (Destination::Batch(BatchVerb::Resume, vec![asking.clone(), waiting.clone()]), ""),
            (Destination::Batch(BatchVerb::Cancel, vec![asking.clone(), waiting.clone()]), ""),
            (Destination::Reconcile(vec![whole(&doubts)], Watch), ""),
            (Destination::Verdicts(vec![whole(&doubts)], Watch), "\r\rjj\rit bounced\r"),
            (Destination::Review(whole(&long)), "\r\r"),
            (Destination::Review(whole(&waiting)), "\r"),
            (Destination::Review(whole(&patched)), "\r\r\r\r"),
            (Destination::Resume(waiting.clone()), ""),
            (Destination::Cancel(waiting, Watch), ""),
            (Destination::Fork(done.clone()), "on purpose\r"),
            (Destination::Replay(done.clone()), ""),
            (Destination::Compensate(whole(&done), Watch), ""),
            (Destination::Promote(unpromoted.unwrap()), ""),
            (Destination::Rollback, "a mistake\r"),
            (Destination::Kill(effect), ""),
            (Destination::Hooks(hooks), "\r\r"),
            (Destination::Batch(BatchVerb::Retry, failed.to_vec()), "\r\r\r"),
            (Destination::Review(whole(&open)), "\rnother\ttouch other\r\r\r\rplan b\r"),
            (Destination::Note(whole(&done)), "so that others know\r"),
        ]
    }
}

struct Operator<'a> {
    model: Model,
    store: &'a Store,
    area: Rect,
    screen: String,
}

impl<'a> Operator<'a> {
    fn at_last_page(store: &'a Store, area: Rect, route: Destination, keys: &str) -> Self {
        let mut model = Model::new(&Config::default(), Start::Home, store.clone());
        let (home, _) = model.update(ModelMessage::Tick).remove(0);
        deliver(&mut model, store, ModelMessage::Reply(home, Box::new(|_, commands| commands.open(route))));
        let mut operator = Self { model, store, area, screen: String::new() };
        operator.look();
        assert!(keys.chars().all(|key| operator.press(key)), "{}", operator.screen);
        operator
    }

    /// It returns false if the key has a decision recorded.
    fn press(&mut self, key: char) -> bool {
        let key = KeyEvent::from(match key {
            '\r' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            letter => KeyCode::Char(letter),
        });
        deliver(&mut self.model, self.store, ModelMessage::Input(Event::Key(key))) && self.look()
    }

    fn look(&mut self) -> bool {
        let frame = self.model.view(self.area, now().0);
        let rows = frame.content.chunks(self.area.width.into());
        self.screen = rows.map(|row| String::from_iter(row.iter().map(|cell| cell.symbol())) + "\n").collect();
        deliver(&mut self.model, self.store, ModelMessage::Drawn)
    }
}

#[test]
fn no_wizard_commits_before_all_that_it_allows_has_been_shown() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::locate(Some(Layout::database_in(folder.path())), None, None).without_state_folder();
    let (stage, mut held_back) = (Stage { folder: folder.path(), store }, 0);
    for (route, keys) in stage.wizards() {
        let whole = Operator::at_last_page(&stage.store, ROOMY, route.clone(), keys).screen;
        assert!(whole.contains("nothing changes until y"), "{route:?} is not on its last page:\n{whole}");

        let mut operator = Operator::at_last_page(&stage.store, SMALLEST, route.clone(), keys);
        let (mut seen, mut tries) = (operator.screen.clone(), 0);
        while operator.press('y') {
            assert!(operator.press('\r') && tries < 50, "{route:?}:\n{}", operator.screen);
            (seen, tries) = (seen + &operator.screen, tries + 1);
        }
        held_back += usize::from(tries > 0);

        // The command line only says the same again. A longer word may be broken anywhere.
        let page = whole.lines().skip(3).take_while(|row| !row.contains("│ $ ") && !row.starts_with('╰'));
        let words = page
            .filter_map(|row| row.rsplit("││").next())
            .flat_map(str::split_whitespace)
            .filter(|word| word.len() <= 24);
        for part in words.flat_map(|word| word.split(|letter: char| !letter.is_alphanumeric())) {
            assert!(seen.contains(part), "{route:?} committed without showing `{part}`:\n{seen}");
        }
    }
    assert!(held_back >= 12, "only {held_back} pages were too long, so little has been tried");
}
