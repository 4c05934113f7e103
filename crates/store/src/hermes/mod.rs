//! Reads Hermes Agent's `state.db`.

mod file;
mod lineage;
mod row;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use throughline_core::Result;

use self::{file::StoredSession, lineage::Lineage};

/// One of Hermes' sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HermesSession {
    /// Hermes' id of it.
    pub id: String,
    /// The session that it continues, branched from or was delegated by, if that is still in the database.
    pub parent: Option<String>,
    /// The model that it last used.
    pub model: Option<String>,
    /// The folder that it works in.
    pub folder: Option<String>,
    /// Its instructions, which are not part of `history`.
    pub system_prompt: Option<String>,
    /// All that was said in it and in the sessions that it continues, as a Chat Completions JSON list. What
    /// compactions repeated or wrote is left out, and so is what the user undid. A subagent's starts with its task.
    pub history: String,
}

/// Every session in the database, parents before children.
///
/// It works while Hermes has the database open, and never changes it or creates a file beside it.
pub async fn read_state(path: &Path) -> Result<Vec<HermesSession>> {
    let stored: Vec<StoredSession> = crate::foreign::read(path).await?;
    Ok(rebuild(&stored))
}

fn rebuild(stored: &[StoredSession]) -> Vec<HermesSession> {
    let mut done: HashMap<&str, (&StoredSession, Lineage)> = HashMap::new();
    let mut sessions = Vec::new();
    for session in parents_first(stored) {
        let parent = session.parent.as_deref().and_then(|id| done.get(id));
        let lineage = match parent {
            Some((parent, _)) if session.delegated_by.as_ref() == Some(&parent.id) => Lineage::new(&session.rows),
            Some((parent, lineage)) if is_branch(session, parent) => lineage.branched(&session.rows),
            Some((parent, lineage))
                if follows(session, parent, "compression") || lineage.is_summarized_by(&session.rows) =>
            {
                lineage.continued(&session.rows)
            }
            _ => Lineage::new(&session.rows),
        };
        sessions.push(HermesSession {
            id: session.id.clone(),
            parent: parent.map(|(parent, _)| parent.id.clone()),
            model: session.model.clone(),
            folder: session.folder.clone(),
            system_prompt: session.system_prompt.clone(),
            history: lineage.to_json(),
        });
        done.insert(&session.id, (session, lineage));
    }
    sessions
}

/// A compaction's child inherits its parent's markers, so a marker counts only when it names the parent.
fn is_branch(session: &StoredSession, parent: &StoredSession) -> bool {
    session.branched_from.as_ref() == Some(&parent.id) || follows(session, parent, "branched")
}

fn follows(session: &StoredSession, parent: &StoredSession, reason: &str) -> bool {
    parent.end_reason.as_deref() == Some(reason) && session.started >= parent.ended
}

fn parents_first(sessions: &[StoredSession]) -> Vec<&StoredSession> {
    let by_id: HashMap<&str, &StoredSession> = sessions.iter().map(|session| (&*session.id, session)).collect();
    let mut ordered = Vec::new();
    let mut seen = HashSet::new();
    for session in sessions {
        let ancestry = std::iter::successors(Some(session), |child| by_id.get(child.parent.as_deref()?).copied());
        let start = ordered.len();
        ordered.extend(ancestry.take_while(|session| seen.insert(&session.id)));
        ordered[start..].reverse();
    }
    ordered
}
