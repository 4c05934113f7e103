use std::collections::BTreeMap;

use throughline_core::{ArchiveId, Pin, PinScope, Result};

use super::{
    erased,
    link::{BATCH_VALUES, Link, list},
    packing::{from_json, hashed, to_json},
    wire::Value,
};
use crate::rules;

/// The archive of a user's or a project's pin.
pub(super) const NO_ARCHIVE: &[u8] = &[];

pub(crate) async fn read(link: &mut Link<'_>, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>> {
    let archives: Vec<Value> = archives.iter().map(|&archive| archive.into()).chain([NO_ARCHIVE.into()]).collect();
    let mut pins = BTreeMap::new();
    for archives in archives.chunks(BATCH_VALUES) {
        let wanted = list(archives.len(), |at| format!("${}", at + 2));
        let sql = format!("SELECT id, body FROM throughline_pins WHERE caller = $1 AND archive IN ({wanted})");
        for row in link.query(&sql, &[&[hashed(caller).into()], archives].concat()).await? {
            pins.insert(row.number(0)?, from_json(row.bytes(1)?, "a pin")?);
        }
    }
    Ok(pins.into_values().collect())
}

pub(crate) async fn add(link: &mut Link<'_>, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64> {
    let mut pin = pin.clone();
    pin.id = link.number("UPDATE throughline_last_pin SET id = id + 1 RETURNING id").await?;
    let mut archive = Value::from(NO_ARCHIVE);
    if let PinScope::Session(id) = pin.scope {
        archive = id.into();
        let sql = "SELECT 1 FROM throughline_sessions WHERE archive = $1 AND caller = $2";
        if !link.any(sql, &[id.into(), hashed(caller).into()]).await? {
            return Err(rules::no_session_to_pin());
        }
    }
    if let Some(id) = replaces
        && !remove(link, caller, id).await?
    {
        return Err(rules::no_such_pin(id));
    }
    if !matches!(pin.scope, PinScope::Session(_)) {
        let name = [hashed(caller).into(), caller.as_bytes().into()];
        link.insert("throughline_callers (caller, name)", "ON CONFLICT DO NOTHING", vec![name]).await?;
    }
    let row = [pin.id.into(), hashed(caller).into(), archive, to_json(&pin)?.into()];
    link.insert("throughline_pins (id, caller, archive, body)", "", vec![row]).await?;
    Ok(pin.id)
}

pub(crate) async fn remove(link: &mut Link<'_>, caller: &str, id: u64) -> Result<bool> {
    remove_where(link, "id = $1 AND caller = $2", &[id.into(), hashed(caller).into()]).await
}

/// Removes pins, notes their ids, and says whether there were any.
pub(super) async fn remove_where(link: &mut Link<'_>, condition: &str, values: &[Value<'_>]) -> Result<bool> {
    let removed = link.query(&format!("DELETE FROM throughline_pins WHERE {condition} RETURNING id"), values).await?;
    for row in &removed {
        erased::add(link, vec![row.number(0)?.to_be_bytes().to_vec()]).await?;
    }
    Ok(!removed.is_empty())
}
