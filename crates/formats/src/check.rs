//! Finds what a provider would refuse. It walks the list as a server does, and shares no logic with the repairs.

use std::collections::{HashMap, HashSet};

use throughline_core::{Format, Item, Message, Role, Transcript};

use crate::{
    Fault, FaultKind, cache,
    json::{self, Object},
    request::field_instruction,
    wire::{self, Layout, Part, Picture, block},
};

/// The faults of a transcript in its own format, as it was read. Calls of the last round may be open.
pub fn check(source: &Transcript) -> Vec<Fault> {
    let request = source.envelope.as_deref().and_then(Object::parse).unwrap_or_default();
    let mut checker = Checker { source, format: source.format, request, faults: Vec::new() };
    checker.request();
    checker.pairs();
    checker.server_tools();
    for (at, message) in source.messages.iter().enumerate() {
        checker.role(at, message);
        checker.content(at, message);
    }
    checker.reasoning();
    checker.faults.sort_by_key(|fault| fault.message);
    checker.faults
}

struct Checker<'a> {
    source: &'a Transcript,
    format: Format,
    request: Object<'a>,
    faults: Vec<Fault>,
}

fn fields(message: &Message) -> Object<'_> {
    Object::parse(message.raw()).unwrap_or_default()
}

impl Checker<'_> {
    fn fault(&mut self, kind: FaultKind, at: impl Into<Option<usize>>, detail: &str) {
        self.faults.push(Fault { kind, message: at.into().map(|at| at + 1), detail: detail.into() });
    }

    fn request(&mut self) {
        let source = self.source;
        let system = source.preamble.instructions.iter().filter(|message| message.role() == Role::System).count();
        let is_empty = source.messages.is_empty() && source.preamble.instructions.len() == system;
        if is_empty && !source.held_by_provider && (self.format != Format::Responses || system == 0) {
            self.fault(FaultKind::Blank, None, "there are no messages");
        }
        if self.request.has("previous_response_id") && self.request.has("conversation") {
            self.fault(FaultKind::Request, None, "`previous_response_id` and `conversation` exclude each other");
        }
        if self.format == Format::Anthropic {
            if system > usize::from(field_instruction(self.format, &self.request).is_some()) {
                self.fault(FaultKind::Role, None, "a system message stands first; it belongs in `system`");
            }
            let in_list: usize = source.messages.iter().map(|message| cache::markers(message).len()).sum();
            if in_list + cache::fixed_markers(source, true) > cache::MAX_MARKERS {
                self.fault(FaultKind::Request, None, "there are more than four cache markers");
            }
        }
    }

    fn pairs(&mut self) {
        let (messages, anthropic) = (&self.source.messages, self.format == Format::Anthropic);
        // A log's host joins the records of a reply, and those of its results, before it sends them.
        let in_runs = self.format == Format::Responses || (anthropic && self.source.host.is_some());
        let (mut waiting, mut used, mut answering) = (HashMap::new(), HashSet::new(), false);
        // The calls whose results may come at any time.
        let mut running: Vec<&str> = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            let is_aside = message.role() == Role::System || message.effects().is_signal;
            if self.format == Format::Responses && is_aside && !waiting.is_empty() {
                answering = true;
                continue;
            }
            let late = anthropic && answering && !in_runs;
            let same_reply = in_runs && !answering && message.role() == Role::Assistant;
            for (index, item) in message.items().iter().enumerate() {
                let is_result = matches!(item, Item::Result(_));
                if if is_result { late } else { !same_reply && (index == 0 || message.role() != Role::Assistant) } {
                    for (_, call) in std::mem::take(&mut waiting) {
                        self.fault(FaultKind::DeadCall, call, "a call has no result directly after it");
                    }
                }
                match item {
                    Item::Result(result) if result.stands_alone => {}
                    Item::Result(result) => {
                        let still_running = running.iter().position(|id| *id == result.call_id);
                        match (waiting.remove(&result.call_id), still_running) {
                            (Some(call), _) => self.result_kind(at, &messages[call], message),
                            (None, Some(call)) => drop(running.remove(call)),
                            (None, None) if self.source.held_by_provider => {}
                            _ => self.fault(FaultKind::OrphanResult, at, "a result answers no call directly before it"),
                        }
                        running.extend(result.is_running.then_some(result.call_id.as_str()));
                    }
                    Item::Call(call) if call.is_async => running.push(&call.id),
                    Item::Call(call) => {
                        let plain = call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
                        if waiting.insert(call.id.clone(), at).is_some() | (anthropic && !used.insert(&call.id)) {
                            self.fault(FaultKind::CallId, at, "a call's id is repeated");
                        } else if call.id.is_empty() || (anthropic && !plain) {
                            self.fault(FaultKind::CallId, at, "a call's id is missing or malformed");
                        }
                    }
                    _ => {}
                }
            }
            answering = message.role() != Role::Assistant;
        }
    }

    fn result_kind(&mut self, at: usize, call: &Message, result: &Message) {
        if self.format == Format::Responses {
            let (call, result) = (fields(call), fields(result));
            let (call, result) = (call.kind(), result.kind());
            let shell = call == "local_shell_call" && result == "function_call_output";
            if !shell && !result.starts_with(call.trim_end_matches("_call")) {
                self.fault(FaultKind::Block, at, "a result is not of its call's kind");
            }
        }
    }

    fn server_tools(&mut self) {
        let mut waiting = HashSet::new();
        for (at, message) in self.source.messages.iter().enumerate().filter(|_| self.source.format == Format::Anthropic)
        {
            let speaks = message.items().iter().any(|item| !matches!(item, Item::Result(_)));
            if message.role() == Role::User && speaks && !waiting.is_empty() {
                waiting.clear();
                self.fault(FaultKind::DeadCall, at - 1, "a server tool's call has no result");
            }
            for (index, block) in fields(message).objects("content").iter().enumerate() {
                let kind = block.kind();
                if kind.ends_with("_tool_use") {
                    waiting.insert(block.word("id").into_owned());
                } else if kind.ends_with("_tool_result") && !waiting.remove(&*block.word("tool_use_id")) {
                    self.fault(FaultKind::OrphanResult, at, "a server tool's result has no call");
                } else if kind == "compaction" && block.has("signature") && at + index > 0 {
                    self.fault(FaultKind::Block, at, "a signed compaction block is not first");
                }
            }
        }
    }

    fn role(&mut self, at: usize, message: &Message) {
        if self.format == Format::Responses {
            return;
        }
        let role_at = |at: usize| self.source.messages.get(at).map(Message::role);
        let opened = self.source.preamble.instructions.iter().any(|message| message.role() != Role::System);
        if message.role() == Role::System {
            let before = (0..at).rev().filter_map(role_at).find(|role| *role != Role::System);
            let after = (at..).map_while(role_at).find(|role| *role != Role::System);
            let is_only_text =
                !fields(message).has("output_config") && message.texts().count() == message.items().len();
            let between_users = before == Some(Role::User) && after == Some(Role::User);
            let allowed = match (self.format, &*fields(message).word("role")) {
                (Format::Chat, _) => true,
                (_, "system") => before.is_some() && !(is_only_text && between_users),
                _ => false,
            };
            if !allowed {
                self.fault(FaultKind::Role, at, "a system message cannot stand here");
            }
        } else if at == 0 && message.role() != Role::User && !opened && !wire::has_opaque(message, "compaction") {
            self.fault(FaultKind::Role, at, "the first message is not the user's");
        }
    }

    fn content(&mut self, at: usize, message: &Message) {
        if wire::is_empty(message) {
            return self.fault(FaultKind::Blank, at, "the message is empty");
        }
        let Some(layout) = Layout::of(message) else { return };
        let is_object_text =
            |tool: &Object<'_>| tool.text("arguments").is_some_and(|json| Object::parse(&json).is_some());
        for (part, item) in layout.parts.iter().zip(message.items()) {
            let sound_arguments = match (part, item) {
                (Part::Block(call), Item::Call(_)) => call.get("input").and_then(Object::parse).is_some(),
                (Part::ToolCall(call), _) => call.has("custom") || is_object_text(&call.object("function")),
                (Part::Whole, Item::Call(_)) => {
                    layout.fields.kind() != "function_call" || is_object_text(&layout.fields)
                }
                _ => true,
            };
            if matches!(item, Item::Call(call) if call.name.is_empty()) {
                self.fault(FaultKind::Block, at, "a call names no tool");
            }
            if !sound_arguments {
                self.fault(FaultKind::Arguments, at, "a call's arguments are not a JSON object");
            }
            match (part, item) {
                (Part::Block(result), Item::Result(_)) => self.output(at, result.get("content").or(Some("[]"))),
                (Part::Whole, Item::Result(_))
                    if self.format == Format::Chat || wire::translate::holds_text(&layout.fields.kind()) =>
                {
                    self.output(at, layout.fields.get(layout.output_key()));
                }
                (Part::Block(block), _) => {
                    let may_be_blank = self.format == Format::Chat && layout.fields.text("content").is_some();
                    self.block(at, layout.role, block, may_be_blank);
                }
                _ => {}
            }
        }
    }

    fn output(&mut self, at: usize, content: Option<&str>) {
        match content.and_then(json::objects) {
            Some(blocks) => {
                blocks.iter().for_each(|block| self.block(at, Role::Tool, block, self.format != Format::Anthropic))
            }
            None if content.is_some_and(|json| json.starts_with('"')) => {}
            None => self.fault(FaultKind::Block, at, "a result's content is neither text nor a list of blocks"),
        }
    }

    fn block(&mut self, at: usize, role: Role, block: &Object<'_>, may_be_blank: bool) {
        if block::is_misplaced(self.format, role, &block.kind()) {
            self.fault(FaultKind::Block, at, "a block is of a type that this format or role lacks");
        } else if !may_be_blank && block::is_blank(block) {
            self.fault(FaultKind::Blank, at, "a text block is blank");
        } else if Picture::of(block).is_some_and(|picture| picture.is_damaged()) {
            self.fault(FaultKind::Block, at, "a picture's bytes are damaged");
        }
    }

    fn reasoning(&mut self) {
        let (mut reply_follows, stored) = (false, self.request.get("store") != Some("false"));
        for (at, message) in
            self.source.messages.iter().enumerate().rev().filter(|_| self.source.format != Format::Chat)
        {
            if message.items().is_empty() || !message.items().iter().all(|item| matches!(item, Item::Reasoning(_))) {
                reply_follows = message.role() == Role::Assistant;
                continue;
            }
            let item = fields(message);
            let can_load = item.has("encrypted_content") || if item.has("id") { stored } else { item.has("content") };
            if !reply_follows {
                self.fault(FaultKind::Reasoning, at, "reasoning lacks the reply that followed it");
            } else if self.format == Format::Responses && !item.has("summary") {
                self.fault(FaultKind::Reasoning, at, "reasoning lacks its `summary`");
            } else if self.format == Format::Responses && !can_load {
                self.fault(FaultKind::Reasoning, at, "reasoning is neither stored nor has its `encrypted_content`");
            }
        }
    }
}
