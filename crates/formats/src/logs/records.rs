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
    let (mut records, mut rest) = (Vec::new(), skip_space(input.text.trim_end()));
    loop {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        let fields = match stream.next() {
            None => return Ok((records, None)),
            Some(Ok(fields)) => fields,
            Some(Err(error)) if !rest.contains('\n') && rest.starts_with('{') && is_cut_off(rest, &error) => {
                input.check_record_size(rest)?;
                let line = input.line(input.offset(rest));
                return Ok((records, Some(format!("line {line}: the last record is half written and was left out"))));
            }
            // The parser notices a record that was cut short only on a later line.
            Some(Err(error)) if error.line() > 1 && !rest.starts_with("{\n") && !rest.starts_with("{\r") => {
                return Err(input.error(rest, "the record is cut off; mend or remove this line"));
            }
            Some(Err(error)) => return Err(input.syntax_error(rest, &error)),
        };
        let (raw, after) = rest.split_at(stream.byte_offset());
        input.check_record_size(raw)?;
        input.check_nesting(raw)?;
        records.push(Record { raw, fields });
        rest = skip_space(after);
    }
}

/// A number that stops after its sign, point or exponent is reported as malformed rather than as cut off.
fn is_cut_off(record: &str, error: &serde_json::Error) -> bool {
    error.is_eof() || (error.column() >= record.len() && record.ends_with(['-', '+', '.', 'e', 'E']))
}
