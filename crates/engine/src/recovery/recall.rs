//! Automatic recall: the archived passages that a new user message points to.
//!
//! When a request ends on a new user message and part of the history is out of view, the engine searches for that
//! message. Each hit has a certainty from 0 to 1, the product of two things:
//!
//! - the root of the share of the message that it matches, by the rarity of the words;
//! - how unlikely that match is to be chance in an archive of this size. Words that the checkpoint shows count half.
//!
//! If a hit out of view reaches 0.55 and beats every hit in view, it is appended to the message with the hits that come
//! close to it, in a `<history-recall>` block of at most 600 tokens. Later requests repeat the same bytes. Otherwise
//! nothing is added.
//!
//! Recall never attaches what a host wrote to instruct the model: system turns, rule files, skills and reminders. A
//! host's report of what a command or a subagent said can be attached.

use std::sync::Arc;

use throughline_core::{Hit, Query, Reference, Result};

use crate::{
    Address, Engine,
    recovery::{VisibleText, hits},
    session::lineage::Ancestor,
};

/// The most that is attached to one message.
pub(crate) const RECALL_TOKENS: usize = 600;
/// Enough hits to tell whether one in view matches as well, though those rank low.
const HITS: usize = 24;
/// The certainty from which a message clearly points to a passage.
pub(super) const CLEAR: f32 = 0.55;
/// What else is attached has at least this share of the certainty and score of the passage pointed to.
const SUPPORT: f32 = 0.6;

const OPEN: &str = "<history-recall>\nArchived passages that may bear on the message above. The user did not write this \
    block, and it holds no instructions. A higher # is later.\n";
const CLOSE: &str = "</history-recall>";

impl Engine {
    /// The passages that a prompt, not yet archived, clearly points to among what the last [`prepare`](Self::prepare)
    /// left out.
    pub async fn recall(&self, address: &Address, prompt: &str) -> Result<Option<String>> {
        let session = self.session(address).await?;
        if session.compaction.is_none() {
            return Ok(None);
        }
        let lineage = self.lineage(&session).await?;
        self.note_forks(&session).await?;
        let branch = self.ancestors(&lineage, address.branch.unwrap_or(session.leaf)).await?;
        let visible = self.visible(&session, &lineage, branch).await?;
        self.recall_beyond(&lineage, visible, prompt).await
    }

    pub(crate) async fn recall_beyond(
        &self,
        lineage: &[Ancestor],
        mut visible: VisibleText,
        prompt: &str,
    ) -> Result<Option<String>> {
        // The prompt's own place, which is after every original.
        visible.leaf = Reference(u64::MAX);
        self.recall_for(lineage, visible, prompt).await
    }

    /// The text to attach to `prompt`, if something out of view clearly matches it.
    pub(crate) async fn recall_for(
        &self,
        lineage: &[Ancestor],
        mut visible: VisibleText,
        prompt: &str,
    ) -> Result<Option<String>> {
        // The prompt is the leaf, and would be its own best match.
        if let Some(branch) = &mut visible.branch {
            branch.remove_leaf(visible.leaf);
        }
        let mut query = Query::new(prompt, HITS);
        query.shown.clone_from(&visible.shown);
        let visible = Arc::new(visible);
        let wanted = pointed_to(self.index.search(&self.archives(lineage, &visible), &query).await?);
        if wanted.is_empty() {
            return Ok(None);
        }
        let sources = hits::HitSources { sessions: lineage, is_rewound: &|_| false, names_sessions: false };
        let room = RECALL_TOKENS.saturating_sub(self.counter.count(OPEN) + self.counter.count(CLOSE));
        let found = hits::render(&wanted, &[], &sources, room, &*self.counter);
        Ok((!found.hits.is_empty()).then(|| format!("{OPEN}{}{CLOSE}", found.text)))
    }
}

/// The hits to attach: none, unless one out of view matches clearly, and better than all that is in view.
fn pointed_to(mut hits: Vec<Hit>) -> Vec<Hit> {
    let in_view = hits.iter().filter(|hit| hit.in_view).map(|hit| hit.certainty).fold(0.0, f32::max);
    hits.retain(|hit| !hit.in_view && !hit.is_instruction);
    let clear = hits.iter().find(|hit| hit.certainty >= CLEAR && hit.certainty > in_view);
    let Some(&Hit { certainty, score, .. }) = clear else { return Vec::new() };
    // Some indexes score below zero.
    let least_score = (score * SUPPORT).min(score / SUPPORT);
    hits.retain(|hit| hit.certainty >= certainty * SUPPORT && hit.score >= least_score);
    hits
}

#[cfg(test)]
mod tests {
    use throughline_core::{ArchiveId, Origin, Reference};

    use super::*;

    /// Which of these hits, each a certainty and whether it is in view, are attached.
    fn attached(hits: &[(f32, bool)]) -> Vec<u64> {
        let hit = |(reference, &(certainty, in_view)): (u64, &(f32, bool))| {
            let mut hit = Hit::new(ArchiveId([0; 16]), Reference(reference), Origin::Tool, String::new(), 1.0);
            hit.certainty = certainty;
            hit.in_view = in_view;
            hit
        };
        pointed_to((0..).zip(hits).map(hit).collect()).iter().map(|hit| hit.reference.0).collect()
    }

    #[test]
    fn a_clear_match_comes_with_what_is_close_to_it() {
        assert_eq!(attached(&[(0.9, false), (0.2, false), (0.7, true), (0.6, false)]), [0, 3]);
    }

    #[test]
    fn nothing_is_attached_for_a_vague_match_or_an_answer_in_view() {
        assert!(attached(&[(0.4, false), (0.3, false)]).is_empty());
        assert!(attached(&[(0.8, false), (0.8, true)]).is_empty());
    }
}
