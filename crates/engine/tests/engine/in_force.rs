//! What is in force stays whole through every compaction.

use serde_json::{Value, json};
use throughline_core::{ErrorKind, Format};
use throughline_engine::{Address, Engine, Policy, Prepared, Request, Settings};
use throughline_formats::{read, read_request};

use crate::support::*;

const BUDGET: usize = 1_800;

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn system(words: &str) -> Value {
    json!({"role": "system", "content": words})
}

fn rules(name: &str, count: usize) -> String {
    (0..count).map(|at| format!("- Rule {at} of {name} binds module {}.\n", at * 7)).collect()
}

fn claude_md(files: &[(&str, &str)]) -> String {
    let files = files.iter().map(|(path, rules)| format!("Contents of {path} (project instructions):\n\n{rules}\n"));
    format!("<system-reminder>\n{}</system-reminder>", files.collect::<String>())
}

/// A request that holds `opening`, then much work, then `closing`.
fn around_work(format: Format, opening: &[Value], closing: &[Value]) -> Vec<Value> {
    [opening, &work_in(format, 0..20), closing].concat()
}

async fn prepared(engine: &Engine, format: Format, history: &[Value], settings: Settings) -> Prepared {
    prepare(engine, Request::new(transcript(format, history), Address::session("s")).with(settings)).await
}

/// The list on the wire, leading instructions included.
fn on_wire(prepared: &Prepared) -> Vec<Value> {
    let body: Value = serde_json::from_str(&prepared.body().unwrap()).unwrap();
    body.get("input").unwrap_or(&body["messages"]).as_array().unwrap().clone()
}

async fn compacted(format: Format, history: &[Value]) -> Vec<Value> {
    let prepared = prepared(&engine(), format, history, within(BUDGET)).await;
    assert!(prepared.report.compacted);
    on_wire(&prepared)
}

fn count(list: &[Value], part: &Value) -> usize {
    text_of(list).matches(part.to_string().trim_matches('"')).count()
}

#[tokio::test]
async fn the_projects_instructions_stay_whole_and_once_through_many_compactions_of_every_policy() {
    let agents_md = format!("# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\n{}</INSTRUCTIONS>", rules("app", 60));
    let claude_md = claude_md(&[("/app/CLAUDE.md", &rules("app", 60))]);
    let openings = [
        (Format::Responses, &agents_md, vec![user(&agents_md), user("Audit.")]),
        (Format::Anthropic, &claude_md, vec![json!({"role": "user", "content": [text(&claude_md), text("Audit.")]})]),
        (Format::Chat, &claude_md, vec![user(&format!("{claude_md}\nAudit."))]),
    ];
    for (format, instructions, opening) in openings {
        for (policy, replays) in
            [(Policy::Excerpt, true), (Policy::Excerpt, false), (Policy::Lean, true), (Policy::Tail, true)]
        {
            let engine = engine();
            let mut settings = in_window(6_000);
            settings.policy = policy;
            let mut history = opening.clone();
            let mut compactions = 0;
            for round in 0..70 {
                history.extend(work_in(format, round..round + 1));
                history.extend((round == 30).then(|| [assistant("Half done."), user("Go on.")]).into_iter().flatten());
                let prepared = prepared(&engine, format, &history, settings.clone()).await;
                assert_eq!(count(&on_wire(&prepared), &json!(instructions)), 1, "{format} {policy}, round {round}");
                compactions += usize::from(prepared.report.compacted);
                history = if replays { on_wire(&prepared) } else { history };
            }
            assert!(compactions >= 3, "{compactions}");
            assert_eq!(stored(&engine, "s").await as usize, opening.len() + 142);
        }
    }
}

#[tokio::test]
async fn a_newer_file_of_instructions_replaces_only_its_own_older_version() {
    let first = claude_md(&[("/app/CLAUDE.md", "Indent with tabs."), ("/home/CLAUDE.md", "Answer briefly.")]);
    let second = claude_md(&[("/app/CLAUDE.md", "Indent with spaces.")]);
    let opening = [user(&format!("{first}\nAudit.")), assistant("Yes."), user(&format!("{second}\nGo."))];
    let output = text_of(&compacted(Format::Anthropic, &around_work(Format::Anthropic, &opening, &[])).await);
    assert!(output.contains("Answer briefly.") && output.contains("with spaces") && !output.contains("with tabs"));
}

