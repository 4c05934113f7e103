//! Pictures, pages and bytes are budgets beside tokens. A compaction that is short of them keeps the newest few.

use throughline_core::{Codec, Edit, Entry, EntryKind, Format, Message, Place, Role, effects::Media};

use crate::{ToolNames, kit::shrink::without_media};

/// How many items with pictures or files a compaction keeps, of those that the model has seen.
const NEWEST_FEW: usize = 5;

/// An amount of media.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
    /// How many of those that the model has seen stay at most.
    newest_few: usize,
    /// Whether those that the model has yet to see stay even beyond the room. Where there are none, the newest does.
    spares_newest: bool,
    /// Whether a list that is within the room keeps all of them.
    spares_all_that_fit: bool,
}

impl Allowance {
    /// For a compaction of `draft`: half of a limit, so that the next one is far off.
    pub fn within(limit: Load, draft: &[Entry]) -> Self {
        let spares_all_that_fit = !Load::of(draft).exceeds(limit);
        Self { room: limit.half(), newest_few: NEWEST_FEW, spares_newest: true, spares_all_that_fit }
    }

    /// The same, with this many of the newest in place of the usual five.
    #[must_use]
    pub fn keeping(self, newest_few: usize) -> Self {
        Self { newest_few, ..self }
    }

    /// Half of what a provider has refused. The newest give way only once neither older ones nor text can.
    pub fn after_refusal_of(refused: &[Entry], has_text_to_fold: bool) -> Self {
        let sparing = Self { spares_all_that_fit: false, ..Self::within(Load::of(refused), refused) };
        Self { spares_newest: has_text_to_fold || sparing.folds_any_of(refused), ..sparing }
    }

    /// Whether a list has pictures or files beyond it.
    pub fn folds_any_of(self, entries: &[Entry]) -> bool {
        !self.surplus(entries).is_empty()
    }

    /// Puts notes in the place of the pictures and files beyond it.
    pub fn fold(self, entries: &mut [Entry], codec: &dyn Codec, tools: &ToolNames) {
        for places in self.surplus(entries).chunk_by(|one, next| one.message == next.message) {
            let entry = &mut entries[places[0].message];
            let edit = |&Place { item, .. }: &Place| {
                let text = without_media(&entry.message.items()[item], entry.last, tools);
                Edit::Replace { item, text }
            };
            let edits: Vec<Edit> = places.iter().map(edit).collect();
            if let Some(message) = codec.edit(&entry.message, &edits) {
                entry.kind = entry.kind.max(EntryKind::Stub);
                entry.message = message;
            }
        }
    }

    /// The newest first.
    fn surplus(self, entries: &[Entry]) -> Vec<Place> {
        if self.spares_all_that_fit && !Load::of(entries).exceeds(self.room) {
            return Vec::new();
        }
        let last_reply = entries.iter().rposition(|entry| entry.message.role() == Role::Assistant);
        let mut load = Load::default();
        let mut newer = 0;
        let mut surplus = Vec::new();
        for (at, Entry { message, .. }) in entries.iter().enumerate().rev() {
            let effects = message.effects();
            let is_in_force = |media: &Media| effects.directives.iter().any(|it| it.item == Some(media.item));
            for media in effects.media.iter().rev().filter(|media| !is_in_force(media)) {
                load.pictures += media.pictures;
                load.bytes += media.bytes;
                let is_unseen = Some(at) > last_reply;
                let is_spared = self.spares_newest && (is_unseen || newer == 0);
                let has_room = !load.exceeds(self.room) && (is_unseen || newer < self.newest_few);
                if !is_spared && !has_room {
                    surplus.push(Place { message: at, item: media.item });
                }
                newer += 1;
            }
        }
        surplus
    }
}
