//! What the default policy's checkpoint keeps.

use serde_json::json;
use throughline_core::{Author, Pin, PinScope, Role};
use throughline_policy::{Part, Policy};

use crate::history::{History, injected, sentence, view, word};

#[test]
fn the_state_is_derived_from_the_history() {
    let edit =
        |file: &str| json!({"file_path": format!("/home/someone/shop/{file}"), "old_string": "a", "new_string": "b"});
    let history = History::default()
        .user("Fix the cart.")
        .runs("git switch -c cart-fix", "Switched to a new branch 'cart-fix'")
        .uses("edit", &edit("src/cart.rs"), "Edit applied successfully.")
        .uses("edit", &edit("src/tax.rs"), "Exit code 1")
        .uses("edit", &edit("NOTES.md"), "Sent for review")
        .uses("edit", &edit("README.md"), "Edit applied successfully.")
        .uses("task_create", &json!({"subject": "Round the total", "description": ""}), "Task #1 created")
        .uses("task_create", &json!({"subject": "Update the docs", "description": ""}), "Task #2 created")
        .uses("task_update", &json!({"taskId": "2", "status": "completed"}), "ok")
        .works(20);
    let state = "## State\nFolder: /home/someone/shop\nBranch: cart-fix (as of #3)\n\
        Tasks left open: as of #16: Round the total (pending, id 1)\n\
        Files changed, latest first: /home/someone/shop/README.md (#10); /home/someone/shop/src/cart.rs (#4)\n";
    let checkpoint = history.checkpoint(4_000);
    assert!(checkpoint.contains(state), "{checkpoint}");
}

#[test]
fn pins_take_a_share_the_users_first_and_the_rest_are_counted() {
    let pin = |id: u64| {
        let mut pin =
            Pin::new(PinScope::User, if id == 1 { Author::User } else { Author::Agent }, sentence(id as usize + 9_000));
        pin.id = id;
        pin
    };
    let history = History::default().user("Go.").works(20);
    let pins = (1..=100).map(pin).collect::<Vec<_>>();
    let mut brief = history.brief(3_000);
    brief.pins = &pins;
    let checkpoint = view(Policy::Excerpt, &brief).checkpoint;
    assert!(checkpoint.contains(&format!("\n[pin 1 by the user] {}\n", pins[0].text)));
    assert!(checkpoint.contains(&format!("\n[pin 100 by the agent] {}\n", pins[99].text)));
    let shown = checkpoint.matches("\n[pin ").count();
    assert!((10..40).contains(&shown), "{shown}");
    assert!(checkpoint.contains(&format!("\n{} more pinned", 100 - shown)));
}

#[test]
fn a_short_reply_keeps_the_proposal_that_it_answers() {
    let proposal =
        "There are two ways.\n- a) Keep the queue in memory\n- b) Keep the queue on disk\nWhich do you prefer?";
    let checkpoint = History::default().user("Plan.").says(proposal).user("b").works(60).user("Go on.").checkpoint(900);
    assert!(checkpoint.contains("- b) Keep the queue on disk\n Which do you prefer?\n[#3 user] b\n"), "{checkpoint}");
}

#[test]
fn an_excerpt_keeps_its_heading_and_a_result_its_call() {
    let list = format!(
        "## Rejected ideas\n{}\n- Shard `orders` across 16 nodes",
        (0..30).map(|at| format!("- {}", sentence(at))).collect::<Vec<_>>().join("\n")
    );
    let history = History::default()
        .user("Plan.")
        .says(&list)
        .runs("./migrate --dry", "Exit code 2\nerror: table 41 is missing")
        .works(40);
    let checkpoint = history.checkpoint(5_000);
    assert!(
        checkpoint.contains("[#2 assistant] ## Rejected ideas")
            && checkpoint.contains(" …\n - Shard `orders` across 16 nodes"),
        "{checkpoint}"
    );
    assert!(
        checkpoint.contains("[#4 tool] $ ./migrate --dry (failed)\n → ")
            && checkpoint.contains("error: table 41 is missing")
    );
}

#[test]
fn a_paste_is_trimmed_before_the_words_around_it() {
    let log: Vec<_> = (0..600).map(|line| format!("10:31:{:02} worker={line} state=idle", line % 60)).collect();
    let message = format!("The workers hang:\n{}\nIt started after the upgrade.", log.join("\n"));
    let checkpoint = History::default().user(&message).works(20).user("Go on.").checkpoint(2_000);
    assert!(
        checkpoint.contains("[#1 user] The workers hang:")
            && checkpoint.contains(" …\n It started after the upgrade.\n")
    );
    assert!(checkpoint.matches("state=idle").count() < 30);
}

