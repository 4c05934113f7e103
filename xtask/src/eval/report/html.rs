use html_escape::encode_double_quoted_attribute as escape;

use super::{Block, TITLE, Table};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem }
p { max-width: 48rem; overflow-wrap: anywhere }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #8884 }
td { white-space: nowrap }
tr > :first-child { text-align: left; padding-left: 0 }
svg { max-width: 100%; min-width: 40rem; height: auto }
</style>"#;

/// One page that loads nothing and runs nothing.
pub fn page(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(heading) => format!("<h2>{heading}</h2>\n"),
        Block::Text(text) => format!("<p>{}</p>\n", escape(text)),
        Block::Table(rows) => format!("<div><table>\n{}</table></div>\n", table(rows)),
        Block::Plot(plot) => format!("<div>{}</div>\n", plot.svg()),
    };
    format!(
        "{HEAD}\n<title>{TITLE}</title>\n<h1>{TITLE}</h1>\n{}</html>\n",
        blocks.iter().map(block).collect::<String>()
    )
}

fn table(Table(rows): &Table) -> String {
    let line = |(at, row): (usize, &Vec<String>)| {
        let tag = if at == 0 { "th" } else { "td" };
        let cells: Vec<String> = row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect();
        format!("<tr>{}</tr>\n", cells.concat())
    };
    rows.iter().enumerate().map(line).collect()
}
