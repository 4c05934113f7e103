use serde::Serialize;

use crate::{Format, Reference};

/// A picture or a document of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Attachment {
    /// The original that it is in, once that is archived.
    pub reference: Reference,
    /// Its file's name, where the message gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where its bytes are.
    #[serde(flatten)]
    pub content: AttachmentContent,
    /// About what it costs a model.
    #[serde(skip)]
    pub tokens: usize,
    /// The format of [`block`](Self::block).
    #[serde(skip)]
    pub format: Format,
    /// The JSON of a block of content that shows it to a model.
    #[serde(skip)]
    pub block: String,
}

/// Where the bytes of an [`Attachment`] are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum AttachmentContent {
    /// In the message: a PNG, JPEG, GIF, WebP or PDF.
    Bytes {
        /// Such as `image/png`.
        media_type: String,
        /// In base64.
        data: String,
    },
    /// A picture on the web.
    Url {
        /// Its address.
        url: String,
    },
    /// Only the API that it came from can open it, as with a file's id.
    InBlock {},
}

impl Attachment {
    /// An attachment without a name.
    pub fn new(content: AttachmentContent, tokens: usize, format: Format, block: String) -> Self {
        Self { reference: Reference(0), name: None, content, tokens, format, block }
    }

    /// Its name, or else what it is.
    pub fn title(&self) -> &str {
        match (&self.name, &self.content) {
            (Some(name), _) => name,
            (None, AttachmentContent::Bytes { media_type, .. }) => media_type,
            (None, AttachmentContent::Url { .. }) => "picture",
            (None, AttachmentContent::InBlock {}) => "file",
        }
    }
}
