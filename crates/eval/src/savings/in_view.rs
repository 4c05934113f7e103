//! What the agent would have had in view: the real compaction that a simulated one stands for, and what came since.

use std::collections::HashMap;

use throughline_core::{Message, Result, Transcript};
use throughline_engine::Settings;

use super::simulation::Course;
use crate::{
    evidence::Normal,
    measures::needs::{Need, cut_at, plain_text},
    record::Tally,
    trial::{Trial, cannot_fit},
};

const CUTS: [f64; 6] = [0.3, 0.42, 0.54, 0.66, 0.78, 0.9];

#[derive(Clone, Copy, Debug, Default)]
pub struct InView {
    pub edits: Tally,
    pub values: Tally,
}

pub async fn measure(log: &Transcript, courses: &[Course]) -> Result<Vec<InView>> {
    let history = &log.messages;
    let edits = Need::of_edits(history);
    let cuts = CUTS.into_iter().filter_map(|share| cut_at(history, share));
    let values: Vec<_> = cuts.filter_map(|cut| Need::of_values(&log.preamble.instructions, history, cut)).collect();
    let mut views = Views { log, trial: Trial::new(), compacted: HashMap::new() };
    let mut all = Vec::new();
    for course in courses {
        let (mut whole_edits, mut shares) = (Vec::new(), Vec::new());
        for need in &edits {
            whole_edits.push(Tally(need.is_wholly_in(&views.at(need.cut, course).await?).into(), 1));
        }
        for need in &values {
            shares.push(Tally(need.share_in(&views.at(need.cut, course).await?), 1));
        }
        all.push(InView { edits: whole_edits.into_iter().sum(), values: shares.into_iter().sum() });
    }
    Ok(all)
}

struct Views<'a> {
    log: &'a Transcript,
    trial: Trial,
    /// By the number of messages that went in. All courses of a log have the same budget.
    compacted: HashMap<usize, Vec<Message>>,
}

impl Views<'_> {
    async fn at(&mut self, cut: usize, course: &Course) -> Result<Normal> {
        let history = &self.log.messages;
        let Some(&last) = course.compactions.iter().rfind(|&&at| at <= cut) else {
            return Ok(plain_text(&history[..cut]));
        };
        if !self.compacted.contains_key(&last) {
            let before = Transcript::new(self.log.format, history[..last].to_vec());
            let context = match self.trial.engine.prepare(Trial::request(before, Settings::within(course.budget))).await
            {
                Ok(prepared) => prepared.messages,
                // Nothing is counted as kept that we cannot show to be.
                Err(error) if cannot_fit(&error) => Vec::new(),
                Err(error) => return Err(error),
            };
            self.compacted.insert(last, context);
        }
        Ok(plain_text(&[&self.compacted[&last][..], &history[last..cut]].concat()))
    }
}
