//! The main job: align, archive, decide, compact, commit.

mod assess;
mod attach;
mod client;
mod compact;
mod conclude;
mod draft;
mod hidden;
mod in_force;
mod summary;

use std::{sync::Arc, time::Instant};

use assess::Assessment;
use draft::Draft;
pub(crate) use summary::Summaries;
use summary::{Desk, Earlier, Pass};
use throughline_core::{Error, ErrorKind, Result};
use throughline_policy::{Decision, Gate, Verdict};

use crate::{
    Engine, Prepared, Request, Settings, Status,
    align::Aligned,
    destination::Destination,
    feedback::Feedback,
    intake::intake,
    ledger::{Held, Previous},
    lineage::holder_of,
    model::{Learned, MAX_TOKENS, ModelFacts, is_plausible},
    preamble,
    recall::RECALL_TOKENS,
    runtime,
};

/// One request on its way through a session's ledger.
struct Work {
    engine: Engine,
    request: Arc<Request>,
    ledger: Held,
    time: u64,
    messages_at_start: u64,
    aligned: Aligned,
    /// The tokens of the instructions and tools, and those that the caller reserved.
    fixed: usize,
    previous: Option<Previous>,
    feedback: Feedback,
    model: ModelFacts,
    learned: Option<Learned>,
    /// See [`Stamp::rewrites`](crate::ledger::Stamp::rewrites).
    rewrites: Option<u8>,
    desk: Desk,
    notes: Vec<String>,
}

