//! Threads, retries and the clock.

use std::time::{Duration, SystemTime};

use throughline_core::{Error, ErrorKind, Result};

/// How often a change is planned again because another process committed first.
const CONFLICT_RETRIES: u32 = 200;

/// Runs CPU work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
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
