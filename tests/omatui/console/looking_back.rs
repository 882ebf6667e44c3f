//! Finding a run, comparing it, noting it, reporting on it, and reading what an agent did.

use super::opening::{ENTER, ESC, command, open};
use super::terminal::Terminal;
use crate::support::Sandbox;

/// A success, a failure on the 22nd of December, and then more successes than one page of the list holds.
fn history() -> Sandbox {
    let sandbox = Sandbox::with(
        "name: reindex
inputs: { index: products }
env: { I: '${{ inputs.index }}' }
tasks: [{ id: load, run: 'test $I != orders || { echo disk watermark exceeded >&2; exit 2; }', effect: none }]",
    );
    sandbox.json("run flow.yaml").exits(0);
    let failed = sandbox.json("run flow.yaml --input index=orders").exits(4).run_id();
    sandbox.shell("for n in $(seq 101); do omatui replay last || true; done >/dev/null 2>&1; omatui run flow.yaml");
    let redate = "UPDATE catalogue SET created = unixepoch('2025-12-22 12:00') * 1000 - ?2 * 3600000
                  WHERE run = (SELECT key FROM runs WHERE id = ?1)";
    let ahead = 12 - jiff::Timestamp::now().as_second() / 3600 % 24;
    rusqlite::Connection::open(sandbox.path(".omatui/ledger.db")).unwrap().execute(redate, (failed, ahead)).unwrap();
    sandbox
}

fn find<'a>(console: &'a mut Terminal, text: &str) -> &'a mut Terminal {
    console.press("/").press(text).press(ENTER).sees(&format!("/{text}"))
}

#[test]
fn a_run_is_found_by_an_input_a_date_or_its_error_and_compared_with_the_last_success() {
    let sandbox = history();
    let mut console = open(&sandbox, "");
    console.press("2");
    for text in ["index=orders -x", "2025-12-22", "2025-12 WATERMARK", "2025-12 index=orders"] {
        let is_found = !text.ends_with("-x");
        find(&mut console, text).sees(if is_found { "Found 1 " } else { "Nothing matches" });
        console.press(ESC).until("all runs", |it| !it.text().contains("Found"));
    }
    find(&mut console, "2025-12-22").sees("Found 1 ").press("d").sees("Compare");
    console.sees("products → orders").sees("succeeded → failed: exited 2");
}

#[test]
fn a_note_shows_in_the_overview_is_found_and_is_in_the_report() {
    let sandbox = Sandbox::with("name: flow\ntasks: [{ id: pay, run: 'true', effect: once }]");
    let run = sandbox.json("run flow.yaml").exits(0).run_id();
    let mut console = open(&sandbox, "");
    console
        .sees("It succeeded")
        .press("m")
        .sees("Note flow")
        .press("refunded by phone\ry")
        .sees("refunded by phone (tester");
    find(console.press("2"), "phone").sees("Found 1 ").press("W").sees("Report").press("G").sees("refunded by phone");
    let saved = sandbox.read(&format!(".omatui/ledger.db.files/runs/{run}/report.md"));
    assert_eq!(saved.as_bytes(), command(&sandbox, "report last").output().unwrap().stdout);
}

#[test]
fn an_agents_edits_are_reviewed_as_diffs_and_one_is_rejected_with_a_comment() {
    let sandbox = Sandbox::example("coding");
    sandbox.json("run coding.yaml").exits(3);
    let mut console = open(&sandbox, "");
    console.sees("a review").press("a").sees("-     return ordered[middle]").sees("+     return (ordered[middle] +");
    console.press("\rj\rtoo clever\ry").sees("if len(ordered) % 2").press("a").sees("Review coding");
    console.press("\r\ry").sees("✓ succeeded");
    assert!(sandbox.read("stats.py").contains("len(ordered) % 2") && !sandbox.read("stats.py").contains("~middle"));

    console.press("gj").sees("╭ mend ").press("\tz").sees("rejected: too clever").sees("› file_read");
    console.press("]").sees("[Changes]").sees("stats.py  changed").sees("+     if len(ordered) % 2:");
    sandbox.human("report last").says("| tester | rejected").says("too clever");
}
