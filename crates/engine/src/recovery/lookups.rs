//! What `history_search` and `history_read` answer.

use serde_json::{Value, json};
use throughline_core::{
    Attachment, Error, Reference, Result,
    text::counted,
    tools::{READ, SEARCH},
};

use super::{
    Reach, References, Search, ToolAccess, ToolReply, ToolSpec,
    arguments::{ReadArguments, Role, Scope, SearchArguments},
    read::{OpenMessage, PAGE_BYTES, Reader, Secrets},
    tools::other_session,
};
use crate::{Address, Engine};

/// Hosts cut longer tool results.
const MAX_SEARCH_TOKENS: usize = 20_000;
const SEVERAL_BYTES: usize = 32_000;
/// What a page takes beside its text.
const PAGE_FRAME_BYTES: usize = 120;
/// Fewer than in plain text, since JSON's escapes count too.
const BYTES_PER_TOKEN: usize = 3;
/// A reply with this many attachments, or bytes of them, takes no further message that has some.
const MAX_ATTACHMENTS: usize = 8;
const MAX_ATTACHED_BYTES: usize = 4 << 20;

impl Engine {
    /// `given` are the same arguments as the model wrote them.
    pub(super) async fn search_tool(
        &self,
        access: ToolAccess,
        own: &Address,
        spec: &ToolSpec,
        arguments: SearchArguments,
        given: &Value,
    ) -> Result<Value> {
        let mut search = match (arguments.query, arguments.pattern) {
            (Some(query), None) => Search::new(query),
            (query, Some(pattern)) if query.as_ref().is_none_or(String::is_empty) => Search::pattern(pattern),
            _ => return Err(spec.wrong("give either query or pattern")),
        };
        search.offset = arguments.offset.unwrap_or(0);
        search.tool = arguments.tool;
        search.origin = arguments.role.map(Role::origin);
        search.range = arguments.range.as_deref().map(str::parse).transpose()?;
        search.max_tokens = arguments.max_tokens.unwrap_or(search.max_tokens).min(MAX_SEARCH_TOKENS).min(access.room);
        search.reach = match (arguments.scope, access.reach) {
            (Some(Scope::Project), _) => Reach::Project,
            // This reach has no scope to ask with.
            (_, Reach::Session) => Reach::Session,
            _ => Reach::Branch,
        };
        let address = self.address_for(access.reach, own, arguments.session.as_deref(), arguments.scope).await?;
        let found = if access.adds_earlier_chats() {
            self.search_beside(&address, &search, self.latest_other_chats(own).await?).await?
        } else {
            self.search(&address, &search).await?
        };

        let mut reply = json!({"matches": found.matches, "text": found.text});
        if let Some(offset) = found.next_offset {
            let mut next = given.clone();
            next["offset"] = offset.into();
            if found.hits.is_empty() {
                return Err(Error::usage(format!(
                    "{} match, but none fits; raise max_tokens",
                    counted(found.matches, "line")
                )));
            }
            reply["next"] = format!("{SEARCH} {next}").into();
        }
        let is_own = other_session(own, arguments.session.as_deref()).is_none();
        if access.reach.covers_other_sessions()
            && search.reach == Reach::Branch
            && is_own
            && let Some(count @ 1..) = self.matches_elsewhere(&address, &search, &found).await
        {
            reply["matches_in_other_sessions"] = count.into();
            reply["hint"] = "scope project shows them".into();
        }
        Ok(reply)
    }

    pub(super) async fn read_tool(
        &self,
        access: ToolAccess,
        own: &Address,
        spec: &ToolSpec,
        arguments: ReadArguments,
    ) -> Result<ToolReply> {
        let ReadArguments { reference, references, offset, session } = arguments;
        let is_several = references.is_some();
        let wanted: References = match (reference, references) {
            (Some(one), None) => one.to_string().parse()?,
            (None | Some(0), Some(several)) => several.parse()?,
            (Some(one), Some(several)) => format!("{one},{several}").parse()?,
            (None, None) => return Err(spec.missing("reference")),
        };
        let (address, reach) = match other_session(own, session.as_deref()) {
            Some(id) if access.adds_earlier_chats() => (self.other_chat(own, id).await?, Reach::Branch),
            _ => (self.address_for(access.reach, own, session.as_deref(), None).await?, access.reach),
        };
        // A model has seen the secrets of its own conversation, but not those of one that it must name.
        let secrets = if other_session(own, session.as_deref()).is_none() { Secrets::Shown } else { Secrets::Redacted };
        let reader = Reader::new(self, &address, reach, secrets).await?;
        let bytes = if is_several { SEVERAL_BYTES } else { PAGE_BYTES };
        let mut reply = Pages::new(access, secrets, bytes);
        let rest = reply.fill(&reader, &wanted, offset.unwrap_or(0)).await?;

        let mut json = if is_several { json!({"messages": reply.pages}) } else { reply.pages.swap_remove(0) };
        if let Some((reference, offset)) = rest {
            let mut next = if is_several {
                json!({"references": wanted.starting_at(reference).to_string(), "offset": offset})
            } else {
                json!({"reference": reference, "offset": offset})
            };
            if let Some(session) = session {
                next["session"] = session.into();
            }
            json["next"] = format!("{READ} {next}").into();
        }
        Ok(ToolReply { json, attachments: reply.attachments, failure: None })
    }
}

