//! Faults that users report in other compactors.

use serde_json::json;
use throughline_core::{ErrorKind, Image, Item, Reasoning, Reference, Role, Text, ToolResult};
use throughline_policy::{
    Policy, ToolNames,
    kit::{clip, is_checkpoint},
};

use crate::history::{History, POLICIES, prose, text, view};

#[test]
fn no_budget_parts_a_call_from_its_result() {
    let history = History::default().user("Go.").works(3).user("And now?");
    for (policy, budget) in
        POLICIES.into_iter().flat_map(|policy| (60..1_500).step_by(37).map(move |budget| (policy, budget)))
    {
        let view = view(policy, &history.brief(budget));
        let calls: Vec<_> = view.kept.iter().flat_map(|(_, message)| message.calls()).map(|call| &call.id).collect();
        let results = view.kept.iter().flat_map(|(_, message)| message.results()).map(|result| &result.call_id);
        assert_eq!(calls, results.collect::<Vec<_>>());
    }
}

#[test]
fn the_list_starts_with_the_user_even_when_nobody_typed() {
    for policy in POLICIES {
        let view = view(policy, &History::default().works(20).brief(1_500));
        assert!(is_checkpoint(&view.checkpoint) && view.checkpoint.contains("history_search"));
    }
}

#[test]
fn what_one_tail_kept_the_next_checkpoint_covers() {
    let history = History::default().user("Go.").works(30).says("The outage came from lease 77120 expiring.").works(1);
    assert!(view(Policy::Excerpt, &history.brief(8_000)).tail().contains("lease 77120"));
    let later = history.works(30);
    let view = view(Policy::Excerpt, &later.brief(8_000));
    assert!(view.checkpoint.contains("The outage came from lease 77120 expiring."));
    let last_folded = later.0[view.kept[1].0 - 1].reference;
    assert!(view.checkpoint.contains(&format!("Messages up to #{last_folded} are archived")));
}

#[test]
fn old_tasks_are_history_and_the_newest_request_follows_them() {
    let todos = json!({"todos": [{"content": "Port the parser", "status": "completed"}, {"content": "Port the printer", "status": "in_progress"}]});
    let history = History::default()
        .user("Port it all.")
        .uses("todo", &todos, "ok")
        .works(10)
        .user("Stop, fix the login.")
        .works(20);
    let view = view(Policy::Excerpt, &history.brief(4_000));
    assert!(view.checkpoint.contains("not a request"));
    assert!(view.checkpoint.contains(
        "Tasks left open: as of #2, before what the user wrote from #34 on: Port the printer (in_progress)\n"
    ));
    assert_eq!(view.kept[0].1.typed().collect::<Vec<_>>(), ["Stop, fix the login."]);
}

#[test]
fn a_standing_rule_stays_whatever_the_summary_says() {
    let history = History::default().user("never push").works(60).user("Go on.");
    let mut brief = history.brief(2_000);
    brief.summary = Some("Some work was done.");
    assert!(view(Policy::Excerpt, &brief).checkpoint.contains("\n[#1 user] never push\n"));
}

#[test]
fn a_call_is_whole_or_folded() {
    let write = json!({"path": "notes.txt", "content": prose(0..40)});
    let history = History::default().user("Write.").works(10).uses("write", &write, &prose(0..100));
    for policy in POLICIES {
        assert!(view(policy, &history.brief(2_000)).tail().contains(&write.to_string()));
        assert_eq!(view(policy, &history.brief(600)).tail(), "Write.");
    }
}

