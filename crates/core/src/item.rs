use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Origin;

/// One part of a message, the same in every format.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Item {
    /// Words.
    Text(Text),
    /// A picture.
    Image(Image),
    /// A call of one of the client's tools.
    Call(Call),
    /// The answer to a call.
    Result(ToolResult),
    /// A model's reasoning.
    Reasoning(Reasoning),
    /// Anything else: a document, a server's own tool, a block of a kind that we do not know.
    Opaque(Opaque),
}

/// A block of text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Text {
    /// The block, verbatim.
    pub text: String,
    /// The byte ranges that the host put there rather than the user, ascending and apart.
    pub injected: Vec<Range<usize>>,
    /// Those of them that hold what a tool gave: an observation, retrieved documents, a file.
    pub fetched: Vec<Range<usize>>,
}

impl Text {
    /// A block with nothing injected.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), injected: Vec::new(), fetched: Vec::new() }
    }

    /// The parts that are not blank, in order, each with whether the host injected it.
    pub fn parts(&self) -> impl Iterator<Item = (&str, bool)> {
        self.origins().map(|(part, origin)| (part, origin != Origin::User))
    }

    /// The same parts, each with whose words it is if the block stands in the user's role.
    pub fn origins(&self) -> impl Iterator<Item = (&str, Origin)> {
        let end = self.text.len()..self.text.len();
        let mut from = 0;
        let spans = self.injected.iter().cloned().chain([end]).flat_map(move |range| {
            let before = std::mem::replace(&mut from, range.end)..range.start;
            let origin = if self.is_fetched(&range) { Origin::Tool } else { Origin::Injected };
            [(before, Origin::User), (range, origin)]
        });
        spans
            .filter_map(|(range, origin)| Some((self.text.get(range)?.trim(), origin)))
            .filter(|(part, _)| !part.is_empty())
    }

    pub(crate) fn is_fetched(&self, range: &Range<usize>) -> bool {
        self.fetched.binary_search_by_key(&range.start, |fetched| fetched.start).is_ok()
    }
}

/// A picture. Its bytes stay in the message's raw JSON.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Image {
    /// Width and height in pixels, where the bytes tell.
    pub size: Option<(u32, u32)>,
    pub(crate) digest: [u8; 32],
}

impl Image {
    /// A picture known by its base64 payload, without a `data:` prefix, or else by its URL or file id.
    pub fn new(source: &str, size: Option<(u32, u32)>) -> Self {
        Self { size, digest: blake3::hash(source.as_bytes()).into() }
    }
}

/// A call of a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// Pairs the call with its result. Ids can repeat within a conversation. Gemini may give none, and then this is the
    /// tool's name.
    pub id: String,
    /// The tool.
    pub name: String,
    /// As the model wrote them: usually a JSON object, but free text for a custom tool.
    pub arguments: String,
    /// Whether the conversation may go on before its result comes.
    pub is_async: bool,
}

impl Call {
    /// A call.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), is_async: false }
    }

    /// Whether only its tool's name pairs it with its result.
    pub fn lacks_id(&self) -> bool {
        !self.id.is_empty() && self.id == self.name
    }

    /// The arguments as an object. Blank arguments are an empty one; anything else stands under `input`.
    pub fn arguments_object(&self) -> serde_json::Map<String, serde_json::Value> {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| {
            let input = (!self.arguments.trim().is_empty()).then(|| ("input".into(), self.arguments.as_str().into()));
            input.into_iter().collect()
        })
    }
}

/// How a call went, by the flag, status or exit code beside its result. The result's words do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(clippy::exhaustive_enums, reason = "there is no fourth answer")]
pub enum ToolOutcome {
    /// It is marked as a success.
    Worked,
    /// It is marked as an error, or as denied.
    Failed,
    /// Nothing marks it.
    #[default]
    Unknown,
}

impl ToolOutcome {
    /// From a flag that says whether the call failed, and that may be missing.
    pub fn of_error_flag(is_error: Option<bool>) -> Self {
        match is_error {
            Some(true) => Self::Failed,
            Some(false) => Self::Worked,
            None => Self::Unknown,
        }
    }
}

/// What a tool returned.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call that this answers. Gemini may give none, and then this is the tool's name.
    pub call_id: String,
    /// The tool, in a format whose results name it.
    pub tool: Option<String>,
    /// Its text blocks, joined by line breaks.
    pub text: String,
    /// Its pictures.
    pub images: Vec<Image>,
    /// How the call went.
    pub outcome: ToolOutcome,
    /// Whether the tool still runs, so that more results of the same call may follow.
    pub is_running: bool,
    /// Whether it is valid without a call, as a notice that a tool sends unasked is.
    pub stands_alone: bool,
    /// Whether the client has marked it as the short form of a result that it once sent whole.
    pub is_shortened: bool,
}

impl ToolResult {
    /// A result of plain text.
    pub fn new(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            call_id: call_id.into(),
            tool: None,
            text: text.into(),
            images: Vec::new(),
            outcome: ToolOutcome::Unknown,
            is_running: false,
            stands_alone: false,
            is_shortened: false,
        }
    }

    /// Whether it is marked as an error.
    pub fn is_error(&self) -> bool {
        self.outcome == ToolOutcome::Failed
    }

    /// Whether it can be the result of this call: by their ids, or by the tool's name where either lacks an id.
    pub fn answers(&self, call: &Call) -> bool {
        let names_its_tool = self.tool.as_ref() == Some(&call.name);
        self.call_id == call.id || (names_its_tool && (call.lacks_id() || self.call_id == call.name))
    }
}

/// A model's reasoning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reasoning {
    /// The readable part, which may be empty.
    pub text: String,
    /// Whether a signature binds it to everything before it, so that it goes when earlier history is edited.
    pub bound: bool,
}

impl Reasoning {
    /// Reasoning with this readable text.
    pub fn new(text: impl Into<String>, bound: bool) -> Self {
        Self { text: text.into(), bound }
    }
}

/// A block that is carried along unread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Opaque {
    /// The block's type on the wire.
    pub kind: String,
    /// What can be read in it. It is counted and searched, so it holds no base64.
    pub text: String,
    /// What the rest costs, such as a PDF's pages.
    pub extra_tokens: usize,
    /// Whether it shows that the provider ran a tool of its own, such as a web search.
    pub is_providers_tool: bool,
    pub(crate) digest: [u8; 32],
}

impl Opaque {
    /// A block known by `identity`, whose key order does not matter. Leave cache markers out of it.
    pub fn new(kind: impl Into<String>, text: impl Into<String>, identity: &serde_json::Value) -> Self {
        let mut hasher = blake3::Hasher::new();
        crate::fingerprint::hash_json(identity, &mut hasher);
        Self {
            kind: kind.into(),
            text: text.into(),
            extra_tokens: 0,
            is_providers_tool: false,
            digest: hasher.finalize().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_tell_typed_text_from_injected() {
        let mut text = Text::new("<a/> fix it <b/>");
        text.injected = vec![0..4, 12..16];
        assert_eq!(text.parts().collect::<Vec<_>>(), [("<a/>", true), ("fix it", false), ("<b/>", true)]);
    }

    #[test]
    fn free_text_arguments_become_an_object() {
        assert_eq!(Call::new("a", "patch", "*** Begin").arguments_object()["input"], "*** Begin");
        assert!(Call::new("a", "list", " ").arguments_object().is_empty());
    }
}
