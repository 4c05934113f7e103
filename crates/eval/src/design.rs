//! What to measure.

use std::fmt;

use serde::{Deserialize, Serialize};
use throughline_engine::Policy;

use crate::{Compactor, trial::Contender};

/// A way to score compactors. `docs/internals/evaluation.md` in the repository has each one's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Measure {
    /// Exams, closed-book and with one search, and the typed messages kept
    Exams,
    /// Hand-over, next edit and next value
    CarryOn,
    /// The exam on one transcript, after all the others
    LongHaul,
    /// Planted details, decoys and corrections
    Planted,
    /// All transcripts as one history, compacted 50 times or more
    Endurance,
    /// Automatic recall
    Recall,
    /// What a hook adds to a host's own summary
    Hooks,
    /// What each trigger [would have saved](crate::savings), on the logs that record their usage
    Cost,
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Measure {
    /// Every measure.
    pub const ALL: &'static [Self] = &[
        Self::Exams,
        Self::CarryOn,
        Self::LongHaul,
        Self::Planted,
        Self::Endurance,
        Self::Recall,
        Self::Hooks,
        Self::Cost,
    ];
}

/// What to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Design {
    /// The measures. Recall, hooks and cost are about the default policy alone, and endurance takes no program.
    pub measures: Vec<Measure>,
    /// What is compared.
    pub compactors: Vec<Compactor>,
    /// The budgets of exams.
    pub budgets: Vec<usize>,
    /// The budget of the other measures.
    pub budget: usize,
    /// Seeds the planted details.
    pub seed: u64,
}

impl Design {
    /// Next edit, next value and planted details at this budget, for each policy that needs no model.
    pub fn within(budget: usize) -> Self {
        let policies = Policy::ALL.iter().copied().filter(|policy| !policy.needs_model());
        Self {
            measures: vec![Measure::CarryOn, Measure::Planted],
            compactors: policies.map(Compactor::Policy).collect(),
            budgets: vec![budget],
            budget,
            seed: 1,
        }
    }

    /// Each compactor at each of these budgets. Another compactor's design runs once, at its own size.
    pub(crate) fn contenders(&self, budgets: &[usize]) -> Vec<Contender> {
        let at_each = |compactor: &Compactor| {
            let at = |budget| Contender { compactor: compactor.clone(), budget };
            match compactor {
                Compactor::Policy(Policy::Lean) => vec![at(None)],
                _ => budgets.iter().copied().map(Some).map(at).collect(),
            }
        };
        self.compactors.iter().flat_map(at_each).collect()
    }
}
