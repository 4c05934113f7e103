use serde_json::{Map, Value};
use throughline_core::{Format, Usage};

/// The usage in a whole reply's body, if it reports the size of the prompt.
pub fn usage(format: Format, body: &Value) -> Option<Usage> {
    counts(format, &body["usage"])
}

/// The same from the JSON of a `usage` field.
pub(crate) fn usage_in(format: Format, json: &str) -> Option<Usage> {
    counts(format, &serde_json::from_str(json).ok()?)
}

/// Gathers the usage of a streamed reply.
#[derive(Clone, Debug)]
pub struct UsageMeter {
    format: Format,
    fields: Map<String, Value>,
}

impl UsageMeter {
    /// A meter for one reply.
    pub fn new(format: Format) -> Self {
        Self { format, fields: Map::new() }
    }

    /// Takes the JSON of one event. Counts are cumulative, so a later one replaces an earlier.
    pub fn feed(&mut self, event: &Value) {
        let reports = [&event["usage"], &event["message"]["usage"], &event["response"]["usage"]];
        for (key, count) in reports.into_iter().filter_map(Value::as_object).flatten() {
            // Some servers fill the counts that an event does not repeat with zeros.
            if !count.is_null() && *count != 0 {
                self.fields.insert(key.clone(), count.clone());
            }
        }
    }

    /// The usage so far, once the size of the prompt is known.
    pub fn usage(&self) -> Option<Usage> {
        counts(self.format, &Value::Object(self.fields.clone()))
    }
}

fn counts(format: Format, usage: &Value) -> Option<Usage> {
    let count = |value: &Value| value.as_u64().and_then(|count| usize::try_from(count).ok()).unwrap_or(0);
    let mut found = Usage::default();
    if format == Format::Anthropic {
        // With server tools or compaction the totals add up several prompts; the context is the last of them.
        let last =
            usage["iterations"].as_array().and_then(|steps| steps.iter().rfind(|step| step["type"] == "message"));
        let prompt = last.unwrap_or(usage);
        found.cache_read = count(&prompt["cache_read_input_tokens"]);
        found.cache_write = count(&prompt["cache_creation_input_tokens"]);
        found.input = count(&prompt["input_tokens"]).saturating_add(found.cache_read).saturating_add(found.cache_write);
        found.output = count(&usage["output_tokens"]);
    } else {
        let (input, details, output) = match format {
            Format::Responses => ("input_tokens", "input_tokens_details", "output_tokens"),
            _ => ("prompt_tokens", "prompt_tokens_details", "completion_tokens"),
        };
        (found.input, found.output) = (count(&usage[input]), count(&usage[output]));
        found.cache_read = count(&usage[details]["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
        found.cache_write = count(&usage[details]["cache_write_tokens"]);
    }
    (found.input > 0).then_some(found)
}
