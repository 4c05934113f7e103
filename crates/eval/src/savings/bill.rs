use std::ops::AddAssign;

use throughline_core::Spent;

use super::{Assumptions, requests::Request};

/// The most that a note is asked to take. An agent's own summary is taken to be no longer.
const NOTE_TOKENS: usize = 1_500;

/// What some requests took, in the model's own tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Bill {
    /// How many requests.
    pub requests: usize,
    /// Their prompts, cached or not.
    pub input: usize,
    /// The part of that which was read from the cache.
    pub cached: usize,
    /// Their replies.
    pub output: usize,
    /// How many of them came right after a compaction.
    pub compactions: usize,
    /// The price of it all, in tokens of plain input.
    pub cost: f64,
}

impl Bill {
    /// Model calls beside the agent's own requests.
    pub fn of_spent(spent: Spent, assumptions: &Assumptions) -> Self {
        let Spent { input, output, .. } = spent;
        let cached = spent.cache_read.min(input);
        let prompts = cached as f64 * assumptions.prices.cache_read + (input - cached) as f64;
        Self { input, cached, output, cost: prompts + output as f64 * assumptions.output_price, ..Self::default() }
    }

    /// The call for a note or a summary, which reads a context of this size from the cache.
    pub(super) fn of_hand_over(context: usize, assumptions: &Assumptions) -> Self {
        let mut spent = Spent::default();
        spent.input = context;
        spent.cache_read = context;
        spent.output = NOTE_TOKENS;
        Self::of_spent(spent, assumptions)
    }

    pub(super) fn as_logged(request: &Request, assumptions: &Assumptions) -> Self {
        Self::of(request, request.usage.input, request.usage.cache_read, request.follows_host_compaction, assumptions)
    }

    /// The logged request, had it been of this size.
    pub(super) fn of(
        request: &Request,
        input: usize,
        cached: usize,
        is_compacted: bool,
        assumptions: &Assumptions,
    ) -> Self {
        let Assumptions { prices, output_price, .. } = assumptions;
        let cached = cached.min(input);
        let output = request.usage.output;
        let uncached_price = request.uncached_price(prices);
        let cost =
            cached as f64 * prices.cache_read + (input - cached) as f64 * uncached_price + output as f64 * output_price;
        Self { requests: 1, input, cached, output, compactions: is_compacted.into(), cost }
    }
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.input += other.input;
        self.cached += other.cached;
        self.output += other.output;
        self.compactions += other.compactions;
        self.cost += other.cost;
    }
}
