//! JSON read one level at a time. Values that we do not touch stay text, so they come out as they came in.

mod object;
mod scan;

use std::borrow::Cow;

use serde_json::value::RawValue;

pub use self::{
    object::Object,
    scan::{compact, too_deep},
};
use crate::json::{parse, to_json};

/// Where a slice of `text` starts.
pub fn offset(text: &str, part: &str) -> usize {
    (part.as_ptr() as usize).saturating_sub(text.as_ptr() as usize).min(text.len())
}

/// The text of a JSON string. A lone surrogate reads as U+FFFD.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(inner.into());
    }
    parse(json).ok().map(Cow::Owned)
}

/// The objects in a list of nothing else.
pub fn objects(json: &str) -> Option<Vec<Object<'_>>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok())?
}

/// The JSON of each element of a list.
pub fn elements(json: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect())
}

/// The JSON of a string.
pub fn quote(text: &str) -> String {
    to_json(&text)
}

/// The JSON of a list, from that of its elements.
pub fn list<T: AsRef<str>>(elements: impl IntoIterator<Item = T>) -> String {
    let elements: Vec<_> = elements.into_iter().collect();
    let mut out = String::with_capacity(2 + elements.iter().map(|element| element.as_ref().len() + 1).sum::<usize>());
    out.push('[');
    for element in elements {
        out.extend([if out.len() > 1 { "," } else { "" }, element.as_ref()]);
    }
    out.push(']');
    out
}

/// The JSON of a list of objects.
pub fn list_of(objects: &[Object<'_>]) -> String {
    list(objects.iter().map(Object::json))
}
