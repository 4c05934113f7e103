use std::{fmt, str::FromStr};

use throughline_core::{CacheTerms, Error, Result};

use super::{Decision, Gate, Verdict, window::LARGE_WINDOW};

const SAFETY_NET_PERCENT: usize = 85;
const ROT_FLOOR_PERCENT: usize = 50;
const ROT_CEILING_PERCENT: usize = 80;
const ROT_ADVISE: u8 = 40;
const ROT_COMPACT: u8 = 60;
/// A compaction must free this much of the context, or it only spoils the cache.
const WORTHWHILE_PERCENT: usize = 10;

/// The rule for when to compact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// Never below 50% of the window, always from 80%, and between them when the agent's work decays.
    #[default]
    Rot,
    /// At 50% of the window, or 75% for windows under 512K.
    Threshold,
    /// As soon as the saved cache reads pay for rewriting the cache.
    Economy,
}

/// The size at which to compact, in the place of a trigger's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompactAt {
    /// This many of the model's tokens.
    Tokens(usize),
    /// This share of the window.
    Percent(usize),
}

/// What the provider's cache costs, as multiples of the price of plain input.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prices {
    /// Reading a cached token.
    pub cache_read: f64,
    /// Writing a token to the cache. By default what the request's own cache costs.
    pub cache_write: Option<f64>,
    /// How long an unused cache lives, in seconds. By default as long as the request asks.
    pub cache_lifetime: Option<u64>,
}

impl Default for Prices {
    fn default() -> Self {
        Self { cache_read: 0.1, cache_write: None, cache_lifetime: None }
    }
}

impl Prices {
    /// A request's terms, with what is set here in their place.
    pub fn over(&self, mut terms: CacheTerms) -> CacheTerms {
        terms.write_price = self.cache_write.unwrap_or(terms.write_price);
        terms.lifetime = self.cache_lifetime.unwrap_or(terms.lifetime);
        terms
    }
}

/// What a trigger decides from. Sizes are in the model's own tokens, as well as we know them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Situation {
    /// The size of the request if nothing is compacted.
    pub tokens: usize,
    /// The model's window.
    pub window: usize,
    /// The instructions and tools.
    pub fixed: usize,
    /// The size after a compaction.
    pub target: usize,
    /// See [`rot_score`](crate::rot_score).
    pub rot: u8,
    /// Whether the provider refused the last request as too long.
    pub overflowed: bool,
    /// The tokens above `target`, summed over the requests since the last compaction.
    pub carried: usize,
    /// The seconds since the last request, if there was one.
    pub idle: Option<u64>,
    /// The cache that the request asks for.
    pub cache: CacheTerms,
    /// The size that the user chose.
    pub compact_at: Option<CompactAt>,
}

impl Situation {
    /// A decision with this situation's numbers.
    pub fn decision(&self, verdict: Verdict, gate: Gate, reason: impl Into<String>) -> Decision {
        Decision { verdict, gate, tokens: self.tokens, window: self.window, rot: self.rot, reason: reason.into() }
    }

    fn fills(&self, percent: usize) -> bool {
        self.tokens.saturating_mul(100) >= self.window.saturating_mul(percent)
    }

    fn by_size(&self, gate: Gate, percent: usize) -> Option<Decision> {
        let reason = || format!("the context fills at least {percent}% of the window");
        self.fills(percent).then(|| self.decision(Verdict::Compact, gate, reason()))
    }

    /// At the size that the user chose, else by the trigger's own rule.
    fn by_chosen_size(&self, otherwise: Option<Decision>) -> Option<Decision> {
        match self.compact_at {
            Some(CompactAt::Tokens(size)) => (self.tokens >= size).then(|| {
                self.decision(Verdict::Compact, Gate::Ceiling, format!("the context has reached {size} tokens"))
            }),
            Some(CompactAt::Percent(percent)) => self.by_size(Gate::Ceiling, percent),
            None => otherwise,
        }
    }

    fn by_rot(&self) -> Option<Decision> {
        let (verdict, mark) = match self.rot {
            ROT_COMPACT.. => (Verdict::Compact, ROT_COMPACT),
            ROT_ADVISE.. => (Verdict::Advise, ROT_ADVISE),
            _ => return None,
        };
        let reason = || format!("the rot score has reached {mark}: calls fail to run or repeat themselves");
        self.fills(ROT_FLOOR_PERCENT).then(|| self.decision(verdict, Gate::Rot, reason()))
    }

