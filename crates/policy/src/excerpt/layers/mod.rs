//! A checkpoint in layers. Each has a share of the room, leaves what it does not need to the next, and thins from its old
//! end.

mod anchors;
mod columns;
mod excerpts;
mod room;
mod state;
mod steps;
mod texts;
mod working_set;

use rustc_hash::FxHashSet;
use throughline_core::{Origin, text};

pub(super) use self::room::part_of;
use self::{
    room::{Room, fitted},
    state::Place,
    steps::Steps,
};
use super::{
    read::{
        PassageCache, Passages,
        words::{self, Term},
    },
    render::{self, WholeText},
    score::{self, Relevance, Scorer},
    select::{Bundle, Chooser, SeenWords},
    timeline::{Source, Timeline},
    tuning,
};
use crate::{
    Brief,
    kit::{Checkpoint, Outline, frame, pins},
    summary::section,
};

/// Layers are counted apart. Where two meet, the whole may count a token more.
const SEAM_TOKENS: usize = 8;

/// What a checkpoint is asked to be.
pub(crate) struct CheckpointSpec<'a> {
    /// How many messages it stands for.
    pub folded: usize,
    /// What the model will see beside it.
    pub beside: &'a str,
    /// Its frame.
    pub frame: Checkpoint,
    /// The most tokens that a model's summary may take.
    pub summary_room: usize,
    /// The most tokens that it may take.
    pub room: usize,
    /// The most tokens for the files in hand and the current failure.
    pub working_room: usize,
    /// The share of the room that is set aside for anchors.
    pub anchors_share: f32,
    /// The message of the newest request, where that is folded and also follows the checkpoint.
    pub repeated_request: Option<usize>,
    pub scorer: &'a dyn Scorer,
}

/// What every layer is made from.
struct Context<'a> {
    brief: &'a Brief<'a>,
    outline: &'a Outline<'a>,
    timeline: &'a Timeline<'a>,
    place: &'a Place,
    focus: Vec<Term>,
    repeated_request: Option<usize>,
}

/// `None` if the frame alone is too large.
pub(crate) fn write(outline: &Outline<'_>, spec: CheckpointSpec<'_>) -> Option<Checkpoint> {
    let brief = &outline.brief;
    let count = |text: &str| brief.counter.count(text);
    let mut room = Room::new(spec.room.checked_sub(spec.frame.tokens() + SEAM_TOKENS)?, brief.counter);
    let pins = room.spend(pins::section(brief, pins::share(brief.budget).min(room.left)));
    // A note ends in the next step, and was written before the tail's size was known.
    let summary_room = if brief.note_reaches.is_some() { room.share(tuning::NOTE_SHARE) } else { spec.summary_room };
    let note = room.spend(section::write(brief, summary_room.min(room.left)));

    let passages = passages_of(outline);
    let timeline = Timeline::new(outline, &passages, spec.folded);
    let place = Place::of(brief, &timeline);
    let mut room = Room::new(room.left, brief.counter);
    let focus = words::terms(text::head(brief.focus.unwrap_or_default(), tuning::SHORT_BYTES));
    let context =
        Context { brief, outline, timeline: &timeline, place: &place, focus, repeated_request: spec.repeated_request };

    let users_room = excerpts::users_tokens(&context).min(room.share(tuning::SET_ASIDE_SHARE));
    let least_anchor_room = room.share(spec.anchors_share).min(room.left - users_room);
    room.left -= users_room + least_anchor_room;
    let state = room.spend(state::section(&context, room.share(tuning::STATE_SHARE)));
    let minor_room = room.share(tuning::MINOR_STEPS_SHARE).min(tuning::MINOR_STEPS_TOKENS);
    let steps_room = room.share(tuning::STEPS_SHARE);
    let mut rows = Steps::of(&context);
    rows.choose(&context, steps_room, minor_room, 0);
    let steps = room.spend(rows.write(&context, steps_room, |_, _| false));
    let (texts, text_tokens) = texts::choose(&context, room.share(tuning::TEXTS_SHARE), tuning::DOCUMENT_TOKENS);
    room.left -= text_tokens;
    let whole: Vec<_> = texts.iter().map(|text| text.body.as_str()).collect();
    let mut view = [spec.beside, &pins.text, &state.text, &steps.text, &whole.join("\n")].join("\n");
    let working_room = spec.working_room.min(part_of(room.left, tuning::IN_HAND_SHARE));
    let in_hand = room.spend(working_set::section(&context, &view, working_room));
    view.push_str(&in_hand.text);

    room.left += users_room + least_anchor_room;
    let anchor_room =
        anchors::room(&context, room.left).max(part_of(room.left, tuning::ANCHORS_SHARE)).max(least_anchor_room);
    let anchor_room = anchor_room.min(room.left - users_room);
    let relevance = Relevance::of(&timeline);
    let scores = scores(&context, &relevance, spec.scorer, &rows, &texts, &note.text);
    let excerpt_room = (room.left - anchor_room).saturating_sub(count(excerpts::TITLE));
    let mut chooser = Chooser::new(&timeline, &scores, SeenWords::of(&view), brief.counter, excerpt_room);
    excerpts::choose(&mut chooser, &context, &relevance, &scores, users_room);
    room.left += text_tokens;
    let (excerpts, written) = write_excerpts(&context, chooser.bundles, &texts, room.left);
    let excerpts = room.spend(excerpts);
    view.extend([excerpts.text.as_str(), &note.text]);
    let anchors = room.spend(anchors::section(&context, &view, room.left.min(anchor_room * 2)));

    // Room that nothing else wants goes to the calls that were only counted.
    let has_entry = |call: &Source<'_>, answer: &[&str]| {
        let mut lines = timeline.partner(call).into_iter().flat_map(|result| result.ids.clone());
        let has_answer =
            answer.is_empty() || lines.any(|id| written.contains(&id) && answer.contains(&timeline.text(id).trim()));
        (written.contains(&call.ids.start) && has_answer) || texts.iter().any(|text| Some(text.source) == call.partner)
    };
    let spare = room.left;
    room.left += steps.tokens;
    let steps_room = steps_room.min(room.left);
    rows.choose(&context, steps_room, minor_room, spare);
    let steps = room.spend(rows.write(&context, steps_room, has_entry));

    let layers = [
        ("pins", pins),
        ("state", state),
        ("excerpts", excerpts),
        ("steps", steps),
        ("anchors", anchors),
        ("in hand", in_hand),
        ("summary", note),
    ];
    let mut checkpoint = spec.frame;
    for (name, layer) in layers {
        checkpoint.push(name, layer.text, layer.tokens);
    }
    Some(checkpoint)
}

