//! A suggested command acts on the ledger and the registry of the command that suggested it.

use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

#[test]
fn every_command_in_a_hint_names_the_ledger_once() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: '{HOLD}', effect: none }}]"));
    let json = |line: &str| sandbox.json(&format!("{line} --db 'my runs.db'"));
    let owner = sandbox.spawn("run flow.yaml --db 'my runs.db'");
    sandbox.wait_for_file("held");
    crash(owner);
    let run = json("inspect last").data()["run"]["runId"].as_str().unwrap().to_owned();

    assert_eq!(json("inspect nonesuch").error()["hint"], "omatui runs --db 'my runs.db'");
    assert_eq!(json("doctor").data()["findings"][0]["hint"], format!("omatui resume {run} --db 'my runs.db'"));
    let kill = format!("wait for it to end, or end it with `omatui effects kill {run}-e1 --db 'my runs.db'`");
    assert_eq!(json("resume last").error()["hint"], kill);
    json("cancel last --kill");
    let both = format!(
        "`omatui retry {run} --db 'my runs.db'` or `omatui repair flow.yaml {run} --db 'my runs.db'` goes on from it \
         in a new run"
    );
    assert_eq!(json("resume last").error()["hint"], both);
}

#[test]
fn a_registry_from_the_environment_gets_no_flag_and_any_other_does() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(0);
    let hint = |line: &str| {
        let mut command = sandbox.command(&format!("{line} --output json"));
        let reply = Reply::from(command.env_remove("OMATUI_DB").env("OMATUI_REGISTRY", "shared").output().unwrap());
        reply.error()["hint"].clone()
    };
    assert_eq!(hint("inspect nonesuch"), "omatui runs");
    assert_eq!(hint("inspect nonesuch --registry ''"), "omatui runs --registry ''");
    assert_eq!(hint("inspect nonesuch --registry=-x"), "omatui runs --registry ./-x");
    assert_eq!(
        hint("inspect nonesuch --registry postgres://ops:hunter2@127.0.0.1/policies"),
        "omatui runs --registry postgres://ops@127.0.0.1/policies"
    );
}
