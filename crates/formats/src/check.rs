//! Finds what a provider would refuse. It walks the list as a server does, and shares no logic with the repairs.

use std::collections::{HashSet, VecDeque};

use throughline_core::{Call, Item, Message, Role, ToolResult, Transcript};

use crate::{
    Fault, FaultKind,
    api::{self, Api, IdScope, Rules},
    json::{self, Object},
    wire::{self, Layout, Part, Picture, block},
};

/// The faults of a transcript in its own format, as it was read. Calls of the last round may be open.
pub fn check(source: &Transcript) -> Vec<Fault> {
    let request = source.envelope.as_deref().and_then(Object::parse).unwrap_or_default();
    let api = api::of(source.format);
    let mut checker = Checker { source, api, rules: api.rules(), request, faults: Vec::new() };
    checker.request();
    checker.pairs();
    if checker.rules.starts_with_user {
        checker.opening();
    }
    for (at, message) in source.messages.iter().enumerate() {
        checker.content(at, message);
    }
    api.check(&mut checker);
    checker.faults.sort_by_key(|fault| fault.message);
    checker.faults
}

pub(crate) struct Checker<'a> {
    pub source: &'a Transcript,
    api: &'static dyn Api,
    rules: &'static Rules,
    pub request: Object<'a>,
    faults: Vec<Fault>,
}

