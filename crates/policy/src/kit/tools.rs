//! How our texts name the recovery tools.

use std::fmt::Display;

use serde::Deserialize;
use throughline_core::{
    Reference,
    tools::{READ, SEARCH},
};

/// The names under which a model has the recovery tools. By default they are `history_search` and `history_read`.
///
/// In JSON it is what stands before those names, or `null` for [`NONE`](Self::NONE).
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct ToolNames {
    prefix: Option<String>,
}

pub(crate) static USUAL_TOOLS: ToolNames = ToolNames { prefix: Some(String::new()) };

impl ToolNames {
    /// For a model that lacks them. Our texts then say what is left out, and give no advice.
    pub const NONE: Self = Self { prefix: None };

    /// For a host that puts something before the names, such as `mcp__throughline__`.
    pub fn with_prefix(prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()) }
    }

    /// The name of the tool that searches.
    pub fn search(&self) -> Option<String> {
        Some(format!("{}{SEARCH}", self.prefix.as_ref()?))
    }

    /// The exact call that reads an original from the line `offset` on.
    pub fn read(&self, reference: impl Display, offset: usize) -> Option<String> {
        let prefix = self.prefix.as_ref()?;
        Some(match offset {
            0 => format!(r#"{prefix}{READ} {{"reference": {reference}}}"#),
            _ => format!(r#"{prefix}{READ} {{"reference": {reference}, "offset": {offset}}}"#),
        })
    }

    /// Marks a gap in an original. It always names that original, which sets it apart from any other text.
    pub(crate) fn gap(&self, what: &str, reference: Reference, offset: usize) -> String {
        match self.read(reference, offset) {
            Some(call) => format!("[{what}: {call}]"),
            None => format!("[#{reference}: {what}]"),
        }
    }

    /// Whether a text names this original as a gap does.
    pub(crate) fn is_named_in(&self, text: &str, reference: Reference) -> bool {
        match self.read(reference, 0) {
            Some(call) => text.contains(&call) || text.contains(&call.replace('}', ",")),
            None => text.contains(&format!("[#{reference}: ")),
        }
    }
}

impl Default for ToolNames {
    fn default() -> Self {
        USUAL_TOOLS.clone()
    }
}
