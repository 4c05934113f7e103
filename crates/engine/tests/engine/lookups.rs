//! Getting anything back in one step: patterns, narrowing, several messages, and attachments.

use serde_json::{Value, json};
use throughline_core::{ErrorKind, Format, O200k, TokenCounter};
use throughline_engine::{Address, Carries, Engine, Reach, Request, ToolAccess, ToolReply, ToolSpec};

use crate::support::*;

async fn holding(messages: &[Value]) -> Engine {
    let engine = engine();
    compact(&engine, "s", messages, 50_000).await;
    engine
}

async fn found(engine: &Engine, arguments: Value) -> Value {
    engine.tool(&Address::session("s"), "history_search", &arguments).await.json
}

async fn read(engine: &Engine, arguments: Value) -> Value {
    engine.tool(&Address::session("s"), "history_read", &arguments).await.json
}

/// The arguments of the call that a reply names as the next.
fn next_of(reply: &Value) -> Option<Value> {
    Some(serde_json::from_str(reply["next"].as_str()?.split_once(' ')?.1).unwrap())
}

fn text(reply: &Value) -> &str {
    reply["text"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

/// The result of run N is message 2N + 3.
fn runs(count: usize) -> Vec<Value> {
    let run = |at: usize| {
        let id = format!("run_{at}");
        let command = format!("python train.py --config configs/sweeps/december/base.yaml --warmup 500 --seed {at}");
        [call(&id, json!({"command": command})), result(&id, &format!("{0}val_loss 0.{at:02}\n{0}", filler(at, 40)))]
    };
    [user("Sweep the seeds.")].into_iter().chain((0..count).flat_map(run)).collect()
}

#[tokio::test]
async fn a_pattern_gives_every_line_in_order_with_its_call_in_one_reply_or_in_pages() {
    let engine = holding(&runs(32)).await;
    let whole = found(&engine, json!({"pattern": r"^val_loss \d"})).await;
    assert_eq!((&whole["matches"], whole.get("next")), (&json!(32), None));
    let lines: Vec<_> = text(&whole).lines().collect();
    for (at, entry) in lines.chunks(2).enumerate() {
        assert!(entry[0].starts_with(&format!("[#{} tool] (bash command: python", 2 * at + 3)), "{entry:?}");
        assert!(entry[0].ends_with(&format!("--seed {at})")), "{entry:?}");
        assert_eq!(entry[1], format!(" val_loss 0.{at:02}"));
    }

    let mut paged = Vec::new();
    let mut arguments = Some(json!({"pattern": r"^val_loss \d", "max_tokens": 200}));
    while let Some(given) = arguments {
        let page = found(&engine, given).await;
        assert!(page["matches"] == 32 && O200k.count(text(&page)) <= 200);
        paged.push(text(&page).to_owned());
        arguments = next_of(&page);
    }
    assert!(paged.len() > 3);
    assert_eq!(paged.concat(), text(&whole));
}

#[tokio::test]
async fn a_pattern_finds_every_match_in_one_long_line_and_spans_lines_only_when_asked() {
    let order = |at: usize| json!({"note": "ü".repeat(150 + at), "id": format!("ORD-{at:03}")});
    let orders = Value::from_iter((0..120).map(order)).to_string();
    let engine = holding(&[user("Total:\r\n41\r\nTax:\r\n7"), call("a", json!({})), result("a", &orders)]).await;
    let reply = found(&engine, json!({"pattern": r"ORD-\d+", "max_tokens": 20_000})).await;
    let mut all = text(&reply).to_owned();
    if let Some(next) = next_of(&reply) {
        all += text(&found(&engine, next).await);
    }
    assert!((0..120).all(|at| all.contains(&format!("ORD-{at:03}"))), "{all}");

    assert_eq!(found(&engine, json!({"pattern": r"Total:\s+\d"})).await["matches"], 0);
    assert_eq!(text(&found(&engine, json!({"pattern": r"Total:\s*\n\d"})).await), "[#1 user] Total:\n 41\n");
    assert_eq!(found(&engine, json!({"pattern": r"^\d+$"})).await["matches"], 2);
}

#[tokio::test]
async fn a_search_is_narrowed_to_a_tool_a_role_or_a_range() {
    let mut fetch = call("b", json!({"page": "the walrus"}));
    fetch["tool_calls"][0]["function"]["name"] = json!("mcp__web__Fetch");
    let history = [
        user("Where is the walrus?"),
        call("a", json!({"command": "fetch walrus"})),
        result("a", "walrus in bay 4"),
        fetch,
        result("b", "A walrus has tusks."),
        assistant("The walrus is asleep."),
    ];
    let engine = holding(&history).await;
    for (narrowing, expected) in [
        (json!({"tool": "fetch"}), "45"),
        (json!({"tool": "bash", "role": "tool"}), "3"),
        (json!({"role": "user"}), "1"),
        (json!({"role": "call", "tool": ""}), "24"),
        (json!({"range": "#2-#3, 6"}), "236"),
        (json!({"range": "5-"}), "56"),
    ] {
        for key in ["query", "pattern"] {
            let mut arguments = narrowing.clone();
            arguments[key] = json!("walrus");
            let reply = found(&engine, arguments).await;
            let mut references: Vec<_> = text(&reply).split("[#").skip(1).map(|entry| &entry[..1]).collect();
            references.sort_unstable();
            assert_eq!(references.concat(), expected, "{key} with {narrowing}");
        }
    }
}

#[tokio::test]
async fn a_bad_or_costly_request_is_an_error_that_says_why() {
    let engine = holding(&runs(1)).await;
    for (arguments, cause) in [
        (json!({"pattern": "loss ("}), "unclosed group"),
        (json!({"pattern": "(?<=a)b"}), "look-around"),
        (json!({"pattern": r"(\w{100}){100}"}), "too costly"),
        (json!({"pattern": "a|".repeat(2_000)}), "too costly"),
        (json!({"pattern": "loss", "query": "loss"}), "either query or pattern"),
        (json!({"pattern": "loss", "range": "9-3"}), "lower number"),
        (json!({"pattern": "loss", "max_tokens": 1}), "raise max_tokens"),
        (json!({"query": "loss", "offset": 5}), "only a pattern"),
    ] {
        let reply = engine.tool(&Address::session("s"), "history_search", &arguments).await;
        assert!(reply.failure == Some(ErrorKind::Usage) && reply.json.to_string().contains(cause), "{}", reply.json);
    }
}

#[tokio::test]
async fn no_pattern_tells_two_secrets_apart() {
    let with = async |secret: &str| {
        let arguments = json!({"password": secret, "env": format!("API_TOKEN={secret}")});
        let answer = json!({"inner": json!({"secret": secret}).to_string()}).to_string();
        holding(&[user(&format!("Use token={secret}")), call("a", arguments), result("a", &answer)]).await
    };
    let (one, other) = (with("a7Kq9Zx2LmP4").await, with("Yb3Nw8Rt5VcD6hJ1").await);
    for pattern in ["token=a", "a7K", r"=\w{12}$", "(?i)TOKEN=[a-m]", r"password: [a-z]\d", r"\d", "."] {
        let arguments = json!({"pattern": pattern});
        assert_eq!(found(&one, arguments.clone()).await, found(&other, arguments).await, "{pattern}");
    }
    assert_eq!(found(&one, json!({"pattern": "redacted"})).await["matches"], 4);
}

#[tokio::test]
async fn neither_a_pattern_nor_a_range_reaches_what_a_rewind_took_out() {
    let engine = holding(&[user("The codeword?"), assistant("The codeword is marigold.")]).await;
    compact(&engine, "s", &[user("The codeword?"), assistant("The codeword is gone.")], 2_000).await;
    assert_eq!(
        found(&engine, json!({"pattern": "codeword is"})).await["text"],
        "[#3 assistant] The codeword is gone.\n"
    );
    let range = read(&engine, json!({"references": "1-99"})).await;
    assert!(range["messages"].as_array().unwrap().len() == 2 && !range.to_string().contains("marigold"));
    for references in ["1,2", "1,99", "50-60"] {
        assert!(read(&engine, json!({"references": references})).await["error"].is_string(), "{references}");
    }
}

#[tokio::test]
async fn several_messages_are_read_at_once_and_a_result_comes_with_its_call() {
    let engine = holding(&runs(3)).await;
    for references in [json!("3,7"), json!([7, 3]), json!(["#3", "#7"])] {
        let reply = read(&engine, json!({"references": references})).await;
        let [first, last] = &reply["messages"].as_array().unwrap()[..] else { panic!("{reply}") };
        assert!(text(first).contains("val_loss 0.00") && first["call"].as_str().unwrap().ends_with("--seed 0"));
        assert!(text(last).contains("val_loss 0.02") && last["call"].as_str().unwrap().ends_with("--seed 2"));
    }
    assert_eq!(read(&engine, json!({"reference": 1})).await.get("call"), None);
}

#[tokio::test]
async fn a_result_finds_its_own_call_among_many_parallel_ones() {
    let calls: Value = (0..9).map(|at| call(&format!("c{at}"), json!({"part": at}))["tool_calls"][0].take()).collect();
    let results = (0..9).map(|at| result(&format!("c{at}"), "done"));
    let opening = [user("Go."), json!({"role": "assistant", "tool_calls": calls})];
    let engine = holding(&opening.into_iter().chain(results).collect::<Vec<_>>()).await;
    assert_eq!(read(&engine, json!({"reference": 11})).await["call"], "[call c8 of bash]\npart: 8");
}

#[tokio::test]
async fn the_pages_of_a_long_range_hold_every_message_once() {
    let history = [runs(20), vec![assistant(&filler(99, 2_500)), user("Thanks.")]].concat();
    let engine = holding(&history).await;
    let mut texts = vec![String::new(); history.len()];
    let mut arguments = Some(json!({"references": "1-"}));
    while let Some(given) = arguments {
        let reply = read(&engine, given).await;
        assert!(reply.to_string().len() < 40_000);
        for page in reply["messages"].as_array().unwrap() {
            texts[page["reference"].as_u64().unwrap() as usize - 1] += text(page);
        }
        arguments = next_of(&reply);
    }
    for (message, read) in history.iter().zip(texts) {
        assert!(message["content"].as_str().map_or(read.starts_with("[call"), |content| content == read));
    }
}

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAl";
const PDF: &str = "JVBERi0xLjQK";

/// A user's message with a picture, a PDF and a file that the provider holds.
fn attached_in(format: Format) -> Value {
    let (picture, document) = (format!("data:image/png;base64,{PNG}"), format!("data:application/pdf;base64,{PDF}"));
    let source = |kind, data| json!({"type": "base64", "media_type": kind, "data": data});
    match format {
        Format::Anthropic => json!({"role": "user", "content": [
            {"type": "image", "source": source("image/png", PNG)},
            {"type": "document", "source": source("application/pdf", PDF), "title": "bill.pdf"},
            {"type": "document", "source": {"type": "file", "file_id": "file_1"}},
        ]}),
        Format::Responses => json!({"role": "user", "content": [
            {"type": "input_image", "image_url": picture},
            {"type": "input_file", "file_data": document, "filename": "bill.pdf"},
            {"type": "input_file", "file_id": "file_1"},
        ]}),
        Format::Gemini => json!({"role": "user", "parts": [
            {"inlineData": {"mimeType": "image/png", "data": PNG}},
            {"inlineData": {"mimeType": "application/pdf", "data": PDF, "displayName": "bill.pdf"}},
            {"fileData": {"mimeType": "text/csv", "fileUri": "files/file_1"}},
        ]}),
        _ => json!({"role": "user", "content": [
            {"type": "image_url", "image_url": {"url": picture}},
            {"type": "file", "file": {"file_data": document, "filename": "bill.pdf"}},
            {"type": "file", "file": {"file_id": "file_1"}},
        ]}),
    }
}

async fn with_attachments(format: Format) -> Engine {
    let engine = engine();
    prepare(&engine, Request::new(transcript(format, &[attached_in(format)]), Address::session("s"))).await;
    engine
}

async fn read_first(engine: &Engine, change: impl FnOnce(&mut ToolAccess)) -> ToolReply {
    let mut access = ToolAccess::default();
    change(&mut access);
    engine.tool_with(access, &Address::session("s"), "history_read", &json!({"reference": 1})).await
}

#[tokio::test]
async fn pictures_and_documents_come_back_as_such_and_a_reply_says_which_cannot() {
    for &format in Format::ALL {
        let engine = with_attachments(format).await;
        let files = read_first(&engine, |access| access.carries = Carries::Files).await.into_json();
        assert_eq!(files["attached"], json!(["image/png: follows", "bill.pdf: follows", "file: cannot be shown here"]));
        let picture = json!({"reference": 1, "media_type": "image/png", "data": PNG});
        let document = json!({"reference": 1, "name": "bill.pdf", "media_type": "application/pdf", "data": PDF});
        assert_eq!(files["attachments"], json!([picture, document]), "{format}");

        let blocks = read_first(&engine, |access| access.carries = Carries::Blocks(format)).await;
        assert!(blocks.attachments[2].block.contains("file_1"));
        let words = read_first(&engine, |_| ()).await;
        assert!(words.attachments.is_empty() && words.json["attached"][0] == "image/png: cannot be shown here");
    }
}

#[tokio::test]
async fn an_attachment_is_withheld_from_another_session_and_from_a_full_window() {
    let engine = with_attachments(Format::Anthropic).await;
    let tight = read_first(&engine, |access| (access.carries, access.room) = (Carries::Files, 500)).await;
    assert_eq!(tight.attachments.len(), 1);
    assert_eq!(tight.json["attached"][1], "bill.pdf: not shown, since the window is nearly full");

    compact(&engine, "other", &[user("Begin.")], 2_000).await;
    let mut access = ToolAccess::within(Reach::Archive);
    access.carries = Carries::Files;
    let arguments = json!({"reference": 1, "session": "s"});
    let reply = engine.tool_with(access, &Address::session("other"), "history_read", &arguments).await;
    assert!(reply.attachments.is_empty() && reply.json["attached"][0].as_str().unwrap().contains("secrets"));
}

#[tokio::test]
async fn a_search_that_finds_little_counts_the_matches_in_the_projects_other_sessions() {
    let engine = engine();
    for (session, folder, text) in [
        ("s", "/shop", "lorry one\nlorry two\nlorry three"),
        ("near", "/shop", "The walrus took the lorry."),
        ("below", "/shop/api", "Feed the walrus."),
        ("far", "/bank", "A walrus opened an account."),
    ] {
        let mut request = request(session, &[user(text)], within(2_000));
        request.address.project = Some(folder.into());
        prepare(&engine, request).await;
    }
    for (reach, arguments, expected) in [
        (Reach::Project, json!({"query": "walrus"}), json!(2)),
        (Reach::Project, json!({"pattern": "walrus"}), json!(2)),
        (Reach::Project, json!({"pattern": "lorry"}), Value::Null),
        (Reach::Project, json!({"query": "zeppelin"}), Value::Null),
        (Reach::Branch, json!({"query": "walrus"}), Value::Null),
    ] {
        let reply =
            engine.tool_with(ToolAccess::within(reach), &Address::session("s"), "history_search", &arguments).await;
        assert_eq!((reply.failure, &reply.json["matches_in_other_sessions"]), (None, &expected), "{arguments}");
    }
}

#[tokio::test]
async fn recall_attaches_what_a_host_reports_and_never_what_it_instructs() {
    let words = "Keep the quartermaster informed about the zeppelin";
    for (early, is_attached) in [
        (json!({"role": "developer", "content": format!("{words}.")}), false),
        (user(&format!("<system-reminder>{words}.</system-reminder>")), false),
        (user(&format!("<skills_instructions>{words}.</skills_instructions>")), false),
        (user(&format!("Base directory for this skill: /a\n{words}.")), false),
        (user(&format!("<task-notification>{words}.</task-notification>")), true),
        (assistant(&format!("{words}.")), true),
    ] {
        let engine = engine();
        let history = [task(1), vec![early.clone(), user("Go on.")], work(1..30), vec![assistant("Done.")]].concat();
        let mut settings = within(2_000);
        settings.policy = throughline_engine::Policy::Tail;
        prepare(&engine, request("s", &history, settings)).await;
        let recalled = engine.recall(&Address::session("s"), "Is the quartermaster informed about the zeppelin?").await;
        assert_eq!(recalled.unwrap().is_some(), is_attached, "{early}");
    }
}

#[test]
fn the_tools_are_at_most_15_percent_larger_than_those_of_the_last_release() {
    for (reach, tools, released) in [(Reach::Branch, 2, 201), (Reach::Branch, 3, 307), (Reach::Project, 3, 417)] {
        let specs = ToolSpec::allowed_by(ToolAccess::within(reach));
        let tokens: usize = specs[..tools].iter().map(|spec| O200k.count(&json!(spec).to_string())).sum();
        assert!(tokens * 100 <= released * 115, "{tokens} tokens in {tools} tools, against {released}");
    }
}
