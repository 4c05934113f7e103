//! Threads, retries and the clock.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use throughline_core::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

/// How often a change is planned again because another process committed first.
const CONFLICT_RETRIES: u32 = 200;

/// More threads than cores, so that a few long compactions hold up no short request.
const THREADS_PER_CORE: usize = 4;

/// Without a bound, a burst of requests takes a thread each, and leaves the store's own threads no time.
static THREADS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(THREADS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from)));

/// Runs CPU work off the async threads, once one of the engine's threads is free.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let turn = THREADS.acquire().await;
    let work = move || {
        // The work goes on if its request is cancelled, and so must keep the turn.
        let _turn = turn;
        work()
    };
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(cancelled)) => Err(Error::new(ErrorKind::Io, "the runtime is stopping").because(cancelled)),
    }
}

/// The same for work that only reads `state`, which comes back with the result.
pub(crate) async fn blocking_on<S: Send + 'static, T: Send + 'static>(
    state: S,
    work: impl FnOnce(&S) -> Result<T> + Send + 'static,
) -> Result<(S, T)> {
    blocking(move || work(&state).map(|result| (state, result))).await
}

/// Tries again for as long as other writers get there first.
pub(crate) async fn until_committed<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    for conflicts in 0..CONFLICT_RETRIES {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                tokio::time::sleep(Duration::from_millis(conflicts.min(20).into())).await;
            }
            done => return done,
        }
    }
    attempt().await
}

pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
