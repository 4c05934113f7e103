//! Originals are compressed in runs, since one message alone is too short to compress well.

use serde::{Deserialize, Serialize};
use throughline_core::{Format, Node, Origin, Provenance, Reference, Result};

use super::packing::{Packer, Unpacker, damaged, digest, to_json};

/// A block closes at this size before compression. Reading one original unpacks its whole block.
pub(super) const BLOCK_BYTES: usize = 128 << 10;
/// A directory's entry: the reference and the parent in 8 bytes each, then the digest.
const ENTRY_BYTES: usize = 32;

#[derive(Serialize, Deserialize)]
struct Header<P> {
    format: Format,
    origin: Origin,
    provenance: P,
}

pub(super) struct Block {
    pub(super) newest: Reference,
    pub(super) directory: Vec<u8>,
    /// For each original its header, fingerprints and JSON, each after its length; compressed.
    pub(super) body: Vec<u8>,
}

pub(super) fn encode(nodes: &[Node], packer: &mut Packer) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut directory = Vec::new();
    let mut body = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let start = body.len();
        let header = to_json(&Header { format: node.format, origin: node.origin, provenance: &node.provenance })?;
        for field in [&header, &node.fingerprints, node.raw.as_bytes()] {
            body.extend_from_slice(&(field.len() as u64).to_le_bytes());
            body.extend_from_slice(field);
        }
        let link = [node.reference.0.to_le_bytes(), node.parent.0.to_le_bytes()];
        directory.extend_from_slice(link.as_flattened());
        directory.extend_from_slice(&digest(&[link.as_flattened(), &body[start..]]));
        if body.len() >= BLOCK_BYTES || at + 1 == nodes.len() {
            let directory = std::mem::take(&mut directory);
            blocks.push(Block { newest: node.reference, directory, body: packer.pack(&body)? });
            body.clear();
        }
    }
    Ok(blocks)
}

/// The reference and the parent of each original in a directory.
pub(super) fn links(directory: &[u8]) -> impl Iterator<Item = (Reference, Reference)> {
    let number = |bytes: [u8; 8]| Reference(u64::from_le_bytes(bytes));
    directory.as_chunks::<8>().0.chunks_exact(ENTRY_BYTES / 8).map(move |entry| (number(entry[0]), number(entry[1])))
}

/// The wanted originals of a block, each checked against its digest.
pub(super) fn decode(
    directory: &[u8],
    body: &[u8],
    unpacker: &mut Unpacker,
    is_wanted: impl Fn(Reference) -> bool,
) -> Vec<(Reference, Result<Node>)> {
    if !links(directory).any(|(reference, _)| is_wanted(reference)) {
        return Vec::new();
    }
    let body = unpacker.unpack(body).unwrap_or_default();
    let mut rest = &body[..];
    let mut nodes = Vec::new();
    for (entry, (reference, parent)) in directory.chunks(ENTRY_BYTES).zip(links(directory)) {
        let start = rest;
        let fields = [field(&mut rest), field(&mut rest), field(&mut rest)];
        if is_wanted(reference) {
            let (link, expected) = entry.split_at(16);
            let is_intact = digest(&[link, &start[..start.len() - rest.len()]]) == expected;
            let node = is_intact.then(|| node(reference, parent, fields)).flatten();
            nodes.push((reference, node.ok_or_else(|| damaged(format_args!("message {reference}")))));
        }
    }
    nodes
}

fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
    rest.split_off(..usize::try_from(length).ok()?)
}

fn node(reference: Reference, parent: Reference, [header, fingerprints, raw]: [Option<&[u8]>; 3]) -> Option<Node> {
    let header: Header<Provenance> = serde_json::from_slice(header?).ok()?;
    let mut node = Node::new(reference, parent, header.format, str::from_utf8(raw?).ok()?.to_owned(), header.origin);
    node.provenance = header.provenance;
    node.fingerprints = fingerprints?.to_vec();
    Some(node)
}
