//! Bootstrap intervals. Questions on one transcript are not independent, so whole transcripts are resampled.

use std::collections::BTreeMap;

use super::record::Tally;

const RESAMPLES: usize = 2_000;
const SEED: u64 = 95;
/// Resamples of a handful of transcripts cannot show how much others differ, so their interval is far too narrow.
pub const FEWEST_FOR_INTERVAL: usize = 8;

/// A figure, with its 95% interval where there are at least eight transcripts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub value: f64,
    /// From resampling whole transcripts.
    pub interval: Option<(f64, f64)>,
}

/// The mean over all observations.
pub fn mean(tallies: &BTreeMap<&str, Tally>) -> Option<Estimate> {
    paired(tallies, tallies, |mean, _| mean)
}

/// A comparison of two arms' means, on the transcripts that both have. Each resample is the same for both.
pub fn paired(
    first: &BTreeMap<&str, Tally>,
    second: &BTreeMap<&str, Tally>,
    compare: fn(f64, f64) -> f64,
) -> Option<Estimate> {
    let pairs: Vec<(Tally, Tally)> =
        first.iter().filter_map(|(name, ours)| Some((*ours, *second.get(name)?))).collect();
    let statistic = |sample: &[(Tally, Tally)]| {
        let side = |pick: fn(&(Tally, Tally)) -> Tally| sample.iter().map(pick).sum::<Tally>().mean();
        Some(compare(side(|pair| pair.0)?, side(|pair| pair.1)?))
    };
    let value = statistic(&pairs)?;
    if pairs.len() < FEWEST_FOR_INTERVAL {
        return Some(Estimate { value, interval: None });
    }
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut resample = || pairs.iter().map(|_| pairs[random.u32(..pairs.len() as u32) as usize]).collect::<Vec<_>>();
    let mut values: Vec<f64> = (0..RESAMPLES).filter_map(|_| statistic(&resample())).collect();
    values.sort_by(f64::total_cmp);
    let cut = values.len() / 40;
    Some(Estimate { value, interval: Some((values[cut], values[values.len() - 1 - cut])) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tallies(scores: &[f64]) -> BTreeMap<&'static str, Tally> {
        ["a", "b", "c", "d", "e", "f", "g", "h"].into_iter().zip(scores.iter().map(|&sum| Tally(sum, 1))).collect()
    }

    #[test]
    fn the_interval_is_near_two_standard_errors_and_repeatable() {
        let scores = tallies(&[10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0]);
        let Estimate { value, interval } = mean(&scores).unwrap();
        let (low, high) = interval.unwrap();
        assert_eq!(value, 45.0);
        assert!((low - 29.1).abs() < 2.0 && (high - 60.9).abs() < 2.0, "{low} to {high}");
        assert_eq!(mean(&scores).unwrap().interval, interval);
    }

    #[test]
    fn pairing_cancels_what_the_transcripts_share() {
        let theirs = [10.0, 50.0, 90.0, 0.0, 30.0, 70.0, 20.0, 60.0];
        let gain = paired(&tallies(&theirs.map(|score| score + 5.0)), &tallies(&theirs), |ours, theirs| ours - theirs);
        let (low, high) = gain.unwrap().interval.unwrap();
        assert!((low - 5.0).abs() < 1e-9 && (high - 5.0).abs() < 1e-9);
    }

    #[test]
    fn only_the_transcripts_that_both_arms_have_are_compared() {
        let gain = paired(&tallies(&[15.0, 55.0]), &tallies(&[10.0, 50.0, 90.0]), |ours, theirs| ours - theirs);
        assert_eq!(gain.unwrap().value, 5.0);
    }

    #[test]
    fn a_handful_of_transcripts_has_no_interval_and_none_has_no_figure() {
        let seven = tallies(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        assert_eq!(mean(&seven), Some(Estimate { value: 4.0, interval: None }));
        assert_eq!(mean(&tallies(&[])), None);
    }
}
