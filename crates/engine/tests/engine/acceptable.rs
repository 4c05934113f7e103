//! What a compaction leaves out must not make the provider refuse the rest.

use serde_json::{Value, json};
use throughline_core::{Format, Outcome, Overflow};
use throughline_engine::{Address, Engine, Gate, Prepared, Request, Settings};
use throughline_formats::check;

use crate::support::*;

async fn prepared(engine: &Engine, format: Format, history: &[Value], settings: Settings) -> Prepared {
    prepare(engine, Request::new(transcript(format, history), Address::session("s")).with(settings)).await
}

fn attaching(block: Value) -> Value {
    json!({"role": "user", "content": [block, {"type": "text", "text": "What does it say?"}]})
}

fn citing(citation: Value) -> Value {
    json!({"role": "assistant", "content": [{"type": "text", "text": "It says so.", "citations": [citation]}]})
}

fn pdf(pages: usize) -> Value {
    // The base64 of `<</Type/Pages>>` and of `<</Type /Page>>`.
    let data = format!("PDwvVHlwZS9QYWdlcz4+{}", "PDwvVHlwZSAvUGFnZT4+".repeat(pages));
    json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}})
}

/// Each kind of source, with a citation of it as the source at `index`.
fn sources(words: &str, index: usize) -> [(Value, Value); 3] {
    let plain = json!({"type": "text", "media_type": "text/plain", "data": words});
    let blocks = json!([{"type": "text", "text": words}]);
    [
        (
            json!({"type": "document", "source": plain}),
            json!({"type": "char_location", "cited_text": words, "document_index": index, "document_title": null}),
        ),
        (
            json!({"type": "document", "source": {"type": "content", "content": blocks}}),
            json!({"type": "content_block_location", "cited_text": words, "document_index": index}),
        ),
        (
            json!({"type": "search_result", "source": "wiki", "title": "Fees", "content": blocks}),
            json!({"type": "search_result_location", "cited_text": words, "search_result_index": index, "source": "wiki"}),
        ),
    ]
}

/// How many replies of the compacted history still have citations.
async fn citations_left(format: Format, opening: &[Value], closing: &[Value]) -> usize {
    let history = [opening, &work_in(format, 0..30), closing].concat();
    let mut settings = within(3_000);
    settings.policy = throughline_engine::Policy::Tail;
    let output = text_of(&sent(&prepared(&engine(), format, &history, settings).await));
    assert!(output.contains("It says so."));
    output.matches("citations").count()
}

#[tokio::test]
async fn a_citation_stays_only_while_its_source_is_in_its_place() {
    for kind in 0..3 {
        let (old, cites_old) = sources("The fee is 9.", 0)[kind].clone();
        let (new, cites_second) = sources("The term is 2.", 1)[kind].clone();
        let (_, cites_first) = sources("The term is 2.", 0)[kind].clone();
        let opening = [attaching(old)];
        let closing = |citation| [assistant("Done."), attaching(new.clone()), citing(citation)];

        assert_eq!(citations_left(Format::Anthropic, &opening, &closing(cites_second)).await, 0, "moved");
        assert_eq!(
            citations_left(Format::Anthropic, &opening, &closing(cites_old)).await,
            0,
            "another is in its place"
        );
        assert_eq!(citations_left(Format::Anthropic, &[user("Audit.")], &closing(cites_first)).await, 1, "unmoved");
    }
}

#[tokio::test]
async fn a_citation_that_cannot_be_checked_goes_with_a_compaction() {
    let page = json!({"type": "page_location", "cited_text": "The fee is 9.", "document_index": 0});
    let closing = [assistant("Done."), attaching(pdf(1)), citing(page.clone())];
    assert_eq!(citations_left(Format::Anthropic, &[attaching(pdf(2))], &closing).await, 0);
    assert_eq!(citations_left(Format::Chat, &[user("Audit.")], &[citing(page.clone()), user("Go on.")]).await, 0);

    let whole = [attaching(pdf(2)), citing(page), user("Go on.")];
    assert!(prepared(&engine(), Format::Anthropic, &whole, within(3_000)).await.unchanged);
}

#[tokio::test]
async fn a_citation_of_the_web_goes_with_the_search_that_found_it() {
    let found =
        json!([{"type": "web_search_result", "url": "https://a.test", "title": "A", "encrypted_content": "QQ"}]);
    let search = json!({"role": "assistant", "content": [
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "fee"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": found},
    ]});
    let cites = citing(json!({"type": "web_search_result_location", "url": "https://a.test", "encrypted_index": "Qg"}));
    let opening = [user("Look it up."), search.clone(), user("Audit.")];
    assert_eq!(citations_left(Format::Anthropic, &opening, std::slice::from_ref(&cites)).await, 0);
    assert_eq!(citations_left(Format::Anthropic, &[user("Audit.")], &[search, cites]).await, 1);
}