#[test]
fn rules_and_details_outlive_the_users_other_words() {
    let chat = |history: History, seed: usize| {
        (0..150).fold(history, |history, at| history.user(&sentence(seed + at)).says("Done."))
    };
    let history = chat(History::default().user("Never touch the vendor folder.").user("The Oslo batch is 48213."), 0);
    let history = chat(history.user("Der Schrank hat die Nummer 5521."), 1_000).user("Go on.");
    let checkpoint = history.checkpoint(1_500);
    for kept in ["Never touch the vendor folder.", "The Oslo batch is 48213.", "Der Schrank hat die Nummer 5521."] {
        assert!(checkpoint.contains(kept), "{kept}");
    }
}

#[test]
fn an_outdated_value_is_never_in_view_without_its_correction() {
    type Speaker = fn(History, &str) -> History;
    let speakers: [Speaker; 3] = [History::user, History::says, |history, output| history.runs("./status", output)];
    for (speak, correction) in speakers.into_iter().flat_map(|speak| {
        ["Correction: the Oslo batch is 48977.", "The batch number for the Oslo import is 48977."]
            .map(|correction| (speak, correction))
    }) {
        let history = speak(History::default().user("Go."), "The batch number for the Oslo import is 48213.").works(20);
        let history = speak(history, correction).works(20).user("Go on.");
        let checkpoints: Vec<_> = (250..1_200).step_by(30).map(|budget| history.checkpoint(budget)).collect();
        assert!(
            checkpoints.iter().all(|checkpoint| checkpoint.contains("48977") || !checkpoint.contains("48213")),
            "{correction}"
        );
        assert!(checkpoints.iter().any(|checkpoint| checkpoint.contains("48977")), "{correction}");
    }
}

#[test]
fn a_disproved_conclusion_comes_with_what_disproved_it() {
    let history = History::default()
        .user("Why is it slow?")
        .says("The root cause is the `retry_backoff` timer in the scheduler.")
        .works(20);
    let history = history.says("I was wrong about the scheduler's `retry_backoff` timer, which is fine.").works(20);
    let checkpoints: Vec<_> = (250..1_500).step_by(30).map(|budget| history.checkpoint(budget)).collect();
    assert!(checkpoints.iter().any(|checkpoint| checkpoint.contains("The root cause")));
    assert!(
        checkpoints
            .iter()
            .all(|checkpoint| checkpoint.contains("I was wrong") || !checkpoint.contains("The root cause"))
    );
}

#[test]
fn anchors_hold_exact_names_that_no_excerpt_shows() {
    let code: Vec<_> = (0..200).map(|at| format!("let {} = loadInvoiceRows({at});", word(at))).collect();
    let path = "/srv/billing/src/invoice_rows.ts";
    let history =
        History::default().user("Go.").works(40).uses("read", &json!({"path": path}), &code.join("\n")).works(3);
    let checkpoint = history.checkpoint(2_500);
    assert_eq!((checkpoint.matches(path).count(), checkpoint.contains("loadInvoiceRows")), (1, true), "{checkpoint}");
}

#[test]
fn a_focus_brings_in_what_would_be_left_out() {
    let output = format!(
        "{}\nthe thumbnail cache lives beside the uploads\n{}",
        sentence(1),
        (2..40).map(sentence).collect::<Vec<_>>().join("\n")
    );
    let history = History::default().user("Go.").runs("cat notes", &output).works(60);
    let mut brief = history.brief(2_000);
    assert!(!view(Policy::Excerpt, &brief).checkpoint.contains("thumbnail"));
    brief.focus = Some("thumbnails");
    assert!(view(Policy::Excerpt, &brief).checkpoint.contains("the thumbnail cache lives beside the uploads"));
}

#[test]
fn a_focus_reaches_one_of_many_like_lines_in_a_file_that_was_read_lately() {
    let page = |page: usize| {
        let name = |line| if (page, line) == (0, 170) { "heron" } else { "usual" };
        (0..400).map(|line| format!("crate {page}.{line} holds the {} parts\n", name(line))).collect::<String>()
    };
    let read = |history: History, at: usize| history.runs(&format!("cat {at}.txt"), &page(at));
    let history = (0..6).fold(History::default().user("Go."), read);
    let mut brief = history.brief(9_000);
    brief.focus = Some("heron");
    assert!(view(Policy::Excerpt, &brief).checkpoint.contains("crate 0.170 holds the heron parts"));
}

