//! The context without which a piece would mislead: its heading, the call of a result, and the proposal that a short reply
//! answers.

use throughline_core::Origin;

use crate::excerpt::{
    read::Traits,
    timeline::{Source, Timeline},
    tuning,
};

/// The pieces that give this one its context.
pub(super) fn context(timeline: &Timeline<'_>, id: usize) -> [Option<usize>; 3] {
    let owner = timeline.owner(id);
    let source = &timeline.sources[owner];
    let piece = timeline.piece(id);
    let parent = piece.parent.map(|at| source.ids.start + at as usize);
    let previous = (id > source.ids.start).then(|| id - 1);
    let next = (id + 1 < source.ids.end).then_some(id + 1);
    let entry = &timeline.sources[timeline.entry(owner)];
    match entry.origin() {
        Origin::Call => {
            let subject = next.filter(|&next| timeline.piece(next).traits.has(Traits::SUBJECT));
            [parent, Some(entry.ids.start), subject]
        }
        Origin::User if source.passage.answers => [parent, timeline.sources[owner - 1].ids.clone().next_back(), None],
        Origin::User if previous.is_none() => proposal(timeline, id),
        // What the user has seen and answered may be a draft, or a list to choose from.
        Origin::Assistant if is_short_answer(timeline, owner) => [previous, next, concession(timeline, owner)],
        Origin::Assistant if !piece.traits.has(Traits::REVISION) => [parent, concession(timeline, owner), None],
        _ => [parent, None, None],
    }
}

/// What follows a source, without what the host put there.
fn after<'t, 'a>(timeline: &'t Timeline<'a>, source: usize) -> impl Iterator<Item = &'t Source<'a>> {
    let later = timeline.sources[source + 1..].iter().take(tuning::MANY);
    later.filter(|source| source.origin() != Origin::Injected)
}

fn is_short_answer(timeline: &Timeline<'_>, said: usize) -> bool {
    let is_answered = after(timeline, said).next().is_some_and(Source::is_request);
    is_answered && timeline.sources[said].passage.bytes <= tuning::SHORT_BYTES
}

/// The start of the next reply, where the user objected to this one and the model gave in.
fn concession(timeline: &Timeline<'_>, said: usize) -> Option<usize> {
    let mut dialogue = after(timeline, said).peekable();
    dialogue.next_if(|source| source.origin() == Origin::User)?;
    let reply = dialogue.find(|source| source.origin() == Origin::Assistant)?;
    let gives_in = reply.pieces().first()?.traits.has(Traits::REVISION);
    (gives_in && reply.ids.start < timeline.pieces()).then_some(reply.ids.start)
}

/// The option that a reply picks from the message before it, and for a reply of a few words, the question.
fn proposal(timeline: &Timeline<'_>, reply: usize) -> [Option<usize>; 3] {
    let mut earlier = timeline.sources[..timeline.owner(reply)].iter().rev();
    let before = earlier.find(|source| source.origin() != Origin::Injected);
    let Some(said) = before.filter(|source| source.origin() == Origin::Assistant) else { return [None; 3] };
    let newest_first = || said.ids.clone().rev();
    let option = mark_of(timeline.text(reply)).and_then(|choice| {
        newest_first().find(|&id| mark_of(timeline.text(id)).is_some_and(|mark| mark.eq_ignore_ascii_case(&choice)))
    });
    if !timeline.source(reply).passage.pieces.is_terse() {
        return [option, None, None];
    }
    let question = newest_first().take(tuning::MANY).find(|&id| timeline.piece(id).traits.has(Traits::QUESTION));
    [question.or(option).or(newest_first().next()), option, None]
}

/// The letter or digit that a text opens with, as `b`, `2) Keep it` and `Option B:` do.
fn mark_of(text: &str) -> Option<char> {
    let text = text.trim_start_matches(|sign: char| !sign.is_alphanumeric());
    let named = text.strip_prefix("Option ").or(text.strip_prefix("option "));
    let mut letters = named.unwrap_or(text).chars();
    let mark = letters.next()?;
    let is_alone = letters.next().is_none_or(|next| next.is_ascii_punctuation() || (next == ' ' && named.is_some()));
    is_alone.then_some(mark)
}
