//! The requests that a log records, and what each added to the context.

use throughline_core::{CacheTerms, Codec, Message, O200k, Role, TokenCounter, Transcript, Usage};
use throughline_engine::Prices;
use throughline_formats::Formats;

/// A larger report is no measurement.
const MOST_TOKENS: usize = 1_000_000_000;
/// A context that loses this much of itself was compacted by its host, even where the log does not say so.
const HOSTS_DROP_PERCENT: usize = 25;
/// The model's tokens are compared with ours on this many requests, which keeps a long log quick.
const CALIBRATED_ON: usize = 100;
/// No vocabulary is this far from ours. A figure beyond it comes from text that the log leaves out or adds.
const RATIOS: (f64, f64) = (0.8, 2.0);

pub struct Request {
    /// How many messages it holds.
    pub messages: usize,
    pub time: Option<u64>,
    pub usage: Usage,
    /// What it added to the one before. A host that strips old reasoning makes that negative.
    pub growth: isize,
    pub follows_host_compaction: bool,
}

/// What tells a request from all others, in any log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub time: Option<u64>,
    usage: [usize; 3],
}

impl Request {
    pub fn identity(&self) -> Identity {
        Identity { time: self.time, usage: [self.usage.input, self.usage.cache_read, self.usage.output] }
    }

    pub fn uncached(&self) -> usize {
        self.usage.input.saturating_sub(self.usage.cache_read)
    }

    /// The price of a token that was not cached. Some providers charge for writing to the cache, and their logs say
    /// how much was written, and for how long.
    pub fn uncached_price(&self, prices: &Prices) -> f64 {
        let share = |tokens: usize| (tokens as f64 / self.uncached().max(1) as f64).min(1.0);
        let written = share(self.usage.cache_write);
        let for_an_hour = share(self.usage.cache_write_hour).min(written);
        for_an_hour * prices.over(CacheTerms::ONE_HOUR).write_price
            + (written - for_an_hour) * prices.over(CacheTerms::FIVE_MINUTES).write_price
            + (1.0 - written)
    }
}

pub struct Requests {
    pub all: Vec<Request>,
    /// Those in which the provider ran tools of its own, so that their usage is no measure of the context.
    pub unmeasured: Vec<Request>,
    pub cache: CacheTerms,
    /// The model's tokens for each o200k token.
    pub ratio: f64,
    /// The instructions and tools, which a log need not hold.
    pub fixed: usize,
}

impl Requests {
    pub fn of(log: &Transcript) -> Option<Self> {
        let (unmeasured, mut all): (Vec<_>, Vec<_>) =
            recorded(&log.messages).into_iter().partition(|request| request.usage.ran_tools);
        for at in 1..all.len() {
            let (before, now) = (&all[at - 1], &all[at]);
            let has_summary =
                log.host_summaries.iter().any(|it| (before.messages + 1..=now.messages).contains(&it.after));
            let has_dropped = now.usage.input * 100 < before.usage.input * (100 - HOSTS_DROP_PERCENT);
            let growth = now.usage.input.cast_signed() - before.usage.input.cast_signed();
            all[at].follows_host_compaction = has_summary || has_dropped;
            all[at].growth = growth;
        }
        let ratio = ratio(&log.messages, &all);
        let theirs = |messages: &[Message]| (size(messages) as f64 * ratio) as usize;
        for at in 1..all.len() {
            if all[at].follows_host_compaction {
                all[at].growth = theirs(&log.messages[all[at - 1].messages..all[at].messages]).cast_signed();
            }
        }
        let first = all.first()?;
        let fixed = first.usage.input.saturating_sub(theirs(&log.messages[..first.messages]));
        Some(Self { all, unmeasured, cache: Formats.cache_terms(log), ratio, fixed })
    }
}

/// A reply can be several messages, each with the same report.
fn recorded(messages: &[Message]) -> Vec<Request> {
    let mut all: Vec<Request> = Vec::new();
    let mut reply_start = 0;
    let mut ran_tools = false;
    for (at, message) in messages.iter().enumerate() {
        if message.role() != Role::Assistant {
            reply_start = at + 1;
            ran_tools = false;
        }
        ran_tools |= message.has_providers_tool();
        let provenance = message.provenance();
        let is_measured = |usage: &Usage| (1..MOST_TOKENS).contains(&usage.input) && usage.output < MOST_TOKENS;
        let Some(mut usage) = provenance.usage.filter(is_measured) else { continue };
        usage.ran_tools |= ran_tools;
        match all.last_mut() {
            Some(last) if (last.usage.input, last.usage.cache_read) == (usage.input, usage.cache_read) => {
                last.usage.output = last.usage.output.max(usage.output);
                last.usage.ran_tools |= usage.ran_tools;
            }
            _ => {
                let messages = reply_start.min(at);
                all.push(Request { messages, time: provenance.time, usage, growth: 0, follows_host_compaction: false });
            }
        }
    }
    all
}

fn ratio(messages: &[Message], requests: &[Request]) -> f64 {
    let (mut theirs, mut ours) = (0, 0);
    for pair in requests.windows(2).filter(|pair| !pair[1].follows_host_compaction).take(CALIBRATED_ON) {
        theirs += pair[1].growth;
        ours += size(&messages[pair[0].messages..pair[1].messages]);
    }
    if ours == 0 { 1.0 } else { (theirs as f64 / ours as f64).clamp(RATIOS.0, RATIOS.1) }
}

fn size(messages: &[Message]) -> usize {
    messages.iter().map(|message| O200k.message(message)).sum()
}
