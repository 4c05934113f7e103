//! Bodies within the limit.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header},
};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};

use super::{MAX_BODY_BYTES, refusal::Refusal};

const DISCARD_FOR: Duration = Duration::from_secs(10);
/// Up to this size, a compressed body is expanded at once.
const USUAL_BYTES: usize = 32 << 20;

fn too_large() -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is over {} MiB; leave old pictures out of the history", MAX_BODY_BYTES >> 20),
    )
}

/// All of a stream, or `None` as soon as it is over `limit`.
pub(super) async fn gather<E>(
    mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
    limit: usize,
) -> Result<Option<Bytes>, E> {
    let mut whole = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        if whole.len() + chunk.len() > limit {
            return Ok(None);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(Some(whole.into()))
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
    let whole = gather(Box::pin(timely), MAX_BODY_BYTES).await?;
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
    let Some(encoding) = encoding else { return Ok(Some(body.into())) };
    let mut plain = Vec::new();
    let Ok(size) = expand(encoding, body, USUAL_BYTES, &mut plain) else { return Ok(None) };
    if size <= USUAL_BYTES {
        return Ok(Some(plain.into()));
    }
    // A few kilobytes can expand without end, so a large body is measured before it is held.
    let Ok(size) = expand(encoding, body, MAX_BODY_BYTES, &mut io::sink()) else { return Ok(None) };
    if size > MAX_BODY_BYTES {
        return Err(too_large());
    }
    plain.clear();
    Ok(expand(encoding, body, size, &mut plain).is_ok().then(|| plain.into()))
}

/// Decompresses up to one byte beyond `limit`, and gives the size of that.
fn expand(encoding: &str, body: &[u8], limit: usize, plain: &mut impl Write) -> io::Result<usize> {
    let decoder: Box<dyn Read> = match encoding {
        "zstd" => Box::new(zstd::Decoder::with_buffer(body)?),
        "gzip" | "x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(body)),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok(io::copy(&mut decoder.take(limit as u64 + 1), plain)? as usize)
}
