/// What an unknown window counts as.
pub const DEFAULT_WINDOW: usize = 200_000;
/// From here on a window counts as large.
pub(super) const LARGE_WINDOW: usize = 512_000;

/// Input limits by the start of a model's name. The first match wins, so longer names come first.
const CATALOGUE: &[(&str, usize)] = &[
    ("claude-opus-4-6", 1_000_000),
    ("claude-opus-4-7", 1_000_000),
    ("claude-opus-4-8", 1_000_000),
    ("claude-sonnet-4-6", 1_000_000),
    ("claude-sonnet-5", 1_000_000),
    ("claude-fable", 1_000_000),
    ("claude-", 200_000),
    ("gpt-3-5", 16_385),
    ("gpt-4-1", 1_047_576),
    ("gpt-4o", 128_000),
    ("gpt-4-turbo", 128_000),
    // GPT-5's windows less the 128K that they keep for output.
    ("gpt-5-4-mini", 272_000),
    ("gpt-5-4-nano", 272_000),
    ("gpt-5-4", 922_000),
    ("gpt-5-5", 922_000),
    ("gpt-5-6", 922_000),
    ("gpt-5", 272_000),
    ("gpt-oss", 131_072),
    ("o1", 200_000),
    ("o3", 200_000),
    ("o4", 200_000),
    ("gemini-", 1_048_576),
    ("deepseek-v4", 1_000_000),
    ("deepseek-chat", 1_000_000),
    ("deepseek-reasoner", 1_000_000),
    ("deepseek-", 128_000),
];

/// The window of a well-known model. A router's prefix, as in `openai/gpt-4o`, is ignored.
pub fn window_of(model: &str) -> Option<usize> {
    let name = model.to_ascii_lowercase().replace('.', "-");
    if name.ends_with("[1m]") {
        return Some(1_000_000);
    }
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = name.find("claude-").map_or(name, |start| &name[start..]);
    let fits = |start: &str| {
        name.strip_prefix(start)
            .is_some_and(|rest| start.ends_with('-') || !rest.starts_with(|next: char| next.is_ascii_digit()))
    };
    CATALOGUE.iter().find(|(start, _)| fits(start)).map(|(_, window)| *window)
}

/// The smallest usual window that holds a prompt which a provider accepted.
pub fn window_holding(tokens: usize) -> usize {
    [128_000, DEFAULT_WINDOW, 272_000, 1_000_000, 2_000_000].into_iter().find(|&size| size >= tokens).unwrap_or(tokens)
}

/// See [`Policy::default_budget`](crate::Policy::default_budget).
pub(crate) fn default_budget(fixed: usize, window: usize) -> usize {
    fixed + (window / 4).min(if window >= LARGE_WINDOW { 50_000 } else { 25_000 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_behind_routers_and_suffixes() {
        assert_eq!(window_of("openai/gpt-4.1-mini"), Some(1_047_576));
        assert_eq!(window_of("us.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(200_000));
        assert_eq!(window_of("claude-sonnet-4-5[1m]"), Some(1_000_000));
        assert_eq!(window_of("gpt-4-1106-preview"), None);
        assert_eq!(window_of("my-own-model"), None);
    }

    #[test]
    fn the_default_budget_follows_the_window() {
        assert_eq!(default_budget(1_000, 64_000), 17_000);
        assert_eq!(default_budget(1_000, 200_000), 26_000);
        assert_eq!(default_budget(1_000, 512_000), 51_000);
    }
}
