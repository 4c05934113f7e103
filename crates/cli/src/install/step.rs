//! One change to the user's files, and how it is taken back.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throughline_hosts::install::{Action, Step};

use super::{Files, document::Edit};

/// A step that was taken.
#[derive(Serialize, Deserialize)]
pub struct Done {
    pub step: Step,
    /// How many of the keys led to a table or list of the user's. The rest are ours.
    found: usize,
    /// What stood at the first key that is ours, or in the file: one value or none.
    replaced: Vec<Value>,
    /// The file's text, where it had no settings, and `None` where it had some or did not exist.
    blank: Option<String>,
    created: bool,
}

fn at<'a>(document: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(document, |table, key| table.get(key))
}

pub fn place(step: &Step) -> String {
    let keys = if step.keys.is_empty() { String::new() } else { format!("{} in ", step.keys.join(".")) };
    format!("{keys}{}", step.file.display())
}

pub fn holds(step: &Step, files: &mut Files) -> Result<bool> {
    if step.action == Action::Write {
        return Ok(files.read(&step.file)?.as_deref() == step.value.as_str());
    }
    Ok(match (step.action, at(&files.document(&step.file)?, &step.keys)) {
        (Action::Append, Some(Value::Array(items))) => items.iter().any(|item| includes(item, &step.value)),
        (Action::Set, Some(value)) => includes(value, &step.value),
        _ => false,
    })
}

impl Done {
    pub fn apply(step: Step, files: &mut Files) -> Result<Done> {
        let text = files.read(&step.file)?;
        let mut done =
            Done { found: 0, replaced: Vec::new(), blank: None, created: text.is_none(), step: step.clone() };
        if step.action == Action::Write {
            done.replaced.extend(text.map(Value::from).filter(|text| *text != step.value));
            files.write(&step.file, step.value.as_str().map(str::to_owned))?;
            return Ok(done);
        }
        let document = files.document(&step.file)?;
        let depth = step.keys.len();
        done.blank = text.filter(|_| document == json!({}));
        done.found =
            (1..depth).take_while(|&keys| at(&document, &step.keys[..keys]).is_some_and(Value::is_object)).count();
        let first_own = &step.keys[..=done.found];
        let is_leaf = done.found + 1 == depth;
        match (at(&document, first_own), step.action) {
            (Some(Value::Array(_)), Action::Append) if is_leaf => {
                done.found = depth;
                if !holds(&step, files)? {
                    files.edit(&step.file, &step.keys, &Edit::Push(step.value))?;
                }
                return Ok(done);
            }
            (known @ (None | Some(Value::Null)), _) => done.replaced.extend(known.cloned()),
            // What we would write is ours, also when its receipt was lost.
            (Some(known), Action::Set) if is_leaf && *known == step.value => {}
            (Some(known), Action::Set) if is_leaf => done.replaced.push(known.clone()),
            _ => {
                let keys = first_own.join(".");
                let file = step.file.display();
                bail!(
                    "nothing was changed, since {keys} in {file} is not a {}; fix it",
                    if is_leaf { "list" } else { "table" }
                )
            }
        }
        let leaf = if step.action == Action::Append { json!([step.value]) } else { step.value.clone() };
        let nested = step.keys[first_own.len()..].iter().rfold(leaf, |value, key| json!({key: value}));
        files.edit(&step.file, first_own, &Edit::Set(nested))?;
        Ok(done)
    }
}

/// Agents add their own keys to an entry, and users tune a hook's timeout or put a hook beside it. It is ours all the same.
fn includes(found: &Value, ours: &Value) -> bool {
    match (found, ours) {
        (Value::Object(found), Value::Object(ours)) => {
            ours.iter().all(|(key, ours)| key == "timeout" || found.get(key).is_some_and(|found| includes(found, ours)))
        }
        (Value::Array(found), Value::Array(ours)) if ours.iter().all(Value::is_object) => {
            ours.iter().all(|ours| found.iter().any(|found| includes(found, ours)))
        }
        _ => found == ours,
    }
}

/// Our group with only the hooks that the user put in it, if there are any.
fn left_to_user(group: &Value, ours: &Value) -> Option<Value> {
    let mut group = group.clone();
    let hooks = group.get_mut("hooks")?.as_array_mut()?;
    hooks.retain(|hook| !includes(hook, &ours["hooks"][0]));
    (!hooks.is_empty()).then_some(group)
}

impl Done {
    pub fn undo(&self, files: &mut Files) -> Result<()> {
        let Step { file, action, keys, value } = &self.step;
        if *action == Action::Write {
            return files.write(file, self.replaced.first().and_then(Value::as_str).map(str::to_owned));
        }
        if !holds(&self.step, files)? {
            return Ok(());
        }
        let document = files.document(file)?;
        let items = at(&document, keys).and_then(Value::as_array).filter(|_| *action == Action::Append);
        if let Some((items, ours)) =
            items.and_then(|items| items.iter().position(|item| includes(item, value)).map(|at| (items, at)))
        {
            let left = left_to_user(&items[ours], value);
            if left.is_some() || items.len() > 1 || self.found == keys.len() {
                files.edit(file, keys, &Edit::Pull(ours))?;
                return left.map_or(Ok(()), |left| files.edit(file, keys, &Edit::Push(left)));
            }
        }
        // The tables that we made go too, unless the user has put more in them.
        let holds_only_ours = |&depth: &usize| {
            at(&document, &keys[..depth]).and_then(Value::as_object).is_some_and(|table| table.len() == 1)
        };
        let depth = (self.found + 1..keys.len()).rev().take_while(holds_only_ours).last().unwrap_or(keys.len());
        let replaced = self.replaced.first().filter(|_| depth == self.found + 1);
        files.edit(file, &keys[..depth], &replaced.cloned().map_or(Edit::Remove, Edit::Set))?;
        let words =
            |text: &Option<String>| text.as_deref().unwrap_or_default().replace(['{', '}', ' ', '\t', '\n'], "");
        if (self.created || self.blank.is_some()) && words(&files.read(file)?) == words(&self.blank) {
            files.write(file, self.blank.clone())?;
        }
        Ok(())
    }
}
