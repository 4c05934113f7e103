//! Holds any index to the engine's promises: it sees no secret, finds nothing out of reach, and serves automatic recall.

use std::sync::Arc;

use async_trait::async_trait;
use rustc_hash::FxHashSet;
use throughline_core::{Archive, ArchiveId, Document, Hit, Query, RecoveryIndex, Reference, Result, redact, words};

use crate::runtime;

/// Words this short say little, unless they hold a digit.
const MIN_WORD_BYTES: usize = 4;
const COMMON_WORDS: &[&str] = &[
    "about", "again", "before", "could", "does", "earlier", "from", "have", "please", "should", "tell", "that", "then",
    "there", "this", "were", "what", "when", "where", "which", "will", "with", "would", "your",
];
/// An id or a joined name counts as this many ordinary words.
const NAME_WEIGHT: f32 = 2.0;
/// Sharing words of this weight is unlikely to be chance.
const TELLING_WEIGHT: f32 = 2.5;

pub(crate) struct OwnIndex(pub Arc<dyn RecoveryIndex>);

#[async_trait]
impl RecoveryIndex for OwnIndex {
    fn redacts(&self) -> bool {
        true
    }

    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()> {
        self.0.catch_up(if self.0.redacts() { archive } else { redacted(&archive) }).await
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        let mut hits = if self.0.redacts() {
            self.0.search(archives, query).await?
        } else {
            self.search_redacted(archives, query).await?
        };
        hits.retain_mut(|hit| {
            let Some(archive) = archives.iter().find(|archive| archive.id() == hit.archive) else { return false };
            hit.in_view |= archive.in_view(hit.reference);
            archive.admits(hit.reference) && query.wants(hit.origin, hit.call.as_deref())
        });
        if hits.iter().all(|hit| hit.certainty == 0.0) {
            let wanted = telling_words(&query.text);
            for hit in &mut hits {
                hit.certainty = certainty(&wanted, &hit.text);
                hit.in_view |= is_shown(&hit.text, &query.shown);
            }
        }
        Ok(hits)
    }

    fn rank(&self, texts: &[&str], query: &str) -> Vec<usize> {
        if self.0.redacts() {
            return self.0.rank(texts, query);
        }
        let texts: Vec<_> = texts.iter().map(|text| redact(text)).collect();
        self.0.rank(&texts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &redact(query))
    }

    async fn remove(&self, archive: ArchiveId) -> Result<()> {
        self.0.remove(archive).await
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        self.0.archives().await
    }

    async fn clear(&self) -> Result<()> {
        self.0.clear().await
    }
}

impl OwnIndex {
    async fn search_redacted(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        let archives: Vec<_> = archives.iter().map(redacted).collect();
        let mut query = query.clone();
        query.text = redact(&query.text).into_owned();
        query.shown = redact(&query.shown).into_owned();

        let mut hits = self.0.search(&archives, &query).await?;
        // Its stored passages may be older than a rule of redaction.
        for hit in &mut hits {
            hit.text = redact(&hit.text).into_owned();
            hit.call = hit.call.as_deref().map(|call| redact(call).into_owned());
        }
        Ok(hits)
    }
}

fn redacted(archive: &Arc<dyn Archive>) -> Arc<dyn Archive> {
    Arc::new(RedactedArchive(archive.clone()))
}

struct RedactedArchive(Arc<dyn Archive>);

#[async_trait]
impl Archive for RedactedArchive {
    fn id(&self) -> ArchiveId {
        self.0.id()
    }

    fn newest(&self) -> Reference {
        self.0.newest()
    }

    fn admits(&self, reference: Reference) -> bool {
        self.0.admits(reference)
    }

    fn in_view(&self, reference: Reference) -> bool {
        self.0.in_view(reference)
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        let documents = self.0.documents(after).await?;
        runtime::blocking(move || Ok(documents.iter().map(Document::redacted).collect())).await
    }
}

/// The words of a text that can single out a passage, in lower case.
fn telling_words(text: &str) -> FxHashSet<String> {
    let all = words::names(text).map(|(_, word)| word.to_lowercase());
    all.filter(|word| is_name(word) || (word.len() >= MIN_WORD_BYTES && !COMMON_WORDS.contains(&word.as_str())))
        .collect()
}

fn is_name(word: &str) -> bool {
    word.len() > 1 && word.contains(|letter: char| letter.is_ascii_digit() || letter == '_')
}

/// High where a passage has much of the query, and enough of it.
fn certainty(wanted: &FxHashSet<String>, passage: &str) -> f32 {
    let weight = |word: &String| if is_name(word) { NAME_WEIGHT } else { 1.0 };
    let shared: f32 = wanted.intersection(&telling_words(passage)).map(weight).sum();
    let all: f32 = wanted.iter().map(weight).sum();
    (shared / all.max(1.0)).sqrt() * (shared / TELLING_WEIGHT).min(1.0)
}

fn is_shown(passage: &str, shown: &str) -> bool {
    passage.lines().all(|line| shown.contains(line.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_ordinary_word_is_chance_and_most_of_a_question_is_not() {
        let passage = "02:17 invoice differs from the ledger, held in batch B-4471";
        let [vague, clear] =
            ["Check the ledger", "Which batch was held?"].map(|query| certainty(&telling_words(query), passage));
        assert!(vague < 0.3 && clear > 0.7, "{vague} {clear}");
    }
}
