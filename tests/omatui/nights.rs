//! Bad nights, for the tests of the console and of the command line alike.

use crate::support::Sandbox;

pub const REGIONS: [&str; 12] = ["at", "be", "cz", "de", "dk", "es", "fi", "fr", "gr", "hu", "ie", "it"];

/// A paused run with this many charges in doubt. One in four never reached the bank, and the rest did.
/// The probe cannot tell of a charge that has a file in `unclear`.
pub fn charges_in_doubt(number: usize) -> Sandbox {
    let items = Vec::from_iter((1..=number).map(|n| format!("inv-{n}"))).join(", ");
    let sandbox = Sandbox::with(&format!(
        "name: invoices
inputs: {{ region: eu }}
tasks:
  - {{ id: open-books, run: echo >> out/opened, effect: once }}
  - id: charge
    needs: open-books
    foreach: {{ items: [{items}] }}
    env: {{ ID: '${{{{ vars.item }}}}' }}
    run: sh charge.sh
    probe: test ! -e out/unclear/$ID || exit 1; test -e out/bank/$ID || exit 10
    settleSeconds: 0
    effect: once
  - {{ id: receipts, needs: charge, run: echo >> out/receipts, effect: once }}"
    ));
    let charge = "if [ -e out/calm ] || [ $((${ID#inv-} % 4)) != 0 ]; then echo >> out/bank/$ID; fi
[ -e out/calm ] || { echo the bank hung up >&2; exit 52; }";
    sandbox.write("charge.sh", charge);
    sandbox.shell("mkdir -p out/bank out/unclear; omatui run flow.yaml").exits(3);
    sandbox.write("out/calm", "");
    sandbox
}

#[track_caller]
pub fn assert_each_charged_once(sandbox: &Sandbox, number: usize) {
    assert_eq!(Vec::from_iter((1..=number).map(|n| sandbox.count(&format!("out/bank/inv-{n}")))), vec![1; number]);
    assert_eq!([sandbox.count("out/opened"), sandbox.count("out/receipts")], [1, 1]);
}

/// One run for each region, all of which failed at a typing mistake after their snapshot. It has been corrected since.
pub fn failed_deployments(regions: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(
        "name: deploy
inputs: { region: eu }
env: { R: '${{ inputs.region }}' }
tasks:
  - { id: snapshot, run: echo $R >> out/snapshots, effect: once }
  - { id: migrate, needs: snapshot, run: 'echo no table adress in db-$R >&2; exit 1', effect: idempotent }
  - { id: rollout, needs: migrate, run: echo $R >> out/rollouts, effect: once }",
    );
    std::fs::create_dir(sandbox.path("out")).unwrap();
    for region in regions {
        sandbox.json(&format!("run flow.yaml --input region={region}")).exits(4);
    }
    sandbox.edit("flow.yaml", "echo no table adress in db-$R >&2; exit 1", "true");
    sandbox
}

/// The lines of a file, sorted.
pub fn lines_of(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(sandbox.read(file).lines().map(str::to_owned));
    lines.sort();
    lines
}
