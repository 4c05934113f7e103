//! Which directives still hold at the end of a history.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{
    Message, Original, Reference, Role,
    effects::{Directive, DirectiveKind},
};

/// From this many texts that differ only in their numbers on, they are readings, of which only the newest holds.
const READINGS_FROM: usize = 3;

/// What the host of a history has taken over or taken back.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scope<'a> {
    /// Whether the history is a log's. Its host supplies everything again but the project's instructions.
    pub is_log: bool,
    /// The instructions that the request has before its history.
    pub instructions: &'a [Message],
    /// The originals that the client dropped when it compacted by itself. It has said anew what it still means.
    pub dropped: BTreeSet<Reference>,
}

impl Scope<'_> {
    /// Whether it falls to us to carry what a message put in force.
    pub(super) fn holds(&self, history: &[Original], index: usize) -> bool {
        !self.is_log && !self.dropped.contains(&history[index].reference)
    }
}

/// A directive's place in a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DirectiveId {
    pub message: usize,
    /// Its index among that message's directives.
    pub index: usize,
}

impl DirectiveId {
    pub fn get(self, history: &[Original]) -> &Directive {
        &history[self.message].message.effects().directives[self.index]
    }
}

/// How many messages stand before the first reply.
pub(super) fn opening(history: &[Original]) -> usize {
    let is_reply = |message: &Message| message.role() == Role::Assistant && !message.can_lead();
    history.iter().take_while(|original| !is_reply(&original.message)).count()
}

/// The directives that settle anything which no later message has settled.
pub(super) fn directives(history: &[Original], opening: usize, scope: &Scope<'_>) -> BTreeSet<DirectiveId> {
    let readings = readings(history);
    let newest = history.iter().rposition(|original| original.message.role() != Role::System).unwrap_or(0);
    let mut settled: FxHashSet<&str> = FxHashSet::default();
    let mut live = BTreeSet::new();
    for (message, original) in history.iter().enumerate().rev() {
        let mut settled_here = Vec::new();
        for (index, directive) in original.message.effects().directives.iter().enumerate() {
            let subjects = subjects(directive, &readings);
            let is_newest = subjects.iter().any(|subject| !settled.contains(subject));
            let is_live = match directive.kind {
                DirectiveKind::Project => is_newest,
                _ if !scope.holds(history, message) => false,
                DirectiveKind::Passing => message >= newest,
                DirectiveKind::Unknown => is_newest && message < opening,
                DirectiveKind::ProviderSummary => {
                    is_newest && !is_among(scope.instructions, &original.message, directive)
                }
                _ => is_newest,
            };
            if is_live {
                live.insert(DirectiveId { message, index });
            }
            settled_here.extend(subjects);
        }
        settled.extend(settled_here);
    }
    live
}

/// The templates of the texts that a host repeats with other numbers.
fn readings(history: &[Original]) -> FxHashSet<&str> {
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    let directives = history.iter().flat_map(|original| &original.message.effects().directives);
    for template in directives.filter_map(|directive| directive.template.as_deref()) {
        *counts.entry(template).or_default() += 1;
    }
    counts.into_iter().filter(|(_, count)| *count >= READINGS_FROM).map(|(template, _)| template).collect()
}

fn subjects<'a>(directive: &'a Directive, readings: &FxHashSet<&str>) -> Vec<&'a str> {
    match directive.template.as_deref().filter(|template| readings.contains(template)) {
        Some(template) => vec![template],
        None => directive.subjects.iter().map(String::as_str).collect(),
    }
}

/// A client that sends our output back has the summary that we carried among its instructions.
fn is_among(instructions: &[Message], holder: &Message, directive: &Directive) -> bool {
    let item = directive.item.and_then(|item| holder.items().get(item));
    instructions.iter().flat_map(Message::items).any(|known| Some(known) == item)
}
