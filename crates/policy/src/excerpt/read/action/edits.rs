//! The changes that a call makes to files.

use serde_json::Value;

use super::{Arguments, PATH_KEYS, first};

const NEW_KEYS: &[&str] =
    &["new_string", "newString", "newText", "new_str", "new_text", "new", "content", "file_text", "new_source"];
const OLD_KEYS: &[&str] = &["old_string", "oldString", "oldText", "old_str", "old_text", "old"];
pub(super) const PATCH_START: &str = "*** Begin Patch";
/// Where a patch stands in a call that applies it. In a call that writes a file, it would be the file's text.
const PATCH_KEYS: &[&str] = &["input", "patch", "patchText", "command", "cmd"];

/// One change to a file. Nothing in it is redacted.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub path: String,
    /// The text that it replaces. `None` where it writes or deletes the whole file.
    pub old: Option<String>,
    pub new: String,
    /// Whether it replaces every occurrence.
    pub everywhere: bool,
}

impl Edit {
    fn of_file(path: &str, old: Option<String>) -> Self {
        Self { path: path.trim().to_owned(), old, new: String::new(), everywhere: false }
    }
}

pub(crate) fn among(arguments: &Arguments) -> Vec<Edit> {
    let given = PATCH_KEYS.iter().filter_map(|key| arguments.get(*key));
    let texts = given.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    if let Some((_, patch)) = texts.filter_map(Value::as_str).find_map(|text| text.split_once(PATCH_START)) {
        return of_patch(patch);
    }
    let Some(path) = first(arguments, PATH_KEYS) else { return Vec::new() };
    match arguments.get("edits").and_then(Value::as_array) {
        Some(edits) => edits.iter().filter_map(|edit| replacement(path, edit.as_object()?)).collect(),
        None => replacement(path, arguments).into_iter().collect(),
    }
}

fn replacement(path: &str, arguments: &Arguments) -> Option<Edit> {
    let is_set = |key: &&str| arguments.get(*key) == Some(&Value::Bool(true));
    let is_whole = arguments.contains_key("content") || arguments.contains_key("file_text");
    Some(Edit {
        path: path.to_owned(),
        // An insertion replaces nothing, and leaves the rest of the file.
        old: first(arguments, OLD_KEYS).map(str::to_owned).or_else(|| (!is_whole).then(String::new)),
        new: first(arguments, NEW_KEYS)?.to_owned(),
        everywhere: ["replace_all", "replaceAll"].iter().any(is_set),
    })
}

/// An edit for each hunk, and for each file that is added or deleted.
fn of_patch(patch: &str) -> Vec<Edit> {
    let mut edits = Vec::<Edit>::new();
    let mut is_in_file = false;
    for line in patch.lines() {
        if let Some(path) = line.strip_prefix("*** Update File: ") {
            edits.push(Edit::of_file(path, Some(String::new())));
            is_in_file = true;
        } else if let Some(path) = line.strip_prefix("*** Add File: ").or(line.strip_prefix("*** Delete File: ")) {
            edits.push(Edit::of_file(path, None));
            is_in_file = true;
        } else if line.starts_with("*** End Patch") {
            is_in_file = false;
        } else if let Some(edit) = edits.last_mut().filter(|_| is_in_file) {
            let is_begun = !edit.new.is_empty() || edit.old.as_ref().is_some_and(|old| !old.is_empty());
            if line.starts_with("@@") && is_begun {
                let next = Edit::of_file(&edit.path, Some(String::new()));
                edits.push(next);
            } else {
                add_line(edit, line);
            }
        }
    }
    edits
}

fn add_line(edit: &mut Edit, line: &str) {
    let (mark, text) = line.split_at_checked(1).unwrap_or((" ", line));
    if let Some(old) = edit.old.as_mut().filter(|_| matches!(mark, " " | "-")) {
        old.extend([text, "\n"]);
    }
    if matches!(mark, " " | "+") {
        edit.new.extend([text, "\n"]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_has_an_edit_for_each_hunk() {
        let patch = "*** Begin Patch\n*** Update File: a\n@@\n one\n-two\n+2\n@@ x\n-six\n*** Add File: b\n+new\n*** End Patch\n-no";
        let edits = among(json!({"input": patch}).as_object().unwrap());
        let found: Vec<_> = edits.iter().map(|edit| (&*edit.path, edit.old.as_deref(), &*edit.new)).collect();
        assert_eq!(found, [("a", Some("one\ntwo\n"), "one\n2\n"), ("a", Some("six\n"), ""), ("b", None, "new\n")]);
    }
}