#[tokio::test]
async fn the_default_budget_grows_with_the_instructions_and_only_a_chosen_one_excerpts_them() {
    let instructions = claude_md(&[("/app/CLAUDE.md", &rules("app", 400))]);
    let history = [vec![user(&format!("{instructions}\nAudit."))], work(0..60)].concat();
    let mut by_default = Settings::now();
    by_default.window = Some(16_000);
    let whole = prepared(&engine(), Format::Chat, &history, by_default).await;
    let in_force = whole.report.sections.iter().find(|section| section.name == "in force").unwrap().tokens;
    assert!(whole.report.compacted && in_force > 4_000 && whole.report.budget == in_force + 4_000);
    assert!(count(&on_wire(&whole), &json!(instructions)) == 1 && whole.report.notes.is_empty());

    let excerpted = prepared(&engine(), Format::Chat, &history, within(BUDGET)).await;
    let output = text_of(&on_wire(&excerpted));
    assert!(excerpted.report.tokens_after <= BUDGET && excerpted.report.notes[0].contains("excerpted"));
    assert!(
        output.contains("Rule 0 of") && output.contains("bytes left out: history_read") && output.contains("Audit.")
    );
}

#[tokio::test]
async fn system_turns_keep_their_role_in_every_format_that_has_them_and_passing_reminders_go() {
    let standing = system("From here on, never touch the billing tables.");
    let reminder = system("The task tools haven't been used for a while.");
    for format in [Format::Chat, Format::Anthropic, Format::Responses] {
        let opening = [user("Audit."), standing.clone(), assistant("Yes."), user("Go."), reminder.clone()];
        let output = compacted(format, &around_work(format, &opening, &[assistant("Done."), user("More.")])).await;
        assert!(output.contains(&standing) && !text_of(&output).contains("task tools"), "{format}");
    }
}

#[tokio::test]
async fn only_the_newest_version_of_a_setting_or_a_reading_is_carried() {
    let developer = |words: &str| json!({"role": "developer", "content": words});
    let mut opening = vec![user("Audit.")];
    for (mode, minute) in [("plan", 10), ("review", 20), ("edit", 30)] {
        opening.push(developer(&format!("<collaboration_mode>only {mode}</collaboration_mode>")));
        opening.extend([developer(&format!("It is 09:{minute}.")), assistant("Noted."), user("Go.")]);
    }
    let output = compacted(Format::Responses, &around_work(Format::Responses, &opening, &[])).await;
    let turns: Vec<_> = output.iter().filter(|item| item["role"] == "developer").collect();
    assert_eq!(turns, [&opening[9], &opening[10]]);
    assert!(!text_of(&output).contains("only plan"));
}

#[tokio::test]
async fn system_turns_that_do_not_recur_cannot_fill_the_window_either() {
    let words = ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "yew"];
    let pause = [user("More."), assistant("Yes."), user("Again."), assistant("Yes.")];
    let turn = |word: &&str| [&[user("Which?"), system(&rules(word, 40)), assistant("That.")], &pause[..]].concat();
    let history: Vec<Value> = words.iter().flat_map(turn).chain([user("And now?")]).collect();
    for settings in [in_window(5_000), within(3_000)] {
        let prepared = prepared(&engine(), Format::Chat, &history, settings).await;
        let output = on_wire(&prepared);
        assert!(output.contains(&history[1]) && output.contains(&history[78]) && !output.contains(&history[8]));
        assert!(prepared.report.tokens_after < 4_000 && prepared.report.notes[0].contains("older system turns"));
    }
}

/// Passages for one question. Without a heading, no two open alike.
fn retrieved(heading: &str, number: usize) -> Value {
    let own_word: String = number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect();
    system(&format!("{heading}{own_word}\n{}", filler(number, 20 + number % 3 * 10)))
}

