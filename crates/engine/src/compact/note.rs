//! The agent's own hand-over note.
//!
//! Shortly before a compaction, the caller is asked to have one written in the background. The question is stored first,
//! so that no retry and no other process asks again. If the answer is stored by the time of the compaction, it takes the
//! place of a summary. Nothing waits for it.

use async_trait::async_trait;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use throughline_core::{
    Error, ErrorKind, Format, Message, Original, Preamble, RecordScope, Reference, Result, Role, Session, Spent,
    Summarizer, Summary, SummaryRequest, SummaryStyle, Usage, digest, json::to_json, redact,
};
use throughline_policy::{Situation, Verdict, summary::vet_summary};

use super::{
    History, Stored,
    summary::{ChosenSummary, reason},
};
use crate::{Address, Engine, Settings, SummaryReport, archive::records, runtime, session::ledger::Ledger};

/// How the question starts, by which a proxy knows that it is no part of the conversation.
pub const NOTE_OPENING: &str = "[An automatic request, not the user's] This conversation will soon be compacted.";
const MAX_TOKENS: usize = 1_500;
/// A shorter one is not worth a model call.
const MIN_TOKENS: usize = 100;
/// It is asked for about this many steps before a compaction. They count for between these parts of the context.
const STEPS_AHEAD: usize = 3;
const LEAST_LEAD_PART: usize = 16;
const MOST_LEAD_PART: usize = 4;
/// A note that the work has left further behind than this part of the window would mislead.
const STALE_PART: usize = 2;

/// A question for the agent's own model.
///
/// Send it in the background, as one more user message after the request that was just prepared, with the same tools, so
/// that the provider reads the rest from its cache. Run no call that the model makes, and keep both the question and the
/// answer out of the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NoteRequest {
    /// What to pass to [`Engine::observe_note`].
    pub id: String,
    /// The question.
    pub prompt: String,
    /// About how long the answer should be.
    pub max_tokens: usize,
}

/// A note that was asked for, and what it cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AskedNote {
    /// The end of the branch then.
    pub leaf: Reference,
    /// Nothing, where no answer came.
    pub spent: Spent,
}

/// A note that was asked for, as it is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Note {
    /// The end of the branch then. The note may tell of anything up to there.
    leaf: Reference,
    /// The newest reply then. Some clients change their last message, and that is no reason to ask again.
    reply: Reference,
    /// The newest original that its model has surely seen.
    reaches: Reference,
    max_tokens: usize,
    text: Option<String>,
    failure: Option<String>,
    spent: Spent,
    lines_removed: usize,
    lines_trimmed: usize,
}

/// Where a branch stands with the note for its next compaction.
#[derive(Default)]
pub(crate) struct NoteState {
    /// The leaf of its last compaction.
    since: Reference,
    asked: Option<Note>,
}

impl NoteState {
    /// What a compaction of this history gets, if a note was asked for.
    pub(super) fn chosen(&self, history: &[Original], window: usize) -> Option<ChosenSummary> {
        let note = self.asked.as_ref()?;
        let since = history.iter().rev().take_while(|original| original.reference > note.reaches);
        let is_stale = since.map(|original| original.tokens).sum::<usize>() > window / STALE_PART;
        let text = note.text.clone().filter(|_| !is_stale);
        let why_none = if is_stale { "too much has happened since" } else { "it did not come in time" };
        let report = SummaryReport {
            is_note: true,
            failure: text.is_none().then(|| note.failure.clone().unwrap_or_else(|| why_none.to_owned())),
            spent: note.spent,
            lines_removed: note.lines_removed,
            lines_trimmed: note.lines_trimmed,
            ..SummaryReport::default()
        };
        Some(ChosenSummary::of_note(text, note.reaches, report))
    }
}

/// Whether notes are on, and the trigger would fire after a few more steps like the last of these sized messages.
pub(crate) fn is_near<'a>(
    now: Situation,
    messages: impl DoubleEndedIterator<Item = (&'a Message, usize)>,
    settings: &Settings,
) -> bool {
    let Some(trigger) = settings.trigger.filter(|_| settings.notes) else { return false };
    trigger.decide(&soon(now, messages), &settings.prices).verdict == Verdict::Compact
}

