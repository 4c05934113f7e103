//! Pictures in each format's spelling.

use base64::{Engine, engine::general_purpose::STANDARD};
use throughline_core::{Format, Image};

use crate::json::Object;

/// How much base64 is decoded to find the size: a little at first, then enough to pass a photo's metadata.
const HEADER_CHARS: [usize; 2] = [1 << 10, 1 << 18];
const MEDIA_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Where a picture's bytes are.
pub(crate) enum Picture {
    Inline { media_type: String, base64: String },
    Url(String),
    File(String),
}

impl Picture {
    /// The picture in a block of any format.
    pub fn of(block: &Object<'_>) -> Option<Self> {
        match &*block.kind() {
            "image" => {
                let source = block.object("source");
                let inline = |base64| Self::Inline { media_type: source.word("media_type").into(), base64 };
                source.name("data").map(inline).or_else(|| Self::located(&source, "url"))
            }
            "image_url" | "input_image" | "computer_screenshot" => {
                Self::located(block, "image_url").or_else(|| Self::located(&block.object("image_url"), "url"))
            }
            _ => None,
        }
    }

    fn located(fields: &Object<'_>, url_key: &str) -> Option<Self> {
        let Some(url) = fields.text(url_key) else { return fields.name("file_id").map(Self::File) };
        Some(match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((media_type, base64)) => Self::Inline { media_type: media_type.into(), base64: base64.into() },
            None => Self::Url(url.into()),
        })
    }

    pub fn item(&self) -> Image {
        match self {
            Self::Inline { base64, .. } => {
                Image::new(base64, HEADER_CHARS.iter().find_map(|&chars| size(base64, chars)))
            }
            Self::Url(name) | Self::File(name) => Image::new(name, None),
        }
    }

    /// Whether a scrubber wrote over its bytes.
    pub fn is_damaged(&self) -> bool {
        matches!(self, Self::Inline { base64, .. } if base64.contains(crate::SCRUBBED))
    }

    /// The block for `format`, unless another provider could not load the picture.
    pub fn block(&self, format: Format) -> Option<Object<'static>> {
        let (url, source) = match self {
            Self::Inline { media_type, base64 } if MEDIA_TYPES.contains(&&**media_type) && !self.is_damaged() => (
                format!("data:{media_type};base64,{base64}"),
                Object::of_kind("base64").with_text("media_type", media_type).with_text("data", base64),
            ),
            Self::Url(url) if url.starts_with("http") => (url.clone(), Object::of_kind("url").with_text("url", url)),
            _ => return None,
        };
        Some(match format {
            Format::Anthropic => Object::of_kind("image").with("source", source.json()),
            Format::Responses => {
                Object::of_kind("input_image").with_text("image_url", &url).with_text("detail", "auto")
            }
            _ => Object::of_kind("image_url").with("image_url", Object::default().with_text("url", &url).json()),
        })
    }
}

fn size(base64: &str, chars: usize) -> Option<(u32, u32)> {
    let header = STANDARD.decode(&base64.as_bytes()[..base64.len().min(chars) / 4 * 4]).ok()?;
    let size = imagesize::blob_size(&header).ok()?;
    Some((size.width.try_into().ok()?, size.height.try_into().ok()?))
}