impl Checker<'_> {
    pub fn fault(&mut self, kind: FaultKind, at: impl Into<Option<usize>>, detail: &str) {
        self.faults.push(Fault { kind, message: at.into().map(|at| at + 1), detail: detail.into() });
    }

    fn request(&mut self) {
        let source = self.source;
        let system = source.preamble.instructions.iter().filter(|message| message.role() == Role::System).count();
        let is_empty = source.messages.is_empty() && source.preamble.instructions.len() == system;
        if is_empty && !source.held_by_provider && (!self.api.answers_instructions_alone() || system == 0) {
            self.fault(FaultKind::Blank, None, "there are no messages");
        }
    }

    /// For OpenAI's APIs.
    pub fn tool_count(&mut self) {
        if self.request.objects("tools").len() > 128 {
            self.fault(FaultKind::Request, None, "there are more than 128 tools");
        }
    }

    fn pairs(&mut self) {
        let messages = &self.source.messages;
        let rules = self.rules;
        // A log's host joins the records of a reply, and those of its results, before it sends them.
        let in_runs = rules.pairs_by_id || (rules.results_share_message && self.source.host.is_some());
        let mut waiting: VecDeque<(&Call, usize)> = VecDeque::new();
        let mut used = HashSet::new();
        let mut answering = false;
        // Whether a turn of the host's has followed the calls that wait.
        let mut has_gone_on = false;
        // The calls whose results may come at any time.
        let mut running: Vec<&str> = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            let is_aside = message.role() == Role::System || message.effects().is_signal;
            if rules.pairs_by_id && is_aside && !waiting.is_empty() {
                answering = true;
                has_gone_on = true;
                continue;
            }
            let late = rules.results_share_message && answering && !in_runs;
            let same_reply = in_runs && !answering && message.role() == Role::Assistant;
            for (index, item) in message.items().iter().enumerate() {
                let is_result = matches!(item, Item::Result(_));
                let starts_anew = !same_reply && (index == 0 || message.role() != Role::Assistant);
                let ends_round = if is_result { late } else { starts_anew };
                if ends_round {
                    for (_, call) in std::mem::take(&mut waiting) {
                        self.fault(FaultKind::DeadCall, call, "a call has no result directly after it");
                    }
                }
                match item {
                    Item::Result(result) if result.stands_alone => {}
                    Item::Result(result) => {
                        let still_running = running.iter().position(|id| *id == result.call_id);
                        match (take_answered(&mut waiting, result), still_running) {
                            (Some(call), _) => self.api.check_pair(self, at, &messages[call], message),
                            (None, Some(call)) => drop(running.remove(call)),
                            (None, None) if self.source.held_by_provider => {}
                            _ => self.fault(FaultKind::OrphanResult, at, "a result answers no call directly before it"),
                        }
                        running.extend(result.is_running.then_some(result.call_id.as_str()));
                    }
                    Item::Call(call) if call.is_async => running.push(&call.id),
                    Item::Call(call) => {
                        let plain = call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
                        let needs_id = !(rules.pairs_by_name && call.lacks_id());
                        let twin =
                            if needs_id { waiting.iter().position(|(other, _)| other.id == call.id) } else { None };
                        let is_waited_for = twin.and_then(|twin| waiting.remove(twin)).is_some();
                        waiting.push_back((call, at));
                        if is_waited_for | (rules.id_scope == IdScope::List && !used.insert(&call.id)) {
                            self.fault(FaultKind::CallId, at, "a call's id is repeated");
                        } else if call.id.is_empty() || (rules.has_plain_ids && !plain) {
                            self.fault(FaultKind::CallId, at, "a call's id is missing or malformed");
                        }
                    }
                    _ => {}
                }
            }
            answering = message.role() != Role::Assistant;
            has_gone_on &= answering;
        }
        for (_, call) in waiting.into_iter().filter(|_| has_gone_on) {
            self.fault(FaultKind::DeadCall, call, "a call has no result directly after it");
        }
    }

    /// For an API whose lists start with the user.
    fn opening(&mut self) {
        let source = self.source;
        let is_opened = source.held_by_provider
            || source.preamble.instructions.iter().any(|message| message.role() != Role::System);
        let Some(first) = source.messages.first().filter(|_| !is_opened) else { return };
        if !matches!(first.role(), Role::User | Role::System) && !wire::has_opaque(first, "compaction") {
            self.fault(FaultKind::Role, 0, "the first message is not the user's");
        }
    }

    fn content(&mut self, at: usize, message: &Message) {
        if wire::is_empty(message) {
            return self.fault(FaultKind::Blank, at, "the message is empty");
        }
        let Some(layout) = Layout::of(message) else { return };
        for (part, item) in layout.parts.iter().zip(message.items()) {
            if matches!(item, Item::Call(call) if call.name.is_empty()) {
                self.fault(FaultKind::Block, at, "a call names no tool");
            }
            if matches!(item, Item::Call(_)) && !self.api.has_sound_arguments(part, &layout.fields) {
                self.fault(FaultKind::Arguments, at, "a call's arguments are not a JSON object");
            }
            match (part, item) {
                (Part::Block(result), Item::Result(_)) if !self.api.has_sound_result(result) => {
                    self.fault(FaultKind::Block, at, "a result's content is not a JSON object");
                }
                (Part::Block(result), Item::Result(_)) => {
                    self.output(at, self.api.result_content(result).as_deref().or(Some("[]")));
                }
                (Part::Whole, Item::Result(_)) if self.api.holds_text(&layout.fields) => {
                    self.output(at, self.api.result_content(&layout.fields).as_deref());
                }
                (Part::Block(block), _) => {
                    let is_string = self.rules.takes_blank_string && layout.fields.text("content").is_some();
                    let is_white_space =
                        self.rules.takes_white_space && layout.role == Role::Assistant && block.name("text").is_some();
                    let may_be_blank = is_string || is_white_space;
                    self.block(at, layout.role, block, may_be_blank);
                }
                _ => {}
            }
        }
    }

    fn output(&mut self, at: usize, content: Option<&str>) {
        match content.and_then(json::objects) {
            Some(blocks) => {
                blocks.iter().for_each(|block| self.block(at, Role::Tool, block, self.rules.takes_blank_in_result))
            }
            None if content.is_some_and(|json| json.starts_with('"')) => {}
            None => self.fault(FaultKind::Block, at, "a result's content is neither text nor a list of blocks"),
        }
    }

    fn block(&mut self, at: usize, role: Role, block: &Object<'_>, may_be_blank: bool) {
        if block::is_misplaced(self.source.format, role, &block.kind()) {
            self.fault(FaultKind::Block, at, "a block is of a type that this format or role lacks");
        } else if !may_be_blank && block::is_blank(block) {
            self.fault(FaultKind::Blank, at, "a text block is blank");
        } else if Picture::of(block).is_some_and(|picture| picture.is_damaged()) {
            self.fault(FaultKind::Block, at, "a picture's bytes are damaged");
        }
    }

    /// Reports reasoning that no reply follows, and gives the index of each other message that is only reasoning.
    pub fn reasoning_with_reply(&mut self) -> Vec<usize> {
        let mut followed = Vec::new();
        let mut reply_follows = false;
        for (at, message) in self.source.messages.iter().enumerate().rev() {
            if !wire::is_only_reasoning(message) {
                reply_follows = message.role() == Role::Assistant;
            } else if reply_follows {
                followed.push(at);
            } else {
                self.fault(FaultKind::Reasoning, at, "reasoning lacks the reply that followed it");
            }
        }
        followed
    }
}

/// Takes the call that a result answers out of those that wait, and gives the index of its message.
fn take_answered(waiting: &mut VecDeque<(&Call, usize)>, result: &ToolResult) -> Option<usize> {
    let by_id = waiting.iter().position(|(call, _)| call.id == result.call_id);
    let at = by_id.or_else(|| waiting.iter().position(|(call, _)| result.answers(call)))?;
    waiting.remove(at).map(|(_, message)| message)
}

/// Whether a call's `arguments` are a string that holds a JSON object.
pub(crate) fn has_object_text(tool: &Object<'_>) -> bool {
    tool.text("arguments").is_some_and(|json| Object::parse(&json).is_some())
}
