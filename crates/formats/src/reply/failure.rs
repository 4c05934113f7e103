//! Why a provider refused a request.
//!
//! A failure is classified by status and code before wording.
//!
//! - Overflow: An overflow code, or a known wording with status 400, 413, 422 or 500 or inside a stream. The window and
//!   the prompt's size are read where the error names them.
//! - Overflow, of pictures: A wording such as "Too much media" or "too many images". It teaches no window.
//! - Too large: Any other 413, a wording about the size in bytes, or a request above a whole minute's token allowance.
//! - Billing: 402, `insufficient_quota`, low credit or a spend limit.
//! - Retryable: 408, 409, 429, 5xx, or an overload inside a stream.

use serde_json::Value;
use throughline_core::Overflow;

/// Why a provider refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// The prompt is longer than the model's window, or has too many pictures or pages.
    Overflow(Overflow),
    /// The request is over a limit in bytes, or over a whole minute's allowance of tokens. It must shrink, but that says
    /// nothing about the window.
    TooLarge,
    /// The account is out of credit. Trying again does not help.
    Billing,
    /// A rate limit or a passing fault.
    Retryable,
    /// Anything else, including a body with status 200 that holds no error.
    Other,
}

const OVERFLOW_CODES: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "model_context_window_exceeded",
    "model_max_prompt_tokens_exceeded",
];
const BILLING_CODES: &[&str] =
    &["insufficient_quota", "billing_error", "billing_hard_limit_reached", "billing_not_active"];
const RATE_CODES: &[&str] = &["rate_limit_error", "rate_limit_exceeded", "resource_exhausted"];
const PASSING_CODES: &[&str] =
    &["overloaded_error", "api_error", "server_error", "timeout_error", "server_is_overloaded", "unavailable"];
const BILLING_WORDS: &[&str] =
    &["credit balance", "insufficient balance", "spend limit", "spending limit", "api usage limits"];
const OVERFLOW_WORDS: &[&str] = &[
    "maximum context length",
    "exceed the configured limit",
    "exceeds the context window",
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "exceeds the available context size",
    "exceeds the maximum number of tokens allowed",
    "longer than the model's context length",
    "longer than the maximum model length",
    "exceeds the context length",
    "maximum prompt length",
    "but model only supports up to",
];
/// Other providers say in their own words that one of these is one of those.
const PROMPT_WORDS: &[&str] = &[
    "context", "prompt", "input length", "input token", "input is", "token limit", "tokens", "length of the messages",
    "conversation", "sequence length",
];
const EXCESS_WORDS: &[&str] = &[
    "exceed", "too long", "too_long", "too large", "too many", "greater than", "longer than", "reduce the length",
    "should be [1,", "must be <=", "overflow",
];
/// A limit on one of these is not the window, and compacting does not help.
const OTHER_LIMITS: &[&str] = &[
    "per min", "per day", "per hour", "quota", "rate limit", "deadline", "image", "tool", "function", "schema",
    "string too long", "array too long", "prompt_cache", "system prompt", "budget",
];
/// Refusals for too many pictures or pages.
const MEDIA_WORDS: &[&str] = &[
    "too much media", "too many images", "number of images", "image(s) may be", "many-image", "image count",
    "images but", "images per request", "total image size", "pdf pages", "page limit",
];
const BYTE_WORDS: &[&str] = &["payload size exceeds", "entity too large", "body too large"];
/// An error that names the reply's allowance is about the window only if it also names the prompt's share.
const OUTPUT_LIMITS: &[&str] = &["max_tokens", "max_completion_tokens", "max_output_tokens", "output token"];
/// The size of the window, and that of the prompt, follow these words.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is", "configured limit of", "tokens allowed", "for model with", "context size",
    "context length", "maximum model length of", "maximum prompt length is", "model token limit",
    "exceeds the limit of", "input length should be [1,", "only supports up to", ">",
];
const BEFORE_TOKENS: &[&str] = &[
    "prompt is too long:", "resulted in", "request has", "prompt contains at least", "prompt contains",
    "request contains", "input token count is", "input token count", "prompt token count of", "context limit:",
    "you requested about", "you requested", "(requested", "the input", "request",
];
/// No error's own words are longer; the rest would be an echo of the request.
const LONGEST_MESSAGE: usize = 2_000;

