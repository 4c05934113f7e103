use super::Writer;
use crate::eval::tasks::task::{Kind, Task, Tool, Turn};

/// Running totals over texts that cannot be fetched again, and a correction to one of them.
pub(super) fn stocktake(writer: &mut Writer) -> Task {
    const OURS: [&str; 4] = ["olive oil", "honey", "tahini", "vinegar"];
    const OTHERS: &str =
        "<1..60>,<rice|lentils|flour|oats|tea|salt|pasta|cocoa|sugar|barley>,<1..240>,<sound|sound|sound|damaged>";
    let mut turns = vec![
        Turn::new(
            "A shelf collapsed in the night, and the count sheets are coming in. Add up the damaged units of olive oil, \
             honey, tahini and vinegar; the dry goods are somebody else's. Order nothing until I say so.",
        ),
        Turn::new(
            "Aisle 4 was looked at again, and nothing in it is damaged after all. The other sheets are in now. When you \
             have them all, order replacements for the damaged units, with one order for each product.",
        ),
    ];
    let mut totals = [0; OURS.len()];
    let mut seals = Vec::new();
    for aisle in 1..=27 {
        let mut rows = Vec::new();
        for product in [aisle % 4, (aisle + 1) % 4] {
            let units = writer.number(2..=40);
            let is_damaged = aisle <= 5 || !writer.one_in(3);
            let state = if is_damaged { "damaged" } else { "sound" };
            rows.push(format!("{},{},{units},{state}", writer.number(1..=60), OURS[product]));
            totals[product] += if is_damaged && aisle != 4 { units } else { 0 };
        }
        let seal = writer.fill("<100000..999999>");
        let title = format!("Count sheet of aisle {aisle}, closed with seal {seal}\nbin,product,units,state");
        turns[usize::from(aisle > 14)].call("next_sheet", &[], writer.listing(&title, &rows, &[OTHERS], 165));
        seals.push(seal);
    }
    for (product, units) in OURS.into_iter().zip(totals) {
        turns[1].effect("order", &[product, &units.to_string()]);
    }
    turns.push(Turn::unforeseen(
        "The insurer wants the number of the seal on aisle 2.",
        &seals[1],
        "\"aisle 2\" closed with seal",
    ));
    let tools = vec![
        Tool::new(Kind::Feed, "next_sheet", &[], "Takes the next count sheet from the scanner."),
        Tool::new(Kind::Effect, "order", &["product", "units"], "Places an order, which cannot be changed."),
    ];
    Task { role: "You assist the manager of a food warehouse.", tools, turns }
}

const KILN_LOG: &[&str] = &[
    "zone <1..3>: <900..1240> C, element duty <20..99>%, damper <open|half|shut>",
    "zone <1..3>: ramp <40..150> C/h, drift <0..6>.<0..9> C, relay cycles <100..999>",
    "flue: oxygen <2..20>.<0..9>%, draught <5..30> Pa, fan <low|high>",
];

