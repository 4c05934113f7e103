//! Other people's compactors, as planners and as programs.

#![cfg(unix)]

use std::{sync::Arc, time::Duration};

use throughline_core::Result;
use throughline_engine::{Planner, Policy};
use throughline_eval::{
    Compactor, Design, Program, Results, evaluate,
    generate::{Genre, generate},
};
use throughline_policy::{Brief, Plan};

struct Newest;

impl Planner for Newest {
    fn name(&self) -> &str {
        "newest"
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        Policy::Tail.plan(brief)
    }
}

async fn results_of(compactors: Vec<Compactor>) -> Result<Results> {
    let mut design = Design::within(2_000);
    design.compactors = compactors;
    evaluate(&design, [1, 2].map(|seed| generate(Genre::Coding, 12_000, seed)).into(), |_| {}).await
}

fn program(name: &str, command: &str) -> Compactor {
    Compactor::Program(Program::new(name, command))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planner_scores_what_the_policy_that_it_calls_scores() {
    let compactors =
        vec![Compactor::Policy(Policy::Excerpt), Compactor::Policy(Policy::Tail), Compactor::Planner(Arc::new(Newest))];
    let results = results_of(compactors).await.unwrap();
    let kept = |arm| results.score(arm, "kept").unwrap();
    assert!(kept("newest") == kept("tail") && kept("newest").value < kept("excerpt").value);
    assert!(!results.summary().contains("(!)"));
    assert!(kept("newest").interval.is_none() && results.summary().contains("there are no intervals"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_keeps_everything_is_perfect_and_shown_to_be_too_large() {
    let results = results_of(vec![program("all", r#"[ "$THROUGHLINE_BUDGET" -le 2000 ] && cat"#)]).await.unwrap();
    assert_eq!(["kept", "next value"].map(|figure| results.score("all", figure).unwrap().value), [1.0, 1.0]);
    let summary = results.summary();
    assert!(summary.contains("all at 2K (!)") && summary.contains("were over the budget"), "{summary}");
    assert!(!summary.contains("broke a rule") && results.score("all", "kept with search").is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_to_fail_is_marked_and_stops_no_other_arm() {
    let failing = Program::new("fails", "echo first >&2; echo 'no such module' >&2; exit 3");
    let hanging = Program::new("hangs", "sleep 600 & wait").with_timeout(Duration::from_millis(200));
    let compactors = vec![
        Compactor::Program(failing.clone()),
        Compactor::Program(hanging),
        program("babbles", "echo Done."),
        program("orphan", r#"echo '[{"role": "tool", "tool_call_id": "a", "content": "x"}]'"#),
        program("empty", "echo '[]'"),
        Compactor::Policy(Policy::Excerpt),
    ];
    let results = results_of(compactors).await.unwrap();
    let summary = results.summary();
    let remark = |arm| summary.lines().find(|line| line.starts_with(&format!("(!) {arm}:"))).unwrap_or_default();
    assert!(remark("fails").contains("exit status: 3") && remark("fails").contains("2 of 2 logs"), "{summary}");
    assert!(remark("hangs").contains("it hung") && remark("babbles").contains("printed no list"), "{summary}");
    assert!(remark("orphan").contains("broke a rule") && !remark("empty").is_empty(), "{summary}");
    assert!(results.score("fails", "kept").is_none() && results.score("excerpt", "kept").is_some());
    assert_eq!(failing.complaint().as_deref(), Some("no such module"));
    assert!(!results.json().contains("no such module"));
}

#[tokio::test]
async fn arms_that_cannot_be_told_apart_are_refused() {
    let error = results_of(vec![Compactor::Policy(Policy::Tail), program("tail", "cat")]).await.unwrap_err();
    assert!(error.to_string().contains("two arms are named \"tail\""));
}
