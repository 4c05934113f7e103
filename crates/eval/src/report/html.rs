use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, TITLE, Table};

const STYLE: &str = "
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
";

/// One page that loads nothing and runs nothing.
pub fn page(blocks: &[Block]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            style { (PreEscaped(STYLE)) }
            title { (TITLE) }
            h1 { (TITLE) }
            @for block in blocks {
                "\n"
                @match block {
                    Block::Heading(heading) => h2 { (heading) },
                    Block::Text(text) => p { (text) },
                    Block::Table(rows) => div { (table(rows)) },
                    Block::Chart(chart) => div { (PreEscaped(chart.inline())) },
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn table(Table(rows): &Table) -> Markup {
    html! {
        table {
            @for (at, row) in rows.iter().enumerate() {
                "\n"
                tr {
                    @for cell in row {
                        @if at == 0 { th { (cell) } } @else { td { (cell) } }
                    }
                }
            }
        }
    }
}
