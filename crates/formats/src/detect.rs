//! Tells the wire formats apart.

use throughline_core::Format;

use crate::{
    api::{self, Api},
    json::Object,
};

/// The format of a list, by the first thing in it that only one format has, and else by its request.
pub(crate) fn detect(elements: &[&str], request: &Object<'_>) -> Format {
    let mut messages = elements.iter().filter_map(|raw| Object::parse(raw));
    let by_content = messages.find_map(|message| of_message(&message));
    by_content.or_else(|| first_to_claim(|api| api.claims_request(request, elements))).unwrap_or(Format::Chat)
}

fn of_message(message: &Object<'_>) -> Option<Format> {
    let by_blocks =
        || message.objects("content").iter().find_map(|block| first_to_claim(|api| api.claims_block(block)));
    first_to_claim(|api| api.claims_message(message)).or_else(by_blocks)
}

fn first_to_claim(claims: impl Fn(&dyn Api) -> bool) -> Option<Format> {
    api::ALL.iter().find(|api| claims(**api)).map(|api| api.format())
}
