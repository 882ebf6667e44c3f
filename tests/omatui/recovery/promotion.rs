//! What evidence makes a policy, and what a policy then does for a ledger that has no memory.

use rusqlite::Connection;

use super::batch::{BATCH, promoted};
use crate::repair::helpers::take_advice;
use crate::support::Sandbox;

#[track_caller]
fn assert_refused(sandbox: &Sandbox, code: &str) {
    sandbox.json(&format!("policy promote {}", sandbox.signature())).refused(code);
    let policy = sandbox.json("policy show").exits(0);
    assert_eq!(policy.data()["candidates"][0]["obstacle"]["code"], code);
    assert_eq!(policy.data()["rules"].as_array().unwrap().len(), 0);
}

#[test]
fn one_episode_is_not_promoted() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    assert_refused(&sandbox, "too_few_episodes");
}

#[test]
fn two_episodes_of_one_lineage_are_not_promoted() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    sandbox.json("retry last --from collect --restart-successful").exits(0);
    assert_eq!(sandbox.episodes().len(), 2);
    assert_refused(&sandbox, "episodes_not_independent");
}

#[test]
fn actions_that_disagree_are_not_promoted() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    sandbox.write("flow.yaml", BATCH.replace("reindex", "renumber"));
    sandbox.recover("", 0);
    assert_refused(&sandbox, "actions_disagree");
}

#[test]
fn an_action_whose_validator_failed_is_not_promoted() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    sandbox.write("doubt", "");
    sandbox.recover("", 4);
    assert_refused(&sandbox, "validator_failed");
}

#[test]
fn an_altered_episode_is_not_promoted_and_not_recalled() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    sandbox.write("doubt", "");
    sandbox.recover("", 4);
    let ledger = Connection::open(sandbox.path(".omatui/ledger.db")).unwrap();
    ledger.execute("UPDATE episodes SET body = json_set(body, '$.report.passed', json('true'))", []).unwrap();
    assert_refused(&sandbox, "episode_altered");
    assert_eq!(sandbox.recover("", 4), ["reindex", "diagnostic"]);
}

#[test]
fn a_promotion_cites_its_episodes_by_id_and_hash() {
    let (sandbox, registry) = promoted(None);
    let policy = sandbox.json(&format!("policy show {registry}")).exits(0);
    let cited = sandbox.episodes().into_iter().map(|it| serde_json::json!({ "id": it["id"], "digest": it["digest"] }));
    assert_eq!(policy.data()["rules"][0]["evidence"], cited.collect::<serde_json::Value>());
}

#[test]
fn the_suggested_promotion_goes_to_the_registry_that_was_shown() {
    let sandbox = Sandbox::with(BATCH);
    for _ in 0..2 {
        sandbox.recover("--registry shared", 0);
    }
    take_advice(&sandbox, "policy show --registry shared").exits(0);
    let version = |flag: &str| sandbox.json(&format!("policy show {flag}")).data()["version"].clone();
    assert_eq!([version("--registry shared"), version("")], [1, 0]);
}

fn a_second_ledger_recovers_by_the_policy_until_it_is_rolled_back(registry: Option<String>) {
    let (teacher, registry) = promoted(registry);
    let untaught = || Sandbox::with(&BATCH.replace("stderr: out of range", "stderr: something else"));
    assert_eq!(untaught().recover(&registry, 0), ["reindex", "policy"]);
    assert_eq!(untaught().recover("", 4), ["none", "none"]);
    assert_eq!(teacher.json("policy history").data()["history"].as_array().unwrap().len(), 0);

    teacher.json(&format!("policy rollback v0 {registry}")).exits(2);
    teacher.json(&format!("policy rollback v0 --reason 'it hid a fault' {registry}")).exits(0);
    assert_eq!(untaught().recover(&registry, 4), ["none", "none"]);
    teacher.human(&format!("policy history {registry}")).says("promoted reindex").says("it hid a fault");
}

#[test]
fn a_policy_serves_a_second_ledger_until_it_is_rolled_back_in_a_folder() {
    a_second_ledger_recovers_by_the_policy_until_it_is_rolled_back(None);
}

#[test]
#[ignore = "needs a PostgreSQL server: run .ci/postgres"]
fn a_policy_serves_a_second_ledger_until_it_is_rolled_back_in_postgres() {
    let server = std::env::var("OMATUI_TEST_POSTGRES").unwrap();
    a_second_ledger_recovers_by_the_policy_until_it_is_rolled_back(Some(format!("{server}?sslmode=disable")));
}
