//! Gemini CLI's logs: one record a line, or in older versions one document with `messages`.
//!
//! A later record can complete an earlier one, so such a log is always read whole. Where the CLI shortens its own
//! history, by masking old results or by a summary, the first version of each message stands.

use std::collections::{BTreeSet, HashMap, HashSet};

use throughline_core::{
    Fingerprint, Format, Item, Message, Result, ToolOutcome, Usage,
    raw_json::{self as json, Object},
};

use super::{CONTEXT, SUMMARY};
use crate::log::{Form, History, Record, Refusal, Replayed, Wire, provenance};

pub(super) const FORM: Form = Form::Revised { is_header, claims, read };
/// In the context, the working folder is the first item after this.
const FOLDERS: &str = "**Workspace Directories:**";
const NOTICES: &[&str] = &["info", "warning", "error"];

fn is_header(record: &Object<'_>) -> bool {
    record.has("sessionId") && record.has("projectHash")
}

/// A reply tells whose log it is where the header is damaged.
fn claims(record: &Object<'_>) -> bool {
    is_header(record) || (record.kind() == "gemini" && record.has("id"))
}

/// One message's record, in its latest version.
struct Turn<'a> {
    raw: &'a str,
    fields: Object<'a>,
    /// Whether it was written as part of a history that replaced the old one, and so may be a copy.
    is_rewritten: bool,
}

/// Each has the index of a turn.
enum Event {
    Said(usize),
    RewoundToBefore(usize),
}

#[derive(Default)]
struct Log<'a> {
    session: Option<String>,
    turns: Vec<Turn<'a>>,
    events: Vec<Event>,
    /// The turns that the CLI itself still has, in order, and by their ids.
    live: BTreeSet<usize>,
    live_by_id: HashMap<String, usize>,
}

fn read<'a>(records: &[Record<'a>], wire: &dyn Wire) -> Replayed<'a> {
    let mut refused = Vec::new();
    let mut log = Log::default();
    for record in records {
        if log.take(record).is_none() {
            refused.push(Refusal(record.raw, "`messages` must be a list of objects".into()));
        }
    }
    let mut replay = Replay::new(&log.turns);
    for event in &log.events {
        match *event {
            Event::Said(at) => {
                if let Err(cause) = replay.say(at, wire) {
                    refused.push(Refusal(log.turns[at].raw, cause.to_string()));
                }
            }
            Event::RewoundToBefore(at) => replay.history.rewind(replay.starts[at]),
        }
    }
    replay.history.session = log.session.clone();
    let transcript = replay.history.finish(Format::Gemini);
    let unknown = log.turns.into_iter().filter(|turn| !turn.is_dialogue() && !NOTICES.contains(&&*turn.fields.kind()));
    Replayed { transcript, refused, unknown: unknown.map(|Turn { raw, fields, .. }| Record { raw, fields }).collect() }
}

impl Turn<'_> {
    fn is_dialogue(&self) -> bool {
        matches!(&*self.fields.kind(), "user" | "gemini")
    }

    fn id(&self) -> String {
        self.fields.word("id").into_owned()
    }
}

impl<'a> Log<'a> {
    /// `None` if the record is damaged.
    fn take(&mut self, Record { raw, fields }: &Record<'a>) -> Option<()> {
        if is_header(fields) {
            self.session = fields.name("sessionId");
        }
        let settings = fields.source("$set").and_then(Object::parse).unwrap_or_default();
        if let Some(list) = fields.source("messages").or(settings.source("messages")) {
            return self.replace_all(list);
        }
        if let Some(id) = fields.name("$rewindTo") {
            self.rewind_to(&id);
        } else if let Some(ids) = fields.object("$patch").get("removeIds") {
            self.remove(&serde_json::from_str(ids).unwrap_or_default());
        } else if let Some(&at) = self.live_by_id.get(&*fields.word("id")) {
            self.turns[at].raw = raw;
            self.turns[at].fields = fields.clone();
        } else if fields.has("type") {
            self.add(raw, fields.clone());
        }
        Some(())
    }

    fn add(&mut self, raw: &'a str, fields: Object<'a>) {
        let at = self.turns.len();
        self.live_by_id.extend(fields.name("id").map(|id| (id, at)));
        self.live.insert(at);
        self.events.push(Event::Said(at));
        self.turns.push(Turn { raw, fields, is_rewritten: false });
    }

    /// Takes a list of all the messages that the CLI now has.
    fn replace_all(&mut self, list: &'a str) -> Option<()> {
        let mut gone: HashSet<String> = self.live_by_id.keys().cloned().collect();
        for raw in json::elements(list).ok()? {
            let fields = Object::parse(raw)?;
            if !gone.remove(&*fields.word("id")) {
                self.add(raw, fields);
            }
        }
        self.remove(&gone);
        Some(())
    }