impl Engine {
    /// Archives a history and gives what to send in its place: itself, the last output and what came since, or a
    /// new compaction. Nothing is left out of the output before it is in the archive.
    pub async fn prepare(&self, request: Request) -> Result<Prepared> {
        let started = Instant::now();
        self.supports(request.settings.policy)?;
        let request = Arc::new(acceptable(request)?);
        let destination = self.destination(&request.address, &request.transcript).await?;
        let mut earlier = Earlier::default();
        let mut prepared = loop {
            match runtime::until_committed(|| self.try_prepare(&request, &destination, &earlier)).await? {
                Pass::Done(prepared) => break *prepared,
                Pass::Needs(job, archived) => self.summarize(&destination.key, *job, archived, &mut earlier).await,
            }
        };
        prepared.report.milliseconds = u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX);
        Ok(prepared)
    }

    /// The decision that [`prepare`](Self::prepare) would take. It stores nothing.
    pub async fn status(&self, request: Request) -> Result<Status> {
        let request = Arc::new(acceptable(request)?);
        let destination = self.destination(&request.address, &request.transcript).await?;
        let (_, status) = self.informed(&request, &destination).await?.on_thread(Work::status).await?;
        Ok(status)
    }

    /// For when the store has failed: the last view that this engine remembers and all that came since. It archives
    /// nothing, so it leaves nothing out, and fails with [`ErrorKind::CannotFit`] if that exceeds the window.
    pub async fn prepare_unarchived(&self, request: Request) -> Result<Prepared> {
        let request = Arc::new(acceptable(request)?);
        let key = self.remembered_destination(&request.address, &request.transcript).await;
        let mut work = self.begin(&request, self.ledgers.remembered(&key, runtime::now()).await).await?;
        work.model.logged_window = work.previous().map(|view| view.stamp.decision.window).filter(is_plausible);
        let (_, prepared) = work.on_thread(Work::unarchived).await?;
        Ok(prepared)
    }

    async fn try_prepare(&self, request: &Arc<Request>, destination: &Destination, earlier: &Earlier) -> Result<Pass> {
        let work = Work { desk: Desk::after(earlier), ..self.informed(request, destination).await? };
        let (mut work, (mut draft, mut assessment)) = work.on_thread(Work::assessed).await?;
        if assessment.decision.verdict == Verdict::Compact {
            let pins = self.pins_of_ledger(&work.ledger, work.aligned.leaf).await?;
            work.read_summaries().await?;
            (work, (draft, assessment)) = work.on_thread(move |work| work.compacted(draft, assessment, &pins)).await?;
            if let Some(needs) = work.pending_job().await? {
                return Ok(needs);
            }
        } else if work.follows_client_compaction() {
            let pins = self.pins_of_ledger(&work.ledger, work.aligned.leaf).await?;
            let limit = assessment.last_resort;
            (work, draft) = work.on_thread(move |work| Ok(work.supplemented(draft, limit, &pins))).await?;
        }
        let compacted = assessment.decision.verdict == Verdict::Compact;
        let bounded = compacted || request.settings.trigger.is_none();
        match work.attach_recall(&mut draft, if bounded { assessment.budget } else { assessment.last_resort }).await {
            Err(error) if error.kind() == ErrorKind::Index => work.notes.push(format!("nothing was recalled: {error}")),
            attached => attached?,
        }
        let (mut work, prepared) = work.on_thread(move |work| Ok(work.conclude(draft, assessment))).await?;
        if !request.dry_run {
            self.save(&mut work.ledger, work.time).await?;
            let logged_window = request.transcript.window.or(work.model.logged_window);
            let reported = ModelFacts { logged_window, ..work.model };
            self.learn(&work.ledger.session, request.transcript.model.as_deref(), work.model, reported).await?;
            if compacted || work.follows_client_compaction() {
                self.index_in_background(&work.ledger.lineage);
            }
        }
        Ok(Pass::Done(Box::new(prepared)))
    }

    /// The request aligned, with what the store knows about its last view and its model.
    async fn informed(&self, request: &Arc<Request>, destination: &Destination) -> Result<Work> {
        let ledger =
            self.hold(&destination.key, destination.parent.as_ref(), request.time.unwrap_or_else(runtime::now));
        let mut work = self.begin(request, ledger.await?).await?;
        if let Some(view) = work.previous().map(|view| view.id) {
            let holder = holder_of(&work.ledger.lineage, view).unwrap_or(work.ledger.session.archive);
            work.feedback = self.feedback(holder, view).await?;
        }
        work.model = self.model_facts(&work.ledger.session, request.transcript.model.as_deref()).await?;
        work.learned = work.learned_window();
        work.count_rewrites(destination.earlier_rewrites);
        Ok(work)
    }

    async fn begin(&self, request: &Arc<Request>, mut ledger: Held) -> Result<Work> {
        let (engine, request) = (self.clone(), request.clone());
        runtime::blocking(move || {
            let messages_at_start = ledger.session.messages;
            let aligned = intake(&mut ledger, &*engine.codec, &request.transcript, &request.address, None);
            let loaded = preamble::loaded_tools(&request.transcript.messages);
            let version = format!("{:?} {loaded:?}", preamble::key(&request.transcript.preamble));
            let fixed = match ledger.fixed.take() {
                Some((known, tokens)) if known == version => tokens,
                _ => preamble::size(&request.transcript.preamble, &loaded, &*engine.counter),
            };
            ledger.fixed = Some((version, fixed));
            Ok(Work {
                time: request.time.unwrap_or_else(runtime::now),
                fixed: fixed + request.settings.reserved,
                previous: ledger.view_before(aligned.leaf),
                feedback: Feedback::default(),
                model: ModelFacts::default(),
                learned: None,
                rewrites: None,
                desk: Desk::default(),
                notes: Vec::new(),
                engine,
                request,
                ledger,
                messages_at_start,
                aligned,
            })
        })
        .await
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

impl Work {
    async fn on_thread<T: Send + 'static>(
        mut self,
        step: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        runtime::blocking(move || step(&mut self).map(|result| (self, result))).await
    }

    fn assessed(&mut self) -> Result<(Draft, Assessment)> {
        let draft = self.extension(self.cap());
        let assessment = self.assess(&draft);
        Ok((draft, assessment))
    }

    fn status(&mut self) -> Result<Status> {
        let (_, Assessment { decision, .. }) = self.assessed()?;
        let session = &self.ledger.session;
        let session = (session.revision > 0).then(|| session.key.id.clone());
        Ok(Status { decision, tokens_given: self.fixed + self.incoming_tokens(), session })
    }

    /// A budget that we chose ourselves is an aim: rather than stop the agent, we settle for more, or for none.
    fn compacted(
        &mut self,
        draft: Draft,
        mut assessment: Assessment,
        pins: &[throughline_core::Pin],
    ) -> Result<(Draft, Assessment)> {
        let recall_room = self.new_prompt().map_or(0, |_| RECALL_TOKENS).min(assessment.room / 8);
        let settings = &self.request.settings;
        let negotiable = settings.trigger.is_some() && settings.budget.is_none();
        let refusal = match self.compact(assessment.budget - recall_room, pins) {
            Err(error) if negotiable && error.kind() == ErrorKind::CannotFit => error,
            compacted => return Ok((compacted?, assessment)),
        };
        let Decision { gate, tokens, window, .. } = assessment.decision;
        if gate == Gate::Overflow || tokens >= window {
            assessment.budget = assessment.last_resort.max(assessment.budget);
            return Ok((self.compact(assessment.budget, pins)?, assessment));
        }
        self.desk.withdraw();
        let decision = &mut assessment.decision;
        (decision.verdict, decision.gate, decision.reason) = (Verdict::Advise, Gate::Breaker, refusal.to_string());
        Ok((draft, assessment))
    }

    fn unarchived(&mut self) -> Result<Prepared> {
        let draft = self.extension(None);
        let mut assessment = self.assess(&draft);
        let decision = &mut assessment.decision;
        if decision.tokens > decision.window {
            let Decision { tokens, window, .. } = decision;
            let message = format!("{tokens} tokens exceed the window of {window}, and nothing can be archived now");
            return Err(Error::new(ErrorKind::CannotFit, message));
        }
        if decision.verdict == Verdict::Compact {
            (decision.verdict, decision.reason) =
                (Verdict::Advise, "a compaction is due, but the store has failed".into());
        }
        Ok(self.conclude(draft, assessment))
    }
}
