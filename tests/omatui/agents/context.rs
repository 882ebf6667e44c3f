//! A long conversation stays inside the model's window, and one that goes round in circles is stopped.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::Request;

use super::server::Server;
use super::team::{fails, solo};
use super::wire::Wire::Chat;
use super::wire::status;
use crate::support::Sandbox;

const WINDOW_TOKENS: usize = 3000;
const PAGE_BYTES: usize = 2400;
/// Enough pages for ten windows, at four bytes to a token.
const PAGES: usize = 10 * WINDOW_TOKENS * 4 / PAGE_BYTES + 1;

/// A model that reads every page, and refuses what is too long or has a result without its call.
fn reader() -> Server {
    let turns = AtomicUsize::new(0);
    Server::new(move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let roles = Vec::from_iter(body["messages"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()));
        if request.body.len() / 4 > WINDOW_TOKENS {
            return status(400, "the window is full");
        } else if roles.windows(2).any(|pair| (pair[0] == "assistant") != (pair[1] == "tool")) {
            return status(400, "a call and its result were parted");
        } else if body["tools"].is_null() {
            return Chat.says("It has read some pages.");
        }
        match turns.fetch_add(1, Ordering::Relaxed) {
            PAGES.. => Chat.says("Read."),
            page => Chat.calls("file_read", json!({ "path": format!("page{page}") })),
        }
    })
}

fn with_pages(server: &Server, keys: &str) -> Sandbox {
    let sandbox = solo(server, &format!("tools: [file_read], maxTurns: 99, {keys}"), "");
    (0..PAGES).for_each(|page| sandbox.write(&format!("page{page}"), "word ".repeat(PAGE_BYTES / 5)));
    sandbox
}

#[test]
fn ten_windows_of_conversation_finish_under_each_strategy_and_replay_with_no_call() {
    for (context, trace) in [
        ("{ type: sliding-window, maxTurns: 3 }", "earlier turns of yours are left out"),
        ("{ type: compact, maxTokens: 3000, preserveRecentTurns: 2 }", "characters is left out"),
        ("{ type: summarize, maxTokens: 3000, summaryModel: small }", "It has read some pages."),
    ] {
        let server = reader();
        let sandbox = with_pages(&server, &format!("context: {context}"));
        let run = sandbox.json("run flow.yaml").exits(0).run_id();
        let bodies = server.bodies();
        let last = bodies.last().unwrap();
        assert!(last["messages"][0]["content"] == "Say hello." && last.to_string().contains(trace), "{last}");
        let summaries = bodies.iter().filter(|it| it["model"] == "small").count();
        assert_eq!((bodies.len() - summaries, summaries > 0), (PAGES + 1, context.contains("summarize")));
        assert_eq!(sandbox.effects(&run).iter().filter(|it| it["operation"] == "model.call").count(), bodies.len());
        sandbox.assert_replays(&run);
        assert_eq!(server.requests().len(), bodies.len());
    }
}

#[test]
fn a_conversation_that_overflowed_goes_on_once_it_has_a_context_and_no_summary_is_made_twice() {
    let server = reader();
    let sandbox = with_pages(&server, "");
    fails(&sandbox, "provider", "the window is full");
    sandbox.edit("flow.yaml", "maxTurns: 99,", "maxTurns: 20, context: { type: summarize, maxTokens: 3000 },");
    sandbox.json("repair flow.yaml last --continue a").exits(4);
    sandbox.edit("flow.yaml", "maxTurns: 20", "maxTurns: 99");
    sandbox.json("repair flow.yaml last --continue a").exits(0);
    let mut asked = Vec::from_iter(server.bodies().iter().map(Value::to_string));
    let count = asked.len();
    asked.sort();
    asked.dedup();
    assert_eq!(asked.len(), count);
}

#[test]
fn an_agent_that_goes_round_in_circles_is_told_and_then_stopped_and_a_word_sets_it_going() {
    let mut replies = vec![Chat.calls("grep", json!({ "pattern": "x{9}" })); 5];
    replies.push(Chat.says("Done."));
    let server = Server::answering(replies);
    let sandbox = solo(&server, "tools: [grep]", "");
    fails(&sandbox, "limit", "5 times in a row");
    let warned = Vec::from_iter(server.heard().iter().map(|it| it.contains("times in a row")));
    assert_eq!(warned, [false, false, false, true, true]);
    sandbox.json("retry last --continue a --reason 'It is not there.'").exits(0);
}

#[test]
fn omatuis_own_files_have_room_for_real_work() {
    let turns = AtomicUsize::new(0);
    let server = Server::new(move |_: &Request| {
        Chat.calls("glob", json!({ "pattern": turns.fetch_add(1, Ordering::Relaxed).to_string() }))
    });
    fails(&solo(&server, "tools: [glob]", ""), "limit", "turn limit of 50");
    assert_eq!(server.bodies()[0]["max_tokens"], 8192);
}

#[test]
fn an_empty_summary_is_not_used_and_summaries_count_against_the_usage_limit() {
    let turns = AtomicUsize::new(0);
    let server = Server::new(move |request: &Request| match request.body_json::<Value>().unwrap()["tools"].is_null() {
        true => Chat.says(" "),
        false => Chat.calls("file_read", json!({ "path": format!("page{}", turns.fetch_add(1, Ordering::Relaxed)) })),
    });
    let sandbox =
        with_pages(&server, "context: { type: summarize, maxTokens: 3000 }, usageLimit: { maxInputTokens: 110 }");
    fails(&sandbox, "limit", "usageLimit");
    let bodies = server.bodies();
    assert!(
        bodies.len() == 11 && bodies[10].to_string().contains("earlier turns of yours are left out"),
        "{}",
        bodies.len()
    );
}