/// One reply of `history_read`, as it fills.
struct Pages {
    access: ToolAccess,
    secrets: Secrets,
    bytes_left: usize,
    tokens_left: usize,
    pages: Vec<Value>,
    attachments: Vec<Attachment>,
}

impl Pages {
    fn new(access: ToolAccess, secrets: Secrets, bytes: usize) -> Self {
        let bytes_left = bytes.min(access.room.saturating_mul(BYTES_PER_TOKEN));
        Self { access, secrets, bytes_left, tokens_left: access.room, pages: Vec::new(), attachments: Vec::new() }
    }

    /// Takes the first message from `offset` on, then whole ones. Returns the message and the line at which to go on.
    async fn fill(
        &mut self,
        reader: &Reader<'_>,
        wanted: &References,
        mut offset: usize,
    ) -> Result<Option<(Reference, usize)>> {
        let is_named = |reference| wanted.named().any(|named| named == reference);
        if let Some(beyond) = wanted.named().find(|named| *named > reader.newest) {
            return Err(reader.missing(beyond));
        }
        let existing = wanted.span().take_while(|number| *number <= reader.newest.0).map(Reference);
        for reference in existing.filter(|reference| wanted.contains(*reference)) {
            let open = match reader.open(reference).await? {
                Some(open) => open,
                None if is_named(reference) => return Err(reader.missing(reference)),
                // A range passes over what a rewind took out.
                None => continue,
            };
            if !self.pages.is_empty() && !self.has_room_for(&open) {
                return Ok(Some((reference, 0)));
            }
            let page = reader.page(&open, std::mem::take(&mut offset), self.bytes_left)?;
            let bytes = page.text.len() + page.call.as_ref().map_or(0, String::len) + PAGE_FRAME_BYTES;
            self.bytes_left = self.bytes_left.saturating_sub(bytes);
            self.tokens_left = self.tokens_left.saturating_sub(bytes / BYTES_PER_TOKEN);
            let mut json = json!(page);
            self.attach(&open.attachments, page.offset, &mut json);
            self.pages.push(json);
            if let Some(line) = page.next_offset {
                return Ok(Some((reference, line)));
            }
        }
        if self.pages.is_empty() {
            return Err(reader.missing(Reference(*wanted.span().start())));
        }
        Ok(None)
    }

    fn has_room_for(&self, open: &OpenMessage) -> bool {
        let shown = open.attachments.iter().filter(|attachment| self.access.carries.can_show(attachment));
        let shown: Vec<_> = shown.collect();
        let all = || self.attachments.iter().chain(shown.iter().copied());
        let attachments_fit = all().count() <= MAX_ATTACHMENTS
            && all().map(|attachment| attachment.block.len()).sum::<usize>() <= MAX_ATTACHED_BYTES
            && shown.iter().map(|attachment| attachment.tokens).sum::<usize>() <= self.tokens_left;
        open.bytes() + PAGE_FRAME_BYTES <= self.bytes_left && (shown.is_empty() || attachments_fit)
    }

    /// Takes a message's attachments, and says on its page what became of each.
    fn attach(&mut self, attachments: &[Attachment], offset: usize, page: &mut Value) {
        let mut words = Vec::new();
        for attachment in attachments {
            let withheld = if self.secrets == Secrets::Redacted {
                Some("not shown, since its secrets cannot be redacted")
            } else if !self.access.carries.can_show(attachment) {
                Some("cannot be shown here")
            } else if offset > 0 {
                Some("comes with offset 0")
            } else if attachment.tokens > self.tokens_left {
                Some("not shown, since the window is nearly full")
            } else {
                None
            };
            if withheld.is_none() {
                self.tokens_left -= attachment.tokens;
                self.attachments.push(attachment.clone());
            }
            words.push(format!("{}: {}", attachment.title(), withheld.unwrap_or("follows")));
        }
        if !words.is_empty() {
            page["attached"] = words.into();
        }
    }
}
