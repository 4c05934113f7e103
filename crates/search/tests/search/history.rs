//! An archive in a vector.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use throughline_core::{
    Archive, ArchiveId, Call, Document, Format, Hit, Item, Message, Query, Reasoning, RecoveryIndex, Reference, Result,
    Role, Text, ToolResult,
};
use throughline_search::TantivyIndex;

#[derive(Clone, Default)]
pub struct History {
    pub number: u128,
    pub documents: Vec<Document>,
    pub abandoned: Range<u64>,
    pub in_view: Range<u64>,
    /// How many documents the index has asked for.
    reads: Arc<AtomicUsize>,
}

impl History {
    /// So many rounds of dull, varied work.
    pub fn of_rounds(rounds: usize) -> Self {
        (0..rounds).fold(Self::default(), |history, round| {
            let output: String =
                (0..round % 40).map(|line| format!("test case_{} ... ok\n", line * round % 97)).collect();
            history
                .user(&format!("please check module {}", round % 7))
                .run(&format!("make check-{}", round % 11), &output)
                .assistant("The tests pass.")
        })
    }

    pub fn user(self, text: &str) -> Self {
        self.with(Role::User, text, Item::Text(Text::new(text)))
    }

    pub fn assistant(self, text: &str) -> Self {
        self.with(Role::Assistant, text, Item::Text(Text::new(text)))
    }

    pub fn reasoning(self, text: &str) -> Self {
        self.with(Role::Assistant, text, Item::Reasoning(Reasoning::new(text, false)))
    }

    pub fn run(self, command: &str, output: &str) -> Self {
        self.call("shell", &serde_json::json!({"command": command}).to_string(), output)
    }

    pub fn call(mut self, tool: &str, arguments: &str, output: &str) -> Self {
        self = self.with(Role::Assistant, arguments, Item::Call(Call::new("id", tool, arguments)));
        self = self.with(Role::Tool, output, Item::Result(ToolResult::new("id", output)));
        if let [.., call, result] = &mut self.documents[..] {
            result.calls.push(call.message.clone());
        }
        self
    }

    fn with(mut self, role: Role, raw: &str, item: Item) -> Self {
        let message = Message::new(Format::Responses, raw, role, vec![item]);
        let mut document = Document::new(Reference(self.newest().0 + 1), message);
        let earlier = self.documents.iter().map(|earlier| &earlier.message);
        document.request = earlier.rev().find(|message| message.role() == Role::User).cloned();
        self.documents.push(document);
        self
    }

    /// As it was at that many messages.
    pub fn upto(&self, messages: usize) -> Self {
        Self { documents: self.documents[..messages].to_vec(), ..self.clone() }
    }

    pub fn shared(&self) -> Arc<dyn Archive> {
        Arc::new(self.clone())
    }

    /// How many documents were read since this was last asked.
    pub fn take_reads(&self) -> usize {
        self.reads.swap(0, Ordering::Relaxed)
    }

    pub async fn search_in(&self, index: &TantivyIndex, query: &str) -> Vec<Hit> {
        index.search(&[self.shared()], &Query::new(query, 20)).await.unwrap()
    }

    pub async fn search(&self, query: &str) -> Vec<Hit> {
        self.search_in(&TantivyIndex::in_memory(), query).await
    }
}

pub fn references(hits: &[Hit]) -> Vec<u64> {
    hits.iter().map(|hit| hit.reference.0).collect()
}

#[async_trait]
impl Archive for History {
    fn id(&self) -> ArchiveId {
        ArchiveId(self.number.to_be_bytes())
    }

    fn newest(&self) -> Reference {
        self.documents.last().map(|document| document.reference).unwrap_or_default()
    }

    fn admits(&self, reference: Reference) -> bool {
        reference <= self.newest() && !self.abandoned.contains(&reference.0)
    }

    fn in_view(&self, reference: Reference) -> bool {
        self.in_view.contains(&reference.0)
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        let documents: Vec<_> = self.documents.iter().filter(|document| document.reference > after).cloned().collect();
        self.reads.fetch_add(documents.len(), Ordering::Relaxed);
        Ok(documents)
    }
}
