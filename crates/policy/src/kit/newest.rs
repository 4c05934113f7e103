//! The least that must stay, and how it shrinks to fit.

use std::ops::Range;

use throughline_core::{Error, ErrorKind, Origin, Result, Role, Ties};

use super::{Limits, Outline, Tail};
use crate::Brief;

/// No text is worth trying at more bytes than this for each token of room.
const MAX_BYTES_PER_TOKEN: usize = 8;

impl Outline<'_> {
    /// The least that must stay: the newest request and the newest reply with all that follows it. Their results and
    /// texts shrink to bring them within `wanted` tokens; the request shrinks only to fit the budget. The messages from
    /// [`Brief::whole_from`] on stay whole, whatever is wanted, if the budget holds them.
    pub fn newest(&self, wanted: usize) -> Result<Tail> {
        let least = self.least(wanted)?;
        let Some(from) = self.brief.whole_from else { return Ok(least) };
        let round = self.rounds.iter().find(|round| round.contains(&from));
        let start = round.map_or(least.start, |round| round.start.min(least.start));
        let whole = self.tail_from(start, Limits::WHOLE, usize::MAX);
        let fits = whole.tokens <= self.tail_room() && !self.poses(&(start..least.start));
        Ok(if fits { whole } else { least })
    }

    /// As [`newest`](Self::newest), for a design that keeps nothing whole for the model's sake.
    pub(crate) fn least(&self, wanted: usize) -> Result<Tail> {
        let Brief { history, budget, .. } = self.brief;
        let last = self.rounds.last().map_or(0, |round| round.start);
        let is_reply = |round: &&Range<usize>| history[round.start].message.role() == Role::Assistant;
        let reply = self.rounds.iter().rfind(is_reply).map_or(last, |round| round.start);
        // The provider resumes an exchange of its own, such as an approval, from the last reply.
        let is_paused = self.request < Some(reply) && !Ties::of(&history[reply..]).open.is_empty();
        let last = if is_paused { reply } else { last };
        let is_open = is_paused || self.unanswered.last().is_some_and(|&call| call >= last);
        let may_fold = !is_open && self.request != Some(last);
        // A round whose calls take most of the budget gives way to the request. A smaller one makes the request shrink.
        let is_bulky = || self.tail_from(last, Limits::all(0), 0).tokens > budget / 2;
        let frame = self.least_frame_tokens();
        let tail_room = self.tail_room();

        for request_limit in [usize::MAX, 0] {
            for start in [reply, last, history.len()] {
                if start == history.len() && !(may_fold && (request_limit == 0 || is_bulky())) {
                    continue;
                }
                let least = self.tail_from(start, Limits::all(0), request_limit);
                let room = match budget.checked_sub(if start == 0 { 0 } else { frame }) {
                    Some(room) if least.tokens <= room => room,
                    _ if least.tokens <= budget && self.starts_with_user(&least) => budget,
                    _ => continue,
                };
                // Whatever can shrink gives way to the pins.
                let room = if self.brief.pins.is_empty() && start > 0 { room } else { tail_room.max(least.tokens) };
                return Ok(if request_limit == 0 {
                    // The request cannot be whole anyway, so it leaves room for what came before it.
                    let wanted = wanted.max(least.tokens + (room - least.tokens) * 2 / 3).min(room);
                    largest(least, wanted, |bytes| self.tail_from(start, Limits::all(bytes / 4), bytes))
                } else {
                    let wanted = wanted.saturating_add(least.tokens).min(room);
                    largest(least, wanted, |bytes| self.tail_from(start, Limits::all(bytes), usize::MAX))
                });
            }
        }
        let least = self.tail_from(if may_fold { history.len() } else { last }, Limits::all(0), 0);
        let needed = least.tokens + if least.start == 0 || self.starts_with_user(&least) { 0 } else { frame };
        let what = if is_open {
            "the newest round's calls, which are still open and cannot shrink,"
        } else {
            "the references to the newest request and to what is left out"
        };
        let message = format!("{what} need {needed} tokens but {budget} are available; raise the budget");
        Err(Error::new(ErrorKind::CannotFit, message))
    }

    fn starts_with_user(&self, tail: &Tail) -> bool {
        tail.kept().next().is_some_and(|first| self.brief.history[first.index].message.origin() == Origin::User)
    }
}

/// The tail with about the largest limit in bytes that keeps it within `room`, or else `least`.
fn largest(least: Tail, room: usize, with_limit: impl Fn(usize) -> Tail) -> Tail {
    let whole = with_limit(usize::MAX);
    if whole.tokens <= room {
        return whole;
    }
    let mut best = least;
    let mut fits = 0;
    let mut fails = room.saturating_mul(MAX_BYTES_PER_TOKEN);
    while fails - fits > 16.max(fits / 16) {
        let bytes = fits.midpoint(fails);
        match with_limit(bytes) {
            tail if tail.tokens <= room => (best, fits) = (tail, bytes),
            _ => fails = bytes,
        }
    }
    best
}
