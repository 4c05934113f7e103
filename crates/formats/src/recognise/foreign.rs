//! The formats of other tools, which are not read, so that a refusal can name them.

use serde_json::value::RawValue;
use throughline_core::{Error, ErrorKind, Item, Message, Result};

use super::cline;
use crate::{
    input::skip_space,
    json::{self, Object},
    wire,
};

const SAVE_AS_CHAT: &str = "save the conversation as a list of Chat Completions messages";
const USE_THE_PROXY: &str = "point the agent at `throughline proxy`, or save its messages as a Chat Completions list";
const BEDROCK: &str = "a conversation of Bedrock's Converse API";
const BEDROCK_REMEDY: &str = "save it as Anthropic Messages or Chat Completions, which Bedrock also takes";

/// A file shows what it is within this many records.
const RECORDS_LOOKED_AT: usize = 200;

struct Foreign {
    name: &'static str,
    remedy: &'static str,
    /// Whether a record or message is one of this format's.
    claims: fn(&Object<'_>) -> bool,
}

const KNOWN: &[Foreign] = &[
    Foreign { name: BEDROCK, remedy: BEDROCK_REMEDY, claims: |it| it.objects("content").iter().any(is_bedrock_block) },
    Foreign {
        name: "an OpenHands log",
        remedy: USE_THE_PROXY,
        claims: |it| it.has("source") && has_any(it, &["action", "observation", "llm_message"]),
    },
    Foreign {
        name: "a Cursor transcript",
        remedy: "move each record's `message.content` up to `content`, which makes it a list of messages",
        claims: |it| it.has("role") && !it.has("content") && it.object("message").has("content"),
    },
    Foreign {
        name: "Cline's record of its user interface",
        remedy: "use the task's api_conversation_history.json",
        claims: |it| it.has("ts") && has_any(it, &["say", "ask"]),
    },
    Foreign {
        name: "a Qwen Code log",
        remedy: USE_THE_PROXY,
        claims: |it| has_all(it, &["uuid", "sessionId"]) && it.object("message").has("parts"),
    },
    Foreign {
        name: "a GitHub Copilot CLI log",
        remedy: SAVE_AS_CHAT,
        claims: |it| it.has("data") && matches!(&*it.kind(), "user.message" | "assistant.message"),
    },
    Foreign {
        name: "a Goose session",
        remedy: USE_THE_PROXY,
        claims: |it| it.objects("content").iter().any(|block| matches!(&*block.kind(), "toolRequest" | "toolResponse")),
    },
    Foreign {
        name: "a list of pydantic-ai's messages",
        remedy: USE_THE_PROXY,
        claims: |it| it.objects("parts").iter().any(|part| part.has("part_kind")),
    },
    Foreign {
        name: "a list of LlamaIndex's messages",
        remedy: USE_THE_PROXY,
        claims: |it| it.objects("blocks").iter().any(|block| block.has("block_type")),
    },
    Foreign {
        name: "a list of AutoGen's messages",
        remedy: USE_THE_PROXY,
        claims: |it| has_all(it, &["source", "content"]) && it.kind().ends_with("Message"),
    },
    Foreign {
        name: "a session of Google's Agent Development Kit",
        remedy: "save the `content` of each event as a list, which is Gemini's format",
        claims: |it| it.has("author") && it.object("content").has("parts"),
    },
    Foreign { name: "a ChatGPT export", remedy: SAVE_AS_CHAT, claims: |it| has_all(it, &["mapping", "title"]) },
    Foreign { name: "a Claude.ai export", remedy: SAVE_AS_CHAT, claims: |it| has_all(it, &["chat_messages", "uuid"]) },
    Foreign {
        name: "a ShareGPT conversation",
        remedy: SAVE_AS_CHAT,
        claims: |it| it.has("value") && matches!(&*it.word("from"), "human" | "gpt"),
    },
];

fn has_any(record: &Object<'_>, keys: &[&str]) -> bool {
    keys.iter().any(|key| record.has(key))
}

fn has_all(record: &Object<'_>, keys: &[&str]) -> bool {
    keys.iter().all(|key| record.has(key))
}

fn is_bedrock_block(block: &Object<'_>) -> bool {
    !block.has("type") && has_any(block, &["toolUse", "toolResult", "reasoningContent", "cachePoint"])
}

fn refusal(name: &str, remedy: &str) -> Error {
    Error::new(ErrorKind::Input, format!("this is {name}, which is not read; {remedy}"))
}

/// For a file that could not be read: the error that names its format, if we know that.
pub(crate) fn named(text: &str) -> Option<Error> {
    let text = skip_space(text);
    if text.starts_with("# aider chat started") {
        return Some(refusal("an Aider chat history", USE_THE_PROXY));
    }
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().map_while(Result::ok);
    let mut records = values.take(RECORDS_LOOKED_AT).flat_map(|value| records_in(value.get()));
    let foreign = records.find_map(|record| KNOWN.iter().find(|foreign| (foreign.claims)(&record)))?;
    Some(refusal(foreign.name, foreign.remedy))
}

/// The first objects of a list, or an object and the first objects of the lists in it.
fn records_in(json: &str) -> Vec<Object<'_>> {
    let first_of = |list| json::objects(list).unwrap_or_default().into_iter().take(RECORDS_LOOKED_AT);
    let Some(object) = Object::parse(json) else { return first_of(json).collect() };
    let lists = object.fields().filter_map(|(key, _)| object.source(key));
    let listed: Vec<_> = lists.flat_map(first_of).collect();
    [vec![object], listed].concat()
}

/// Refuses the formats whose messages pass for a provider's, but would be misunderstood.
pub(crate) fn refuse_lookalikes<'a>(messages: impl Iterator<Item = &'a Message>) -> Result<()> {
    let messages: Vec<_> = messages.collect();
    if is_bedrock(&messages) {
        return Err(refusal(BEDROCK, BEDROCK_REMEDY));
    }
    if messages.windows(2).any(|pair| cline::has_output_as_text(pair[0], pair[1])) {
        let name =
            "a task of Cline, Roo Code or Kilo Code with tools' output as the user's text, as where calls are XML";
        return Err(refusal(
            name,
            "turn on native tool calls there, and use the api_conversation_history.json of a new task",
        ));
    }
    Ok(())
}

/// Its blocks have no `type`.
fn is_bedrock(messages: &[&Message]) -> bool {
    let is_untyped = |item: &Item| matches!(item, Item::Opaque(opaque) if opaque.kind == "block");
    let has_block = |claims: fn(&Object<'_>) -> bool| {
        let mut suspects = messages.iter().filter(|message| message.items().iter().any(is_untyped));
        suspects.any(|message| wire::fields(message).objects("content").iter().any(claims))
    };
    let is_all_untyped = messages.iter().flat_map(|message| message.items()).all(is_untyped);
    has_block(is_bedrock_block) || (is_all_untyped && has_block(|block| block.has("text")))
}