#[test]
fn a_clipped_result_keeps_both_ends_and_says_what_is_missing() {
    let log = format!("compiling {}\nerror: linking failed", "x y ".repeat(20_000));
    for policy in POLICIES {
        let tail = view(policy, &History::default().user("Build.").runs("make", &log).brief(800)).tail();
        assert!(tail.contains("compiling x y") && tail.ends_with("error: linking failed"));
        assert!(tail.contains(r#"bytes left out: history_read {"reference": 3}]"#));
    }
}

#[test]
fn a_clip_says_where_to_read_on() {
    let lines: Vec<_> = (0..100).map(|line| format!("line {line:02}")).collect();
    let clipped = clip(&lines.join("\n"), 140, Reference(12), &ToolNames::default()).unwrap();
    let note = r#"[93 lines, 744 bytes left out: history_read {"reference": 12, "offset": 3}]"#;
    assert_eq!(clipped, format!("line 00\nline 01\nline 02\n{note}\nline 96\nline 97\nline 98\nline 99"));
    assert_eq!(clip("short", 5, Reference(12), &ToolNames::default()), None);
}

#[test]
fn what_cannot_shrink_is_named_with_its_size() {
    let history = History::default().user("Write.").calls("a", "write", &json!({"content": prose(0..40)}));
    for policy in POLICIES {
        let error = policy.plan(&history.brief(500)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CannotFit);
        let needed = history.0[0].tokens + history.0[1].tokens;
        assert!(
            error.to_string().contains(&format!("still open and cannot shrink, need {needed} tokens but 500")),
            "{error}"
        );
    }
}

#[test]
fn one_giant_turn_keeps_its_request_and_newest_round() {
    let history = History::default().user("Migrate every table.").works(200);
    for (policy, budget) in POLICIES.into_iter().flat_map(|policy| [300, 5_000].map(|budget| (policy, budget))) {
        let view = view(policy, &history.brief(budget));
        assert_eq!(view.kept[0].1.typed().collect::<Vec<_>>(), ["Migrate every table."]);
        assert_eq!(view.kept.last().unwrap().0, history.0.len() - 1);
    }
}

#[test]
fn chinese_is_counted_not_guessed() {
    let history =
        History::default().user("请迁移数据库。").says(&"迁移脚本在旧表上执行失败了。".repeat(300)).user("为什么？");
    for policy in POLICIES {
        assert!(view(policy, &history.brief(1_500)).tail().contains("迁移脚本"));
    }
}

#[test]
fn a_picture_is_charged_as_one_and_can_give_way() {
    let picture = Item::Image(Image::new("AAAA", None));
    let history = History::default().works(20).push(Role::User, vec![text("What is this?"), picture.clone()]);
    for policy in POLICIES {
        assert!(view(policy, &history.brief(3_000)).kept.last().unwrap().1.items().contains(&picture));
        assert!(
            view(policy, &history.brief(1_000))
                .tail()
                .ends_with("What is this?\n[image left out: history_read {\"reference\": 61}]")
        );
    }
}

#[test]
fn every_cut_falls_between_characters() {
    let text = "日本語🦀é".repeat(60);
    for bytes in 0..text.len() {
        assert!(clip(&text, bytes, Reference(1), &ToolNames::default()).unwrap().len() <= bytes.max(80));
    }
    let history = History::default().user(&text).says(&text).runs(&text, &text).works(3).user(&text);
    for (policy, budget) in
        POLICIES.into_iter().flat_map(|policy| (100..2_000).step_by(131).map(move |budget| (policy, budget)))
    {
        assert!(view(policy, &history.brief(budget)).tail().contains('日') || budget < 200);
    }
}

#[test]
fn the_request_is_whole_wherever_it_fits_and_else_has_a_reference() {
    let request = prose(0..30);
    let history = History::default().works(10).user(&request);
    let tokens = history.0.last().unwrap().tokens;
    for policy in POLICIES {
        assert_eq!(view(policy, &history.brief(tokens)).tail(), request);
        assert!(view(policy, &history.brief(tokens - 1)).tail().contains(r#"history_read {"reference": 31, "offset""#));
    }
}

#[test]
fn what_the_host_added_to_a_request_gives_way_first() {
    let mut block = Text::new(format!("Rename the module.\n<reminder>{}</reminder>", prose(0..200)));
    block.injected.push(19..block.text.len());
    let history = History::default().push(Role::User, vec![Item::Text(block)]).works(10);
    assert!(view(Policy::Excerpt, &history.brief(600)).tail().starts_with("Rename the module.\n"));
}

#[test]
fn a_request_that_came_with_a_result_stays_without_it() {
    let mixed = vec![Item::Result(ToolResult::new("a", "done")), text("Use the staging bucket.")];
    let history = History::default().user("Go.").calls("a", "shell", &json!({})).push(Role::User, mixed).works(20);
    assert_eq!(view(Policy::Tail, &history.brief(1_000)).kept[0].1.items(), [text("Use the staging bucket.")]);
}

#[test]
fn bound_reasoning_is_not_charged_and_other_reasoning_is() {
    let thinking = |bound| {
        let reply = vec![Item::Reasoning(Reasoning::new(prose(0..100), bound)), text("Forty-two.")];
        History::default().user("Think.").push(Role::Assistant, reply)
    };
    assert_eq!(view(Policy::Tail, &thinking(true).brief(200)).tail(), "Think.\nForty-two.");
    assert_eq!(view(Policy::Tail, &thinking(false).brief(200)).tail(), "Think.");
}

#[test]
fn mask_keeps_ten_results_and_stubs_the_rest() {
    let history = History::default().user("Go.").works(30);
    let view = view(Policy::Mask, &history.brief(8_000));
    let results: Vec<_> = view.kept.iter().flat_map(|(_, message)| message.results()).collect();
    assert_eq!(results.len(), 30);
    assert_eq!(results.iter().position(|result| !result.text.starts_with("[12 lines")), Some(20));
}
