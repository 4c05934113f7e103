//! The user's own patterns and words.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_engine::{Cues, Engine};
use throughline_policy::{Brief, Excerpt, Features, Plan, Planner, Policy, default_score};

use crate::support::*;

async fn context(engine: &Engine, history: &[Value], budget: usize, cues: Cues) -> String {
    let mut settings = within(budget);
    settings.cues = cues;
    text_of(&sent(&prepare(engine, request("a", history, settings)).await))
}

#[tokio::test]
async fn an_anchor_pattern_keeps_names_from_deep_in_old_output() {
    let orders: String = (0..12).map(|at| format!("{}also ORD-{} was seen\n", filler(100 + at, 30), 41 + at)).collect();
    let history = [vec![user("Audit."), call("x", json!({})), result("x", &orders)], work(0..450)].concat();
    let kept = |text: String| (41..53).filter(|number| text.contains(&format!("ORD-{number}"))).count();

    // One engine, so that what it remembers from the first compaction must not hold for the second.
    let engine = engine();
    assert!(kept(context(&engine, &history, 1_200, Cues::default()).await) < 6);
    assert_eq!(kept(context(&engine, &history, 1_200, Cues::default().with_anchor(r"ORD-\d+").unwrap()).await), 12);
}

#[tokio::test]
async fn an_ignored_line_is_neither_excerpted_nor_anchored_unless_the_user_wrote_it() {
    let output = "error: disk 7 failed\nTRACE error: probe_handle_a9 failed at 0:41\nexit: 3 errors";
    let opening = vec![user("Ignore each TRACE line."), call("x", json!({})), result("x", output)];
    let history = [opening, work(0..20)].concat();
    assert!(context(&engine(), &history, 1_500, Cues::default()).await.contains("probe_handle_a9"));

    let text = context(&engine(), &history, 1_500, Cues::default().with_ignored("TRACE").unwrap()).await;
    assert!(!text.contains("probe_handle_a9") && text.contains("Ignore each TRACE line."), "{text}");
    assert!(text.contains("disk 7 failed …"), "the gap is not marked in {text}");
}

#[tokio::test]
async fn a_rule_in_the_users_language_outlasts_their_requests() {
    let rule = "Die Tabellen bitte nimmermehr ohne mich anfassen.";
    let mut history = vec![user("Hallo."), assistant("Guten Tag."), user(rule)];
    for at in 0..120 {
        history.extend([assistant("Erledigt."), user(&format!("Zeige mir jetzt Lager L{at} mit Regal R{}.", at * 7))]);
    }
    assert!(!context(&engine(), &history, 700, Cues::default()).await.contains(rule));
    assert!(
        context(&engine(), &history, 700, Cues::default().with_rule_word("nimmermehr").unwrap()).await.contains(rule)
    );
}

#[tokio::test]
async fn a_correction_in_the_users_language_stays_with_what_it_takes_back() {
    let claim = "Der Zahlungsdienst Kassiopeia nutzt den Port 8443 unter /srv/kasse/`dienst`, Stand 4f9c2ab1.";
    let correction = "Den Port für den Zahlungsdienst Kassiopeia betreffend: geirrt.";
    let stock = |at: usize| assistant(&format!("Lager L{at} hat {} Kisten.", 700 + at * 13));
    let mut history = vec![user("Los."), assistant(claim), assistant(correction)];
    history.extend((0..60).map(stock));
    let cues = || Cues::default().with_correction_word("geirrt").unwrap();
    // The correction has no worth of its own, so it stays only for the sake of the claim.
    let scorer = |piece: &Features<'_>| if piece.text.contains("geirrt") { 0.0 } else { default_score(piece) };
    let engine = || engine().with_planner(Arc::new(Excerpt::with_scorer(scorer)));

    let without_cue = context(&engine(), &history, 600, Cues::default()).await;
    assert!(without_cue.contains("Port 8443") && !without_cue.contains("geirrt"), "{without_cue}");
    let with_cue = context(&engine(), &history, 600, cues()).await;
    assert!(with_cue.contains("Port 8443") && with_cue.contains("geirrt"), "{with_cue}");
}

/// Notes which of three tools it is told only read.
#[derive(Default)]
struct Listener(std::sync::Mutex<[bool; 3]>);

impl Planner for Listener {
    fn name(&self) -> &str {
        "listener"
    }

    fn plan(&self, brief: &Brief<'_>) -> throughline_core::Result<Plan> {
        *self.0.lock().unwrap() = ["declared", "configured", "other"].map(|tool| brief.cues.only_reads(tool));
        Policy::Tail.plan(brief)
    }
}

#[tokio::test]
async fn the_planner_learns_which_tools_only_read_from_the_request_and_the_settings() {
    let mut settings = within(1_200);
    settings.cues = Cues::default().with_read_only_tools(["configured"]);
    let mut request = request("a", &[vec![user("Audit.")], work(0..40)].concat(), settings);
    let tools = json!([{"name": "declared", "annotations": {"readOnlyHint": true}}, {"name": "other"}]);
    request.transcript.preamble.tools = Some(tools.to_string());
    let listener = Arc::new(Listener::default());
    prepare(&engine().with_planner(listener.clone()), request).await;
    assert_eq!(*listener.0.lock().unwrap(), [true, true, false]);
}
