//! `doctor` and `completions`.

use std::fs;
use std::process::Command;

use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

/// The checks that `doctor` has findings for.
#[track_caller]
fn findings(reply: &Reply) -> Vec<&str> {
    reply.data()["findings"].as_array().unwrap().iter().map(|finding| finding["check"].as_str().unwrap()).collect()
}

#[test]
fn the_doctor_finds_nothing_wrong_with_a_sound_ledger() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo x > made, artifacts: [made] }]");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.json("doctor").exits(0).data()["healthy"], true);
}

#[test]
fn the_doctor_names_a_stored_artifact_that_has_changed_or_gone() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo x > made.txt, artifacts: [made.txt] }]");
    sandbox.json("run flow.yaml").exits(0);
    let mut blobs = walkdir::WalkDir::new(sandbox.path(".omatui/ledger.db.files/blobs")).into_iter().flatten();
    let blob = blobs.find(|entry| entry.file_type().is_file()).unwrap().into_path();

    fs::remove_file(&blob).unwrap();
    assert_eq!(findings(&sandbox.json("doctor").exits(5).says("made.txt")), ["blobs"]);
    fs::write(&blob, "y\n").unwrap();
    assert_eq!(findings(&sandbox.json("doctor").exits(5).says("made.txt")), ["blobs"]);
}

#[test]
fn the_doctor_names_an_interrupted_run_and_leaves_it_as_it_is() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: '{HOLD}', effect: none }}]"));
    let owner = sandbox.run_until_held();
    sandbox.json("doctor").exits(0);
    crash(owner);
    assert_eq!(findings(&sandbox.json("doctor").exits(3).says("omatui resume")), ["interrupted"]);
    assert_eq!(sandbox.inspect("last")["run"]["state"], "interrupted");
}

#[test]
fn the_doctor_names_a_missing_credential_before_there_is_a_ledger() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'true', env: { TOKEN: { env: ABSENT_TOKEN } } }]");
    let doctor = || {
        let mut command = sandbox.command("doctor --output json");
        command.env_remove("OMATUI_DB");
        command
    };
    let reply = Reply::from(doctor().output().unwrap());
    assert_eq!(findings(&reply.exits(3).says("ABSENT_TOKEN").says("flow.yaml")), ["credentials"]);
    Reply::from(doctor().env("ABSENT_TOKEN", "now-present").output().unwrap()).exits(0);
    assert!(!sandbox.path(".omatui/ledger.db").exists());
}

#[test]
fn bash_completes_commands_and_flags_but_offers_no_internal_one() {
    let sandbox = Sandbox::new();
    sandbox.write("omatui.bash", sandbox.human("completions bash").exits(0).stdout);
    let offers = |words: &str| {
        let script = format!(
            r#"source ./omatui.bash; COMP_WORDS=(omatui {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _omatui omatui "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Reply::from(Command::new("bash").args(["-c", &script]).current_dir(sandbox.path(".")).output().unwrap()).stdout
    };
    assert_eq!(offers("re"), "report resume repair retry replay\n");
    assert_eq!(offers("effects reconcile --res"), "--result-file\n");
    for shell in ["zsh", "fish"] {
        sandbox.human(&format!("completions {shell}")).exits(0).says("reconcile");
    }
}

#[test]
fn the_man_pages_have_every_command_but_the_internal_ones() {
    let sandbox = Sandbox::new();
    let page = sandbox.human("man").exits(0).says(".TH omatui 1").says("omatui\\-repair(1)").stdout;
    assert!(!page.contains("keep"), "{page}");
    sandbox.human("man pages").exits(0);
    assert!(sandbox.read("pages/omatui-effects-reconcile.1").contains("status"));
    sandbox.human("man pages/omatui.1").exits(2).says("cannot write");
}
