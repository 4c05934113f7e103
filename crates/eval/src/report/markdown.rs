use super::{Block, TITLE, Table};

pub fn page(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(heading) => format!("## {heading}\n"),
        Block::Text(text) => escape(text) + "\n",
        Block::Table(rows) => table(rows),
        Block::Chart(file, chart) => format!("![{}]({file})\n", chart.description),
    };
    let body: Vec<String> = blocks.iter().map(block).collect();
    format!("# {TITLE}\n\n<!-- `cargo xtask eval` writes this page from results.json. -->\n\n{}", body.join("\n"))
}

fn table(Table(rows): &Table) -> String {
    let line = |row: &Vec<String>| format!("| {} |\n", row.iter().map(|it| escape(it)).collect::<Vec<_>>().join(" | "));
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(1, format!("|---|{}\n", "--:|".repeat(rows[0].len() - 1)));
    lines.concat()
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        escaped.extend(r"\`*_[]<>|&#~$".contains(letter).then_some('\\'));
        escaped.push(if letter.is_control() { ' ' } else { letter });
    }
    escaped
}
