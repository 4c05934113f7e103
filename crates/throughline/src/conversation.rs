use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::{Error, Format, Outcome, Result, Usage};
use throughline_engine::{Address, Engine, Prepared, Report, Request, Settings, ToolAccess, ToolReply, ToolSpec};
use throughline_formats::client::{ToolDefinition, WireApi};
use throughline_formats::with_question;

use crate::typed;

/// One agent's session: what to send for each request, and the tools by which the model finds the rest.
///
/// See `examples/agent_loop.rs` for a whole loop.
#[derive(Clone, Debug)]
pub struct Conversation {
    /// How to compact. It may change between requests.
    pub settings: Settings,
    /// What the model may do with the [tools](Self::tools). By default it reaches only this conversation.
    pub access: ToolAccess,
    engine: Engine,
    address: Address,
    format: Format,
    last: Option<Prepared>,
}

impl Conversation {
    /// The session of this id, whose messages serialize to this format. It is begun if it is new.
    pub fn new(engine: &Engine, id: impl Into<String>, format: Format) -> Self {
        Self::at(engine, Address::session(id), format)
    }

    /// The same for a session that needs more than an id, such as a caller or a project.
    pub fn at(engine: &Engine, address: Address, format: Format) -> Self {
        Self {
            settings: Settings::default(),
            access: ToolAccess::default(),
            engine: engine.clone(),
            address,
            format,
            last: None,
        }
    }

    /// Archives a history, compacts it when that is due, and gives what to send.
    ///
    /// `history` is a list of messages or a whole request, in any type that serializes to the format's JSON. Pass your
    /// whole history each time, or what this gave you last and what came since. Only in a whole request do the tools
    /// and the model's name count towards the window.
    pub async fn prepare<T: Serialize + DeserializeOwned>(&mut self, history: &T) -> Result<T> {
        let transcript = typed::read(self.format, history)?;
        let request = Request::new(transcript, self.address.clone()).with(self.settings.clone());
        let prepared = self.engine.prepare(request).await?;
        let context = typed::parse(&prepared.body()?)?;
        self.last = Some(prepared);
        Ok(context)
    }

    /// Takes how the last request went. Usage calibrates our count, and an overflow makes the next request compact.
    pub async fn observe(&self, outcome: Outcome) -> Result<()> {
        let last = self.last.as_ref().ok_or_else(|| Error::usage("nothing was sent yet; call `prepare` first"))?;
        self.engine.observe(&last.view, outcome).await
    }

    /// With [`Settings::notes`], once before each compaction: the question for a hand-over note, after the context that
    /// the last [`prepare`](Self::prepare) gave. Ask your model in the background, with your usual tools.
    pub fn note<T: DeserializeOwned>(&mut self) -> Result<Option<Note<T>>> {
        let Some(last) = &mut self.last else { return Ok(None) };
        let Some(request) = last.note.take() else { return Ok(None) };
        let Some(body) = with_question(self.format, &last.body()?, &request.prompt) else { return Ok(None) };
        Ok(Some(Note {
            context: typed::parse(&body)?,
            engine: self.engine.clone(),
            address: last.address(),
            id: request.id,
        }))
    }

    /// What the last [`prepare`](Self::prepare) did.
    pub fn report(&self) -> Option<&Report> {
        self.last.as_ref().map(|last| &last.report)
    }

    /// The recovery tools, as elements of a request's `tools` in this format.
    pub fn tools(&self) -> Vec<Value> {
        let definition = |ToolSpec { name, description, parameters, .. }| {
            WireApi(self.format).tool(&ToolDefinition { name, description, parameters: &parameters })
        };
        ToolSpec::allowed_by(self.access).into_iter().map(definition).collect()
    }

    /// The result of a model's call, or `None` if the tool is no recovery tool.
    ///
    /// By default the call sees only the history that was last prepared: no other session, and no rewound branch.
    /// `arguments` is their JSON. A failure is a result too, since it is the model that must act on it.
    pub async fn answer(&self, tool: &str, arguments: &str) -> Option<String> {
        Some(self.reply(tool, arguments).await?.json.to_string())
    }

    /// [`answer`](Self::answer) with the pictures and documents that were read, once `access.carries` allows those.
    pub async fn reply(&self, tool: &str, arguments: &str) -> Option<ToolReply> {
        ToolSpec::all().iter().find(|spec| spec.name == tool)?;
        let reply = match self.last.as_ref() {
            Some(last) => {
                // What is no JSON stays text, for which the tool says what it takes.
                let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
                self.engine.tool_with(self.access, &last.address(), tool, &arguments).await
            }
            None => Error::usage("this conversation has no history yet").into(),
        };
        Some(reply)
    }
}

/// A request for the model's own hand-over note. It can be moved to another task, and dropped at any time.
#[derive(Debug)]
pub struct Note<T> {
    /// What to send. Keep it and its reply out of your history, and run no call in that reply.
    pub context: T,
    engine: Engine,
    address: Address,
    id: String,
}

impl<T> Note<T> {
    /// Takes the reply's text, or `None` if the model failed, was cut off or called a tool. It says whether the note is
    /// kept for the next checkpoint.
    pub async fn answer(self, text: Option<&str>, usage: Option<Usage>) -> Result<bool> {
        self.engine.observe_note(&self.address, &self.id, text, usage).await
    }
}
