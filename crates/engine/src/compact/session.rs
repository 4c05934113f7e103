//! The I/O around a compaction.

use std::sync::Arc;

use throughline_core::{Pin, RecordScope, Reference, Result, SessionKey};

use super::{Compaction, History, Progress, SummaryCalls, Target, compact, note::NoteState, summary::Summaries};
use crate::{Engine, Settings, archive::records, runtime, session::ledger::Ledger};

/// What a checkpoint needs from the store.
pub(crate) struct Stored {
    pub(super) pins: Vec<Pin>,
    pub(super) summaries: Summaries,
    pub(super) note: NoteState,
}

/// A target that takes a session's current branch as it is archived, and no request.
pub(super) trait SessionTarget: Target<Output: Send> + Send + Sync + 'static {
    /// Its model's window.
    fn window(&self, settings: &Settings) -> usize;

    /// Adds to the ledger what the model will see.
    fn record(&self, ledger: &mut Ledger, window: usize, output: &Self::Output);
}

impl Engine {
    /// Repeats a pass until it needs no further summary. The session is not locked while a model writes one, and the
    /// next pass starts from what is current then.
    pub(crate) async fn until_done<T, F: Future<Output = Result<Progress<T>>>>(
        &self,
        session: &SessionKey,
        pass: impl Fn(SummaryCalls) -> F,
    ) -> Result<T> {
        let mut calls = SummaryCalls::default();
        loop {
            match runtime::until_committed(|| pass(calls.clone())).await? {
                Progress::Done(done) => return Ok(done),
                Progress::NeedsSummary(job) => calls.run(self, session, *job).await,
            }
        }
    }

    /// Reads the pins of the branch to `leaf`, its note, and the summaries of the session or its nearest ancestor with any.
    pub(crate) async fn read_stored(
        &self,
        ledger: &Ledger,
        leaf: Reference,
        settings: &Settings,
        calls: &SummaryCalls,
    ) -> Result<Stored> {
        let pins = self.pins_of_ledger(ledger, leaf).await?;
        let mut summaries = Summaries::new(calls.clone());
        if let Some(jobs) = &self.summary_jobs {
            let planner = self.planner(settings.policy);
            let kind = (jobs.summarizer.name(), planner.name(), &settings.focus, self.counter.name());
            let key_prefix = records::summary_prefix(&kind);
            for ancestor in ledger.lineage.iter().rev() {
                if summaries
                    .add_stored(&self.store.records(&RecordScope::Session(ancestor.archive), &key_prefix).await?)
                {
                    break;
                }
            }
            summaries.key_prefix = Some(key_prefix);
        }
        let note = if settings.notes { self.note_state(ledger, leaf).await? } else { NoteState::default() };
        Ok(Stored { pins, summaries, note })
    }

    /// Compacts a session's current branch, and commits what the target records of that.
    pub(super) async fn compact_session<T: SessionTarget>(
        &self,
        key: &SessionKey,
        settings: &Settings,
        target: T,
    ) -> Result<Compaction<T::Output>> {
        let target = &Arc::new(target);
        let window = target.window(settings);
        self.until_done(key, |calls| async move {
            let ledger = self.ledger_of(key).await?;
            let stored = self.read_stored(&ledger, ledger.session.leaf, settings, &calls).await?;
            let (engine, own_settings, own_target) = (self.clone(), settings.clone(), target.clone());
            let (mut ledger, mut progress) = runtime::blocking_on(ledger, move |ledger| {
                engine.on_branch(ledger, &own_settings, window, &stored, |history| compact(history, &*own_target))
            })
            .await?;
            if let Progress::Done(Compaction { output, summary, .. }) = &mut progress {
                summary.check(settings)?;
                summary.store(&mut ledger);
                target.record(&mut ledger, window, output);
                self.save(&mut ledger, runtime::now()).await?;
            }
            Ok(progress)
        })
        .await
    }

    /// Does pure work on a session's current branch.
    pub(super) fn on_branch<T>(
        &self,
        ledger: &Ledger,
        settings: &Settings,
        window: usize,
        stored: &Stored,
        work: impl FnOnce(&History<'_>) -> T,
    ) -> T {
        let history = History {
            originals: &ledger.originals(ledger.session.leaf, &*self.counter),
            folder: ledger.session.project.as_deref(),
            branch: ledger.session.branch.as_deref(),
            window,
            settings,
            cues: settings.cues.clone(),
            stored,
            memo: &ledger.memo,
            planner: &*self.planner(settings.policy),
            codec: &*self.codec,
            counter: &*self.counter,
        };
        work(&history)
    }
}
