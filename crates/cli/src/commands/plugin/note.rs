//! The question for a hand-over note, which a plugin puts to its agent's model.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use throughline_core::Codec;
use throughline_engine::{Address, Engine, HostContext, Settings};
use throughline_formats::{Formats, with_question};

/// How a plugin can ask.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Asking {
    /// Its host adds a prompt to the last request, and runs no tool.
    Prompt,
    /// It sends this, the last request, again.
    Request(Value),
}

#[derive(Serialize)]
pub struct Question {
    id: String,
    prompt: String,
    /// The plugin's request with the prompt at its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Value>,
}

impl Asking {
    /// `None` if one was asked since the last compaction, or if asking could have an effect.
    pub async fn question(
        &self,
        engine: &Engine,
        address: &Address,
        context: &HostContext,
        settings: &Settings,
    ) -> Result<Option<Question>> {
        let mut last_request = None;
        if let Self::Request(request) = self {
            let json = request.to_string();
            match throughline_formats::read(json.as_bytes()) {
                Ok(read) if Formats.room_for_aside(&read).is_some() => last_request = Some((read.format, json)),
                _ => return Ok(None),
            }
        }
        let Some(asked) = engine.ask_for_note(address, context, settings).await? else { return Ok(None) };
        let request = last_request.and_then(|(format, json)| with_question(format, &json, &asked.prompt));
        let request = request.as_deref().map(serde_json::from_str).transpose()?;
        Ok(Some(Question { id: asked.id, prompt: asked.prompt, request }))
    }
}
