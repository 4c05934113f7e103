//! Pictures, pages and bytes are budgets beside tokens. A compaction that is short of them keeps the newest few.

use throughline_core::{Edit, Entry, Format, Message, Role, effects::Media};

use crate::kit::shrink::without_media;

/// How many items with pictures or files a compaction keeps, of those that the model has seen.
const NEWEST_FEW: usize = 5;

/// An amount of media.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "no part of the API")]
pub struct Load {
    /// Pictures, and the pages of PDFs.
    pub pictures: usize,
    /// The bytes of the messages.
    pub bytes: usize,
}

impl Load {
    /// The most that a provider is known to take. The bytes leave a tenth of its limit to the rest of the request.
    pub fn limit(format: Format, model: Option<&str>) -> Self {
        let is_claude = model.is_some_and(|model| model.contains("claude"));
        let (pictures, megabytes) = match format {
            _ if is_claude => (100, 32),
            Format::Anthropic => (100, 32),
            Format::Gemini => (3_000, 20),
            _ => (500, 50),
        };
        Self { pictures, bytes: megabytes * 900_000 }
    }

    /// What a list holds.
    pub fn of(messages: &[impl AsRef<Message>]) -> Self {
        let pictures = media_in(messages).map(|media| media.pictures).sum();
        Self { pictures, bytes: messages.iter().map(|message| message.as_ref().raw().len()).sum() }
    }

    /// Whether either amount is greater.
    pub fn exceeds(self, limit: Self) -> bool {
        self.pictures > limit.pictures || self.bytes > limit.bytes
    }

    fn half(self) -> Self {
        Self { pictures: self.pictures / 2, bytes: self.bytes / 2 }
    }
}

/// Whether a list has any picture or file.
pub fn has_media(messages: &[impl AsRef<Message>]) -> bool {
    media_in(messages).next().is_some()
}

fn media_in(messages: &[impl AsRef<Message>]) -> impl Iterator<Item = &Media> {
    messages.iter().flat_map(|message| &message.as_ref().effects().media)
}

/// Which pictures and files a compaction keeps.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    room: Load,
    /// Whether those that the model has yet to see stay even beyond the room. Where there are none, the newest does.
    spares_newest: bool,
    /// Whether a list that is within the room keeps all of them.
    spares_all_that_fit: bool,
}

impl Allowance {
    /// For a compaction of `draft`: half of a limit, so that the next one is far off.
    pub fn within(limit: Load, draft: &[Entry]) -> Self {
        Self { room: limit.half(), spares_newest: true, spares_all_that_fit: !Load::of(draft).exceeds(limit) }
    }

    /// Half of what a provider has refused. The newest give way only once neither older ones nor text can.
    pub fn after_refusal_of(refused: &[Entry], has_text_to_fold: bool) -> Self {
        let sparing = Self { room: Load::of(refused).half(), spares_newest: true, spares_all_that_fit: false };
        Self { spares_newest: has_text_to_fold || !sparing.edits(refused).is_empty(), ..sparing }
    }

    /// The edits that put a note in the place of all others, each with the index of its entry, the newest first.
    pub fn edits(self, entries: &[Entry]) -> Vec<(usize, Edit)> {
        if self.spares_all_that_fit && !Load::of(entries).exceeds(self.room) {
            return Vec::new();
        }
        let last_reply = entries.iter().rposition(|entry| entry.message.role() == Role::Assistant);
        let mut load = Load::default();
        let mut newer = 0;
        let mut edits = Vec::new();
        for (at, Entry { message, last, .. }) in entries.iter().enumerate().rev() {
            let effects = message.effects();
            let is_in_force = |media: &Media| effects.directives.iter().any(|it| it.item == Some(media.item));
            for media in effects.media.iter().rev().filter(|media| !is_in_force(media)) {
                load.pictures += media.pictures;
                load.bytes += media.bytes;
                let is_unseen = Some(at) > last_reply;
                let is_spared = self.spares_newest && (is_unseen || newer == 0);
                let has_room = !load.exceeds(self.room) && (is_unseen || newer < NEWEST_FEW);
                if !is_spared && !has_room {
                    let item = &message.items()[media.item];
                    edits.push((at, Edit::Replace { item: media.item, text: without_media(item, *last) }));
                }
                newer += 1;
            }
        }
        edits
    }
}
