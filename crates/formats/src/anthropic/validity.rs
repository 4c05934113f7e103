//! A reply's results open the next message, and signed reasoning holds only for the history that it was made for.

use std::collections::{HashMap, HashSet};

use throughline_core::{Edit, Item, Message, RepairKind, Role};

use super::{Anthropic, FORMAT, citations};
use crate::{
    FaultKind,
    adapt::{Adapter, DANGLING, Piece, SIGNED_ELSEWHERE},
    api::{IdScope, Rules, Validity},
    cache,
    check::Checker,
    json::Object,
    request::field_instruction,
    wire::{self, Layout, Part, edit, fields},
};

const MAX_PICTURES: usize = 100;

const RULES: Rules = Rules {
    reply_spans_messages: true,
    calling_reply_is_one_message: false,
    results_share_message: true,
    pairs_by_id: false,
    pairs_by_name: false,
    id_scope: IdScope::List,
    has_plain_ids: true,
    longest_id: usize::MAX,
    starts_with_user: true,
    may_start_with_compaction: true,
    keeps_system_turns: false,
    takes_blank_string: false,
    takes_white_space: false,
    takes_blank_in_result: false,
    takes_result_without_content: true,
    takes_pictures_in_result: true,
};

impl Validity for Anthropic {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn repair_last(&self, adapter: &mut Adapter, pieces: Vec<Piece>) -> Vec<Piece> {
        let pieces = remove_reasoning(adapter, pieces);
        let mut pieces = mend_provider_blocks(adapter, pieces);
        citations::repair(adapter, &mut pieces);
        pieces
    }

    fn allows_system_turn(&self, turn: &Message, before: Option<&Message>, after: Option<&Message>) -> bool {
        let Some(before) = before.filter(|_| fields(turn).word("role") == "system") else { return false };
        // No other role takes settings or changes of tools.
        let needs_its_role =
            wire::has_settings(turn) || turn.items().iter().any(|item| matches!(item, Item::Opaque(_)));
        let is_reply = |message: &Message| message.role() == Role::Assistant;
        needs_its_role || is_reply(before) || after.is_none_or(is_reply)
    }

    fn check(&self, checker: &mut Checker<'_>) {
        check_request(checker);
        check_server_tools(checker);
        check_system_turns(checker);
        citations::check(checker);
        checker.reasoning_with_reply();
    }

    fn has_sound_arguments(&self, part: &Part<'_>, _: &Object<'_>) -> bool {
        matches!(part, Part::Block(call) if call.get("input").and_then(Object::parse).is_some())
    }
}

fn remove_reasoning(adapter: &mut Adapter, pieces: Vec<Piece>) -> Vec<Piece> {
    let is_bound = |item: &Item| matches!(item, Item::Reasoning(reasoning) if reasoning.bound);
    let dangling = Adapter::dangling_reasoning(&pieces);
    let mut kept = Vec::with_capacity(pieces.len());
    for (piece, is_dangling) in pieces.into_iter().zip(dangling) {
        if is_dangling {
            adapter.repair(RepairKind::Reasoning, &piece, DANGLING);
        } else if piece.source >= adapter.edited_from && piece.message().items().iter().any(is_bound) {
            adapter.repair(RepairKind::Reasoning, &piece, SIGNED_ELSEWHERE);
            kept.extend(edit::without(piece.message(), |_, item| is_bound(item)).map(|rest| piece.rewritten(rest)));
        } else {
            kept.push(piece);
        }
    }
    kept
}

