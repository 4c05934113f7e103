//! How a message that holds something in force is sent.

use std::collections::BTreeSet;

use throughline_core::{
    Edit, Item, Place,
    effects::{Directive, DirectiveKind, Span},
};

use super::InForce;
use crate::kit::{clip, shrink::edit_of};

/// What becomes of the part of a text that is the past.
enum Rest<'a> {
    Whole,
    Shortened(&'a str),
    Folded,
}

/// A directive within a text.
struct Stretch<'a> {
    span: &'a Span,
    /// What stays of its own text. `None` if it was replaced.
    shown: Option<String>,
}

impl InForce<'_> {
    /// The edits of the message at `index`. `planned` are those of a policy that keeps it, and `None` if it folds it.
    /// The items in `exchanges` stay whole.
    pub(super) fn edits(&self, index: usize, planned: Option<&[Edit]>, exchanges: &BTreeSet<Place>) -> Vec<Edit> {
        let items = self.history[index].message.items();
        let place = |item| Place { message: index, item };
        // Some providers refuse a call that comes without the reasoning that led to it.
        let keeps_a_call = exchanges.range(place(0)..place(items.len())).next().is_some();
        let edit = |(item, content): (usize, &Item)| {
            let of_past = match planned {
                Some(planned) => edit_of(planned, item).cloned(),
                None if keeps_a_call && matches!(content, Item::Reasoning(_)) => None,
                None => Some(Edit::Remove { item }),
            };
            match (content, &self.directives_in(place(item))[..]) {
                _ if exchanges.contains(&place(item)) => None,
                (_, []) => of_past,
                (_, [(Directive { span: None, .. }, is_live)]) => (!is_live).then_some(Edit::Remove { item }),
                (Item::Text(text), directives) => self.edit_text(place(item), &text.text, directives, of_past.as_ref()),
                _ => None,
            }
        };
        items.iter().enumerate().filter_map(edit).collect()
    }

    fn edit_text(
        &self,
        Place { message, item }: Place,
        text: &str,
        directives: &[(&Directive, bool)],
        of_past: Option<&Edit>,
    ) -> Option<Edit> {
        let rest = match of_past {
            None => Rest::Whole,
            Some(Edit::Replace { text, .. }) => Rest::Shortened(text),
            Some(_) => Rest::Folded,
        };
        let mut stretches = Vec::new();
        for &(directive, is_live) in directives {
            let max_bytes = if directive.kind == DirectiveKind::Project { self.project_bytes } else { usize::MAX };
            let Some(span) = &directive.span else { continue };
            let own = &text[span.own.clone()];
            let clipped = || clip(own, max_bytes, self.history[message].reference, self.tools);
            stretches.push(Stretch { span, shown: is_live.then(|| clipped().unwrap_or_else(|| own.to_owned())) });
        }
        let shown = rewritten(text, &stretches, &rest);
        if shown.trim() == text.trim() {
            None
        } else if shown.trim().is_empty() {
            Some(Edit::Remove { item })
        } else {
            Some(Edit::Replace { item, text: shown.trim().to_owned() })
        }
    }
}

/// The text with its live directives, and with as much of the rest as stays.
fn rewritten(text: &str, stretches: &[Stretch<'_>], rest: &Rest<'_>) -> String {
    let mut shown = String::new();
    let mut from = 0;
    for in_element in stretches.chunk_by(|one, next| one.span.element == next.span.element) {
        let element = &in_element[0].span.element;
        let before = &text[from..element.start];
        shown.push_str(if matches!(rest, Rest::Whole) || before.trim().is_empty() { before } else { "\n" });
        if in_element.iter().any(|stretch| stretch.shown.is_some()) {
            write_element(&mut shown, text, in_element);
        }
        from = element.end;
    }
    match rest {
        Rest::Whole => shown.push_str(&text[from..]),
        Rest::Shortened(rest) => shown.extend(["\n\n", rest.trim_start()]),
        Rest::Folded => {}
    }
    shown
}

/// Appends an element without the directives in it that were replaced.
fn write_element(shown: &mut String, text: &str, stretches: &[Stretch<'_>]) {
    let element = &stretches[0].span.element;
    let mut from = element.start;
    for Stretch { span, shown: own } in stretches {
        shown.push_str(&text[from..span.own.start]);
        shown.push_str(own.as_deref().unwrap_or_default());
        from = span.own.end;
    }
    shown.push_str(&text[from..element.end]);
}
