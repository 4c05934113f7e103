//! The texts that the work follows, which stay whole: a request that came in a result, the approved plan, the skill in use,
//! and short documents such as a runbook or a schema.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Item, Origin, redact, replies};
use throughline_hosts::wordings;

use super::{Context, working_set::without_numbers};
use crate::{
    excerpt::{
        paths,
        read::{
            Traits,
            action::{Action, Purpose, first},
            text_of_files, without_escapes,
            words::Term,
        },
        render::WholeText,
        timeline::{Source, Timeline},
        tuning,
    },
    kit::{clip, frame},
    outcome,
};

const BEFORE_APPROVED_PLAN: &str = "Approved Plan";
const PROPOSED: (&str, &str) = ("<proposed_plan>", "</proposed_plan>");
/// A label, and the line break after the title.
const LABEL_TOKENS: usize = 8;

/// A text that is not redacted yet.
struct Text {
    source: usize,
    title: String,
    text: String,
}

/// The texts that fit in `room` tokens, of which documents get at most `document_room`, and what they take.
pub(super) fn choose(context: &Context<'_>, room: usize, document_room: usize) -> (Vec<WholeText>, usize) {
    let timeline = context.timeline;
    let mut chosen = Vec::<WholeText>::new();
    let mut left = room;
    let mut add = |text: &Text, max_bytes: usize, room: usize| {
        let is_new = chosen.iter().all(|other| other.source != text.source);
        if text.source >= timeline.folded || !is_new {
            return Some(0);
        }
        let safe = redact(text.text.trim());
        let clipped = clip(&safe, max_bytes, timeline.sources[text.source].reference, context.brief.tools);
        let body = format!("{}\n{}", text.title, clipped.as_deref().unwrap_or(&safe));
        let tokens = context.brief.counter.count(&body.replace('\n', "\n ")) + LABEL_TOKENS;
        (tokens <= room).then(|| {
            chosen.push(WholeText { source: text.source, body });
            tokens
        })
    };
    // These two are of use even with their middle cut out.
    for text in [request(context), plan(context)].into_iter().flatten() {
        let sizes = std::iter::successors(Some(text.text.len().min(left * 8)), |bytes| {
            (*bytes > tuning::ROW_BYTES).then(|| bytes * 3 / 4)
        });
        left -= sizes.into_iter().find_map(|bytes| add(&text, bytes, left)).unwrap_or(0);
    }
    if let Some(text) = skill(timeline).and_then(|skill| skill.text) {
        left -= add(&text, usize::MAX, left).unwrap_or(0);
    }
    let kept_free = left.saturating_sub(document_room);
    for text in documents(context).take(tuning::MANY) {
        left -= add(&text, usize::MAX, left - kept_free).unwrap_or(0);
    }
    (chosen, room - left)
}

/// The newest request, where it came in a result.
fn request(context: &Context<'_>) -> Option<Text> {
    let timeline = context.timeline;
    let message = context.outline.request_in_result?;
    let source =
        timeline.sources.iter().rposition(|source| source.message == message && source.origin() == Origin::User)?;
    let result = &timeline.sources[source.checked_sub(1)?];
    let reply = replies::of(timeline.partner(result)?.call()?, result.result()?).pop()?;
    Some(Text { source, title: "(the current request)".into(), text: reply.words })
}

fn plan(context: &Context<'_>) -> Option<Text> {
    let timeline = context.timeline;
    let mut current = timeline.sources.iter().enumerate().rev().take_while(|(_, source)| source.is_current());
    let (approval, (source, text)) = current.find_map(|(at, source)| match source.origin() {
        Origin::Call => Some((at, approved_by_result(timeline, at)?)),
        Origin::User => Some((at, approved_by_message(timeline, at)?)),
        _ => None,
    })?;
    // Any later word of the user's may have called it off.
    let title = match timeline.sources[approval + 1..].iter().find(|source| source.is_request()) {
        Some(next) => format!("(a plan that the user approved then; see what they wrote from #{} on)", next.reference),
        None => "(the plan that the user approved)".to_owned(),
    };
    // The newest request stays as a message.
    (context.outline.request != Some(timeline.sources[source].message)).then_some(Text { source, title, text })
}

