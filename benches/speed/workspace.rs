//! What it costs to note a workspace, beside `git status`.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::measure::{OMATUI, Scratch, quantile};

const ROUNDS: usize = 9;
const FLOW: &str = "tasks: [{ id: a, run: date +%s.%N > .omatui/began }]";

/// The seconds until a run's first command, until its end, and of planning its repair.
fn round(scratch: &Scratch) -> [f64; 3] {
    let asked = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let whole = scratch.cost(OMATUI, "run flow.yaml").seconds;
    let began: f64 = fs::read_to_string(scratch.path().join(".omatui/began")).unwrap().trim().parse().unwrap();
    [began - asked, whole, scratch.cost(OMATUI, "repair flow.yaml last --plan --unrelated .").seconds]
}

fn add_files(scratch: &Scratch, top: &str, count: usize) {
    for number in 0..count {
        let folder = scratch.path().join(format!("{top}/package-{}/module-{}", number / 1_000, number / 25 % 40));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("file-{number}.rs")), number.to_string()).unwrap();
    }
}

pub fn beside_git_status() {
    let [small, large] = [(); 2].map(|()| Scratch::with("flow.yaml", FLOW));
    add_files(&large, "src", 100_000);
    // Neither git nor omatui trusts the times of a file that has only just been written.
    std::thread::sleep(Duration::from_secs(3));
    for words in
        ["init -q", "add src", "-c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm all", "status"]
    {
        large.cost("git", words);
    }
    round(&small);
    let first = round(&large)[0];
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| (large.cost("git", "status").seconds, round(&small), round(&large))).collect();
    let status = quantile(rounds.iter().map(|it| it.0), 0.5);
    println!("  100,000 files: git status {status:.3} s");
    for (at, what) in ["starting a run", "a whole run", "planning a repair"].into_iter().enumerate() {
        let added = quantile(rounds.iter().map(|(_, small, large)| large[at] - small[at]), 0.5);
        println!("  {what} takes {added:.3} s more than in an empty folder, {:.2} times git status", added / status);
    }
    println!("  the first run there starts after {first:.3} s, {:.2} times git status", first / status);

    for own in [".git", ".omatui"] {
        fs::remove_dir_all(large.path().join(own)).unwrap();
    }
    add_files(&large, "more", 400_000);
    println!("  500,000 files outside git: a run starts after {:.3} s", round(&large)[0]);
}
