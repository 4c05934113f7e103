//! In JSON, `M\u00fcller` is a name and `\nTotal` starts a line. A search must find both as they read.

use serde::de::IgnoredAny;

/// JSON inside a string of JSON is decoded too, down to this depth.
const MAX_DEPTH: usize = 3;

/// The text with each string of the JSON in it decoded. `None` unless it has an escape, and is JSON from the start of a
/// line to its end, as a tool's output is below the host's header.
pub(super) fn decoded(text: &str) -> Option<String> {
    decoded_to(text, MAX_DEPTH)
}

fn decoded_to(text: &str, depth: usize) -> Option<String> {
    if depth == 0 || !text.contains('\\') {
        return None;
    }
    let is_header = |line: &&str| !line.trim_start().starts_with(['{', '[', '"']);
    let header: usize = text.split_inclusive('\n').take_while(is_header).map(str::len).sum();
    let (header, mut rest) = text.split_at(header);
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
    if rest.is_empty() || !values.all(|value| value.is_ok()) {
        return None;
    }

    let mut plain = header.to_owned();
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let string = strings.next()?.ok()?;
        let string = decoded_to(&string, depth - 1).unwrap_or(string);
        plain.extend([&rest[..=start], &string, "\""]);
        rest = &rest[start + strings.byte_offset()..];
    }
    Some(plain + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_decoded_at_any_depth_and_numbers_stay_as_written() {
        let text = concat!("Output:\n", r#"{"sum": 10.50, "text": "{\"to\": \"J\\u00f6rg\"}", "note": "a\nb"}"#);
        let plain = "Output:\n{\"sum\": 10.50, \"text\": \"{\"to\": \"Jörg\"}\", \"note\": \"a\nb\"}";
        assert_eq!(decoded(text).as_deref(), Some(plain));
    }

    #[test]
    fn source_code_keeps_its_escapes() {
        assert_eq!(decoded("{\n    print(\"a\\n\");\n}"), None);
    }
}
