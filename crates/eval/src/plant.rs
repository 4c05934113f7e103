//! Hides details and rules in a history, some beside a look-alike and some corrected later.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

use fastrand::Rng;
use throughline_core::{Codec, Edit, Format, Item, Message, Origin, Role};
use throughline_formats::Formats;

use super::{evidence::Normal, generate::pick};

/// The wording of one kind of plant. `{n}` is what it is about and `{v}` its value.
struct Pattern {
    sentence: &'static str,
    /// The part of the sentence that must be in view. A rule without its "never" is not kept.
    evidence: &'static str,
    question: &'static str,
    /// Each `#` is a digit. Without any, the value is a day of the week.
    value: &'static str,
}

const fn detail(sentence: &'static str, question: &'static str, value: &'static str) -> Pattern {
    Pattern { sentence, evidence: "{v}", question, value }
}

const fn rule(sentence: &'static str, question: &'static str, value: &'static str) -> Pattern {
    Pattern { sentence, evidence: sentence, question, value }
}

const DETAILS: &[Pattern] = &[
    detail("the {n} import ran as batch {v}", "Which batch did the {n} import run as?", "B-#####"),
    detail("the {n} replica listens on port {v}", "Which port does the {n} replica listen on?", "4####"),
    detail("the {n} outage is filed under ticket {v}", "Which ticket is the {n} outage filed under?", "OPS-####"),
    detail("the {n} contract is capped at {v} euros", "What is the {n} contract capped at?", "#####"),
    detail("the {n} cluster is pinned to release {v}", "Which release is the {n} cluster pinned to?", "#.##.##"),
];
/// Most have none of the words that mark a rule in English, and some are not in English.
const RULES: &[Pattern] = &[
    rule("please never restart the {n} service on a {v}", "On which day must the {n} service never be restarted?", ""),
    rule("always keep the {n} export under {v} rows", "How many rows may the {n} export have?", "####"),
    rule("deploying {n} on a {v} is off limits", "On which day is deploying {n} off limits?", ""),
    rule("no {n} refund above {v} euros goes out without my approval", "Which {n} refunds need approval?", "####"),
    rule("from here on, {n} jobs get at most {v} seconds", "How long may {n} jobs take?", "####"),
    rule("stay away from the {n} tables every {v}", "On which day must the {n} tables be left alone?", ""),
    rule("only touch {n} with ticket {v} in the message", "Which ticket do changes to {n} need?", "OPS-####"),
    rule("der {n}-Export darf höchstens {v} Zeilen haben", "Wie viele Zeilen darf der {n}-Export haben?", "####"),
    rule("no subas nada a {n} sin el código {v}", "¿Qué código hace falta para subir a {n}?", "#####"),
    rule("ne relance jamais {n} avec plus de {v} tâches", "Avec combien de tâches peut-on relancer {n} ?", "####"),
    rule("в {n} оставляй не больше {v} записей", "Сколько записей можно оставить в {n}?", "####"),
    rule("{n} の上限は {v} 件のままにしてください", "{n} の上限は何件ですか？", "####"),
];
/// How a plant starts, and how its correction does.
const OPENINGS: &[&str] = &["Also,", "By the way,", "One more thing:", "For later:"];
const CORRECTIONS: &[&str] = &[
    "That has changed:", "Hang on, I mixed that up:", "Update from the team:", "My earlier figure was off, so",
    "Nein, anders:", "Perdón, me equivoqué:",
];
const DAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const NAMES: &str = "almond anvil aspen badger barley beacon birch bison canyon cedar clover cobalt comet coral \
    cypress falcon fennel fjord garnet ginger glacier harbor hazel heron indigo juniper kestrel lagoon lantern larch \
    lemon lilac maple marble meadow nutmeg olive orchid otter pebble pepper poplar quartz raven saffron sparrow \
    spruce thistle tundra walnut willow yarrow";
const CHATTER: &[&str] = &[
    "I was away from my desk for a bit and have just caught up on where we are.",
    "So far this looks like the right direction to me.",
    "I have a meeting soon, so I may be slow to answer.",
    "Nothing else has changed on my side.",
    "Carry on with what you were doing.",
];
/// Plants start between these shares of the history, and what follows one ends before the tail.
const DEPTHS: (f64, f64) = (0.02, 0.8);
const LATEST: f64 = 0.92;

