//! Who is let in, and what is refused.

use throughline_core::{ErrorKind, Format};
use throughline_engine::Address;
use throughline_server::proxy::{MAX_BODY_BYTES, Options, Proxy};

use crate::{conversations::look_up, support::*};

const TOKEN: &str = "x-throughline-token";

async fn with_tokens() -> (Upstream, Running) {
    pair_with(|options| options.tokens = "ada=old-token,ada=new-token,bo=other-token".parse().unwrap()).await
}

#[tokio::test]
async fn wrong_options_are_refused_before_a_port_is_taken() {
    let mut open = Options::new("http://127.0.0.1:1");
    open.listen = "0.0.0.0:0".parse().unwrap();
    let upstreams = [
        "127.0.0.1:1", "ftp://127.0.0.1", "http://127.0.0.1:1/v1/", "http://u:s3cret@127.0.0.1",
        "http://127.0.0.1?s3cret",
    ];
    for options in upstreams.map(Options::new).into_iter().chain([open]) {
        let error = Proxy::bind(engine(memory()), options).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && !error.to_string().contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn web_pages_are_refused() {
    let (upstream, proxy) = pair().await;
    let cases = [
        ("origin", "http://page.test", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("host", "page.test:8787", 403),
        ("host", "127.0.0.1.page.test", 403),
        ("host", "LOCALHOST:8787", 200),
        ("host", "[::1]:8787", 200),
        ("sec-fetch-mode", "cors", 200),
        ("upgrade", "websocket", 426),
    ];
    for (name, value, status) in cases {
        let response = proxy.conversation((Format::Chat, false)).with(name, value).say("Hello.").post().await;
        assert_eq!(
            (response.status().as_u16(), upstream.take().len()),
            (status, usize::from(status == 200)),
            "{name}: {value}"
        );
    }
}

#[tokio::test]
async fn all_but_the_health_check_needs_a_token_which_goes_no_further() {
    let (upstream, proxy) = with_tokens().await;
    let status = async |path: &str, token: &str| {
        http()
            .get(format!("{}{path}", proxy.url))
            .header(TOKEN, token)
            .header("host", "proxy.test")
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(status("/healthz", "").await, 200);
    for path in ["/metrics", "/v1/models"] {
        assert_eq!(
            [status(path, "").await, status(path, "old-toke").await, status(path, "old-token").await],
            [401, 401, 200]
        );
    }
    let [only] = &upstream.take()[..] else { panic!("not one request") };
    assert!(!format!("{:?}", only.headers).contains("old-token"));
}

#[tokio::test]
async fn a_caller_keeps_their_history_across_keys_and_reaches_no_other() {
    for (way, name) in ways().zip(["", "s"].into_iter().cycle()) {
        let (upstream, proxy) = with_tokens().await;
        let of = |token| proxy.conversation(way).named(name).with(TOKEN, token).with("x-api-key", "first-key");
        let ada = compacted(&upstream, of("old-token"), "the vault code is otter-1111").await;
        let mut bo = compacted(&upstream, of("other-token"), "the vault code is heron-2222").await;
        let mut ada = ada.with(TOKEN, "new-token").with("x-api-key", "second-key");
        for (chat, own, other) in [(&mut ada, "otter-1111", "heron-2222"), (&mut bo, "heron-2222", "otter-1111")] {
            let found = look_up(&upstream, chat, "vault code", &[5]).await;
            assert!(found.contains(own) && !found.contains(other), "{found}");
        }
        for (caller, sessions) in [("ada", 1), ("bo", 1), ("", 0)] {
            let mut address = Address::default();
            address.caller = caller.into();
            assert_eq!(proxy.engine.sessions(&address).await.unwrap().len(), sessions);
        }
    }
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_however_it_comes() {
    let (upstream, proxy) = pair().await;
    let chat = proxy.conversation((Format::Chat, false));
    let mebibyte = bytes::Bytes::from(vec![b' '; 1 << 20]);
    let count = (MAX_BODY_BYTES >> 20) + 1;
    let huge = || {
        let chunks = std::iter::repeat_n(mebibyte.clone(), count).map(std::io::Result::Ok);
        chat.request().body(reqwest::Body::wrap_stream(futures::stream::iter(chunks)))
    };
    let frames = zstd::encode_all(&mebibyte[..], 1).unwrap().repeat(count);
    let packed = chat.request().header("content-encoding", "zstd").body(frames);
    for request in [huge().header("content-length", count << 20), huge(), packed] {
        assert_eq!(request.send().await.unwrap().status(), 413);
    }
    assert!(upstream.take().is_empty());
}
