use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::{WAYS, journal::Journal, roles::Roles};
use crate::eval::{
    plant::Outcome,
    record::{Measure, Run},
    report::table::{Table, percent, share, thousands},
};

pub const FILE: &str = "model-read.json";

/// Writes the figures and their cost into `folder`, and gives a summary for the console.
pub fn write(run: &Run, roles: &Roles, journal: &Journal, folder: &Path) -> Result<String> {
    let reader = roles.reader.name();
    let judge = roles.judge.name();
    let costs = journal.costs();
    let json = serde_json::to_string_pretty(&json!({"reader": reader, "judge": judge, "spent": costs, "run": run}))?;
    let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(FILE), json + "\n"));
    written.with_context(|| format!("cannot write to {}", folder.display()))?;

    let mut exams = Table::new(["Arm", "Tokens", "Closed-book", "With search", "Unjudged"]);
    for arm in run.series(Measure::Exams) {
        let [alone, searched] = WAYS.map(|way| share(&arm, way));
        exams.row(arm.arm, [thousands(arm.mean("tokens")), alone, searched, percent(arm.mean("unjudged"))]);
    }
    let figures = WAYS.iter().flat_map(|way| Outcome::ALL.map(|outcome| format!("{} {way}", outcome.name())));
    let columns: Vec<_> = figures.chain(["unjudged".into()]).map(|figure| (figure.clone(), figure)).collect();
    let planted = Table::of_shares(&run.series(Measure::Planted), &columns);
    let mut spent = Table::new(["Spent", "Requests", "Tokens in", "Tokens out"]);
    for (when, roles) in [("now", &costs.this_run), ("earlier", &costs.reused)] {
        for (role, cost) in roles {
            spent.row(
                format!("{role}, {when}"),
                [cost.requests, cost.input, cost.output].map(|count| count.to_string()),
            );
        }
    }
    let questions: usize = run.transcripts.iter().map(|it| it.questions).sum();
    let mut parts = vec![format!(
        "== Read by {reader}; {questions} usable questions, model-labelled and judged by {judge}; in percent"
    )];
    parts.extend([exams, planted, spent].iter().map(Table::aligned));
    let invalid = run.rows.iter().filter(|row| row.measure == Measure::Exams);
    parts.extend(
        invalid.filter_map(|row| {
            Some(format!("Not scored: {} on {}: {}", row.arm, row.transcript, row.invalid.as_ref()?))
        }),
    );
    Ok(parts.join("\n\n"))
}
