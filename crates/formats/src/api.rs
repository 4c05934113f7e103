//! What each API must say about itself. All that is peculiar to one stands in its own folder, and the rest of this crate
//! asks through these traits. To add an API, add a folder that implements them, and list it in [`ALL`].

use std::borrow::Cow;

use serde_json::Value;
use throughline_core::{Call, Entry, Format, Item, Message, Opaque, Repair, Role, Transcript, Usage, effects::TiePart};

use crate::{
    adapt::{Adapter, Piece},
    anthropic::Anthropic,
    chat::Chat,
    check::Checker,
    client::{Answer, Endpoint, Question, Route, ToolAnswer, ToolDefinition},
    gemini::Gemini,
    json::{self, Object},
    request::field_instruction,
    responses::Responses,
    stream::Dialect,
    wire::{Layout, Part, Pdf, Picture, types::Types},
};

/// In the order in which they may claim a list. Chat is last, since plain dialogue is valid in several.
pub(crate) const ALL: &[&dyn Api] = &[&Gemini, &Anthropic, &Responses, &Chat];

pub(crate) fn of(format: Format) -> &'static dyn Api {
    let api = ALL.iter().find(|api| api.format() == format);
    *api.expect("every format has an API, as a test shows")
}

pub(crate) trait Api: Messages + Requests + Validity + Replies + Sync {
    fn format(&self) -> Format;

    /// Every type of item and block in its SDK.
    fn types(&self) -> Types;

