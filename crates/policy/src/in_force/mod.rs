//! What is in force is never folded: tools, settings, system turns and the project's instructions.
//!
//! A compaction takes it out of the history, lets a policy plan [the past](InForce::past) alone, and then
//! [puts it back](InForce::restored).

mod edits;
mod exchanges;
mod live;
mod order;
mod past;
mod recurring;

use std::collections::BTreeSet;

use throughline_core::{
    Original, Place, Role, TokenCounter,
    effects::{Directive, DirectiveKind},
};

use self::{exchanges::Partners, live::DirectiveId};
pub use self::{live::Scope, past::Past};
use crate::{
    ToolNames,
    kit::{shrink, tools::USUAL_TOOLS},
};

/// Less than this holds nothing but the reference to the whole text.
const MIN_PROJECT_BYTES: usize = 128;
/// No text is worth trying at more bytes than this for each token of room.
const MAX_BYTES_PER_TOKEN: usize = 8;

/// What a compaction of one history must carry.
pub struct InForce<'a> {
    history: &'a [Original],
    counter: &'a dyn TokenCounter,
    /// The index of the first reply. An item of an unknown type before it is in force.
    opening: usize,
    /// The directives that nothing has replaced.
    live: BTreeSet<DirectiveId>,
    /// The calls and results that must stay: those that load tools, and those of calls that still run.
    exchanges: BTreeSet<Place>,
    partners: Partners,
    /// The most that is shown of each file of the project's instructions.
    project_bytes: usize,
    /// For the gaps in those files.
    tools: &'a ToolNames,
}

impl<'a> InForce<'a> {
    /// What is in force at the end of a history.
    pub fn of(history: &'a [Original], scope: &Scope<'_>, counter: &'a dyn TokenCounter) -> Self {
        let opening = live::opening(history);
        let live = live::directives(history, opening, scope);
        let partners = Partners::of(history);

        let loads_tools = |id: &&DirectiveId| id.get(history).kind == DirectiveKind::LoadedTools;
        let place = |id: &DirectiveId| Some(Place { message: id.message, item: id.get(history).item? });
        let loaded = live.iter().filter(loads_tools).filter_map(place);
        let running = partners.running().filter(|call| scope.holds(history, call.message));
        let exchanges = partners.with_all_needed(loaded.chain(running));

        Self { history, counter, opening, live, exchanges, partners, project_bytes: usize::MAX, tools: &USUAL_TOOLS }
    }

    /// What it costs.
    pub fn tokens(&self) -> usize {
        self.holders().into_iter().map(|index| self.tokens_of(index)).sum()
    }

    /// Gives up the system turns that recur with each request, but for the first and the newest. It says how many went.
    pub fn drop_recurring_turns(&mut self) -> usize {
        let superseded = recurring::superseded(self.history, &self.system_turns());
        self.drop_turns(&superseded.into_iter().collect())
    }

    /// Gives up the oldest system turns until the others take at most `room`, and says how many went. The first and the
    /// newest stay.
    pub fn drop_old_turns(&mut self, room: usize) -> usize {
        let turns: Vec<usize> = self.system_turns().into_iter().collect();
        let [_, between @ .., _] = &turns[..] else { return 0 };
        let mut tokens: usize = turns.iter().map(|&index| self.history[index].tokens).sum();
        let mut oldest = BTreeSet::new();
        for &index in between {
            if tokens <= room {
                break;
            }
            tokens -= self.history[index].tokens;
            oldest.insert(index);
        }
        self.drop_turns(&oldest)
    }

    /// The indexes of the system messages whose words are in force.
    fn system_turns(&self) -> BTreeSet<usize> {
        let turns = self.live.iter().filter(|id| id.get(self.history).kind == DirectiveKind::Turn);
        turns.map(|id| id.message).filter(|&index| self.history[index].message.role() == Role::System).collect()
    }

    fn drop_turns(&mut self, indexes: &BTreeSet<usize>) -> usize {
        let history = self.history;
        self.live.retain(|id| !(indexes.contains(&id.message) && id.get(history).kind == DirectiveKind::Turn));
        indexes.len()
    }

    /// Cuts the project's instructions to half of what the rest leaves of `room`, and says whether that saved anything.
    pub fn excerpt_project(&mut self, room: usize, tools: &'a ToolNames) -> bool {
        let whole = self.tokens();
        self.tools = tools;
        self.project_bytes = MIN_PROJECT_BYTES;
        let least = self.tokens();
        let wanted = least.midpoint(room).max(least);

        self.project_bytes = wanted.saturating_mul(MAX_BYTES_PER_TOKEN).max(MIN_PROJECT_BYTES);
        while self.tokens() > wanted && self.project_bytes > MIN_PROJECT_BYTES {
            self.project_bytes = (self.project_bytes / 4 * 3).max(MIN_PROJECT_BYTES);
        }
        self.tokens() < whole
    }

    /// The indexes of the messages that hold any of it.
    fn holders(&self) -> BTreeSet<usize> {
        let directives = self.live.iter().map(|id| id.message);
        directives.chain(self.exchanges.iter().map(|place| place.message)).collect()
    }

    fn tokens_of(&self, index: usize) -> usize {
        shrink::cost(&self.history[index], &self.edits(index, None, &self.exchanges), self.counter)
    }

    /// The directives that take an item, or parts of its text, out of the past. Each comes with whether it is live.
    fn directives_in(&self, place: Place) -> Vec<(&'a Directive, bool)> {
        let all = self.history[place.message].message.effects().directives.iter().enumerate();
        let leaves_past = |directive: &Directive| match directive.kind {
            DirectiveKind::LoadedTools => false,
            DirectiveKind::Unknown => place.message < self.opening,
            _ => true,
        };
        all.filter(|(_, directive)| directive.item == Some(place.item) && leaves_past(directive))
            .map(|(index, directive)| (directive, self.live.contains(&DirectiveId { message: place.message, index })))
            .collect()
    }
}

impl std::fmt::Debug for InForce<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("InForce").field("messages", &self.holders()).finish_non_exhaustive()
    }
}
