//! The engine over JSON lines: a request a line, and one answer to each.

mod archive;
mod connection;
mod feedback;
mod history;
mod params;
mod sources;

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use throughline_core::{Error, ErrorKind, Result, json::to_json};
use throughline_engine::{Address, Engine, Settings};

use self::{
    connection::Mode,
    params::{Given, Params},
};

/// The protocol's version. It rises only when a request or an answer changes its meaning.
pub const VERSION: u32 = 1;

/// With `fail_fast`, a call of the store that takes longer has failed, as in the proxy.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);

/// Answers requests with an engine.
#[derive(Clone, Debug)]
pub struct Rpc {
    engine: Engine,
    /// The same engine, for requests with `fail_fast`.
    impatient: Engine,
    address: Address,
    settings: Settings,
}

#[derive(Deserialize)]
struct Call<'a, P = Given<'a>> {
    v: Option<u32>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    params: Option<P>,
}

impl Rpc {
    /// `address` and `settings` hold for whatever a request leaves out.
    pub fn new(engine: Engine, address: Address, settings: Settings) -> Self {
        Self { impatient: engine.clone().with_store_timeout(STORE_TIMEOUT), engine, address, settings }
    }

    /// The answer to one request, on one line.
    pub async fn answer(&self, line: &[u8]) -> String {
        self.answer_in(&mut Mode::default(), line).await
    }

    /// The same on a connection, whose mode `hello` can change.
    async fn answer_in(&self, mode: &mut Mode, line: &[u8]) -> String {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (id, outcome) = match serde_json::from_slice::<Call<'_>>(line) {
            Ok(call) => (call.id, self.run(mode, call).await),
            Err(_) => fault_of(line),
        };
        let (key, value) = match outcome {
            Ok(result) => ("result", result),
            Err(error) => {
                ("error", to_json(&json!({"kind": kind_name(error.kind()), "message": format!("{error:#}")})))
            }
        };
        let answer = format!(r#"{{"v":{VERSION},"id":{},"{key}":{value}}}"#, id.map_or("null", RawValue::get));
        // An archived message keeps the line breaks of the file that it came from. In JSON they are only spacing.
        if answer.contains('\n') || answer.contains('\r') { answer.replace(['\n', '\r'], " ") } else { answer }
    }

    async fn run(&self, mode: &mut Mode, call: Call<'_>) -> Result<String> {
        if let Some(asked) = call.v.filter(|&asked| asked != VERSION) {
            let message =
                format!("the request is of version {asked}, but this program speaks {VERSION}; update the older side");
            return Err(Error::new(ErrorKind::NewerVersion, message));
        }
        let params = Params::of(call.method.as_deref().unwrap_or_default(), call.params.unwrap_or_default())?;
        if params.flag("fail_fast")? == Some(true) {
            return Self { engine: self.impatient.clone(), ..self.clone() }.dispatch(mode, params).await;
        }
        self.dispatch(mode, params).await
    }

    async fn dispatch(&self, mode: &mut Mode, params: Params<'_>) -> Result<String> {
        let address = params.address(&self.address)?;
        match params.method() {
            "hello" => {
                *mode = mode.with(&params)?;
                let version = env!("CARGO_PKG_VERSION");
                Ok(to_json(&json!({"version": version, "methods": params::methods(), "concurrent": mode.concurrent})))
            }
            "prepare" => self.prepare(&params, address).await,
            "status" => self.status(&params, address).await,
            "observe" => self.observe(&params, &address).await,
            "ask_note" => self.ask_note(&params, address).await,
            "note" => self.note(&params, &address).await,
            "ingest" => self.ingest(&params, address).await,
            "recall" => self.recall(&params, &address).await,
            "convert" => self.convert(&params),
            "check" => self.check(&params),
            "export" => self.export(&params, &address).await,
            _ => archive::run(&self.engine, &params, &address).await.map(|result| to_json(&result)),
        }
    }
}

/// The id of a line that is no request, if it has one, and what is wrong.
fn fault_of(line: &[u8]) -> (Option<&RawValue>, Result<String>) {
    match serde_json::from_slice::<Call<'_, IgnoredAny>>(line) {
        Ok(call) => {
            let params = Params::of(call.method.as_deref().unwrap_or_default(), Given::new());
            (call.id, params.and_then(|params| Err(params.wrong("params must be an object"))))
        }
        // The parser's own message may quote the line.
        Err(cause) => {
            let shape = r#"a request is one line of JSON, such as {"v":1,"id":1,"method":"hello","params":{}}"#;
            (None, Err(Error::usage(format!("column {}: {shape}", cause.column()))))
        }
    }
}

fn kind_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Input | ErrorKind::NoTranscript => "input",
        ErrorKind::Usage => "usage",
        ErrorKind::NoSession | ErrorKind::NotFound => "not_found",
        ErrorKind::Ambiguous => "ambiguous",
        ErrorKind::CannotFit => "cannot_fit",
        ErrorKind::Conflict | ErrorKind::Busy => "busy",
        ErrorKind::NewerVersion => "version",
        ErrorKind::Index => "index",
        ErrorKind::Model => "model",
        _ => "storage",
    }
}
