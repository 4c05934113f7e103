//! What only Gemini's requests have.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::*;

const FACT: &str = "the replica listens on port 54917";
const WAYS: [(Format, bool); 2] = [(Format::Gemini, false), (Format::Gemini, true)];
const GEMINI_CLI: &str = "GeminiCLI/0.72.0/gemini-3-scripted (linux; x64)";

fn names_in(content: &Value, key: &str) -> Vec<Value> {
    list(&content["parts"]).iter().filter_map(|part| part.get(key)).map(|function| function["name"].clone()).collect()
}

#[tokio::test]
async fn a_lookup_that_took_the_signature_leaves_the_client_a_valid_call() {
    for way in WAYS {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), FACT).await;
        upstream.say(&[search("replica port"), call("bash"), search("table 7")]);
        let heard = chat.say("Go on.").send().await;
        let shown = &mut chat.history.last_mut().unwrap()["parts"][0];
        assert_eq!(shown["thoughtSignature"], "skip_thought_signature_validator");

        // Gemini CLI makes up an id for a call that has none.
        shown["functionCall"]["id"] = "made-up".into();
        chat.answer(&heard.calls, "fine").history.last_mut().unwrap()["parts"][0]["functionResponse"]["id"] =
            "made-up".into();
        chat.send().await;
        let seen = upstream.last();
        let [.., calls, results] = seen.messages() else { panic!("too few messages") };
        assert_eq!(calls["parts"][0]["thoughtSignature"], "c2ln");
        assert_eq!(names_in(calls, "functionCall"), ["history_search", "bash", "history_search"]);
        assert_eq!(names_in(results, "functionResponse"), names_in(calls, "functionCall"));
        assert!(results["parts"][0].to_string().contains(FACT));
    }
}

#[tokio::test]
async fn our_functions_join_the_clients_and_never_stand_alone_beside_googles_tools() {
    let search = json!({"googleSearch": {}});
    let own = json!({"function_declarations": [{"name": "bash"}]});
    for (tools, functions) in [(json!([own, search]), 3), (own.clone(), 3), (json!([search]), 0)] {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy.conversation(WAYS[0]);
        chat.fields["tools"] = tools.clone();
        compacted(&upstream, chat, FACT).await.say("Go on.").send().await;
        let sent = &upstream.last().json["tools"];
        assert_eq!(list(sent).len(), list(&tools).len().max(1));
        assert_eq!(list(&sent[0]["function_declarations"]).len(), functions);
    }
}

#[tokio::test]
async fn a_client_that_has_our_tools_keeps_its_calls_in_a_stream_that_was_retried() {
    let (upstream, proxy) = pair().await;
    let overflow = upstream::overflow(Format::Gemini, 9_000, WINDOW);
    upstream.then(Act::respond(upstream::stream_of(&[json!({"error": overflow})]))).say(&[search("table 3")]);
    let mut chat = proxy.conversation(WAYS[1]);
    chat.fields["tools"] = json!([client::tool(Format::Gemini, "history_search")]);
    assert_eq!(chat.say("Audit.").invent_work(0..20).send().await.calls[0].1, "history_search");
}

#[tokio::test]
async fn a_request_on_cached_content_goes_on_as_it_came() {
    let (upstream, proxy) = pair_with(|options| options.settings.window = Some(2_000)).await;
    let mut chat = proxy.conversation(WAYS[0]);
    chat.fields = json!({"cachedContent": "cachedContents/abc"});
    let body = chat.say("Audit.").invent_work(0..20).body();
    chat.send().await;
    assert_eq!(upstream.last().text(), body);
}

#[tokio::test]
async fn a_stream_that_is_one_json_list_is_compacted_and_gets_no_tools_to_hide() {
    let (upstream, proxy) = pair().await;
    let body = proxy.conversation(WAYS[1]).say("Audit.").invent_work(0..60).body();
    upstream.then(Act::respond(([("content-type", "application/json")], "[{\"candidates\": []}\n,\r\n{}]")));
    let url = format!("{}{}", proxy.url, path(Format::Gemini, true).trim_end_matches("?alt=sse"));
    let reply = http().post(url).body(body).send().await.unwrap().text().await.unwrap();
    let seen = upstream.last();
    assert_eq!((seen.is_compacted(), seen.tools(), &*reply), (true, vec!["bash"], "[{\"candidates\": []}\n,\r\n{}]"));
}

#[tokio::test]
async fn results_that_gemini_cli_shortens_stay_whole_in_one_branch() {
    let (upstream, proxy) = pair().await;
    let chat = proxy.conversation(WAYS[1]).named("s").with("user-agent", GEMINI_CLI);
    let mut chat = compacted(&upstream, chat, FACT).await;
    chat.say("Go on.").send().await;
    let before = upstream.last();
    for (at, short) in
        [(4, "<tool_output_masked>\nrow 0"), (6, "row\n... [Tool output collapsed from previous turn: 9")]
    {
        chat.history[at]["parts"][0]["functionResponse"]["response"]["output"] = short.into();
    }
    upstream.say(&[search("replica port")]);
    chat.say("Which port?").send().await;

    let after = upstream.last();
    assert!(after.extends(&before) && after.messages().last().unwrap().to_string().contains(FACT));
    let archived = proxy.engine.session(&Address::session("s")).await.unwrap().messages;
    assert_eq!(archived as usize, chat.history.len() - 1);
}

#[tokio::test]
async fn gemini_clis_side_requests_are_no_part_of_its_session() {
    let (upstream, proxy) = pair().await;
    let mut chat = proxy.conversation(WAYS[0]).named("s").with("user-agent", GEMINI_CLI);
    let body = chat.say("Which model suits this task?").body();
    chat.send().await;
    assert_eq!(upstream.last().text(), body);
    assert!(proxy.engine.session(&Address::session("s")).await.is_err());
}
