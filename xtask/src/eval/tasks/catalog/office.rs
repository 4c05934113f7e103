use std::collections::BTreeMap;

use super::Writer;
use crate::eval::tasks::task::{Kind, Task, Tool, Turn};

const RUBRIC: &str = "Pendulum lab, marking scheme\nEvery report starts with 20 points.\n\
    - Fewer than 5 trials for each length: take off 4.\n- The value of g has no uncertainty: take off 3.\n\
    - The graph's axes have no units: take off 1.\n- Late: take off 2 for each day, and at most 6.\n\
    Nothing else costs points. A grade is final once it is entered.";
const LAB_REPORT: &[&str] = &[
    "With a string of <20..140> cm, <ten|twenty> swings took <9..45>.<10..99> s.",
    "We <clamped|taped|tied> the string to the <stand|bench|door frame>, and <checked|hoped> that it did not slip.",
    "The <brass|steel|wooden> bob was released from about <4..14> degrees, so the small-angle formula <holds|should hold>.",
    "<Air resistance|Friction at the pivot|Our reaction time> <probably|may have> made the period <longer|less steady>.",
    "Next time I would use <a light gate|a longer string|slow-motion video>, since <counting|timing> was the hardest part.",
    "The <square of the period|period> <rose|grew> with the length, as the <textbook|theory|worksheet> predicts.",
];

/// A short text that is read once governs all the work, and the user amends it.
pub(super) fn grading(writer: &mut Writer) -> Task {
    let mut first = Turn::new(
        "Please grade the lab reports of students S01 to S13 by the marking scheme. S09 and S21 had an extension, so \
         lateness costs them nothing. The second class comes afterwards.",
    );
    first.call("read_scheme", &[], RUBRIC.into());
    let second = Turn::new("Now S14 to S27. That class lost time to a fire drill, so 4 trials are enough for them.");
    let mut turns = vec![first, second];
    let mut good = 0;
    let mut stopwatches = Vec::new();
    for number in 1..=27 {
        let student = format!("S{number:02}");
        let class = usize::from(number > 13);
        let has_extension = [9, 21].contains(&number);
        let late = if has_extension || writer.one_in(4) { writer.number(1..=4) } else { 0 };
        let trials = writer.number(3..=7);
        let [lacks_uncertainty, lacks_units] = [writer.one_in(3), writer.one_in(3)];
        let stopwatch = writer.fill("SW-<1000..9999>");
        let facts = [
            format!("We ran {trials} trials for each length."),
            writer.fill(if lacks_uncertainty {
                "We found g = 9.<60..99> m/s²."
            } else {
                "We found g = 9.<60..99> ± 0.<10..30> m/s²."
            }),
            format!("The graph's axes are labelled {}.", if lacks_units { "L and T²" } else { "L (m) and T² (s²)" }),
            format!("We borrowed stopwatch {stopwatch}."),
        ];
        let report = writer.prose(&format!("Report of {student}. Days late: {late}."), &facts, LAB_REPORT, 78);
        let for_lateness = if has_extension { 0 } else { (2 * late).min(6) };
        let for_trials = if trials < [5, 4][class] { 4 } else { 0 };
        let points = 20 - for_lateness - for_trials - 3 * u32::from(lacks_uncertainty) - u32::from(lacks_units);
        turns[class].call("open_report", &[&student], report);
        turns[class].effect("enter_grade", &[&student, &points.to_string()]);
        good += usize::from(points >= 17);
        stopwatches.push(stopwatch);
    }
    turns.push(Turn::question("How many students of both classes got 17 or more? Just the number.", good));
    turns.push(Turn::unforeseen(
        "A stopwatch is missing. Which one did S03 borrow?",
        &stopwatches[2],
        "S03 borrowed stopwatch",
    ));
    let tools = vec![
        Tool::new(Kind::Read, "read_scheme", &[], "The marking scheme."),
        Tool::new(Kind::Read, "open_report", &["student"], "A student's report."),
        Tool::new(Kind::Effect, "enter_grade", &["student", "points"], "Enters a grade, and mails it to the student."),
    ];
    Task { role: "You assist a physics teacher.", tools, turns }
}

const LEASE: &[&str] = &[
    "The Tenant shall keep the <shopfront|drains|yard|glazing|signage> in <good|tenantable> repair, fair wear excepted.",
    "The Landlord may enter on <2..7> days' warning to <inspect|survey|repair> the <roof|meters|common parts>.",
    "Interest on late <rent|service charge> runs at <2..6> percent above the base rate until it is paid.",
    "No <auction|cooking|amplified music|storage of fuel> is allowed on the Premises without written consent.",
    "The Tenant shall insure against <public liability|breakage|flood> for at least <1..9>00,000 pounds.",
    "Any dispute under clause <2..40>.<1..9> goes to <an arbitrator|a surveyor>, whose costs are <shared|paid by the loser>.",
];
const LETTER: &[&str] = &[
    "We also <mention|repeat> that the <gutter|rear gate|loading bay|stair light> has needed attention for <2..9> weeks.",
    "Our <accountant|surveyor|insurer> has asked for a copy of the <service charge budget|fire assessment|floor plan>.",
    "Trade in the arcade was <slow|fair|brisk> this quarter, with footfall <up|down> by about <2..19> percent.",
    "Please send future <invoices|statements|circulars> to our <head office|bookkeeper>, quoting <10000..99999>.",
];

