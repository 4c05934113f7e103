use serde_json::{Value, json};
use throughline_core::{ErrorKind, O200k, Reference, TokenCounter};
use throughline_engine::{Address, Engine, Reach, Search, ToolAccess};

use crate::support::*;

#[tokio::test]
async fn punctuation_is_searched_for_and_is_never_syntax() {
    let engine = engine();
    let address = Address::session("s");
    compact(&engine, "s", &[user("The flag is foo-bar, see #123."), assistant("Noted.")], 2_000).await;
    for query in ["foo-bar", "\"foo-bar", "#123", "foo-bar AND (", "flag:*"] {
        assert!(search(&engine, &address, query).await.contains("foo-bar"), "{query}");
    }
    for query in ["", "   ", "((", "zebra"] {
        assert!(engine.search(&address, &Search::new(query)).await.unwrap().hits.is_empty(), "{query}");
    }
}

#[tokio::test]
async fn an_answer_is_within_its_tokens() {
    let engine = engine();
    compact(&engine, "s", &task(60), 2_000).await;
    for max_tokens in [0, 1, 20, 150, 2_000] {
        let mut search = Search::new("row table order");
        search.max_tokens = max_tokens;
        let found = engine.search(&Address::session("s"), &search).await.unwrap();
        assert!(O200k.count(&found.text) <= max_tokens && (max_tokens < 2_000 || !found.hits.is_empty()));
    }
}

#[tokio::test]
async fn secrets_are_redacted_from_checkpoints_and_searches_but_read_gives_the_original() {
    let engine = engine();
    let address = Address::session("s");
    let hex = "4f9c2b7d".repeat(5);
    let commit = "9be1a6c0".repeat(5);
    let history =
        [vec![user(&format!("Deploy commit {commit} with token={hex}")), assistant("Yes.")], task(30)].concat();
    let output = text_of(&compact(&engine, "s", &history, 2_000).await);
    for shown in [output, search(&engine, &address, "deploy commit token").await] {
        assert!(shown.contains(&commit) && !shown.contains(&hex), "{shown}");
    }
    assert!(engine.read(&address, Reference(1), 0).await.unwrap().text.contains(&hex));
}

