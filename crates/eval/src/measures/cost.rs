//! A simulation: each transcript replayed request by request under each trigger, and priced with a prompt cache.

use std::sync::Arc;

use async_trait::async_trait;
use throughline_core::Result;
use throughline_core::{CacheTerms, Message, O200k, Role, Summarizer, Summary, SummaryRequest, TokenCounter, Usage};
use throughline_engine::{Gate, Policy, Prices, Report, Settings, Trigger, Verdict};
use throughline_policy::DEFAULT_WINDOW;

use super::{
    needs::{Need, plain_text},
    next_use::Needs,
};
use crate::{
    evidence::visible_text,
    record::{Arm, Measure, Row},
    subject::Subject,
    trial::{Trial, chat},
};

/// What the others are compared with.
pub const BASELINE: &str = "legacy, threshold";
const FIXED_TOKENS: usize = 10_000;
/// One cache for all transcripts, whatever their own was, so that their costs can be compared and added up.
const CACHE: CacheTerms = CacheTerms::FIVE_MINUTES;
const OUTPUT_PRICE: f64 = 5.0;
const SUMMARY_TOKENS: usize = 5_000;
const FIXED_TRIGGERS: [usize; 3] = [45_000, 60_000, 80_000];
/// What is in view is probed at each of these twentieths of the requests.
const PROBES: std::ops::Range<usize> = 4..20;

#[derive(Clone, Copy)]
enum When {
    Engine(Trigger),
    /// Whenever a request reaches this size.
    At(usize),
}

pub async fn run(subject: &Subject) -> Result<Vec<Row>> {
    let requests = requests(subject);
    let mut cuts: Vec<usize> = PROBES.filter_map(|part| requests.get(requests.len() * part / 20).copied()).collect();
    cuts.dedup();
    let probes = cuts.iter().filter_map(|&cut| Some((cut, Needs::at(&subject.chat, cut)?))).collect();
    let values = cuts.iter().filter_map(|&cut| Need::of_values(&[], &subject.chat, cut)).collect();
    let replay = Replay { subject, requests, probes, values };

    let triggers = Trigger::ALL.iter().copied().map(When::Engine).chain(FIXED_TRIGGERS.map(When::At));
    let mut rows = vec![replay.run(Policy::Legacy, When::Engine(Trigger::Threshold)).await?];
    for when in triggers {
        rows.push(replay.run(Policy::default(), when).await?);
    }
    // Costs are added up over transcripts, so every arm must have the same ones.
    if rows[0].invalid.is_some() {
        rows.truncate(1);
    }
    Ok(rows)
}

/// How many messages each request holds.
fn requests(subject: &Subject) -> Vec<usize> {
    let is_reply = |at: usize| subject.chat[at].role() == Role::Assistant;
    (1..subject.chat.len()).filter(|&at| is_reply(at) && !is_reply(at - 1)).collect()
}

#[cfg(test)]
pub(crate) async fn under(subject: &Subject, trigger: Trigger) -> Result<Row> {
    let replay = Replay { subject, requests: requests(subject), probes: Vec::new(), values: Vec::new() };
    replay.run(Policy::default(), When::Engine(trigger)).await
}

struct Replay<'a> {
    subject: &'a Subject,
    /// How many messages each request holds.
    requests: Vec<usize>,
    probes: Vec<(usize, Needs)>,
    values: Vec<Need>,
}

impl Replay<'_> {
    async fn run(&self, policy: Policy, when: When) -> Result<Row> {
        let Subject { name, chat: history, sizes, .. } = self.subject;
        let arm = match when {
            When::Engine(trigger) => format!("{policy}, {trigger}"),
            When::At(tokens) => format!("{policy}, fixed at {}K", tokens / 1_000),
        };
        let mut row = Row::new(Measure::Cost, Arm::new(arm, None), name);
        let trial = Trial::with_summarizer(policy.needs_model().then(|| Arc::new(Placeholder) as _));
        let mut bill = Bill::default();
        let mut sent = Vec::new();
        let mut tokens = FIXED_TOKENS;
        let mut from = 0;
        let mut time = 0;
        for &to in &self.requests {
            let since = std::mem::replace(&mut from, to)..to;
            tokens += sizes[since.clone()].iter().sum::<usize>();
            time = history[since.clone()].iter().filter_map(|message| message.provenance().time).fold(time, u64::max);
            let mut request = Trial::request(chat([&sent, &history[since]].concat()), settings(policy, when, tokens));
            request.time = Some(time);
            let prepared = trial.prepare(request).await?;
            let report = &prepared.report;
            if let Some(failure) = report.summary.as_ref().and_then(|summary| summary.failure.as_ref()) {
                row.invalidate(format!("the summarizer fell back ({failure})"));
                return Ok(row);
            }
            tokens = report.tokens_after;
            let written = unshared(&sent, &prepared.messages).iter().map(|message| O200k.message(message)).sum();
            bill.request(time, tokens, written, sizes[to]);
            report.summary.iter().for_each(|summary| bill.uncached(summary.spent.input, summary.spent.output));
            note(report, &mut row);
            // A placeholder names nothing, so what it has in view would say nothing about a real summary.
            if let Some((_, needs)) = self.probes.iter().find(|(cut, _)| *cut == to && !policy.needs_model()) {
                row.add("next use", needs.share_in(&visible_text(&prepared.messages)));
            }
            if let Some(need) = self.values.iter().find(|need| need.cut == to && !policy.needs_model()) {
                row.add("next value", need.share_in(&plain_text(&prepared.messages)));
            }
            sent = prepared.messages;
        }
        row.add("cost", bill.total.round());
        row.add("cost without expiry", bill.without_expiry.round());
        row.add("expiries", bill.expiries.into());
        Ok(row)
    }
}

