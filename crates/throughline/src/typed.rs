//! From the caller's own types to a transcript, and back.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::{Error, ErrorKind, Format, Result, Transcript};
use throughline_formats::{read_list, read_request};

pub(crate) fn read(format: Format, history: &impl Serialize) -> Result<Transcript> {
    let json = serde_json::to_vec(history)
        .map_err(|cause| Error::new(ErrorKind::Input, "the history does not serialize to JSON").because(cause))?;
    if json.starts_with(b"[") { read_list(format, &json) } else { read_request(format, &json) }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let as_it_is = serde_json::from_str(json);
    // A checkpoint or a recalled passage can add a block to a message, while many types hold one text.
    let with_plain_texts = |_| {
        let mut value: Value = serde_json::from_str(json)?;
        join_texts(&mut value);
        serde_json::from_value(value)
    };
    // Serde's own words can quote the conversation, so they stand apart from ours.
    as_it_is.or_else(with_plain_texts).map_err(|cause| {
        let message = "the prepared messages do not fit the type that they came in; it must take any text in the \
                       user's role, and a system message only where the format has one in its list";
        Error::new(ErrorKind::Usage, message).because(cause)
    })
}

/// Makes a string of each message's content that is only blocks of text.
fn join_texts(list_or_request: &mut Value) {
    let lists: Vec<&mut Value> = match list_or_request {
        Value::Object(fields) => fields.values_mut().collect(),
        list => vec![list],
    };
    let messages = lists.into_iter().filter_map(Value::as_array_mut).flatten();
    for content in messages.filter_map(|message| message.get_mut("content")) {
        let Some(blocks) = content.as_array() else { continue };
        let texts: Option<Vec<&str>> = blocks.iter().map(|block| block["text"].as_str()).collect();
        if let Some(texts) = texts {
            *content = texts.join("\n\n").into();
        }
    }
}