    /// Whether a message has a field that only this API has.
    fn claims_message(&self, message: &Object<'_>) -> bool;

    /// The same for a block of content.
    fn claims_block(&self, block: &Object<'_>) -> bool;

    /// The same for a request, where none of its `messages` tells.
    fn claims_request(&self, request: &Object<'_>, messages: &[&str]) -> bool;
}

/// A call, where its API wants it.
pub(crate) enum WrittenCall {
    InReply(Part<'static>),
    AsMessage(Object<'static>),
}

/// Reading and writing single messages.
pub(crate) trait Messages {
    /// A message's role and its parts, or what is wrong with it.
    fn open<'a>(&self, fields: &Object<'a>) -> Result<(Role, Vec<Part<'a>>), &'static str>;

    fn item(&self, layout: &Layout<'_>, part: &Part<'_>) -> Item;

    /// Writes parts back into the message that they came from.
    fn close<'a>(&self, fields: &mut Object<'a>, role: Role, parts: Vec<Part<'a>>);

    /// Whether a block of this type may stand in this role. `None` if the API has no rule on that type.
    fn takes_block(&self, kind: &str, role: Role) -> Option<bool>;

    /// Whether a block is a result, in an API that has those among a message's blocks.
    fn is_result(&self, _block: &Object<'_>) -> bool {
        false
    }

    /// The exchange of the provider's own that an item is part of.
    fn tie(&self, _item: &Opaque, _json: &Object<'_>) -> Option<(String, TiePart)> {
        None
    }

    fn picture_in(&self, block: &Object<'_>) -> Option<Picture>;

    fn pdf_in(&self, block: &Object<'_>) -> Option<Pdf>;

    fn text_kind(&self, role: Role) -> &'static str;

    /// A new message. `role` is the name on the wire.
    fn message(&self, role: &str, parts: &[Part<'_>]) -> Object<'static>;

    /// A new message of ours in the user's role.
    fn user_message(&self, text: Object<'_>) -> Object<'static> {
        self.message("user", &[Part::Block(text)])
    }

    fn picture(&self, picture: &Picture) -> Option<Object<'static>>;

    fn pdf(&self, pdf: &Pdf) -> Object<'static>;

    /// `arguments` is the JSON of an object.
    fn call(&self, call: &Call, arguments: &str) -> WrittenCall;

    /// A new message that is one result, with the JSON of its content.
    fn result(&self, call_id: &str, content: String, is_error: bool) -> Object<'static>;

    /// The field that holds a result's content.
    fn output_key(&self) -> &'static str;

    /// The JSON of a result's content: a string, or a list of blocks.
    fn result_content<'a>(&self, result: &'a Object<'_>) -> Option<Cow<'a, str>> {
        result.get(self.output_key()).map(Cow::Borrowed)
    }

    fn set_result_content(&self, result: &mut Object<'_>, content: String) {
        result.set(self.output_key(), content);
    }

    /// Whether what stands around a result's content is as the API wants it. Setting the content makes it so.
    fn has_sound_result(&self, _result: &Object<'_>) -> bool {
        true
    }

    /// Whether this result takes any text as its content.
    fn holds_text(&self, _result: &Object<'_>) -> bool {
        true
    }

    /// Gives the call or result at `at` another id.
    fn set_call_id(&self, layout: &mut Layout<'_>, at: usize, id: &str);

    /// `part` is a call within the message `fields`.
    fn set_call_name<'a>(&self, part: &mut Part<'a>, fields: &mut Object<'a>, name: &str);

    /// Rewrites a call's arguments if they are not what the API takes, and says whether it did.
    fn mend_arguments<'a>(&self, part: &mut Part<'a>, fields: &mut Object<'a>, call: &Call) -> bool;
}

/// A list on its way into a request.
pub(crate) struct Outgoing<'a> {
    /// The request that it stands for, in any format.
    pub source: &'a Transcript,
    /// Whether a format was asked for, so that the list goes out bare.
    pub is_converted: bool,
    /// What stands around the list.
    pub envelope: Option<Object<'a>>,
    pub instructions: Vec<Message>,
    pub messages: Vec<Message>,
}

/// What stands around the list.
pub(crate) trait Requests {
    fn endpoint(&self) -> Endpoint;

    /// What a request's address says, if it is one of this API.
    fn route(&self, path: &str, _query: &str) -> Option<Route> {
        // It goes by the end, since many providers put a prefix before it.
        path.ends_with(self.endpoint().path).then(Route::default)
    }

    fn list_key(&self) -> &'static str;

    /// The JSON of the instructions that stand outside the list.
    fn instructions<'a>(&self, request: &'a Object<'_>) -> Option<&'a str>;

    /// Those instructions as a message.
    fn instruction_message(&self, field: &str) -> Object<'static> {
        Object::default().with_text("role", "system").with("content", field.to_owned())
    }

    /// The messages of a request that validly has no list.
    fn without_list(&self, _request: &Object<'_>) -> Option<Vec<Message>> {
        None
    }

    /// How many of these messages are the provider's own compaction, with what must stay before it.
    fn opening_compaction(&self, _messages: &[Message]) -> usize {
        0
    }

    /// Whether the provider holds the earlier history.
    fn is_held_by_provider(&self, _request: &Object<'_>) -> bool {
        false
    }

    /// Whether a token ties the request to an earlier one, whose reply it resumes.
    fn resumes(&self, _request: &Object<'_>) -> bool {
        false
    }

    /// What the user should know about a request as it was read.
    fn note(&self, _request: &Object<'_>, _messages: &[Message]) -> Option<&'static str> {
        None
    }

    /// Puts instructions where they belong, and keeps cache markers in force.
    fn finish(&self, outgoing: &mut Outgoing<'_>);

    /// What [`finish`](Self::finish) will have to repair in these entries for the sake of this request.
    fn repairs_for(&self, _request: &Object<'_>, _entries: &[Entry]) -> Vec<Repair> {
        Vec::new()
    }

    fn tool(&self, tool: &ToolDefinition<'_>) -> Value;

    /// Whether tools can be added to this request, and its reply be continued with their results.
    fn takes_our_tools(&self, request: &Object<'_>) -> bool;

    /// How many tools a request has.
    fn tool_count(&self, request: &Object<'_>) -> usize {
        request.objects("tools").len()
    }

    /// The most tools in a request, for each server of this API that is known to have a limit.
    fn tool_limits(&self) -> &'static [usize] {
        &[128]
    }

    /// Puts tools after the request's own. Each is the JSON of a [`tool`](Self::tool).
    fn add_tools(&self, request: &mut Object<'_>, added: &[String]) {
        let own = request.get("tools").and_then(|tools| json::elements(tools).ok()).unwrap_or_default();
        let tools = json::list(own.into_iter().chain(added.iter().map(String::as_str)));
        request.set("tools", tools);
    }

    /// Makes a request allow no call.
    fn forbid_calls(&self, request: &mut Object<'_>);

    /// The messages that answer a reply's calls.
    fn tool_answers(&self, answers: &[ToolAnswer]) -> Vec<Value>;

    /// The body of a request that asks one question.
    fn question(&self, question: &Question<'_>) -> Value;
}

/// Among which calls an id must be unique.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IdScope {
    List,
    Message,
    /// Those that wait for their results at the same time.
    Waiting,
}

/// What an API demands of a list, as far as the shared repairs and checks can see to it.
pub(crate) struct Rules {
    /// Whether several messages in a row can be one reply.
    pub reply_spans_messages: bool,
    /// Whether a reply that calls a tool must be one message all the same.
    pub calling_reply_is_one_message: bool,
    /// Whether all results of a reply stand in one message, before anything else in it.
    pub results_share_message: bool,
    /// Whether a result finds its call by id alone, so that messages are never joined, and a host's turn may stand
    /// between the two.
    pub pairs_by_id: bool,
    /// Whether a result names its tool, so that it and its call need no id.
    pub pairs_by_name: bool,
    pub id_scope: IdScope,
    /// Whether ids are limited to letters, digits, `_` and `-`.
    pub has_plain_ids: bool,
    /// For a call from another format. The API's own are taken as they are.
    pub longest_id: usize,
    pub starts_with_user: bool,
    /// Whether a reply that starts with the provider's own compaction may come first all the same.
    pub may_start_with_compaction: bool,
    /// Whether another format's late system turn keeps its role, `developer` included.
    pub keeps_system_turns: bool,
    /// Whether `content` may be a blank string, beside calls or reasoning.
    pub takes_blank_string: bool,
    /// Whether a reply's text may be white space alone, as a piece of a stream can be.
    pub takes_white_space: bool,
    pub takes_blank_in_result: bool,
    pub takes_result_without_content: bool,
    pub takes_pictures_in_result: bool,
}

/// What makes a list valid. Repairs and checks share no logic, so that one can catch the other's mistakes.
pub(crate) trait Validity {
    fn rules(&self) -> &'static Rules;

    /// Runs before all other repairs.
    fn repair_first(&self, _adapter: &Adapter, _pieces: &mut [Piece]) {}

    /// Makes a result suit its call.
    fn repair_pair(&self, _adapter: &mut Adapter, _pieces: &mut [Piece], _call: usize, _result: usize) {}

    /// Removes reasoning that can no longer be sent, and mends the provider's own blocks. It runs until it repairs
    /// nothing.
    fn repair_last(&self, adapter: &mut Adapter, pieces: Vec<Piece>) -> Vec<Piece>;

    /// Whether a system turn may stand between these messages, which are the nearest ones in other roles.
    fn allows_system_turn(&self, turn: &Message, before: Option<&Message>, after: Option<&Message>) -> bool;

    /// Reports the faults that only this API has.
    fn check(&self, checker: &mut Checker<'_>);

    /// Reports a result that does not suit its call.
    fn check_pair(&self, _checker: &mut Checker<'_>, _at: usize, _call: &Message, _result: &Message) {}

    /// For the checks: whether the arguments of the call `part` in the message `fields` are what the API takes.
    fn has_sound_arguments(&self, part: &Part<'_>, fields: &Object<'_>) -> bool;

    /// Whether the API has anything to answer in a request without messages.
    fn answers_instructions_alone(&self) -> bool {
        false
    }
}

/// Where a reply says what it cost.
#[derive(Clone, Copy)]
pub(crate) struct UsageKeys {
    /// The names that the object with the counts can have.
    pub counts: &'static [&'static str],
    /// The counts of tokens that were written.
    pub output: &'static [&'static str],
    pub total: &'static str,
}

impl UsageKeys {
    pub const fn with_output(output: &'static [&'static str]) -> Self {
        Self { counts: &["usage"], output, total: "total_tokens" }
    }
}

/// What comes back.
pub(crate) trait Replies {
    /// From the `usage` of a reply.
    fn usage(&self, counts: &Value) -> Usage;

    fn usage_keys(&self) -> UsageKeys;

    /// Why the model stopped.
    fn ending<'a>(&self, reply: &'a Value) -> &'a Value;

    /// `None` if the body is no reply of this API.
    fn answer(&self, reply: &Value) -> Option<Answer>;

    /// A reply as the next request would hold it.
    fn history_of(&self, reply: &Value) -> Vec<Value>;

    /// Puts into the last round's reply what all `rounds` said, but for the calls of our tools.
    fn merge(&self, last: &mut Value, rounds: &[Value]);

    /// Takes our tools out of a reply that repeats the request's, and says whether they were there.
    fn hide_our_tools(&self, _reply: &mut Value) -> bool {
        false
    }

    /// For one streamed turn.
    fn stream(&self) -> Box<dyn Dialect>;
}

/// A message's role from its `role` field, if that is one which every API has.
pub(crate) fn common_role(fields: &Object<'_>) -> Result<Role, &'static str> {
    match &*fields.word("role") {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        _ => Err("a message needs a `role` of system, developer, user or assistant"),
    }
}

impl Outgoing<'_> {
    /// Whether the first instruction came from a field of the envelope, where it still stands.
    pub fn has_instructions_in_field(&self, format: Format) -> bool {
        self.envelope.as_ref().is_some_and(|envelope| field_instruction(format, envelope).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_has_its_own_api() {
        assert_eq!(ALL.len(), Format::ALL.len());
        assert!(Format::ALL.iter().all(|format| of(*format).format() == *format));
    }
}
