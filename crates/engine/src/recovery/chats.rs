//! An end user's other chats, for a model that [may reach them](super::ToolAccess::earlier_chats).

use std::sync::Arc;

use throughline_core::{Archive, Error, ErrorKind, Result, Session};

use super::{Search, VisibleText};
use crate::{
    Address, Engine,
    session::{address::INNER_AGENT_MARK, lineage::Ancestor},
};

/// A search reads the tree of each, so it covers only this many of the last changed.
const MAX_SEARCHED: usize = 100;

impl Engine {
    /// The chats that a search covers beside its own.
    pub(super) async fn latest_other_chats(&self, own: &Address) -> Result<Vec<Session>> {
        let mut chats = self.other_chats(own).await?;
        chats.truncate(MAX_SEARCHED);
        Ok(chats)
    }

    /// The chat that a model names. One beyond its reach gets the same answer as one that does not exist.
    pub(super) async fn other_chat(&self, own: &Address, id: &str) -> Result<Address> {
        match self.other_chats(own).await?.iter().find(|chat| chat.key.id == id) {
            Some(chat) => Ok(Address::from(&chat.key)),
            None => Err(Error::new(ErrorKind::NoSession, format!("this user has no chat {id:?}"))),
        }
    }

    /// A chat as it last stood. What was taken out of it is on other branches.
    pub(super) async fn current_branch_of(&self, chat: &Session, search: &Search) -> Result<Vec<Arc<dyn Archive>>> {
        let lineage = self.lineage(chat).await?;
        let mut visible = VisibleText::default();
        visible.branch = Some(self.ancestors(&lineage, chat.leaf).await?);
        visible.range.clone_from(&search.range);
        Ok(self.archives(&[Ancestor::whole(chat)], &Arc::new(visible)))
    }

    /// The user never saw what an inner agent read, and an inner agent is not shown the chat around it.
    async fn other_chats(&self, own: &Address) -> Result<Vec<Session>> {
        let own_chat = own.id.as_deref().and_then(|id| id.split(INNER_AGENT_MARK).next());
        let mut sessions = self.sessions(own).await?;
        sessions.retain(|it| !it.key.id.contains(INNER_AGENT_MARK) && own_chat != Some(it.key.id.as_str()));
        Ok(sessions)
    }
}