/// Turns into text a server tool's call or result that lacks the other, and a signed compaction that is not first.
fn mend_provider_blocks(adapter: &mut Adapter, mut pieces: Vec<Piece>) -> Vec<Piece> {
    let mut waiting = HashMap::new();
    let mut stray = HashSet::new();
    for (at, piece) in pieces.iter().enumerate() {
        // Only a turn that is paused, or waits for the client's tools, may leave a server's call open.
        if piece.message().role() == Role::User && !piece.is_only_results() && !waiting.is_empty() {
            stray.extend(std::mem::take(&mut waiting).into_values());
        }
        let has_opaque = piece.message().items().iter().any(|item| matches!(item, Item::Opaque(_)));
        let Some(layout) = has_opaque.then(|| Layout::of(piece.message())).flatten() else { continue };
        for (item, block) in layout.blocks().enumerate() {
            let kind = block.kind();
            if kind.ends_with("_tool_use") {
                stray.extend(waiting.insert(block.word("id").into_owned(), (at, item)));
            } else if (kind.ends_with("_tool_result") && waiting.remove(&*block.word("tool_use_id")).is_none())
                || (kind == "compaction" && block.has("signature") && (at, item) != (0, 0))
            {
                stray.insert((at, item));
            }
        }
    }
    for (at, piece) in pieces.iter_mut().enumerate().filter(|_| !stray.is_empty()) {
        let as_text = |(item, content): (usize, &Item)| match content {
            Item::Opaque(opaque) if stray.contains(&(at, item)) => {
                Some(Edit::Replace { item, text: wire::describe(opaque) })
            }
            _ => None,
        };
        let edits: Vec<_> = piece.message().items().iter().enumerate().filter_map(as_text).collect();
        if let Some(mended) = edit::edit(piece.message(), &edits).filter(|_| !edits.is_empty()) {
            adapter.repair(RepairKind::Block, piece, "turned a provider's block that cannot stand here into text");
            *piece = piece.rewritten(mended);
        }
    }
    pieces
}

fn check_request(checker: &mut Checker<'_>) {
    let source = checker.source;
    let system = source.preamble.instructions.iter().filter(|message| message.role() == Role::System).count();
    if system > usize::from(field_instruction(FORMAT, &checker.request).is_some()) {
        checker.fault(FaultKind::Role, None, "a system message stands first; it belongs in `system`");
    }
    let in_list: usize = source.messages.iter().map(|message| cache::markers(message).len()).sum();
    if in_list + cache::fixed_markers(source, true) > cache::MAX_MARKERS {
        checker.fault(FaultKind::Request, None, "there are more than four cache markers");
    }
    // A log also holds what its host no longer sends.
    let media = source.messages.iter().flat_map(|message| &message.effects().media);
    if source.host.is_none() && media.map(|media| media.pictures).sum::<usize>() > MAX_PICTURES {
        checker.fault(FaultKind::Request, None, "there are more than 100 pictures and pages");
    }
}

fn check_server_tools(checker: &mut Checker<'_>) {
    let mut waiting = HashSet::new();
    for (at, message) in checker.source.messages.iter().enumerate() {
        let speaks = message.items().iter().any(|item| !matches!(item, Item::Result(_)));
        if message.role() == Role::User && speaks && !waiting.is_empty() {
            waiting.clear();
            checker.fault(FaultKind::DeadCall, at - 1, "a server tool's call has no result");
        }
        for (index, block) in fields(message).objects("content").iter().enumerate() {
            let kind = block.kind();
            if kind.ends_with("_tool_use") {
                waiting.insert(block.word("id").into_owned());
            } else if kind.ends_with("_tool_result") && !waiting.remove(&*block.word("tool_use_id")) {
                checker.fault(FaultKind::OrphanResult, at, "a server tool's result has no call");
            } else if kind == "compaction" && block.has("signature") && at + index > 0 {
                checker.fault(FaultKind::Block, at, "a signed compaction block is not first");
            }
        }
    }
}

fn check_system_turns(checker: &mut Checker<'_>) {
    let messages = &checker.source.messages;
    let is_spoken = |role: &Role| *role != Role::System;
    for (at, turn) in messages.iter().enumerate().filter(|(_, message)| message.role() == Role::System) {
        let before = messages[..at].iter().map(Message::role).rfind(is_spoken);
        let after = messages[at..].iter().map(Message::role).find(is_spoken);
        let is_only_text = !fields(turn).has("output_config") && turn.texts().count() == turn.items().len();
        let is_between_users = before == Some(Role::User) && after == Some(Role::User);
        if fields(turn).word("role") != "system" || before.is_none() || (is_only_text && is_between_users) {
            checker.fault(FaultKind::Role, at, "a system message cannot stand here");
        }
    }
}
