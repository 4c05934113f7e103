//! The engine over JSON lines: a request a line, and one answer to each, in order.

mod archive;
mod history;
mod params;

use serde::Deserialize;
use serde_json::{json, value::RawValue};
use throughline_core::{Error, ErrorKind, Result, internal::to_json};
use throughline_engine::{Address, Engine, Settings, ToolSpec};
use throughline_formats::MAX_LOG_BYTES;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use self::params::Params;

/// The protocol's version. It rises only when a request or an answer changes its meaning.
pub const VERSION: u32 = 1;

/// Answers requests with an engine.
#[derive(Clone, Debug)]
pub struct Rpc {
    engine: Engine,
    address: Address,
    settings: Settings,
}

#[derive(Deserialize)]
struct Call<'a> {
    v: Option<u32>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Rpc {
    /// `address` and `settings` hold for whatever a request leaves out.
    pub fn new(engine: Engine, address: Address, settings: Settings) -> Self {
        Self { engine, address, settings }
    }

    /// Answers each line until the input ends or nobody reads the output.
    pub async fn serve(&self, mut input: impl AsyncBufRead + Unpin, mut output: impl AsyncWrite + Unpin) -> Result<()> {
        while let Some(line) = next_line(&mut input).await? {
            if line.trim_ascii().is_empty() {
                continue;
            }
            let answer = self.answer(&line).await + "\n";
            match async { output.write_all(answer.as_bytes()).await.and(output.flush().await) }.await {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
                written => written.map_err(broken)?,
            }
        }
        // The next search catches up with whatever is not indexed.
        self.engine.settle().await.ok();
        Ok(())
    }

    /// The answer to one request, on one line.
    pub async fn answer(&self, line: &[u8]) -> String {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (id, outcome) = match serde_json::from_slice::<Call<'_>>(line) {
            Ok(call) => (call.id, self.run(&call).await),
            // The parser's own message may quote the line.
            Err(cause) => {
                let shape = r#"a request is one line of JSON, such as {"v":1,"id":1,"method":"hello","params":{}}"#;
                (None, Err(Error::usage(format!("column {}: {shape}", cause.column()))))
            }
        };
        let (key, value) = match outcome {
            Ok(result) => ("result", result),
            Err(error) => {
                ("error", to_json(&json!({"kind": kind_name(error.kind()), "message": format!("{error:#}")})))
            }
        };
        let answer = format!(r#"{{"v":{VERSION},"id":{},"{key}":{value}}}"#, id.map_or("null", RawValue::get));
        // An archived message keeps the line breaks of the file that it came from. In JSON they are only spacing.
        if answer.contains(['\n', '\r']) { answer.replace(['\n', '\r'], " ") } else { answer }
    }

    async fn run(&self, call: &Call<'_>) -> Result<String> {
        if let Some(asked) = call.v.filter(|&asked| asked != VERSION) {
            let message =
                format!("the request is of version {asked}, but this program speaks {VERSION}; update the older side");
            return Err(Error::new(ErrorKind::NewerVersion, message));
        }
        let params = Params::of(call.method.as_deref().unwrap_or_default(), call.params)?;
        let address = params.address(&self.address)?;
        match params.method() {
            "hello" => Ok(to_json(&json!({"version": env!("CARGO_PKG_VERSION"), "methods": params::methods()}))),
            "tools" => Ok(to_json(&ToolSpec::all())),
            "prepare" => self.prepare(&params, address).await,
            "status" => self.status(&params, address).await,
            "observe" => self.observe(&params, &address).await,
            "ingest" => self.ingest(&params, address).await,
            "recall" => self.recall(&params, &address).await,
            "convert" => history::convert(&params),
            "check" => history::check(&params),
            "export" => self.export(&params, &address).await,
            _ => archive::run(&self.engine, &params, &address).await.map(|result| to_json(&result)),
        }
    }
}

fn broken(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, "the connection failed").because(cause)
}

/// `None` at the end of the input. Unlike `read_until`, it fails rather than aborts where memory is short.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    const STEP: usize = 64 << 10;
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') {
        if line.len() as u64 > MAX_LOG_BYTES || line.try_reserve(STEP).is_err() {
            let message =
                format!("a line is too long; the limit is {} GiB, as far as memory allows", MAX_LOG_BYTES >> 30);
            return Err(Error::new(ErrorKind::Input, message));
        }
        if input.take(STEP as u64).read_until(b'\n', &mut line).await.map_err(broken)? == 0 {
            break;
        }
    }
    Ok((!line.is_empty()).then_some(line))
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