/// What each piece is worth. What another layer shows is worth nothing more.
fn scores(
    context: &Context<'_>,
    relevance: &Relevance,
    scorer: &dyn Scorer,
    steps: &Steps<'_>,
    texts: &[WholeText],
    note: &str,
) -> Vec<f32> {
    let timeline = context.timeline;
    let mut scores = score::of_pieces(timeline, relevance, scorer, &context.focus);
    let mut shown: Vec<_> = texts.iter().map(|text| timeline.sources[text.source].ids.clone()).collect();
    for (call, has_result) in steps.listed() {
        shown.push(call.ids.start..call.ids.start + 1);
        shown.extend(timeline.partner(call).filter(|_| has_result).map(|result| result.ids.clone()));
    }
    // The first line of a long request that follows anyway shows its place in time. A short one would mislead if cut.
    let is_repeated = |source: &&Source<'_>| {
        let is_long = source.passage.bytes > tuning::SHORT_BYTES;
        is_long && source.origin() == Origin::User && Some(source.message) == context.repeated_request
    };
    shown.extend(timeline.sources.iter().filter(is_repeated).map(|request| request.ids.start + 1..request.ids.end));
    for id in shown.into_iter().flatten().filter(|id| *id < timeline.pieces()) {
        scores[id] = 0.0;
    }
    // A model may be wrong, so its words stand in for a line only if they quote it, and never for the user's.
    for id in (0..timeline.pieces()).filter(|_| !note.is_empty()) {
        let line = timeline.text(id).trim();
        if timeline.source(id).origin() != Origin::User
            && line.len() > tuning::SENTENCE_BYTES / 2
            && note.contains(line)
        {
            scores[id] = 0.0;
        }
    }
    scores
}

/// The section, and the pieces in it.
fn write_excerpts(
    context: &Context<'_>,
    mut bundles: Vec<Bundle>,
    texts: &[WholeText],
    room: usize,
) -> (String, FxHashSet<usize>) {
    let pieces = |bundles: &[Bundle]| bundles.iter().flat_map(|bundle| &bundle.pieces).copied().collect::<Vec<_>>();
    let write =
        |bundles: &[Bundle]| frame::titled(excerpts::TITLE, render::entries(context.timeline, pieces(bundles), texts));
    let text = fitted(&mut bundles, room, context.brief.counter, |bundle| bundle.tokens, write);
    (text, pieces(&bundles).into_iter().collect())
}

/// An index of all kinds of names that `view` does not hold, in `room` tokens, for another policy's checkpoint.
pub(crate) fn anchor_section(outline: &Outline<'_>, folded: usize, view: &str, room: usize) -> String {
    anchors::index(&outline.brief, &Timeline::new(outline, &passages_of(outline), folded), view, room)
}

fn passages_of(outline: &Outline<'_>) -> Vec<Passages> {
    outline.brief.memo.map_or(&PassageCache::default(), |memo| &memo.passages).of(outline)
}
