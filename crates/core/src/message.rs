use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::{
    Call, Format, Item, Reference, ToolOutcome, ToolResult, Usage,
    effects::{DirectiveKind, Effects},
    fingerprint::Fingerprint,
};

/// Who a message is from on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A `system` or `developer` message.
    System,
    /// A `user` message. In Anthropic's format it also carries tool results.
    User,
    /// The model: its text, reasoning and calls.
    Assistant,
    /// A message that is a tool's result and nothing else.
    Tool,
}

/// Whose words a message or passage holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// A person typed it.
    User,
    /// The host put it there: reminders, rule files, notices.
    Injected,
    /// The model said it.
    Assistant,
    /// The model called a tool with it.
    Call,
    /// A tool returned it.
    Tool,
}

impl Origin {
    /// Every origin.
    pub const ALL: &'static [Self] = &[Self::User, Self::Injected, Self::Assistant, Self::Call, Self::Tool];

    /// The name shown to models and kept in the archive.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Injected => "injected",
            Self::Assistant => "assistant",
            Self::Call => "call",
            Self::Tool => "tool",
        }
    }
}

/// What a host's log says about a message, beside the message itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provenance {
    /// The host's own id of the message, if it is unique and stable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_id: Option<String>,
    /// Whether the host wrote the whole message, whatever its role says.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub injected: bool,
    /// When it was written, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
    /// What the request that produced this reply measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// How the call of each of its results went, where the message itself has no place to say so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<ToolOutcome>,
    /// Fields of the host's record that have no place in the wire message, as a JSON object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra: Option<String>,
}

/// One element of a request's list: its exact JSON, and what a [`Codec`](crate::Codec) read in it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Message {
    body: Arc<Body>,
    provenance: Option<Arc<Provenance>>,
    effects: Option<Arc<Effects>>,
    sound: bool,
}

#[derive(Clone, Debug)]
struct Body {
    format: Format,
    raw: String,
    role: Role,
    items: Vec<Item>,
    fingerprints: OnceLock<Vec<Fingerprint>>,
}

static NO_PROVENANCE: Provenance =
    Provenance { host_id: None, injected: false, time: None, usage: None, outcomes: Vec::new(), extra: None };
static NO_EFFECTS: Effects = Effects {
    directives: Vec::new(),
    ties: Vec::new(),
    is_signal: false,
    is_client_summary: false,
    speaker: None,
    media: Vec::new(),
};

impl Message {
    /// A message whose JSON `raw` reads as `items`. Codecs call this.
    pub fn new(format: Format, raw: impl Into<String>, role: Role, items: Vec<Item>) -> Self {
        let body = Body { format, raw: raw.into(), role, items, fingerprints: OnceLock::new() };
        Self { body: Arc::new(body), provenance: None, effects: None, sound: false }
    }

    /// Notes that its codec found no fault within it, which spares reading its JSON again for each request.
    #[must_use]
    pub fn with_sound(mut self, sound: bool) -> Self {
        self.sound = sound;
        self
    }

    /// Whether its codec found no fault within it. Its place in a list can still be wrong.
    pub fn is_sound(&self) -> bool {
        self.sound
    }

    /// Notes what its codec found in it beside its items.
    #[must_use]
    pub fn with_effects(mut self, effects: Effects) -> Self {
        self.effects = (effects != NO_EFFECTS).then(|| Arc::new(effects));
        self
    }

    /// What it puts in force, and which exchanges of the provider's it is part of.
    pub fn effects(&self) -> &Effects {
        self.effects.as_deref().unwrap_or(&NO_EFFECTS)
    }

    /// Whether it is one of a request's instructions when nothing else stands before it.
    pub fn can_lead(&self) -> bool {
        let leads = |kind| matches!(kind, DirectiveKind::Setting | DirectiveKind::Unknown);
        let is_own_item = self.format() == Format::Responses && self.role() == Role::Assistant;
        self.role() == Role::System
            || (is_own_item && self.effects().directives.iter().any(|directive| leads(directive.kind)))
    }

    /// The same message with what its log says about it.
    #[must_use]
    pub fn with_provenance(mut self, provenance: Provenance) -> Self {
        // A message that was split or joined has other results than those that the log spoke of.
        if !provenance.outcomes.is_empty() && self.results().count() == provenance.outcomes.len() {
            let items = Arc::make_mut(&mut self.body).items.iter_mut();
            let results = items.filter_map(|item| if let Item::Result(result) = item { Some(result) } else { None });
            for (result, &outcome) in results.zip(&provenance.outcomes).filter(|(result, _)| !result.is_error()) {
                result.outcome = outcome;
            }
        }
        self.provenance = (provenance != NO_PROVENANCE).then(|| Arc::new(provenance));
        self
    }

