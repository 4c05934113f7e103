//! The tasks. Each has about 40K tokens of results, and taxes the agent's memory in its own way.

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
