//! What `maintain` does once it is alone.

use throughline_core::{ArchiveId, Maintenance, Node, Reference, Result, Session};

use super::{
    backend::Access,
    block::{self, BLOCK_BYTES},
    history,
    link::Link,
    packing::{Packer, Unpacker},
    sessions,
};

pub(super) async fn maintain(link: &mut Link<'_>) -> Result<Maintenance> {
    let dialect = link.backend.dialect();
    let mut report = Maintenance::default();
    link.begin(Access::SoleWrite).await?;
    let before = link.number(dialect.size).await?;
    for session in
        sessions::decode(&link.query("SELECT body FROM throughline_sessions ORDER BY committed", &[]).await?)?
    {
        verify_and_merge(link, &session, &mut report).await?;
    }
    link.script("COMMIT").await?;
    // Without the usual time limit, since it takes as long as the archive is large.
    link.wire.script(dialect.vacuum).await.map_err(|error| link.backend.explain(error))?;
    report.reclaimed_bytes = before.saturating_sub(link.number(dialect.size).await?);
    Ok(report)
}

async fn verify_and_merge(link: &mut Link<'_>, session: &Session, report: &mut Maintenance) -> Result<()> {
    let sql = "SELECT newest, directory, body FROM throughline_blocks WHERE archive = $1 AND newest > $2 \
        ORDER BY newest LIMIT 64";
    let mut unpacker = Unpacker::default();
    let mut run = Run::new(session.archive);
    let mut after = 0;
    loop {
        let rows = link.query(sql, &[session.archive.into(), after.into()]).await?;
        if rows.is_empty() {
            return run.merge(link).await;
        }
        for row in rows {
            after = row.number(0)?;
            let (nodes, mut damaged) = check(Reference(after), row.bytes(1)?, row.bytes(2)?, &mut unpacker);
            report.verified += (nodes.len() + damaged.len()) as u64;
            let bytes = nodes.iter().map(|node| node.raw.len()).sum();
            if damaged.is_empty() && bytes < BLOCK_BYTES / 2 {
                run.add(nodes, bytes);
                if run.bytes < BLOCK_BYTES {
                    continue;
                }
            }
            report.damaged.extend(damaged.drain(..).map(|reference| (session.key.clone(), reference)));
            run.merge(link).await?;
        }
    }
}

/// A block's intact originals, and the references of the others.
pub(super) fn check(
    newest: Reference,
    directory: &[u8],
    body: &[u8],
    unpacker: &mut Unpacker,
) -> (Vec<Node>, Vec<Reference>) {
    let mut nodes = Vec::new();
    let mut damaged = Vec::new();
    for (reference, node) in block::decode(directory, body, unpacker, |_| true) {
        match node {
            Ok(node) => nodes.push(node),
            Err(_) => damaged.push(reference),
        }
    }
    if damaged.is_empty() && nodes.last().is_none_or(|node| node.reference != newest) {
        damaged.push(newest);
    }
    (nodes, damaged)
}

/// Neighbouring small blocks, as a session that grew turn by turn leaves them. They compress better as one.
struct Run {
    archive: ArchiveId,
    nodes: Vec<Node>,
    blocks: usize,
    bytes: usize,
}

impl Run {
    fn new(archive: ArchiveId) -> Self {
        Self { archive, nodes: Vec::new(), blocks: 0, bytes: 0 }
    }

    fn add(&mut self, nodes: Vec<Node>, bytes: usize) {
        self.nodes.extend(nodes);
        self.blocks += 1;
        self.bytes += bytes;
    }

    async fn merge(&mut self, link: &mut Link<'_>) -> Result<()> {
        let Self { archive, nodes, blocks, .. } = std::mem::replace(self, Self::new(self.archive));
        let (2.., [first, .., last]) = (blocks, &nodes[..]) else { return Ok(()) };
        let sql = "DELETE FROM throughline_blocks WHERE archive = $1 AND newest >= $2 AND newest <= $3";
        link.query(sql, &[archive.into(), first.reference.0.into(), last.reference.0.into()]).await?;
        let merged = block::encode(&nodes, &mut Packer::new()?)?;
        history::insert_blocks(link, archive, &merged).await
    }
}
