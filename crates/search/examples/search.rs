//! Searches a short conversation. `cargo run --example search -- "which port?"`

use std::sync::Arc;

use async_trait::async_trait;
use throughline_core::{
    Archive, ArchiveId, Document, Format, Item, Message, Query, RecoveryIndex, Reference, Result, Role, Text,
};
use throughline_search::TantivyIndex;

/// Any list of messages can be an archive.
struct Conversation(Vec<(Role, &'static str)>);

#[async_trait]
impl Archive for Conversation {
    fn id(&self) -> ArchiveId {
        ArchiveId([1; 16])
    }

    fn newest(&self) -> Reference {
        Reference(self.0.len() as u64)
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        let document = |(number, &(role, text)): (u64, &(Role, &str))| {
            let message = Message::new(Format::Responses, text, role, vec![Item::Text(Text::new(text))]);
            Document::new(Reference(number), message)
        };
        Ok((1..).zip(&self.0).filter(|(number, _)| *number > after.0).map(document).collect())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let conversation: Arc<dyn Archive> = Arc::new(Conversation(vec![
        (Role::User, "Staging listens on port 8443. Never push to main."),
        (Role::Assistant, "I moved parseInvoiceTotal to src/billing/total.rs in commit 9fceb02."),
    ]));
    let query = Query::new(std::env::args().nth(1).unwrap_or_else(|| "invoice total".into()), 5);
    for hit in TantivyIndex::in_memory().search(&[conversation], &query).await? {
        println!("#{} {}: {}", hit.reference, hit.origin.name(), hit.text);
    }
    Ok(())
}
