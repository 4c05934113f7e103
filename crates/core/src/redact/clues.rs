//! Finding the few places where a secret can start, so that the rest of a text is passed over.

use std::sync::LazyLock;

use super::tokens::PREFIXES;

/// What else starts a secret or announces one.
const OTHER_STARTS: [&str; 8] = [":", "=", "-", "<", "Bearer ", "eyJ", "AKIA", "ASIA"];
/// So many bytes of a start are compared. No secret is shorter, with what announces it.
const CLUE_BYTES: usize = 3;

/// One bit for each start.
type Starts = u64;
const _: () = assert!(PREFIXES.len() + OTHER_STARTS.len() <= Starts::BITS as usize);

/// For each place in a clue and each byte, the starts that allow that byte there.
static ALLOWING: LazyLock<[[Starts; 256]; CLUE_BYTES]> = LazyLock::new(|| {
    let mut allowing = [[0; 256]; CLUE_BYTES];
    let starts = PREFIXES.iter().map(|&(prefix, _)| prefix).chain(OTHER_STARTS);
    for (number, start) in starts.enumerate() {
        for (place, by_byte) in allowing.iter_mut().enumerate() {
            match start.as_bytes().get(place) {
                Some(&byte) => by_byte[usize::from(byte)] |= 1 << number,
                None => by_byte.iter_mut().for_each(|starts| *starts |= 1 << number),
            }
        }
    }
    allowing
});

/// Where the first clue starts.
pub(super) fn find(text: &[u8]) -> Option<usize> {
    let [first, second, third] = &*ALLOWING;
    let is_clue = |&[one, two, three]: &[u8; CLUE_BYTES]| {
        first[usize::from(one)] & second[usize::from(two)] & third[usize::from(three)] != 0
    };
    text.array_windows().position(is_clue)
}