    fn rewind_to(&mut self, id: &str) {
        let Some(&first) = self.live_by_id.get(id) else { return };
        self.events.push(Event::RewoundToBefore(first));
        for at in self.live.split_off(&first) {
            self.live_by_id.remove(&self.turns[at].id());
        }
    }

    /// Removing the newest messages is a rewind, and removing all but the newest replaces the history.
    fn remove(&mut self, ids: &HashSet<String>) {
        let mut removed: Vec<usize> = ids.iter().filter_map(|id| self.live_by_id.remove(id)).collect();
        removed.retain(|at| self.live.remove(at) && self.turns[*at].is_dialogue());
        let (Some(&first), Some(&last)) = (removed.iter().min(), removed.iter().max()) else { return };

        let is_dialogue = |at: &&usize| self.turns[**at].is_dialogue();
        if self.live.range(first..).find(is_dialogue).is_none() {
            self.events.push(Event::RewoundToBefore(first));
        } else if self.live.range(..last).filter(is_dialogue).all(|&at| self.turns[at].raw.contains(CONTEXT)) {
            for &at in self.live.range(last..) {
                self.turns[at].is_rewritten |= self.turns[at].is_dialogue();
            }
        }
    }
}

/// What a message is known by, where the CLI may have shortened it.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Result(String),
    Items(Vec<Fingerprint>),
}

impl Identity {
    fn of(message: &Message) -> Self {
        match message.results().next() {
            Some(result) => Self::Result(result.call_id.clone()),
            None => Self::Items(message.fingerprints().to_vec()),
        }
    }
}

/// Makes the history out of the turns.
struct Replay<'a> {
    turns: &'a [Turn<'a>],
    history: History,
    /// For each turn, where in the history its first message stands.
    starts: Vec<usize>,
    places: HashMap<Identity, usize>,
    /// The ids of the calls whose results have a record of their own.
    answered: HashSet<String>,
    /// How each call went, by its id.
    outcomes: HashMap<String, ToolOutcome>,
    follows_summary: bool,
}

impl<'a> Replay<'a> {
    fn new(turns: &'a [Turn<'a>]) -> Self {
        let users = turns.iter().filter(|turn| turn.fields.kind() == "user");
        let parts = users.flat_map(|turn| turn.fields.objects("content"));
        Self {
            turns,
            history: History::default(),
            starts: vec![0; turns.len()],
            places: HashMap::new(),
            answered: parts.filter_map(|part| part.object("functionResponse").name("id")).collect(),
            outcomes: turns.iter().flat_map(|turn| turn.fields.objects("toolCalls")).filter_map(outcome).collect(),
            follows_summary: false,
        }
    }

    fn say(&mut self, at: usize, wire: &dyn Wire) -> Result<()> {
        let turn = &self.turns[at];
        self.starts[at] = self.history.messages.len();
        self.history.model = turn.fields.name("model").or(self.history.model.take());
        for message in messages_of(&turn.fields, &self.answered, &self.outcomes, wire)? {
            let text = first_text(&message);
            // The CLI makes up a reply that thanks for its summary.
            if std::mem::take(&mut self.follows_summary) && turn.fields.kind() == "gemini" {
                continue;
            }
            if turn.is_rewritten && turn.fields.kind() == "user" && text.contains(SUMMARY) {
                self.history.summary(text);
                self.follows_summary = true;
                continue;
            }
            self.history.folder = folder_in(text).or(self.history.folder.take());
            let identity = Identity::of(&message);
            match self.original_of(&identity).filter(|_| turn.is_rewritten) {
                Some(original) => self.starts[at] = original,
                None => {
                    self.places.insert(identity, self.history.messages.len());
                    self.history.messages.push(message);
                }
            }
        }
        Ok(())
    }

    /// Where such a message stands in the current branch.
    fn original_of(&self, identity: &Identity) -> Option<usize> {
        let at = *self.places.get(identity)?;
        (Identity::of(self.history.messages.get(at)?) == *identity).then_some(at)
    }
}

fn outcome(call: Object<'_>) -> Option<(String, ToolOutcome)> {
    let outcome = match &*call.word("status") {
        "success" => ToolOutcome::Worked,
        "error" | "cancelled" => ToolOutcome::Failed,
        _ => return None,
    };
    Some((call.name("id")?, outcome))
}

fn first_text(message: &Message) -> &str {
    if let Some(Item::Text(text)) = message.items().first() { &text.text } else { "" }
}

