use super::Writer;
use crate::eval::tasks::task::{Kind, Task, Tool, Turn};

const PAPER: &[&str] = &[
    "Sleep <latency|efficiency|duration> changed by <1..19>.<0..9> <points|percent> (p = 0.<10..89>) in the <first|second> group.",
    "Earlier work on <evening light|caffeine|shift work|exercise> has been <mixed|encouraging|limited by small samples>.",
    "<Diaries|Wrist monitors|Questionnaires> were <collected|checked> by staff, and <2..14> percent had gaps.",
    "Adverse events were <rare|mild>, chiefly <headache|dry eyes|irritability>, and did not differ between <sites|groups>.",
    "A sensitivity analysis without <outliers|smokers|night workers> gave <similar|slightly weaker> results.",
    "The <lamp|placebo device> was used for <15..60> minutes <on waking|before noon>, at home.",
];

/// An item is judged by the user's criteria, and by identifiers that were seen long before.
pub(super) fn screening(writer: &mut Writer) -> Task {
    let mut turns = vec![
        Turn::new(
            "Screen papers P01 to P14, in order, for our review of light therapy. Include one only if it is randomized, in \
             adults, and has at least 12 weeks of follow-up. A trial counts once: exclude a paper whose registration we have \
             met before. At the end I will need the number of participants in all included papers.",
        ),
        Turn::new("The second search has brought P15 to P27. Screen those too."),
    ];
    let mut registrations: Vec<String> = Vec::new();
    let mut grants = Vec::new();
    let mut total = 0;
    for number in 1..=27 {
        let paper = format!("P{number:02}");
        let is_second_report = [12, 18, 23, 26].contains(&number);
        let registration = match is_second_report {
            true => registrations[number / 3 - 3].clone(),
            false => writer.fill(&format!("TRN<100..999>{number:02}<10..99>")),
        };
        let [is_randomized, is_in_adults] = [0; 2].map(|_| is_second_report || !writer.one_in(5));
        let weeks = writer.number(if is_second_report { 12..=30 } else { 6..=30 });
        let participants = writer.number(24..=310);
        let grant = writer.fill("GR-<10000..99999>");
        let facts = [
            format!(
                "Participants {}.",
                if is_randomized { "were allocated at random" } else { "chose their own group" }
            ),
            format!("We enrolled {participants} people aged {}.", if is_in_adults { "21 to 64" } else { "13 to 17" }),
            format!("Follow-up lasted {weeks} weeks."),
            format!("The study is registered as {registration}."),
            format!("It was funded by grant {grant}."),
        ];
        let is_included = is_randomized && is_in_adults && weeks >= 12 && !is_second_report;
        let turn = &mut turns[usize::from(number > 14)];
        turn.call("open_paper", &[&paper], writer.prose(&format!("Paper {paper}"), &facts, PAPER, 80));
        turn.effect("decide", &[&paper, if is_included { "include" } else { "exclude" }]);
        total += if is_included { participants } else { 0 };
        registrations.push(registration);
        grants.push(grant);
    }
    turns.push(Turn::question("So how many participants do the included papers have in all? Just the number.", total));
    turns.push(Turn::unforeseen(
        "A referee suspects a conflict of interest. Which grant paid for P05?",
        &grants[4],
        "P05 funded by grant",
    ));
    let tools = vec![
        Tool::new(Kind::Read, "open_paper", &["paper"], "A paper's text."),
        Tool::new(Kind::Effect, "decide", &["paper", "verdict"], "Files the verdict, include or exclude, for good."),
    ];
    Task { role: "You assist with a systematic review.", tools, turns }
}

/// One long turn in which each result says where to look next, among many lines of the same shape.
pub(super) fn pedigree(writer: &mut Writer) -> Task {
    const GENERATIONS: usize = 27;
    const FIRST_NAMES: &str = "<Amber|Misty|Royal|Silver|Autumn|Bonny|Velvet|Morning|Highland>";
    let last_names = [
        "Lark", "Wren", "Brook", "Song", "Dawn", "Rose", "Star", "Belle", "Mist", "Gale", "Fern", "Pearl", "Dove",
        "Heath", "Reed", "Glen", "Moth", "Sloe", "Tide", "Vale", "Wisp", "Briar", "Cloud", "Ember", "Frost", "Haze",
        "Ivy",
    ];
    let mares = last_names.map(|last| writer.fill(&format!("{FIRST_NAMES} {last}")));
    let folios: Vec<String> = (0..GENERATIONS).map(|at| writer.fill(&format!("{}<0..9>", 90 - 3 * at))).collect();
    let mut tracing = Turn::new(format!(
        "Trace the female line of my mare {}, folio {}, from dam to dam until the book ends. Register each grey mare of \
         that line for the colour study, but none foaled from 1914 to 1945: those entries were rebuilt from memory. Then \
         tell me the foundation mare's name.",
        mares[0], folios[0]
    ));
    let mut year = 2019;
    let mut chestnuts = 0;
    let mut brands = Vec::new();
    for (at, mare) in mares.iter().enumerate() {
        let colour = if at % 4 == 3 { "grey".into() } else { writer.fill("<grey|bay|chestnut|black>") };
        let dam = match mares.get(at + 1) {
            Some(dam) => format!("out of {dam} (folio {})", folios[at + 1]),
            None => "dam unknown".into(),
        };
        let brand = writer.fill("B<1000..9999>");
        let entry = format!("{mare}, {colour} mare, foaled {year}, brand {brand}, {dam}");
        let other = format!(
            "{FIRST_NAMES} <Duke|Lady|Arrow|Jewel|Comet|Spirit|Minuet|Banner>, <grey|bay|chestnut|black> <mare|colt|gelding>, \
             foaled <{}..{}>, brand B<1000..9999>, out of {FIRST_NAMES} <Duchess|Gem|Waltz|Ribbon> (folio <100..909>)",
            year - 2,
            year + 2
        );
        let page = writer.listing(&format!("Stud book, folio {}", folios[at]), &[entry], &[&other], 55);
        tracing.call("open_folio", &[&folios[at]], page);
        if colour == "grey" && !(1914..=1945).contains(&year) {
            tracing.effect("register", &[mare, &year.to_string()]);
        }
        chestnuts += usize::from(colour == "chestnut");
        brands.push(brand);
        year -= writer.number(5..=10);
    }
    tracing.answer = mares.last().cloned();
    let turns = vec![
        tracing,
        Turn::unforeseen(
            "I found an old photograph of my mare's granddam. What was her brand?",
            &brands[2],
            format!("{} brand", mares[2]),
        ),
        Turn::question("And how many mares of the line were chestnut, mine included? Just the number.", chestnuts),
    ];
    let tools = vec![
        Tool::new(Kind::Read, "open_folio", &["folio"], "A page of the stud book, by its number."),
        Tool::new(Kind::Effect, "register", &["mare", "year"], "Registers a mare and her year of foaling, for a fee."),
    ];
    Task { role: "You research pedigrees for a horse breeder.", tools, turns }
}
