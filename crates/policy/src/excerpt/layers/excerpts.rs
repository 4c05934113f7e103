//! The order in which the dialogue and the findings get room.

use throughline_core::Origin;

use super::{Context, columns, room::part_of};
use crate::excerpt::{
    read::{Traits, words::Term},
    score::Relevance,
    select::Chooser,
    timeline::{Source, Timeline},
    tuning,
};
use crate::kit::frame;

pub(super) const TITLE: &str = "\n## The conversation, in excerpts";
/// Below this, a piece says nothing that is not in view.
const ANYTHING_NEW: f32 = 1e-4;

/// About how many tokens the first request takes, with the user's rules and the messages that are neither long nor old.
pub(super) fn users_tokens(context: &Context<'_>) -> usize {
    let timeline = context.timeline;
    let requests = timeline.folded().map(|(_, source)| source).filter(|source| source.is_request());
    let mut lines = String::new();
    for (earlier, request) in requests.enumerate().filter(|(_, it)| Some(it.message) != context.repeated_request) {
        let is_wanted = |id: &usize| earlier == 0 || is_remark(request) || timeline.is_standing(*id);
        let typed = request.ids.clone().filter(|&id| timeline.piece(id).traits.has(Traits::TYPED));
        for id in typed.filter(is_wanted) {
            frame::label(&mut lines, request.reference, "user");
            lines.push_str(timeline.text(id));
        }
    }
    context.brief.counter.count(&frame::titled(TITLE, lines))
}

fn is_remark(source: &Source<'_>) -> bool {
    source.is_request() && source.passage.bytes <= tuning::LONG_BYTES && !source.is_old()
}

/// The user's words and their focus; then the agent's, which are a summary that was already paid for, and then what tools gave.
pub(super) fn choose(
    chooser: &mut Chooser<'_>,
    context: &Context<'_>,
    relevance: &Relevance,
    scores: &[f32],
    least_room: usize,
) {
    let timeline = context.timeline;
    let room = chooser.left;
    users_words(chooser, timeline, least_room);
    let is_of_focus = |term: &Term| context.focus.contains(term) && timeline.rarity(*term) >= tuning::RARE;
    if !context.focus.is_empty() {
        chooser.fill(chooser.left / 2, ANYTHING_NEW, |id| timeline.terms(id).iter().any(is_of_focus));
    }

    // The first reply to a request that is shown again tells that it was taken up.
    let mut replies = timeline.folded().map(|(_, source)| source).filter(|source| source.origin() == Origin::Assistant);
    if let Some(reply) = context.repeated_request.and_then(|request| replies.find(|reply| reply.message > request)) {
        chooser.take_all(reply.ids.clone().take(1), room);
    }
    let is_said =
        |id: usize| timeline.source(id).origin() == Origin::Assistant || timeline.source(id).passage.is_summary;
    chooser.fill(part_of(room, tuning::AGENTS_SHARE), tuning::LEAST_SAID, |id| {
        is_said(id) && !timeline.source(id).is_old()
    });

    let kept_free = chooser.left - part_of(chooser.left, tuning::COLUMNS_SHARE);
    for column in columns::find(timeline, relevance, scores) {
        chooser.take_all(column, chooser.left.saturating_sub(kept_free));
    }
    chooser.fill(room, tuning::LEAST_FINDING, |_| true);
    chooser.fill(room, tuning::LEAST_SAID, |id| is_said(id) || timeline.source(id).origin() == Origin::User);
}

fn users_words(chooser: &mut Chooser<'_>, timeline: &Timeline<'_>, least_room: usize) {
    let room = chooser.left;
    let share = part_of(room, tuning::REQUEST_SHARE).max(least_room);
    let is_typed = |id: usize| timeline.piece(id).traits.has(Traits::TYPED);
    let requests = timeline.folded().map(|(_, source)| source).filter(|source| source.is_request());
    if let Some(first) = requests.clone().next()
        && !chooser.take_all(first.ids.clone().filter(|&id| is_typed(id)), share)
    {
        chooser.fill(share / 2, 0.0, |id| first.ids.contains(&id) && is_typed(id));
    }
    chooser.fill(share, ANYTHING_NEW, |id| timeline.is_standing(id));

    // The text that the task is about came with one of the latest requests.
    let kept_free = chooser.left.saturating_sub(share);
    for request in requests.rev().take_while(|request| request.requests_after < tuning::FEW) {
        let is_log = |id: &usize| timeline.piece(*id).traits.has(Traits::ROUTINE) && !is_typed(*id);
        let is_sent_again = request.passage.bytes > tuning::SHORT_BYTES && chooser.has_seen(request.ids.clone());
        chooser.take_all(
            request.ids.clone().filter(|id| !is_log(id) && !is_sent_again),
            chooser.left.saturating_sub(kept_free),
        );
    }

    let left = part_of(room, tuning::USERS_SHARE).max(least_room).saturating_sub(room - chooser.left);
    let kept_free = chooser.left.saturating_sub(left);
    let is_short = |source: &Source<'_>| source.passage.bytes <= tuning::LONG_BYTES;
    let is_recent = |source: &Source<'_>| !source.is_old() && (is_short(source) || source.age < tuning::RECENT_STEPS);
    chooser.fill(left, ANYTHING_NEW, |id| is_typed(id) && (timeline.is_standing(id) || is_recent(timeline.source(id))));
    // A remark stays even if it says nothing new.
    chooser.fill(chooser.left.saturating_sub(kept_free), 0.0, |id| is_typed(id) && is_remark(timeline.source(id)));
}