#[tokio::test]
async fn of_turns_that_recur_the_first_and_the_newest_stay_and_so_does_a_one_off_among_them() {
    let short = system("Reply in French.");
    let long = system(&rules("ops", 20));
    for format in [Format::Chat, Format::Anthropic, Format::Responses] {
        for heading in ["Retrieved passages: ", ""] {
            let mut history = Vec::new();
            for number in 0..20 {
                history.push(user(&format!("Question {number}?")));
                // Retrieval finds nothing for two of them.
                history.extend((number % 7 != 5).then(|| retrieved(heading, number)));
                history.extend((number == 5).then(|| short.clone()));
                history.extend((number == 9).then(|| long.clone()));
                history.extend(work_in(format, number..number + number % 2));
                history.push(assistant("That."));
            }
            history.extend([user("And now?"), retrieved(heading, 20)]);
            let prepared = prepared(&engine(), format, &history, in_window(8_000)).await;
            let turns: Vec<Value> = on_wire(&prepared).into_iter().filter(|it| it["role"] == "system").collect();

            let mut expected = vec![retrieved(heading, 0), short.clone(), long.clone(), retrieved(heading, 20)];
            if heading.is_empty() {
                // Nothing tells which of that request's two turns is the one-off.
                expected.insert(2, retrieved(heading, 9));
            }
            assert_eq!(turns, expected, "{format} {heading}");
        }
    }
}

#[tokio::test]
async fn instructions_do_not_count_as_recurring_if_they_are_short_or_few_or_the_hosts_own() {
    let short =
        ["French", "verse", "haste", "prose", "Latin", "code"].map(|style| system(&format!("Reply in {style}.")));
    let few = ["ops", "billing", "web", "data"].map(|name| system(&rules(name, 6)));
    let hosts = ["# Environment", "# MCP Server Instructions", "The following skills"];
    let hosts = hosts.map(|heading| system(&format!("{heading}\n{}", rules("host", 6))));
    let turns: Vec<&Value> = few.iter().chain(&short).chain(&hosts).collect();
    let mut opening: Vec<Value> =
        turns.iter().flat_map(|&turn| [user("Go."), turn.clone(), assistant("Yes.")]).collect();
    opening.push(user("Audit."));
    let output = compacted(Format::Chat, &around_work(Format::Chat, &opening, &[])).await;
    assert!(turns.iter().all(|turn| output.contains(turn)));
}

#[tokio::test]
async fn retrieval_with_every_request_leaves_room_and_compacts_seldom() {
    let engine = engine();
    let mut history = Vec::new();
    let mut compactions = 0;
    for number in 0..48 {
        history.extend([user(&format!("Question {number}?")), retrieved("Context: ", number)]);
        let report = prepared(&engine, Format::Chat, &history, in_window(8_000)).await.report;
        assert!(!report.compacted || report.tokens_after < 3_000, "{report}");
        compactions += usize::from(report.compacted);
        history.push(assistant("That."));
    }
    assert!((1..=3).contains(&compactions), "{compactions}");
}

#[tokio::test]
async fn a_budget_that_cannot_hold_a_system_turn_is_refused_with_the_cause() {
    let history = around_work(Format::Chat, &[user("Audit."), system(&rules("ops", 300))], &[]);
    let error = engine().prepare(request("s", &history, within(BUDGET))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::CannotFit && error.to_string().contains("system turns"), "{error}");
}

#[tokio::test]
async fn tools_settings_and_unknown_items_of_responses_stay() {
    let tool = |name: &str| json!({"type": "function", "name": name, "parameters": {"type": "object"}});
    let declared = |name| json!({"type": "additional_tools", "role": "developer", "tools": [tool(name)]});
    let effort = |level| json!({"type": "configuration_update", "reasoning": {"effort": level}});
    let leading = json!({"type": "guard_profile", "level": "strict"});
    let in_role = json!({"type": "house_style", "role": "developer", "tone": "dry"});
    let opening = [
        declared("read"),
        leading,
        user("Audit."),
        effort("low"),
        assistant("Yes."),
        declared("write"),
        effort("high"),
        in_role,
    ];
    let output = compacted(Format::Responses, &around_work(Format::Responses, &opening, &[])).await;
    assert!(output.starts_with(&opening[..2]) && opening[5..].iter().all(|item| output.contains(item)));
    assert!(!output.contains(&effort("low")));
}

