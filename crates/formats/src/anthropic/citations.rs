//! A citation names its source by its place among the request's documents or search results, so it holds only while
//! that source stays where it was.
//!
//! After a compaction or a capped result, a citation stays only if the source in its place is provably its own: by the
//! cited words, a PDF's title, or a web page's address. In Chat, where gateways and frameworks pass such citations on,
//! all of them go.
//!
//! A reply to a compacted request counts only the sources that were sent. The proxy gives its client the indexes of the
//! client's own history. Where you send the request yourself, they are those of the output.

use std::sync::OnceLock;

use serde_json::Value;
use throughline_core::{Message, json::parse};

use crate::{
    FaultKind,
    adapt::{Adapter, Piece},
    check::Checker,
    json::{
        Object,
        value::{count, list, remove, replace, text},
    },
    wire,
};

/// What can be cited so far, each kind in the order in which the provider counts it.
#[derive(Default)]
struct Sources {
    documents: Vec<Value>,
    search_results: Vec<Value>,
    /// The addresses that the provider's own searches found.
    web_pages: Vec<Value>,
}

/// What a list shows about one citation.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Holds,
    /// Something stands in its source's place, but it may be another, as with two PDFs that have no title.
    Unsure,
    Broken,
}

/// Removes the broken citations, and after an edit also those that cannot be shown to hold.
pub(super) fn repair(adapter: &mut Adapter, pieces: &mut [Piece]) {
    let findings = findings(pieces);
    for (piece, findings) in pieces.iter_mut().zip(findings) {
        let is_edited = piece.source >= adapter.edited_from;
        let stays = |finding: &Finding| *finding == Finding::Holds || (*finding == Finding::Unsure && !is_edited);
        let unwanted = findings.iter().filter(|(_, finding)| !stays(finding));
        let blocks: Vec<usize> = unwanted.map(|(block, _)| *block).collect();
        adapter.remove_citations(piece, &blocks);
    }
}

pub(super) fn check(checker: &mut Checker<'_>) {
    if checker.source.held_by_provider {
        return;
    }
    for (at, findings) in findings(&checker.source.messages).iter().enumerate() {
        if findings.iter().any(|(_, finding)| *finding == Finding::Broken) {
            checker.fault(FaultKind::Block, at, "a citation's document or search result is gone or has moved");
        }
    }
}

/// For each message, the finding on each of its citations, with the index of the block that has it.
fn findings(messages: &[impl AsRef<Message>]) -> Vec<Vec<(usize, Finding)>> {
    // Most lists cite nothing, and are not read again.
    let Some(last) = messages.iter().rposition(|message| !wire::citing_blocks(message.as_ref()).is_empty()) else {
        return Vec::new();
    };
    let mut sources = Sources::default();
    let mut all = Vec::new();
    for message in &messages[..=last] {
        let mut findings = Vec::new();
        for (at, block) in wire::fields(message.as_ref()).objects("content").iter().enumerate() {
            if block.kind() == "text" {
                let citations = block.objects("citations");
                findings.extend(citations.iter().map(|citation| (at, sources.judge(&value_of(citation)))));
            } else {
                sources.add(block);
            }
        }
        all.push(findings);
    }
    all
}

/// Without its cache marker, which moves from request to request.
fn value_of(object: &Object<'_>) -> Value {
    let mut value = parse(&object.json()).unwrap_or_default();
    remove(&mut value, "cache_control");
    value
}

/// A reply counts the sources that were sent, but its client counts those of the whole history.
pub struct Renumbering {
    sent: Vec<Message>,
    given: Vec<Message>,
    /// The sources of both, read only once a reply cites any.
    sources: OnceLock<(Sources, Sources)>,
}

impl Renumbering {
    /// For a request of Anthropic's whose messages were `given`, and were `sent` as these.
    pub fn new(sent: &[Message], given: &[Message]) -> Self {
        Self { sent: sent.to_vec(), given: given.to_vec(), sources: OnceLock::new() }
    }

