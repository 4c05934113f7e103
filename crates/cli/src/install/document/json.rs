//! JSON, with the comments and trailing commas that editors allow in settings.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
};
use serde_json::Value;

use super::Edit;

fn tree(text: &str) -> Result<CstRootNode, usize> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|error| error.line_display())
}

pub fn parse(text: &str) -> Result<Option<Value>, usize> {
    Ok(tree(text)?.to_serde_value())
}

pub fn edit(text: &str, keys: &[String], edit: &Edit) -> Option<String> {
    let root = tree(text).ok()?;
    let (key, tables) = keys.split_last()?;
    let table = tables.iter().try_fold(root.object_value_or_create()?, |table, key| table.object_value(key))?;
    match (edit, table.get(key)) {
        (Edit::Set(value), Some(property)) => property.set_value(input(value)),
        (Edit::Set(value), None) => drop(table.append(key, input(value))),
        (Edit::Remove, property) => property?.remove(),
        (Edit::Push(item), property) => drop(property?.array_value()?.append(input(item))),
        (Edit::Pull(at), property) => property?.array_value()?.elements().into_iter().nth(*at)?.remove(),
    }
    Some(root.to_string())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
