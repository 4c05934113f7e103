//! Records a draft as a view, and reports on it.

use throughline_core::{Entry, EntryKind, ViewId};
use throughline_policy::{Section, Verdict};

use super::{Work, assess::Assessment, draft::Draft};
use crate::{
    Prepared, Report, ViewRef,
    align::{is_alike, marks_to_keep},
    intake::FOREIGN_CHECKPOINT,
    ledger::Stamp,
    report::REPORT_VERSION,
};

impl Work {
    pub(super) fn conclude(&mut self, draft: Draft, assessment: Assessment) -> Prepared {
        let request = self.request.clone();
        let incoming = &request.transcript.messages;
        let unchanged = draft.entries.len() == incoming.len()
            && draft.entries.iter().zip(incoming).all(|(entry, message)| is_alike(&entry.message, message));
        let tokens_before = self.fixed + if unchanged { draft.tokens() } else { self.incoming_tokens() };
        let view = self.record(&draft, &assessment, unchanged);
        let preamble = &request.transcript.preamble;
        let instructions = if preamble.unprinted { 0 } else { preamble.instructions.len() };
        let mut notes = request.transcript.notes.clone();
        notes.extend(self.aligned.foreign_checkpoint.then(|| FOREIGN_CHECKPOINT.to_owned()));
        notes.append(&mut self.notes);
        let session = self.ledger.session.key.clone();
        let mut report = Report {
            version: REPORT_VERSION,
            host: session.host.clone(),
            session: session.id.clone(),
            view,
            compacted: assessment.decision.verdict == Verdict::Compact,
            policy: request.settings.policy.name().to_owned(),
            budget: assessment.budget,
            decision: assessment.decision,
            messages_before: instructions + incoming.len(),
            messages_after: instructions + draft.entries.len(),
            tokens_before,
            tokens_after: self.fixed + draft.tokens(),
            archived: self.ledger.session.messages - self.messages_at_start,
            capped: draft.capped,
            recalled: draft.recalled,
            sections: self.sections(&draft),
            summary: None,
            repairs: draft.repairs,
            notes,
            milliseconds: 0,
        };
        self.desk.tell(&mut report);
        let messages =
            if unchanged { incoming.clone() } else { draft.entries.into_iter().map(|entry| entry.message).collect() };
        let (view, abridged, codec) =
            (ViewRef::new(session, view), draft.compacted_at.is_some(), self.engine.codec.clone());
        Prepared { messages, unchanged, abridged, view, leaf: self.aligned.leaf, report, request, codec }
    }

    pub(super) fn incoming_tokens(&mut self) -> usize {
        let mirror = std::mem::take(&mut self.aligned.mirror);
        let tokens = self.measure(&mirror).1.iter().sum();
        self.aligned.mirror = mirror;
        tokens
    }

    /// They add up to the output. What the policy did not foresee, such as a conversion's saving, falls to the last.
    fn sections(&self, draft: &Draft) -> Vec<Section> {
        let mut sections = vec![Section::new("instructions and tools", self.fixed)];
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
        let mut left = self.fixed + draft.tokens() - draft.recalled;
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
    fn record(&mut self, draft: &Draft, assessment: &Assessment, verbatim: bool) -> ViewId {
        let (leaf, messages, tokens) = (self.aligned.leaf, draft.entries.len(), self.fixed + draft.tokens());
        let model = self.request.transcript.model.clone();
        let inherited_views = self.ledger.session.parent.as_ref().map(|parent| parent.newest_view);
        let repeated = self.previous().filter(|view| {
            let stamp = &view.stamp;
            (view.leaf, stamp.messages, stamp.tokens, &stamp.model) == (leaf, messages, tokens, &model)
                && draft.inherited == messages
                && Some(view.id) > inherited_views
        });
        if let Some(view) = repeated {
            return view.id;
        }
        let is_compaction = assessment.decision.verdict == Verdict::Compact;
        let stamp = Stamp {
            time: self.time,
            model,
            decision: assessment.decision.clone(),
            messages,
            tokens,
            verbatim,
            compacted_at: draft.compacted_at,
            measured: assessment.measured.filter(|_| !draft.stands_alone),
            sections: if is_compaction { self.sections(draft) } else { Vec::new() },
            settings: Some(self.request.settings.name()),
            learned: self.learned,
            rewrites: self.rewrites,
            client_compacted: None,
        };
        // A compaction stands alone, so that a search can tell what is in view from it and nothing else.
        let inherited = if draft.stands_alone { 0 } else { draft.inherited };
        let parent = (self.previous().map(|view| view.id), inherited);
        let id = self.ledger.add_view(parent, &draft.entries[inherited..], (leaf, self.request.format()), stamp);
        if !verbatim {
            self.ledger.add_marks(marks_to_keep(&draft.entries, inherited));
        }
        if draft.stands_alone {
            self.ledger.session.compaction = Some(id);
        }
        id
    }
}
