use rayon::prelude::*;
use throughline_core::{
    Codec, Entry, EntryKind, Error, ErrorKind, Message, Node, RecordScope, Reference, Result, Session, StoredEntry,
    View, ViewId,
};

use super::{Ledger, ViewDetails};
use crate::{Engine, archive::records, runtime, session::lineage::Ancestor};

fn parse_node(codec: &dyn Codec, node: Node) -> Result<Message> {
    let message = codec.parse(node.format, &node.raw).map_err(|cause| {
        Error::new(ErrorKind::Storage, format!("archived message #{} cannot be read", node.reference)).because(cause)
    })?;
    message.recall_fingerprints(&node.fingerprints);
    Ok(message.with_provenance(node.provenance))
}

/// An original and its place in the tree.
pub(crate) struct Linked {
    pub reference: Reference,
    pub parent: Reference,
    pub message: Message,
}

pub(crate) fn parse_nodes(codec: &dyn Codec, nodes: Vec<Node>) -> Result<Vec<Linked>> {
    let parse =
        |node: Node| Ok(Linked { reference: node.reference, parent: node.parent, message: parse_node(codec, node)? });
    nodes.into_par_iter().with_min_len(64).map(parse).collect()
}

fn missing(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, format!("{what} is missing from the archive"))
}

impl Engine {
    /// `cached`, brought up to `session`, or a ledger read anew.
    pub(super) async fn load(&self, cached: Option<Ledger>, session: Session) -> Result<Ledger> {
        let missing = match self.read_rest(cached, session.clone()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            ledger => return ledger,
        };
        // Forgetting a session, or one that it inherits from, changes it. Then it is worth reading again.
        if self.store.session(&session.key).await?.as_ref() != Some(&session)
            && !self.is_new_with_parent_intact(&session).await?
        {
            return Err(Error::new(ErrorKind::Conflict, format!("{missing}; it was just forgotten")));
        }
        let remedy = "the archive is damaged: restore it from a backup, or forget this session";
        Err(Error::new(ErrorKind::Storage, format!("{missing}; {remedy}")))
    }

    /// Whether a session is not stored yet, and the one that it will inherit from still is.
    async fn is_new_with_parent_intact(&self, session: &Session) -> Result<bool> {
        Ok(session.revision == 0 && self.lineage(session).await?.len() > 1)
    }

    async fn read_rest(&self, cached: Option<Ledger>, session: Session) -> Result<Ledger> {
        let (mut ledger, cold) = match cached.filter(|ledger| ledger.leads_to(&session)) {
            Some(ledger) => (ledger, false),
            None => (Ledger::empty(session.clone(), self.lineage(&session).await?), true),
        };
        let known = if cold { (Reference(0), ViewId(0)) } else { (ledger.session.newest, ledger.session.newest_view) };
        let parts = if cold { ledger.lineage.clone() } else { vec![Ancestor::whole(&session)] };
        let mut nodes = Vec::new();
        let mut views = Vec::new();
        let mut counts = Vec::new();
        for Ancestor { archive, newest, newest_view, .. } in parts {
            if newest > known.0 {
                nodes.extend(self.store.nodes(archive, Reference(known.0.0 + 1)..=newest).await?);
            }
            if newest_view > known.1 {
                views.extend(self.store.views(archive, ViewId(known.1.0 + 1)..=newest_view).await?);
            }
            if cold && newest > known.0 {
                let prefix = records::counts_prefix(self.counter.name());
                for record in self.store.records(&RecordScope::Session(archive), &prefix).await? {
                    let stored: Vec<(Reference, usize)> = records::value(&record).unwrap_or_default();
                    counts.extend(stored.into_iter().filter(|(reference, _)| *reference <= newest));
                }
            }
        }
        let codec = self.codec.clone();
        runtime::blocking(move || {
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

    pub(super) fn take_in(
        &mut self,
        codec: &dyn Codec,
        nodes: Vec<Node>,
        views: &[View],
        counts: Vec<(Reference, usize)>,
    ) -> Result<()> {
        for Linked { reference, parent, message } in parse_nodes(codec, nodes)? {
            self.insert_node(reference, parent, message);
            if self.index_of(reference) != Some(self.tree.steps().len() - 1) {
                return Err(missing(format_args!("the message before #{reference}")));
            }
        }
        for view in views {
            let entries = view.entries.iter().map(|stored| self.entry(codec, view, stored)).collect::<Result<_>>()?;
            self.insert_view(view, entries, ViewDetails::of(view)?);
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
        Ok(Entry::spanning(stored.kind, stored.first, stored.last, message))
    }
}