#[tokio::test]
async fn a_withdrawn_tool_stays_withdrawn_and_a_turn_without_text_stays() {
    let change = |kind: &str| json!({"type": kind, "tool": {"type": "tool_reference", "name": "deploy"}});
    let turn = |kind| json!({"role": "system", "content": [change(kind)]});
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "low"}});
    let opening =
        [user("Audit."), turn("tool_addition"), assistant("Yes."), effort.clone(), user("Go."), turn("tool_removal")];
    let output = compacted(Format::Anthropic, &around_work(Format::Anthropic, &opening, &[])).await;
    assert!(output.contains(&effort) && output.contains(&opening[5]) && !output.contains(&opening[1]));
}

#[tokio::test]
async fn a_loaded_tool_stays_loaded_with_the_call_that_loaded_it() {
    let reference = json!({"type": "tool_reference", "tool_name": "deploy"});
    let anthropic = [
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "find", "name": "search", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "find", "content": [reference]}]}),
    ];
    let tools = json!([{"type": "function", "name": "deploy", "description": filler(1, 60)}]);
    let responses = [
        json!({"type": "tool_search_call", "call_id": "find", "execution": "client", "arguments": {}}),
        json!({"type": "tool_search_output", "call_id": "find", "execution": "client", "tools": tools}),
    ];
    for (format, exchange) in [(Format::Anthropic, anthropic), (Format::Responses, responses)] {
        let history = around_work(format, &[&[user("Audit.")], &exchange[..]].concat(), &[]);
        let mut settings = within(2_500);
        settings.result_cap = Some(1_000);
        let output = on_wire(&prepared(&engine(), format, &history, settings).await);
        assert!(output.windows(2).any(|pair| pair == exchange), "{format}: {}", text_of(&output));
    }
}

#[tokio::test]
async fn a_deferred_tool_takes_no_room_until_it_is_loaded() {
    let size = async |messages: Value| {
        let tool = json!({"name": "deploy", "description": filler(1, 200), "input_schema": {}, "defer_loading": true});
        let body = json!({"max_tokens": 9, "tools": [tool], "messages": messages}).to_string();
        let request = Request::new(read_request(Format::Anthropic, body.as_bytes()).unwrap(), Address::default());
        engine().status(request).await.unwrap().tokens_given
    };
    let call = json!({"type": "tool_use", "id": "find", "name": "search", "input": {}});
    let loaded = json!({"type": "tool_result", "tool_use_id": "find", "content": [{"type": "tool_reference", "tool_name": "deploy"}]});
    assert!(size(json!([user("Hi.")])).await < 20);
    assert!(
        size(json!([user("Hi."), {"role": "assistant", "content": [call]}, {"role": "user", "content": [loaded]}]))
            .await
            > 1_800
    );
}

#[tokio::test]
async fn a_providers_own_summary_stays_first_and_once_when_our_output_comes_back() {
    let block = json!({"type": "compaction", "content": "Tables 1 to 9 were sound."});
    let item = json!({"type": "compaction", "encrypted_content": "sealed-summary"});
    let holders = [
        (Format::Anthropic, json!({"role": "assistant", "content": [block, text("Going on.")]}), &block),
        (Format::Responses, item.clone(), &item),
    ];
    for (format, holder, summary) in holders {
        let engine = engine();
        let mut history =
            around_work(format, &[user("Audit."), assistant("Yes."), user("Go."), holder, user("More.")], &[]);
        for round in 20..40 {
            history = on_wire(&prepared(&engine, format, &history, in_window(4_000)).await);
            assert!(count(&history[..1], summary) == 1 && count(&history, summary) == 1, "{format}, round {round}");
            history.extend(work_in(format, round..round + 1));
        }
        assert_eq!(stored(&engine, "s").await, 5 + 39 * 2);
    }
}

