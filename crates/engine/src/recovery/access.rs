//! What an application lets a model do with the recovery tools.

use std::str::FromStr;

use throughline_core::{Attachment, AttachmentContent, Error, Format, Result};

/// How far a search or a recovery tool reaches. Each covers those before it, and none goes beyond the caller's archive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reach {
    /// The current branch of the session at the address, with what that branch inherits.
    #[default]
    Branch,
    /// Also the session's rewound branches.
    Session,
    /// Every session that works in the same folder, or below it.
    Project,
    /// Every session. A search covers only the host's, where the address names one.
    Archive,
}

impl Reach {
    /// Every reach, the narrowest first.
    pub const ALL: &'static [Self] = &[Self::Branch, Self::Session, Self::Project, Self::Archive];

    /// Its name in the RPC and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Branch => "branch",
            Self::Session => "session",
            Self::Project => "project",
            Self::Archive => "archive",
        }
    }

    pub(super) fn covers_other_sessions(self) -> bool {
        self >= Self::Project
    }
}

impl FromStr for Reach {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || Error::usage(format!("unknown reach {name:?}; use branch, session, project or archive"));
        Self::ALL.iter().copied().find(|reach| reach.name() == name).ok_or_else(unknown)
    }
}

/// What the result of a tool can carry to the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Carries {
    /// Text alone. A reply says which pictures and documents it cannot show.
    #[default]
    Text,
    /// Also pictures and PDFs.
    Files,
    /// Also whatever else came in this API's blocks, such as a file that the provider holds.
    Blocks(Format),
}

impl Carries {
    pub(super) fn can_show(self, attachment: &Attachment) -> bool {
        let is_file = attachment.content != AttachmentContent::InBlock {};
        match self {
            Self::Text => false,
            Self::Files => is_file,
            Self::Blocks(format) => is_file || attachment.format == format,
        }
    }
}

/// What a model may do with the recovery tools. By default it reaches its own branch, and may pin there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolAccess {
    /// How far its arguments can take it.
    pub reach: Reach,
    /// Whether it has `history_pin`.
    pub may_pin: bool,
    /// Whether a model that is confined to its session also reads the current branch of the tenant's other sessions,
    /// except those of inner agents. Set it only for an end user's archive.
    pub earlier_chats: bool,
    /// What a reply can carry. Beyond text, pass on its [`attachments`](crate::ToolReply::attachments).
    pub carries: Carries,
    /// About the most tokens in a reply, where the window leaves room for no more.
    pub room: usize,
}

impl ToolAccess {
    /// All three tools, with this reach.
    pub fn within(reach: Reach) -> Self {
        Self { reach, may_pin: true, earlier_chats: false, carries: Carries::Text, room: usize::MAX }
    }

    /// A wider reach has its own way to other sessions.
    pub(super) fn adds_earlier_chats(self) -> bool {
        self.earlier_chats && !self.reach.covers_other_sessions()
    }
}

impl Default for ToolAccess {
    fn default() -> Self {
        Self::within(Reach::default())
    }
}
