//! Each result is a message of its own, directly after the one message that holds the calls.

use throughline_core::{Message, RepairKind, Role};

use super::{Chat, signed::without_claudes_thinking};
use crate::{
    adapt::{Adapter, Piece, SIGNED_ELSEWHERE},
    api::{IdScope, Rules, Validity},
    check::{Checker, has_object_text},
    json::Object,
    wire::{self, Part},
};

const RULES: Rules = Rules {
    reply_spans_messages: false,
    calling_reply_is_one_message: false,
    results_share_message: false,
    pairs_by_id: false,
    pairs_by_name: false,
    id_scope: IdScope::Message,
    has_plain_ids: false,
    longest_id: 40,
    starts_with_user: true,
    may_start_with_compaction: false,
    keeps_system_turns: false,
    takes_blank_string: true,
    takes_white_space: false,
    takes_blank_in_result: true,
    takes_result_without_content: false,
    takes_pictures_in_result: false,
};

impl Validity for Chat {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn repair_last(&self, adapter: &mut Adapter, mut pieces: Vec<Piece>) -> Vec<Piece> {
        // Frameworks and gateways pass Claude's citations on, but how they will count the sources is not known here.
        let edited_from = adapter.edited_from;
        for piece in pieces.iter_mut().filter(|piece| piece.source >= edited_from) {
            let blocks = wire::citing_blocks(piece.message());
            adapter.remove_citations(piece, &blocks);
        }
        pieces.into_iter().filter_map(|piece| unsigned(adapter, piece)).collect()
    }

    fn allows_system_turn(&self, _: &Message, before: Option<&Message>, _: Option<&Message>) -> bool {
        before.is_some()
    }

    fn check(&self, checker: &mut Checker<'_>) {
        checker.tool_count();
    }

    fn has_sound_arguments(&self, part: &Part<'_>, _: &Object<'_>) -> bool {
        matches!(part, Part::ToolCall(call) if call.has("custom") || has_object_text(&call.object("function")))
    }
}

fn unsigned(adapter: &mut Adapter, piece: Piece) -> Option<Piece> {
    let is_stale = piece.message().role() == Role::Assistant && piece.source >= adapter.edited_from;
    let Some(unsigned) = is_stale.then(|| without_claudes_thinking(piece.message())).flatten() else {
        return Some(piece);
    };
    adapter.repair(RepairKind::Reasoning, &piece, SIGNED_ELSEWHERE);
    (!wire::is_empty(&unsigned)).then(|| piece.rewritten(unsigned))
}
