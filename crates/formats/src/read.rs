//! Tells what a file is, and reads it.

use throughline_core::{Error, ErrorKind, Result, Transcript};

use crate::{
    input::{self, Input},
    json::{self, Object},
    logs::{self, Progress},
    recognise::{self, foreign},
    request, trajectory,
};

/// Reads a request, a bare list or a host's log. The encoding and the format are told from the content.
///
/// A file that could only be read in part is refused, by the name of its format where that is known. Any other error
/// names the line and the cause. What could be worked around is in [`Transcript::notes`].
pub fn read(bytes: &[u8]) -> Result<Transcript> {
    read_whole(bytes).map(|(transcript, _)| transcript)
}

/// A transcript, and for a log how far it was read.
pub(crate) fn read_whole(bytes: &[u8]) -> Result<(Transcript, Option<Progress>)> {
    input::check_size(bytes.len() as u64)?;
    let mut notes = Vec::new();
    let text = input::decode_from(bytes, 1, &mut notes)?;
    let (mut transcript, progress) = read_text(&text).map_err(|error| foreign::named(&text).unwrap_or(error))?;
    transcript.notes.splice(0..0, notes);
    Ok((transcript, progress))
}

fn read_text(text: &str) -> Result<(Transcript, Option<Progress>)> {
    let input = Input::new(text);
    let start = input::skip_space(text);
    match start.chars().next() {
        None => Err(Error::new(
            ErrorKind::NoTranscript,
            "the input is empty; expected a request, a list of messages or a log",
        )),
        Some('{') if !is_request(start) => logs::read(input),
        // A carriage return can only be spacing, and would otherwise stay in the messages' JSON.
        Some('{' | '[') if text.contains('\r') => Ok((document(Input::new(&text.replace('\r', "")))?, None)),
        Some('{' | '[') => Ok((document(input)?, None)),
        Some(_) => Err(input.stranger(start, "not JSON")),
    }
}

/// Whether the first value is a request rather than a record. A broken one is a request too, for its error's sake.
fn is_request(json: &str) -> bool {
    let first = serde_json::Deserializer::from_str(json).into_iter::<Object<'_>>().next();
    let Some(Ok(first)) = first else { return true };
    let has_list = ["messages", "input", "history", "previous_response_id"].iter().any(|key| first.has(key));
    let has_contents = first.get("contents").is_some_and(|contents| contents.contains("\"parts\""));
    (has_list || has_contents) && !first.has("type") && !logs::gemini::is_header(&first)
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
    match trajectory::host(&fields) {
        Some(host) => trajectory::read(input, host, &fields),
        None => request::whole(input, None, fields),
    }
}