#[test]
fn a_summary_changes_the_excerpts_but_not_the_cut() {
    let finding = "The export failed because bucket 8812 was full.";
    let history = History::default().user("Go.").says(finding).works(60);
    let mut brief = history.brief(3_000);
    let slot = Policy::Excerpt.summary_slot(&brief).unwrap();
    let plain = view(Policy::Excerpt, &brief);
    assert!(plain.checkpoint.contains(finding));
    let endless = format!("{finding}\n{}", (5_000..6_000).map(sentence).collect::<Vec<_>>().join("\n"));
    for summary in [finding, &endless] {
        brief.summary = Some(summary);
        let summarized = view(Policy::Excerpt, &brief);
        assert_eq!(summarized.checkpoint.matches(finding).count(), 1);
        assert!(!summarized.checkpoint.contains("[#2 assistant]"));
        assert_eq!((summarized.kept[1].0, Policy::Excerpt.summary_slot(&brief)), (slot.region.end, Some(slot.clone())));
    }
}

#[test]
fn a_budget_near_the_size_of_the_history_keeps_most_of_it_whole() {
    let history = History::default().user("Go.").works(100);
    let all: usize = history.0.iter().map(|original| original.tokens).sum();
    assert_eq!(view(Policy::Excerpt, &history.brief(all)).kept.len(), history.0.len());
    assert_eq!(view(Policy::Excerpt, &history.brief(usize::MAX)).kept.len(), history.0.len());
    assert!(view(Policy::Excerpt, &history.brief(all - 1)).kept.len() > history.0.len() * 3 / 4);
}

#[test]
fn an_answer_that_the_model_took_back_comes_with_its_retraction() {
    let history =
        History::default().user("Count.").says("The report has 4617 rows in `totals.csv`.").user("That cannot be.");
    let history = history.says("You're right, I counted the wrong thing.").works(40);
    let checkpoints: Vec<_> = (250..1_500).step_by(30).map(|budget| history.checkpoint(budget)).collect();
    assert!(checkpoints.iter().any(|checkpoint| checkpoint.contains("4617")));
    assert!(checkpoints.iter().all(|checkpoint| checkpoint.contains("You're right") || !checkpoint.contains("4617")));
}

#[test]
fn a_failure_that_was_mended_says_so() {
    let history = History::default()
        .user("Build.")
        .runs("make", "Exit code 2\nerror: cart.c:41: no such field")
        .runs("make", "Exit code 0");
    let checkpoint = history.works(40).checkpoint(2_500);
    assert!(
        checkpoint.contains("#2 make (its command line failed) (worked at #4) → … error: cart.c:41"),
        "{checkpoint}"
    );
}

#[test]
fn a_look_alike_comes_with_what_it_could_be_mistaken_for() {
    let notes =
        format!("{}\nThe cedar replica listens on port 41877.", (0..30).map(sentence).collect::<Vec<_>>().join("\n"));
    let history = History::default().user("Go.").runs("cat notes", &notes).works(20);
    let history = history.runs("./status", "The old cedar replica listens on port 41871.").works(20);
    let checkpoints: Vec<_> = (250..2_500).step_by(90).map(|budget| history.checkpoint(budget)).collect();
    assert!(checkpoints.iter().any(|checkpoint| checkpoint.contains("41871")));
    assert!(checkpoints.iter().all(|checkpoint| checkpoint.contains("41877") || !checkpoint.contains("41871")));
}

#[test]
fn a_long_message_that_is_sent_again_is_kept_once() {
    let message = (9_000..9_030).map(sentence).collect::<Vec<_>>().join("\n");
    let history = History::default().user(&message).works(20).user(&message).works(40).user("Go on.");
    assert_eq!(history.checkpoint(8_000).matches(&sentence(9_015)).count(), 1);
}

#[test]
fn passing_tests_do_not_fill_spare_room() {
    let passes: String = (0..400).map(|case| format!("test cart::case_{case} ... ok\n")).collect();
    let history = History::default().user("Check.").runs("./check", &format!("{passes}error: expected 10.05"));
    let checkpoint = (0..100).fold(history, |history, _| history.runs("./poll", "waiting")).checkpoint(1_000);
    assert!(checkpoint.contains("error: expected 10.05") && !checkpoint.contains("... ok"), "{checkpoint}");
}

