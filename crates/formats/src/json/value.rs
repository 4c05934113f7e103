//! Changes to JSON that an upstream wrote. Unlike indexing, none panics on an unexpected shape.

use serde_json::Value;

/// Strings that a stream repeats, where it continues all others.
const REPEATED: &[&str] = &["role", "id", "type", "format"];

pub(crate) fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(key.to_owned(), value.into());
    }
}

/// Changes a value that is there.
pub(crate) fn replace(root: &mut Value, pointer: &str, value: impl Into<Value>) {
    if let Some(place) = root.pointer_mut(pointer) {
        *place = value.into();
    }
}

pub(crate) fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether it holds anything but nulls and empty things.
pub(crate) fn says_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(values) => !values.is_empty(),
        Value::Object(fields) => fields.values().any(says_something),
        _ => true,
    }
}

/// Adds a streamed piece to what came before: texts and lists grow, and objects merge.
pub(crate) fn absorb(whole: &mut Value, piece: &Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (Value::Array(values), Value::Array(more)) => {
            for value in more {
                match values.last_mut().filter(|last| continues(value, last)) {
                    Some(last) => absorb(last, value),
                    None => values.push(value.clone()),
                }
            }
        }
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                let field = fields.entry(key.as_str()).or_insert(Value::Null);
                let is_repeated = REPEATED.contains(&key.as_str()) || (key == "name" && field == value);
                if !(is_repeated && says_something(field)) {
                    absorb(field, value);
                }
            }
        }
        (whole, piece) => *whole = piece.clone(),
    }
}

/// Whether an element of a streamed list is a further piece of the one before it.
fn continues(piece: &Value, last: &Value) -> bool {
    // Some servers give all elements one index, and only the id tells them apart.
    let is_another = says_something(&piece["id"]) && says_something(&last["id"]) && piece["id"] != last["id"];
    !piece["index"].is_null() && last["index"] == piece["index"] && last["type"] == piece["type"] && !is_another
}

/// A count of tokens, or 0.
pub(crate) fn count(value: &Value) -> usize {
    value.as_u64().and_then(|count| usize::try_from(count).ok()).unwrap_or(0)
}
