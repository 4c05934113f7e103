//! A summary's source, laid out for looking claims up.

use std::cell::OnceCell;

use memchr::memmem;
use rustc_hash::FxHashSet;
use throughline_core::{Origin, Original};

use super::{
    claims::{self, Claim},
    input::parts,
};

pub(super) struct Evidence<'a> {
    region: &'a [Original],
    /// All of the source, in lower case.
    text: String,
    numbers: FxHashSet<String>,
    /// The wording of each paragraph that the user or the host wrote.
    orders: Vec<String>,
    wording: OnceCell<String>,
    /// Whether a plain number holds although the source lacks it.
    pub trusts_numbers: bool,
}

impl<'a> Evidence<'a> {
    pub fn of(region: &'a [Original], focus: Option<&str>) -> Self {
        let mut text = String::new();
        let mut orders = Vec::new();
        let focus = focus.map(|focus| (focus.into(), Origin::User));
        for (part, origin) in region.iter().flat_map(|original| parts(&original.message)).chain(focus) {
            text.extend([&part, "\n"]);
            if matches!(origin, Origin::User | Origin::Injected) {
                orders.extend(part.split("\n\n").map(claims::wording));
            }
        }
        text.make_ascii_lowercase();
        let mut numbers = FxHashSet::default();
        for run in text.split(|letter: char| !letter.is_ascii_digit() && !".,".contains(letter)) {
            let forms = std::iter::once(run).chain(run.split(',')).chain(run.split(['.', ',']));
            numbers.extend(forms.filter(|form| !form.is_empty()).map(plain_number));
        }
        Self { region, text, numbers, orders, wording: OnceCell::new(), trusts_numbers: false }
    }

    /// Whether the source holds all that a line names, counts and quotes. A rule must come from the user or the host.
    pub fn bears_out(&self, line: &str, among_rules: bool) -> bool {
        let wording = claims::wording(line);
        let is_rule = among_rules || claims::is_rule(&wording);
        let quotations: Vec<_> = claims::quotations(line).flat_map(fragments).collect();
        let is_quoted = |words: &String| match is_rule {
            true => self.orders.concat().contains(words.trim_end()),
            false => self.wording.get_or_init(|| claims::wording(&self.text)).contains(words.trim_end()),
        };
        let quotes_a_rule =
            quotations.iter().any(|words| words.len() > 8 && claims::forbids(words) == claims::forbids(&wording));
        claims::claims(line).iter().all(|claim| self.holds(claim))
            && quotations.iter().all(is_quoted)
            && (!is_rule || quotes_a_rule || self.was_ordered(&wording))
    }

    fn holds(&self, claim: &Claim<'_>) -> bool {
        match *claim {
            Claim::Name(name) => {
                let name = name.to_ascii_lowercase();
                self.has_name(&name) || self.is_in_ordered_range(&name)
            }
            Claim::Word(word) => memmem::find(self.text.as_bytes(), word.to_ascii_lowercase().as_bytes()).is_some(),
            Claim::Number(number) => self.trusts_numbers || self.numbers.contains(&plain_number(number)),
            Claim::Citation(number) => {
                let is_here = |cited| self.region.binary_search_by_key(&cited, |original| original.reference).is_ok();
                number.parse().is_ok_and(is_here) || self.numbers.contains(&plain_number(number))
            }
        }
    }

    /// As a whole word, or as the start of a longer hash.
    fn has_name(&self, name: &str) -> bool {
        let text = self.text.as_bytes();
        let is_hash = name.bytes().all(|byte| byte.is_ascii_hexdigit());
        memmem::find_iter(text, name).any(|at| {
            let before = &text[..at];
            let after = text.get(at + name.len());
            let starts = !before.last().is_some_and(u8::is_ascii_alphanumeric) || matches!(before, [.., b'\\', _]);
            starts && (is_hash || !after.is_some_and(u8::is_ascii_alphanumeric))
        })
    }

    /// Whether the user or the host gave a range that holds it, as "B01 to B12" holds `B07`. In any language, at most one
    /// word stands between the ends.
    fn is_in_ordered_range(&self, name: &str) -> bool {
        let Some((letters, number)) = claims::numbered(name) else { return false };
        let in_series = |word: &str| claims::numbered(word).filter(|(own, _)| *own == letters).map(|(_, end)| end);
        self.orders.iter().any(|order| {
            let ends: Vec<Option<u64>> = order.split(' ').map(in_series).collect();
            ends.windows(3).any(|near| match *near {
                [Some(first), Some(last), _] | [Some(first), None, Some(last)] => (first..=last).contains(&number),
                _ => false,
            })
        })
    }

    /// Whether one paragraph of the user's or the host's is about the same things, and forbids if the rule does.
    fn was_ordered(&self, rule: &str) -> bool {
        let subjects = claims::subjects(rule);
        let forbids = claims::forbids(rule);
        let shared = |order: &str| subjects.iter().filter(|subject| order.contains(**subject)).count();
        self.orders.iter().any(|order| shared(order) * 2 > subjects.len() && (!forbids || claims::forbids(order)))
    }
}

/// The wording of each part of a quotation between its ellipses.
fn fragments(quotation: &str) -> impl Iterator<Item = String> {
    quotation.split('…').flat_map(|part| part.split("...")).map(claims::wording).filter(|words| !words.is_empty())
}

fn plain_number(number: &str) -> String {
    number.trim_matches(['.', ',']).trim_start_matches('0').replace(',', "")
}
