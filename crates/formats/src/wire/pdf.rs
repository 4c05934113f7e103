//! An attached PDF in each format's spelling.

use throughline_core::Format;

use crate::json::Object;

const MEDIA_TYPE: &str = "application/pdf";
const DATA_URL: &str = "data:application/pdf;base64,";
/// OpenAI needs a name, and Anthropic has none to give unless the document has a title.
const UNNAMED: &str = "document.pdf";

/// A PDF whose bytes are in the message. One that a provider holds cannot go to another.
pub(crate) struct Pdf {
    name: Option<String>,
    pub base64: String,
}

impl Pdf {
    pub fn of(block: &Object<'_>) -> Option<Self> {
        let of_file = |file: &Object<'_>| {
            let base64 = file.text("file_data")?.strip_prefix(DATA_URL)?.to_owned();
            Some(Self { name: file.name("filename"), base64 })
        };
        match &*block.kind() {
            "document" => {
                let source = block.object("source");
                let base64 = source.name("data").filter(|_| source.word("media_type") == MEDIA_TYPE)?;
                Some(Self { name: block.name("title"), base64 })
            }
            "file" => of_file(&block.object("file")),
            "input_file" => of_file(block),
            _ => None,
        }
    }

    /// The block for `format`, unless a scrubber wrote over the bytes.
    pub fn block(&self, format: Format) -> Option<Object<'static>> {
        let name = self.name.as_deref().unwrap_or(UNNAMED);
        let file = |fields: Object<'static>| {
            fields.with_text("filename", name).with_text("file_data", &format!("{DATA_URL}{}", self.base64))
        };
        (!self.base64.contains(crate::SCRUBBED)).then(|| match format {
            Format::Anthropic => {
                let source = Object::of_kind("base64").with_text("media_type", MEDIA_TYPE);
                let source = source.with_text("data", &self.base64).json();
                Object::of_kind("document").with("source", source).with_text("title", name)
            }
            Format::Responses => file(Object::of_kind("input_file")),
            _ => Object::of_kind("file").with("file", file(Object::default()).json()),
        })
    }
}
