//! YAML, edited by its lines. What this gets wrong in an unusual file shows when the result is read back.
//!
//! yamlpatch cannot take over. It refuses a file of only comments and a list in brackets, and loses quotes and comments.

use std::ops::Range;

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use super::Edit;

/// Words that YAML 1.1, which Python reads, takes for something other than text.
const KEYWORDS: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

pub fn parse(text: &str) -> Result<Option<Value>, usize> {
    let documents = YamlLoader::load_from_str(text).map_err(|error| error.marker().line())?;
    match documents.as_slice() {
        [] | [Yaml::Null | Yaml::BadValue] => Ok(None),
        [only] => Ok(Some(value(only))),
        several => Ok(Some(several.iter().map(value).collect())),
    }
}

fn value(node: &Yaml) -> Value {
    let name = |key: &Yaml| key.as_str().map_or_else(|| value(key).to_string(), str::to_owned);
    match node {
        Yaml::String(text) | Yaml::Real(text) => text.as_str().into(),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Boolean(flag) => (*flag).into(),
        Yaml::Array(items) => items.iter().map(value).collect(),
        Yaml::Hash(table) => table.iter().map(|(key, node)| (name(key), value(node))).collect(),
        _ => Value::Null,
    }
}

/// A key's line, and the lines of its value below it.
struct Entry<'a> {
    lines: Range<usize>,
    /// The line up to its colon.
    head: &'a str,
    /// The value, as far as it is on that line.
    inline: &'a str,
    comment: &'a str,
}

pub fn edit(text: &str, keys: &[String], edit: &Edit, wanted: &Value) -> Option<String> {
    // Python writes no settings as `{}`, which has no lines to add to.
    let lines: Vec<&str> = text.lines().filter(|line| line.trim_end() != "{}").collect();
    let (replaced, new) = splice(&lines, 0..lines.len(), keys, edit, wanted)?;
    let edited =
        lines[..replaced.start].iter().copied().chain(new.lines()).chain(lines[replaced.end..].iter().copied());
    Some(edited.flat_map(|line| [line, "\n"]).collect())
}

/// Which lines of the table in `block` to replace, and with what, so that it reads as `wanted`.
fn splice(
    lines: &[&str],
    block: Range<usize>,
    keys: &[String],
    edit: &Edit,
    wanted: &Value,
) -> Option<(Range<usize>, String)> {
    let (key, deeper) = keys.split_first()?;
    let content = || block.clone().filter(|&at| is_content(lines[at]));
    let margin = content().next().map_or(0, |at| indentation(lines[at]));
    let Some(entry) = content().find_map(|at| entry(lines, at..block.end, margin, key)) else {
        let end = if block.start == 0 { block.end } else { content().next_back()? + 1 };
        return Some((end..end, as_block(&format!("{:margin$}{key}:", ""), "", wanted.get(key)?)));
    };
    let Some(wanted) = wanted.get(key) else { return Some((entry.lines.clone(), comments(lines, &entry.lines))) };
    let below = entry.lines.start + 1..entry.lines.end;
    let is_block = (entry.inline.is_empty() || entry.inline.starts_with('&')) && !below.is_empty();
    let is_emptied =
        wanted.as_object().is_some_and(|table| table.is_empty()) || wanted.as_array().is_some_and(Vec::is_empty);
    let first = below.clone().map(|at| lines[at]).find(|line| is_content(line)).unwrap_or_default();
    let mut items = below.clone().filter(|&at| is_item(lines[at]) && indentation(lines[at]) == indentation(first));
    match edit {
        _ if is_block && !is_emptied && !deeper.is_empty() => splice(lines, below, deeper, edit, wanted),
        Edit::Push(item) if is_block && is_item(first) => {
            Some((below.end..below.end, format!("{}- {}", &first[..indentation(first)], flow(item))))
        }
        Edit::Pull(at) if is_block && is_item(first) && !is_emptied => {
            items.nth(*at).map(|at| (at..at + 1, String::new()))
        }
        _ => Some((entry.lines, rewritten(entry.head, entry.inline, entry.comment, wanted) + &comments(lines, &below))),
    }
}

fn entry<'a>(lines: &[&'a str], from: Range<usize>, margin: usize, key: &str) -> Option<Entry<'a>> {
    let line = lines[from.start];
    let (name, rest) = line.split_once(':')?;
    if indentation(line) != margin || name.trim().trim_matches(['"', '\'']) != key {
        return None;
    }
    let belongs =
        |&at: &usize| indentation(lines[at]) > margin || (indentation(lines[at]) == margin && is_item(lines[at]));
    let last = (from.start + 1..from.end).filter(|&at| is_content(lines[at])).take_while(belongs).last();
    let (inline, comment) = split_comment(rest);
    Some(Entry {
        lines: from.start..last.unwrap_or(from.start) + 1,
        head: &line[..=name.len()],
        inline: inline.trim(),
        comment,
    })
}

fn split_comment(text: &str) -> (&str, &str) {
    let is_outside_quotes =
        |&(at, _): &(usize, &str)| ['"', '\''].iter().all(|&mark| text[..at].matches(mark).count() % 2 == 0);
    text.split_at(
        text.match_indices(" #").find(is_outside_quotes).map_or(text.len(), |(at, _)| text[..at].trim_end().len()),
    )
}

/// The comments among lines that go.
fn comments(lines: &[&str], range: &Range<usize>) -> String {
    let comment = |line: &&str| {
        if line.trim_start().starts_with('#') { line.to_string() } else { split_comment(line).1.to_owned() }
    };
    lines[range.clone()]
        .iter()
        .map(comment)
        .filter(|comment| !comment.is_empty())
        .map(|comment| comment + "\n")
        .collect()
}

/// An entry with a new value, in the style of the old one.
fn rewritten(head: &str, old: &str, comment: &str, value: &Value) -> String {
    let inline = match (old.chars().next(), value) {
        (None, _) | (_, Value::Null) => return as_block(head, comment, value),
        (Some('"'), Value::String(_)) => value.to_string(),
        (Some('\''), Value::String(text)) => format!("'{}'", text.replace('\'', "''")),
        _ => flow(value),
    };
    format!("{head} {inline}{comment}\n")
}

fn as_block(head: &str, comment: &str, value: &Value) -> String {
    let margin = " ".repeat(indentation(head) + 2);
    let below: String = match value {
        Value::Null => String::new(),
        Value::Object(table) if !table.is_empty() => {
            table.iter().map(|(key, value)| as_block(&format!("{margin}{key}:"), "", value)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("{margin}- {}\n", flow(item))).collect()
        }
        _ => return format!("{head} {}{comment}\n", flow(value)),
    };
    format!("{head}{comment}\n{below}")
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) if needs_no_quotes(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(table) => {
            let pairs = table.iter().map(|(key, value)| format!("{}: {}", flow(&key.as_str().into()), flow(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn needs_no_quotes(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with(':')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:".contains(letter))
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str())
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_content(line: &str) -> bool {
    !(line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with("---"))
}

fn is_item(line: &str) -> bool {
    line.trim_start().starts_with("- ") || line.trim() == "-"
}
