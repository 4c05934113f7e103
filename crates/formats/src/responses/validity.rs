//! Items pair by their ids, and a result must be of its call's kind.

use throughline_core::{Message, RepairKind};

use super::{FORMAT, Responses, messages::holds_text, reasoning};
use crate::{
    FaultKind,
    adapt::{Adapter, Piece},
    api::{IdScope, Rules, Validity},
    check::{Checker, has_object_text},
    json::{self, Object},
    wire::{Part, edit, fields, translate},
};

const RULES: Rules = Rules {
    reply_spans_messages: true,
    calling_reply_is_one_message: false,
    results_share_message: false,
    pairs_by_id: true,
    pairs_by_name: false,
    id_scope: IdScope::Waiting,
    has_plain_ids: false,
    longest_id: 64,
    starts_with_user: false,
    may_start_with_compaction: true,
    keeps_system_turns: true,
    takes_blank_string: false,
    takes_white_space: false,
    takes_blank_in_result: true,
    takes_result_without_content: false,
    takes_pictures_in_result: true,
};

impl Validity for Responses {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn repair_first(&self, adapter: &Adapter, pieces: &mut [Piece]) {
        reasoning::unlink_cut_reasoning(adapter, pieces);
    }

    fn repair_pair(&self, adapter: &mut Adapter, pieces: &mut [Piece], call: usize, result: usize) {
        match_kinds(adapter, pieces, call, result);
    }

    fn repair_last(&self, adapter: &mut Adapter, pieces: Vec<Piece>) -> Vec<Piece> {
        reasoning::remove_unloadable(adapter, pieces)
    }

    fn allows_system_turn(&self, _: &Message, _: Option<&Message>, _: Option<&Message>) -> bool {
        true
    }

    fn check(&self, checker: &mut Checker<'_>) {
        checker.tool_count();
        if checker.request.has("previous_response_id") && checker.request.has("conversation") {
            checker.fault(FaultKind::Request, None, "`previous_response_id` and `conversation` exclude each other");
        }
        let is_stored = checker.request.get("store") != Some("false");
        for at in checker.reasoning_with_reply() {
            let item = fields(&checker.source.messages[at]);
            let can_load =
                item.has("encrypted_content") || if item.has("id") { is_stored } else { item.has("content") };
            if !item.has("summary") {
                checker.fault(FaultKind::Reasoning, at, "reasoning lacks its `summary`");
            } else if !can_load {
                checker.fault(FaultKind::Reasoning, at, "reasoning is neither stored nor has its `encrypted_content`");
            }
        }
    }

    fn check_pair(&self, checker: &mut Checker<'_>, at: usize, call: &Message, result: &Message) {
        let called = fields(call).kind().into_owned();
        let answered = fields(result).kind().into_owned();
        let is_local_shell = called == "local_shell_call" && answered == "function_call_output";
        if !is_local_shell && !answered.starts_with(called.trim_end_matches("_call")) {
            checker.fault(FaultKind::Block, at, "a result is not of its call's kind");
        }
    }

    fn has_sound_arguments(&self, _: &Part<'_>, fields: &Object<'_>) -> bool {
        fields.kind() != "function_call" || has_object_text(fields)
    }

    fn answers_instructions_alone(&self) -> bool {
        true
    }
}

/// A result must be of its call's kind. Where it cannot be, both become a function's.
fn match_kinds(adapter: &mut Adapter, pieces: &mut [Piece], call: usize, result: usize) {
    let kind = |at: usize| Object::parse(pieces[at].message().raw())?.name("type");
    let (Some(called), Some(answered)) = (kind(call), kind(result)) else { return };
    let wanted = format!("{called}_output");
    match (&*called, &*answered) {
        ("tool_search_call", "tool_search_output") | ("local_shell_call", "function_call_output") => return,
        _ if answered == wanted => return,
        _ if holds_text(&wanted) && holds_text(&answered) => {
            let message =
                edit::with_fields(pieces[result].message(), |fields| fields.set("type", json::quote(&wanted)));
            pieces[result] = pieces[result].rewritten(message);
        }
        _ => {
            for at in [call, result] {
                if let Some(message) = translate::translate(pieces[at].message(), FORMAT, false).messages.pop() {
                    pieces[at] = pieces[at].rewritten(message);
                }
            }
        }
    }
    if !pieces[result].converted {
        adapter.repair(RepairKind::Block, &pieces[result], "made a result and its call of the same kind");
    }
}
