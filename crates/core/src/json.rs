//! Reading JSON that others wrote, and writing our own.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

/// Parses JSON. JavaScript and Python write half of a character where they cut a text, which reads as U+FFFD here.
pub fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&mend_surrogates(json)))
}

/// The JSON of a value. It panics if the value has none, as a map whose keys are not strings does.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our own types have string keys and serialize")
}

/// Puts `\ufffd` for each escape of a lone surrogate, which moves no other byte. Borrowed means that there was none.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(json);
    let mut paired = None;
    for at in memchr::memmem::find_iter(json.as_bytes(), "\\u") {
        let Some(first @ 0xD800..=0xDFFF) = unit(at) else { continue };
        if paired == Some(at) || json[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            continue;
        }
        if first < 0xDC00 && matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) {
            paired = Some(at + 6);
        } else {
            mended.to_mut().replace_range(at..at + 6, "\\ufffd");
        }
    }
    mended
}
