//! Tells what a file is, and reads it.

use throughline_core::{Error, ErrorKind, Result, Transcript};

use crate::{
    input::{self, Decoded, Input},
    json::{self, Object},
    logs::{self, Reading},
    recognise::{self, foreign},
    request, trajectory,
};

/// Reads a request, a bare list or a host's log. The encoding and the format are told from the content.
///
/// A file that could only be read in part is refused, by the name of its format where that is known. Any other error
/// names the line and the cause. What could be worked around is in [`Transcript::notes`].
pub fn read(bytes: &[u8]) -> Result<Transcript> {
    let Reading { transcript, damage, .. } = read_whole(bytes)?;
    // Nothing more will come of this file, so it is better mended than read without a record that is whole.
    damage.refusal.map_or(Ok(transcript), |refusal| Err(Error::new(ErrorKind::Input, refusal)))
}

pub(crate) fn read_whole(bytes: &[u8]) -> Result<Reading> {
    input::check_size(bytes.len() as u64)?;
    let decoded = Decoded::new(bytes, input::encoding_of(bytes), 1);
    let input = decoded.input();
    if let Some(line) = decoded.broken_line
        && !logs::opens_as_hosts(input.text)
    {
        return Err(input::not_utf8(line));
    }
    let reading = read_text(input).map_err(|error| foreign::named(input.text).unwrap_or(error))?;
    Ok(reading.of(&decoded))
}

fn read_text(input: Input<'_>) -> Result<Reading> {
    let text = input.text;
    let start = input::skip_space(text);
    let first = serde_json::Deserializer::from_str(start).into_iter::<Object<'_>>().next();
    let is_log = match first {
        None => {
            let problem = "the input is empty; expected a request, a list of messages or a log";
            return Err(Error::new(ErrorKind::NoTranscript, problem));
        }
        Some(Ok(first)) => !is_request(&first),
        Some(Err(_)) => !start.starts_with('[') && logs::opens_as_hosts(start),
    };
    match start.chars().next() {
        _ if is_log => logs::read(input),
        _ if start.bytes().take(2).any(|byte| byte == 0) => Err(input::not_utf8(1)),
        // A carriage return can only be spacing, and would otherwise stay in the messages' JSON.
        Some('{' | '[') if text.contains('\r') => document(Input::new(&text.replace('\r', ""))).map(Reading::from),
        Some('{' | '[') => document(input).map(Reading::from),
        _ => Err(input.stranger(start, "not JSON")),
    }
}

/// Whether a file's first value is a request rather than a record.
fn is_request(first: &Object<'_>) -> bool {
    let has_list = ["messages", "input", "history", "previous_response_id"].iter().any(|key| first.has(key));
    let has_contents = first.get("contents").is_some_and(|contents| contents.contains("\"parts\""));
    (has_list || has_contents) && !first.has("type") && !logs::is_header(first)
}

fn document(input: Input<'_>) -> Result<Transcript> {
    let json = input::skip_space(input.text);
    input.check_nesting(json, 0)?;
    if json.starts_with('[') {
        let elements = json::elements(json).map_err(|error| input.syntax_error(json, &error))?;
        if let Some(log) = logs::read_gathered(input, &elements)? {
            return Ok(log);
        }
        let may_be_message =
            |raw: &&str| Object::parse(raw).is_some_and(|it| ["role", "type", "parts"].iter().any(|key| it.has(key)));
        if !elements.is_empty() && !elements.iter().any(may_be_message) {
            return Err(input.stranger(json, "nothing in the list has a `role`"));
        }
        return recognise::bare_list(input, &elements);
    }
    let fields: Object<'_> = serde_json::from_str(json).map_err(|error| input.syntax_error(json, &error))?;
    trajectory::read(input, &fields).unwrap_or_else(|| request::whole(input, None, fields))
}
