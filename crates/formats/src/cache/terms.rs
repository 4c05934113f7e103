//! How long a conversation's cache lives, and what writing to it costs.
//!
//! | The request | Its cache lives | Writing costs, against plain input |
//! |---|---|--:|
//! | Has `cache_control` with a `ttl` of `1h` on its history | 1 hour | 2 |
//! | Is for GPT-5.6 or later | 30 minutes | 1.25 |
//! | Is for an earlier GPT | 5 minutes | 1 |
//! | Any other | 5 minutes | 1.25 |
//!
//! `prompt_cache_options.ttl` and `prompt_cache_retention` lengthen the lifetime. A log shows its cache by its usage:
//! by what its last write was for, or by the longest pause that the cache outlived.

use throughline_core::{CacheTerms, Message, Transcript};

use super::markers;
use crate::json::Object;

/// From this version on, GPT's cache lasts half an hour, and writing to it costs extra.
const GPT_CHARGES_FROM: (u32, u32) = (5, 6);
const GPT_LIFETIME: u64 = 30 * 60;

pub(crate) fn terms(source: &Transcript) -> CacheTerms {
    let request = source.envelope.as_deref().and_then(Object::parse).unwrap_or_default();
    if is_for_an_hour(source, &request) {
        return CacheTerms::ONE_HOUR;
    }
    let mut terms = of_model(source);
    let options = request.object("prompt_cache_options");
    let asked = [options.word("ttl"), request.word("prompt_cache_retention")];
    let known = asked.iter().filter_map(|time| seconds(time)).chain(pauses_survived(&source.messages));
    terms.lifetime = known.fold(terms.lifetime, u64::max);
    terms
}

/// By a log's last write, else by the markers on the history, else by those before it.
fn is_for_an_hour(source: &Transcript, request: &Object<'_>) -> bool {
    let mut usages = source.messages.iter().filter_map(|message| message.provenance().usage);
    if let Some(last_write) = usages.rfind(|usage| usage.cache_write > 0) {
        return last_write.cache_write_hour > 0;
    }
    let marker_of = |object: &Object<'_>| object.get("cache_control").map(String::from);
    let mut found: Vec<String> = source.messages.iter().flat_map(markers).chain(marker_of(request)).collect();
    if found.is_empty() {
        found.extend(source.preamble.instructions.iter().flat_map(markers));
        found.extend(request.objects("tools").iter().filter_map(marker_of));
    }
    found.iter().filter_map(|marker| Object::parse(marker)).any(|marker| marker.word("ttl") == "1h")
}

fn of_model(source: &Transcript) -> CacheTerms {
    let mut terms = CacheTerms::default();
    match source.model.as_deref().and_then(gpt_version) {
        Some(version) if version >= GPT_CHARGES_FROM => terms.lifetime = GPT_LIFETIME,
        Some(_) => terms.write_price = 1.0,
        None => {}
    }
    terms
}

/// `(5, 6)` for `openai/gpt-5.6-sol`.
fn gpt_version(model: &str) -> Option<(u32, u32)> {
    let (_, version) = model.split_once("gpt-")?;
    let digits = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
    let (major, minor) = digits.split_once('.').unwrap_or((digits, "0"));
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Of a time such as `30m` or `24h`.
fn seconds(time: &str) -> Option<u64> {
    let (number, unit) = match time.strip_suffix('h') {
        Some(hours) => (hours, 3_600),
        None => (time.strip_suffix('m')?, 60),
    };
    number.parse::<u64>().ok()?.checked_mul(unit)
}

/// The pauses in a log after which nearly all of the prompt before was still cached. Few logs name the lifetime.
fn pauses_survived(messages: &[Message]) -> Vec<u64> {
    let mut pauses = Vec::new();
    let mut before = None;
    let mut first_prompt = None;
    for provenance in messages.iter().map(Message::provenance) {
        let Some((time, usage)) = provenance.time.zip(provenance.usage) else { continue };
        // Other sessions start with the same instructions, and may have kept those warm.
        let shared = *first_prompt.get_or_insert(usage.input);
        if let Some((then, prompt)) = before.replace((time, usage.input))
            && usage.cache_read > shared.max(prompt / 10 * 9)
        {
            pauses.push(time.saturating_sub(then));
        }
    }
    pauses
}
