//! Each screen at two sizes, against its picture in `screens/`. `OMATUI_BLESS=1` writes the pictures anew.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use regex::Regex;

use super::opening::{ENTER, ESC, LARGE, SMALL, demo, open, run_named, with_an_edited_source};
use super::terminal::{Shown, Terminal};
use crate::support::Sandbox;

/// Moves every run five days back, and has each task take its place in the file as the second that it starts in.
/// Idempotency keys become zeros.
const RETIME: &str = "
    CREATE TEMP TABLE past AS SELECT (unixepoch() - 5 * 86400 - 3600) * 1000 AS start;
    UPDATE events SET at = (SELECT start FROM past) + coalesce(
        1000 * (body ->> '$.task_started.task'), 1000 * (body ->> '$.task_settled.task') + 800, 9000 * (seq > 1));
    UPDATE events SET body = json_replace(body, '$.effect_requested.request.idempotencyKey', hex(zeroblob(16)));
    UPDATE headers SET body = json_set(body, '$.createdAt', start) FROM past;
    UPDATE runs SET summary = json_replace(summary, '$.createdAt', start, '$.updatedAt', start + 9000, '$.endedAt', start + 9000,
                                '$.millis', 9000)
    FROM past";

struct Camera {
    console: Terminal,
    /// Whatever differs from one test run to the next, and what stands for it. Each keeps the width.
    masks: Vec<(Regex, String)>,
}

impl Camera {
    fn on(sandbox: &Sandbox, line: &str) -> Self {
        let masks = [
            (r"\b[A-Z][a-z]{2} \d\d\b", "Jan 01"),
            (r"Jan 01 \d\d:\d\d", "Jan 01 00:00"),
            (r"\d\d:\d\d NOON\n", "00:00 NOON\n"),
            (r"\d\d:\d\d NOON, (just now|\dm ago  )", "00:00 NOON, just now"),
            (r"\b[0-9a-f]{12}\b", "000000000000"),
        ];
        let mut masks = Vec::from(masks.map(|(pattern, mask)| (pattern.to_owned(), mask.to_owned())));
        if let Some(runs) = sandbox.json("runs").data()["runs"].as_array() {
            rusqlite::Connection::open(sandbox.path(".omatui/ledger.db")).unwrap().execute_batch(RETIME).unwrap();
            let numbered = runs.iter().rev().zip(1..);
            masks.extend(numbered.map(|(run, n)| (run["runId"].as_str().unwrap().to_owned(), format!("run{n:05}"))));
        }
        let masks = masks.into_iter().map(|(pattern, mask)| (Regex::new(&pattern).unwrap(), mask)).collect();
        Self { console: open(sandbox, line), masks }
    }

    /// Presses the keys, and waits for the picture that they should lead to.
    #[track_caller]
    fn after(&mut self, keys: &str, name: &str) -> &mut Self {
        self.console.press(keys);
        for size @ (columns, rows) in [SMALL, LARGE, SMALL] {
            let path = format!("tests/omatui/console/screens/{name}.{columns}x{rows}.txt");
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
            self.console.resize(size);
            if env::var_os("OMATUI_BLESS").is_some() {
                // A new picture has no condition to wait for. Whoever asks for it reads it afterwards.
                thread::sleep(Duration::from_secs(1));
                fs::write(&path, picture(&self.console.shown(), &self.masks)).unwrap();
            }
            let wanted = fs::read_to_string(&path).unwrap();
            self.console.until(&format!("{name}:\n{wanted}"), |shown| picture(shown, &self.masks) == wanted);
        }
        self
    }
}

/// A row that repeats the one above it is left out.
fn picture(shown: &Shown, masks: &[(Regex, String)]) -> String {
    let text = masks.iter().fold(shown.text(), |text, (pattern, mask)| pattern.replace_all(&text, mask).into_owned());
    let mut rows: Vec<&str> = text.split_inclusive('\n').collect();
    rows.dedup();
    rows.concat()
}

#[test]
fn home_and_launching() {
    Camera::on(&Sandbox::new(), "").after("", "home-empty");
    let sandbox = demo();
    let mut camera = Camera::on(&sandbox, "");
    camera.after("", "home-inbox").after("2", "home-runs").after("3", "home-workflows");
    camera.after(ENTER, "launch-inputs").after(ENTER, "launch-refused");
    camera.after(&format!("{ESC}\t2\r"), "launch-confirm");
}

#[test]
fn a_run() {
    let sandbox = demo();
    let mut camera = Camera::on(&sandbox, &format!("open {}", run_named(&sandbox, "release")));
    camera.after("", "run-diagram").after("v]]", "run-rails-effects").after("v]", "run-timeline-why");
    camera.after("?", "help").after(&format!("{ESC}:re"), "palette");
    let mut camera = Camera::on(&sandbox, &format!("open {}", run_named(&sandbox, "report")));
    camera.after("", "run-transcript").after("g]", "run-result");
}

#[test]
fn repairing() {
    let sandbox = demo();
    let mut camera = Camera::on(&sandbox, &format!("open {}", run_named(&sandbox, "release")));
    camera.after("r", "repair-failure").after(ENTER, "repair-fix").after(ENTER, "repair-roots");
    camera.after(ENTER, "repair-confirm").after(&format!("{ESC}g \r"), "repair-checks");
    Camera::on(&with_an_edited_source(), "").after("r\r\r\r", "repair-unproven");
}

#[test]
fn reconciling() {
    let sandbox = demo();
    let mut camera = Camera::on(&sandbox, "");
    camera.after("u", "reconcile-effect").after("\rp", "reconcile-evidence").after(ENTER, "reconcile-verdict");
    camera.after("j\rthe bank has it", "reconcile-reason").after(ENTER, "reconcile-confirm");
}

#[test]
fn reviewing_a_patch() {
    let sandbox = demo();
    let mut camera = Camera::on(&sandbox, "");
    camera.after("ja", "patch-trigger").after(ENTER, "patch-changes").after(ENTER, "patch-commands");
    camera.after(ENTER, "patch-decision").after(ENTER, "patch-confirm");
}

#[test]
fn reviewing_a_task_and_cancelling() {
    let sandbox =
        Sandbox::with("name: deploy\ntasks: [{ id: roll, approval: always, run: ./roll.sh --all, effect: once }]");
    sandbox.json("run flow.yaml").exits(3);
    Camera::on(&sandbox, "").after("a", "review-task").after(&format!("{ESC}x"), "cancel");
}

#[test]
fn policies() {
    let sandbox = Sandbox::with(
        "name: meter
tasks: [{ id: work, run: 'rm token 2>/dev/null', effect: idempotent }]
recovery:
  actions: { refill: { run: touch token, validate: echo refilled, effect: idempotent } }
  diagnostics: [{ match: { task: work }, action: refill }]",
    );
    for _ in 0..2 {
        sandbox.json("run flow.yaml").exits(0);
    }
    Camera::on(&sandbox, "").after("4", "home-policies").after("P", "promote");
}