/// Classifies a failed request by its status and code, and only then by its wording.
///
/// For an error inside a stream, pass the status 200 and the event's JSON.
pub fn classify(status: u16, body: &[u8]) -> Failure {
    let json = serde_json::from_slice(body).unwrap_or(Value::Null);
    let top = json.get(0).unwrap_or(&json);
    let wrapped = [&top["error"], &top["response"]["error"]].into_iter().find(|error| !error.is_null());
    if status < 300 && wrapped.is_none() && top["type"] != "error" && top["object"] != "error" {
        return Failure::Other;
    }
    let error = wrapped.unwrap_or(top);
    // OpenRouter puts the provider's own error here.
    if let Some(passed_on) = error["metadata"]["raw"].as_str()
        && let overflow @ Failure::Overflow(_) = classify(status.max(400), passed_on.as_bytes())
    {
        return overflow;
    }
    let own_status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    let status = own_status.filter(|_| status < 300).unwrap_or(status);
    let codes = ["code", "type", "status"].map(|key| error[key].as_str().unwrap_or_default().to_ascii_lowercase());
    let has_code = |known: &[&str]| codes.iter().any(|code| known.contains(&&**code));
    let raw = String::from_utf8_lossy(&body[..body.len().min(LONGEST_MESSAGE)]);
    let message = error["message"].as_str().or(error.as_str()).unwrap_or(&raw);
    let message = throughline_core::text::head(message, LONGEST_MESSAGE).to_lowercase();
    let says = |words: &[&str]| words.iter().any(|words| message.contains(words));

    let is_about_output = says(OUTPUT_LIMITS) && !says(&["prompt", "input"]);
    let says_overflow =
        says(OVERFLOW_WORDS) || (says(PROMPT_WORDS) && says(EXCESS_WORDS) && !says(OTHER_LIMITS) && !is_about_output);
    let says_too_much_media = says(MEDIA_WORDS) && !says(OVERFLOW_WORDS);
    let may_be_overflow = matches!(status, 0..=400 | 413 | 422 | 500);

    if status == 402 || has_code(BILLING_CODES) {
        Failure::Billing
    } else if has_code(OVERFLOW_CODES) {
        Failure::Overflow(overflow(error, &message))
    } else if says(BILLING_WORDS) && status < 500 {
        Failure::Billing
    } else if status == 429 || has_code(RATE_CODES) {
        let figures = number_after(&message, &["requested"]).zip(number_after(&message, &["limit"]));
        let never_fits = figures.is_some_and(|(requested, limit)| requested > limit && limit > 0);
        if never_fits || status == 413 { Failure::TooLarge } else { Failure::Retryable }
    } else if may_be_overflow && says_too_much_media {
        Failure::Overflow(Overflow::too_large())
    } else if may_be_overflow && says_overflow {
        Failure::Overflow(overflow(error, &message))
    } else if status == 413 || has_code(&["request_too_large"]) || says(BYTE_WORDS) {
        Failure::TooLarge
    } else if matches!(status, 408 | 409 | 500..) || (status < 300 && has_code(PASSING_CODES)) {
        Failure::Retryable
    } else {
        Failure::Other
    }
}

fn overflow(error: &Value, message: &str) -> Overflow {
    let field = |key: &str| error[key].as_u64().and_then(|count| usize::try_from(count).ok());
    let window = field("n_ctx").or_else(|| number_after(message, BEFORE_WINDOW));
    // Where the reply's allowance is counted in, the prompt's own share stands in brackets.
    let share = message.split_once(" in the messages").and_then(|(before, _)| before.rsplit('(').next()?.parse().ok());
    let tokens = field("n_prompt_tokens").or(share).or_else(|| number_after(message, BEFORE_TOKENS));
    Overflow::new(window.filter(|&window| window > 0), tokens.filter(|&tokens| tokens > 0))
}

/// The number that directly follows one of these phrases, the earlier phrase first.
fn number_after(message: &str, phrases: &[&str]) -> Option<usize> {
    let number = |rest: &str| {
        let rest = rest.trim_start_matches([' ', '(', ':']);
        let digits = rest.split(|character: char| !character.is_ascii_digit() && character != ',').next()?;
        digits.replace(',', "").parse().ok()
    };
    phrases.iter().find_map(|phrase| message.split(phrase).skip(1).find_map(number))
}