    /// Rent or buy: once the surplus has cost as much to read as a rewrite would, rewriting is the cheaper course.
    fn by_price(&self, prices: &Prices) -> Option<Decision> {
        let cache = prices.over(self.cache);
        let reads = self.carried as f64 * prices.cache_read;
        let rewrite = self.target.saturating_sub(self.fixed) as f64 * (cache.write_price - prices.cache_read);
        let reason = if self.idle.is_some_and(|idle| idle > cache.lifetime) {
            "the cache has expired, so a rewrite costs nothing extra".to_owned()
        } else if reads >= rewrite {
            format!("reading the surplus has cost {reads:.0} input tokens, and a rewrite costs {rewrite:.0}")
        } else {
            return None;
        };
        self.frees_enough().then(|| self.decision(Verdict::Compact, Gate::Economy, reason))
    }

    fn frees_enough(&self) -> bool {
        self.tokens.saturating_sub(self.target).saturating_mul(100) >= self.tokens.max(1) * WORTHWHILE_PERCENT
    }

    /// It looks ahead instead of counting past compactions, so one that worked can never trip it.
    fn breaker(&self) -> Option<Decision> {
        let Self { tokens, target, fixed, .. } = *self;
        let reason = format!(
            "a compaction would free under {WORTHWHILE_PERCENT}% ({tokens} tokens to {target}, of which {fixed} are \
             instructions and tools); shorten those, lower the budget or use a larger window"
        );
        (!self.frees_enough() && !self.fills(100)).then(|| self.decision(Verdict::Advise, Gate::Breaker, reason))
    }
}

impl Trigger {
    /// Every trigger.
    pub const ALL: &'static [Self] = &[Self::Rot, Self::Threshold, Self::Economy];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rot => "rot",
            Self::Threshold => "threshold",
            Self::Economy => "economy",
        }
    }

    /// The share of a window, in percent, at which [`Threshold`](Self::Threshold) fires.
    pub(crate) fn threshold_percent(window: usize) -> usize {
        if window < LARGE_WINDOW { 75 } else { 50 }
    }

    /// Whether to compact now.
    pub fn decide(self, now: &Situation, prices: &Prices) -> Decision {
        if now.overflowed {
            return now.decision(Verdict::Compact, Gate::Overflow, "the provider refused the last request as too long");
        }
        let due = now.by_size(Gate::SafetyNet, SAFETY_NET_PERCENT).or_else(|| match self {
            Self::Rot => now.by_chosen_size(now.by_size(Gate::Ceiling, ROT_CEILING_PERCENT)).or_else(|| now.by_rot()),
            Self::Threshold => now.by_chosen_size(now.by_size(Gate::Threshold, Self::threshold_percent(now.window))),
            Self::Economy => now.by_chosen_size(None).or_else(|| now.by_price(prices)),
        });
        match due {
            Some(due) if due.verdict == Verdict::Compact => now.breaker().unwrap_or(due),
            Some(advice) => advice,
            None => now.decision(Verdict::Healthy, Gate::None, "no compaction is due"),
        }
    }
}

/// Takes `160000`, `160k`, `1m` or `60%`.
impl FromStr for CompactAt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().replace('_', "").to_ascii_lowercase();
        let digits = text.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        match (digits.parse::<u32>().map(|number| number as usize), &text[digits.len()..]) {
            (Ok(share @ 1..=100), "%") => Ok(Self::Percent(share)),
            // A smaller number is more likely a share without its sign.
            (Ok(size @ 101..), "") => Ok(Self::Tokens(size)),
            (Ok(size @ 1..), "k") => Ok(Self::Tokens(size.saturating_mul(1_000))),
            (Ok(size @ 1..), "m") => Ok(Self::Tokens(size.saturating_mul(1_000_000))),
            _ => Err(Error::usage("give a number of tokens such as 160k, or a share of the window such as 60%")),
        }
    }
}

