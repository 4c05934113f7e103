//! Every call that may have had an effect is on record, with what is known of its outcome and no more.

use serde_json::json;
use throughline_policy::{Cues, Policy};

use crate::history::*;

fn steps(history: History, budget: usize) -> String {
    section(&history.works(1).says("Read.").user("Go on.").checkpoint(budget), "Steps")
}

fn long_start() -> History {
    (0..30).fold(History::default().user("Go."), |history, at| history.says(&prose(at * 10..at * 10 + 10)))
}

#[test]
fn a_call_is_listed_whatever_its_name_with_the_words_that_came_back() {
    let history = long_start()
        .uses("faktura", &json!({"kund": "K-17"}), "skickad")
        .uses("refund", &json!({"order": "A-1"}), "The tool call was denied.")
        .uses("refund", &json!({"order": "A-2"}), "Waiting for a manager")
        .runs("git push", "done")
        .runs("git push", "done");
    let steps = steps(history, 2_500);
    for row in [
        "- faktura\n #32 kund=K-17 → skickad",
        "#34 order=A-1 (failed) → The tool call was denied.",
        "#36 order=A-2 → Waiting for a manager",
        "#40 git push (and 1 earlier call like it) → done",
    ] {
        assert!(steps.contains(row), "{row}: {steps}");
    }
}

#[test]
fn a_tool_that_is_known_only_to_read_is_no_step() {
    let history = long_start().uses("hamta", &json!({"id": 7}), "ok").says("Read.").user("Go on.");
    assert!(section(&history.checkpoint(2_500), "Steps").contains("hamta"));

    let cues = Cues::default().with_read_only_tools(["hamta"]);
    let mut brief = history.brief(2_500);
    brief.cues = &cues;
    assert_eq!(section(&view(Policy::Excerpt, &brief).checkpoint, "Steps"), "");
}

#[test]
fn steps_that_do_not_fit_are_counted_and_one_that_was_answered_unlike_the_rest_stays() {
    let pay = |history: History, at: usize| {
        history.uses("pay", &json!({"invoice": at}), if at == 3 { "held for review" } else { "paid" })
    };
    let steps = steps((0..400).fold(History::default().user("Pay."), pay), 2_000);
    let shown = steps.split("\n- ").find(|table| table.starts_with("pay")).unwrap().matches("\n #").count();
    assert!((10..400).contains(&shown), "{steps}");
    assert!(steps.contains(&format!("Further calls, not listed here: {} of pay", 400 - shown)), "{steps}");
    assert!(steps.contains("#8 3 → held for review"), "{steps}");
}

#[test]
fn a_request_that_is_shown_again_says_so_and_what_was_done_since() {
    let history = long_start().user("Mail the report.").uses("send_mail", &json!({"to": "a@x.test"}), "sent").works(20);
    let checkpoint = history.checkpoint(2_500);
    assert!(checkpoint.contains("is a repeat of #32, not a new one"), "{checkpoint}");
    assert!(section(&checkpoint, "Steps").contains("#33 to=a@x.test → sent"), "{checkpoint}");
}

#[test]
fn spare_room_goes_to_commands_that_may_act_and_not_to_lookups() {
    let table = "name\n".repeat(99);
    let step = |history: History, at: usize| {
        history.runs(&format!("./ship {at}"), &table).uses("get_table", &json!({"number": at}), &table)
    };
    let steps = steps((0..60).fold(History::default().user("Go."), step), 4_000);
    assert!(!steps.contains("of the shell") && steps.contains(" of get_table"), "{steps}");
}

fn long_reply(at: usize, line: &str) -> String {
    let first = at * 100;
    format!("{}\n{line}\n{}", prose(first..first + 40), prose(first + 40..first + 80))
}

#[test]
fn the_only_status_of_a_long_result_is_its_answer_wherever_it_stands() {
    let history = long_start().uses("send_parcel", &json!({"to": "Ghent"}), &long_reply(9, "status: held at customs"));
    let steps = steps(history, 2_500);
    assert!(steps.contains("to=Ghent → … status: held at customs"), "{steps}");
}

#[test]
fn the_first_calls_are_not_listed_alone_where_the_excerpts_show_them_all() {
    let weigh = |history: History, at: usize| {
        let output = long_reply(at, &format!("crate {at} weighs {} kg", 311 + at * 7));
        history.uses("weigh", &json!({"crate": at}), &output)
    };
    let checkpoint = (0..12).fold(History::default().user("What does each crate weigh?"), weigh).checkpoint(5_000);
    assert!((0..8).all(|at| checkpoint.contains(&format!("weigh crate={at}"))), "{checkpoint}");
    assert_eq!(section(&checkpoint, "Steps"), "", "{checkpoint}");
}