#[tokio::test]
async fn a_citation_goes_when_the_result_that_held_its_source_is_capped() {
    let (source, citation) = sources(&filler(1, 40), 0)[2].clone();
    let mut round = work_in(Format::Anthropic, 0..1);
    round[1]["content"][0]["content"] = json!([source]);
    let history = [vec![user("Look it up.")], round, vec![citing(citation), user("Go on.")]].concat();
    for (cap, stays) in [(10_000, true), (500, false)] {
        let mut settings = Settings::default();
        settings.result_cap = Some(cap);
        let output = sent(&prepared(&engine(), Format::Anthropic, &history, settings).await);
        assert_eq!(text_of(&output).contains("citations"), stays);
    }
}

#[test]
fn check_finds_a_citation_without_its_source_and_too_many_pages() {
    let faults = |history: &[Value]| check(&transcript(Format::Anthropic, history)).len();
    for kind in 0..3 {
        for (index, expected) in [(0, 0), (1, 1)] {
            let (source, citation) = sources("The fee is 9.", index)[kind].clone();
            assert_eq!(faults(&[attaching(source), citing(citation)]), expected);
        }
    }
    assert_eq!([100, 101].map(|pages| faults(&[attaching(pdf(pages))])), [0, 1]);
}

#[tokio::test]
async fn pages_count_like_pictures_with_or_without_a_trigger() {
    let mut round = work_in(Format::Anthropic, 0..1);
    round[1]["content"][0]["content"] = json!([pdf(60)]);
    let history =
        |pages| [vec![user("Read.")], round.clone(), vec![assistant("Read."), attaching(pdf(pages))]].concat();
    for settings in [Settings::default(), Settings::now()] {
        assert!(prepared(&engine(), Format::Anthropic, &history(40), settings.clone()).await.unchanged);
        let folded = prepared(&engine(), Format::Anthropic, &history(41), settings).await;
        assert_eq!(folded.report.decision.gate, Gate::Media);
        assert_eq!(sent(&folded).last(), history(41).last());
        assert!(text_of(&sent(&folded)).contains("[attachment left out"));
    }
}

#[tokio::test]
async fn only_the_newest_few_pictures_stay_although_the_budget_has_room_for_more() {
    let shown = |number: usize| {
        let source = json!({"type": "url", "url": format!("https://a.test/{number}.png")});
        [assistant("Next."), attaching(json!({"type": "image", "source": source}))]
    };
    let history: Vec<Value> = [user("Watch.")].into_iter().chain((0..101).flat_map(shown)).collect();
    let mut settings = in_window(1_000_000);
    settings.policy = throughline_engine::Policy::Tail;
    let output = text_of(&sent(&prepared(&engine(), Format::Anthropic, &history, settings).await));
    assert!(output.matches(".png").count() == 5 && output.contains("/100.png"));
}

#[tokio::test]
async fn a_refusal_for_bytes_makes_the_next_request_smaller_and_teaches_no_window() {
    let engine = engine();
    let refused = prepared(&engine, Format::Chat, &task(20), Settings::default()).await;
    engine.observe(&refused.view, Outcome::Overflow(Overflow::too_large())).await.unwrap();
    let retried = prepared(&engine, Format::Chat, &task(20), Settings::default()).await;
    assert!(retried.report.tokens_after <= refused.report.tokens_after / 2);
    assert_eq!(retried.report.decision.window, refused.report.decision.window);
}

#[tokio::test]
async fn a_request_that_resumes_a_reply_comes_back_as_it_is_whatever_the_budget() {
    let thinking =
        json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "So", "signature": "c2ln"}]});
    let history = [vec![user("Audit.")], work_in(Format::Anthropic, 0..20), vec![thinking]].concat();
    let body = json!({"resumption": {"type": "enabled", "token": "t1"}, "messages": history}).to_string();
    let transcript = throughline_formats::read(body.as_bytes()).unwrap();
    assert_eq!(throughline_formats::convert(&transcript, None).unwrap().json, body);
    let prepared = engine().prepare(Request::new(transcript, Address::session("s")).with(within(1_000))).await.unwrap();
    assert_eq!(prepared.body().unwrap(), body);
}
