//! A request as the target of a compaction.

use throughline_core::{Format, Message, Original, Result, Role};
use throughline_policy::media::Allowance;

use super::{
    draft::{Draft, as_the_client_has_them, finish_anew},
    hidden::settle_hidden_rounds,
    inputs::Inputs,
    window::{result_cap, window},
};
use crate::{
    Request,
    compact::{Carried, Delivery, History, Planned, Rung, Stored, Target},
};

pub(super) struct RequestTarget<'a> {
    pub inputs: &'a Inputs,
    pub carried: Carried<'a>,
    pub rungs: Vec<Rung>,
    pub media: Allowance,
}

impl Target for RequestTarget<'_> {
    type Output = Draft;

    fn ladder(&self, _: &History<'_>) -> Vec<Rung> {
        self.rungs.clone()
    }

    fn format(&self, _: &History<'_>) -> Format {
        self.inputs.request.format()
    }

    fn carries(&self) -> Option<&Carried<'_>> {
        Some(&self.carried)
    }

    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<Draft>> {
        let inputs = self.inputs;
        let room = planned.budget - inputs.fixed;
        let mut entries = as_the_client_has_them(planned.entries.iter(), &inputs.aligned.client_list);
        settle_hidden_rounds(inputs, &mut entries, if planned.is_tight { 0 } else { room / 2 });
        self.media.fold(&mut entries, history.codec, &history.settings.tools);
        let draft = finish_anew(inputs, entries, result_cap(inputs), alternates(history.originals));
        let tokens = draft.tokens();
        Ok(Delivery::of(Draft { sections: planned.sections, ..draft }, tokens, room))
    }
}

/// These originals of a request's session, ready to be compacted.
pub(super) fn history<'a>(inputs: &'a Inputs, originals: &'a [Original], stored: &'a Stored) -> History<'a> {
    let Request { transcript, settings, .. } = &*inputs.request;
    History {
        originals,
        folder: transcript.folder.as_deref(),
        branch: transcript.branch.as_deref(),
        window: window(inputs),
        settings,
        cues: settings.cues.clone().with_read_only_tools(transcript.preamble.read_only_tools()),
        stored,
        memo: &inputs.ledger.memo,
        planner: &*inputs.planner,
        codec: &*inputs.codec,
        counter: &*inputs.counter,
    }
}

/// Whether no two user messages follow each other, which some models' templates demand.
pub(super) fn alternates(messages: &[impl AsRef<Message>]) -> bool {
    !messages.windows(2).any(|pair| pair.iter().all(|message| message.as_ref().role() == Role::User))
}