impl FromStr for Trigger {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|trigger| trigger.name() == name)
            .ok_or_else(|| Error::usage(format!("unknown trigger {name:?}; use rot, threshold or economy")))
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(tokens: usize, rot: u8) -> Situation {
        Situation { tokens, window: 200_000, fixed: 10_000, target: 35_000, rot, ..Situation::default() }
    }

    fn outcome(trigger: Trigger, now: Situation) -> String {
        let decision = trigger.decide(&now, &Prices::default());
        format!("{} {}", decision.verdict, decision.gate)
    }

    #[test]
    fn rot_counts_only_between_half_and_four_fifths() {
        assert_eq!(outcome(Trigger::Rot, at(99_999, 100)), "healthy none");
        assert_eq!(outcome(Trigger::Rot, at(100_000, 39)), "healthy none");
        assert_eq!(outcome(Trigger::Rot, at(100_000, 40)), "advise rot");
        assert_eq!(outcome(Trigger::Rot, at(100_000, 60)), "compact rot");
        assert_eq!(outcome(Trigger::Rot, at(160_000, 0)), "compact ceiling");
    }

    #[test]
    fn the_threshold_is_lower_in_a_large_window() {
        assert_eq!(outcome(Trigger::Threshold, at(149_999, 100)), "healthy none");
        assert_eq!(outcome(Trigger::Threshold, at(150_000, 0)), "compact threshold");
        assert_eq!(outcome(Trigger::Threshold, Situation { window: 512_000, ..at(256_000, 0) }), "compact threshold");
    }

    #[test]
    fn a_chosen_size_takes_the_place_of_each_triggers_own() {
        for &trigger in Trigger::ALL {
            let under = |size, tokens| outcome(trigger, Situation { compact_at: Some(size), ..at(tokens, 0) });
            assert_eq!(under(CompactAt::Tokens(90_000), 89_999), "healthy none");
            assert_eq!(under(CompactAt::Tokens(90_000), 90_000), "compact ceiling");
            assert_eq!(under(CompactAt::Percent(60), 120_000), "compact ceiling");
            assert_eq!(under(CompactAt::Percent(83), 165_000), "healthy none");
            assert_eq!(under(CompactAt::Tokens(1_000), 36_000), "advise breaker");
        }
    }

    #[test]
    fn a_chosen_size_is_tokens_or_a_share() {
        assert_eq!("160K".parse().ok(), Some(CompactAt::Tokens(160_000)));
        assert_eq!("60%".parse().ok(), Some(CompactAt::Percent(60)));
        assert!(
            ["60", "0%", "101%", "0k", "0.6", "", "k", "-5k"].iter().all(|text| text.parse::<CompactAt>().is_err())
        );
    }

    #[test]
    fn economy_waits_until_the_reads_pay_or_the_cache_is_gone() {
        assert_eq!(outcome(Trigger::Economy, Situation { carried: 287_000, ..at(60_000, 0) }), "healthy none");
        assert_eq!(outcome(Trigger::Economy, Situation { carried: 288_000, ..at(60_000, 0) }), "compact economy");
        assert_eq!(outcome(Trigger::Economy, Situation { idle: Some(301), ..at(45_000, 0) }), "compact economy");
        assert_eq!(outcome(Trigger::Economy, Situation { idle: Some(301), ..at(36_000, 0) }), "healthy none");
    }

    #[test]
    fn economy_keeps_a_long_cache_longer_unless_the_user_gives_other_terms() {
        let now = Situation { cache: CacheTerms::ONE_HOUR, idle: Some(3_600), carried: 474_000, ..at(60_000, 0) };
        assert_eq!(outcome(Trigger::Economy, now), "healthy none");
        assert_eq!(outcome(Trigger::Economy, Situation { idle: Some(3_601), ..now }), "compact economy");
        assert_eq!(outcome(Trigger::Economy, Situation { carried: 476_000, ..now }), "compact economy");
        let given = Prices::default();
        for given in [Prices { cache_lifetime: Some(300), ..given }, Prices { cache_write: Some(1.25), ..given }] {
            assert_eq!(Trigger::Economy.decide(&now, &given).gate, Gate::Economy);
        }
    }

    #[test]
    fn the_safety_net_and_an_overflow_hold_under_every_trigger() {
        for &trigger in Trigger::ALL {
            assert_eq!(outcome(trigger, at(170_000, 0)), "compact safety_net");
            assert_eq!(outcome(trigger, Situation { overflowed: true, ..at(1_000, 0) }), "compact overflow");
        }
    }

    #[test]
    fn the_breaker_stops_a_compaction_that_frees_too_little() {
        let now = Situation { fixed: 155_000, target: 160_000, ..at(165_000, 0) };
        assert_eq!(outcome(Trigger::Rot, now), "advise breaker");
        assert!(Trigger::Rot.decide(&now, &Prices::default()).reason.contains("155000 are instructions and tools"));
    }
}
