//! The texts that the work follows stay whole, and what was fetched for one line keeps that line.

use serde_json::json;
use throughline_core::{Reference, Role};
use throughline_policy::Policy;

use crate::history::*;

fn quoted(text: &str) -> String {
    text.replace('\n', "\n ")
}

#[test]
fn the_skill_in_use_stays_whole() {
    let skill = prose(7_000..7_040);
    let history = History::default().user("Ship it.").uses("Skill", &json!({"skill": "release"}), &skill).works(60);
    let checkpoint = history.checkpoint(6_000);
    assert!(checkpoint.contains(&quoted(&skill)), "{checkpoint}");
}

#[test]
fn the_prompt_of_a_slash_command_stays_whole_as_a_log_has_it_and_as_a_request_does() {
    let call = || injected("<command-message>audit</command-message>\n<command-name>/audit</command-name>");
    let reminder = || injected("<system-reminder>It is raining.</system-reminder>");
    for prompt in ["**Audit** the ledger.".to_owned(), prose(7_000..7_040)] {
        let logged = History::default().push(Role::User, vec![call()]).push(Role::User, vec![injected(&prompt)]);
        let sent = History::default().push(Role::User, vec![reminder(), call(), injected(&prompt), reminder()]);
        for history in [logged, sent] {
            let checkpoint = history.works(60).checkpoint(6_000);
            let whole = format!("(the skill /audit, which was loaded last)\n {}", quoted(&prompt));
            assert!(checkpoint.contains(&whole), "{checkpoint}");
        }
    }
}

#[test]
fn what_a_command_of_the_host_printed_is_no_skill() {
    let call = injected("<command-name>/theme</command-name>\n<command-message>theme</command-message>");
    let printed = injected("<local-command-stdout>It is dark now.</local-command-stdout>");
    let checkpoint = History::default().push(Role::User, vec![call, printed]).works(60).checkpoint(6_000);
    assert!(!checkpoint.contains("loaded"), "{checkpoint}");
}

#[test]
fn a_short_runbook_stays_whole_or_not_at_all() {
    let runbook = prose(7_000..7_012);
    let history = History::default().user("Follow the runbook.").uses("wiki", &json!({"page": "runbook"}), &runbook);
    let history = history.works(60);
    assert!(history.checkpoint(3_000).contains(&format!("(whole)\n {}", quoted(&runbook))));
    assert!(!history.checkpoint(700).contains("(whole)"));
}

#[test]
fn a_plan_stays_whole_only_once_it_is_approved_and_points_to_what_the_user_said_since() {
    let plan = "# Plan\n1. Round last.\n\n2. Tell the warehouse.";
    let after = |verdict| History::default().user("Plan.").uses("ExitPlanMode", &json!({"plan": plan}), verdict);
    let approved = after("User has approved your plan.").works(40).checkpoint(2_000);
    assert!(approved.contains(&format!("(the plan that the user approved)\n {}", quoted(plan))), "{approved}");
    assert!(!after("Not now.").works(40).checkpoint(2_000).contains("approved"));

    let called_off = after("User has approved your plan.").user("Stop, we keep it as it is.").works(40).user("Hm.");
    let checkpoint = called_off.checkpoint(2_000);
    assert!(checkpoint.contains("see what they wrote from #4 on") && checkpoint.contains("[#4 user] Stop"));
}

#[test]
fn of_results_that_are_alike_the_line_that_differs_stays_for_all_and_their_logs_go() {
    let run = |history: History, at: usize| {
        let log: String = (0..60).map(|step| format!("09:14:{step:02} step {step} loss 0.{}\n", step * at)).collect();
        history.uses("report", &json!({"run": word(at)}), &format!("{log}final accuracy 0.{}", 7_100 + at))
    };
    let history = (0..30).fold(History::default().user("Try them all."), run).says("Read.").user("Go on.");
    let checkpoint = history.checkpoint(3_000);
    assert!((0..30).all(|at| checkpoint.contains(&format!("final accuracy 0.{}", 7_100 + at))), "{checkpoint}");
    assert!(!checkpoint.contains(" loss "), "{checkpoint}");
}

#[test]
fn what_the_model_has_not_read_stays_whole() {
    let unread = prose(0..90);
    let history = History::default().user("Go.").works(40).runs("./report", &unread);
    let mut brief = history.brief(history.0.last().unwrap().tokens * 3 / 2);
    assert!(!view(Policy::Excerpt, &brief).tail().contains(&unread));
    brief.whole_from = Some(history.0.len() - 1);
    assert!(view(Policy::Excerpt, &brief).tail().contains(&unread));
}

#[test]
fn a_note_is_whole_and_takes_the_place_of_only_the_lines_that_it_quotes() {
    let quoted = "The export failed because bucket 8812 was full.";
    let retold = "The import failed because queue 4471 was closed.";
    let history = History::default().user("Never push on Fridays.").says(quoted).says(retold).works(60).user("Go on.");
    let note = format!(
        "Never push on Fridays. {quoted} The import failed because queue 4471 was shut.\n{}\nNext: empty it.",
        prose(7_000..7_040)
    );
    let mut brief = history.brief(3_000);
    brief.summary = Some(&note);
    brief.note_reaches = Some(Reference(180));
    let checkpoint = view(Policy::Excerpt, &brief).checkpoint;
    assert_eq!(checkpoint.matches(quoted).count(), 1);
    for kept in [retold, "[#1 user] Never push on Fridays.", "Next: empty it."] {
        assert!(checkpoint.contains(kept), "{kept}: {checkpoint}");
    }
}

#[test]
fn boilerplate_that_most_results_have_goes_and_a_line_that_one_has_stays() {
    let terms = ["Late fees", "Parking charges", "Repair costs", "Legal bills", "Water rates", "Storage dues"];
    let rules = ["are capped at", "start from", "were waived below", "get audited above", "are shared beyond"];
    let contract = |history: History, at: usize| {
        let clause =
            |line: usize| format!("{} {} {} pounds.\n", terms[(line + at) % 6], rules[line % 5], line * 37 + at);
        let rider = if at == 4 { "A rider voids this contract on 9 May." } else { "" };
        history.uses("open", &json!({"number": at}), &((0..20).map(clause).collect::<String>() + rider))
    };
    let history = (0..24).fold(History::default().user("Go."), contract).says("Read.").user("Go on.");
    let checkpoint = history.checkpoint(2_000);
    assert!(checkpoint.contains("A rider voids") && checkpoint.matches("pounds").count() < 10, "{checkpoint}");
}