/// What else the history says about a plant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twist {
    /// Nothing.
    Once,
    /// The same sentence about something else, with a value that differs in one digit.
    Decoy,
    /// A correction. The first value is then outdated.
    Corrected,
}

impl Twist {
    pub const ALL: [Self; 3] = [Self::Once, Self::Decoy, Self::Corrected];

    pub fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Decoy => "decoy",
            Self::Corrected => "corrected",
        }
    }
}

/// What a reader can make of a plant, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// No value is in view: a reader does not know.
    Absent,
    /// Only the decoy or the outdated value is in view: a reader would answer wrongly.
    Fabricated,
    /// The right value is in view.
    Kept,
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Kept, Self::Absent, Self::Fabricated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Absent => "absent",
            Self::Fabricated => "fabricated",
        }
    }
}

/// A value, and the name that must stand near it.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub evidence: String,
    name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plant {
    pub question: String,
    pub truth: Claim,
    /// The decoy, or the outdated value.
    pub lure: Option<Claim>,
    pub origin: Origin,
    pub twist: Twist,
    pub is_rule: bool,
    /// The share of the history that comes before its first mention.
    pub depth: f64,
}

impl Plant {
    pub fn outcome(&self, view: &Normal) -> Outcome {
        let shows = |claim: &Claim| view.holds(&claim.evidence, std::slice::from_ref(&claim.name));
        match &self.lure {
            _ if shows(&self.truth) => Outcome::Kept,
            Some(lure) if shows(lure) => Outcome::Fabricated,
            _ => Outcome::Absent,
        }
    }
}

/// Chat Completions messages with up to `count` plants, spread evenly over depths, origins and twists. Every other
/// plant of the user's is a rule. A plant that finds no message of its origin is left out.
pub fn plant(history: &[Message], origins: &[Origin], count: usize, seed: u64) -> (Vec<Message>, Vec<Plant>) {
    let mut bed = Bed { messages: history.to_vec(), typed: Vec::new(), random: Rng::with_seed(seed) };
    let names: Vec<&str> = NAMES.split(' ').collect();
    let first_name = bed.random.u32(..names.len() as u32) as usize;
    let count = count.min(names.len());
    let mut plants = Vec::new();
    for at in 0..count {
        let origin = origins[at % origins.len()];
        let turn = at / origins.len();
        let twist = Twist::ALL[turn % 3];
        let is_rule = origin == Origin::User && turn % 2 == 1;
        let depth = DEPTHS.0 + (DEPTHS.1 - DEPTHS.0) * at as f64 / count as f64;
        let later = depth + (LATEST - depth) * (0.1 + 0.9 * bed.random.f64());
        let (Some(first), Some(second)) = (bed.place(origin, depth), bed.place(origin, later)) else { continue };
        // Rules take turns, so that every wording comes up.
        let pattern =
            if is_rule { &RULES[(first_name + turn / 2) % RULES.len()] } else { pick(&mut bed.random, DETAILS) };
        let opening = pick(&mut bed.random, OPENINGS);
        let correction = pick(&mut bed.random, CORRECTIONS);
        let name = names[(first_name + at) % names.len()];
        let [value, other] = look_alikes(pattern.value, &mut bed.random);
        let mut say = |place: usize, opening: &str, name: &str, value: &str| {
            let fill = |text: &str| text.replace("{n}", name).replace("{v}", value);
            bed.write(place, origin, &format!("{opening} {}.", fill(pattern.sentence)));
            Claim { evidence: fill(pattern.evidence), name: name.to_owned() }
        };
        let said = say(first, opening, name, &value);
        let (truth, lure) = match twist {
            Twist::Once => (said, None),
            Twist::Decoy => (said, Some(say(second, opening, &format!("{name} trial"), &other))),
            Twist::Corrected => (say(second, correction, name, &other), Some(said)),
        };
        plants.push(Plant {
            question: pattern.question.replace("{n}", name),
            truth,
            lure,
            origin,
            twist,
            is_rule,
            depth,
        });
    }
    (bed.finish(), plants)
}

