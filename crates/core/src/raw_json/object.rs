use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{objects, quote, text};

/// A JSON object whose values are still JSON text, in their order.
#[derive(Clone, Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Object<'a> {
    /// `None` unless the text is a JSON object.
    pub fn parse(json: &'a str) -> Option<Self> {
        json.trim_start().starts_with('{').then(|| serde_json::from_str(json).ok())?
    }

    /// An object and the JSON of each element of its list under `key`, in one pass. The object keeps an empty list.
    pub fn parse_around(json: &'a str, key: &str) -> Option<(Self, Vec<&'a str>)> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let mut list = None;
        let object = deserializer.deserialize_map(Fields { apart: Some((key, &mut list)) }).ok()?;
        deserializer.end().ok()?;
        Some((object, list?.into_iter().map(RawValue::get).collect()))
    }

    /// An object that starts with this `type`.
    pub fn of_kind(kind: &str) -> Self {
        Self::default().with_text("type", kind)
    }

    /// A field's JSON. A null counts as missing.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, json)| &**json).filter(|json| *json != "null")
    }

    /// Like [`get`](Self::get) for a field as it was read, which outlives the object.
    pub fn source(&self, key: &str) -> Option<&'a str> {
        match self.0.iter().rfind(|(name, _)| name == key)? {
            (_, Cow::Borrowed(json)) if *json != "null" => Some(json),
            _ => None,
        }
    }

    /// Whether a field is there and not null.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// A field's text, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key).and_then(text)
    }

    /// A field's text, or an empty one.
    pub fn word(&self, key: &str) -> Cow<'_, str> {
        self.text(key).unwrap_or_default()
    }

    /// A field's text, unless it is empty.
    pub fn name(&self, key: &str) -> Option<String> {
        self.text(key).filter(|name| !name.is_empty()).map(Cow::into_owned)
    }

    /// Its `type`, or an empty text.
    pub fn kind(&self) -> Cow<'_, str> {
        self.word("type")
    }

    /// Whether a field is `true`.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    /// `None` unless the field is `true` or `false`.
    pub fn boolean(&self, key: &str) -> Option<bool> {
        self.get(key)?.parse().ok()
    }

    /// A field's whole number.
    pub fn number(&self, key: &str) -> Option<usize> {
        self.get(key)?.parse().ok()
    }

    /// A nested object, or an empty one.
    pub fn object(&self, key: &str) -> Object<'_> {
        self.get(key).and_then(Object::parse).unwrap_or_default()
    }

    /// A nested list of objects, or an empty one.
    pub fn objects(&self, key: &str) -> Vec<Object<'_>> {
        self.get(key).and_then(objects).unwrap_or_default()
    }

    /// Sets a field to this JSON, in its old place if it had one.
    pub fn set(&mut self, key: &'a str, json: impl Into<Cow<'a, str>>) {
        match self.0.iter_mut().rfind(|(name, _)| name == key) {
            Some((_, value)) => *value = json.into(),
            None => self.0.push((key.into(), json.into())),
        }
    }

    /// The object with a field set to this JSON.
    pub fn with(mut self, key: &'a str, json: impl Into<Cow<'a, str>>) -> Self {
        self.set(key, json);
        self
    }

    /// The object with a field set to this string.
    pub fn with_text(self, key: &'a str, text: &str) -> Self {
        self.with(key, quote(text))
    }

    /// Takes out a field.
    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    /// Takes out the fields that `pick` names.
    pub fn take(&mut self, pick: impl Fn(&str) -> bool) -> Self {
        Self(self.0.extract_if(.., |(name, _)| pick(name)).collect())
    }

    /// Each key with its JSON.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, json)| (&**key, &**json))
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Object<'static> {
        Object(self.0.into_iter().map(|(key, json)| (key.into_owned().into(), json.into_owned().into())).collect())
    }

    /// Its JSON.
    pub fn json(&self) -> String {
        let mut out =
            String::with_capacity(self.fields().map(|(key, json)| key.len() + json.len() + 4).sum::<usize>() + 2);
        out.push('{');
        for (key, json) in self.fields() {
            out.extend([if out.len() > 1 { "," } else { "" }, &quote(key), ":", json]);
        }
        out.push('}');
        out
    }
}

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields { apart: None })
    }
}

struct Fields<'de, 'list> {
    /// The key of a list to read apart, and where its elements go.
    apart: Option<(&'list str, &'list mut Option<Vec<&'de RawValue>>)>,
}

impl<'de> Visitor<'de> for Fields<'de, '_> {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(4);
        while let Some(Borrowed(key)) = map.next_key()? {
            let json = match &mut self.apart {
                Some((apart, list)) if *apart == key => {
                    **list = Some(map.next_value()?);
                    "[]"
                }
                _ => map.next_value::<&RawValue>()?.get(),
            };
            fields.push((key, json.into()));
        }
        Ok(Object(fields))
    }
}
