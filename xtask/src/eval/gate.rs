//! Holds a run against an earlier one, or against figures that another scorer measured.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use throughline_engine::Policy;

use super::record::{Arm, CONTROL, Measure, Run};

/// Runs are deterministic, so this is not noise: it is what a change may lose in one place to win in another.
const SLACK_POINTS: f64 = 2.0;
const SLACK_COST: f64 = 1.02;
const AGREEMENT_POINTS: f64 = 1.0;
const HIGHER_IS_BETTER: &[&str] = &[
    "closed-book", "with search", "typed whole", "kept", "kept with search", "supplied", "rule kept", "hand-over",
    "next edit", "next value", "next value in support", "long haul",
];
const LOWER_IS_BETTER: &[&str] = &["fabricated", "fabricated with search"];

/// What is worse than in `baseline`, among the measures that were run.
pub fn regressions(run: &Run, baseline: &Run) -> Result<Vec<String>> {
    let inputs =
        |run: &Run| (run.source, run.seed, run.transcripts.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
    ensure!(inputs(run) == inputs(baseline), "the baseline was run on other transcripts or with another seed");
    let mut found = Vec::new();
    for &measure in &run.measures {
        ensure!(baseline.measures.contains(&measure), "the baseline has no {measure} figures; write it again");
        for before in baseline.series(measure) {
            let place = format!("{measure}, {}", before.arm);
            let now = run.find(measure, before.arm);
            for &figure in HIGHER_IS_BETTER.iter().chain(LOWER_IS_BETTER).chain(&["cost"]) {
                let Some(old) = before.mean(figure) else { continue };
                let complete = now.as_ref().filter(|now| now.tallies(figure).len() >= before.tallies(figure).len());
                let Some(new) = complete.and_then(|now| now.mean(figure)) else {
                    found.push(format!("{place}: {figure} is now missing or invalid on some transcripts"));
                    continue;
                };
                let loss = 100.0 * if LOWER_IS_BETTER.contains(&figure) { new - old } else { old - new };
                if figure == "cost" && new > old * SLACK_COST {
                    found.push(format!("{place}: cost rose from {old:.0} to {new:.0}"));
                } else if figure != "cost" && loss > SLACK_POINTS + 1e-9 {
                    found.push(format!("{place}: {figure} went from {:.1} to {:.1}", 100.0 * old, 100.0 * new));
                }
            }
        }
    }
    Ok(found)
}

/// Where the default policy's figures are more than a point from `outside`: JSON objects of percentages by name.
pub fn disagreements(run: &Run, outside: &str) -> Result<Vec<String>> {
    let objects = serde_json::Deserializer::from_str(outside).into_iter::<BTreeMap<String, f64>>();
    let objects = objects.collect::<Result<Vec<_>, _>>().context("expected JSON objects of percentages by name")?;
    ensure!(objects.iter().any(|object| !object.is_empty()), "there are no figures to compare");
    let default = Arm::new(Policy::default().name(), Some(run.budget));
    let mut found = Vec::new();
    for (name, theirs) in objects.into_iter().flatten() {
        let (measure, arm, figure) = match name.as_str() {
            "hand-over" | "next edit" | "next value" | "next value in support" => {
                (Measure::CarryOn, default.clone(), &*name)
            }
            "long haul" => (Measure::LongHaul, default.clone(), &*name),
            "in archive" => (Measure::Exams, Arm::new(CONTROL, None), "closed-book"),
            figure => (Measure::Exams, default.clone(), figure),
        };
        match run.find(measure, &arm).and_then(|series| series.mean(figure)).map(|share| 100.0 * share) {
            Some(ours) if (ours - theirs).abs() <= AGREEMENT_POINTS => {}
            Some(ours) => found.push(format!("{name}: {ours:.1} here, {theirs:.1} outside")),
            None => found.push(format!("{name}: not measured in this run")),
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::record::{Row, Source, TranscriptSize, VERSION};

    /// A run in which the default policy answers this many of 100 questions on each of its transcripts.
    fn run_scoring(scores: &[(&str, u32)]) -> Run {
        let row = |&(name, score): &(&str, u32)| {
            let mut row = Row::new(Measure::Exams, Arm::new("excerpt", Some(25_000)), name);
            (0..100).for_each(|question| row.count("closed-book", question < score));
            row.add("tokens", 24_000.0);
            row
        };
        let size = |&(name, _): &(&str, u32)| TranscriptSize { name: name.into(), tokens: 90_000, questions: 100 };
        Run {
            version: VERSION,
            source: Source::Corpus,
            seed: 1,
            budget: 25_000,
            machine: "a test".into(),
            measures: vec![Measure::Exams],
            transcripts: scores.iter().map(size).collect(),
            rows: scores.iter().map(row).collect(),
        }
    }

    #[test]
    fn a_loss_beyond_the_slack_fails_and_a_gain_does_not() {
        let against = |score| regressions(&run_scoring(&[("a", score)]), &run_scoring(&[("a", 80)])).unwrap();
        assert_eq!(against(77), ["exams, excerpt at 25K: closed-book went from 80.0 to 77.0"]);
        assert!(against(78).is_empty() && against(99).is_empty());
    }

    #[test]
    fn more_fabrication_or_cost_fails() {
        let with = |figure: &str, value| {
            let mut run = run_scoring(&[("a", 80)]);
            run.rows[0].add(figure, value);
            run
        };
        for (figure, better, worse) in [("fabricated", 0.0, 0.05), ("cost", 100.0, 103.0)] {
            assert_eq!(regressions(&with(figure, worse), &with(figure, better)).unwrap().len(), 1);
            assert!(regressions(&with(figure, better), &with(figure, worse)).unwrap().is_empty());
        }
    }

    #[test]
    fn a_weak_transcript_cannot_hide_by_turning_invalid() {
        let baseline = run_scoring(&[("a", 90), ("b", 10)]);
        let mut run = baseline.clone();
        run.rows[1].invalidate("compaction never fired");
        assert_eq!(regressions(&run, &baseline).unwrap().len(), 1);
        assert!(regressions(&run_scoring(&[("a", 90)]), &baseline).is_err());
    }

    #[test]
    fn outside_figures_must_be_measured_here_and_within_a_point() {
        let run = run_scoring(&[("a", 80)]);
        assert!(disagreements(&run, r#"{"closed-book": 80.9}"#).unwrap().is_empty());
        assert_eq!(disagreements(&run, "{\"closed-book\": 81.1}\n{\"next value\": 50}").unwrap().len(), 2);
        assert!(disagreements(&run, "").is_err());
    }
}