/// The most that a context of this size is taken to have in a few steps of a usual size.
pub(super) fn largest_soon(tokens: usize) -> usize {
    tokens.saturating_add(tokens / MOST_LEAD_PART)
}

/// The situation after a few more steps like the last of these sized messages.
pub(super) fn soon<'a>(now: Situation, messages: impl DoubleEndedIterator<Item = (&'a Message, usize)>) -> Situation {
    let mut steps = 0;
    let mut recent = 0;
    let mut mean_step = 0;
    let mut in_reply = false;
    for (message, tokens) in messages.rev() {
        let was_in_reply = std::mem::replace(&mut in_reply, message.role() == Role::Assistant);
        if was_in_reply && !in_reply {
            steps += 1;
            mean_step = recent / steps;
        }
        if steps == STEPS_AHEAD {
            break;
        }
        recent += tokens;
    }
    let mut then = now;
    then.carried += STEPS_AHEAD * now.tokens.saturating_sub(now.target);
    // Where steps are large for the window, a single one can cross the whole lead.
    then.tokens += recent.clamp(now.tokens / LEAST_LEAD_PART, now.tokens / MOST_LEAD_PART).max(mean_step);
    then
}

/// A question, and the record that says that it was asked.
pub(crate) struct Question {
    request: NoteRequest,
    note: Note,
}

impl Question {
    /// `None` if one was asked already, or a compaction within `budget` would have no place for the answer. The model
    /// has seen the history up to `reaches`, and can answer with `room` tokens.
    pub fn about(
        ledger: &Ledger,
        history: &History<'_>,
        reaches: Reference,
        budget: usize,
        room: usize,
    ) -> Option<Self> {
        let Stored { note: NoteState { since, asked: None }, .. } = history.stored else { return None };
        if history.planner.needs_model() {
            return None;
        }
        let slot = history.planner.summary_slot(&history.brief(history.originals, budget))?;
        // Models overshoot, and the slot must also hold the note's title.
        let max_tokens = MAX_TOKENS.min(slot.max_tokens.min(room) / 5 * 4);
        if max_tokens < MIN_TOKENS {
            return None;
        }
        let leaf = history.originals.last()?.reference;
        let reply = history.originals.iter().rfind(|original| original.message.role() == Role::Assistant)?.reference;
        // A session that was forgotten and begun again has another archive, and so takes no answer to an old question.
        let id = format!("{since}/{}", &digest(to_json(&(ledger.session.archive, leaf)))[..16]);
        let request = NoteRequest { id, prompt: prompt(max_tokens, history.settings.focus.as_deref()), max_tokens };
        Some(Self { request, note: Note { leaf, reply, reaches, max_tokens, ..Note::default() } })
    }

    /// Adds it to the ledger. It may be sent once that is committed.
    pub fn record(self, ledger: &mut Ledger) -> NoteRequest {
        ledger.add_record(records::record(records::note(&self.request.id), &self.note));
        self.request
    }
}

fn prompt(max_tokens: usize, focus: Option<&str>) -> String {
    let words = max_tokens / 3 * 2;
    let focus = focus.map(|focus| format!(" Above all, cover this: {}", to_json(&redact(focus)))).unwrap_or_default();
    format!(
        "{NOTE_OPENING} Write a hand-over note from which you can go on afterwards, in at most {words} words: the goal; \
         your decisions and their reasons; running results, with their exact names and figures; what is done; and the \
         next step. Write short lines, and say only what is so: a line is dropped if it has a name or a quotation that this \
         conversation lacks, or gives as a rule what the user did not say. Do not go on with the work. Call no tool, and \
         reply with the note alone.{focus}"
    )
}

