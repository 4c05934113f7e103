//! The main job. This file does its I/O from top to bottom, and all else here is pure.

mod assess;
mod attach;
mod client;
mod conclude;
mod decide;
mod draft;
mod hidden;
mod in_force;
mod inputs;
mod media;
mod sources;
mod target;
mod window;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use throughline_core::{Error, ErrorKind, Result};

use self::{
    decide::Output,
    inputs::{Inputs, Observed},
};
use crate::{
    Engine, Prepared, Request, Settings, Status,
    compact::{Progress, SummaryCalls},
    feedback::model::{MAX_TOKENS, ModelFacts, is_plausible},
    recovery::VisibleText,
    runtime,
    session::{destination::Destination, ledger::LockedLedger, lineage::holder_of},
};

impl Engine {
    /// Archives a history and gives what to send in its place: itself, the last output and what came since, or a
    /// new compaction. Nothing is left out of the output before it is in the archive.
    pub async fn prepare(&self, request: Request) -> Result<Prepared> {
        let started = Instant::now();
        self.supports(request.settings.policy)?;
        let request = Arc::new(acceptable(request)?);
        let destination = self.destination(&request.address, &request.transcript).await?;

        let archived_before = AtomicU64::new(0);
        let pass = |calls| self.pass(&request, &destination, calls, &archived_before);
        let mut prepared = self.until_done(&destination.key, pass).await?;
        prepared.report.archived += archived_before.into_inner();
        prepared.report.milliseconds = u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX);
        Ok(prepared)
    }

    /// The decision that [`prepare`](Self::prepare) would take. It stores nothing.
    pub async fn status(&self, request: Request) -> Result<Status> {
        let request = Arc::new(acceptable(request)?);
        let destination = self.destination(&request.address, &request.transcript).await?;
        let inputs = self.read_inputs(&request, &destination).await?;
        runtime::blocking(move || Ok(decide::status(&inputs))).await
    }

    /// For when the store has failed: the last view that this engine remembers and all that came since. It archives
    /// nothing, so it leaves nothing out, and fails with [`ErrorKind::CannotFit`] if that exceeds the window.
    pub async fn prepare_unarchived(&self, request: Request) -> Result<Prepared> {
        let request = Arc::new(acceptable(request)?);
        let key = self.remembered_destination(&request.address, &request.transcript).await?;
        let ledger = self.ledgers.remembered(&key, runtime::now()).await?;
        let mut inputs = self.align(&request, ledger).await?;
        let last_window = inputs.previous().map(|view| view.details.decision.window);
        inputs.observed.model.logged_window = last_window.filter(is_plausible);
        runtime::blocking(move || {
            let output = decide::without_archive(&inputs)?;
            Ok(conclude::conclude(&mut inputs, output))
        })
        .await
    }

    /// A pass that stops for a summary adds the originals that it stored to `archived`.
    async fn pass(
        &self,
        request: &Arc<Request>,
        destination: &Destination,
        calls: SummaryCalls,
        archived: &AtomicU64,
    ) -> Result<Progress<Prepared>> {
        let inputs = self.read_inputs(request, destination).await?;
        let (inputs, uncompacted) = runtime::blocking_on(inputs, |inputs| Ok(decide::uncompacted(inputs))).await?;

        let needs_checkpoint = uncompacted.is_due() || client::has_just_compacted(&inputs);
        let (mut inputs, progress) = if needs_checkpoint {
            let stored = self.read_stored(&inputs.ledger, inputs.aligned.leaf, &request.settings, &calls).await?;
            runtime::blocking_on(inputs, move |inputs| decide::decide(inputs, uncompacted, &stored)).await?
        } else {
            (inputs, Progress::Done(uncompacted))
        };

        let mut output = match progress {
            Progress::Done(output) => output,
            Progress::NeedsSummary(job) => {
                archived.fetch_add(self.commit(&mut inputs).await?, Ordering::Relaxed);
                return Ok(Progress::NeedsSummary(job));
            }
        };
        if let Err(failure) = output.summary.check(&request.settings) {
            self.commit(&mut inputs).await?;
            return Err(failure);
        }
        output.summary.store(&mut inputs.ledger);

        if request.settings.show_pins && attach::last_prompt(&inputs, &output.draft).is_some() {
            let pins = self.pins_of_ledger(&inputs.ledger, inputs.aligned.leaf).await?;
            attach::attach_pins(&inputs, &mut output, pins);
        }
        match self.attach_recall(&mut inputs, &mut output).await {
            Err(error) if error.kind() == ErrorKind::Index => {
                output.notes.push(format!("nothing was recalled: {error}"))
            }
            attached => attached?,
        }

        let for_note = if decide::wants_note(&inputs, &output) {
            Some(self.read_stored(&inputs.ledger, inputs.aligned.leaf, &request.settings, &calls).await?)
        } else {
            None
        };
        let (mut prepared, mut inputs) = runtime::blocking(move || {
            let question = for_note.and_then(|stored| decide::question(&inputs, &output, &stored));
            let mut prepared = conclude::conclude(&mut inputs, output);
            prepared.note = question.map(|question| question.record(&mut inputs.ledger));
            Ok((prepared, inputs))
        })
        .await?;
        if self.summary_jobs.is_some() {
            calls.add_to(&mut prepared.report);
        }
        self.commit(&mut inputs).await?;

        if !request.dry_run {
            let known = inputs.observed.model;
            let reported = ModelFacts { logged_window: request.transcript.window.or(known.logged_window) };
            self.learn(&inputs.ledger.session, request.transcript.model.as_deref(), known, reported).await?;
        }
        Ok(Progress::Done(prepared))
    }

    /// Locks the session, aligns the request with it, and reads what was observed of its last view and its model.
    async fn read_inputs(&self, request: &Arc<Request>, destination: &Destination) -> Result<Inputs> {
        let time = request.time.unwrap_or_else(runtime::now);
        let ledger = self.lock_session(&destination.key, destination.parent.as_ref(), time).await?;
        let mut inputs = self.align(request, ledger).await?;
        let attached = attach::attached_pins(&inputs);
        if !attached.is_empty() {
            let holding = self.pins_of_ledger(&inputs.ledger, inputs.aligned.leaf).await?;
            // A pin that was removed, or that ended with its conversation, must not be sent again.
            if attached.iter().any(|id| holding.iter().all(|pin| pin.id != *id)) {
                inputs.previous = None;
            }
        }

        let session = &inputs.ledger.session;
        let mut observed = Observed { rewrites_elsewhere: destination.earlier_rewrites, ..Observed::default() };
        if let Some(view) = inputs.previous().map(|view| view.id) {
            let holder = holder_of(&inputs.ledger.lineage, view).unwrap_or(session.archive);
            observed.feedback = self.feedback(holder, view).await?;
        }
        observed.model = self.model_facts(session, request.transcript.model.as_deref()).await?;
        window::learn(&inputs, &mut observed);
        Ok(Inputs { observed, ..inputs })
    }

    async fn align(&self, request: &Arc<Request>, ledger: LockedLedger) -> Result<Inputs> {
        let engine = self.clone();
        let request = request.clone();
        let time = request.time.unwrap_or_else(runtime::now);
        runtime::blocking(move || Ok(Inputs::aligned(&engine, request, ledger, time))).await
    }

    /// Attaches what a new prompt points to among what is out of view.
    async fn attach_recall(&self, inputs: &mut Inputs, output: &mut Output) -> Result<()> {
        let Some(prompt) = attach::prompt_to_recall_for(inputs, &output.draft) else { return Ok(()) };
        if output.is_due() {
            // The index reads from the store, which may still lack what this compaction folded.
            self.commit(inputs).await?;
        }
        let visible = VisibleText::of_entries(&inputs.ledger, prompt.reference, &output.draft.entries);
        if let Some(passages) = self.recall_for(&inputs.ledger.lineage, visible, &prompt.text).await? {
            attach::attach(inputs, output, passages);
        }
        Ok(())
    }

    /// Commits all that is pending, unless this is a dry run. It gives how many originals the pass has stored so far.
    async fn commit(&self, inputs: &mut Inputs) -> Result<u64> {
        if inputs.request.dry_run {
            return Ok(0);
        }
        self.save(&mut inputs.ledger, inputs.time).await?;
        Ok(inputs.new_originals)
    }
}

fn acceptable(mut request: Request) -> Result<Request> {
    let Settings { budget, window, client_window, reserved, .. } = &mut request.settings;
    for tokens in budget.iter_mut().chain(window).chain(client_window).chain([reserved]) {
        *tokens = MAX_TOKENS.min(*tokens);
    }
    request.transcript.window.take_if(|window| !is_plausible(window));
    let problem = if request.transcript.held_by_provider {
        "the provider holds this request's earlier history, so it cannot be compacted; send it as it is"
    } else if request.transcript.messages.is_empty() {
        "there are no messages after the instructions, so there is nothing to compact"
    } else {
        return Ok(request);
    };
    Err(Error::new(ErrorKind::Input, problem))
}
