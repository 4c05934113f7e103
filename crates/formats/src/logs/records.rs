//! Splits a log into its records, wherever its lines break, and goes on past a line that is damaged.

use serde_json::Value;
use throughline_hosts::log::Record;

use super::{damage::Damage, is_hosts};
use crate::{
    input::{Input, skip_space},
    json::Object,
};

#[derive(Default)]
pub(super) struct Split<'a> {
    pub records: Vec<Record<'a>>,
    /// Where the next read goes on: after the last record, or the last damaged line that has ended.
    pub end: usize,
    pub damage: Damage,
    /// A note, if the last line is still being written.
    pub unfinished: Option<String>,
}

pub(super) fn split(input: Input<'_>) -> Split<'_> {
    let mut split = Split::default();
    let mut rest = skip_space(input.text);
    let mut follows_damage = false;
    while !rest.is_empty() {
        // A torn line can take the next for one of its values, so a run of them would be parsed again and again.
        let text = if follows_damage && first_line(rest).trim_end() != "{" { first_line(rest) } else { rest };
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        match stream.next() {
            None => break,
            Some(Ok(fields)) => {
                let (raw, after) = rest.split_at(stream.byte_offset());
                split.add(input, Record { raw, fields });
                follows_damage = false;
                rest = skip_space(after);
            }
            Some(Err(error)) => {
                let line = first_line(rest);
                if line.len() == rest.len() && is_cut_off(line) {
                    let number = input.line(input.offset(line));
                    split.unfinished = Some(format!("line {number}: the last record is half written and was left out"));
                    break;
                }
                split.damage.torn(input, line, || match is_cut_off(line) && line.trim_end() != "{" {
                    true => input.error(line, "the record is cut off; mend or remove this line"),
                    false => input.syntax_error(line, &error),
                });
                records_after_tear(line).into_iter().for_each(|record| split.add(input, record));
                if line.len() < rest.len() {
                    split.end = input.offset(line) + line.len();
                }
                follows_damage = true;
                rest = skip_space(&rest[line.len()..]);
            }
        }
    }
    split
}

impl<'a> Split<'a> {
    fn add(&mut self, input: Input<'_>, record: Record<'a>) {
        self.end = input.offset(record.raw) + record.raw.len();
        match input.check_record_size(record.raw).and_then(|()| input.check_nesting(record.raw, 0)) {
            Ok(()) => self.records.push(record),
            Err(error) => self.damage.refused(|| error),
        }
    }
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// Whether a line starts a record and ends too soon.
fn is_cut_off(line: &str) -> bool {
    // A number that stops after its sign, point or exponent would count as malformed.
    let whole_numbers = line.trim_end().trim_end_matches(['-', '+', '.', 'e', 'E']);
    line.starts_with('{') && serde_json::from_str::<Object<'_>>(whole_numbers).is_err_and(|error| error.is_eof())
}

/// The whole records that end a line. A host that died in the middle of a record writes its next one right after it.
pub(super) fn records_after_tear(line: &str) -> Vec<Record<'_>> {
    let mut records = Vec::new();
    let mut before = line.trim_end();
    while let Some(record) = last_object(before) {
        before = before[..before.len() - record.raw.len()].trim_end();
        // After these signs it may also be a part of the torn record, which ended just there.
        if before.ends_with([':', ',', '[']) && !is_hosts(&record.fields) {
            break;
        }
        records.push(record);
    }
    records.reverse();
    records
}

fn last_object(text: &str) -> Option<Record<'_>> {
    if !text.ends_with('}') {
        return None;
    }
    // `Value` gives up at the limit of nesting, so that no byte is parsed more often than that.
    let is_whole = |json: &&str| serde_json::from_str::<Value>(json).is_ok();
    let raw = text.rmatch_indices("{\"").map(|(start, _)| &text[start..]).find(is_whole)?;
    Some(Record { raw, fields: Object::parse(raw)? })
}