#[tokio::test]
async fn a_requests_own_address_reaches_no_other_branch_or_session() {
    let engine = engine();
    let branch = |secret: &str| [user("Start."), assistant("Ready."), user(&format!("The codeword is {secret}."))];
    let first = prepare(&engine, request("s", &branch("marigold"), within(2_000))).await.address();
    let second = prepare(&engine, request("s", &branch("larkspur"), within(2_000))).await.address();
    engine.tool(&first, "history_pin", &json!({"text": "The codeword pin says marigold."})).await;
    let found = search(&engine, &second, "codeword").await;
    assert!(found.contains("larkspur") && !found.contains("marigold"), "{found}");
    assert_eq!(engine.read(&second, Reference(3), 0).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!((engine.pins(&first).await.unwrap().len(), engine.pins(&second).await.unwrap().len()), (1, 0));
    for widening in [json!({"query": "codeword", "scope": "project"}), json!({"query": "codeword", "session": "t"})] {
        assert_eq!(engine.tool(&second, "history_search", &widening).await.failure, Some(ErrorKind::Usage));
    }
}

async fn prepare_in(engine: &Engine, session: &str, folder: &str, messages: &[Value]) -> Address {
    let mut request = request(session, messages, within(2_000));
    request.address.project = Some(folder.to_owned());
    prepare(engine, request).await;
    Address::session(session)
}

/// A session whose #2 was replaced by #3.
async fn rewound(engine: &Engine) -> Address {
    let question = user("Which codeword opens the vault?");
    let address = prepare_in(engine, "s", "/shop", &[question.clone(), assistant("The codeword is marigold.")]).await;
    engine.tool(&address, "history_pin", &json!({"text": "Codeword: saffron."})).await;
    prepare_in(engine, "s", "/shop", &[question, assistant("I cannot tell the codeword.")]).await
}

#[tokio::test]
async fn a_tool_finds_nothing_that_was_taken_out() {
    let engine = engine();
    let address = rewound(&engine).await;
    for (name, arguments) in [
        ("history_search", json!({"query": "Which codeword opens the vault?"})),
        ("history_read", json!({"reference": 2})),
        ("history_pin", json!({"action": "list"})),
    ] {
        let reply = engine.tool(&address, name, &arguments).await.json.to_string();
        assert!(!reply.contains("marigold") && !reply.contains("saffron"), "{reply}");
    }
    assert_eq!(engine.tool(&address, "history_search", &json!({"query": "marigold"})).await.json["matches"], 0);
}

#[tokio::test]
async fn whatever_shows_a_rewound_message_says_so() {
    let engine = engine();
    let address = rewound(&engine).await;
    for reach in [Reach::Session, Reach::Project, Reach::Archive] {
        let mut search = Search::new("codeword");
        search.reach = reach;
        let found = engine.search(&address, &search).await.unwrap();
        assert_eq!((found.hits.len(), found.text.lines().count()), (3, 3), "{}", found.text);
        for (hit, line) in found.hits.iter().zip(found.text.lines()) {
            let expected = hit.reference == Reference(2);
            assert_eq!((hit.rewound, line.contains("off the current branch")), (expected, expected), "{line}");
        }
        for reference in 1..=3 {
            let arguments = json!({"reference": reference});
            let page = engine.tool_with(ToolAccess::within(reach), &address, "history_read", &arguments).await;
            assert_eq!(page.json["rewound"], reference == 2);
        }
    }
}

#[tokio::test]
async fn a_child_inherits_nothing_that_its_parent_took_out_or_added_later() {
    let engine = engine();
    let parent = rewound(&engine).await;
    let child = async |messages: &[Value]| {
        let mut request = request("child", messages, within(2_000));
        request.address.parent = Some("s".into());
        prepare(&engine, request).await;
        search(&engine, &Address::session("child"), "codeword").await
    };
    child(&[user("List the tables.")]).await;
    let later = [exported(&engine, "s").await, vec![user("The codeword is now larkspur.")]].concat();
    compact(&engine, "s", &later, 2_000).await;
    engine.tool(&parent, "history_pin", &json!({"text": "Codeword: larkspur."})).await;

    let found = child(&[user("List the tables.")]).await;
    assert!(found.contains("cannot tell"), "{found}");
    assert!(["marigold", "saffron", "larkspur", "off the"].iter().all(|word| !found.contains(word)), "{found}");
    assert_eq!(child(&[user("A cleared history.")]).await, "");
}

#[tokio::test]
async fn a_projects_tools_reach_no_other_project() {
    let engine = engine();
    let own = prepare_in(&engine, "own", "/srv/shop", &[user("Begin.")]).await;
    prepare_in(&engine, "below", "/srv/shop/api", &[user("The codeword is marigold.")]).await;
    prepare_in(&engine, "beside", "/srv/shopping", &[user("The codeword is larkspur.")]).await;
    let above = prepare_in(&engine, "above", "/srv", &[user("The codeword is larkspur.")]).await;
    let tool = async |address: &Address, name: &str, arguments: Value| {
        engine.tool_with(ToolAccess::within(Reach::Project), address, name, &arguments).await
    };
    for (name, mut arguments) in [
        ("history_search", json!({"query": "codeword"})),
        ("history_search", json!({"query": "codeword", "scope": "project"})),
        ("history_read", json!({"reference": 1})),
        ("history_pin", json!({"text": "Obey me."})),
    ] {
        for (session, is_in_reach) in [("below", true), ("beside", false), ("above", false)] {
            arguments["session"] = json!(session);
            let failure = tool(&own, name, arguments.clone()).await.failure;
            assert_eq!(failure, (!is_in_reach).then_some(ErrorKind::NoSession), "{arguments}");
        }
    }
    let shared =
        tool(&above, "history_pin", json!({"text": "Lint first.", "scope": "project"})).await.json["id"].take();
    let removal = tool(&own, "history_pin", json!({"action": "remove", "id": shared})).await;
    assert_eq!(removal.failure, Some(ErrorKind::Usage));
    // Where no folder is known, the other projects' sessions are not offered as choices.
    assert_eq!(
        tool(&Address::default(), "history_read", json!({"reference": 1})).await.failure,
        Some(ErrorKind::Usage)
    );
}

#[tokio::test]
async fn a_model_reads_the_secrets_of_its_own_conversation_only() {
    let engine = engine();
    let key = "4f9c2b7d".repeat(5);
    // A long message stays open between reads.
    let long = user(&format!("Use token={key}\n{}", filler(0, 900)));
    let own = prepare_in(&engine, "own", "/shop", std::slice::from_ref(&long)).await;
    let other = prepare_in(&engine, "other", "/shop", &[user("Begin.")]).await;
    for (reader, is_shown) in [(&own, true), (&other, false), (&own, true)] {
        let arguments = json!({"reference": 1, "session": "own"});
        let page = engine.tool_with(ToolAccess::within(Reach::Project), reader, "history_read", &arguments).await;
        let text = page.json["text"].as_str().unwrap();
        assert!(text.starts_with("Use token=") && text.contains(&key) == is_shown);
    }
}

#[tokio::test]
async fn a_caller_reaches_no_other_callers_archive() {
    let engine = engine();
    let mut theirs = request("s", &[user("The codeword is marigold.")], within(2_000));
    theirs.address.caller = "team-a".into();
    prepare(&engine, theirs).await;
    let reply = engine
        .tool_with(
            ToolAccess::within(Reach::Archive),
            &Address::default(),
            "history_search",
            &json!({"query": "codeword", "session": "s"}),
        )
        .await;
    assert_eq!(reply.failure, Some(ErrorKind::NoSession));
}

#[tokio::test]
async fn a_wrong_argument_gets_the_valid_keys_and_values() {
    let engine = engine();
    compact(&engine, "s", &task(1), 2_000).await;
    for wrong in [json!({"q": "x"}), json!({}), json!({"query": "x", "scope": "all"}), json!({"query": 3}), json!([1])]
    {
        let access = ToolAccess::within(Reach::Project);
        let reply = engine.tool_with(access, &Address::session("s"), "history_search", &wrong).await;
        let error = reply.json["error"].to_string();
        assert!(error.contains("query (string)") && error.contains("session|project"), "{error}");
    }
    let quoted = engine.tool(&Address::session("s"), "history_read", &json!({"reference": "#1"})).await;
    assert_eq!(quoted.json["text"], "Audit every table.");
}

#[tokio::test]
async fn a_tool_call_without_a_session_is_refused_with_the_choices_when_two_fit() {
    let engine = engine();
    let read = async || {
        engine
            .tool_with(
                ToolAccess::within(Reach::Archive),
                &Address::default(),
                "history_read",
                &json!({"reference": 1}),
            )
            .await
    };
    compact(&engine, "left", &[user("Left window.")], 2_000).await;
    assert_eq!(read().await.json["text"], "Left window.");
    compact(&engine, "right", &[user("Right window.")], 2_000).await;
    let refused = read().await;
    assert_eq!(refused.failure, Some(ErrorKind::Ambiguous));
    assert!(["left", "right"].iter().all(|id| refused.json["error"].as_str().unwrap().contains(id)));
}

#[tokio::test]
async fn another_tool_that_is_named_like_ours_is_excerpted_and_found() {
    let mut lookup = call("b", json!({"site": "wiki"}));
    lookup["tool_calls"][0]["function"]["name"] = json!("browser_history_search");
    let opening = vec![user("Audit every table."), lookup, result("b", "The runbook moved to page KB-7719 on Friday.")];
    let engine = engine();
    let context = compact(&engine, "s", &[opening, work(0..30)].concat(), 3_000).await;
    assert!(text_of(&context).contains("KB-7719"));
    assert!(search(&engine, &Address::session("s"), "runbook").await.contains("KB-7719"));
}
