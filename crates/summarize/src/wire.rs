//! The bodies of requests and replies.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_formats::reply;

use crate::{Prompt, client::Reply};

/// How a request limits its reply.
#[derive(Clone, Copy)]
pub(crate) struct Cap {
    pub tokens: usize,
    /// For Chat Completions: reasoning models refuse `max_tokens`, and Ollama reads nothing else.
    pub new_name: bool,
}

pub(crate) fn request(format: Format, model: Option<&str>, prompt: &Prompt, cap: Cap) -> Value {
    let (system, user) = (&prompt.system, json!({"role": "user", "content": prompt.user}));
    let mut body = match format {
        Format::Anthropic => json!({"max_tokens": cap.tokens, "system": system, "messages": [user]}),
        Format::Responses => {
            json!({"max_output_tokens": cap.tokens, "store": false, "instructions": system, "input": [user]})
        }
        _ => {
            let limit = if cap.new_name { "max_completion_tokens" } else { "max_tokens" };
            json!({limit: cap.tokens, "messages": [{"role": "system", "content": system}, user]})
        }
    };
    body["stream"] = false.into();
    if let Some(model) = model {
        body["model"] = model.into();
    }
    body
}

/// `None` if the body is no reply of this format.
pub(crate) fn reply(format: Format, body: &Value, cap: Cap) -> Option<Reply> {
    let (text, ending): (String, _) = match format {
        Format::Anthropic => (text(body.get("content")?), &body["stop_reason"]),
        Format::Responses => {
            let messages = body["output"].as_array()?.iter().filter(|item| item["type"] == "message");
            (messages.map(|message| text(&message["content"])).collect(), &body["status"])
        }
        _ => {
            let choice = body["choices"].get(0)?;
            (text(&choice["message"]["content"]), &choice["finish_reason"])
        }
    };
    let usage = reply::usage(format, body);
    let is_normal = matches!(ending.as_str(), None | Some("stop" | "eos" | "end_turn" | "stop_sequence" | "completed"));
    // llama.cpp calls a response completed even when the cap cut it.
    let is_unsure = format == Format::Responses || ending.is_null();
    let is_full = usage.is_some_and(|usage| usage.output >= cap.tokens);
    Some(Reply { text, usage, cut_off: !is_normal || (is_unsure && is_full) })
}

fn text(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten();
    let texts = blocks.filter(|block| block["type"] == "text" || block["type"] == "output_text");
    content.as_str().into_iter().chain(texts.filter_map(|block| block["text"].as_str())).collect()
}

/// An error's code. Its message is left out, since it may quote the prompt or the key.
pub(crate) fn error_code(body: &Value) -> Option<&str> {
    let error = body.get("error").unwrap_or(body);
    let is_code = |code: &&str| code.len() <= 48 && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    ["code", "type", "status"].into_iter().filter_map(|key| error[key].as_str()).find(is_code)
}
