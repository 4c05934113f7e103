//! Cline, and agents made from it such as Roo Code and Kilo Code, can save a tool's output as text in the user's role,
//! under a heading like `[read_file for 'a.py'] Result:`. It must not count as the user's own words.

use throughline_core::{Call, Format, Item, Message, Role, Transcript};

use crate::{
    json::{self, Object},
    wire::{Layout, Part},
};

/// They end each message of the user's with this.
const ENVIRONMENT: &str = "<environment_details>";

/// The tool that a text's heading names, and whether anything follows the heading.
fn heading(text: &str) -> Option<(&str, bool)> {
    let inner = text.strip_prefix('[')?;
    let (_, output) = inner.split_once("] Result:")?;
    Some((inner.split([' ', ']']).next()?, !output.trim().is_empty()))
}

fn text_of(item: &Item) -> Option<&str> {
    if let Item::Text(text) = item { Some(&text.text) } else { None }
}

/// Makes a result of each such text whose call is still open. These agents save Anthropic's format.
pub(super) fn restore_results(transcript: &mut Transcript) {
    if transcript.format != Format::Anthropic {
        return;
    }
    let mut restored = 0;
    for at in 1..transcript.messages.len() {
        if let Some(message) = with_results(&transcript.messages[at - 1], &transcript.messages[at]) {
            transcript.messages[at] = message;
            restored += 1;
        }
    }
    if restored > 0 {
        transcript.notes.push(format!("results that were saved as the user's text were read as results: {restored}"));
    }
}

/// `None` if `next` has no text that answers a call of `reply`.
fn with_results(reply: &Message, next: &Message) -> Option<Message> {
    if next.role() != Role::User || !next.items().iter().filter_map(text_of).any(|text| heading(text).is_some()) {
        return None;
    }
    let mut open: Vec<&Call> = reply.calls().filter(|call| !next.results().any(|it| it.answers(call))).collect();
    let mut layout = Layout::of(next).filter(|_| !open.is_empty())?;
    let blocks: Vec<Object<'_>> = layout.blocks().cloned().collect();
    layout.parts.clear();

    let mut rest = blocks.into_iter().zip(next.items()).peekable();
    while let Some((block, item)) = rest.next() {
        let Some((tool, has_output)) = text_of(item).and_then(heading).filter(|_| !open.is_empty()) else {
            layout.parts.push(Part::Block(block));
            continue;
        };
        // The heading of an MCP server's tool has another name than its call.
        let call = open.remove(open.iter().position(|call| call.name == tool).unwrap_or(0));
        let is_output = |text: &str| !has_output && heading(text).is_none() && !text.starts_with(ENVIRONMENT);
        let mut content = vec![block];
        content.extend(rest.next_if(|(_, item)| text_of(item).is_some_and(is_output)).map(|(block, _)| block));
        while let Some((picture, _)) = rest.next_if(|(_, item)| matches!(item, Item::Image(_))) {
            content.push(picture);
        }
        let result = Object::of_kind("tool_result").with_text("tool_use_id", &call.id);
        layout.parts.push(Part::Block(result.with("content", json::list_of(&content))));
    }
    layout.put_results_first();
    layout.close(next)
}

/// Whether a tool's output still stands in `next` as the user's text, as it does where calls are written as XML.
pub(super) fn has_output_as_text(reply: &Message, next: &Message) -> bool {
    let texts = || next.items().iter().filter_map(text_of);
    let is_tool = |tool: &str| {
        let tag = format!("</{tool}>");
        reply.texts().any(|(text, _)| text.contains(&tag))
            || reply.calls().any(|call| call.name == tool)
            || texts().any(|text| text.contains(ENVIRONMENT))
    };
    next.role() == Role::User && texts().filter_map(heading).any(|(tool, _)| is_tool(tool))
}
