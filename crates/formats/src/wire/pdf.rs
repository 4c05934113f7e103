//! An attached PDF.

use base64::{Engine, engine::general_purpose::STANDARD};
use memchr::memmem;
use throughline_core::Format;

use crate::{api, json::Object};

const DATA_URL: &str = "data:application/pdf;base64,";
/// OpenAI needs a name, and Anthropic has none to give unless the document has a title.
const UNNAMED: &str = "document.pdf";

/// A PDF whose bytes are in the message. One that a provider holds cannot go to another.
pub(crate) struct Pdf {
    pub name: Option<String>,
    pub base64: String,
}

impl Pdf {
    pub const MEDIA_TYPE: &str = "application/pdf";

    /// The PDF in a block of any format.
    pub fn of(block: &Object<'_>) -> Option<Self> {
        api::ALL.iter().find_map(|api| api.pdf_in(block))
    }

    /// The block for `format`, unless a scrubber wrote over the bytes.
    pub fn block(&self, format: Format) -> Option<Object<'static>> {
        (!self.base64.contains(throughline_hosts::log::SCRUBBED)).then(|| api::of(format).pdf(self))
    }

    /// Its pages, as far as they show. A PDF that compresses its list of objects counts as one.
    pub fn pages(&self) -> usize {
        let bytes = STANDARD.decode(&self.base64).unwrap_or_default();
        let is_page = |at: &usize| {
            let rest = bytes[at + b"/Type".len()..].trim_ascii_start().strip_prefix(b"/Page");
            // `/Pages` is the list of them.
            rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
        };
        memmem::find_iter(&bytes, b"/Type").filter(is_page).count().max(1)
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(UNNAMED)
    }

    /// From the fields of a file in both of OpenAI's APIs.
    pub fn of_file(file: &Object<'_>) -> Option<Self> {
        let base64 = file.text("file_data")?.strip_prefix(DATA_URL)?.to_owned();
        Some(Self { name: file.name("filename"), base64 })
    }

    /// `file` with those fields.
    pub fn added_to(&self, file: Object<'static>) -> Object<'static> {
        file.with_text("filename", self.name()).with_text("file_data", &format!("{DATA_URL}{}", self.base64))
    }
}