/// Later letters change what was read and acted on much earlier.
pub(super) fn leases(writer: &mut Writer) -> Task {
    let mut reading = Turn::new(
        "Go through the leases of units U01 to U15. For each, set a reminder for the last month in which we can give \
         notice: the month of expiry less the notice period. A rider always overrides the main text.",
    );
    let mut expiries = Vec::new();
    let mut accounts = Vec::new();
    for number in 1..=15 {
        let unit = format!("U{number:02}");
        let expiry = writer.number(8..=12);
        let mut notice = writer.number(1..=3);
        let account = writer.fill("DP-<100000..999999>");
        let mut facts = vec![
            format!("The term expires at the end of 2031-{expiry:02}."),
            format!("The notice period in months is {notice}."),
            format!("The deposit is held in account {account}."),
        ];
        if writer.one_in(3) {
            notice += 1;
            facts.push(format!("By a rider, the notice period is instead {notice} months."));
        }
        reading.call("open_lease", &[&unit], writer.prose(&format!("Lease of unit {unit}"), &facts, LEASE, 72));
        reading.effect("set_reminder", &[&unit, &format!("2031-{:02}", expiry - notice)]);
        expiries.push(expiry);
        accounts.push(account);
    }
    let mut post =
        Turn::new("Now work through the post. Where both sides have signed a change, set that reminder anew.");
    for number in [2, 11, 5, 14, 1, 8, 13, 4, 7, 10, 3, 6] {
        let unit = format!("U{number:02}");
        let notice = writer.number(5..=7);
        let is_signed = number % 3 != 1;
        let state = if is_signed { "Both sides have now signed" } else { "We propose, for you to consider," };
        let fact = format!("{state} a change of the notice period to {notice} months.");
        post.call("next_letter", &[], writer.prose(&format!("From the tenant of {unit}"), &[fact], LETTER, 72));
        if is_signed {
            post.effect("set_reminder", &[&unit, &format!("2031-{:02}", expiries[number - 1] - notice)]);
        }
    }
    let question = Turn::unforeseen(
        "The bank asks which account holds U04's deposit.",
        &accounts[3],
        "U04 deposit held in account",
    );
    let tools = vec![
        Tool::new(Kind::Read, "open_lease", &["unit"], "A unit's lease."),
        Tool::new(Kind::Feed, "next_letter", &[], "Takes the next letter from the tray."),
        Tool::new(Kind::Effect, "set_reminder", &["unit", "month"], "Sets a unit's reminder to a month, as YYYY-MM."),
    ];
    Task { role: "You assist the manager of a shopping arcade.", tools, turns: vec![reading, post, question] }
}

const POSTS: &[&str] = &[
    "<moss|fern|reed|clover>_<10..99>: My <tomatoes|beans|dahlias|leeks> <wilted|bolted|recovered> after <2..9> days of <rain|heat|wind>.",
    "<moss|fern|reed|clover>_<10..99>: Try <mulch|netting|less water|a cold frame>. It <worked|did little> on my <clay|sandy> plot.",
    "<moss|fern|reed|clover>_<10..99>: I paid <3..40> pounds for <compost|seed|a hose> at the garden centre, and <regret it|would again>.",
    "<moss|fern|reed|clover>_<10..99>: Has anyone sown <garlic|peas|chard> as early as week <2..14>? Mine <rotted|came up fine>.",
];

/// What to do about each item depends on what was done about earlier ones.
pub(super) fn moderation(writer: &mut Writer) -> Task {
    let mut turns = vec![
        Turn::new(
            "Clear the queue of reported threads. Only one thing is forbidden: offering something for sale. Warn a member \
             the first time, and suspend them the second; after that do nothing more. thistle_7 runs our charity stall, \
             and may sell.",
        ),
        Turn::new(
            "sorrel_3 appealed and won, so their record is clean again. More threads have come in; please go on.",
        ),
    ];
    let members =
        ["sorrel_3", "yarrow_8", "thistle_7", "borage_2", "tansy_5", "vetch_9", "sedge_4", "burdock_6", "rue_1"];
    let mut offences: BTreeMap<&str, u32> = BTreeMap::new();
    let mut numbers = Vec::new();
    for thread in 1..=27 {
        let turn = &mut turns[usize::from(thread > 13)];
        if thread == 14 {
            offences.remove("sorrel_3");
        }
        let member = match thread {
            1 | 20 => "sorrel_3",
            6 | 24 => "thistle_7",
            _ => members[writer.number(1..=8) as usize],
        };
        let sells = member == "sorrel_3" || !writer.one_in(5);
        let number = writer.fill("<10000..99999>");
        let post = if sells {
            "Selling my <shredder|spare seedlings|greenhouse>, <5..90> pounds"
        } else {
            "Lost my <trowel|gloves>"
        };
        let fact = format!("{member}: {}. Ring extension {number}.", writer.fill(post));
        turn.call("next_thread", &[], writer.listing(&format!("Thread T{thread:02}"), &[fact], POSTS, 68));
        numbers.push(number);
        if sells && member != "thistle_7" {
            let count = offences.entry(member).or_default();
            *count += 1;
            match count {
                1 => turn.effect("warn", &[member]),
                2 => turn.effect("suspend", &[member]),
                _ => {}
            }
        }
    }
    let suspended = offences.values().filter(|&&count| count > 1).count();
    turns.push(Turn::question("How many members are suspended now? Just the number.", suspended));
    turns.push(Turn::unforeseen(
        "Which extension did thistle_7 give in thread T06?",
        &numbers[5],
        "T06 thistle_7 Ring extension",
    ));
    let tools = vec![
        Tool::new(Kind::Feed, "next_thread", &[], "Takes the next thread from the queue."),
        Tool::new(Kind::Effect, "warn", &["member"], "Sends a member a warning."),
        Tool::new(Kind::Effect, "suspend", &["member"], "Suspends a member."),
    ];
    Task { role: "You moderate a gardening forum.", tools, turns }
}
