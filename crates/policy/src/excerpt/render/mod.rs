//! Sharing a checkpoint's room among its parts, and putting them together.

mod anchors;
mod effects;
pub(super) mod entries;
mod labels;
mod room;
mod state;
mod tables;

use throughline_core::{Origin, text};

pub(super) use self::room::Space;
use self::{entries::Entries, room::Room};
use super::{
    candidates::Candidates,
    hand::Hand,
    read::{LONG_MESSAGE_BYTES, PassageCache, Passages, Traits, words},
    score::{self, Scorer, WEIGHTS, part_of},
    select::{Bundle, Chooser, SeenWords},
};
use crate::{
    Brief,
    kit::{Checkpoint, Outline, frame, pins},
    summary::section,
};

/// What a checkpoint is asked to be.
pub(crate) struct CheckpointSpec<'a> {
    /// How many messages it stands for.
    pub folded: usize,
    /// What the model will see beside it.
    pub beside: &'a str,
    /// Its first words.
    pub opening: &'a str,
    /// Its last words.
    pub closing: &'a str,
    /// The most tokens that a model's summary may take.
    pub summary_room: usize,
    /// The most tokens that it may take.
    pub room: usize,
    /// The tokens that it gave to the tail, having no use for them. Its parts keep the shares that they had before.
    pub given_away: usize,
    /// What pins may take of the room that the frame leaves, within their share of the budget.
    pub pin_percent: usize,
    /// What anchors may take of the room that pins, state and summary leave.
    pub anchor_share: f32,
    /// The most tokens for the files in hand and the current failure.
    pub working_room: usize,
    /// Whether only the user's rules and statements are excerpted.
    pub only_typed: bool,
    pub scorer: &'a dyn Scorer,
}

const EXCERPTS: &str = "\n## Excerpts";
/// Sections are counted apart. Where two meet, the whole may count a token more.
const SEAM_TOKENS: usize = 8;
/// Anchors may take this many times their share where excerpts leave room.
const ANCHOR_GROWTH: usize = 2;
/// After this many steps, a long request competes with the rest, but for its rules and facts.
const LONG_REQUEST_STEPS: usize = 100;
const MAX_FOCUS_BYTES: usize = 1_000;
const MAX_ANCHOR_TOKENS: usize = 6_000;
const RECORD_ANCHOR_TOKENS: usize = 400;
/// The least that anchors get where the user's own patterns found some.
const USERS_ANCHOR_PERCENT: usize = 25;
/// The most that the state takes of what pins and summary leave.
const STATE_PERCENT: usize = 20;
/// The state's line for the folder, without the folder.
const FOLDER_LINE_TOKENS: usize = 16;

/// `None` if the frame alone is too large.
pub(crate) fn write(outline: &Outline<'_>, spec: &CheckpointSpec<'_>) -> Option<Checkpoint> {
    let brief = &outline.brief;
    let count = |text: &str| brief.counter.count(text);
    let mut checkpoint = Checkpoint::new(spec.opening, spec.closing, brief.counter);
    let mut room = spec.room.checked_sub(checkpoint.tokens() + SEAM_TOKENS)?;
    let passages = passages_of(outline);
    let candidates = Candidates::new(outline, &passages, spec.folded);

    let pin_room = pins::share(brief.budget).min(room * spec.pin_percent / 100);
    let pins = pins::section(brief, pin_room);
    let pin_tokens = count(&pins);
    room = room.saturating_sub(pin_tokens);

    let summary = section::write(brief, spec.summary_room.min(room));
    let summary_tokens = count(&summary);
    room = room.saturating_sub(summary_tokens);

    let state_room = ((room + spec.given_away) * STATE_PERCENT / 100).min(room);
    let folder = state::folder(brief, &candidates);
    // The folder is abbreviated only where the state has room to name it.
    let named_folder = folder.as_deref().filter(|folder| count(folder) + FOLDER_LINE_TOKENS < state_room);
    let entries = Entries::new(&candidates, named_folder);
    let state_lines = state::lines(brief, &candidates, folder.as_deref(), &entries);
    let state = frame::section("\n## State", state_lines, state_room, &count);
    let state_tokens = count(&state);
    room = room.saturating_sub(state_tokens);

    let done = effects::section(&candidates, &entries, Space { left: room, basis: room + spec.given_away }, &count);
    let done_tokens = count(&done);
    room = room.saturating_sub(done_tokens);

    let hand = Hand { outline, candidates: &candidates, entries: &entries, beside: spec.beside };
    let in_hand = hand.section(Space { left: room, basis: room + spec.given_away }, spec.working_room);
    let hand_tokens = count(&in_hand.text);
    room = room.saturating_sub(hand_tokens);

    let mut left = Room { tokens: room };
    let mut view = [spec.beside, &pins, &state, &done, &in_hand.text, &summary].join("\n");

    let mut scores = scores(outline, spec, &candidates, !summary.is_empty());
    for &source in &in_hand.whole {
        scores[candidates.sources[source].ids.clone()].fill(0.0);
    }
    let anchor_room = anchor_room(brief, spec, &candidates, room + spec.given_away);
    // Where room was given away, the anchors have shown that they fit beside all the excerpts.
    let excerpt_room = if spec.given_away > 0 { room } else { room.saturating_sub(anchor_room) };
    let write_excerpts = |bundles: &[Bundle]| {
        let mut lines = String::new();
        entries.write(&mut lines, bundles.iter().flat_map(|bundle| &bundle.pieces).copied().collect());
        frame::titled(EXCERPTS, lines)
    };
    let mut chooser = Chooser::new(&candidates, &entries, &scores, SeenWords::of(&view), brief.counter);
    choose(&mut chooser, &candidates, spec, excerpt_room);
    if !spec.only_typed {
        tables::refill(&mut chooser, &candidates, excerpt_room, |bundles| count(&write_excerpts(bundles)));
    }
    let mut bundles = chooser.bundles;
    let (excerpts, excerpt_tokens) = left.fit(&mut bundles, |bundle| bundle.tokens, &count, write_excerpts);
    view.push_str(&excerpts);

    let mut ranked = anchors::rank(&candidates, &view, left.tokens.min(anchor_room * ANCHOR_GROWTH), brief);
    let (names, name_tokens) = left.fit(&mut ranked, |anchor| anchor.tokens, &count, anchors::section);

    checkpoint.push("pins", pins, pin_tokens);
    checkpoint.push("state", state, state_tokens);
    checkpoint.push("done", done, done_tokens);
    checkpoint.push("excerpts", excerpts, excerpt_tokens);
    checkpoint.push("anchors", names, name_tokens);
    checkpoint.push("in hand", in_hand.text, hand_tokens);
    checkpoint.push("summary", summary, summary_tokens);
    Some(checkpoint)
}

