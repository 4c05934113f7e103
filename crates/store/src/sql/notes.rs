//! What the store notes for itself. The notes are records under scopes whose lengths no session's or caller's has, so
//! the tables are those of format 1, and a release that does not know them leaves them alone.

use throughline_core::{ArchiveId, Result};

use super::{
    link::{BATCH_VALUES, Link, list},
    wire::Value,
};

/// The id of each archive and each pin that was removed. Other machines know by it to drop their index, and a copy not
/// to bring it back.
pub(super) const FORGOTTEN: &[u8] = b"forgotten";
/// The name of each caller with a pin, under its hash. A pin's row has only the hash.
pub(super) const CALLERS: &[u8] = b"callers";
/// That the archive began as a copy of another.
pub(super) const COPY: &[u8] = b"copy";

pub(super) async fn add(link: &mut Link<'_>, scope: &[u8], slot: &[u8], name: &[u8]) -> Result<()> {
    let row = [scope.into(), slot.into(), name.into(), Vec::new().into()];
    link.insert("throughline_records (scope, slot, name, body)", "ON CONFLICT DO NOTHING", vec![row]).await
}

pub(crate) async fn forgotten(link: &mut Link<'_>, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
    let found = removed(link, archives.iter().map(|&id| id.into()).collect()).await?;
    Ok(found.into_iter().filter_map(|slot| slot.try_into().ok().map(ArchiveId)).collect())
}

/// Those of these slots that [`FORGOTTEN`] has.
pub(super) async fn removed(link: &mut Link<'_>, slots: Vec<Value<'_>>) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for batch in slots.chunks(BATCH_VALUES) {
        let wanted = list(batch.len(), |at| format!("${}", at + 2));
        let sql = format!("SELECT slot FROM throughline_records WHERE scope = $1 AND slot IN ({wanted})");
        for row in link.query(&sql, &[&[FORGOTTEN.into()], batch].concat()).await? {
            found.push(row.bytes(0)?.to_vec());
        }
    }
    Ok(found)
}
