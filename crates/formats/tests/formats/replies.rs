use serde_json::{Value, json};
use throughline_core::{Format, Overflow, Usage};
use throughline_formats::reply::{Failure, UsageMeter, classify, usage};

fn figures(usage: Option<Usage>) -> Option<[usize; 4]> {
    usage.map(|usage| [usage.input, usage.cache_read, usage.cache_write, usage.output])
}

fn metered(format: Format, events: &[Value]) -> Option<[usize; 4]> {
    let mut meter = UsageMeter::new(format);
    events.iter().for_each(|event| meter.feed(event));
    figures(meter.usage())
}

#[test]
fn usage_is_the_whole_prompt_in_every_format() {
    let chat = json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_cache_hit_tokens": 60}});
    assert_eq!(figures(usage(Format::Chat, &chat)), Some([100, 60, 0, 7]));
    assert_eq!(metered(Format::Chat, &[json!({"usage": null})]), None);
    assert_eq!(metered(Format::Chat, &[json!({"usage": null}), chat]), Some([100, 60, 0, 7]));

    let counts = json!({"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}});
    assert_eq!(metered(Format::Responses, &[json!({"response": {"usage": counts}})]), Some([100, 60, 30, 7]));

    let start = json!({"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}}});
    let delta = |output| json!({"usage": {"input_tokens": null, "output_tokens": output}});
    assert_eq!(metered(Format::Anthropic, &[start, delta(3), delta(7)]), Some([100, 60, 30, 7]));
    let steps = json!([{"type": "message", "input_tokens": 40}, {"type": "message", "input_tokens": 60}, {"type": "compaction", "input_tokens": 5}]);
    assert_eq!(
        figures(usage(Format::Anthropic, &json!({"usage": {"input_tokens": 100, "iterations": steps}}))),
        Some([60, 0, 0, 0])
    );
}

#[test]
fn failures_are_told_apart() {
    let error = |kind: &str, message: &str| json!({"error": {"type": kind, "message": message}});
    let over = |window, tokens| Failure::Overflow(Overflow::new(Some(window), Some(tokens)));
    let invalid = |message| error("invalid_request_error", message);
    let too_much_media = Failure::Overflow(Overflow::too_large());
    let unsized_overflow = Failure::Overflow(Overflow::default());
    for (status, body, expected) in [
        (
            400,
            invalid(
                "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
            ),
            over(8192, 9000),
        ),
        (
            400,
            invalid(
                "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,000 tokens.",
            ),
            over(272_000, 300_000),
        ),
        (400, invalid("prompt is too long: 210000 tokens > 200000 maximum"), over(200_000, 210_000)),
        (
            500,
            json!({"error": {"type": "exceed_context_size_error", "n_ctx": 4096, "n_prompt_tokens": 5000}}),
            over(4096, 5000),
        ),
        (
            400,
            json!({"object": "error", "code": 400, "message": "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion)."}),
            over(4096, 4000),
        ),
        (
            400,
            json!([invalid("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")]),
            over(1_048_576, 1_200_000),
        ),
        (
            400,
            invalid("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
            over(32_768, 40_000),
        ),
        (
            200,
            json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
            unsized_overflow,
        ),
        (200, json!({"error": "The prompt is too long"}), unsized_overflow),
        (200, json!({"choices": [{"delta": {"content": "prompt is too long"}}], "error": null}), Failure::Other),
        (200, error("overloaded_error", "Overloaded"), Failure::Retryable),
        (529, json!("busy"), Failure::Retryable),
        (429, error("tokens", "Rate limit reached: Limit 30000, Used 29000, Requested 2000."), Failure::Retryable),
        (429, error("tokens", "Request too large on tokens per min: Limit 30000, Requested 45000."), Failure::TooLarge),
        (413, error("request_too_large", "Request exceeds the maximum size"), Failure::TooLarge),
        (400, invalid("Request payload size exceeds the limit: 20971520 bytes."), Failure::TooLarge),
        (400, invalid("Too much media: 0 document pages + 104 images > 100"), too_much_media),
        (400, invalid("too many images and documents: 120 + 0 > 100"), too_much_media),
        (400, invalid("Exceeded maximum number of images (50) allowed in the request."), too_much_media),
        (400, invalid("At most 1 image(s) may be provided in one request."), too_much_media),
        (400, invalid("A maximum of 100 PDF pages may be provided."), too_much_media),
        (400, invalid("image dimensions exceed max allowed size for many-image requests: 2000 pixels"), too_much_media),
        (400, invalid("This model does not support images"), Failure::Other),
        (429, error("insufficient_quota", "Check your plan"), Failure::Billing),
        (400, invalid("Your credit balance is too low"), Failure::Billing),
        (402, json!({}), Failure::Billing),
        (401, invalid("prompt is too long"), Failure::Other),
    ] {
        assert_eq!(classify(status, body.to_string().as_bytes()), expected, "{status} {body}");
    }
}

#[test]
fn an_overflow_is_known_in_a_providers_own_words_and_other_limits_are_not() {
    let is_overflow = |words: &str| {
        matches!(classify(400, json!({"error": {"message": words}}).to_string().as_bytes()), Failure::Overflow(_))
    };
    for words in ["The conversation is too long for this model", "Input length 9000 is greater than the limit of 8192"]
    {
        assert!(is_overflow(words), "{words}");
    }
    for words in
        ["max_tokens is too large: 90000", "The image in the prompt is too large", "The tool's name is too long"]
    {
        assert!(!is_overflow(words), "{words}");
    }
}

#[test]
#[ignore = "needs ../shared/cases"]
fn every_collected_wording_of_an_overflow_is_one() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/cases/overflow-errors.json");
    let errors: std::collections::BTreeMap<String, (u16, Value)> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(errors.len() > 5);
    for (provider, (status, body)) in errors {
        let failure = classify(status, body.as_str().map_or(body.to_string(), str::to_owned).as_bytes());
        // A limit in bytes is met by compacting too, but must not be learned as the window.
        let is_in_bytes = status == 413 && failure == Failure::TooLarge;
        assert!(matches!(failure, Failure::Overflow(_)) || is_in_bytes, "{provider}: {failure:?}");
    }
}
