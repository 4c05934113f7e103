//! A run's reports. They are made from its JSON alone.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

mod html;
mod sections;
pub mod table;

use std::path::Path;

use self::table::Table;
use crate::{chart::Chart, record::Run};

const TITLE: &str = "Evaluation results";

/// A part of a report. Its text is plain, and the page escapes it.
enum Block {
    Heading(&'static str),
    Text(String),
    Table(Table),
    Chart(Chart),
}

/// Writes the run and its page into `folder`, and gives a summary for the console.
pub fn write(run: &Run, folder: &Path) -> std::io::Result<String> {
    let blocks = sections::all(run);
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("results.json"), run.to_json())?;
    std::fs::write(folder.join("results.html"), html::page(&blocks))?;
    Ok(for_console(&blocks))
}

pub(crate) fn page(run: &Run) -> String {
    html::page(&sections::all(run))
}

pub(crate) fn comparison(run: &Run) -> String {
    for_console(&sections::shortest(run))
}

fn for_console(blocks: &[Block]) -> String {
    let shown = |block: &Block| match block {
        Block::Heading(heading) => Some(format!("== {heading}")),
        Block::Text(text) => Some(text.replace(char::is_control, " ")),
        Block::Table(table) => Some(table.aligned()),
        Block::Chart(_) => None,
    };
    blocks.iter().filter_map(shown).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::run_scoring;

    #[test]
    fn names_stay_text_on_the_page_and_the_console() {
        let name = "<b>x</b> | [a](b) &amp;\n# c";
        let mut run = run_scoring(&[(name, 70), ("plain", 80)]);
        run.rows[1].arm.name = name.into();
        run.machine = name.into();
        let blocks = sections::all(&run);
        let html = html::page(&blocks);
        assert!(html.contains("&lt;b&gt;x&lt;/b&gt; | [a](b) &amp;amp;") && !html.contains("<b>"));
        assert!(for_console(&blocks).contains("&amp; # c") && !for_console(&blocks).contains("\n# c"));
    }
}
