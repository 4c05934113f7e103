//! The ids of the sessions and pins that were erased. Other machines know by them to drop their index, and a copy not
//! to bring them back.

use throughline_core::{ArchiveId, Result};

use super::{
    link::{BATCH_VALUES, Link, list},
    wire::Value,
};

pub(super) async fn add(link: &mut Link<'_>, ids: Vec<Vec<u8>>) -> Result<()> {
    let rows = ids.into_iter().map(|id| [id.into()]).collect();
    link.insert("throughline_erased (id)", "ON CONFLICT DO NOTHING", rows).await
}

pub(crate) async fn archives(link: &mut Link<'_>, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
    let found = among(link, archives.iter().map(|&id| id.into()).collect()).await?;
    Ok(found.into_iter().filter_map(|id| id.try_into().ok().map(ArchiveId)).collect())
}

/// Those of these ids that were erased.
pub(super) async fn among(link: &mut Link<'_>, ids: Vec<Value<'_>>) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for batch in ids.chunks(BATCH_VALUES) {
        let wanted = list(batch.len(), |at| format!("${}", at + 1));
        for row in link.query(&format!("SELECT id FROM throughline_erased WHERE id IN ({wanted})"), batch).await? {
            found.push(row.bytes(0)?.to_vec());
        }
    }
    Ok(found)
}
