//! Bodies within the limit.

use std::{borrow::Cow, io::Read, time::Duration};

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header},
};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};

use super::{MAX_BODY_BYTES, refusal::Refusal};

const DISCARD_FOR: Duration = Duration::from_secs(10);

fn too_large() -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", MAX_BODY_BYTES >> 20))
}

/// All of a stream, or `None` as soon as it is over the limit.
pub(super) async fn gather<E>(mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin) -> Result<Option<Bytes>, E> {
    let mut parts = Vec::new();
    let mut size = 0;
    while let Some(chunk) = chunks.try_next().await? {
        size += chunk.len();
        if size > MAX_BODY_BYTES {
            return Ok(None);
        }
        parts.push(chunk);
    }
    Ok(Some(parts.concat().into()))
}

/// A client that sends nothing for `patience` has given up, or holds the connection on purpose.
pub(super) async fn read(body: Body, patience: Duration) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        discard(body);
        return Err(too_large());
    }
    let mut chunks = body.into_data_stream();
    let timely = stream::try_unfold(&mut chunks, |chunks| async move {
        let stalled = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not arrive in time");
        let next = tokio::time::timeout(patience, chunks.try_next()).await.map_err(stalled)?;
        let chunk = next.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body broke off"))?;
        Ok(chunk.map(|chunk| (chunk, chunks)))
    });
    let whole = gather(Box::pin(timely)).await?;
    whole.ok_or_else(|| {
        discard(Body::from_stream(chunks));
        too_large()
    })
}

/// A client that is cut off while it still writes sees a reset instead of our answer.
pub(super) fn discard(body: Body) {
    let rest = body.into_data_stream().try_for_each(async |_| Ok(()));
    tokio::spawn(tokio::time::timeout(DISCARD_FOR, rest));
}

/// The content coding, unless there is none.
pub(super) fn encoding(headers: &HeaderMap) -> Option<String> {
    let name = String::from_utf8_lossy(headers.get(header::CONTENT_ENCODING)?.as_bytes()).trim().to_ascii_lowercase();
    (!matches!(&*name, "" | "identity")).then_some(name)
}

/// A request's plain bytes, or `None` if we cannot decompress it.
pub(super) fn decode<'a>(encoding: Option<&str>, body: &'a [u8]) -> Result<Option<Cow<'a, [u8]>>, Refusal> {
    let mut plain = Vec::new();
    let mut fill = |decoder: &mut dyn Read| decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain);
    let size = match encoding {
        None => return Ok(Some(body.into())),
        Some("zstd") => zstd::Decoder::with_buffer(body).and_then(|mut decoder| fill(&mut decoder)),
        Some("gzip" | "x-gzip") => fill(&mut flate2::bufread::MultiGzDecoder::new(body)),
        Some(_) => return Ok(None),
    };
    match size {
        Ok(size) if size > MAX_BODY_BYTES => Err(too_large()),
        size => Ok(size.ok().map(|_| plain.into())),
    }
}
