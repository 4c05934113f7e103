//! The real proxy in a home, in front of a model that says "Done." and keeps what it was sent.

use std::{
    fs,
    path::PathBuf,
    process::Child,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::HeaderMap};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::{
    history::history,
    home::{Home, eventually},
};

pub const TOKENS: &str = "shop=shop-token\nshop/eu=eu-token\n";
pub const SHOP: (&str, &str) = ("x-throughline-token", "shop-token");
/// Another caller, whose name only looks like that of an end user.
pub const SHOP_EU: (&str, &str) = ("x-throughline-token", "eu-token");

pub fn user(name: &str) -> (&str, &str) {
    ("x-throughline-user", name)
}

pub struct Service {
    child: Child,
    /// Such as `127.0.0.1:8787`.
    pub address: String,
    log: PathBuf,
    sent: Arc<Mutex<Vec<String>>>,
    _model: Runtime,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
}

impl Service {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        let model = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = model.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let upstream = format!("http://{}", listener.local_addr().unwrap());
        let sent: Arc<Mutex<Vec<String>>> = Arc::default();
        let kept = sent.clone();
        let answer = move |body: String| async move {
            kept.lock().unwrap().push(body);
            let message = json!({"role": "assistant", "content": "Done."});
            Json(json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}))
        };
        model.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());

        let log = PathBuf::from(home.write(&format!("proxy-{}.log", fastrand::u64(..)), ""));
        let own = ["proxy", "--upstream", &upstream, "--listen", "127.0.0.1:0", "--window", "6000"];
        let child = home.command(&[&own, flags].concat()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        let mut service = Self { child, address: String::new(), log, sent, _model: model };
        eventually("the proxy's first line", || service.log().contains('\n'));
        let log = service.log();
        let after = log.split_once("listening on http://").unwrap_or_else(|| panic!("{log}")).1;
        service.address = after.split(['"', '\n']).next().unwrap().to_owned();
        service
    }

    pub fn with_tokens(home: &Home, flags: &[&str]) -> Self {
        Self::start(home, &[&["--tokens-file", &home.write("tokens", TOKENS)], flags].concat())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn process(&self) -> String {
        self.child.id().to_string()
    }

    /// Sends the history of `story` up to this turn's tool result, as the session `session`.
    pub fn tell(&self, headers: &[(&str, &str)], session: &str, story: &str, turns: usize) -> Reply {
        let mut messages = history(story, turns);
        messages.pop();
        self.send(&[headers, &[("x-throughline-session", session)]].concat(), &messages)
    }

    pub fn send(&self, headers: &[(&str, &str)], messages: &[Value]) -> Reply {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let request = agent.post(format!("http://{}/v1/chat/completions", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = request.send(json!({"model": "scripted", "messages": messages}).to_string()).unwrap();
        Reply { status: reply.status().as_u16(), headers: reply.headers().clone() }
    }

    /// The last body that the model got.
    pub fn last_sent(&self) -> String {
        self.sent.lock().unwrap().last().unwrap().clone()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
