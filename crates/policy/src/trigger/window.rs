/// What an unknown window counts as.
pub const DEFAULT_WINDOW: usize = 200_000;
/// From here on a window counts as large.
pub(super) const LARGE_WINDOW: usize = 512_000;

/// A name and an input limit on each line.
const LISTED: &str = include_str!("windows.txt");

/// For a model that is newer than the list: the limit of its family, by the start of its name.
const FAMILIES: &[(&str, usize)] = &[
    ("claude", 200_000),
    ("claude-fable", 1_000_000),
    ("claude-mythos", 1_000_000),
    ("deepseek", 128_000),
    ("deepseek-chat", 1_000_000),
    ("deepseek-reasoner", 1_000_000),
    ("deepseek-v4", 1_000_000),
    ("gemini", 1_048_576),
    ("gpt-3-5", 16_385),
    ("gpt-5-6", 922_000),
    ("gpt-6", 922_000),
    ("gpt-oss", 131_072),
    ("o4", 200_000),
];
/// A smaller window holds only for the very model that has it. Its successors' names often start the same.
const INHERITED_FROM: usize = 100_000;

/// The window of a well-known model. A router's prefix, as in `openai/gpt-4o`, is ignored.
pub fn window_of(model: &str) -> Option<usize> {
    let name = model.to_ascii_lowercase().replace(['.', '@', ':', '_'], "-");
    if name.ends_with("[1m]") {
        return Some(1_000_000);
    }
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = name.find("claude-").map_or(name, |start| &name[start..]);

    let is_variant_of =
        |known: &str| name.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    let listed = listed().filter(|&(known, limit)| known == name || (limit >= INHERITED_FROM && is_variant_of(known)));
    let families = FAMILIES.iter().copied().filter(|(family, _)| is_variant_of(family));
    let nearest = families.chain(listed).max_by_key(|(known, _)| known.len());
    nearest.map(|(_, limit)| limit).or_else(|| super::open_models::window_of(name))
}

fn listed() -> impl Iterator<Item = (&'static str, usize)> {
    let rows = LISTED.lines().filter_map(|line| line.split_once(' '));
    rows.filter_map(|(name, limit)| Some((name, limit.parse().ok()?)))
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
        assert_eq!(window_of("openai/gpt-4.1-mini"), Some(1_000_000));
        assert_eq!(window_of("us.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(200_000));
        assert_eq!(window_of("claude-sonnet-4-5[1m]"), Some(1_000_000));
        assert_eq!(window_of("gpt-4-1106-preview"), None);
        assert_eq!(window_of("my-own-model"), None);
    }

    #[test]
    fn the_default_models_of_claude_code_and_codex_are_known() {
        assert_eq!(window_of("claude-opus-5-6"), Some(1_000_000));
        assert_eq!(window_of("gpt-6.3-astra"), Some(922_000));
    }

    #[test]
    fn a_small_window_is_not_handed_down_to_a_longer_name() {
        assert_eq!(window_of("gpt-4"), Some(8_192));
        assert_eq!(window_of("gpt-4.5-preview"), None);
        assert_eq!(window_of("gemini-pro-latest"), Some(1_048_576));
    }

    #[test]
    fn the_default_budget_follows_the_window() {
        assert_eq!(default_budget(1_000, 64_000), 17_000);
        assert_eq!(default_budget(1_000, 200_000), 26_000);
        assert_eq!(default_budget(1_000, 512_000), 51_000);
    }
}