fn approved_by_result(timeline: &Timeline<'_>, at: usize) -> Option<(usize, String)> {
    let source = &timeline.sources[at];
    let call = source.call()?;
    let (_, approved) = wordings::all(|it| it.plan_approvals).find(|(tool, _)| *tool == call.name)?;
    let verdict = timeline.partner(source)?.result()?.text.strip_prefix(approved)?;
    // The result has the plan with the user's edits.
    match verdict.split_once(BEFORE_APPROVED_PLAN).and_then(|(_, rest)| rest.split_once('\n')) {
        Some((_, plan)) => Some((source.partner?, plan.to_owned())),
        None => Some((at, call.arguments_object().get("plan")?.as_str()?.to_owned())),
    }
}

fn approved_by_message(timeline: &Timeline<'_>, at: usize) -> Option<(usize, String)> {
    let sources = &timeline.sources;
    let words = sources[at].original.message.typed().next()?;
    if !wordings::opens(words, |it| it.plan_handovers) {
        return None;
    }
    if words.len() > tuning::ROW_BYTES {
        return Some((at, words.to_owned()));
    }
    let said = sources[..at].iter().rposition(|source| source.origin() == Origin::Assistant)?;
    let (_, rest) = sources[said].original.message.texts().find_map(|(text, _)| text.split_once(PROPOSED.0))?;
    Some((said, rest.split_once(PROPOSED.1)?.0.to_owned()))
}

/// The skill that was loaded last, or the prompt of a slash command.
pub(super) struct Skill {
    /// Its name, and where it can be read again.
    pub line: String,
    text: Option<Text>,
}

pub(super) fn skill(timeline: &Timeline<'_>) -> Option<Skill> {
    let mut current = timeline.sources.iter().enumerate().rev().take_while(|(_, source)| source.is_current());
    current.find_map(|(at, source)| {
        let (name, text) = match source.origin() {
            Origin::Tool if !source.failed() && source.changed_at.is_none() => {
                let name = skill_of_call(timeline.partner(source)?)?;
                // A short result only says that the skill is being loaded.
                (name, Some(output(source)).filter(|text| text.len() > tuning::ROW_BYTES))
            }
            Origin::Injected => {
                let text = text_of(timeline, at)?;
                (skill_of_notice(text).or_else(|| command_before(timeline, at))?, Some(text.to_owned()))
            }
            _ => return None,
        };
        let name = redact(name.trim()).into_owned();
        let title = format!("(the skill {name}, which was loaded last)");
        let text = text.map(|text| Text { source: at, title, text });
        Some(Skill { line: format!("{name} (#{})", source.reference), text })
    })
}

fn skill_of_call(source: &Source<'_>) -> Option<String> {
    if let Some(call) = source.call().filter(|call| wordings::names(&call.name, |it| it.skill_tools)) {
        return first(&call.arguments_object(), &["skill", "name", "command"]).map(str::to_owned);
    }
    // Other hosts have the agent read the file, which lies outside its work.
    let mut viewed = source.action?.viewed.iter().filter(|path| path.contains("/.") || path.contains("\\."));
    let folder = viewed.find_map(|path| path.strip_suffix("SKILL.md")?.strip_suffix(['/', '\\']))?;
    Some(paths::file_name(folder).to_owned())
}

fn skill_of_notice(text: &str) -> Option<String> {
    let (name, _) =
        wordings::all(|it| it.around_skill).find_map(|(before, after)| text.strip_prefix(before)?.split_once(after))?;
    Some(paths::file_name(name.trim_end_matches(['/', '\\', '\r'])).to_owned())
}

