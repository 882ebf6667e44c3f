//! The example in workflows/invoices, on its worst night.
//!
//! `OMATUI_INVOICES=5000 OMATUI_KILLS=50 cargo test --release --test omatui nightly -- --nocapture` runs it in full.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Sandbox, wait_until};

const MONDAY: &str = "run invoices.yaml --slot 2026-05-04T02:30";
const TUESDAY: &str = "run invoices.yaml --slot 2026-05-05T02:30";
const NEW_ON_TUESDAY: usize = 20;

/// The bank closes when this is dropped.
fn open_bank(sandbox: &Sandbox) -> Child {
    let mut bank = Command::new("python3");
    bank.arg(sandbox.path("bank.py")).args(["--port", "0", "--drop-every", "40", "--until-eof"]);
    let mut bank = bank.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(bank.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    sandbox.edit("invoices.yaml", "127.0.0.1:8737", greeting.rsplit(' ').next().unwrap());
    bank
}

fn charged(sandbox: &Sandbox) -> Vec<usize> {
    let number = |charge: &Value| charge["id"].as_str().unwrap().trim_start_matches("inv-").parse().unwrap();
    let mut numbers = Vec::from_iter(sandbox.json_lines("out/charges.jsonl").iter().map(number));
    numbers.sort_unstable();
    numbers
}

#[test]
fn each_good_invoice_is_charged_exactly_once_whatever_is_killed_dropped_or_refused() {
    let number = |name, default: usize| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (invoices, kills) = (number("OMATUI_INVOICES", 600), number("OMATUI_KILLS", 10));
    let (sandbox, mut random) = (Sandbox::example("invoices"), Rng::with_seed(17));
    let mut bank = open_bank(&sandbox);
    sandbox.edit("invoices.yaml", "default: 5000", "default: 100000");
    sandbox.edit("invoices.yaml", "maxAttempts: 3", "maxAttempts: 9");
    let card = |number| ["expired", "stolen"].get(number % 97).copied().unwrap_or("valid");
    let row =
        |number| format!("inv-{number},eu,2026-05-0{},1900,{}\n", 4 + usize::from(number >= invoices), card(number));
    sandbox.write(
        "invoices.csv",
        String::from_iter(
            ["id,region,due,cents,card\n".to_owned()].into_iter().chain((0..invoices + NEW_ON_TUESDAY).map(row)),
        ),
    );

    let monday = sandbox.json(MONDAY).exits(3).run_id();
    sandbox.json("approvals approve last --input ticket=OPS-1").exits(0);
    for kill in 0..kills {
        // Each owner gets a little further than the one before, so that kills fall all over the run.
        let before = sandbox.count("out/charges.jsonl");
        let share = (invoices * 9 / 10).saturating_sub(before) / (kills - kill);
        let goal = before + 1 + random.usize(..=share);
        let mut owner = sandbox.command("resume last").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the owner has got on", || sandbox.count("out/charges.jsonl") >= goal);
        thread::sleep(Duration::from_micros(random.u64(..3000)));
        owner.kill().unwrap();
        assert_eq!(owner.wait().unwrap().code(), None, "the run ended before kill {kill}");
    }
    sandbox.json("resume last").exits(4);
    assert_eq!(charged(&sandbox), Vec::from_iter((0..invoices).filter(|number| card(*number) == "valid")));

    sandbox.json(MONDAY).exits(3);
    sandbox.edit("invoices.csv", "expired", "valid");
    sandbox.shell("grep -v stolen invoices.csv > good && mv good invoices.csv").exits(0);
    sandbox.human("repair invoices.yaml last").exits(3).says("invoices.csv changed");
    let repair = sandbox.json("repair invoices.yaml last --restart-successful").exits(3).run_id();
    sandbox.shell("omatui approvals approve last --input ticket=OPS-2; omatui resume last").exits(3);
    sandbox.json("signal last bank-closed").exits(0);
    let good = |count: usize| Vec::from_iter((0..count).filter(|number| card(*number) != "stolen"));
    assert_eq!(charged(&sandbox), good(invoices));

    let tuesday = sandbox.json(TUESDAY).exits(3).run_id();
    sandbox.shell("omatui approvals approve last --input ticket=OPS-3; omatui resume last").exits(3);
    sandbox.json("signal last bank-closed").exits(0);
    assert_eq!(charged(&sandbox), good(invoices + NEW_ON_TUESDAY));

    let pages = sandbox.json_lines("out/pages.jsonl");
    let told = |event: &str, run: Option<&str>| {
        let about = pages.iter().filter(|page| page["event"] == event && page["runId"].as_str() == run);
        BTreeSet::from_iter(about.map(|page| page["eventId"].as_str())).len()
    };
    assert_eq!([&monday, &repair, &tuesday].map(|run| told("paused", Some(run))), [1; 3]);
    assert_eq!(
        [told("interrupted", Some(&monday)), told("failed", Some(&monday)), told("refused", None)],
        [kills, 1, 1]
    );
    assert_eq!(sandbox.json("hooks list").data()["hooks"].as_array().unwrap().len(), 0);
    sandbox.assert_sound();
    drop(bank.stdin.take());
    bank.wait().unwrap();

    let probed = sandbox.json(&format!("effects list {monday}")).data()["reconciliations"].as_array().unwrap().len();
    assert!(probed > 0, "no request was ever in doubt");
    println!("{invoices} invoices, {kills} kills, {probed} requests settled by the probe, {} pages", pages.len());
}
