//! What the store notes for itself. The notes are records under scopes whose lengths no session's or caller's has, so
//! the tables are those of format 1, and a release that does not know them leaves them alone.

use throughline_core::{ArchiveId, Result};

use super::{
    link::{BATCH_VALUES, Link, list},
    wire::Value,
};

/// The id of each archive that was forgotten, by which other machines know to drop their index of it.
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
    let mut found = Vec::new();
    for batch in archives.chunks(BATCH_VALUES) {
        let slots = list(batch.len(), |at| format!("${}", at + 2));
        let sql = format!("SELECT slot FROM throughline_records WHERE scope = $1 AND slot IN ({slots})");
        let values: Vec<Value> = [FORGOTTEN.into()].into_iter().chain(batch.iter().map(|&id| id.into())).collect();
        for row in link.query(&sql, &values).await? {
            found.extend(row.bytes(0)?.try_into().map(ArchiveId));
        }
    }
    Ok(found)
}
