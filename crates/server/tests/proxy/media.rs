//! Pictures, pages and bytes are budgets too.

use serde_json::{Value, json};
use throughline_core::Format;

use crate::support::*;

/// The base64 of the start of a PNG file of 64 by 64 pixels, which costs the fewest tokens.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAl";

/// The base64 of a picture that is unlike any other number's.
fn data(number: usize, bytes: usize) -> String {
    format!("{PNG}shot{number:04}{}", "A".repeat(bytes / 4 * 4))
}

fn picture(format: Format, data: &str) -> Value {
    let url = format!("data:image/png;base64,{data}");
    match format {
        Format::Anthropic => {
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
        }
        Format::Responses => json!({"type": "input_image", "image_url": url}),
        Format::Gemini => json!({"inlineData": {"mimeType": "image/png", "data": data}}),
        _ => json!({"type": "image_url", "image_url": {"url": url}}),
    }
}

fn show(chat: &mut Conversation, pictures: Vec<Value>) {
    let key = if chat.format == Format::Gemini { "parts" } else { "content" };
    chat.history.push(json!({"role": "user", key: pictures}));
}

/// A round whose result is a screenshot, where each API has it.
fn take_screenshot(chat: &mut Conversation, number: usize, bytes: usize) {
    let picture = picture(chat.format, &data(number, bytes));
    chat.invent_round(&format!("call_shot{number}"), "Clicked.");
    let result = chat.history.last_mut().unwrap();
    match chat.format {
        Format::Anthropic => result["content"][0]["content"] = json!([{"type": "text", "text": "Clicked."}, picture]),
        Format::Responses => result["output"] = json!([{"type": "input_text", "text": "Clicked."}, picture]),
        Format::Gemini => result["parts"][0]["functionResponse"]["parts"] = json!([picture]),
        _ => show(chat, vec![picture]),
    }
}

async fn browsing(format: Format) -> (Upstream, Running, Conversation) {
    let (upstream, proxy) = pair_with(|options| options.settings.window = Some(200_000)).await;
    upstream.set_window(200_000);
    let mut chat = proxy.conversation((format, false));
    chat.say("Book the trip.");
    (upstream, proxy, chat)
}