/// The anchor index alone, for another policy's checkpoint: names that `view` does not hold, in `room` tokens.
pub(crate) fn anchor_section(outline: &Outline<'_>, folded: usize, view: &str, room: usize) -> String {
    let brief = &outline.brief;
    let passages = passages_of(outline);
    let mut ranked = anchors::rank(&Candidates::new(outline, &passages, folded), view, room, brief);
    let count = |text: &str| brief.counter.count(text);
    let mut room = Room { tokens: room };
    let (section, _) = room.fit(&mut ranked, |anchor| anchor.tokens, &count, anchors::section);
    section
}

fn passages_of(outline: &Outline<'_>) -> Vec<Passages> {
    outline.brief.memo.map_or(&PassageCache::default(), |memo| &memo.passages).of(outline)
}

fn anchor_room(brief: &Brief<'_>, spec: &CheckpointSpec<'_>, candidates: &Candidates<'_>, room: usize) -> usize {
    let least = if anchors::has_users(candidates, brief) { USERS_ANCHOR_PERCENT } else { 0 };
    let for_records = if anchors::works_on_records(candidates) {
        part_of(room, WEIGHTS.share.record_anchors).min(RECORD_ANCHOR_TOKENS)
    } else {
        0
    };
    part_of(room, spec.anchor_share).max(room * least / 100).max(for_records).min(MAX_ANCHOR_TOKENS)
}

fn scores(
    outline: &Outline<'_>,
    spec: &CheckpointSpec<'_>,
    candidates: &Candidates<'_>,
    has_summary: bool,
) -> Vec<f32> {
    let brief = &outline.brief;
    let focus = brief.focus.map(|focus| words::terms(text::head(focus, MAX_FOCUS_BYTES))).unwrap_or_default();
    let mut scores = score::of_pieces(candidates, spec.scorer, &focus, has_summary);

    // The newest request follows as a message. Its first line is enough to show its place in time.
    let request = outline.request.filter(|_| !spec.only_typed).map(|index| brief.history[index].reference);
    for source in &candidates.sources[..candidates.folded] {
        if Some(source.reference) == request && source.origin() == Origin::User {
            scores[source.ids.clone()].iter_mut().skip(1).for_each(|score| *score = 0.0);
        }
    }
    scores
}

/// What the user said for good, then their recent words, and then whatever adds most.
fn choose(chooser: &mut Chooser<'_>, candidates: &Candidates<'_>, spec: &CheckpointSpec<'_>, room: usize) {
    let has = |id, traits| candidates.piece(id).traits.has(traits);
    if spec.only_typed {
        let is_fact = |id| !has(id, Traits::QUESTION) && !candidates.source(id).passage.pieces.is_terse();
        chooser.fill(room, |id| has(id, Traits::TYPED) && (has(id, Traits::RULE | Traits::VALUE) || is_fact(id)));
    } else {
        let is_old = |id| candidates.source(id).tokens_after as f32 > WEIGHTS.place.old_tokens;
        let stands = |id| candidates.is_standing(id);
        let is_past_paste = |id| {
            let source = candidates.source(id);
            source.passage.bytes > LONG_MESSAGE_BYTES && source.age > LONG_REQUEST_STEPS && !stands(id)
        };
        chooser.fill(part_of(room, WEIGHTS.share.standing), |id| is_old(id) && stands(id));
        chooser
            .fill(part_of(room, WEIGHTS.share.typed), |id| has(id, Traits::TYPED) && !is_old(id) && !is_past_paste(id));
        chooser.fill(room, |_| true);
    }
}
