//! The names of tools: our recovery tools, and those that a history loads.

use serde_json::Value;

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

/// The subject of a directive that loads the tool of this name.
pub fn loaded_subject(name: &str) -> String {
    format!("loaded {name}")
}

/// A list of tools without those that are deferred and not loaded, also within namespaces.
pub fn without_deferred(tools: &Value, is_loaded: &dyn Fn(&str) -> bool) -> Value {
    let Some(list) = tools.as_array() else { return tools.clone() };
    let is_shown = |tool: &&Value| tool["defer_loading"] != true || tool["name"].as_str().is_some_and(is_loaded);
    let shown = |tool: &Value| {
        let mut tool = tool.clone();
        if let Some(members) = tool.get_mut("tools") {
            *members = without_deferred(members, is_loaded);
        }
        tool
    };
    list.iter().filter(is_shown).map(shown).collect()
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