#[tokio::test]
async fn old_screenshots_are_folded_in_time_and_requests_extend_each_other_in_between() {
    for (format, model) in [(Format::Anthropic, "scripted"), (Format::Chat, "anthropic/claude-scripted")] {
        let (upstream, proxy, mut chat) = browsing(format).await;
        chat.fields["model"] = model.into();
        upstream.set_max_pictures(100);
        for number in 1..=210 {
            take_screenshot(&mut chat, number, 0);
            if number % 5 == 0 {
                assert_eq!(chat.post().await.status(), 200);
            }
        }
        let seen = upstream.take();
        let folds: Vec<_> = seen.windows(2).filter(|pair| !pair[1].extends(&pair[0])).collect();
        assert_eq!(
            folds.iter().map(|pair| (pair[0].pictures(), pair[1].pictures())).collect::<Vec<_>>(),
            [(100, 5); 2]
        );
        let folded = folds[0][1].text();
        assert!(folded.contains("shot0101") && folded.contains("shot0105") && folded.contains("Book the trip."));
        assert!(folded.contains("Clicked.") && folded.contains("[image left out: history_read"));
        assert_eq!(proxy.metric(r#"compactions_total{gate="media"}"#).await, 2.0);
    }
}

#[tokio::test]
async fn a_screenshot_that_was_compacted_away_is_read_back_as_a_picture() {
    for way in ways() {
        for calls_its_own_tool_too in [false, true] {
            let (upstream, proxy) = pair().await;
            let mut chat = proxy.conversation(way);
            take_screenshot(chat.say("Book the trip."), 1, 0);
            let reference = chat.history.len() as u64;
            // In Chat the picture is a user message, which would stay as the newest request.
            chat.say("Go on.").invent_work(0..40).send().await;
            let compacted = upstream.last();
            assert!(compacted.is_compacted() && compacted.pictures() == 0);

            let mut reply =
                vec![Part::Call("history_read".into(), json!({"references": format!("1-{}", reference + 1)}))];
            reply.extend(calls_its_own_tool_too.then(|| call("bash")));
            upstream.say(&reply).say(&[text("I see it.")]);
            let heard = chat.say("Look again.").send().await;
            if calls_its_own_tool_too {
                chat.answer(&heard.calls, "the client's output").send().await;
            }
            let answered = upstream.last();
            assert!(answered.pictures() == 1 && answered.text().contains(&data(1, 0)), "{way:?}");

            chat.say("Thanks.").send().await;
            assert!(upstream.last().extends(&answered), "{way:?}");
            assert_eq!(upstream.rejections(), [""; 0]);
        }
    }
}

#[tokio::test]
async fn a_history_of_more_bytes_than_any_provider_takes_is_read_and_folded() {
    let (upstream, _proxy, mut chat) = browsing(Format::Anthropic).await;
    (1..=70).for_each(|number| take_screenshot(&mut chat, number, 1 << 20));
    assert_eq!(chat.post().await.status(), 200);
    assert_eq!(upstream.last().pictures(), 5);
}

#[tokio::test]
async fn a_lower_limit_on_pictures_is_an_overflow_that_leaves_the_text_and_the_window_alone() {
    for &format in Format::ALL {
        for limit in [1, 20] {
            let (upstream, proxy, mut chat) = browsing(format).await;
            upstream.set_max_pictures(limit);
            chat.invent_work(0..8);
            (1..=21).for_each(|number| take_screenshot(&mut chat, number, 0));
            chat.send().await;
            let accepted = upstream.last();
            assert!(accepted.text().contains("shot0021") && accepted.text().contains("row 11 of table 0"), "{format}");
            let refusals = upstream.rejections().len();
            assert_eq!(refusals, if limit == 1 { 3 } else { 1 }, "{format}");

            chat.say("Go on.").invent_work(8..100).send().await;
            assert!(upstream.last().extends(&accepted));
            assert_eq!(proxy.metric(r#"compactions_total{gate="overflow"}"#).await, refusals as f64);
        }
    }
}

#[tokio::test]
async fn a_lower_limit_in_bytes_folds_pictures_that_cost_few_tokens() {
    for &format in Format::ALL {
        let (upstream, _proxy, mut chat) = browsing(format).await;
        upstream.behave(|seen| match seen.body.len() {
            ..100_000 => Act::Say(vec![text("Done.")]),
            _ => Act::error(413, json!({"message": "Too large"})),
        });
        (1..=4).for_each(|number| take_screenshot(&mut chat, number, 30_000));
        chat.send().await;
        assert!(upstream.last().text().contains("shot0004"), "{format}");
    }
}

#[tokio::test]
async fn pictures_that_the_model_has_yet_to_see_are_folded_only_once_they_are_refused() {
    let (upstream, _proxy, mut chat) = browsing(Format::Anthropic).await;
    upstream.set_max_pictures(100);
    (1..=90).for_each(|number| take_screenshot(&mut chat, number, 0));
    show(&mut chat, (100..160).map(|number| picture(Format::Anthropic, &data(number, 0))).collect());
    chat.send().await;
    assert_eq!((upstream.last().pictures(), upstream.rejections().len()), (61, 0));

    let mut chat = chat.named("other");
    chat.history.clear();
    show(&mut chat, (0..120).map(|number| picture(Format::Anthropic, &data(number, 0))).collect());
    chat.send().await;
    assert_eq!(upstream.take().iter().map(|seen| seen.pictures()).collect::<Vec<_>>(), [120, 60]);
    assert_eq!(upstream.rejections().len(), 1);
}

#[tokio::test]
async fn a_provider_that_takes_more_pictures_gets_them_all() {
    for format in [Format::Chat, Format::Responses, Format::Gemini] {
        let (upstream, _proxy, mut chat) = browsing(format).await;
        (1..=120).for_each(|number| take_screenshot(&mut chat, number, 0));
        chat.post().await;
        assert_eq!(upstream.last().text(), chat.body());
    }
}
