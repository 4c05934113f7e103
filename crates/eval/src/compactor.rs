use std::{fmt, sync::Arc};

use throughline_engine::{Planner, Policy};

use crate::Program;

/// One arm of a comparison.
#[derive(Clone)]
#[non_exhaustive]
pub enum Compactor {
    /// A built-in policy that needs no model, in the production engine.
    Policy(Policy),
    /// A planner of your own, in that engine.
    Planner(Arc<dyn Planner>),
    /// Any other compactor.
    Program(Program),
}

impl Compactor {
    /// Its name in results.
    pub fn name(&self) -> &str {
        match self {
            Self::Policy(policy) => policy.name(),
            Self::Planner(planner) => planner.name(),
            Self::Program(program) => program.name(),
        }
    }
}

impl fmt::Debug for Compactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Compactor").field(&self.name()).finish()
    }
}
