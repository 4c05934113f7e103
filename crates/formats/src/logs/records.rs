//! Splits a log into its records, wherever its lines break.

use throughline_core::Result;

use crate::{
    input::{Input, skip_space},
    json::Object,
};

pub(super) struct Record<'a> {
    pub raw: &'a str,
    pub fields: Object<'a>,
}

/// The whole records, and a note if the last line is still being written.
pub(super) fn split(input: Input<'_>) -> Result<(Vec<Record<'_>>, Option<String>)> {
    let mut records = Vec::new();
    let mut rest = skip_space(input.text.trim_end());
    loop {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        let fields = match stream.next() {
            None => return Ok((records, None)),
            Some(Ok(fields)) => fields,
            Some(Err(_)) if is_cut_off(rest) && rest.contains('\n') => {
                return Err(input.error(rest, "the record is cut off; mend or remove this line"));
            }
            Some(Err(_)) if is_cut_off(rest) => {
                input.check_record_size(rest)?;
                let line = input.line(input.offset(rest));
                return Ok((records, Some(format!("line {line}: the last record is half written and was left out"))));
            }
            Some(Err(error)) => return Err(input.syntax_error(rest, &error)),
        };
        let (raw, after) = rest.split_at(stream.byte_offset());
        input.check_record_size(raw)?;
        input.check_nesting(raw, 0)?;
        records.push(Record { raw, fields });
        rest = skip_space(after);
    }
}

/// Whether the first line starts a record and ends too soon. A brace alone on its line opens an indented record.
fn is_cut_off(text: &str) -> bool {
    let line = text.lines().next().unwrap_or_default().trim_end();
    // A number that stops after its sign, point or exponent would count as malformed.
    let whole_numbers = line.trim_end_matches(['-', '+', '.', 'e', 'E']);
    (line != "{" || line == text)
        && serde_json::from_str::<Object<'_>>(whole_numbers).is_err_and(|error| error.is_eof())
        && line.starts_with('{')
}
