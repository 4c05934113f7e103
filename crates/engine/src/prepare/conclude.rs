//! Records a draft as a view, and reports on it.

use throughline_core::{Entry, EntryKind, ViewId};
use throughline_policy::{Section, ToolNames, Verdict, media::Load};

use super::{
    assess::Assessment,
    client,
    decide::Output,
    draft::{Draft, incoming_tokens},
    inputs::Inputs,
    media,
    sources::sources,
    window::{self, TokenRatio},
};
use crate::{
    Prepared, Report, ViewRef,
    report::REPORT_VERSION,
    session::{
        align::{is_alike, marks_to_keep},
        intake::FOREIGN_CHECKPOINT,
        ledger::{NewView, ViewDetails},
    },
};

/// Adds the output to the ledger as a pending view.
pub(super) fn conclude(inputs: &mut Inputs, output: Output) -> Prepared {
    let Output { draft, assessment, summary, notes: compaction_notes } = output;
    let rewrites = client::rewrites(inputs);
    let compacted = assessment.decision.verdict == Verdict::Compact || client::has_slid(inputs);
    let request = inputs.request.clone();
    let incoming = &request.transcript.messages;
    let unchanged = draft.entries.len() == incoming.len()
        && draft.entries.iter().zip(incoming).all(|(entry, message)| is_alike(&entry.message, message));
    let tokens_before = inputs.fixed + if unchanged { draft.tokens() } else { incoming_tokens(inputs) };
    let given_fits = TokenRatio::of(&inputs.observed).theirs(tokens_before - request.settings.reserved)
        <= assessment.decision.window
        && !Load::of(incoming).exceeds(media::limit(inputs));
    let view = record(inputs, &draft, &assessment, unchanged, rewrites.count);
    let preamble = &request.transcript.preamble;
    let instructions = if preamble.unprinted { 0 } else { preamble.instructions.len() };
    let mut notes = request.transcript.notes.clone();
    notes.extend(inputs.aligned.foreign_checkpoint.then(|| FOREIGN_CHECKPOINT.to_owned()));
    notes.extend(rewrites.note.map(str::to_owned));
    notes.extend(window::note(inputs));
    notes.extend(compaction_notes);
    let session = inputs.ledger.session.key.clone();
    let leaves_out = draft.leaves_out();
    let report = Report {
        version: REPORT_VERSION,
        host: session.host.clone(),
        session: session.id.clone(),
        view,
        compacted,
        policy: inputs.planner.name().to_owned(),
        budget: assessment.budget,
        decision: assessment.decision,
        messages_before: instructions + incoming.len(),
        messages_after: instructions + draft.entries.len(),
        tokens_before,
        tokens_after: inputs.fixed + draft.tokens(),
        archived: inputs.new_originals,
        capped: draft.capped,
        recalled: draft.recalled,
        sections: sections(inputs, &draft),
        summary: summary.report,
        repairs: draft.repairs,
        notes,
        milliseconds: 0,
    };
    let sources = if unchanged {
        (0..incoming.len()).map(Some).collect()
    } else {
        sources(&draft.entries, &inputs.aligned.client_list)
    };
    let messages =
        if unchanged { incoming.clone() } else { draft.entries.into_iter().map(|entry| entry.message).collect() };
    let view = ViewRef::new(session, view);
    let abridged = draft.compacted_at.is_some();
    let codec = inputs.codec.clone();
    Prepared {
        messages,
        sources,
        note: None,
        unchanged,
        abridged,
        leaves_out,
        given_fits,
        view,
        leaf: inputs.aligned.leaf,
        report,
        request,
        codec,
    }
}

/// They add up to the output. What the policy did not foresee, such as a conversion's saving, falls to the last.
fn sections(inputs: &Inputs, draft: &Draft) -> Vec<Section> {
    let mut sections = vec![Section::new("instructions and tools", inputs.fixed)];
    let size_of = |wanted: fn(&Entry) -> bool| -> usize {
        draft.entries.iter().zip(&draft.sizes).filter(|(entry, _)| wanted(entry)).map(|(_, size)| size).sum()
    };
    match draft.sections.as_slice() {
        [] => {
            let checkpoint = size_of(|entry| entry.kind == EntryKind::Checkpoint);
            sections.extend((checkpoint > 0).then(|| Section::new("checkpoint", checkpoint)));
            sections.push(Section::new("messages", 0));
        }
        planned => sections.extend_from_slice(planned),
    }
    let mut left = inputs.fixed + draft.tokens() - draft.recalled;
    for section in &mut sections {
        section.tokens = section.tokens.min(left);
        left -= section.tokens;
    }
    if let Some(last) = sections.last_mut() {
        last.tokens += left;
    }
    sections.extend((draft.recalled > 0).then(|| Section::new("recall", draft.recalled)));
    sections
}

/// The view of a draft: the previous one where nothing changed, as on a retry, and else a new one.
fn record(inputs: &mut Inputs, draft: &Draft, assessment: &Assessment, verbatim: bool, rewrites: Option<u8>) -> ViewId {
    let leaf = inputs.aligned.leaf;
    let messages = draft.entries.len();
    let tokens = inputs.fixed + draft.tokens();
    let model = inputs.request.transcript.model.clone();
    let inherited_views = inputs.ledger.session.parent.as_ref().map(|parent| parent.newest_view);
    let repeated = inputs.previous().filter(|view| {
        let details = &view.details;
        (view.leaf, details.messages, details.tokens, &details.model) == (leaf, messages, tokens, &model)
            && draft.inherited == messages
            && Some(view.id) > inherited_views
    });
    if let Some(view) = repeated {
        return view.id;
    }
    let is_compaction = assessment.decision.verdict == Verdict::Compact;
    let adds_text = draft.stands_alone || draft.capped > 0;
    let lacked_advice = inputs.previous().is_some_and(|view| view.details.lacks_advice);
    let details = ViewDetails {
        lacks_advice: inputs.request.settings.tools == ToolNames::NONE || (lacked_advice && !adds_text),
        time: inputs.time,
        model,
        decision: assessment.decision.clone(),
        messages,
        tokens,
        verbatim,
        compacted_at: draft.compacted_at,
        measured: assessment.measured.filter(|_| !draft.stands_alone),
        sections: if is_compaction { sections(inputs, draft) } else { Vec::new() },
        settings: Some(inputs.request.settings.name()),
        ratio: inputs.observed.ratio,
        plateau: inputs.observed.plateau.filter(|_| draft.extends && !draft.stands_alone),
        learned: inputs.observed.learned,
        rewrites,
        resumed: None,
    };
    // A compaction stands alone, so that a search can tell what is in view from it and nothing else.
    let inherited = if draft.stands_alone { 0 } else { draft.inherited };
    let parent = inputs.previous().map(|view| view.id);
    let format = inputs.request.format();
    let id = inputs.ledger.add_view(NewView { parent, inherited, entries: &draft.entries, leaf, format, details });
    if !verbatim {
        inputs.ledger.add_marks(marks_to_keep(&draft.entries, inherited));
    }
    if draft.stands_alone {
        inputs.ledger.session.compaction = Some(id);
    }
    id
}
