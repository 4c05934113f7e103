//! What a request is decided from.

use std::sync::Arc;

use throughline_core::{Codec, Reference, TokenCounter, Transcript};
use throughline_policy::Planner;

use crate::{
    Engine, Request,
    feedback::{
        Feedback,
        model::{Learned, ModelFacts},
        plateau::Plateau,
    },
    session::{
        align::Aligned,
        intake::intake,
        ledger::{Ledger, LockedLedger, Previous, SentView, is_identified_reply},
        preamble,
    },
};

/// A request and its session. Decisions only read it.
pub(super) struct Inputs {
    pub request: Arc<Request>,
    /// The session, with the request's new originals pending.
    pub ledger: LockedLedger,
    pub aligned: Aligned,
    pub new_originals: u64,
    pub previous: Option<Previous>,
    /// The tokens of the instructions and tools, and those that the caller reserved.
    pub fixed: usize,
    pub time: u64,
    pub observed: Observed,
    pub codec: Arc<dyn Codec>,
    pub counter: Arc<dyn TokenCounter>,
    pub planner: Arc<dyn Planner>,
}

/// What earlier requests have shown.
#[derive(Default)]
pub(super) struct Observed {
    /// What became of the previous view.
    pub feedback: Feedback,
    pub model: ModelFacts,
    /// The provider's count over ours.
    pub ratio: Option<f64>,
    pub plateau: Option<Plateau>,
    /// The window that this session has learned, while that holds.
    pub learned: Option<Learned>,
    /// See [`Destination::earlier_rewrites`](crate::session::destination::Destination::earlier_rewrites).
    pub rewrites_elsewhere: Option<u8>,
}

impl Inputs {
    /// Matches the request with the session, and appends what is new.
    pub fn aligned(engine: &Engine, request: Arc<Request>, mut ledger: LockedLedger, time: u64) -> Self {
        let originals_before = ledger.session.messages;
        // A history that comes all at once was written earlier, and nothing says when.
        let is_live = originals_before > 0 || !request.transcript.messages.iter().any(is_identified_reply);
        ledger.arrival = is_live.then_some(time);
        let aligned = intake(&mut ledger, &*engine.codec, &request.transcript, &request.address, None);
        ledger.arrival = None;
        Self {
            new_originals: ledger.session.messages - originals_before,
            previous: ledger.view_before(aligned.leaf),
            fixed: preamble_tokens(&mut ledger, &request.transcript, &*engine.counter) + request.settings.reserved,
            observed: Observed::default(),
            codec: engine.codec.clone(),
            counter: engine.counter.clone(),
            planner: engine.planner(request.settings.policy),
            request,
            ledger,
            aligned,
            time,
        }
    }

    /// The view that the request goes on from.
    pub fn previous(&self) -> Option<&SentView> {
        self.previous.map(|previous| &self.ledger.views[previous.view])
    }

    /// The newest original of this request that the previous one carried.
    pub fn sent_through(&self) -> Option<Reference> {
        self.previous.map(|previous| previous.through)
    }
}

/// The ledger remembers the count, since instructions and tools seldom change.
fn preamble_tokens(ledger: &mut Ledger, transcript: &Transcript, counter: &dyn TokenCounter) -> usize {
    let loaded = preamble::loaded_tools(&transcript.messages);
    let version = format!("{:?} {loaded:?}", preamble::key(&transcript.preamble));
    let tokens = match ledger.fixed.take() {
        Some((known, tokens)) if known == version => tokens,
        _ => preamble::size(&transcript.preamble, &loaded, counter),
    };
    ledger.fixed = Some((version, tokens));
    tokens
}
