//! The flags that say how to compact, shared by every command that does.

use std::time::Duration;

use clap::{
    Args,
    builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser},
};
use throughline_core::Format;
use throughline_engine::{CompactAt, Policy, Settings, Trigger};
use throughline_hosts::Host;

use crate::cues::CuesArgs;

#[derive(Args, Clone)]
#[command(next_help_heading = "Compaction")]
pub struct SettingsArgs {
    /// The size at which to compact, such as 160k or 60% [default: 80% of the window]
    #[arg(long, env = "THROUGHLINE_COMPACT_AT", value_name = "SIZE")]
    compact_at: Option<CompactAt>,
    /// The most tokens after a compaction [default: instructions and tools, plus a quarter of the window up to 25K]
    #[arg(long, env = "THROUGHLINE_BUDGET", value_name = "N", value_parser = tokens)]
    budget: Option<usize>,
    /// The model's window in tokens [default: an observed or well-known one, else 200K]
    #[arg(long, env = "THROUGHLINE_WINDOW", value_name = "N", value_parser = window)]
    window: Option<usize>,
    /// What a compaction keeps
    #[arg(long, env = "THROUGHLINE_POLICY", default_value_t, value_parser = one_of(Policy::ALL, Policy::name))]
    policy: Policy,
    /// When a compaction is needed
    #[arg(long, env = "THROUGHLINE_TRIGGER", default_value_t, value_parser = one_of(Trigger::ALL, Trigger::name))]
    trigger: Trigger,
    /// What to keep above all
    #[arg(long, env = "THROUGHLINE_FOCUS", value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
    /// The most characters shown of a new tool result; 0 for no cap [default: 100000, less in a small window]
    #[arg(long, env = "THROUGHLINE_RESULT_CAP", value_name = "N", value_parser = tokens)]
    result_cap: Option<usize>,
    /// Attach archived passages that a new user message points to [default: on, but off for a plain `compact`]
    #[arg(long, env = "THROUGHLINE_RECALL", value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub recall: Option<bool>,
    /// The price of reading a cached token, against 1 for plain input [default: 0.1]
    #[arg(long, env = "THROUGHLINE_CACHE_READ_PRICE", value_name = "RATIO", value_parser = price)]
    cache_read_price: Option<f64>,
    /// The price of writing a token to the cache, against 1 for plain input [default: the request's, else 1.25]
    #[arg(long, env = "THROUGHLINE_CACHE_WRITE_PRICE", value_name = "RATIO", value_parser = price)]
    cache_write_price: Option<f64>,
    /// How long the provider keeps an unused cache [default: the request's, else 5m]
    #[arg(long, env = "THROUGHLINE_CACHE_LIFETIME", value_name = "TIME", value_parser = time)]
    cache_lifetime: Option<Duration>,
    #[command(flatten)]
    cues: CuesArgs,
}

impl SettingsArgs {
    /// For an agent's loop, where the trigger decides.
    pub fn when_needed(&self) -> Settings {
        let mut settings = self.over(Settings::default());
        settings.trigger = Some(self.trigger);
        settings.compact_at = self.compact_at;
        settings
    }

    /// For a compaction that is wanted now.
    pub fn now(&self) -> Settings {
        self.over(Settings::now())
    }

    fn over(&self, mut settings: Settings) -> Settings {
        settings.budget = self.budget;
        settings.window = self.window;
        settings.policy = self.policy;
        settings.cues = self.cues.cues();
        settings.focus.clone_from(&self.focus);
        settings.result_cap = self.result_cap.or(settings.result_cap).filter(|&cap| cap > 0);
        settings.recall = self.recall.unwrap_or(settings.recall);
        let prices = &mut settings.prices;
        prices.cache_read = self.cache_read_price.unwrap_or(prices.cache_read);
        prices.cache_write = self.cache_write_price;
        prices.cache_lifetime = self.cache_lifetime.map(|time| time.as_secs());
        settings
    }
}

pub fn format() -> impl TypedValueParser<Value = Format> {
    one_of(Format::ALL, Format::name)
}

/// A parser of names that help and shell completions can list.
pub fn one_of<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync,
{
    let named = move |given: String| all.iter().copied().find(|&value| name(value) == given).ok_or("unknown name");
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(named)
}

/// A parser of the agents that fit, each by our name for it or by its program's.
pub fn agent(fits: fn(&Host) -> bool) -> impl TypedValueParser<Value = &'static Host> {
    let agents = move || throughline_hosts::ALL.iter().copied().filter(move |host| fits(host));
    let named =
        move |given: String| agents().find(|host| given == host.name || given == host.program).ok_or("unknown name");
    PossibleValuesParser::new(agents().map(|host| PossibleValue::new(host.name).alias(host.program))).try_map(named)
}

/// `25000`, `25_000`, `25k` or `1m`.
pub fn tokens(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().replace('_', "").to_ascii_lowercase();
    let scaled = |suffix, scale| text.strip_suffix(suffix).map(|digits| (digits, scale));
    let (digits, scale) = scaled('k', 1_000).or_else(|| scaled('m', 1_000_000)).unwrap_or((&text, 1));
    let number = digits.parse::<u32>().ok().and_then(|number| number.checked_mul(scale));
    number.map(|number| number as usize).ok_or("give a whole number below 4 billion, such as 25000 or 25k")
}

pub fn window(text: &str) -> Result<usize, &'static str> {
    tokens(text).and_then(|window| if window > 0 { Ok(window) } else { Err("a window cannot be 0") })
}

pub fn price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0).ok_or("give a number, 0 or more")
}

/// Seconds, or a time such as `90s` or `5m`.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok()).ok_or("give a number of seconds, or a time such as 5m")
}

/// Forgetting cannot be undone, so minutes that were meant as months must not pass.
pub fn age(text: &str) -> Result<Duration, &'static str> {
    if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
        return Err("m could be minutes or months; write min or months");
    }
    humantime::parse_duration(text).map_err(|_| "give an age with its unit, such as 12h, 90d or 6months")
}

/// A time that leaves room for something to happen.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    time(text).and_then(|time| if time.is_zero() { Err("give a time above 0") } else { Ok(time) })
}