#[tokio::test]
async fn a_call_that_still_runs_stays_and_a_late_result_brings_its_call_back() {
    let call = json!({"type": "function_call", "call_id": "job", "name": "build", "arguments": "{}", "async": true});
    let done = json!({"type": "function_call_output", "call_id": "job", "output": "built"});
    let started =
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "job", "name": "build", "input": {}}]});
    let result = |status: &str| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "job", "status": status, "content": status}]});
    let cases = [
        (Format::Responses, vec![user("Build."), call.clone(), assistant("Waiting."), user("Audit.")], done, call),
        (Format::Anthropic, vec![user("Build."), started.clone(), result("running")], result("completed"), started),
    ];
    for (format, opening, late, call) in cases {
        let running = compacted(format, &around_work(format, &opening, &[])).await;
        assert!(running.contains(&call) && !text_of(&running).contains("no result was recorded"), "{format}");
        let ended = compacted(format, &around_work(format, &opening, &[assistant("Audited."), late.clone()])).await;
        assert!(ended.contains(&call) && ended.last() == Some(&late), "{format}");
        let long_ago =
            compacted(format, &around_work(format, &[opening, vec![assistant("Still."), late]].concat(), &[])).await;
        assert!(!long_ago.contains(&call), "{format}");
    }
}

#[tokio::test]
async fn an_approval_stays_with_its_request_and_is_not_the_users_request() {
    let asked =
        json!({"type": "mcp_approval_request", "id": "ask", "server_label": "crm", "name": "wipe", "arguments": "{}"});
    let approved = json!({"type": "mcp_approval_response", "approval_request_id": "ask", "approve": true});
    let closing = [asked, approved];
    let output =
        compacted(Format::Responses, &around_work(Format::Responses, &[user("Audit every table.")], &closing)).await;
    assert!(output.ends_with(&closing));
    assert_eq!(output[0]["content"][1]["text"], "Audit every table.");
}

#[tokio::test]
async fn roles_that_alternated_still_do_and_others_are_left_apart() {
    for format in [Format::Chat, Format::Anthropic] {
        let has_two_users =
            |list: &[Value]| list.windows(2).any(|pair| pair[0]["role"] == "user" && pair[1]["role"] == "user");
        assert!(!has_two_users(&compacted(format, &around_work(format, &[user("Audit.")], &[])).await));
        let output = compacted(format, &around_work(format, &[user("Hello."), user("Audit.")], &[])).await;
        assert_eq!(output[1], user("Audit."));
    }
}

#[tokio::test]
async fn signed_reasoning_stays_only_for_a_provider_that_needs_it_back() {
    let thinking = json!({"type": "thinking", "thinking": "Next table.", "signature": "c2ln"});
    let mut history = around_work(Format::Anthropic, &[user("Audit.")], &[]);
    for reply in history.iter_mut().filter(|message| message["role"] == "assistant") {
        reply["content"].as_array_mut().unwrap().insert(0, thinking.clone());
    }
    for (model, stays) in [("claude-opus-5", false), ("deepseek-v4-pro", true)] {
        let mut request =
            Request::new(transcript(Format::Anthropic, &history), Address::default()).with(within(BUDGET));
        request.transcript.model = Some(model.into());
        assert_eq!(text_of(&sent(&prepare(&engine(), request).await)).contains("c2ln"), stays, "{model}");
    }
}

#[tokio::test]
async fn of_a_log_only_the_projects_instructions_are_carried() {
    let message = |role: &str, words: &str| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]});
    let agents_md = format!("# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\n{}</INSTRUCTIONS>", rules("app", 20));
    let opening =
        [message("user", &agents_md), message("user", "Audit."), message("developer", "The sandbox is read-only.")];
    let mut log = format!("{}\n", json!({"type": "session_meta", "payload": {"id": "s", "cwd": "/app"}}));
    for item in around_work(Format::Responses, &opening, &[]) {
        log += &format!("{}\n", json!({"type": "response_item", "payload": item}));
    }
    let request = Request::new(read(log.as_bytes()).unwrap(), Address::default()).with(within(BUDGET));
    let output = sent(&engine().prepare(request).await.unwrap());
    assert!(output.contains(&opening[0]) && !text_of(&output).contains("read-only"));
}
