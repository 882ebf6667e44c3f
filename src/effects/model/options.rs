//! Lays an agent's `providerOptions` over a request.

use serde_json::{Value, json};

use crate::workflow::schema::{Data, ProviderKind};

/// Objects are merged, and a null takes a field out. The fields of `extraBody` come last, and keep their names.
pub fn apply(request: Value, options: &Data, kind: ProviderKind) -> Value {
    let offers_tools = !request["tools"].is_null();
    let mut merged = json!({});
    merge(&mut merged, request);
    for (name, value) in options {
        // Servers refuse a setting for tools in a request that has none.
        if offers_tools || !matches!(snake_case(name).as_str(), "parallel_tool_calls" | "tool_choice") {
            merge(&mut merged, fields(name, value, kind));
        }
    }
    merge(&mut merged, options.get("extraBody").filter(|it| it.is_object()).cloned().unwrap_or_else(|| json!({})));
    merged
}

/// An agent's options go with it to each fallback, so those that are known to be another provider's are dropped.
fn fields(name: &str, value: &Value, kind: ProviderKind) -> Value {
    use ProviderKind::{Anthropic, AzureOpenai, Google, Openai};
    let kind = if kind == AzureOpenai { Openai } else { kind };
    match (name, kind) {
        ("extraBody" | "reasoningAsText", _) => json!({}),
        ("reasoningContext", Openai) => json!({"reasoning": {"context": value}}),
        ("promptCacheMode", Openai) => json!({"prompt_cache_options": {"mode": value}}),
        ("promptCacheTtl", Openai) => json!({"prompt_cache_options": {"ttl": value}}),
        ("parallelToolCalls", Anthropic) => {
            json!({"tool_choice": {"type": "auto", "disable_parallel_tool_use": value == false}})
        }
        ("safetyIdentifier", Anthropic) => json!({"metadata": {"user_id": value}}),
        ("store", Anthropic | Google)
        | ("parallelToolCalls" | "safetyIdentifier", Google)
        | ("reasoningContext" | "promptCacheMode" | "promptCacheTtl", _)
        | ("toolInput" | "finalText" | "delayMs" | "failFirst" | "replies", _) => json!({}),
        ("generationConfig" | "safetySettings" | "toolConfig" | "cachedContent", Google) => json!({name: value}),
        (_, Google) => json!({"generationConfig": {name: value}}),
        _ => json!({snake_case(name): value}),
    }
}

/// Goes as deep as both sides are objects. Below that, `patch` may be a user's schema, whose nulls must stay.
fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (name, value) in patch {
                match value {
                    Value::Null => drop(target.remove(&name)),
                    value => merge(target.entry(name).or_insert(Value::Null), value),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

fn snake_case(name: &str) -> String {
    let letters = name
        .chars()
        .flat_map(|letter| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_lowercase()]));
    letters.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(request: Value, options: Value, kind: ProviderKind) -> Value {
        apply(request, options.as_object().unwrap(), kind)
    }

    #[test]
    fn options_are_merged_under_the_vendors_names() {
        let request = json!({"reasoning": {"effort": "low"}, "store": false, "max_output_tokens": 9, "text": null});
        let options = json!({"reasoningContext": "all_turns", "store": true, "topP": 0.5, "maxOutputTokens": null});
        assert_eq!(
            applied(request, options, ProviderKind::Openai),
            json!({"reasoning": {"effort": "low", "context": "all_turns"}, "store": true, "top_p": 0.5})
        );
    }

    #[test]
    fn a_fallback_is_not_sent_what_it_would_refuse() {
        let options = json!({"store": true, "promptCacheTtl": "30m", "parallelToolCalls": false, "finalText": "x"});
        assert_eq!(applied(json!({}), options.clone(), ProviderKind::Anthropic), json!({}));
        assert_eq!(
            applied(json!({"tools": []}), options, ProviderKind::Anthropic),
            json!({"tools": [], "tool_choice": {"type": "auto", "disable_parallel_tool_use": true}})
        );
    }
}
