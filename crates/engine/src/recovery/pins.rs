//! Facts and standing rules that stand verbatim in every checkpoint.

use throughline_core::{Author, Error, ErrorKind, Pin, PinScope, Reference, Result, Role, Session, tools};

use super::branch::Branch;
use crate::{
    Address, Engine,
    session::{ledger::Ledger, lineage::Ancestor, project::is_within},
};

/// Pins are short, so that many fit a checkpoint.
const MAX_PIN_CHARS: usize = 4_000;

/// Where a new pin holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PinReach {
    /// In the session at the address, which is begun if it is new.
    Session,
    /// In the folder of that session, or else the address's.
    Project,
    /// Everywhere. Only the user makes these.
    User,
}

/// A pin to add.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NewPin {
    /// Where it holds.
    pub reach: PinReach,
    /// The fact or rule.
    pub text: String,
    /// Who makes it.
    pub author: Author,
    /// The pin that it takes the place of.
    pub replaces: Option<u64>,
}

impl NewPin {
    /// A pin of the user's.
    pub fn new(reach: PinReach, text: impl Into<String>) -> Self {
        Self { reach, text: text.into(), author: Author::User, replaces: None }
    }
}

impl Engine {
    /// The pins that hold at an address, oldest first. Without a session: the user's and the project's.
    pub async fn pins(&self, address: &Address) -> Result<Vec<Pin>> {
        if address.id.is_none() {
            return self.pins_in(&address.caller, &[], address.project.as_deref()).await;
        }
        let session = self.session(address).await?;
        self.pins_of_session(address, &session, &self.lineage(&session).await?).await
    }

    pub(super) async fn pins_of_session(
        &self,
        address: &Address,
        session: &Session,
        lineage: &[Ancestor],
    ) -> Result<Vec<Pin>> {
        let project = session.project.as_deref().or(address.project.as_deref());
        let mut pins = self.pins_in(&address.caller, lineage, project).await?;
        if pins.iter().all(holds_on_every_branch) {
            return Ok(pins);
        }
        let leaf = address.branch.unwrap_or(session.leaf);
        let branch = self.branch_at(lineage, leaf).await?;
        // Only a pin from another branch makes it worth reading the whole session.
        if !pins.iter().all(|pin| was_made_on(&branch, lineage, pin)) {
            let ledger = self.ledger_of(&session.key).await?;
            pins.retain(|pin| was_made_on(&branch, lineage, pin) || has_call_of(&ledger, leaf, pin));
        }
        Ok(pins)
    }

    /// Adds a pin and gives its id. Pinning the same words again changes nothing.
    pub async fn pin(&self, address: &Address, NewPin { reach, text, author, replaces }: NewPin) -> Result<u64> {
        let text = text.trim();
        if text.is_empty() || text.chars().count() > MAX_PIN_CHARS {
            return Err(Error::usage(format!("a pin needs a text of 1 to {MAX_PIN_CHARS} characters")));
        }
        let mut pin = Pin::new(self.scope_of(address, reach, author).await?, author, text);
        if reach == PinReach::Session {
            // A rewind takes back what the model pinned, but not what the user did.
            pin.after = match (address.branch, author) {
                (Some(leaf), _) => leaf,
                (None, Author::Agent) => self.session(address).await?.leaf,
                (None, _) => Reference::default(),
            };
        }
        if let Some(id) = replaces {
            self.check_removal(address, author, id).await?;
        } else {
            let same = |known: &Pin| (&known.scope, known.author, &known.text) == (&pin.scope, author, &pin.text);
            if let Some(known) = self.pins(address).await?.into_iter().find(same) {
                return Ok(known.id);
            }
        }
        self.store.add_pin(&address.caller, &pin, replaces).await
    }

    /// Removes a pin. An agent can remove only agents' pins that hold at its address.
    pub async fn unpin(&self, address: &Address, author: Author, id: u64) -> Result<()> {
        self.check_removal(address, author, id).await?;
        if self.store.remove_pin(&address.caller, id).await? { self.scrub().await } else { Err(no_pin(id)) }
    }

