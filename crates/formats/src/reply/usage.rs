use serde_json::{Map, Value};
use throughline_core::{Format, Usage};

use super::providers_tools::has_sign;

/// The usage in a whole reply's body, if it reports the size of the prompt.
pub fn usage(format: Format, body: &Value) -> Option<Usage> {
    crate::api::of(format).usage_keys().counts.iter().find_map(|key| counts(format, &body[key], has_sign(body)))
}

/// The same from the JSON of a `usage` field.
pub(crate) fn usage_in(format: Format, json: &str) -> Option<Usage> {
    let usage = serde_json::from_str(json).ok()?;
    counts(format, &usage, has_sign(&usage))
}

/// Gathers the usage of a streamed reply.
#[derive(Clone, Debug)]
pub struct UsageMeter {
    format: Format,
    fields: Map<String, Value>,
    ran_tools: bool,
}

impl UsageMeter {
    /// A meter for one reply.
    pub fn new(format: Format) -> Self {
        Self { format, fields: Map::new(), ran_tools: false }
    }

    /// Takes the JSON of one event. Counts are cumulative, so a later one replaces an earlier.
    pub fn feed(&mut self, event: &Value) {
        self.ran_tools = self.ran_tools || has_sign(event);
        let names = crate::api::of(self.format).usage_keys().counts;
        let holders = [event, &event["message"], &event["response"]];
        let reports = holders.into_iter().flat_map(|holder| names.iter().map(move |name| &holder[name]));
        for (key, count) in reports.filter_map(Value::as_object).flatten() {
            // Some servers fill the counts that an event does not repeat with zeros.
            if !count.is_null() && *count != 0 {
                self.fields.insert(key.clone(), count.clone());
            }
        }
    }

    /// The usage so far, once the size of the prompt is known.
    pub fn usage(&self) -> Option<Usage> {
        counts(self.format, &Value::Object(self.fields.clone()), self.ran_tools)
    }
}

fn counts(format: Format, counts: &Value, ran_tools: bool) -> Option<Usage> {
    let mut usage = crate::api::of(format).usage(counts);
    usage.ran_tools = ran_tools;
    (usage.input > 0).then_some(usage)
}
