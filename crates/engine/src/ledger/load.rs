use rayon::prelude::*;
use throughline_core::{
    ArchiveId, Codec, Entry, EntryKind, Error, ErrorKind, Message, Node, RecordScope, Reference, Result, Session,
    SessionKey, StoredEntry, View, ViewId,
};

use super::{Ledger, Stamp, counts_prefix};
use crate::Engine;

/// A session of a lineage, as far as its descendant inherits it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ancestor {
    pub key: SessionKey,
    pub archive: ArchiveId,
    pub newest: Reference,
    pub newest_view: ViewId,
}

impl Ancestor {
    pub fn whole(session: &Session) -> Self {
        let Session { archive, newest, newest_view, .. } = *session;
        Self { key: session.key.clone(), archive, newest, newest_view }
    }
}

pub(crate) fn parse_node(codec: &dyn Codec, node: Node) -> Result<Message> {
    let message = codec.parse(node.format, &node.raw).map_err(|cause| {
        Error::new(ErrorKind::Storage, format!("archived message #{} cannot be read", node.reference)).because(cause)
    })?;
    message.recall_fingerprints(&node.fingerprints);
    Ok(message.with_provenance(node.provenance))
}

fn missing(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Conflict, format!("{what} is missing from the archive; it may just have been forgotten"))
}

impl Engine {
    /// The session's ancestors that still exist, oldest first, then the session.
    pub(crate) async fn lineage(&self, session: &Session) -> Result<Vec<Ancestor>> {
        let mut lineage = vec![Ancestor::whole(session)];
        let mut link = session.parent.clone();
        while let Some(parent) = link {
            let Some(stored) = self.store.session(&parent.key).await?.filter(|found| found.archive == parent.archive)
            else {
                break;
            };
            lineage.push(Ancestor {
                newest: parent.newest,
                newest_view: parent.newest_view,
                ..Ancestor::whole(&stored)
            });
            link = stored.parent;
        }
        lineage.reverse();
        Ok(lineage)
    }

    /// `cached`, brought up to `session`, or a ledger read anew.
    pub(super) async fn refreshed(&self, cached: Option<Ledger>, session: Session) -> Result<Ledger> {
        let (mut ledger, cold) = match cached.filter(|ledger| ledger.leads_to(&session)) {
            Some(ledger) => (ledger, false),
            None => (Ledger::empty(session.clone(), self.lineage(&session).await?), true),
        };
        let known = if cold { (Reference(0), ViewId(0)) } else { (ledger.session.newest, ledger.session.newest_view) };
        let parts = if cold { ledger.lineage.clone() } else { vec![Ancestor::whole(&session)] };
        let (mut nodes, mut views, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for Ancestor { archive, newest, newest_view, .. } in parts {
            if newest > known.0 {
                nodes.extend(self.store.nodes(archive, Reference(known.0.0 + 1)..=newest).await?);
            }
            if newest_view > known.1 {
                views.extend(self.store.views(archive, ViewId(known.1.0 + 1)..=newest_view).await?);
            }
            if cold && newest > known.0 {
                let prefix = counts_prefix(self.counter.name());
                for record in self.store.records(&RecordScope::Session(archive), &prefix).await? {
                    let stored: Vec<(Reference, usize)> = serde_json::from_str(&record.value).unwrap_or_default();
                    counts.extend(stored.into_iter().filter(|(reference, _)| *reference <= newest));
                }
            }
        }
        let codec = self.codec.clone();
        crate::blocking(move || {
            ledger.take_in(&*codec, nodes, &views, counts)?;
            if session.messages > 0 && ledger.index_of(session.newest).is_none() {
                return Err(missing(format_args!("message #{}", session.newest)));
            }
            ledger.mark_saved(session);
            Ok(ledger)
        })
        .await
    }
}

impl Ledger {
    /// Whether the stored session only added to what this ledger read.
    pub(super) fn leads_to(&self, session: &Session) -> bool {
        let own = &self.session;
        own.archive == session.archive && own.generation == session.generation && own.revision <= session.revision
    }

    fn take_in(
        &mut self,
        codec: &dyn Codec,
        nodes: Vec<Node>,
        views: &[View],
        counts: Vec<(Reference, usize)>,
    ) -> Result<()> {
        let parse = |node: Node| Ok((node.reference, node.parent, parse_node(codec, node)?));
        for (reference, parent, message) in
            nodes.into_par_iter().with_min_len(64).map(parse).collect::<Result<Vec<_>>>()?
        {
            self.insert_node(reference, parent, message);
            if self.index_of(reference) != Some(self.tree.steps().len() - 1) {
                return Err(missing(format_args!("the message before #{reference}")));
            }
        }
        for view in views {
            let entries = view.entries.iter().map(|stored| self.entry(codec, view, stored)).collect::<Result<_>>()?;
            self.insert_view(view, entries, Stamp::of(view)?);
        }
        for (reference, tokens) in counts {
            if let Some(at) = self.index_of(reference) {
                self.tree.steps()[at].tokens.get_or_init(|| tokens);
            }
        }
        Ok(())
    }

    fn entry(&self, codec: &dyn Codec, view: &View, stored: &StoredEntry) -> Result<Entry> {
        let message = match (&stored.raw, self.index_of(stored.last)) {
            (Some(raw), _) => {
                // An original in another shape is still known by its host's id.
                let is_reshaped = matches!(stored.kind, EntryKind::Edited | EntryKind::Recall | EntryKind::Stub);
                let source = self.index_of(stored.first).filter(|_| is_reshaped);
                let provenance = source.map(|at| self.tree.steps()[at].entry.message.provenance().clone());
                codec.parse(view.format, raw)?.with_provenance(provenance.unwrap_or_default())
            }
            (None, Some(at)) => self.tree.steps()[at].entry.message.clone(),
            (None, None) => return Err(missing(format_args!("message #{}", stored.last))),
        };
        let mut entry = Entry::new(stored.kind, stored.last, message);
        entry.first = stored.first;
        Ok(entry)
    }
}
