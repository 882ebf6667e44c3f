//! How the console treats the terminal, and what a user can configure.

use rustix::process::{Signal, kill_process};
use vt100::{Color, MouseProtocolMode};

use super::opening::{ENTER, ESC, SMALL, command, demo, has_written, open, place_of, run_named};
use super::terminal::Terminal;
use crate::console::opening::place_of_state;
use crate::support::Sandbox;

const CONFIG: &str = ".config/omatui/config.yaml";

fn failed() -> Sandbox {
    let sandbox = Sandbox::with("name: flow\ntasks: [{ id: a, run: 'true' }, { id: b, needs: a, run: exit 1 }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox
}

#[test]
fn every_way_out_restores_the_terminal() {
    let sandbox = Sandbox::new();
    let ways: [fn(&mut Terminal); 3] =
        [|it| _ = it.press("q"), |it| _ = it.press("\x03"), |it| kill_process(it.pid(), Signal::TERM).unwrap()];
    for way_out in ways {
        let mut console = open(&sandbox, "");
        assert!(console.shown().screen().alternate_screen());
        let raw = console.pty.get_termios();
        way_out(&mut console);
        assert_eq!(console.ends(), 0);
        let (modes, shown) = (console.pty.get_termios(), console.shown());
        let screen = shown.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), MouseProtocolMode::None);
        assert!(modes != raw && format!("{modes:?}").contains("ICANON"), "{modes:?}");
    }
    assert!(!sandbox.path(".omatui/ledger.db").exists(), "looking leaves no ledger");
}

#[test]
fn a_named_ledger_that_is_missing_is_an_error_and_is_not_made() {
    let sandbox = Sandbox::new();
    let mut console = Terminal::run(&command(&sandbox, "--db typo.db"), SMALL);
    assert_eq!(console.sees("typo.db").ends(), 5);
    assert!(!sandbox.path("typo.db").exists());
}

#[test]
fn a_screen_that_is_too_small_says_so_and_recovers() {
    let sandbox = failed();
    let mut console = open(&sandbox, "open last");
    console.sees("Graph").resize((40, 10)).sees("Too small").resize((2, 2)).resize(SMALL).sees("Graph");
    console.press("v").sees("Rails");
}

#[test]
fn the_palette_runs_a_command_by_a_rough_name_and_one_that_is_unavailable_says_why() {
    let sandbox = failed();
    let mut console = open(&sandbox, "open last");
    console.sees("r repair").press("s").sees("resume: the run has ended");
    console.press(":rpair").sees("▸ repair").press(ENTER).sees("● Failure");
}

#[test]
fn a_click_selects_and_the_wheel_moves() {
    let sandbox = failed();
    let mut console = open(&sandbox, "open last");
    console.sees_task("a", "done");
    let (column, row) = place_of_state(&console.shown(), "a", "done").unwrap();
    let mouse = |button| format!("\x1b[<{button};{};{}M", column + 1, row + 1);
    console.press(&mouse(0)).sees("╭ a ").press(&mouse(65)).sees("╭ b ");
}

#[test]
fn copying_goes_through_the_terminal() {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    let sandbox = failed();
    let copied = format!("\x1b]52;c;{}\x07", STANDARD.encode(run_named(&sandbox, "flow")));
    open(&sandbox, "").sees("r repair").press("c").until("the id", |shown| has_written(shown, &copied));
}

#[test]
fn a_new_failure_rings_and_an_old_one_does_not() {
    let sandbox = failed();
    let mut console = open(&sandbox, "");
    assert!(!has_written(&console.sees("Inbox (1)").shown(), "\x07"));
    sandbox.json("run flow.yaml").exits(4);
    console.until("a notification", |shown| has_written(shown, "\x1b]9;omatui: flow: b exited 1\x1b\\\x07"));
    console.sees("Inbox (2)").press("d").sees("Inbox (1)");
}

#[test]
fn the_config_file_rebinds_keys_overrides_a_role_and_asks_for_ascii() {
    let sandbox = failed();
    sandbox.write(CONFIG, "\u{feff}keys: { repair: [x] }\r\nroles: { failed: '#010203' }\r\nglyphs: ascii\r\n");
    let mut console = open(&sandbox, "");
    console.sees("x repair").sees("b failed");
    let shown = console.shown();
    let (column, row) = place_of(&shown, "b failed");
    assert_eq!(shown.screen().cell(row, column).unwrap().fgcolor(), Color::Rgb(1, 2, 3));
    drop(shown);
    for (keys, text) in [("x", "Failure"), ("\r\r", "Roots"), (&ESC.repeat(3), "Needs you"), (ENTER, "Graph")] {
        assert!(console.press(keys).sees(text).shown().text().is_ascii());
    }
}

#[test]
fn a_mistake_in_the_config_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(CONFIG, "theme: drak");
    assert_eq!(Terminal::run(&command(&sandbox, ""), (200, 24)).sees("drak").sees("dark").ends(), 2);
}

/// The console on a run that has reused, fresh and superseded tasks together.
fn three_dispositions(sandbox: &Sandbox, no_color: &str) -> Terminal {
    let mut console = Terminal::run(command(sandbox, "open last").env("NO_COLOR", no_color), (160, 45));
    console
        .sees_task("topic", "done · reused")
        .sees_task("analyse-mirror", "done · fresh")
        .sees_task("analyse", "superseded");
    console
}

#[test]
fn the_three_dispositions_have_their_colours_in_every_theme_and_their_words_in_none() {
    let sandbox = demo();
    let run = run_named(&sandbox, "research");
    sandbox.json(&format!("approvals approve {run}")).exits(0);
    sandbox.json(&format!("resume {run}")).exits(0);
    sandbox.json(&format!("retry {run} --from analyse-mirror --restart-successful")).exits(0);
    let words = [("topic", "done · reused"), ("analyse-mirror", "done · fresh"), ("analyse", "superseded")];
    let cells = |console: &Terminal| {
        let shown = console.shown();
        words.map(|(task, word)| {
            let (column, row) = place_of_state(&shown, task, word).unwrap();
            shown.screen().cell(row, column + word.chars().count() as u16 - 1).unwrap().clone()
        })
    };

    let console = three_dispositions(&sandbox, "");
    let [reused, fresh, superseded] = cells(&console);
    assert_eq!([reused.fgcolor(), fresh.fgcolor()], [Color::Idx(2), Color::Idx(3)]);
    assert!(superseded.dim() && has_written(&console.shown(), "\x1b[9m"), "dim, and struck through");

    for theme in ["dark", "light", "colorblind"] {
        sandbox.write(CONFIG, format!("theme: {theme}"));
        let [reused, fresh, superseded] = cells(&three_dispositions(&sandbox, "")).map(|cell| cell.fgcolor());
        assert!(reused != fresh && fresh != superseded && superseded != reused, "{theme}");
    }

    let console = three_dispositions(&sandbox, "1");
    let shown = console.shown();
    let cells = (0..45).flat_map(|row| (0..160).map(move |column| (row, column)));
    let mut cells = cells.map(|(row, column)| shown.screen().cell(row, column).unwrap());
    assert!(cells.all(|cell| (cell.fgcolor(), cell.bgcolor()) == (Color::Default, Color::Default)));
}
