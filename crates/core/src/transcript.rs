use serde_json::Value;

use crate::{Format, Message, json};

/// A request's leading instructions and tools: the fixed part, which is never compacted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Preamble {
    /// The leading system and developer messages. A top-level `system` or `instructions` field is the first of them.
    pub instructions: Vec<Message>,
    /// The JSON list of tool definitions.
    pub tools: Option<String>,
    /// Whether these are a log's base instructions, which are archived but not printed.
    pub unprinted: bool,
}

impl Preamble {
    /// The names of the tools that are declared with MCP's `readOnlyHint`.
    pub fn read_only_tools(&self) -> Vec<String> {
        let mut names = Vec::new();
        // The hint is rare, and a host's tools take tens of kilobytes.
        if let Some(tools) = self.tools.as_ref().filter(|tools| tools.contains("readOnlyHint")) {
            gather_read_only(&json::parse(tools).unwrap_or_default(), &mut names);
        }
        names
    }
}

fn gather_read_only(tools: &Value, names: &mut Vec<String>) {
    for tool in tools.as_array().into_iter().flatten() {
        let function = tool.get("function").unwrap_or(tool);
        if [tool, function].iter().any(|holder| holder["annotations"]["readOnlyHint"] == true) {
            names.extend(function["name"].as_str().map(str::to_owned));
        }
        for group in ["tools", "functionDeclarations", "function_declarations"] {
            gather_read_only(&tool[group], names);
        }
    }
}

/// Messages that the user rewound past.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Abandoned {
    /// How many messages come before them in the branch that they leave.
    pub after: usize,
    /// That branch's index among the abandoned ones, which is higher than their own. `None` for the current branch.
    pub leaves: Option<usize>,
    /// The messages, in order.
    pub messages: Vec<Message>,
}

impl Abandoned {
    /// A branch that leaves the current one after this many messages.
    pub fn new(after: usize, messages: Vec<Message>) -> Self {
        Self { after, leaves: None, messages }
    }
}

/// A place where a log's host compacted by itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostSummary {
    /// How many messages of the current branch come before it.
    pub after: usize,
    /// The host's summary, empty where none is readable. It is derived text, never an original.
    pub text: String,
}

impl HostSummary {
    /// A summary written after this many messages.
    pub fn new(after: usize, text: impl Into<String>) -> Self {
        Self { after, text: text.into() }
    }
}

/// A request or a host's log, read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transcript {
    /// The request's format, or that of the log's provider.
    pub format: Format,
    /// The fixed part.
    pub preamble: Preamble,
    /// The current branch after the leading instructions, as it came: nothing is repaired yet.
    pub messages: Vec<Message>,
    /// A whole request's JSON with an empty list in place of its messages. `None` for a bare list or a log.
    pub envelope: Option<String>,
    /// Whether the provider holds earlier history (`previous_response_id`), so that the list must not be touched.
    pub held_by_provider: bool,
    /// Whether it takes up an earlier request by a token, so that it must be sent as that one was.
    pub resumes: bool,
    /// A log's rewound branches, oldest first.
    pub abandoned: Vec<Abandoned>,
    /// A log's own compactions.
    pub host_summaries: Vec<HostSummary>,
    /// The host that wrote the log, such as `claude-code`.
    pub host: Option<String>,
    /// The log's own session id.
    pub session: Option<String>,
    /// The id of the session that the log was forked from or continues.
    pub parent: Option<String>,
    /// The model, as last named.
    pub model: Option<String>,
    /// The model's window, as the host last reported it.
    pub window: Option<usize>,
    /// The working folder, as last named.
    pub folder: Option<String>,
    /// The git branch, as last named.
    pub branch: Option<String>,
    /// What the reader worked around, for the user's eyes.
    pub notes: Vec<String>,
}

impl Transcript {
    /// A bare list of messages.
    pub fn new(format: Format, messages: Vec<Message>) -> Self {
        Self {
            format,
            preamble: Preamble::default(),
            messages,
            envelope: None,
            held_by_provider: false,
            resumes: false,
            abandoned: Vec::new(),
            host_summaries: Vec::new(),
            host: None,
            session: None,
            parent: None,
            model: None,
            window: None,
            folder: None,
            branch: None,
            notes: Vec::new(),
        }
    }
}