    /// The format of [`raw`](Self::raw).
    pub fn format(&self) -> Format {
        self.body.format
    }

    /// The JSON, with every field and block that it came with.
    pub fn raw(&self) -> &str {
        &self.body.raw
    }

    /// About how many bytes of memory it holds: its JSON, as much again in text, and its parts.
    pub fn memory(&self) -> usize {
        const PER_MESSAGE: usize = 256;
        const PER_ITEM: usize = 384;
        2 * self.raw().len() + PER_MESSAGE + PER_ITEM * self.items().len()
    }

    /// Who it is from on the wire.
    pub fn role(&self) -> Role {
        self.body.role
    }

    /// The name of who speaks, where the message gives one.
    pub fn speaker(&self) -> Option<&str> {
        self.effects().speaker.as_deref()
    }

    /// Its parts, in order.
    pub fn items(&self) -> &[Item] {
        &self.body.items
    }

    /// What its log says about it.
    pub fn provenance(&self) -> &Provenance {
        self.provenance.as_deref().unwrap_or(&NO_PROVENANCE)
    }

    /// The identity of each item that has one. Reasoning and blank text have none.
    pub fn fingerprints(&self) -> &[Fingerprint] {
        let of_items = || self.items().iter().filter_map(|item| Fingerprint::of(self.role(), item)).collect();
        self.body.fingerprints.get_or_init(of_items)
    }

    /// Takes the fingerprints that were stored with this message, to spare hashing it again.
    pub fn recall_fingerprints(&self, stored: &[u8]) {
        if let Some(fingerprints) = Fingerprint::decode(stored) {
            self.body.fingerprints.get_or_init(|| fingerprints);
        }
    }

    /// The same message with no identity, so that a history forks nowhere for having or lacking it.
    #[must_use]
    pub fn without_identity(self) -> Self {
        self.body.fingerprints.get_or_init(Vec::new);
        self
    }

    /// Its calls.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.items().iter().filter_map(|item| if let Item::Call(call) = item { Some(call) } else { None })
    }

    /// Whether it shows that the provider ran a tool of its own. See [`Usage::ran_tools`].
    pub fn has_providers_tool(&self) -> bool {
        self.items().iter().any(|item| matches!(item, Item::Opaque(opaque) if opaque.is_providers_tool))
    }

    /// Its tool results.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.items().iter().filter_map(|item| if let Item::Result(result) = item { Some(result) } else { None })
    }

    /// Its text outside calls, results and reasoning, each part with whose words it is.
    pub fn texts(&self) -> impl Iterator<Item = (&str, Origin)> {
        let speaker = match self.role() {
            Role::Assistant => Origin::Assistant,
            Role::Tool => Origin::Tool,
            Role::User if !self.provenance().injected => Origin::User,
            Role::User | Role::System => Origin::Injected,
        };
        let blocks = self.items().iter().filter_map(|item| if let Item::Text(text) = item { Some(text) } else { None });
        let parts = blocks.flat_map(|text| text.origins());
        parts.map(move |(part, origin)| (part, if speaker == Origin::User { origin } else { speaker }))
    }

    /// The parts that a person typed.
    pub fn typed(&self) -> impl Iterator<Item = &str> {
        self.texts().filter(|(_, origin)| *origin == Origin::User).map(|(part, _)| part)
    }

    /// Whose message it is, on the whole. It is the user's as soon as they typed or attached any of it.
    pub fn origin(&self) -> Origin {
        let is_users = self.role() == Role::User && !self.provenance().injected && !self.effects().is_signal;
        let attached = || is_users && self.texts().next().is_none();
        match self.role() {
            Role::Assistant => Origin::Assistant,
            _ if self.typed().next().is_some() => Origin::User,
            _ if self.results().next().is_some() => Origin::Tool,
            Role::User if self.texts().any(|(_, origin)| origin == Origin::Tool) => Origin::Tool,
            _ if attached() => Origin::User,
            _ => Origin::Injected,
        }
    }
}

/// Messages are equal when their JSON is, byte for byte.
impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.body, &other.body) || (self.format() == other.format() && self.raw() == other.raw())
    }
}

/// An archived message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Original {
    /// What `history_read` takes.
    pub reference: Reference,
    /// The message as it came.
    pub message: Message,
    /// Its size, by [`TokenCounter::message`](crate::TokenCounter::message).
    pub tokens: usize,
}

impl Original {
    /// An archived message of this size.
    pub fn new(reference: Reference, message: Message, tokens: usize) -> Self {
        Self { reference, message, tokens }
    }
}

impl AsRef<Message> for Message {
    fn as_ref(&self) -> &Message {
        self
    }
}

impl AsRef<Message> for Original {
    fn as_ref(&self) -> &Message {
        &self.message
    }
}
