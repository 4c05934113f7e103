//! The least choice of excerpts: one pass that weighs every line.

use rustc_hash::FxHashMap;
use throughline_core::{
    O200k, TokenCounter,
    internal::{text, words},
};

/// The lines with the most new words for their length, as far as they fit.
pub fn best(texts: &[String], budget: usize) -> String {
    let mut frequencies = FxHashMap::<&str, u32>::default();
    let mut lines = Vec::new();
    for line in texts.iter().flat_map(|text| text::lines(text)).filter(|line| !line.is_empty()) {
        let mut news = 0.0;
        for (_, word) in words::plain(line) {
            let frequency = frequencies.entry(word).or_default();
            *frequency += 1;
            news += 1.0 / *frequency as f32;
        }
        lines.push((news / line.len() as f32, line));
    }
    lines.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));

    let mut tokens = 0;
    let fitting = lines.into_iter().map(|(_, line)| line).take_while(|line| {
        tokens += O200k.count(line) + 1;
        tokens <= budget
    });
    fitting.flat_map(|line| [line, "\n"]).collect()
}