fn folder_in(text: &str) -> Option<String> {
    let (_, list) = text.strip_prefix(CONTEXT)?.split_once(FOLDERS)?;
    Some(list.trim_start().strip_prefix("- ")?.lines().next()?.trim().to_owned())
}

/// A record's message, and for a reply the results that only it holds.
fn messages_of(
    record: &Object<'_>,
    answered: &HashSet<String>,
    outcomes: &HashMap<String, ToolOutcome>,
    wire: &dyn Wire,
) -> Result<Vec<Message>> {
    let content = parts_in(record.get("content"));
    let calls = record.objects("toolCalls");
    let contents = match &*record.kind() {
        "user" => vec![("user", content)],
        "gemini" => {
            let unrecorded = calls.iter().filter(|call| !answered.contains(&*call.word("id")));
            vec![("model", reply(record, content, &calls)), ("user", unrecorded.flat_map(result_of).collect())]
        }
        // A tool's audio or video is sent in the user's role, and logged as a notice.
        "info" if content.iter().any(|part| part.has("inlineData")) => vec![("user", content)],
        _ => Vec::new(),
    };

    let mut own = provenance(record, &record.clone().take(|key| key == "displayContent"));
    own.host_id = record.name("id");
    own.usage = usage(&record.object("tokens"));
    let mut messages = Vec::new();
    for (role, parts) in contents.into_iter().filter(|(_, parts)| !parts.is_empty()) {
        let results = parts.iter().filter(|part| part.has("functionResponse"));
        let outcome_of = |part: &Object<'_>| outcomes.get(&*part.object("functionResponse").word("id")).copied();
        own.outcomes = results.map(|part| outcome_of(part).unwrap_or_default()).collect();
        let parts = json::list(parts.into_iter().map(|part| as_sent(part).json()));
        let fields = Object::default().with_text("role", role).with("parts", parts);
        messages.push(wire.parse(Format::Gemini, &json::compact(&fields.json()))?.with_provenance(own.clone()));
        own.host_id = None;
        own.usage = None;
    }
    Ok(messages)
}

/// The parts of a content that is a string, a part, or a list of either.
fn parts_in(content: Option<&str>) -> Vec<Object<'static>> {
    let content = content.unwrap_or("[]");
    let pieces = json::elements(content).unwrap_or_else(|_| vec![content]);
    let part = |json: &str| match Object::parse(json) {
        Some(part) => part.into_owned(),
        None => Object::default().with_text("text", &json::text(json).unwrap_or_else(|| json::compact(json).into())),
    };
    let is_empty = |part: &Object<'_>| part.fields().all(|field| field == ("text", "\"\""));
    pieces.into_iter().map(part).filter(|part| !is_empty(part)).collect()
}

fn reply(record: &Object<'_>, content: Vec<Object<'static>>, calls: &[Object<'_>]) -> Vec<Object<'static>> {
    if content.iter().any(|part| part.has("functionCall")) {
        return content;
    }
    let thought = |thought: &Object<'_>| {
        let text = format!("{}\n{}", thought.word("subject"), thought.word("description"));
        Object::default().with_text("text", text.trim()).with("thought", "true")
    };
    let call = |call: &Object<'_>| {
        let function = call.clone().take(|key| matches!(key, "id" | "name" | "args"));
        Object::default().with("functionCall", function.json())
    };
    record.objects("thoughts").iter().map(thought).chain(content).chain(calls.iter().map(call)).collect()
}

fn result_of(call: &Object<'_>) -> Vec<Object<'static>> {
    let Some(text) = call.get("result").filter(|json| json.starts_with('"')) else {
        return parts_in(call.get("result"));
    };
    let function = call.clone().take(|key| matches!(key, "id" | "name"));
    let function = function.with("response", Object::default().with("output", text).json());
    vec![Object::default().with("functionResponse", function.json())]
}

/// The log has the tool's name before each id, and the CLI takes it off for a request.
fn as_sent(mut part: Object<'static>) -> Object<'static> {
    for key in ["functionCall", "functionResponse"] {
        let function = part.object(key);
        let id = function.word("id").strip_prefix(&format!("{}__", function.word("name"))).map(str::to_owned);
        if let Some(id) = id {
            let function = function.with_text("id", &id).json();
            part.set(key, function);
        }
    }
    part
}

fn usage(tokens: &Object<'_>) -> Option<Usage> {
    let count = |key| tokens.number(key).unwrap_or(0);
    let mut usage = Usage::new(count("input"), count("output").saturating_add(count("thoughts")));
    usage.cache_read = count("cached");
    (usage.input > 0).then_some(usage)
}
