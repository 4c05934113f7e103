//! A reply that calls tools is one message, and its results open the next. They name their tools, and need no ids.

use std::collections::BTreeMap;

use throughline_core::{Call, Exchange, Item, Message, Pairing, RepairKind, Role};

use super::{
    FORMAT, Gemini,
    parts::{CALL, RESPONSE},
    requests, signatures,
};
use crate::{
    FaultKind,
    adapt::{Adapter, Piece},
    api::{IdScope, Rules, Validity},
    check::Checker,
    json::Object,
    request::field_instruction,
    wire::{Layout, Part},
};

const RULES: Rules = Rules {
    reply_spans_messages: true,
    calling_reply_is_one_message: true,
    results_share_message: true,
    pairs_by_id: false,
    pairs_by_name: true,
    id_scope: IdScope::Waiting,
    has_plain_ids: false,
    longest_id: usize::MAX,
    starts_with_user: true,
    may_start_with_compaction: false,
    keeps_system_turns: false,
    takes_blank_string: false,
    takes_white_space: true,
    takes_blank_in_result: true,
    takes_result_without_content: false,
    // Only from Gemini 3 on, and nothing tells which model a converted list is for.
    takes_pictures_in_result: false,
};

impl Validity for Gemini {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn repair_pair(&self, adapter: &mut Adapter, pieces: &mut [Piece], call: usize, result: usize) {
        let Some(named) = with_tool_names(pieces[result].message(), pieces[call].message()) else { return };
        if !pieces[result].converted {
            adapter.repair(RepairKind::Block, &pieces[result], "gave a result the name of its call's tool");
        }
        pieces[result] = pieces[result].rewritten(named);
    }

    fn repair_last(&self, _: &mut Adapter, mut pieces: Vec<Piece>) -> Vec<Piece> {
        for at in signatures::first_callers(&pieces) {
            let piece = &mut pieces[at];
            if let Some(signed) = piece.converted.then(|| signatures::with_stand_in(piece.message())).flatten() {
                *piece = piece.rewritten(signed);
            }
        }
        for at in 1..pieces.len() {
            let is_joined = pieces[at].entry.first != pieces[at].entry.last;
            if let Some(ordered) = is_joined.then(|| in_order_of_calls(&pieces[..=at])).flatten() {
                pieces[at] = pieces[at].rewritten(ordered);
            }
        }
        pieces
    }

    fn allows_system_turn(&self, _: &Message, _: Option<&Message>, _: Option<&Message>) -> bool {
        false
    }

    fn check(&self, checker: &mut Checker<'_>) {
        check_request(checker);
        let messages = &checker.source.messages;
        // A log holds no signatures, and its host joins a reply's records before it sends them.
        let is_request = checker.source.host.is_none();
        for (at, message) in messages.iter().enumerate() {
            let follows_reply = at > 0 && messages[at - 1].role() == Role::Assistant;
            if message.role() == Role::System {
                checker.fault(FaultKind::Role, at, "a system message cannot stand here");
            } else if is_request && follows_reply && message.calls().next().is_some() {
                checker.fault(FaultKind::Role, at, "a call follows another message of the model's");
            }
        }
        for Exchange { call, result, .. } in Pairing::of(messages).exchanges {
            if let Some(place) = result
                && let Item::Call(call) = &messages[call.message].items()[call.item]
                && let Item::Result(result) = &messages[place.message].items()[place.item]
                && result.tool.as_ref() != Some(&call.name)
            {
                checker.fault(FaultKind::Block, place.message, "a result does not name its call's tool");
            }
        }
        if is_request && signatures::are_demanded_by(checker.source.model.as_deref()) {
            for at in signatures::missing_in(messages) {
                checker.fault(FaultKind::Reasoning, at, "a call of the current turn lacks its thought signature");
            }
        }
    }

    fn has_sound_arguments(&self, part: &Part<'_>, _: &Object<'_>) -> bool {
        matches!(part, Part::Block(part) if CALL.object(part).get("args").is_none_or(|json| json.starts_with('{')))
    }
}

fn check_request(checker: &mut Checker<'_>) {
    let instructions = &checker.source.preamble.instructions;
    let system = instructions.iter().filter(|message| message.role() == Role::System).count();
    if system > usize::from(field_instruction(FORMAT, &checker.request).is_some()) {
        checker.fault(FaultKind::Role, None, "a system message stands first; it belongs in `systemInstruction`");
    }
    if requests::repeats_what_is_cached(&checker.request) {
        let detail = "with `cachedContent`, `systemInstruction`, `tools` and `toolConfig` belong in the cache";
        checker.fault(FaultKind::Request, None, detail);
    }
}

/// `holder` with each result named after the call of its id in `caller`. `None` if they all are.
fn with_tool_names(holder: &Message, caller: &Message) -> Option<Message> {
    let mut calls: BTreeMap<&str, Option<&Call>> = holder.results().map(|result| (&*result.call_id, None)).collect();
    for call in caller.calls() {
        calls.entry(&call.id).and_modify(|first| *first = first.or(Some(call)));
    }
    let misnamed = |(at, item): (usize, &Item)| {
        let Item::Result(result) = item else { return None };
        let call = calls[&*result.call_id]?;
        (result.tool.as_ref() != Some(&call.name)).then_some((at, call))
    };
    let misnamed: Vec<_> = holder.items().iter().enumerate().filter_map(misnamed).collect();
    let mut layout = (!misnamed.is_empty()).then(|| Layout::of(holder))??;
    for (at, call) in misnamed {
        let Part::Block(part) = &mut layout.parts[at] else { continue };
        let mut function = RESPONSE.object(part).with_text("id", &call.id).with_text("name", &call.name);
        if call.lacks_id() {
            function.remove("id");
        }
        let function = function.json();
        part.set(RESPONSE.key(part), function);
    }
    layout.close(holder)
}

/// The last message with its results in the order of their calls, as Google asks. `None` if they are.
fn in_order_of_calls(pieces: &[Piece]) -> Option<Message> {
    let (last, earlier) = pieces.split_last()?;
    let reply_start = earlier.iter().rposition(|piece| !piece.is_reply()).map_or(0, |at| at + 1);
    let exchanges = Pairing::of(&pieces[reply_start..]).exchanges;
    let order: Vec<usize> = exchanges.iter().filter_map(|exchange| Some(exchange.result?.item)).collect();
    let mut layout = (!order.is_sorted()).then(|| Layout::of(last.message()))??;

    let mut parts: Vec<_> = layout.parts.drain(..).map(Some).collect();
    layout.parts.extend(order.into_iter().filter_map(|at| parts[at].take()));
    layout.parts.extend(parts.into_iter().flatten());
    layout.close(last.message())
}
