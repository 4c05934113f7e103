//! Hermes' `state.db`. A column that an older Hermes lacks reads as empty.
//!
//! `ingest` reads Hermes Agent's `state.db` without changing it or creating a file beside it, also while Hermes runs. A
//! session's history includes the sessions that it continues or branched from. It leaves out what Hermes' compactions
//! repeated or wrote, and what the user undid. A subagent names its parent but starts with its own task.
//!
//! A copy whose text Hermes changed, such as two user messages that it joined, is kept as a further message. Messages
//! that Hermes deleted cannot be recovered.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use throughline_core::{Format, Result, Transcript};

use super::{
    lineage::Lineage,
    row::{Row, number},
};
use crate::{
    files::{Database, Row as Columns, Tables},
    log::Wire,
};

pub(super) const DATABASE: Database =
    Database { name: "state.db", tables: &[("sessions", "started_at, id"), ("messages", "id")], sessions };

struct StoredSession {
    id: String,
    columns: Columns,
    rows: Vec<Row>,
}

impl StoredSession {
    fn text(&self, column: &str) -> Option<&str> {
        self.columns.get(column).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A compaction's child inherits its parent's markers, so a marker counts only when it names the parent.
    fn is_marked(&self, marker: &str, parent: &Self) -> bool {
        let config: Value = serde_json::from_str(self.text("model_config").unwrap_or_default()).unwrap_or_default();
        config[marker] == parent.id
    }

    fn follows(&self, parent: &Self, reason: &str) -> bool {
        parent.text("end_reason") == Some(reason)
            && number(&self.columns, "started_at") >= number(&parent.columns, "ended_at")
    }
}

fn stored(mut tables: Tables) -> Vec<StoredSession> {
    let mut rows: HashMap<String, Vec<Row>> = HashMap::new();
    for mut message in tables.remove("messages").unwrap_or_default() {
        rows.entry(message.remove("session_id").unwrap_or_default()).or_default().extend(Row::read(&message));
    }
    let session = |mut columns: Columns| {
        let id = columns.remove("id").unwrap_or_default();
        StoredSession { rows: rows.remove(&id).unwrap_or_default(), id, columns }
    };
    tables.remove("sessions").into_iter().flatten().map(session).collect()
}

/// Each has all that was said in it and in the sessions that it continues. What compactions repeated or wrote is left
/// out, and so is what the user undid.
fn sessions(tables: Tables, wire: &dyn Wire) -> Result<Vec<Transcript>> {
    let stored = stored(tables);
    let mut done: HashMap<&str, (&StoredSession, Lineage)> = HashMap::new();
    let mut sessions = Vec::new();
    for session in parents_first(&stored) {
        let parent = session.text("parent_session_id").and_then(|id| done.get(id));
        let lineage = match parent {
            Some((parent, _)) if session.is_marked("_delegate_from", parent) => Lineage::new(&session.rows),
            Some((parent, lineage))
                if session.is_marked("_branched_from", parent) || session.follows(parent, "branched") =>
            {
                lineage.branched(&session.rows)
            }
            Some((parent, lineage))
                if session.follows(parent, "compression") || lineage.is_summarized_by(&session.rows) =>
            {
                lineage.continued(&session.rows)
            }
            _ => Lineage::new(&session.rows),
        };
        let mut transcript = wire.request(Format::Chat, &format!(r#"{{"messages":{}}}"#, lineage.to_json()))?;
        if let Some(prompt) = session.text("system_prompt") {
            let instructions = json!({"role": "system", "content": prompt}).to_string();
            transcript.preamble.instructions = vec![wire.parse(Format::Chat, &instructions)?];
            transcript.preamble.unprinted = true;
        }
        transcript.session = Some(session.id.clone());
        transcript.parent = parent.map(|(parent, _)| parent.id.clone());
        transcript.model = session.text("model").map(String::from);
        transcript.folder = session.text("cwd").or(session.text("git_repo_root")).map(String::from);
        sessions.push(transcript);
        done.insert(&session.id, (session, lineage));
    }
    Ok(sessions)
}

fn parents_first(sessions: &[StoredSession]) -> Vec<&StoredSession> {
    let by_id: HashMap<&str, &StoredSession> = sessions.iter().map(|session| (&*session.id, session)).collect();
    let mut ordered = Vec::new();
    let mut seen = HashSet::new();
    for session in sessions {
        let ancestry =
            std::iter::successors(Some(session), |child| by_id.get(child.text("parent_session_id")?).copied());
        let start = ordered.len();
        ordered.extend(ancestry.take_while(|session| seen.insert(&session.id)));
        ordered[start..].reverse();
    }
    ordered
}
