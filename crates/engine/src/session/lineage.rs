//! The sessions that a session inherits from.
//!
//! A fork or a subagent is a *child* session. It inherits its parent's originals and views as they stood when it began,
//! without copying them. Its references go on from the parent's, so one number means one message in the whole lineage,
//! and `search` and `read` cover all of it.
//!
//! A child that sends its parent's history or checkpoint continues that branch, while a subagent starts a root of its
//! own. A new session that opens with another session's checkpoint becomes its child by itself.

use throughline_core::{ArchiveId, Reference, Result, Session, SessionKey, ViewId};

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

/// The session of a lineage that holds a view.
pub(crate) fn holder_of(lineage: &[Ancestor], view: ViewId) -> Option<ArchiveId> {
    lineage.iter().find(|ancestor| ancestor.newest_view >= view).map(|holder| holder.archive)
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
}
