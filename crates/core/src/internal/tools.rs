//! The names of the recovery tools.

/// Searches the archive.
pub const SEARCH: &str = "history_search";
/// Reads one original.
pub const READ: &str = "history_read";
/// Keeps pins.
pub const PIN: &str = "history_pin";

/// Which of ours a host's tool is. Hosts put an MCP server's name before its tools, but `browser_history_search` is
/// someone else's.
pub fn named(name: &str) -> Option<&'static str> {
    let is_server = |prefix: &str| {
        prefix.is_empty()
            || prefix.ends_with("__")
            || prefix.ends_with(['.', '/', ':'])
            || prefix.contains("throughline")
    };
    [SEARCH, READ, PIN].into_iter().find(|ours| name.strip_suffix(ours).is_some_and(is_server))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_prefix_is_ours_and_a_longer_name_is_not() {
        for name in ["history_read", "mcp__memory__history_read", "memory.history_read", "throughline_history_read"] {
            assert_eq!(named(name), Some(READ), "{name}");
        }
        for name in ["browser_history_search", "git_history_log", "history_reader"] {
            assert_eq!(named(name), None, "{name}");
        }
    }
}
