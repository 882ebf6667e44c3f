//! Seeded random keys, clicks and resizes, on runs in every state. `OMATUI_MONKEY=N` plays N episodes.

use std::collections::VecDeque;
use std::path::Path;
use std::{env, fs};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use fastrand::Rng;
use ratatui::layout::Rect;

use super::app::{Model, ModelMessage};
use super::config::Config;
use super::shell::{Errand, JobQueue, Start};
use crate::ledger::Layout;
use crate::ops::{Signals, Starting, Store, now};
use crate::workflow::{self, Given};

const EPISODES: u64 = 24;
const STEPS: usize = 120;

const WORKFLOWS: &[&str] = &[
    "inputs: { n: 1 }
tasks:
  - { id: first, title: 日本語, run: 'seq 200; printf \"\\033[31m\\r\\0é\"', compensate: { run: 'true' } }
  - { id: each, needs: first, foreach: { items: [1, 2, 3, 4, 5, 6, 7, 日本] }, run: [test, '${{ vars.item }}', '!=', '3'] }
  - { id: after, needs: each, run: [echo, '${{ inputs.n }}'] }",
    "tasks: [{ id: pay, effect: once, run: 'kill -9 $$', probe: 'true' }, { id: ask, approval: always, run: 'true' }]",
    "recovery:
  mode: repairable
  replanner:
    rules: [{ task: a, outcome: failure, patch: { reason: why, supersedePending: [b], addTasks: [{ key: c, run: 'true' }] } }]
tasks: [{ id: a, run: exit 1 }, { id: b, needs: a, run: 'true' }]",
    "recovery:
  actions: { mend: { run: 'true', validate: 'false', effect: none } }
  diagnostics: [{ match: { task: a }, action: mend }]
tasks: [{ id: a, run: exit 1, effect: none }]",
    "providers: { fake: { kind: fake } }
agents: { writer: { provider: fake, model: any, instructions: Write. } }
tasks: [{ id: write, prompt: Go on. }]",
];

/// Each workflow is run until it stops, and the first is also left interrupted.
fn stage(folder: &Path) -> (Store, Vec<Start>) {
    let store = Store::locate(Some(Layout::database_in(folder)), None, None).without_state_folder();
    let again = Starting { again: true, reason: Some("one of each".to_owned()), ..Starting::default() };
    let mut starts = vec![Start::Home];
    for (index, text) in WORKFLOWS.iter().enumerate() {
        let file = folder.join(format!("{index}.yaml"));
        fs::write(&file, text).unwrap();
        let start = || store.start(workflow::load(&file, &Given::default()).unwrap(), again.clone()).unwrap();
        starts.push(Start::Run(start().drive(&store, Signals::Ignore, &mut |_, _| {}).unwrap().state.header.id));
        if index == 0 {
            starts.extend([Start::Run(start().id().clone()), Start::Workflow(file)]);
        }
    }
    (store, starts)
}

fn random_event(random: &mut Rng, area: Rect) -> Event {
    use KeyCode::{BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
    let mouse = |kind, random: &mut Rng| {
        let (column, row) = (random.u16(..area.width), random.u16(..area.height));
        Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
    };
    let code = match random.u8(..20) {
        0 | 1 => return mouse(MouseEventKind::Down(MouseButton::Left), random),
        2 => return mouse(if random.bool() { MouseEventKind::ScrollUp } else { MouseEventKind::ScrollDown }, random),
        3 => return Event::Paste("日本\u{202e}\x1b[2J\n".repeat(random.usize(..30))),
        4..8 => Enter,
        8..11 => {
            random.choice([Up, Down, Left, Right, Tab, BackTab, Esc, PageUp, PageDown, Home, End, Backspace]).unwrap()
        }
        _ => {
            Char(random.choice("rautTxpFRCAseiowK+nfvz[]<>1234dPB /Nc:?mDWS*ULG".chars().collect::<Vec<_>>()).unwrap())
        }
    };
    Event::Key(KeyEvent::from(code))
}

/// Runs the model's errands on the spot. It returns false at a decision, which is never recorded: the keys are random.
pub(super) fn deliver(model: &mut Model, store: &Store, message: ModelMessage) -> bool {
    let mut messages = VecDeque::from([message]);
    while let Some(message) = messages.pop_front() {
        for (screen, errand) in model.update(message) {
            match errand {
                Errand::Job(job) if job.queue == JobQueue::Write => return false,
                Errand::Job(job) => messages.push_back(ModelMessage::Reply(screen, (job.work)(store))),
                Errand::Edit { then, .. } => messages.push_back(ModelMessage::Reply(screen, then)),
                _ => {}
            }
        }
    }
    true
}

#[test]
fn random_keys_and_sizes_never_panic_and_record_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (store, starts) = stage(folder.path());
    let onlooker = store.clone();
    let version = onlooker.version().unwrap();
    for seed in 0..env::var("OMATUI_MONKEY").map_or(EPISODES, |count| count.parse().unwrap()) {
        println!("episode {seed}");
        let mut random = Rng::with_seed(seed);
        let mut model = Model::new(&Config::default(), starts[seed as usize % starts.len()].clone(), store.clone());
        let mut area = Rect::new(0, 0, 80, 24);
        deliver(&mut model, &store, ModelMessage::Tick);
        for _ in 0..STEPS {
            let message = match random.u8(..24) {
                0 => ModelMessage::Tick,
                1..4 => {
                    let sizes =
                        [(1, 1), (49, 11), (50, 12), (random.u16(1..130), random.u16(1..40)), (69, 13), (80, 24)];
                    (area.width, area.height) = random.choice(sizes).unwrap();
                    ModelMessage::Input(Event::Resize(area.width, area.height))
                }
                _ => ModelMessage::Input(random_event(&mut random, area)),
            };
            if !deliver(&mut model, &store, message) {
                break;
            }
            let frame = model.view(area, now().0);
            let is_control = |letter: char| letter.is_control() || letter == '\u{202e}';
            assert!(!frame.content.iter().any(|cell| cell.symbol().contains(is_control)));
            deliver(&mut model, &store, ModelMessage::Drawn);
        }
    }
    assert_eq!(onlooker.version().unwrap(), version);
}
