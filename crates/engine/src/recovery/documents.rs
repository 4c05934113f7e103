use std::sync::Arc;

use async_trait::async_trait;
use throughline_core::{Archive, ArchiveId, Document, Reference, Result};

use super::VisibleText;
use crate::{
    Engine, runtime,
    session::{
        ledger::{Linked, parse_nodes},
        lineage::Ancestor,
    },
};

/// A document's context is sought among this many originals before it. The bound makes it the same however the
/// index caught up.
const CONTEXT_REACH: u64 = 256;
/// A call usually stands this close before its result.
const USUAL_CONTEXT: u64 = 4;
/// An index catches up by about this many bytes of originals at a time, which are read this many at once.
const PART_BYTES: usize = 8 << 20;
const READ_AT_ONCE: u64 = 1_024;

/// A session's own originals in the store, as one searcher may see them.
struct Stored {
    engine: Engine,
    id: ArchiveId,
    newest: Reference,
    visible: Arc<VisibleText>,
}

impl Engine {
    pub(crate) fn archives(&self, lineage: &[Ancestor], visible: &Arc<VisibleText>) -> Vec<Arc<dyn Archive>> {
        let archive = |ancestor: &Ancestor| -> Arc<dyn Archive> {
            Arc::new(Stored {
                engine: self.clone(),
                id: ancestor.archive,
                newest: ancestor.newest,
                visible: visible.clone(),
            })
        };
        lineage.iter().filter(|ancestor| ancestor.newest > Reference(0)).map(archive).collect()
    }

    /// One original with the calls that it answers. `None` if the lineage no longer holds it.
    pub(super) async fn with_calls(&self, lineage: &[Ancestor], reference: Reference) -> Result<Option<Document>> {
        let mut found = None;
        for reach in [USUAL_CONTEXT, CONTEXT_REACH] {
            let first = Reference(reference.0.saturating_sub(reach) + 1);
            let mut nodes = Vec::new();
            for ancestor in lineage.iter().filter(|ancestor| ancestor.newest >= first) {
                nodes.extend(self.store.nodes(ancestor.archive, first..=reference.min(ancestor.newest)).await?);
            }
            let codec = self.codec.clone();
            let before = Reference(reference.0.saturating_sub(1));
            found = runtime::blocking(move || Ok(documents_after(&parse_nodes(&*codec, nodes)?, before).pop())).await?;
            let lacks_call = |it: &Document| it.calls.is_empty() && it.message.results().next().is_some();
            if !found.as_ref().is_some_and(lacks_call) {
                break;
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Archive for Stored {
    fn id(&self) -> ArchiveId {
        self.id
    }

    fn newest(&self) -> Reference {
        self.newest
    }

    fn admits(&self, reference: Reference) -> bool {
        reference <= self.newest && self.visible.admits(reference)
    }

    fn in_view(&self, reference: Reference) -> bool {
        self.visible.sees(reference)
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        let mut nodes = Vec::new();
        let mut new_bytes = 0;
        let mut first = Reference(after.0.saturating_sub(CONTEXT_REACH) + 1);
        while first <= self.newest && new_bytes < PART_BYTES {
            let last = Reference(first.0 + READ_AT_ONCE - 1).min(self.newest);
            let read = self.engine.store.nodes(self.id, first..=last).await?;
            new_bytes += read.iter().filter(|node| node.reference > after).map(|node| node.raw.len()).sum::<usize>();
            nodes.extend(read);
            first = Reference(last.0 + 1);
        }
        let codec = self.engine.codec.clone();
        runtime::blocking(move || Ok(documents_after(&parse_nodes(&*codec, nodes)?, after))).await
    }
}

/// The documents of the nodes after `after`. The earlier ones are their context.
fn documents_after(nodes: &[Linked], after: Reference) -> Vec<Document> {
    let typed: Vec<bool> = nodes.iter().map(|node| node.message.typed().next().is_some()).collect();
    nodes.iter().filter(|node| node.reference > after).map(|node| document(node, nodes, &typed)).collect()
}

fn document(node: &Linked, nodes: &[Linked], typed: &[bool]) -> Document {
    let parent_of = |child: &Linked| {
        let at = usize::try_from(child.parent.0.checked_sub(nodes[0].reference.0)?).ok()?;
        (child.parent < child.reference && child.parent.0 + CONTEXT_REACH > node.reference.0).then_some(at)
    };
    let earlier =
        || std::iter::successors(parent_of(node), |&at| parent_of(nodes.get(at)?)).take_while(|&at| at < nodes.len());
    let mut document = Document::new(node.reference, node.message.clone());
    document.request = earlier().find(|&at| typed[at]).map(|at| nodes[at].message.clone());
    for result in node.message.results() {
        let caller =
            earlier().map(|at| &nodes[at].message).find(|message| message.calls().any(|call| result.answers(call)));
        document.calls.extend(caller.filter(|caller| !document.calls.contains(caller)).cloned());
    }
    document
}
