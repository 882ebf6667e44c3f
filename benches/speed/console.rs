//! The console, measured from outside through a pseudo-terminal. Memory and processor time are read from `/proc`.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::graph::{Graph, Shape};
use crate::measure::{OMATUI, Scratch, busy_seconds, quantile};
use crate::terminal::{Shown, Terminal};

const SIZE: (u16, u16) = (160, 45);

fn open(scratch: &Scratch, words: &str) -> Terminal {
    Terminal::run(&scratch.command(OMATUI, words), SIZE)
}

fn row(shown: &Shown, number: usize) -> String {
    shown.screen().rows(0, SIZE.0).nth(number).unwrap()
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

/// From writing a key to the end of the frame that answers it, while a run takes all that it can of the machine.
pub fn keys() {
    let scratch = Scratch::with("flow.yaml", &Graph::new(Shape::Layers, 10_000).omatui());
    let (mut on_the_run, mut at_home) = (Vec::new(), Vec::new());
    while on_the_run.len() < 1_000 {
        scratch.cost(OMATUI, "run flow.yaml --detach");
        let mut console = open(&scratch, "open last");
        // Every name holds a `t`, so the next match is the next task, in a fold or not.
        console.sees("Rails").sees("Overview").press("g/t40\r").sees("╭ t40 ").press("/t\r").sees("╭ t41 ");
        for task in 42.. {
            if !row(&console.shown(), 0).contains("running") {
                break;
            }
            let title = format!("╭ t{task} ");
            on_the_run.push(answer(&mut console, "n", |shown| shown.text().contains(&title)));
        }
    }
    while at_home.len() < 1_000 {
        scratch.cost(OMATUI, "run flow.yaml --detach");
        let mut console = open(&scratch, "");
        console.sees("Running t").press("2").sees("╭ Runs");
        // The preview goes back and forth between the live run and one of 10,000 tasks that has ended.
        while row(&console.shown(), 2).contains('●') {
            for (key, selected) in [("j", 3), ("k", 2)] {
                at_home.push(answer(&mut console, key, |shown| row(shown, selected).contains('▸')));
            }
        }
    }
    for (place, samples) in [("on it", on_the_run), ("at home", at_home)] {
        let [median, p99] = [0.5, 0.99].map(|share| quantile(samples.iter().copied(), share));
        println!(
            "  a live run of 10,000 tasks, {} keys {place}: median {median:.1} ms, p99 {p99:.1} ms",
            samples.len()
        );
    }
}

fn answer(console: &mut Terminal, key: &str, is_answered: impl FnMut(&Shown) -> bool) -> f64 {
    let start = Instant::now();
    console.press(key).until("the answer", is_answered);
    let taken = millis(start);
    thread::sleep(Duration::from_millis(10));
    taken
}

/// Copies the ledger's two runs under new ids until there are `?1`.
const MULTIPLY: &str = "
    WITH RECURSIVE copies (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
    INSERT INTO runs (key, id, lineage, seq, summary, finished, open, workflow, inputs, job)
    SELECT n, format('%08d', n), n, seq, json_set(summary, '$.id', format('%08d', n)), finished, open, workflow,
           json_object('n', n), job
    FROM copies JOIN runs ON key = 1 + n % 2";
const FILL: &str = "
    INSERT INTO headers SELECT key, plan, json_set(body, '$.id', id) FROM runs JOIN headers ON run = 1 + key % 2 WHERE key > 2;
    INSERT INTO events SELECT key, events.seq, at, body FROM runs JOIN events ON run = 1 + key % 2 WHERE key > 2;
    INSERT INTO catalogue SELECT key, name, status, created FROM runs JOIN catalogue ON run = 1 + key % 2 WHERE key > 2;
    INSERT INTO words SELECT key, is_input, text || key FROM runs JOIN words ON run = 1 + key % 2 WHERE key > 2";

/// Every other run failed, and so is in the inbox. The oldest of those alone has the input `needle`.
fn with_runs(runs: u32) -> Scratch {
    let flow = "inputs: { region: eu, version: 1.4.2 }
tasks: [{ id: load, run: 'test ! -e ran || echo lock timeout on table addresses >&2; test ! -e ran; touch ran' }]";
    let scratch = Scratch::with("flow.yaml", flow);
    for _ in 0..2 {
        scratch.command(OMATUI, "run flow.yaml").status().unwrap();
    }
    let ledger = rusqlite::Connection::open(scratch.path().join(".omatui/ledger.db")).unwrap();
    ledger.execute(MULTIPLY, [runs]).unwrap();
    ledger.execute_batch(FILL).unwrap();
    ledger.execute("INSERT INTO words VALUES (2, 1, 'customer=needle')", []).unwrap();
    scratch
}

/// From starting the process to the frame with the inbox and the runs.
pub fn opening() {
    let ledgers = [10, 10_000].map(with_runs);
    let time = |scratch| {
        let start = Instant::now();
        let mut console = open(scratch, "");
        console.sees("Needs you");
        let taken = millis(start);
        console.press("q").ends();
        taken
    };
    let rounds: Vec<[f64; 2]> = (0..31).map(|_| ledgers.each_ref().map(time)).collect();
    let [few, many] = [0, 1].map(|ledger| quantile(rounds.iter().map(|round| round[ledger]), 0.5));
    println!("  10 runs {few:.1} ms, 10,000 runs {many:.1} ms, {:.2} times as long", many / few);
}

/// From pasting the words to the frame with what they find. Each of these has to look at every run.
pub fn search() {
    let scratch = with_runs(100_000);
    let mut console = open(&scratch, "");
    console.press("2").sees("╭ Runs");
    for (words, found) in [("needle", "Found 1 "), ("failed timeout needle", "Found 1 "), ("2001-01-01", "Found 0 ")] {
        let time = |_| {
            console.press("/");
            let taken = answer(&mut console, &format!("\x1b[200~{words}\x1b[201~"), |it| row(it, 1).contains(found));
            console.press("\x1b[27u").sees("╭ Runs");
            taken
        };
        println!("  100,000 runs, for `{words}`: median {:.0} ms", quantile((0..9).map(time), 0.5));
    }
}

/// The log's lines are numbered, so the line that a burst of keys ends on shows whether any was dropped.
pub fn long_log() {
    const KEYS: usize = 2_000;
    let scratch = Scratch::with("flow.yaml", "tasks: [{ id: talk, run: \"seq -f 'line %094.0f' 2000000\" }]");
    let owner = scratch.cost(OMATUI, "run flow.yaml");
    let line = |number: usize| format!("line {number:094}");
    let start = Instant::now();
    let mut console = open(&scratch, "open last");
    console.sees("Overview").press("\rz").sees(&line(2_000_000));
    let opened = millis(start);
    console.press("g").sees(&line(1));
    let start = Instant::now();
    console.press("/01999000\r").sees(&line(1_999_000));
    let searched = millis(start);
    console.press("g").sees(&line(1)).press(&"j".repeat(KEYS));
    console.until("every key", |shown| shown.text().contains(&line(KEYS)) && !shown.text().contains(&line(KEYS - 1)));
    let status = fs::read_to_string(format!("/proc/{}/status", console.pid())).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    println!(
        "  200 MB: opened in {opened:.0} ms, searched to its end in {searched:.0} ms, {KEYS} keys of {KEYS} taken"
    );
    println!("  memory: the console {:.0} MB, the run's owner {:.0} MB", peak.unwrap() / 1e3, owner.peak_megabytes);
}

pub fn idle() {
    const SECONDS: u64 = 60;
    let tasks: String = (0..20).map(|n| format!("  - {{ id: t{n}, run: [sleep, '{}'] }}\n", SECONDS + 5)).collect();
    let scratch = Scratch::with("flow.yaml", &format!("runtime: {{ maxConcurrency: 20 }}\ntasks:\n{tasks}"));
    let mut owner = scratch.command(OMATUI, "run flow.yaml").spawn().unwrap();
    thread::sleep(Duration::from_secs(1));
    let (mut home, mut run) = (open(&scratch, ""), open(&scratch, "open last"));
    home.sees("Running t");
    run.sees("running for");
    let busy = || [busy_seconds(home.pid()), busy_seconds(run.pid()), busy_seconds(owner.id())];
    let before = busy();
    thread::sleep(Duration::from_secs(SECONDS));
    let after = busy();
    let [home, run, owning] = [0, 1, 2].map(|it| (after[it] - before[it]) / SECONDS as f64 * 100.0);
    println!(
        "  20 sleeping tasks, in % of a core: the console at home {home:.2}, on the run {run:.2}, the owner {owning:.2}"
    );
    owner.wait().unwrap();
}