/// The command whose prompt a source is. Its call is the block before, which a log has in a message of its own.
fn command_before(timeline: &Timeline<'_>, at: usize) -> Option<String> {
    let before = at.checked_sub(1)?;
    let last_words = text_of(timeline, before)?;
    timeline.sources[before].original.message.items().iter().find_map(|item| match item {
        Item::Text(block) if block.text.trim_end().ends_with(last_words) => {
            wordings::command_called(&block.text).map(str::to_owned)
        }
        _ => None,
    })
}

/// A source's text as it was written. A message's texts are its first sources.
fn text_of<'a>(timeline: &Timeline<'a>, at: usize) -> Option<&'a str> {
    let source = &timeline.sources[at];
    let earlier = timeline.sources[..at].iter().rev().take_while(|other| other.message == source.message);
    let (text, _) = frame::texts(&source.original.message).nth(earlier.count())?;
    Some(text)
}

/// The short results that the work may follow, the likeliest first. The signs are that no other call is like theirs, that
/// the user named them, and that they are worded as rules.
fn documents<'c>(context: &'c Context<'_>) -> impl Iterator<Item = Text> + 'c {
    let timeline = context.timeline;
    let mut kinds = FxHashMap::<&str, usize>::default();
    let mut namings = FxHashMap::<Term, usize>::default();
    for (call, action) in timeline.calls() {
        *kinds.entry(&action.kind).or_default() += 1;
        call.headline_terms().iter().for_each(|term| *namings.entry(*term).or_default() += 1);
    }
    let requests = timeline.sources.iter().filter(|source| source.is_request() && source.is_current());
    let typed: FxHashSet<_> =
        requests.filter(|source| source.passage.bytes <= tuning::LONG_BYTES).flat_map(Source::terms).collect();
    let is_named =
        |term: &Term| typed.contains(term) && namings[term] < tuning::FEW && timeline.rarity(*term) >= tuning::RARE;

    let mut ranked = Vec::new();
    for (at, result) in timeline.folded().filter(|(_, source)| is_document(source)) {
        let Some((call, action)) = timeline.partner(result).zip(result.action) else { continue };
        let is_one_off = kinds[&*action.kind] < tuning::FEW && timeline.calls().nth(tuning::MANY).is_some();
        let is_prose = count(result, Traits::PROSE) * 2 > result.pieces().len() && !result.passage.pieces.has_records();
        let signs = [
            is_one_off,
            (is_prose || is_one_off) && call.headline_terms().iter().any(is_named),
            is_prose && count(result, Traits::RULE) >= tuning::FEW,
        ];
        let signs = signs.into_iter().filter(|sign| *sign).count();
        if signs > 0 && call.repeated_by.is_none() {
            ranked.push((signs, at, call.headline()));
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().rev().map(|(_, source, title)| {
        let text = context.brief.cues.without_ignored(&output(&timeline.sources[source])).into_owned();
        Text { source, title: format!("{title} (whole)"), text }
    })
}

fn is_document(source: &Source<'_>) -> bool {
    let is_fetched = source.action.is_some_and(|action| action.purpose == Purpose::Other || action.prints_files());
    let is_short =
        source.result().is_some_and(|result| (tuning::ROW_BYTES..=tuning::DOCUMENT_BYTES).contains(&result.text.len()));
    let is_valid = source.is_current() && !source.failed() && source.changed_at.is_none();
    // Source code is for the working set, which knows whether it is still worked on.
    let is_source = source.action.is_some_and(Action::prints_files)
        && count(source, Traits::CODE) * tuning::FEW > source.pieces().len();
    is_fetched
        && is_short
        && is_valid
        && !is_source
        && count(source, Traits::ROUTINE | Traits::FILLER) * 2 < source.pieces().len()
}

fn count(source: &Source<'_>, traits: Traits) -> usize {
    source.pieces().iter().filter(|piece| piece.traits.has(traits)).count()
}

fn output(result: &Source<'_>) -> String {
    let output = without_escapes(result.result().map_or("", |result| outcome::output_of(&result.text)));
    without_numbers(text_of_files(&output)).0
}