fn settings(policy: Policy, when: When, tokens: usize) -> Settings {
    let mut settings = Settings::default();
    settings.policy = policy;
    settings.window = Some(DEFAULT_WINDOW);
    settings.reserved = FIXED_TOKENS;
    settings.prices.cache_write = Some(CACHE.write_price);
    settings.prices.cache_lifetime = Some(CACHE.lifetime);
    // Automatic recall is ours, so the baseline does not pay for it.
    settings.recall = !policy.needs_model();
    settings.trigger = match when {
        When::Engine(trigger) => Some(trigger),
        When::At(limit) => (tokens < limit).then_some(Trigger::Threshold),
    };
    settings
}

fn note(report: &Report, row: &mut Row) {
    let decision = &report.decision;
    row.add("tokens", report.tokens_after as f64);
    row.count("compactions", report.compacted);
    row.count("by rot", report.compacted && decision.gate == Gate::Rot);
    row.count("advised by rot", decision.verdict == Verdict::Advise && decision.gate == Gate::Rot);
    row.add("rot", decision.rot.into());
}

/// The messages after the longest start that a request shares with the one before it.
fn unshared<'a>(before: &[Message], now: &'a [Message]) -> &'a [Message] {
    &now[before.iter().zip(now).take_while(|(before, now)| before == now).count()..]
}

/// Costs, in tokens of plain input.
#[derive(Default)]
struct Bill {
    total: f64,
    /// The same requests, if the cache lived for ever.
    without_expiry: f64,
    expiries: u32,
    last_request: Option<u64>,
}

impl Bill {
    /// A request of `tokens`, of which the last `written` differ from the request before it.
    fn request(&mut self, time: u64, tokens: usize, written: usize, reply: usize) {
        let prices = Prices::default();
        let price = |written: usize| {
            let read = tokens.saturating_sub(written);
            read as f64 * prices.cache_read + written as f64 * CACHE.write_price + reply as f64 * OUTPUT_PRICE
        };
        let idle = self.last_request.replace(time).map(|last| time - last);
        let warm = idle.map_or(tokens, |_| written);
        let expired = idle.is_some_and(|idle| idle > CACHE.lifetime);
        self.total += price(if expired { tokens } else { warm });
        self.without_expiry += price(warm);
        self.expiries += u32::from(expired);
    }

    fn uncached(&mut self, input: usize, output: usize) {
        let price = input as f64 + output as f64 * OUTPUT_PRICE;
        self.total += price;
        self.without_expiry += price;
    }
}

/// Stands in for a model: it reads what it is given, and writes 5K tokens that claim nothing.
struct Placeholder;

#[async_trait]
impl Summarizer for Placeholder {
    fn name(&self) -> &str {
        "placeholder"
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary> {
        const LINE: &str = "- the work went on as it had before, and this line stands for what was done\n";
        let size = |texts: &[String]| texts.iter().map(|text| O200k.count(text)).sum::<usize>();
        request.meter.add(Usage::new(
            size(&request.rounds) + size(&request.earlier) + size(request.background.as_slice()),
            SUMMARY_TOKENS,
        ));
        // The engine refuses a summary that is no shorter than its source.
        let tokens = SUMMARY_TOKENS.min(request.max_tokens).min(size(&request.earlier) + size(&request.rounds) / 2);
        Ok(Summary::new(LINE.repeat(tokens / O200k.count(LINE))))
    }
}

#[cfg(test)]
mod tests {
    use throughline_core::{Codec, Format};
    use throughline_formats::Formats;

    use super::*;
    use crate::generate::{Genre, generate};

    #[test]
    fn the_shared_start_is_read_until_the_cache_expires() {
        let mut bill = Bill::default();
        bill.request(0, 1_000, 200, 10);
        assert_eq!(bill.total, 1_250.0 + 50.0);
        bill.request(300, 1_200, 200, 0);
        assert_eq!(bill.total, 1_300.0 + 100.0 + 250.0);
        bill.request(601, 1_400, 200, 0);
        assert_eq!((bill.total, bill.without_expiry, bill.expiries), (1_650.0 + 1_750.0, 1_650.0 + 120.0 + 250.0, 1));
        bill.uncached(100, 10);
        assert_eq!(bill.total, 3_400.0 + 150.0);
    }

    #[test]
    fn everything_after_the_first_change_is_written_again() {
        let list = |texts: &[&str]| texts.iter().map(|text| Formats.user_text(Format::Chat, text)).collect::<Vec<_>>();
        assert_eq!(unshared(&list(&["a", "b", "c"]), &list(&["a", "x", "c", "d"])), list(&["x", "c", "d"]));
    }

    #[tokio::test]
    async fn the_baseline_compacts_with_its_placeholder_and_pays_for_it() {
        let subject = generate(Genre::Conversation, 150_000, 1);
        let replay = Replay {
            subject: &subject,
            requests: vec![subject.chat.len() - 1],
            probes: Vec::new(),
            values: Vec::new(),
        };
        let row = replay.run(Policy::Legacy, When::Engine(Trigger::Threshold)).await.unwrap();
        assert_eq!((row.arm.name.as_str(), &row.invalid, row.figures["compactions"].0), (BASELINE, &None, 1.0));
        assert!(row.figures["cost"].0 > row.figures["tokens"].0 * 1.25 + 25_000.0 + 50_000.0);
    }
}
