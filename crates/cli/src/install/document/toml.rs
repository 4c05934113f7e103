use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike, ser::ValueSerializer};

pub fn parse(text: &str) -> Result<Option<Value>, usize> {
    toml_edit::de::from_str(text).map(Some).map_err(|error| crate::config::line_of(text, error.span()))
}

/// Gives the key the value that it has in `wanted`, or takes it out.
pub fn edit(text: &str, keys: &[String], wanted: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (key, tables) = keys.split_last()?;
    let parent = tables.iter().try_fold(document.as_item_mut(), |table, key| table.get_mut(key))?;
    let has_headings = parent.as_table().is_some_and(|table| !table.is_dotted());
    let table: &mut dyn TableLike = parent.as_table_like_mut()?;
    match (keys.iter().try_fold(wanted, |table, key| table.get(key)), table.get_mut(key)) {
        (None, _) => drop(table.remove(key)),
        (Some(value), Some(Item::Value(known))) => {
            let comments = known.decor().clone();
            *known = value.serialize(ValueSerializer::new()).ok()?;
            *known.decor_mut() = comments;
        }
        (Some(value), Some(Item::Table(known))) if value.is_object() => {
            let mut fresh = item(value, true)?.into_table().ok()?;
            *fresh.decor_mut() = known.decor().clone();
            fresh.set_position(known.position());
            *known = fresh;
        }
        (Some(value), _) => drop(table.insert(key, item(value, has_headings)?)),
    }
    // An emptied table exists only by its heading.
    if let Some(emptied) = parent.as_table_mut().filter(|table| table.is_empty()) {
        emptied.set_implicit(false);
        emptied.set_dotted(false);
    }
    Some(document.to_string())
}

fn item(value: &Value, with_heading: bool) -> Option<Item> {
    let Some(entries) = value.as_object().filter(|_| with_heading) else {
        return value.serialize(ValueSerializer::new()).ok().map(Item::Value);
    };
    let mut table = Table::new();
    table.set_implicit(!entries.is_empty());
    for (key, value) in entries {
        table.insert(key, item(value, true)?);
    }
    Some(Item::Table(table))
}
