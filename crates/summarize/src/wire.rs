//! The bodies of requests and replies.

use serde_json::Value;
use throughline_core::Format;
use throughline_formats::{
    client::{Question, WireApi},
    reply,
};

use crate::{Prompt, client::Reply};

/// How a request limits its reply.
#[derive(Clone, Copy)]
pub(crate) struct Cap {
    pub tokens: usize,
    /// See [`Question::uses_newer_limit`].
    pub new_name: bool,
}

pub(crate) fn request(format: Format, model: Option<&str>, prompt: &Prompt, cap: Cap) -> Value {
    let Prompt { system, user, .. } = prompt;
    WireApi(format).question(&Question { model, system, user, max_tokens: cap.tokens, uses_newer_limit: cap.new_name })
}

/// `None` if the body is no reply of this format.
pub(crate) fn reply(format: Format, body: &Value, cap: Cap) -> Option<Reply> {
    let answer = WireApi(format).answer(body)?;
    let usage = reply::usage(format, body);
    let is_normal = matches!(
        answer.ending.as_deref(),
        None | Some("stop" | "STOP" | "eos" | "end_turn" | "stop_sequence" | "completed")
    );
    let is_full = usage.is_some_and(|usage| usage.output >= cap.tokens);
    Some(Reply { text: answer.text, usage, cut_off: !is_normal || (answer.ending_is_unsure && is_full) })
}

/// An error's code. Its message is left out, since it may quote the prompt or the key.
pub(crate) fn error_code(body: &Value) -> Option<&str> {
    let error = body.get("error").unwrap_or(body);
    let is_code = |code: &&str| code.len() <= 48 && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    ["code", "type", "status"].into_iter().filter_map(|key| error[key].as_str()).find(is_code)
}
