//! The tasks. Each has about 40K tokens of results, and taxes the agent's memory in its own way.
//!
//! Each takes at most 40 steps. In the default `--window` of 14K that makes three compactions or more. Each also asks
//! one question about an early detail that nothing marked as important. `--seed` varies the facts.
//!
//! | Task | The work | What must outlast a compaction |
//! |---|---|---|
//! | `grading` | Mark lab reports | A scheme that was read once, and the user's exceptions to it |
//! | `leases` | Set reminders, then answer the post | Dates from documents that later letters amend |
//! | `moderation` | Clear a forum's queue | Who was warned already |
//! | `screening` | Select papers for a review | The criteria, registrations seen before, and a sum |
//! | `pedigree` | Follow a stud book | The place in one long turn, and a rule from its start |
//! | `stocktake` | Add up damaged stock | Running totals, and one sheet's share in them |
//! | `glazes` | Fire test tiles and choose one | Measurements, for a criterion that comes late |
//! | `shipping` | Book freight | Which bookings failed, and the ids of the others |
//!
//! There is a check for each effect that should happen and for each answer, one that no effect was wrong, and one that
//! none was repeated. A run succeeds if it passes all. A tool's result never says whether the call was right.

mod office;
mod research;
mod workshop;

use fastrand::Rng;

use super::task::Task;

type Generator = fn(&mut Writer) -> Task;

const ALL: [(&str, Generator); 8] = [
    ("grading", office::grading),
    ("leases", office::leases),
    ("moderation", office::moderation),
    ("screening", research::screening),
    ("pedigree", research::pedigree),
    ("stocktake", workshop::stocktake),
    ("glazes", workshop::glazes),
    ("shipping", workshop::shipping),
];

pub fn names() -> [&'static str; 8] {
    ALL.map(|(name, _)| name)
}

pub fn generate(name: &str, seed: u64) -> Option<Task> {
    let (_, generator) = ALL.iter().find(|(known, _)| *known == name)?;
    Some(generator(&mut Writer(Rng::with_seed(seed))))
}

/// Writes seeded text from templates.
struct Writer(Rng);

impl Writer {
    fn number(&mut self, range: std::ops::RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.0.u32(..times) == 0
    }

    /// Puts a number for each `<1..9>`, and one of the words for each `<this|that>`.
    fn fill(&mut self, template: &str) -> String {
        let mut parts = template.split(['<', '>']);
        let mut text = parts.next().unwrap_or_default().to_owned();
        while let Some(gap) = parts.next() {
            match gap.split_once("..").map(|(low, high)| (low.parse(), high.parse())) {
                Some((Ok(low), Ok(high))) => text += &self.number(low..=high).to_string(),
                _ => {
                    let words: Vec<&str> = gap.split('|').collect();
                    text += words[self.0.u32(..words.len() as u32) as usize];
                }
            }
            text += parts.next().unwrap_or_default();
        }
        text
    }

    /// This many lines of filler, with the facts at random places among them.
    fn lines(&mut self, facts: &[String], filler: &[&str], count: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for _ in 0..count {
            let template = filler[self.0.u32(..filler.len() as u32) as usize];
            lines.push(self.fill(template));
        }
        for fact in facts {
            lines.insert(self.0.u32(..lines.len() as u32) as usize, fact.clone());
        }
        lines
    }

    fn listing(&mut self, title: &str, facts: &[String], filler: &[&str], count: usize) -> String {
        format!("{title}\n{}", self.lines(facts, filler, count).join("\n"))
    }

    fn prose(&mut self, title: &str, facts: &[String], filler: &[&str], count: usize) -> String {
        let paragraphs: Vec<String> = self.lines(facts, filler, count).chunks(6).map(|it| it.join(" ")).collect();
        format!("{title}\n\n{}", paragraphs.join("\n\n"))
    }
}