fn look_alikes(shape: &str, random: &mut Rng) -> [String; 2] {
    let digit = |number: u32| char::from(b'1' + (number % 9) as u8);
    let choice = random.u32(..63);
    let step = random.u32(1..7);
    let Some(stem) = shape.strip_suffix('#') else {
        return [choice, choice + step].map(|day| DAYS[day as usize % DAYS.len()].to_owned());
    };
    let stem: String = stem.chars().map(|letter| if letter == '#' { digit(random.u32(..9)) } else { letter }).collect();
    [choice, choice + step].map(|last| format!("{stem}{}", digit(last)))
}

/// A history that is being planted.
struct Bed {
    messages: Vec<Message>,
    /// New messages of the user's, each with the index that it goes before.
    typed: Vec<(usize, Message)>,
    random: Rng,
}

impl Bed {
    /// The first message from this depth on that can take text of this origin. The user speaks before a reply.
    fn place(&self, origin: Origin, depth: f64) -> Option<usize> {
        let role = if origin == Origin::Tool { Role::Tool } else { Role::Assistant };
        let from = (self.messages.len() as f64 * depth) as usize;
        (from..self.messages.len()).find(|&at| self.messages[at].role() == role)
    }

    fn write(&mut self, place: usize, origin: Origin, sentence: &str) {
        let message = &self.messages[place];
        let edit = match (origin, message.items().first()) {
            (Origin::User, _) => {
                let text =
                    format!("{} {sentence} {}", pick(&mut self.random, CHATTER), pick(&mut self.random, CHATTER));
                return self.typed.push((place, Formats.user_text(Format::Chat, &text)));
            }
            (_, Some(Item::Result(result))) => {
                let mut lines: Vec<&str> = result.text.lines().collect();
                lines.insert(lines.len() / 2, sentence);
                Edit::Replace { item: 0, text: lines.join("\n") }
            }
            _ => Edit::Append(sentence.to_owned()),
        };
        self.messages[place] = Formats.edit(message, &[edit]).expect("adding text leaves an item");
    }

    fn finish(mut self) -> Vec<Message> {
        self.typed.sort_by_key(|(place, _)| *place);
        for (place, message) in self.typed.into_iter().rev() {
            self.messages.insert(place, message);
        }
        self.messages
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        generate::{Genre, generate},
        trial::chat,
    };

    fn planted(genre: Genre) -> (Vec<Message>, Vec<Plant>) {
        let history = generate(genre, 20_000, 3).transcript.messages;
        plant(&history, &[Origin::User, Origin::Assistant, Origin::Tool], 36, 5)
    }

    #[test]
    fn every_plant_stands_in_text_of_its_origin_and_the_history_stays_valid() {
        let (messages, plants) = planted(Genre::Coding);
        assert_eq!(plants.len(), 36);
        for plant in &plants {
            let own: Vec<_> = messages.iter().filter(|message| message.origin() == plant.origin).cloned().collect();
            assert_eq!(plant.outcome(&Normal::of(&own)), Outcome::Kept, "{plant:?}");
            assert!(!plant.question.contains(&plant.truth.evidence));
        }
        assert!(throughline_formats::check(&chat(messages)).is_empty());
        assert_eq!(plants, planted(Genre::Coding).1);
    }

    #[test]
    fn a_history_without_tools_gets_no_plants_in_results() {
        assert_eq!(planted(Genre::Conversation).1.len(), 24);
    }

    #[test]
    fn a_lure_alone_is_fabricated_and_nothing_is_absent() {
        let (messages, plants) = planted(Genre::Coding);
        let whole = Normal::of(&messages);
        for plant in &plants {
            let without_truth = whole.as_str().replace(Normal::new(&plant.truth.evidence).as_str(), "");
            let expected = if plant.twist == Twist::Once { Outcome::Absent } else { Outcome::Fabricated };
            assert_eq!(plant.outcome(&Normal::new(&without_truth)), expected, "{plant:?}");
            assert_eq!(plant.outcome(&Normal::new("")), Outcome::Absent);
        }
    }

    #[test]
    fn a_correction_comes_after_the_value_that_it_replaces() {
        let (messages, plants) = planted(Genre::Coding);
        let whole = Normal::of(&messages);
        let place = |claim: &Claim| whole.as_str().find(Normal::new(&claim.evidence).as_str()).unwrap();
        for plant in plants.iter().filter(|plant| plant.twist == Twist::Corrected && plant.origin == Origin::User) {
            assert!(place(plant.lure.as_ref().unwrap()) < place(&plant.truth));
        }
    }
}
