use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI Chat Completions and its compatible servers.
    #[serde(rename = "openai-chat")]
    Chat,
    /// Anthropic Messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// OpenAI Responses.
    #[serde(rename = "responses")]
    Responses,
    /// Google's `generateContent`.
    #[serde(rename = "gemini")]
    Gemini,
}

impl Format {
    /// Every format.
    pub const ALL: &'static [Self] = &[Self::Chat, Self::Anthropic, Self::Responses, Self::Gemini];

    /// The name used on the command line and in the archive.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Anthropic => "anthropic",
            Self::Responses => "responses",
            Self::Gemini => "gemini",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown =
            || Error::usage(format!("unknown format {name:?}; use openai-chat, anthropic, responses or gemini"));
        Self::ALL.iter().copied().find(|format| format.name() == name).ok_or_else(unknown)
    }
}
