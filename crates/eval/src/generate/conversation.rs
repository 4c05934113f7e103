//! A person who plans one event after another with an assistant.

use super::{Script, pair};

const CITIES: &[&str] = &[
    "Lisbon", "Kraków", "Kyoto", "Oaxaca", "Tallinn", "Nairobi", "Bergen", "Izmir", "Québec", "Hobart", "Ghent",
    "Cusco", "Busan", "Tunis", "Graz", "Porto", "Hanoi", "Leeds", "Turin", "Quito", "Riga", "Perth", "Accra",
];
/// An event, and what else it may be called.
const EVENTS: &[(&str, &str)] = &[
    ("workshop", "training day"),
    ("reunion", "family gathering"),
    ("concert", "musical evening"),
    ("retreat", "team getaway"),
    ("exhibition", "art show"),
    ("banquet", "formal dinner"),
    ("tournament", "sports contest"),
];
const ADJECTIVES: &[&str] = &["Old", "Blue", "Upper", "Little", "Grand", "Quiet", "Golden", "Northern"];
const PLACES: &[&str] = &["Mill", "Granary", "Boathouse", "Orangery", "Foundry", "Cloister", "Pavilion", "Library"];
const MATTERS: &[&str] = &[
    "the seating", "the catering", "the lighting", "the invitations", "the transport", "the signage", "the insurance",
    "the running order", "the sound system", "the cloakroom", "the photography", "the clean-up",
];
const ADVICE: &[&str] = &[
    "is worth settling early, because it limits",
    "usually takes longer than people expect, and so does",
    "can wait until you have a firm answer on",
    "should be agreed in writing, together with",
    "is often cheaper when one supplier also handles",
    "matters less to most guests than",
];
const REASONS: &[&str] = &[
    "Late changes tend to cost more than the thing itself.",
    "A short call usually clears this up faster than a chain of messages.",
    "If the weather turns, you will be glad of the slack.",
    "Ask for two quotes, and compare what each of them leaves out.",
    "People forgive a plain room sooner than a long wait.",
];
const GREETINGS: &[&str] = &["Thanks!", "Danke, das hilft mir sehr.", "Merci, c'est plus clair.", "助かりました。"];

pub(super) fn episode(script: &mut Script, number: usize) {
    let (city, (event, alias)) = pair(CITIES, EVENTS, number);
    let topic = format!("{city} {event}");
    let other_words = format!("{alias} in {city}");
    let guests = format!("{} guests", script.random.u32(12..400));
    script.user(&format!(
        "Next is the {topic}. We expect {guests}, and I have no idea where to hold it. What would you do?"
    ));
    let asked = [
        format!("How many guests are expected at the {topic}?"),
        format!("How big is the crowd at the {other_words}?"),
    ];
    script.fact("user", guests, &topic, asked);

    let venue = format!("{} {}", script.pick(ADJECTIVES), script.pick(PLACES));
    reply(script, &format!("For the {topic} I would choose the {venue}, since it is easy to reach."));
    let asked =
        [format!("Which venue was chosen for the {topic}?"), format!("Where should the {other_words} take place?")];
    script.fact("assistant", &venue, &topic, asked);

    let greeting = script.pick(GREETINGS);
    let matter = script.pick(MATTERS);
    let booking = format!("R{}", script.random.u32(10_000..100_000));
    script
        .user(&format!("{greeting} I booked it, and the reference for the {topic} is {booking}. What about {matter}?"));
    let asked =
        [format!("What is the booking reference for the {topic}?"), format!("Which code confirms the {other_words}?")];
    script.fact("user", booking, &topic, asked);

    let cost = format!("{} euros", script.random.u32(30..900) * 10);
    reply(script, &format!("All in all, set aside {cost} for the {topic}, with {matter} included."));
    let asked =
        [format!("How much should be set aside for the {topic}?"), format!("What will the {other_words} cost?")];
    script.fact("assistant", cost, &topic, asked);
}

/// General advice, with the one sentence that matters somewhere in it.
fn reply(script: &mut Script, point: &str) {
    let paragraph = |script: &mut Script, _| {
        let sentences = script.lines(2..5, |script, _| {
            let first = script.pick(MATTERS);
            let advice = script.pick(ADVICE);
            let second = script.pick(MATTERS);
            format!("In my view {first} {advice} {second}. {}", script.pick(REASONS))
        });
        sentences.replace('\n', " ") + "\n"
    };
    let before = script.lines(1..5, paragraph);
    let after = script.lines(1..5, paragraph);
    script.assistant(&format!("{before}\n{point}\n\n{after}"));
}