impl Engine {
    pub(super) async fn note_state(&self, ledger: &Ledger, leaf: Reference) -> Result<NoteState> {
        let branch: FxHashSet<Reference> = ledger.branch(leaf).map(|step| step.entry.last).collect();
        let by_host = self.stand_in(&ledger.session, records::HOST_COMPACTION).await?.map(|summary| summary.through);
        let compactions = ledger.views.iter().filter_map(|view| view.details.compacted_at).chain(by_host);
        // A request that is compacted again gets the same note as the first time.
        let since = compactions.filter(|at| *at < leaf && branch.contains(at)).max().unwrap_or_default();

        let scope = RecordScope::Session(ledger.session.archive);
        let stored = self.store.records(&scope, &records::note(&format!("{since}/"))).await?;
        let notes = stored.iter().filter_map(records::value::<Note>).filter(|note| branch.contains(&note.reply));
        let mut asked = notes.max_by_key(|note| branch.contains(&note.leaf));
        if let Some(note) = asked.as_mut().filter(|note| !branch.contains(&note.leaf)) {
            note.text = None;
            note.failure = Some("a message that it tells of was changed".into());
        }
        Ok(NoteState { since, asked })
    }

    /// Those of a session itself, on any of its branches.
    pub(crate) async fn asked_notes(&self, session: &Session) -> Result<Vec<AskedNote>> {
        let stored = self.store.records(&RecordScope::Session(session.archive), &records::note("")).await?;
        let notes = stored.iter().filter_map(records::value::<Note>);
        Ok(notes.map(|note| AskedNote { leaf: note.leaf, spent: note.spent }).collect())
    }

    /// Takes the answer to a [`NoteRequest`]: its text, or `None` if the model failed, was cut off or called a tool. It
    /// says whether the note is kept.
    pub async fn observe_note(
        &self,
        address: &Address,
        id: &str,
        text: Option<&str>,
        usage: Option<Usage>,
    ) -> Result<bool> {
        self.write_note(address, id, &Answered { text, usage }).await
    }

    /// Has a [`NoteRequest`] answered by a summarizer that holds the conversation itself, and says whether the note is
    /// kept. It is checked as any summary is, but keeps the numbers that the model computed. Only the first answer counts.
    pub async fn write_note(&self, address: &Address, id: &str, model: &dyn Summarizer) -> Result<bool> {
        let session = self.session(address).await?;
        let (scope, key) = (RecordScope::Session(session.archive), records::note(id));
        let unknown = || Error::new(ErrorKind::NotFound, "the session has asked for no such note");
        let mut note: Note = self.recorded(&scope, &key).await?.ok_or_else(unknown)?;
        if note.text.is_some() || note.failure.is_some() {
            return Ok(note.text.is_some());
        }
        let mut request = SummaryRequest::new(Vec::new(), note.max_tokens);
        request.style = SummaryStyle::Note;
        let late = |_| Error::new(ErrorKind::Model, "timed out");
        let answer = tokio::time::timeout(model.deadline(), model.summarize(&request)).await.map_err(late);
        note.spent = request.meter.spent();

        // The model has read its instructions and tools too, and may name what is only there.
        let Preamble { mut instructions, tools, .. } = self.preamble_of(&session).await?;
        instructions.extend(tools.map(|tools| self.codec.user_text(Format::Chat, &tools)));
        let preamble = instructions.into_iter().map(|message| Original::new(Reference::default(), message, 0));

        // The session is let go before the long work of checking.
        let (ledger, counter, leaf) = (self.ledger_of(&session.key).await?, self.counter.clone(), note.leaf);
        let vetted = runtime::blocking(move || {
            let region: Vec<Original> = preamble.chain(ledger.originals(leaf, &*counter)).collect();
            drop(ledger);
            vet_summary(&answer??, &request, &region, &*counter)
        });
        match vetted.await {
            Ok(vetted) => {
                note.lines_removed = vetted.ungrounded;
                note.lines_trimmed = vetted.trimmed;
                note.text = Some(vetted.text);
            }
            Err(error) => note.failure = Some(reason(&error)),
        }
        self.store.put_record(&scope, &records::record(key, &note)).await?;
        Ok(note.text.is_some())
    }
}

/// A model that the caller has asked by itself.
struct Answered<'a> {
    text: Option<&'a str>,
    usage: Option<Usage>,
}

#[async_trait]
impl Summarizer for Answered<'_> {
    fn name(&self) -> &str {
        "the agent's model"
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary> {
        request.meter.add(self.usage.unwrap_or_default());
        self.text.map(Summary::new).ok_or_else(|| Error::new(ErrorKind::Model, "the model failed, or called a tool"))
    }
}
