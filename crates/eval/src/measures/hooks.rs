//! Next value at the places where Claude Code really compacted: its summary alone, and with what our hook adds.

use serde_json::{Value, json};
use throughline_core::{Error, ErrorKind, HostSummary, O200k, Result, TokenCounter, Transcript};
use throughline_engine::{Ingest, Policy, Settings};
use throughline_hosts::{Host, claude_code};
use throughline_server::hook::Event;

use super::{Design, needs::Need};
use crate::{
    evidence::{Normal, visible_text},
    record::{Arm, Measure, Row},
    subject::Subject,
    trial::{Contender, Trial},
};

pub const SUMMARY_ALONE: &str = "host's summary alone";

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let log = &subject.transcript;
    let contender = Contender::of(Policy::default(), Some(design.budget));
    let row = |arm| Row::new(Measure::Hooks, arm, &subject.name);
    let mut alone = row(Arm::new(SUMMARY_ALONE, None));
    let mut whole = row(contender.arm());
    let with_hook = |&host: &&'static Host| (host, row(Arm::new(format!("summary and {} hook", host.name), None)));
    let mut hooked: Vec<_> = throughline_hosts::ALL.iter().filter(|host| host.hooks.is_some()).map(with_hook).collect();
    let is_claudes = log.host.as_deref() == Some(claude_code::HOST.name);
    for summary in log.host_summaries.iter().filter(|summary| is_claudes && !summary.text.is_empty()) {
        let cut = subject.chat_length(summary.after);
        let Some(values) = Need::of_values(&[], &subject.chat, cut) else { continue };
        let score = |row: &mut Row, view: &str| {
            row.add("next value", values.share_in(&Normal::new(view)));
            row.add("tokens", O200k.count(view) as f64);
        };
        let mut before = Transcript::new(log.format, log.messages[..summary.after].to_vec());
        before.folder = log.folder.clone();
        before.branch = log.branch.clone();
        // Where the history fits the budget there is nothing to compare with, and the place counts for no arm.
        let Some(ours) = Trial::new().compact(before.clone(), &contender, &mut row(contender.arm())).await? else {
            continue;
        };
        score(&mut whole, &visible_text(&ours));
        score(&mut alone, &summary.text);
        // No hook can read the summary: it is logged after the hook has run, or is opaque.
        before.host_summaries = vec![HostSummary::new(summary.after, "")];
        for (host, row) in &mut hooked {
            score(row, &format!("{}\n{}", summary.text, added_by_hook(host, before.clone()).await?));
        }
    }
    let rows = [alone].into_iter().chain(hooked.into_iter().map(|(_, row)| row)).chain([whole]);
    Ok(rows.filter(|row| !row.figures.is_empty()).collect())
}

/// What the real hook answers when the host resumes from its compaction of this log.
async fn added_by_hook(host: &Host, log: Transcript) -> Result<String> {
    let event = json!({"hook_event_name": "SessionStart", "source": "compact", "session_id": "trial"});
    let event = Event::parse(event.to_string().as_bytes())?;
    let engine = Trial::new().engine;
    let address = event.address(host.name);
    engine.ingest(Ingest::new(log, address.clone())).await?;
    let Some(reply) = event.reply(&engine, &address, &Settings::default(), None).await? else {
        return Ok(String::new());
    };
    let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
    let added = reply["hookSpecificOutput"]["additionalContext"].as_str().map(str::to_owned);
    added.ok_or_else(|| Error::new(ErrorKind::Plan, "the hook's reply adds no context"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::{Genre, generate};

    #[tokio::test]
    async fn a_hook_adds_names_that_the_summary_lost_within_its_cap() {
        let mut subject = generate(Genre::Coding, 20_000, 1);
        let commits = |message: &throughline_core::Message| message.calls().any(|it| it.arguments.contains("commit"));
        let after = subject.chat.iter().rposition(commits).unwrap();
        subject.transcript.host = Some("claude-code".into());
        subject.transcript.host_summaries = vec![HostSummary::new(after, "Some faults were fixed.")];
        let design = Design::within(5_000);
        let rows = run(&subject, &design).await.unwrap();
        assert_eq!((rows.len(), rows[0].figures["next value"].0), (4, 0.0));
        for row in &rows[1..3] {
            assert!(row.figures["next value"].0 > 0.0 && row.figures["tokens"].0 < 2_500.0, "{row:?}");
        }
    }
}
