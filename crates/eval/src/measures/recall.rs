//! Automatic recall: how often it fires on what users really typed, and how often it supplies an exam's answer.

use throughline_core::Result;
use throughline_core::{Codec, Format};
use throughline_engine::{Policy, Settings, Trigger};
use throughline_formats::Formats;

use super::Design;
use crate::{
    evidence::Normal,
    record::{Measure, Row},
    subject::Subject,
    trial::{CANNOT_FIT, Contender, Trial, cannot_fit, chat},
};

/// The replay compacts when the context is this many tokens over the budget.
const HEADROOM: usize = 20_000;

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let contender = Contender::of(Policy::default(), Some(design.budget));
    let mut row = Row::new(Measure::Recall, contender.arm(), &subject.name);
    let mut in_a_loop = contender.settings();
    in_a_loop.trigger = Some(Trigger::Threshold);
    in_a_loop.recall = true;
    match replay_prompts(subject, &in_a_loop, contender.size(), &mut row).await {
        Err(error) if cannot_fit(&error) => {
            row.invalidate(CANNOT_FIT);
            return Ok(vec![row]);
        }
        replayed => replayed?,
    }

    let trial = Trial::new();
    let Some(compacted) = trial.compact(subject.transcript.clone(), &contender, &mut row).await? else {
        return Ok(vec![row]);
    };
    let view = Normal::of(&compacted);
    for question in &subject.exam {
        let asked = [&compacted[..], &[Formats.user_text(Format::Chat, &question.question)]].concat();
        let mut request = Trial::request(chat(asked), in_a_loop.clone());
        request.dry_run = true;
        let prepared = trial.prepare(request).await?;
        let kept = view.answers(question);
        let fired = prepared.report.recalled > 0;
        let supplied = fired && Normal::of(&prepared.messages[prepared.messages.len() - 1..]).answers(question);
        row.count("closed-book", kept);
        row.count("with recall", kept || supplied);
        row.count(if kept { "fired in view" } else { "fired out of view" }, fired);
        if !kept {
            row.count("supplied", supplied);
        }
    }
    Ok(vec![row])
}

/// Sends the history at each typed message. Only those after the first compaction can point to anything out of view.
async fn replay_prompts(subject: &Subject, settings: &Settings, budget: usize, row: &mut Row) -> Result<()> {
    let trial = Trial::new();
    let mut context = Vec::new();
    let mut tokens = 0;
    for (message, size) in subject.chat.iter().zip(&subject.sizes) {
        context.push(message.clone());
        tokens += size;
        if message.typed().next().is_none() {
            continue;
        }
        let mut request = Trial::request(chat(context), settings.clone());
        request.settings.trigger = settings.trigger.filter(|_| tokens <= budget + HEADROOM);
        let prepared = trial.prepare(request).await?;
        if prepared.abridged {
            row.count("fired on typed", prepared.report.recalled > 0);
            row.add("tokens on typed", prepared.report.recalled as f64);
        }
        context = prepared.messages;
        tokens = prepared.report.tokens_after;
    }
    Ok(())
}
