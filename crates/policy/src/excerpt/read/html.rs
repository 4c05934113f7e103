//! The text of a web page.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// Elements whose content a reader does not come for.
const SKIPPED: &[&str] = &["script", "style", "nav", "svg", "template", "noscript"];
/// Elements that stand within a line.
const INLINE: &[&str] = &[
    "a", "abbr", "b", "cite", "code", "em", "font", "i", "img", "kbd", "label", "mark", "q", "s", "small", "span",
    "strong", "sub", "sup", "time", "u",
];
const CELLS: &[&str] = &["td", "th"];
const STARTS: &[&str] = &["<!doctype html", "<html", "<body", "<div", "<table", "<article", "<main", "<p>"];

pub(super) fn is_page(text: &str) -> bool {
    let start = text.trim_start().as_bytes();
    STARTS.iter().any(|mark| start.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes())))
}

/// A line for each block, and for each row of a table.
pub(super) fn text_of(page: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    // So that a `<` in a script opens no tag.
    emitter.naively_switch_states(true);
    let mut text = String::new();
    let mut skipped: Option<String> = None;
    for token in Tokenizer::new_with_emitter(page, emitter).flatten() {
        match token {
            Token::StartTag(tag) if skipped.is_none() => {
                let name = String::from_utf8_lossy(&tag.name);
                text.push_str(separator(&name));
                skipped = (SKIPPED.contains(&&*name) && !tag.self_closing).then(|| name.into_owned());
            }
            Token::EndTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                skipped.take_if(|open| *open == name);
                text.push_str(if CELLS.contains(&&*name) { "" } else { separator(&name) });
            }
            Token::String(words) if skipped.is_none() => {
                text.push_str(&String::from_utf8_lossy(&words).replace('\n', " "))
            }
            _ => {}
        }
    }
    text
}

fn separator(element: &str) -> &'static str {
    match element {
        _ if INLINE.contains(&element) => "",
        _ if CELLS.contains(&element) => " | ",
        _ => "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_and_rows_are_lines_and_scripts_and_menus_go() {
        let page = "<script>a<b</script><nav><a>Home</a></nav><p>Tea &amp;\n<b>cake</b><table><tr><td>a<td>1</table>";
        let text = text_of(page);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        assert_eq!(lines, ["Tea & cake", "| a | 1"]);
    }
}