    /// Ends the conversation that a session holds, before another begins under its id. The pins that the user made for
    /// it then hold only where that conversation goes on.
    pub async fn end_conversation(&self, address: &Address) -> Result<()> {
        let session = match self.session(address).await {
            Err(error) if error.kind() == ErrorKind::NoSession => return Ok(()),
            found => found?,
        };
        let mut pins = self.store.pins(&address.caller, &[session.archive]).await?;
        pins.retain(|pin| pin.scope == PinScope::Session(session.archive) && holds_on_every_branch(pin));
        if pins.is_empty() {
            return Ok(());
        }
        // A first request that failed is no conversation yet.
        let ledger = self.ledger_of(&session.key).await?;
        let has_reply = ledger.branch(session.leaf).any(|step| step.entry.message.role() == Role::Assistant);
        if !has_reply {
            return Ok(());
        }
        for mut pin in pins {
            pin.after = session.leaf;
            self.store.add_pin(&address.caller, &pin, Some(pin.id)).await?;
        }
        Ok(())
    }

    async fn check_removal(&self, address: &Address, remover: Author, id: u64) -> Result<()> {
        if remover == Author::User {
            return Ok(());
        }
        match self.pins(address).await?.iter().find(|pin| pin.id == id) {
            Some(pin) if pin.author == Author::User => {
                Err(Error::usage(format!("pin {id} is the user's; only they can change it")))
            }
            Some(_) => Ok(()),
            None => Err(no_pin(id)),
        }
    }

    async fn scope_of(&self, address: &Address, reach: PinReach, author: Author) -> Result<PinScope> {
        match reach {
            PinReach::User if author == Author::User => Ok(PinScope::User),
            PinReach::User => Err(Error::usage("only the user makes user-wide pins; use the scope session or project")),
            PinReach::Project => self.project_of(address).await.map(PinScope::Project),
            PinReach::Session => Ok(PinScope::Session(self.ensure_session(address).await?.archive)),
        }
    }

    pub(crate) async fn pins_of_ledger(&self, ledger: &Ledger, leaf: Reference) -> Result<Vec<Pin>> {
        let Ledger { session, lineage, .. } = ledger;
        let mut pins = self.pins_in(&session.key.caller, lineage, session.project.as_deref()).await?;
        if !pins.iter().all(holds_on_every_branch) {
            let own = Branch::of(ledger.branch(leaf).map(|step| step.entry.last));
            let branch = self.with_inherited(lineage, own).await?;
            pins.retain(|pin| was_made_on(&branch, lineage, pin) || has_call_of(ledger, leaf, pin));
        }
        Ok(pins)
    }

    /// The pins of the user, the folder and these sessions, on any branch.
    pub(super) async fn pins_in(&self, caller: &str, sessions: &[Ancestor], folder: Option<&str>) -> Result<Vec<Pin>> {
        let archives: Vec<_> = sessions.iter().map(|session| session.archive).collect();
        let mut pins = self.store.pins(caller, &archives).await?;
        pins.retain(|pin| match &pin.scope {
            PinScope::Project(project) => is_within(folder, project),
            _ => true,
        });
        Ok(pins)
    }
}

pub(super) fn holds_on_every_branch(pin: &Pin) -> bool {
    pin.after == Reference::default()
}

fn was_made_on(branch: &Branch, lineage: &[Ancestor], pin: &Pin) -> bool {
    // Once a child has begun, its parent gives the same numbers to other messages.
    let is_later = |parent: &Ancestor| pin.scope == PinScope::Session(parent.archive) && pin.after > parent.newest;
    holds_on_every_branch(pin) || (branch.contains(pin.after) && !lineage.iter().rev().skip(1).any(is_later))
}

/// Whether the branch has the call that made a pin. An edit of an earlier message moves that call to a new branch.
fn has_call_of(ledger: &Ledger, leaf: Reference, pin: &Pin) -> bool {
    let calls = ledger.branch(leaf).flat_map(|step| step.entry.message.calls());
    calls.filter(|call| tools::named(&call.name) == Some(tools::PIN)).any(|call| {
        call.arguments_object().get("text").and_then(|text| text.as_str()).is_some_and(|text| text.trim() == pin.text)
    })
}

fn no_pin(id: u64) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no pin {id}; list the pins to see their ids"))
}
