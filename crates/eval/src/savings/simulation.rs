//! A log's requests under one trigger.

use throughline_core::Transcript;
use throughline_engine::{Policy, Trigger, Verdict};
use throughline_policy::{DEFAULT_WINDOW, Situation, rot_score, window_holding, window_of};

use super::{
    Assumptions, Bill,
    requests::{Request, Requests},
};

/// How a log would have gone.
#[derive(Debug)]
pub struct Course {
    /// One for each request.
    pub bills: Vec<Bill>,
    /// How many messages the history had at each compaction.
    pub compactions: Vec<usize>,
    /// The o200k tokens of history that each leaves.
    pub budget: usize,
}

pub fn run(log: &Transcript, requests: &Requests, trigger: Trigger, assumptions: &Assumptions) -> Course {
    let window = window(log, requests, assumptions);
    let budget = assumptions.budget.unwrap_or_else(|| Policy::default().default_budget(0, window));
    let mut course = Course { bills: Vec::new(), compactions: Vec::new(), budget };
    let mut now = Situation::default();
    now.window = window;
    now.cache = assumptions.prices.over(requests.cache);
    now.fixed = requests.fixed;
    now.target = requests.fixed + (budget as f64 * requests.ratio) as usize;
    let mut before: Option<&Request> = None;
    for request in &requests.all {
        now.tokens = match before {
            Some(_) => now.tokens.saturating_add_signed(request.growth).max(now.fixed.min(request.usage.input)),
            None => request.usage.input,
        };
        now.idle = before.and_then(|before| Some(request.time?.saturating_sub(before.time?)));
        now.carried += now.tokens.saturating_sub(now.target);
        // The score is slow to take, and counts only from half of the window on.
        let since = course.compactions.last().copied().unwrap_or(0);
        let needs_rot = trigger == Trigger::Rot && now.tokens * 2 >= window;
        now.rot = if needs_rot { rot_score(&log.messages[since..request.messages]) } else { 0 };

        let is_as_full_as_logged = before.is_some_and(|before| now.tokens >= before.usage.input);
        let is_asked = assumptions.keeps_logged_compactions && request.follows_host_compaction && is_as_full_as_logged;
        let is_compacted = is_asked || trigger.decide(&now, &assumptions.prices).verdict == Verdict::Compact;
        let mut bill = Bill::default();
        if is_compacted && assumptions.counts_notes {
            bill += Bill::of_hand_over(now.tokens.saturating_add_signed(-request.growth), assumptions);
        }
        if is_compacted {
            now.tokens = now.tokens.min(now.target);
            now.carried = 0;
            course.compactions.push(request.messages);
        }
        let cached = cached(request, &now, is_compacted);
        bill += Bill::of(request, now.tokens, cached, is_compacted, assumptions);
        course.bills.push(bill);
        before = Some(request);
    }
    course.bills.extend(requests.unmeasured.iter().map(|request| Bill::as_logged(request, assumptions)));
    course
}

/// The cache misses where it missed in the log, but for the host's own compactions, and after each of ours.
pub(super) fn cached(request: &Request, now: &Situation, is_compacted: bool) -> usize {
    let of_instructions = request.usage.cache_read.min(now.fixed);
    let has_expired = now.idle.is_some_and(|idle| idle > now.cache.lifetime);
    let uncached = match request.follows_host_compaction {
        _ if is_compacted => now.tokens,
        true if has_expired => now.tokens,
        true => request.growth.max(0).cast_unsigned(),
        // A miss near the start takes all that follows with it, however long that is.
        false if request.uncached() > request.usage.cache_read => now.tokens.saturating_sub(request.usage.cache_read),
        false => request.uncached(),
    };
    now.tokens.saturating_sub(uncached).max(of_instructions)
}

fn window(log: &Transcript, requests: &Requests, assumptions: &Assumptions) -> usize {
    let largest = requests.all.iter().map(|request| request.usage.input).max().unwrap_or(0);
    let known = log.window.or_else(|| window_of(log.model.as_deref()?)).unwrap_or(DEFAULT_WINDOW);
    let models = if largest > known { window_holding(largest) } else { known };
    assumptions.window.unwrap_or(assumptions.agents_limit.map_or(models, |limit| limit.min(models)))
}