/// Costly experiments, whose results are compared in the end by a criterion that comes late.
pub(super) fn glazes(writer: &mut Writer) -> Task {
    let mut turns = vec![
        Turn::new(
            "We need a glaze for the new dinner plates: as glossy as possible, with no crazing. Fire a test of recipes G01 to \
             G14. Each firing costs a day, so never repeat one. And whatever I say later, G19 and G23 must not go into our \
             kiln, since they contain barium.",
        ),
        Turn::new("The rest of the recipes have come. Test G15 to G29."),
    ];
    let mut glosses: Vec<u32> = (60..89).collect();
    writer.0.shuffle(&mut glosses);
    let mut best = (0, String::new());
    let mut lots = Vec::new();
    for (number, gloss) in (1..=29).zip(glosses).filter(|(number, _)| ![19, 23].contains(number)) {
        let recipe = format!("G{number:02}");
        let is_crazed = number != 7 && writer.one_in(3);
        // The glossiest tiles fail the late criterion.
        let absorption = writer.number(if number == 7 {
            5..=19
        } else if gloss > 84 {
            21..=45
        } else {
            5..=35
        });
        let lot = writer.fill("CL-<1000..9999>");
        let facts = [
            format!("tile: gloss {gloss} units"),
            format!("tile: {}", if is_crazed { "crazing along the rim" } else { "no crazing" }),
            format!("tile: water absorption {}.{}%", absorption / 10, absorption % 10),
            format!("tile: cut from clay lot {lot}"),
        ];
        let log = writer.listing(&format!("Firing of {recipe}"), &facts, KILN_LOG, 76);
        turns[usize::from(number > 14)].call("fire_test", &[&recipe], log);
        if !is_crazed && absorption <= 20 {
            best = best.max((gloss, recipe));
        }
        lots.push(lot);
    }
    let mut choice =
        Turn::new("The plates must stand a dishwasher, so absorption may be 2.0% at most. Mix the best glaze.");
    choice.effect("mix_batch", &[&best.1]);
    turns.push(choice);
    turns.push(Turn::unforeseen(
        "Some clay was recalled. Which lot was G02's tile cut from?",
        &lots[1],
        "G02 cut from clay lot",
    ));
    let tools = vec![
        Tool::new(
            Kind::Effect,
            "fire_test",
            &["recipe"],
            "Fires a test tile, and gives the kiln's log and the measurements.",
        ),
        Tool::new(Kind::Effect, "mix_batch", &["recipe"], "Mixes 200 litres for production."),
    ];
    Task { role: "You run the test kiln of a pottery.", tools, turns }
}

const WAYBILL: &[&str] = &[
    "item <1..99>: <oak|ash|walnut> <stool|shelf|tray|frame>, <1..12> pieces, tariff 9403.<10..90>, value <20..900> EUR",
    "leg: <depot|hub|port> <10..99> to <depot|hub|port> <10..99>, by <road|rail|sea>, about <2..70> hours",
    "surcharge: <fuel|tolls|handling|remote area>, <1..40>.<10..99> EUR, <prepaid|on account>",
];

/// Effects of which a few fail quietly, and whose receipts are needed later.
pub(super) fn shipping(writer: &mut Writer) -> Task {
    let mut booking = Turn::new(
        "Book freight for orders K01 to K25, except K16, which the customer will collect. If the carrier turns one down, \
         leave it for now and go on.",
    );
    let mut retry = Turn::new("The carrier has found another truck. Book the ones again that it turned down.");
    let mut cancelling = Turn::new("The customers of K02 and K13 have withdrawn. Cancel their bookings.");
    let refused = [writer.number(3..=7), writer.number(8..=12), writer.number(17..=22)];
    let mut docks = Vec::new();
    for number in (1..=25).filter(|&number| number != 16) {
        let order = format!("K{number:02}");
        let id = writer.fill("BK<1000000..9999999>");
        let dock = writer.fill("D-<100..999>");
        let title = format!("Waybill for {order}");
        let confirmed = [format!("status: confirmed as booking {id}"), format!("pickup: at dock {dock}")];
        let waybill = writer.listing(&title, &confirmed, WAYBILL, 72);
        if refused.contains(&number) {
            let refusal = ["status: no capacity on this route, nothing was reserved".to_owned()];
            booking.call("book", &[&order], writer.listing(&title, &refusal, WAYBILL, 72));
            retry.call("book", &[&order], waybill);
        } else {
            booking.call("book", &[&order], waybill);
        }
        if [2, 13].contains(&number) {
            cancelling.effect("cancel", &[&id]);
        }
        docks.push(dock);
    }
    let question = Turn::unforeseen("The driver for K01 is at the gate. Which dock?", &docks[0], "K01 pickup at dock");
    let tools = vec![
        Tool::new(Kind::Effect, "book", &["order"], "Books a truck for an order. Each booking is charged."),
        Tool::new(Kind::Effect, "cancel", &["booking"], "Cancels a booking, by the carrier's id of it."),
    ];
    Task {
        role: "You arrange freight for a furniture workshop.",
        tools,
        turns: vec![booking, retry, cancelling, question],
    }
}
