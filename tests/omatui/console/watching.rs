//! Looking at runs: live ones, large ones, and ones whose output is hostile.

use std::fs;

use super::opening::{ENTER, SMALL, command, open, place_of};
use super::terminal::spawn;
use crate::support::{Reply, Sandbox, wait_until};

/// Its task goes on until the file `go` is there.
const HELD: &str =
    "tasks: [{ id: hold, run: 'echo first; touch began; until [ -e go ]; do sleep 0.02; done; echo second' }]";

#[test]
fn closing_the_terminal_ends_the_console_and_leaves_its_run_going() {
    let sandbox = Sandbox::with(HELD);
    let (pty, mut console) = spawn(&command(&sandbox, "open flow.yaml"), SMALL);
    let mut output = std::io::Read::bytes(std::io::BufReader::new(pty.try_clone_reader().unwrap()));
    let mut keyboard = pty.take_writer().unwrap();
    // Its first byte says that it has taken the keyboard.
    output.next();
    keyboard.write_all(b"y").unwrap();
    wait_until("the task begins", || sandbox.path("began").exists());
    drop((keyboard, output, pty));
    wait_until("the console exits", || console.try_wait().unwrap().is_some());

    let mut console = open(&sandbox, "");
    console.sees("Running hold").press(ENTER).sees("first");
    console.press(ENTER).sees("[Log]");
    sandbox.write("go", "");
    console.sees("second").sees("✓ succeeded");
}

#[test]
fn opening_on_interrupted_runs_starts_nothing() {
    let sandbox = Sandbox::with("tasks: [{ id: a, effect: none, run: 'echo x >> ran; kill -9 $PPID' }]");
    for _ in 0..3 {
        assert_eq!(sandbox.json("run flow.yaml").code, None);
    }
    let mut console = open(&sandbox, "");
    console.sees("Inbox (3)").sees("s resume").press(ENTER).sees("cut off").press("q").ends();
    assert_eq!(sandbox.count("ran"), 3);
    assert_eq!(sandbox.human("runs").stdout.matches("interrupted").count(), 3);
}

#[test]
fn two_thousand_tasks_fold_into_counts_and_one_key_finds_each_failure() {
    let task = |n| {
        let work = if n % 700 == 300 { "run: exit 1" } else { "uses: builtin.assign, with: { n: 1 }" };
        format!("  - {{ id: t{n}, {work} }}\n")
    };
    let sandbox = Sandbox::with(&format!("tasks:\n{}", (0..2000).map(task).collect::<String>()));
    sandbox.json("run flow.yaml").exits(4);
    let mut console = open(&sandbox, "open last");
    console
        .sees("3 failed, 1997 done")
        .press("f")
        .sees("╭ t1000 ")
        .press("f")
        .sees("╭ t1700 ")
        .press("f")
        .sees("╭ t300 ");
}

#[test]
fn a_hostile_log_leaves_the_pane_intact_and_its_bytes_are_kept() {
    let bytes = b"10%\r50%\r100%\n\x1b[2J\x1b[H\x1b]52;c;c3RvbGVu\x07nul\0 \xff\n\x1b[31mred\x1b[0m \xe6\x97\xa5\xe6\x9c\xac end\n";
    let sandbox = Sandbox::with("tasks: [{ id: a, run: cat hostile }]");
    sandbox.write("hostile", bytes);
    sandbox.json("run flow.yaml").exits(0);
    let mut console = open(&sandbox, "open last");
    console.press(ENTER).sees("red 日本 end").sees("100%");

    let shown = console.shown();
    assert!(!shown.text().contains("50%") && !String::from_utf8_lossy(&shown.written).contains("]52;"));
    assert!((2..22).all(|row| shown.screen().cell(row, 79).unwrap().contents() == "│"), "{}", shown.text());
    let (column, row) = place_of(&shown, "red 日本");
    assert_eq!(shown.screen().cell(row, column).unwrap().fgcolor(), vt100::Color::Idx(1));
    assert_eq!(sandbox.command("logs last a").output().unwrap().stdout, bytes);
}

#[test]
fn a_short_log_takes_no_file_and_is_still_shown() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: [printf, 'short and sweet'] }]");
    let run = sandbox.json("run flow.yaml").exits(0).run_id();
    let files = fs::read_dir(sandbox.path(&format!(".omatui/ledger.db.files/runs/{run}"))).unwrap();
    assert!(files.map(|file| file.unwrap().path()).all(|path| path.extension().is_none_or(|it| it != "out")));
    assert_eq!(sandbox.human("logs last a").stdout, "short and sweet");
    open(&sandbox, "open last").press(ENTER).sees("│ short and sweet");
}

#[test]
fn a_long_log_is_searched_from_the_keyboard() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'seq 50000; echo the Needle; seq 50000' }]");
    sandbox.json("run flow.yaml").exits(0);
    let mut console = open(&sandbox, "open last");
    console
        .press(ENTER)
        .sees("49999")
        .press("/needle\r")
        .sees("the Needle")
        .press("/absent\r")
        .sees("no match for absent");
}

#[test]
fn keys_answer_while_someone_else_holds_the_write_lock() {
    let sandbox = Sandbox::with(HELD);
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("the task begins", || sandbox.path("began").exists());
    let outsider = rusqlite::Connection::open(sandbox.path(".omatui/ledger.db")).unwrap();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.write("go", "");
    let mut consoles = [open(&sandbox, "open last"), open(&sandbox, "open last")];
    for console in &mut consoles {
        console.sees("second").press("v").sees("Rails").sees("running");
    }
    outsider.execute_batch("COMMIT").unwrap();
    for console in &mut consoles {
        console.sees("✓ succeeded");
    }
    Reply::of(owner).exits(0);
}
