//! What a request or a reply says about the provider's cache and its own tools.

use serde_json::{Value, json};
use throughline_core::{Codec, Format};
use throughline_formats::{Formats, read, read_request, reply::usage};

fn terms(format: Format, request: Value) -> (u64, f64) {
    let terms = Formats.cache_terms(&read_request(format, request.to_string().as_bytes()).unwrap());
    (terms.lifetime, terms.write_price)
}

#[test]
fn a_request_says_how_long_its_cache_lives_and_what_it_costs() {
    let marked =
        |ttl: &str| json!([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral", "ttl": ttl}}]);
    let messages = |content: Value| json!([{"role": "user", "content": content}]);
    for format in [Format::Anthropic, Format::Chat] {
        assert_eq!(terms(format, json!({"messages": messages(marked("1h"))})), (3_600, 2.0));
        assert_eq!(
            terms(format, json!({"messages": messages(r#""cache_control": {"ttl": "1h"}"#.into())})),
            (300, 1.25)
        );
    }
    let with_system =
        |content| terms(Format::Anthropic, json!({"system": marked("1h"), "messages": messages(content)}));
    assert_eq!([with_system("Go.".into()), with_system(marked("5m"))], [(3_600, 2.0), (300, 1.25)]);

    for (request, expected) in [
        (json!({"model": "gpt-5.1", "input": "Go."}), (300, 1.0)),
        (json!({"model": "gpt-5.1", "input": "Go.", "prompt_cache_retention": "24h"}), (86_400, 1.0)),
        (json!({"model": "openai/gpt-5.6-sol", "input": "Go."}), (1_800, 1.25)),
        (json!({"model": "gpt-6-astra", "input": "Go.", "prompt_cache_options": {"ttl": "12h"}}), (43_200, 1.25)),
    ] {
        assert_eq!(terms(Format::Responses, request), expected);
    }
}

#[test]
fn a_log_shows_its_cache_by_what_was_written_or_by_what_outlived_a_pause() {
    let lifetime = |usages: &[Value]| {
        let mut log = String::new();
        for (at, usage) in usages.iter().enumerate() {
            let reply = json!({"id": format!("m{at}"), "role": "assistant", "content": "Done.", "usage": usage});
            for (step, message) in [json!({"role": "user", "content": "Go."}), reply].into_iter().enumerate() {
                let number = at * 2 + step;
                log += &json!({
                    "type": message["role"], "sessionId": "s", "message": message, "uuid": number.to_string(),
                    "parentUuid": number.checked_sub(1).map(|parent| parent.to_string()),
                    "timestamp": format!("2026-01-01T10:{at}0:00Z"),
                })
                .to_string();
                log.push('\n');
            }
        }
        Formats.cache_terms(&read(log.as_bytes()).unwrap()).lifetime
    };
    let hour = json!({"cache_creation_input_tokens": 900, "cache_creation": {"ephemeral_1h_input_tokens": 900}});
    let cached = |read: usize, new: usize| json!({"cache_read_input_tokens": read, "cache_creation_input_tokens": new});
    assert_eq!(lifetime(&[hour.clone(), cached(900, 0)]), 3_600);
    assert_eq!(lifetime(&[hour, cached(900, 50), cached(0, 990)]), 300);
    assert_eq!(lifetime(&[cached(0, 900), cached(900, 900), cached(1_800, 50)]), 600);
}

#[test]
fn a_reply_shows_whether_the_provider_ran_tools_of_its_own() {
    let ran_tools = |format, mut reply: Value| {
        reply["usageMetadata"]["promptTokenCount"] = 9.into();
        ["input_tokens", "prompt_tokens"].into_iter().for_each(|key| reply["usage"][key] = 9.into());
        usage(format, &reply).unwrap().ran_tools
    };
    let cited = json!({"annotations": [{"type": "url_citation", "url_citation": {"url": "https://example.com"}}]});
    for (format, reply, expected) in [
        (Format::Anthropic, json!({"content": [{"type": "server_tool_use"}]}), true),
        (Format::Anthropic, json!({"content": [{"type": "mcp_tool_result"}]}), true),
        (Format::Anthropic, json!({"usage": {"server_tool_use": {"web_search_requests": 0}}}), false),
        (Format::Anthropic, json!({"content": [{"type": "tool_use", "input": {"search_results": 5}}]}), false),
        (Format::Responses, json!({"output": [{"type": "file_search_call"}]}), true),
        (Format::Responses, json!({"output": [{"type": "code_interpreter_call"}]}), true),
        (Format::Responses, json!({"output": [{"type": "shell_call"}], "tools": [{"type": "web_search"}]}), false),
        (Format::Chat, json!({"choices": [{"message": cited}]}), true),
        (Format::Chat, json!({"choices": [{"message": {"annotations": []}}], "usage": {"num_sources_used": 0}}), false),
        (Format::Gemini, json!({"candidates": [{"groundingMetadata": {"webSearchQueries": ["rain"]}}]}), true),
        (Format::Gemini, json!({"candidates": [{"groundingMetadata": {}}]}), false),
    ] {
        assert_eq!(ran_tools(format, reply.clone()), expected, "{reply}");
    }
}
