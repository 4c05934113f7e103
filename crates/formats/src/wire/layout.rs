//! Where each item of a message stands in its JSON.

use throughline_core::{Format, Item, Message, Role};

use crate::{
    api::{self, Api},
    json::{self, Object},
};

/// The JSON behind one item.
#[derive(Clone)]
pub(crate) enum Part<'a> {
    /// A block of `content`. String content counts as one text block.
    Block(Object<'a>),
    /// An element of a list of calls beside the content.
    ToolCall(Object<'a>),
    /// A field of a reply that is an item, such as its reasoning.
    Field(&'static str),
    /// The message itself, where it is a single result, call or other item.
    Whole,
}

/// A message opened up: one part for each of its items.
#[derive(Clone)]
pub(crate) struct Layout<'a> {
    pub format: Format,
    pub role: Role,
    pub fields: Object<'a>,
    pub parts: Vec<Part<'a>>,
}

impl<'a> Layout<'a> {
    pub fn open(format: Format, fields: Object<'a>) -> Result<Self, &'static str> {
        let (role, parts) = api::of(format).open(&fields)?;
        Ok(Self { format, role, fields, parts })
    }

    /// Opens a message that this codec read. `None` for one that was made some other way.
    pub fn of(message: &'a Message) -> Option<Self> {
        Self::open(message.format(), Object::parse(message.raw())?)
            .ok()
            .filter(|layout| layout.parts.len() == message.items().len())
    }

    pub fn api(&self) -> &'static dyn Api {
        api::of(self.format)
    }

    pub fn items(&self) -> Vec<Item> {
        self.parts.iter().map(|part| self.api().item(self, part)).collect()
    }

    /// Whether it is a system turn that changes settings, which needs no text.
    pub fn has_settings(&self) -> bool {
        self.role == Role::System && self.fields.object("output_config").fields().next().is_some()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Object<'a>> {
        self.parts.iter().filter_map(|part| if let Part::Block(block) = part { Some(block) } else { None })
    }

    pub fn put_results_first(&mut self) {
        let api = self.api();
        self.parts.sort_by_cached_key(|part| !matches!(part, Part::Block(block) if api.is_result(block)));
    }

    /// The message with the parts that it has now, in the place of `old`. `None` if nothing is left.
    pub fn close(self, old: &Message) -> Option<Message> {
        let has_settings = self.has_settings();
        let Self { format, role, mut fields, parts } = self;
        if parts.is_empty() && has_settings {
            fields.set("content", "[]");
        } else if !matches!(parts.first()?, Part::Whole) {
            api::of(format).close(&mut fields, role, parts);
        }
        Some(super::succeed(old, super::build(format, &fields)))
    }
}

/// The parts of a message's `content`. A string counts as one block of the type `text_kind`.
pub(crate) fn content_parts<'a>(fields: &Object<'a>, text_kind: &str) -> Result<Vec<Part<'a>>, &'static str> {
    match fields.source("content") {
        Some(text) if text.starts_with('"') => Ok(vec![Part::Block(Object::of_kind(text_kind).with("text", text))]),
        Some(list) => {
            let blocks = json::objects(list).ok_or("`content` must be a string or a list of objects")?;
            Ok(blocks.into_iter().map(Part::Block).collect())
        }
        None => Ok(Vec::new()),
    }
}

pub(crate) fn blocks_among<'a>(parts: &[Part<'a>]) -> Vec<Object<'a>> {
    parts.iter().filter_map(|part| if let Part::Block(block) = part { Some(block.clone()) } else { None }).collect()
}

/// Sets `content`. What was a list stays one.
pub(crate) fn set_content(fields: &mut Object<'_>, blocks: &[Object<'_>]) {
    let was_list = fields.get("content").is_some_and(|content| content.starts_with('['));
    match blocks {
        [] => fields.set("content", "\"\""),
        _ if was_list => fields.set("content", json::list_of(blocks)),
        _ => fields.set("content", super::block::string_or_list(blocks)),
    }
}
