use serde::Serialize;
use throughline_core::{Error, ErrorKind, Message, Origin, Reference, Result, internal::usage};

use crate::{Address, Engine, ledger::parse_node};

/// About 4,000 tokens of English or code.
const PAGE_BYTES: usize = 16_000;
/// A longer line counts as several, so that it can be paged too.
const LINE_BYTES: usize = 4_000;

/// A page of one original, not redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// The original.
    pub reference: Reference,
    /// Whose message it is.
    pub origin: Origin,
    /// Whole lines of it. The pages, joined, are all its text.
    pub text: String,
    /// How many lines come before this page.
    pub offset: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// How many lines the original has.
    pub lines: usize,
}

impl Engine {
    /// The page of an original that starts after `offset` lines.
    pub async fn read(&self, address: &Address, reference: Reference, offset: usize) -> Result<Page> {
        let session = self.session(address).await?;
        let lineage = self.lineage(&session).await?;
        let in_reach = match address.branch {
            Some(leaf) => self.ancestors(&lineage, leaf).await?.contains(&reference),
            None => true,
        };
        let node = match lineage.iter().find(|ancestor| in_reach && reference <= ancestor.newest) {
            Some(holder) => self.store.nodes(holder.archive, reference..=reference).await?.pop(),
            None => None,
        };
        let newest = address.branch.unwrap_or(session.newest);
        let missing =
            format!("there is no message #{reference} here; the newest is #{newest}, and a search shows references");
        let message = parse_node(&*self.codec, node.ok_or_else(|| Error::new(ErrorKind::NotFound, missing))?)?;
        page(reference, &message, offset)
    }
}

fn page(reference: Reference, message: &Message, offset: usize) -> Result<Page> {
    let whole = message.readable();
    let lines: Vec<&str> = whole.split_inclusive('\n').flat_map(wrapped).collect();
    if offset > 0 && offset >= lines.len() {
        let problem = format!("message #{reference} has {} lines; give an offset below that", lines.len());
        return Err(usage(problem));
    }
    let (mut text, mut end) = (String::new(), offset);
    while let Some(line) = lines.get(end).filter(|line| text.len() + line.len() <= PAGE_BYTES) {
        text.push_str(line);
        end += 1;
    }
    let next_offset = (end < lines.len()).then_some(end);
    Ok(Page { reference, origin: message.origin(), text, offset, next_offset, lines: lines.len() })
}

fn wrapped(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
        line = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

#[cfg(test)]
mod tests {
    use throughline_core::{Format, Item, Role, ToolResult};

    use super::*;

    fn pages_of(text: &str) -> Vec<Page> {
        let message = Message::new(Format::Chat, "{}", Role::Tool, vec![Item::Result(ToolResult::new("a", text))]);
        let at = |offset| page(Reference(1), &message, offset).unwrap();
        std::iter::successors(Some(at(0)), |last| last.next_offset.map(at)).collect()
    }

    #[test]
    fn pages_end_on_lines_and_join_to_the_original() {
        let log: String = (0..3_000).map(|line| format!("step {line} done\n")).collect();
        let pages = pages_of(&log);
        assert!(pages.len() > 1 && pages.iter().all(|page| page.text.ends_with('\n')));
        assert_eq!(pages.iter().map(|page| page.text.as_str()).collect::<String>(), log);
    }

    #[test]
    fn fault_32_one_long_line_is_paged_between_characters() {
        let line = "日本語".repeat(9_000);
        assert_eq!(pages_of(&line).iter().map(|page| page.text.as_str()).collect::<String>(), line);
    }
}
