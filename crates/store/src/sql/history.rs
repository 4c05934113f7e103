//! A session's originals and views, and the commit that adds to them.

use std::ops::RangeInclusive;

use throughline_core::{ArchiveId, Commit, Node, RecordScope, Reference, Result, View, ViewId};

use super::{
    block::{self, Block},
    link::Link,
    packing::{Packer, Unpacker, damaged, from_json, off_thread, pack_all, packed_bytes, to_json},
    records, sessions,
};
use crate::rules;

/// Originals are copied for the thread that compresses them, about this much at a time.
const BATCH_BYTES: usize = 512 << 10;

/// A commit, compressed before any lock is taken.
pub(crate) struct Packed<'a> {
    commit: &'a Commit,
    blocks: Vec<Block>,
    views: Vec<(ViewId, Vec<u8>)>,
    records: records::Packed<'a>,
}

impl<'a> Packed<'a> {
    pub(crate) async fn new(commit: &'a Commit) -> Result<Self> {
        let bodies = pack_all(commit.views.iter().map(to_json).collect::<Result<_>>()?).await?;
        let views = commit.views.iter().map(|view| view.id).zip(bodies).collect();
        let blocks = pack_nodes(&commit.nodes).await?;
        Ok(Self { commit, blocks, views, records: records::Packed::new(&commit.records).await? })
    }
}

async fn pack_nodes(nodes: &[Node]) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut packer = Packer::new()?;
    let mut start = 0;
    let mut bytes = 0;
    for (at, node) in nodes.iter().enumerate() {
        bytes += node.raw.len();
        if bytes >= BATCH_BYTES || at + 1 == nodes.len() {
            let batch = nodes[start..=at].to_vec();
            let encoded;
            (encoded, packer) = off_thread(bytes, move || Ok((block::encode(&batch, &mut packer)?, packer))).await?;
            blocks.extend(encoded);
            start = at + 1;
            bytes = 0;
        }
    }
    Ok(blocks)
}

pub(crate) async fn commit(link: &mut Link<'_>, packed: &Packed<'_>) -> Result<()> {
    let Commit { session, marks, .. } = packed.commit;
    let archive = session.archive;
    sessions::advance(link, session).await?;

    let sql = "SELECT (SELECT coalesce(max(newest), 0) FROM throughline_blocks WHERE archive = $1), \
        (SELECT coalesce(max(id), 0) FROM throughline_views WHERE archive = $1)";
    for row in link.query(sql, &[archive.into()]).await? {
        rules::check_numbers(packed.commit, Reference(row.number(0)?), ViewId(row.number(1)?))?;
    }

    insert_blocks(link, archive, &packed.blocks).await?;
    let views = packed.views.iter().map(|(id, body)| [archive.into(), id.0.into(), body[..].into()]).collect();
    link.insert("throughline_views (archive, id, body)", "", views).await?;
    records::write(link, &RecordScope::Session(archive), &packed.records).await?;
    let marks = marks.iter().map(|mark| [mark.0[..].into(), archive.into()]).collect();
    link.insert("throughline_marks (mark, archive)", "ON CONFLICT DO NOTHING", marks).await
}

pub(super) async fn insert_blocks(link: &mut Link<'_>, archive: ArchiveId, blocks: &[Block]) -> Result<()> {
    let rows = blocks
        .iter()
        .map(|block| [archive.into(), block.newest.0.into(), block.directory[..].into(), block.body[..].into()])
        .collect();
    link.insert("throughline_blocks (archive, newest, directory, body)", "", rows).await
}

pub(crate) async fn nodes(
    link: &mut Link<'_>,
    archive: ArchiveId,
    range: &RangeInclusive<Reference>,
) -> Result<Vec<Node>> {
    let sql = "SELECT directory, body FROM throughline_blocks WHERE archive = $1 AND newest >= $2 AND newest <= \
        coalesce((SELECT min(newest) FROM throughline_blocks WHERE archive = $1 AND newest >= $3), $3) ORDER BY newest";
    let rows = link.query(sql, &[archive.into(), range.start().0.into(), range.end().0.into()]).await?;
    let range = range.clone();
    off_thread(packed_bytes(&rows, 1), move || {
        let mut unpacker = Unpacker::default();
        let mut nodes = Vec::new();
        for row in rows {
            for (_, node) in block::decode(row.bytes(0)?, row.bytes(1)?, &mut unpacker, |at| range.contains(&at)) {
                nodes.push(node?);
            }
        }
        Ok(nodes)
    })
    .await
}

pub(crate) async fn links(
    link: &mut Link<'_>,
    archive: ArchiveId,
    after: Reference,
) -> Result<Vec<(Reference, Reference)>> {
    let sql = "SELECT directory FROM throughline_blocks WHERE archive = $1 AND newest > $2 ORDER BY newest";
    let mut links = Vec::new();
    for row in link.query(sql, &[archive.into(), after.0.into()]).await? {
        links.extend(block::links(row.bytes(0)?).filter(|(reference, _)| *reference > after));
    }
    Ok(links)
}

pub(crate) async fn views(
    link: &mut Link<'_>,
    archive: ArchiveId,
    range: &RangeInclusive<ViewId>,
) -> Result<Vec<View>> {
    let sql = "SELECT body FROM throughline_views WHERE archive = $1 AND id >= $2 AND id <= $3 ORDER BY id";
    let rows = link.query(sql, &[archive.into(), range.start().0.into(), range.end().0.into()]).await?;
    off_thread(packed_bytes(&rows, 0), move || {
        let mut unpacker = Unpacker::default();
        let mut view = |body| from_json(&unpacker.unpack(body).ok_or_else(|| damaged("a view"))?, "a view");
        rows.iter().map(|row| view(row.bytes(0)?)).collect()
    })
    .await
}
