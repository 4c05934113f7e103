//! Pictures.

use base64::{Engine, engine::general_purpose::STANDARD};
use throughline_core::{Format, Image};

use crate::{api, json::Object};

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
        api::ALL.iter().find_map(|api| api.picture_in(block))
    }

    /// From an address under `url_key`, or else a file's id.
    pub fn located(fields: &Object<'_>, url_key: &str) -> Option<Self> {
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
        matches!(self, Self::Inline { base64, .. } if base64.contains(throughline_hosts::log::SCRUBBED))
    }

    /// The block for `format`, unless another provider could not load the picture.
    pub fn block(&self, format: Format) -> Option<Object<'static>> {
        let is_portable = match self {
            Self::Inline { media_type, .. } => MEDIA_TYPES.contains(&&**media_type) && !self.is_damaged(),
            Self::Url(url) => url.starts_with("http"),
            Self::File(_) => false,
        };
        is_portable.then(|| api::of(format).picture(self)).flatten()
    }

    /// Its address, which holds the bytes if it has no other.
    pub fn url(&self) -> Option<String> {
        match self {
            Self::Inline { media_type, base64 } => Some(format!("data:{media_type};base64,{base64}")),
            Self::Url(url) => Some(url.clone()),
            Self::File(_) => None,
        }
    }
}

fn size(base64: &str, chars: usize) -> Option<(u32, u32)> {
    let header = STANDARD.decode(&base64.as_bytes()[..base64.len().min(chars) / 4 * 4]).ok()?;
    let size = imagesize::blob_size(&header).ok()?;
    Some((size.width.try_into().ok()?, size.height.try_into().ok()?))
}