    /// A reply, or an event of its stream, with the client's numbers. `None` if those are the same.
    pub fn apply(&self, json: &Value) -> Option<Value> {
        let mut pointers = vec!["/delta/citation".to_owned()];
        let blocks = (0..list(&json["content"]).len()).map(|at| format!("/content/{at}"));
        for block in blocks.chain(["/content_block".to_owned()]) {
            let count = json.pointer(&block).map_or(0, |block| list(&block["citations"]).len());
            pointers.extend((0..count).map(|at| format!("{block}/citations/{at}")));
        }
        let mut renumbered = None;
        for pointer in pointers {
            if let Some((key, index)) = json.pointer(&pointer).and_then(|citation| self.clients_index(citation)) {
                replace(renumbered.get_or_insert_with(|| json.clone()), &format!("{pointer}/{key}"), index);
            }
        }
        renumbered
    }

    /// A citation's field with the index, and what the client needs there, if that differs.
    fn clients_index(&self, citation: &Value) -> Option<(&'static str, usize)> {
        let key = ["document_index", "search_result_index"].into_iter().find(|key| citation[key].is_u64())?;
        let index = count(&citation[key]);
        let (sent, given) = self.sources.get_or_init(|| (Sources::of(&self.sent), Sources::of(&self.given)));
        let (sent, given) = match key {
            "document_index" => (&sent.documents, &given.documents),
            _ => (&sent.search_results, &given.search_results),
        };
        let clients = match sent.get(index) {
            Some(source) => given.iter().rposition(|other| other == source)?,
            // The reply itself fetched it.
            None => given.len().saturating_add(index - sent.len()),
        };
        (clients != index).then_some((key, clients))
    }
}

impl std::fmt::Debug for Renumbering {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Renumbering").finish_non_exhaustive()
    }
}

impl Sources {
    fn of(messages: &[Message]) -> Self {
        let mut sources = Self::default();
        for message in messages {
            wire::fields(message).objects("content").iter().for_each(|block| sources.add(block));
        }
        sources
    }

    fn add(&mut self, block: &Object<'_>) {
        match &*block.kind() {
            "document" => self.documents.push(value_of(block)),
            "search_result" => self.search_results.push(value_of(block)),
            "web_search_result" => self.web_pages.push(block.word("url").into()),
            // A result holds a list of blocks, and a fetched page is one block within another.
            _ => {
                block.objects("content").iter().for_each(|inner| self.add(inner));
                block.get("content").and_then(Object::parse).inspect(|inner| self.add(inner));
            }
        }
    }

    fn judge(&self, citation: &Value) -> Finding {
        let index = |key: &str| citation[key].as_u64().and_then(|index| usize::try_from(index).ok());
        if let Some(index) = index("document_index") {
            let Some(document) = self.documents.get(index) else { return Finding::Broken };
            return compare(citation, &citation["document_title"], &document["title"], &document["source"]);
        }
        if let Some(index) = index("search_result_index") {
            let Some(result) = self.search_results.get(index) else { return Finding::Broken };
            return compare(citation, &citation["source"], &result["source"], result);
        }
        if citation["type"] != "web_search_result_location" {
            Finding::Unsure
        } else if self.web_pages.contains(&citation["url"]) {
            Finding::Holds
        } else if self.web_pages.is_empty() {
            Finding::Broken
        } else {
            Finding::Unsure
        }
    }
}

/// Compares a citation with the source in its place: by their names, and by the words where those can be read.
fn compare(citation: &Value, cited_name: &Value, name: &Value, source: &Value) -> Finding {
    if cited_name.is_string() && name.is_string() && cited_name != name {
        return Finding::Broken;
    }
    let cited = text(&citation["cited_text"]).trim();
    let is_same = match words_of(source) {
        Some(words) => words.contains(cited),
        None => name.is_string() && cited_name == name,
    };
    if is_same { Finding::Holds } else { Finding::Unsure }
}

/// `None` for a PDF, or a file that the provider holds.
fn words_of(source: &Value) -> Option<String> {
    match &source["content"] {
        Value::String(words) => Some(words.clone()),
        blocks @ Value::Array(_) => Some(list(blocks).iter().map(|block| text(&block["text"])).collect()),
        _ => (source["type"] == "text").then(|| text(&source["data"]).to_owned()),
    }
}
