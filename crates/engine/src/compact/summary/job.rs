//! One model call, made while nothing is locked.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use throughline_core::{
    Error, ErrorKind, Meter, Original, Result, SessionKey, Spent, Summarizer, SummaryRequest, TokenCounter, lock,
    redact,
};
use throughline_policy::{
    SummarySlot,
    summary::{Vetted, summary_input, vet_summary},
};
use tokio::{sync::OnceCell, time::Instant};

use super::spans::{self, Chain, Span};
use crate::runtime;

/// A summary that a plan needs and nobody has written.
pub(crate) struct Job {
    /// The key of its record.
    pub(super) key: String,
    pub(super) name: String,
    pub(super) slot: SummarySlot,
    pub(super) region: Vec<Original>,
    pub(super) focus: Option<String>,
    /// The stored summary of the most of the region.
    pub(super) earlier: Option<Chain>,
}

/// How a job went.
#[derive(Clone)]
pub(super) struct Attempt {
    /// The summary and its newest span, or why there is none.
    pub written: std::result::Result<(Chain, Vetted), String>,
    pub spent: Spent,
}

/// A call that is under way or done.
pub(super) type SummaryCall = OnceCell<Attempt>;

/// A summarizer, and its calls that are under way. Identical requests share one.
pub(crate) struct SummaryJobs {
    pub(crate) summarizer: Arc<dyn Summarizer>,
    calls: Mutex<HashMap<(SessionKey, String), Weak<SummaryCall>>>,
}

impl SummaryJobs {
    pub(crate) fn new(summarizer: Arc<dyn Summarizer>) -> Self {
        Self { summarizer, calls: Mutex::default() }
    }

    /// The attempt at a job. It stays on offer to identical requests for as long as it is held.
    pub(super) async fn run(
        &self,
        session: &SessionKey,
        job: Job,
        counter: Arc<dyn TokenCounter>,
        started: Instant,
    ) -> Arc<SummaryCall> {
        let call = self.call((session.clone(), job.key.clone()));
        let attempt = || async {
            let meter = Meter::default();
            let written = self.write(job, &meter, counter, started).await;
            Attempt { written: written.map_err(|error| reason(&error)), spent: meter.spent() }
        };
        call.get_or_init(attempt).await;
        call
    }

    fn call(&self, key: (SessionKey, String)) -> Arc<SummaryCall> {
        let mut calls = lock(&self.calls);
        calls.retain(|_, call| call.strong_count() > 0);
        let call = calls.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        calls.insert(key, Arc::downgrade(&call));
        call
    }

    async fn write(
        &self,
        job: Job,
        meter: &Meter,
        counter: Arc<dyn TokenCounter>,
        started: Instant,
    ) -> Result<(Chain, Vetted)> {
        let (job, (mut kept, mut request)) =
            runtime::blocking(move || Ok(job.request()).map(|asked| (job, asked))).await?;
        request.meter = meter.clone();
        let deadline = self.summarizer.deadline();
        let answer =
            tokio::time::timeout(deadline.saturating_sub(started.elapsed()), self.summarizer.summarize(&request));
        let late = |_| Error::new(ErrorKind::Model, format!("timed out: no summary came within {deadline:?}"));
        let summary = answer.await.map_err(late)??;
        runtime::blocking(move || {
            let vetted = vet_summary(&summary, &request, &job.region, &*counter)?;
            kept.push(Span { end: job.region.len(), text: vetted.text.clone(), tokens: counter.count(&vetted.text) });
            Ok((Chain::new(job.name, job.slot.max_tokens, kept), vetted))
        })
        .await
    }
}

impl Job {
    /// The spans that stay, and the request for the one that follows them.
    fn request(&self) -> (Vec<Span>, SummaryRequest) {
        let earlier = self.earlier.as_ref();
        let room = self.slot.max_tokens;
        let (kept, room) = earlier.map_or((0, room), |chain| chain.keep(&self.region, room));
        let (kept, replaced) = earlier.map_or(&[][..], |chain| &chain.spans).split_at(kept);
        let new = &self.region[earlier.map_or(0, Chain::end)..];
        let mut request = SummaryRequest::new(summary_input(new, &self.slot), room);
        request.background = (!kept.is_empty()).then(|| spans::text(kept, &self.region));
        request.earlier = replaced.iter().map(|span| span.text.clone()).collect();
        request.focus = self.focus.as_deref().map(|focus| redact(focus).into());
        request.style = self.slot.style;
        (kept.to_vec(), request)
    }
}

/// One short line without secrets, whoever wrote the summarizer.
pub(crate) fn reason(error: &Error) -> String {
    let text = redact(&format!("{error:#}")).replace(char::is_control, " ");
    throughline_core::text::head(&text, 500).to_owned()
}
