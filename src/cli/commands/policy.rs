//! `policy show`, `episodes`, `promote`, `rollback` and `history`.

use serde_json::{Value, json};

use crate::cli::args::PolicyCommand;
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{PromotionCandidate, Result};
use crate::registry::{Activation, ChangeKind};
use crate::run::{Evidence, NextStep, RUNS_TO_PROMOTE};
use crate::view::{count, local_time};

pub fn execute(cx: &CommandContext, command: PolicyCommand) -> Result<Exit> {
    match command {
        PolicyCommand::Show => show(cx),
        PolicyCommand::Episodes { signature: None } => episodes(cx, &cx.store.episodes()?),
        PolicyCommand::Episodes { signature: Some(name) } => episodes(cx, &cx.store.find_candidate(&name)?.evidence),
        PolicyCommand::Promote { signature, runs, reason } => {
            changed(cx, &cx.store.promote(&signature, runs, reason.as_deref())?)
        }
        PolicyCommand::Rollback { version, reason } => changed(cx, &cx.store.roll_back(version, &reason)?),
        PolicyCommand::History => history(cx, &cx.store.policy_history()?),
    }
}

fn show(cx: &CommandContext) -> Result<Exit> {
    let (policy, registry) = (cx.store.policy()?, cx.store.registry());
    let judge = |candidate: PromotionCandidate| (candidate.promotion(RUNS_TO_PROMOTE), candidate);
    let mut candidates: Vec<_> = cx.store.candidates()?.into_iter().map(judge).collect();
    candidates.retain(|(verdict, candidate)| {
        let active = policy.action(&candidate.signature.id);
        active.is_none_or(|active| verdict.as_ref().is_ok_and(|promotion| promotion.action != active))
    });
    let data = {
        let rules = policy.rules.iter().map(|(id, rule)| {
            json!({ "signature": id, "failure": rule.signature.text, "action": rule.action, "evidence": rule.evidence })
        });
        let candidates = candidates.iter().map(|(verdict, PromotionCandidate { signature, evidence })| {
            let obstacle = verdict.as_ref().err();
            json!({
                "signature": signature.id, "failure": signature.text, "episodes": evidence.len(),
                "promotable": verdict.is_ok(), "action": verdict.as_ref().ok().map(|promotion| &promotion.action),
                "obstacle": obstacle.map(|it| json!({ "code": it.code(), "message": it.to_string(), "hint": cx.store.spell(&it.hint()) })),
            })
        });
        let (rules, candidates): (Value, Value) = (rules.collect(), candidates.collect());
        json!({ "registry": registry.to_string(), "version": policy.version, "rules": rules, "candidates": candidates })
    };
    cx.report("Policy", data, |page| {
        page.heading(format_args!("Policy {} at {registry}: {}", policy.version, count(policy.rules.len(), "rule")));
        if !policy.rules.is_empty() {
            let rows = policy.rules.iter().map(|(id, rule)| {
                [id.clone(), rule.action.clone(), rule.evidence.len().to_string(), rule.signature.text.clone()]
            });
            page.table(["SIGNATURE", "ACTION", "EPISODES", "FAILURE"], rows);
        }
        for (verdict, PromotionCandidate { signature, .. }) in &candidates {
            page.heading(format_args!("{}  {}", signature.id, signature.text));
            page.quote(match verdict {
                Ok(it) => format!("can be promoted: {} verified {}", count(it.evidence.len(), "episode"), it.action),
                Err(obstacle) => format!("cannot be promoted: {obstacle}\n{}", cx.store.spell(&obstacle.hint())),
            });
        }
        match candidates.iter().find(|(verdict, _)| verdict.is_ok()) {
            Some((_, ready)) => page.next(NextStep::Promote { signature: ready.signature.id.clone() }),
            None => page.next(NextStep::ListEpisodes),
        }
    })
}

fn episodes(cx: &CommandContext, evidence: &[Evidence]) -> Result<Exit> {
    let view = |each: &Evidence| {
        let it = &each.episode;
        json!({
            "id": it.id, "runId": it.run_id, "lineage": it.lineage, "at": it.at.to_string(),
            "signature": it.signature.id, "failure": it.signature.text, "action": it.action, "source": it.source,
            "passed": it.report.passed, "detail": it.report.detail, "digest": each.recorded, "intact": each.is_intact(),
        })
    };
    let row = |each: &Evidence| {
        let it = &each.episode;
        let result = match (each.is_intact(), it.report.passed) {
            (false, _) => "altered",
            (true, true) => "passed",
            (true, false) => "failed",
        };
        let source = it.source.to_string();
        [it.id.as_str(), &it.signature.id, &it.action, &source, result, &it.report.detail].map(str::to_owned)
    };
    cx.report("EpisodeList", json!({ "episodes": evidence.iter().map(view).collect::<Value>() }), |page| {
        match evidence {
            [] => page.line("No recovery action has been tried in this ledger."),
            all => page.table(["EPISODE", "SIGNATURE", "ACTION", "SOURCE", "RESULT", "REPORT"], all.iter().map(row)),
        }
        page.next(NextStep::ShowPolicy);
    })
}

fn changed(cx: &CommandContext, change: &Activation) -> Result<Exit> {
    cx.report("PolicyChange", change_view(change), |page| {
        page.line(format_args!("The policy is now {}: {}.", change.version, what(change)));
        page.next(NextStep::ShowPolicy);
    })
}

fn history(cx: &CommandContext, changes: &[Activation]) -> Result<Exit> {
    let row = |it: &Activation| {
        let reason = it.signed.reason.clone().unwrap_or_default();
        [it.version.to_string(), local_time(it.at), what(it), it.signed.actor.clone(), reason]
    };
    cx.report("PolicyHistory", json!({ "history": changes.iter().map(change_view).collect::<Value>() }), |page| {
        match changes {
            [] => page.line("Nothing has been promoted: the policy is the empty v0."),
            all => page.table(["VERSION", "WHEN", "CHANGE", "BY", "REASON"], all.iter().map(row)),
        }
        page.next(NextStep::ShowPolicy);
    })
}

fn change_view(it: &Activation) -> Value {
    json!({
        "kind": it.kind, "version": it.version, "previous": it.previous, "digest": it.digest, "at": it.at.to_string(),
        "signature": it.signature, "action": it.action, "actor": it.signed.actor, "reason": it.signed.reason,
    })
}

fn what(change: &Activation) -> String {
    match (change.kind, change.action.as_ref().zip(change.signature.as_ref())) {
        (ChangeKind::Promotion, Some((action, signature))) => format!("promoted {action} for {signature}"),
        _ => format!("rolled back from {}", change.previous),
    }
}