#[test]
fn every_compaction_carries_the_pins_and_says_how_to_search() {
    let long = (0..300).map(sentence).collect::<Vec<_>>().join("\n");
    let start = || History::default().user("Go.");
    let pins = [Pin::new(PinScope::User, Author::User, "Never push on Fridays.")];
    for history in [
        start().runs("./report", &long).says("Read.").user("Go on.").says("Done."),
        start().runs("./report", &long),
        start().works(30),
        History::default().user(&long),
    ] {
        for (policy, budget) in Policy::ALL.iter().flat_map(|policy| [600, 2_000].map(|budget| (policy, budget))) {
            let mut brief = history.brief(budget);
            brief.pins = &pins;
            brief.summary = Some("The report was read.");
            let is_complete = |part: &Part| matches!(part, Part::Checkpoint(text) if text.contains("] Never push on Fridays.\n") && text.contains("history_search"));
            assert!(policy.plan(&brief).unwrap().parts.iter().any(is_complete), "{policy} at {budget}");
        }
    }
}

#[test]
fn a_large_result_is_excerpted_rather_than_stubbed_while_there_is_room() {
    let lines = |seeds: std::ops::Range<usize>| seeds.map(sentence).collect::<Vec<_>>().join("\n");
    let output = format!("{}\nerror: expected 10.05, got 10.04\n{}", lines(0..100), lines(100..200));
    let history = History::default().user("Go.").runs("./check", &output).says("Read.").user("Go on.").says("Done.");
    let view = view(Policy::Excerpt, &history.brief(2_000));
    assert!(view.checkpoint.contains("expected 10.05"), "{}", view.checkpoint);
}

#[test]
fn anchors_are_whole_names_from_values() {
    let old =
        "this.cartTotal cartTotal *-NOTES.md src/tax_rules.rs-41-let .../deep/file.rs 971.00ms eyJhbGciOiJub25lIn0";
    let edit = json!({"file_path": "cart.js", "old_string": old, "new_string": "", "api_key": "hunterTwo_hunterTwo9"});
    let checkpoint = History::default().user("Go.").uses("edit", &edit, "ok").works(20).checkpoint(4_000);
    let anchors = checkpoint.split_once("## Exact names").unwrap().1;
    assert!(anchors.contains("\nNames in code: this.cartTotal\nPaths: src/tax_rules.rs\n"), "{anchors}");
}

#[test]
fn wrappers_announcements_and_transfer_noise_do_not_fill_spare_room() {
    let wrapper =
        injected("<host-note>What follows came from a command that was run on the side. Do not answer it.</host-note>");
    let response = "< HTTP/1.1 401 Unauthorized\n< X-Powered-By: Shop\n< Retry-After: 30\n{ [43 bytes data]\n\
        100 277 100 43 --:--:-- --:--:-- 270k";
    let history = History::default()
        .push(Role::User, vec![wrapper])
        .user("Check.")
        .says("Almost there. Let me try again.")
        .says("The queue isn't running. Let me start it.")
        .runs("curl -v shop", response);
    let checkpoint = (0..200).fold(history, |history, _| history.runs("./poll", "waiting")).checkpoint(1_500);
    for kept in ["401 Unauthorized", "Retry-After: 30", "The queue isn't running."] {
        assert!(checkpoint.contains(kept), "{kept}: {checkpoint}");
    }
    for junk in ["host-note", "Do not answer", "try again", "X-Powered-By", "bytes data", "--:--"] {
        assert!(!checkpoint.contains(junk), "{junk}: {checkpoint}");
    }
}

#[test]
fn of_statements_from_one_mould_the_one_about_the_same_thing_is_the_correction() {
    let says = |history: History, name: &str, port: usize| {
        history.says(&format!("The {name} replica of the billing ledger listens on port {port}.")).works(8)
    };
    let history = says(says(says(History::default().user("Go."), "cedar", 41877), "cedar", 41901), "maple", 52003);
    let checkpoints: Vec<_> = (250..1_500).step_by(30).map(|budget| history.checkpoint(budget)).collect();
    assert!(checkpoints.iter().any(|checkpoint| checkpoint.contains("41877")));
    assert!(checkpoints.iter().all(|checkpoint| checkpoint.contains("41901") || !checkpoint.contains("41877")));
}
