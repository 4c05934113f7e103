//! Puts what is in force back into a plan.

use std::collections::BTreeMap;

use throughline_core::{Edit, Format, Place, Role, effects::DirectiveKind};

use super::{InForce, Past};
use crate::{Part, Plan, Section, kit::shrink::edit_of};

impl InForce<'_> {
    /// A plan of the whole history, for a request in `format`, from a plan of its past.
    ///
    /// The provider's own summary comes first, and all other messages keep their order. Those that the plan had before
    /// its checkpoint stay there.
    pub fn restored(&self, plan: &Plan, past: &Past, format: Format) -> Plan {
        let mut planned: BTreeMap<usize, &[Edit]> = BTreeMap::new();
        let mut checkpoint = None;
        for part in &plan.parts {
            match part {
                Part::Kept { index, edits } => drop(planned.insert(past.indexes[*index], edits)),
                Part::Checkpoint(_) => checkpoint = Some((planned.keys().next_back().copied(), part.clone())),
            }
        }

        let mut parts = self.messages(&planned);
        if let Some((follows, checkpoint)) = checkpoint {
            let at = parts.partition_point(|part| matches!(part, Part::Kept { index, .. } if Some(*index) <= follows));
            parts.insert(at, checkpoint);
        }
        self.put_summary_first(&mut parts);
        if format == Format::Anthropic {
            parts = self.with_turns_before_replies(parts);
        }

        let tokens = self.tokens();
        let own_section = (tokens > 0).then(|| Section::new("in force", tokens));
        let sections = own_section.into_iter().chain(plan.sections.iter().cloned()).collect();
        Plan { parts, sections, checkpoint: plan.checkpoint.clone() }
    }

    /// The messages that a policy keeps and those that are carried, in order.
    fn messages(&self, planned: &BTreeMap<usize, &[Edit]>) -> Vec<Part> {
        let is_kept = |result: &Place| {
            let edit = planned.get(&result.message).map(|edits| edit_of(edits, result.item));
            !matches!(edit, None | Some(Some(Edit::Remove { .. })))
        };
        // What the policy keeps of those exchanges is as short as it wanted. Only what it folded comes back.
        let mut exchanges = self.partners.with_all_needed(self.partners.late().filter(is_kept));
        exchanges.retain(|item| !is_kept(item));
        exchanges.extend(&self.exchanges);

        let mut indexes = self.holders();
        indexes.extend(planned.keys());
        indexes.extend(exchanges.iter().map(|place| place.message));
        let part = |index| Part::Kept { index, edits: self.edits(index, planned.get(&index).copied(), &exchanges) };
        indexes.into_iter().map(part).collect()
    }

    /// A provider reads nothing that stands before its own summary.
    fn put_summary_first(&self, parts: &mut Vec<Part>) {
        let Some(summary) = self.live.iter().rfind(|id| id.get(self.history).kind == DirectiveKind::ProviderSummary)
        else {
            return;
        };
        let Some(own) = summary.get(self.history).item else { return };
        for part in parts.iter_mut() {
            if let Part::Kept { index, edits } = part
                && *index == summary.message
            {
                edits.push(Edit::Remove { item: own });
            }
        }
        let items = 0..self.history[summary.message].message.items().len();
        let edits = items.filter(|&item| item != own).map(|item| Edit::Remove { item }).collect();
        parts.insert(0, Part::Kept { index: summary.message, edits });
    }

    /// Anthropic takes no system turn between two user messages, so one waits for the next reply, or for the end.
    fn with_turns_before_replies(&self, parts: Vec<Part>) -> Vec<Part> {
        let mut ordered = Vec::with_capacity(parts.len());
        let mut waiting = Vec::new();
        let mut follows_reply = false;
        for part in parts {
            let role = match &part {
                Part::Kept { index, .. } => self.history[*index].message.role(),
                Part::Checkpoint(_) => Role::User,
            };
            if role == Role::System && !follows_reply {
                waiting.push(part);
                continue;
            }
            if role == Role::Assistant {
                ordered.append(&mut waiting);
            }
            follows_reply = matches!(role, Role::Assistant | Role::System);
            ordered.push(part);
        }
        ordered.append(&mut waiting);
        ordered
    }
}
